//! The result of running one statement. The fields are the JSON keys.

use serde::Serialize;

use super::{About, Kind, Tally, Trial, Variant};

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No case violated the statement.
    Passed,
    /// A case violated it, or it failed more often than its δ allows.
    Refuted,
    /// The check could not be carried out. That refutes nothing.
    Error,
    /// This build cannot run it.
    Skipped,
}

/// Why a search did not pass.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// The claim that failed with its two sides, or the error.
    pub reason: String,
    /// The case after shrinking. A failure rate has no single case.
    pub case: Option<String>,
    /// The options of the command that give this failure again, after the statement's name.
    pub replay: Option<String>,
}

/// What became of one wrong variant.
#[derive(Clone, Debug, Serialize)]
pub struct Refutation {
    /// The variant.
    #[serde(flatten)]
    pub variant: Variant,
    /// Where it comes from.
    pub kind: Kind,
    /// How the search ended. It ought to be refuted.
    pub verdict: Verdict,
    /// The cases that the search took.
    pub cases: u64,
    /// What the search found.
    pub failure: Option<Failure>,
    /// The stored counterexample, if there is one.
    pub example: Option<Failure>,
}

/// What became of one statement and its variants.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The statement.
    #[serde(flatten)]
    pub about: About,
    /// The wrong variant that was tested in its place, if one was asked for.
    pub variant: Option<Variant>,
    /// How the search ended.
    pub verdict: Verdict,
    /// The counts.
    #[serde(flatten)]
    pub tally: Tally,
    /// As [`Tally::smallest_slack`].
    pub smallest_slack: Option<f64>,
    /// Why it did not pass.
    pub failure: Option<Failure>,
    /// Its wrong variants.
    pub variants: Vec<Refutation>,
}

impl Failure {
    pub(super) fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), case: None, replay: None }
    }
}

impl Finding {
    pub(super) fn new(about: About, tally: Tally, end: Option<(Verdict, Failure)>) -> Self {
        let (verdict, failure) = end.map_or((Verdict::Passed, None), |end| (end.0, Some(end.1)));
        let smallest_slack = tally.smallest_slack();
        Self { about, variant: None, verdict, tally, smallest_slack, failure, variants: Vec::new() }
    }

    /// The finding of a check that has one case, such as a user's model.
    pub(crate) fn of_one(about: About, trial: &Trial) -> Self {
        let mut tally = Tally::default();
        tally.add(trial, &[]);
        let end = trial.failure().map(|(verdict, reason)| (verdict, Failure::because(reason)));
        Self::new(about, tally, end)
    }

    /// Whether the statement passed or was skipped, and each of its variants was refuted.
    pub fn is_expected(&self) -> bool {
        let due = if self.variant.is_some() { Verdict::Refuted } else { Verdict::Passed };
        [due, Verdict::Skipped].contains(&self.verdict)
            && self.variants.iter().all(|variant| variant.verdict == Verdict::Refuted)
    }
}
