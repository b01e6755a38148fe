//! The values that options take. Other commands may use the same ones.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::Memory;
use crate::error::Result;
use crate::threat::Domain;
use crate::{Dataset, Model};

/// A decimal number, or a fraction such as 8/255.
pub fn number(text: &str) -> Result<f64, String> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    match (above.trim().parse::<f64>(), below.trim().parse::<f64>()) {
        (Ok(above), Ok(below)) if !(above / below).is_nan() => Ok(above / below + 0.0),
        _ => Err("expected a number such as 0.03 or 8/255".into()),
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = number(text).ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 60".into())
}

#[derive(Clone, Debug)]
enum DomainChoice {
    Given(Domain),
    File(PathBuf),
}

fn domain(text: &str) -> Result<DomainChoice, String> {
    let range =
        text.split_once(',').and_then(|(lo, hi)| Some((number(lo).ok()?, number(hi).ok()?)));
    Ok(DomainChoice::Given(match (text.strip_prefix("ball:"), range) {
        _ if text.eq_ignore_ascii_case("none") => Domain::None,
        _ if number(text).is_ok() => return Err("a box takes two numbers, LO,HI".into()),
        (Some(radius), _) => Domain::Ball { radius: number(radius)? },
        (_, Some((lo, hi))) => Domain::Box { lo, hi },
        _ => return Ok(DomainChoice::File(text.into())),
    }))
}

/// The option `--domain`, to flatten into a command's arguments.
#[derive(Args, Clone, Debug)]
pub struct DomainOption {
    /// The set that the adversary cannot leave: a box, an ℓ2 ball, or a file with a box for each
    /// feature [default: 0,1 for 8-bit images, else none]
    #[arg(long, value_name = "LO,HI|ball:R|FILE|none", value_parser = domain, allow_hyphen_values = true, help_heading = "Threat")]
    domain: Option<DomainChoice>,
}

impl DomainOption {
    /// The file that it names, if any.
    pub fn file(&self) -> Option<&Path> {
        if let Some(DomainChoice::File(path)) = &self.domain { Some(path) } else { None }
    }

    /// The domain, if one was given, for a model or else for one that is made for the data. The
    /// columns of a file are matched with the model's names, or else with the data's.
    pub fn read(
        &self,
        model: Option<&Model>,
        data: &Dataset,
        memory: &Memory,
    ) -> Result<Option<Domain>> {
        let mut features = model.map_or(data.layout(), Model::layout);
        features.names = features.names.or(data.layout().names);
        let read = |choice: &DomainChoice| match choice {
            DomainChoice::Given(domain) => Ok(domain.clone()),
            DomainChoice::File(path) => memory.feature_box(path, features),
        };
        self.domain.as_ref().map(read).transpose()
    }
}
