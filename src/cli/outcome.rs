//! What a command finds, and where it goes.

use std::fmt;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use crate::error::{Error, Result};
use crate::files::check_outputs;
use crate::report::{Comparison, Report};

/// The result of a [`Job`](super::Job).
#[derive(Clone, Debug)]
pub enum Outcome {
    /// One report.
    Report(Box<Report>),
    /// The reports of several models.
    Comparison(Comparison),
}

/// Applies the same expression to either kind.
macro_rules! either {
    ($outcome:expr, $found:ident => $body:expr) => {
        match $outcome {
            Outcome::Report($found) => $body,
            Outcome::Comparison($found) => $body,
        }
    };
}

impl Outcome {
    /// Writes the JSON to a stream.
    pub fn to_json(&self, writer: impl Write) -> io::Result<()> {
        either!(self, found => found.to_json(writer))
    }

    /// A page that needs no other file.
    pub fn to_html(&self) -> Result<String> {
        either!(self, found => found.to_html())
    }

    /// Writes the JSON to a file, atomically.
    pub fn write_json(&self, path: &Path) -> Result<()> {
        either!(self, found => found.write_json(path))
    }

    /// Writes the page to a file, atomically.
    pub fn write_html(&self, path: &Path) -> Result<()> {
        either!(self, found => found.write_html(path))
    }

    /// A line for each model whose risk is not proven to be below the limit, if there is any.
    pub fn failed_gate(&self) -> Option<String> {
        let failure = |report: &Report| {
            report.gate.as_ref().filter(|gate| !gate.passed).map(|gate| format!("The gate {gate}."))
        };
        match self {
            Self::Report(report) => failure(report),
            Self::Comparison(all) => all
                .reports()
                .filter_map(|(name, report)| Some(format!("{name}: {}", failure(report)?)))
                .reduce(|lines, line| format!("{lines}\n{line}")),
        }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self::Report(Box::new(report))
    }
}

/// The summary for a terminal.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        either!(self, found => found.fmt(f))
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub(super) struct Outputs {
    /// Write the report as JSON. With `-`, print only the JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Outputs {
    fn json_file(&self) -> Option<&Path> {
        self.json.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn only_json(&self) -> bool {
        self.json.is_some() && self.json_file().is_none()
    }

    /// Checks these outputs and `more` against the inputs.
    pub fn check<'a>(
        &'a self,
        more: impl IntoIterator<Item = &'a Option<PathBuf>>,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        let own = [self.json_file(), self.html.as_deref()].into_iter();
        check_outputs(own.chain(more.into_iter().map(Option::as_deref)).flatten(), inputs)
    }

    pub fn write(&self, outcome: &Outcome) -> Result<()> {
        self.json_file().into_iter().try_for_each(|path| outcome.write_json(path))?;
        self.html.iter().try_for_each(|path| outcome.write_html(path))
    }
}

/// Writes to standard output, whose reader may stop early.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "standard output".into(), source })
        }
        _ => Ok(()),
    }
}
