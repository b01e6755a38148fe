//! The results of a run, as text, JSON and a page.

mod tables;
mod text;

use minijinja::value::Serde;
use minijinja::{Environment, context};
use riskbound::{Bracket, Error, Result};
use serde::Serialize;

use crate::Finding;

/// What every form of the results says about a pass.
const CAVEAT: &str = "A pass is evidence, not proof: it speaks only of the cases that were tried.";

/// One value in the chain of risks.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Measured {
    /// What it is.
    pub name: &'static str,
    /// Its two ends.
    #[serde(flatten)]
    pub bracket: Bracket,
}

/// The results of one run. The fields are the JSON keys. `{:#}` prints every claim and variant.
#[derive(Clone, Debug, Serialize)]
pub struct Results {
    /// The version that ran.
    pub version: &'static str,
    /// What was checked.
    pub subject: String,
    /// The seed.
    pub seed: u64,
    /// That a pass is no proof.
    pub caveat: &'static str,
    /// Whether every finding is as expected.
    pub expected: bool,
    /// riskbound's remarks on a user's model and data.
    pub notes: Vec<String>,
    /// The chain of risks, for a user's model.
    pub measured: Vec<Measured>,
    /// One for each statement.
    pub findings: Vec<Finding>,
}

impl Results {
    /// These findings as the results of a run.
    pub fn new(subject: String, seed: u64, findings: Vec<Finding>) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION"),
            subject,
            seed,
            caveat: CAVEAT,
            expected: findings.iter().all(Finding::is_expected),
            notes: Vec::new(),
            measured: Vec::new(),
            findings,
        }
    }

    /// One page that needs no other file. The template escapes every value.
    pub fn to_html(&self) -> Result<String> {
        let sections = self.findings.iter().map(|finding| {
            context! {
                finding => Serde(finding),
                expected => finding.is_expected(),
                claims => Serde(tables::claims(finding)),
                corners => tables::corners(finding),
                outcomes => Serde(finding.variants.iter().map(tables::outcome).collect::<Vec<_>>()),
            }
        });
        let page = context! {
            results => Serde(self),
            conclusion => tables::conclusion(self),
            legend => tables::LEGEND,
            summary => Serde(tables::summary(&self.findings)),
            measured => Serde(tables::measured(&self.measured)),
            sections => sections.collect::<Vec<_>>(),
        };
        let rendered =
            Environment::new().render_named_str("page.html", include_str!("page.html"), page);
        rendered.map_err(|cause| Error::Internal(format!("the page failed: {cause}")))
    }
}
