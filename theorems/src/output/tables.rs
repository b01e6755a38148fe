//! The tables and sentences that the text and the page share.

use itertools::Itertools;
use serde::Serialize;

use super::{Measured, Results};
use crate::engine::{Claim, Finding, Kind, Refutation, Verdict};

pub const LEGEND: &str = "Slack is right − left; below zero it is rounding, \
    or a miss that δ allows. \
    Tight, strict, vacuous and missed count the inequalities that were compared. \
    “Repaired” marks a statement that has an erratum.";

#[derive(Serialize)]
pub struct Table {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The number of columns of words. The rest hold numbers.
    pub words: usize,
}

const COUNTS: [&str; 4] = ["tight", "strict", "vacuous", "missed"];

fn counts(claim: &Claim) -> [u64; 4] {
    [claim.tight, claim.strict, claim.vacuous, claim.missed]
}

fn number(value: Option<f64>) -> String {
    match value {
        None => "".into(),
        Some(0.0) => "0".into(),
        Some(value) => format!("{value:.1e}"),
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Refuted => "refuted",
        Verdict::Error => "error",
        Verdict::Skipped => "skipped",
    }
}

pub fn verdict(finding: &Finding) -> String {
    let repaired = finding.variants.iter().any(|variant| variant.kind == Kind::Erratum);
    match finding.verdict {
        Verdict::Passed if !finding.is_expected() => "UNREFUTED VARIANT".into(),
        Verdict::Passed if repaired => "passed, repaired".into(),
        other if finding.is_expected() => word(other).into(),
        other => word(other).to_uppercase(),
    }
}

pub fn outcome(variant: &Refutation) -> String {
    let kind = if variant.kind == Kind::Erratum { "erratum" } else { "planted" };
    format!("{kind}; {} at case {}", word(variant.verdict), variant.cases)
}

pub fn summary(findings: &[Finding]) -> Table {
    let row = |finding: &Finding| {
        let (tally, variants) = (&finding.tally, &finding.variants);
        let mut row = vec![finding.about.name.into(), verdict(finding)];
        if finding.verdict != Verdict::Skipped {
            row.extend([tally.cases.to_string(), number(finding.smallest_slack)]);
            row.extend(
                (0..COUNTS.len()).map(|i| tally.total(|claim| counts(claim)[i]).to_string()),
            );
        }
        if !variants.is_empty() {
            let refuted = variants.iter().filter(|variant| variant.verdict == Verdict::Refuted);
            row.push(format!("{} of {}", refuted.count(), variants.len()));
        }
        row
    };
    let header =
        [&["statement", "verdict", "cases", "smallest slack"][..], &COUNTS, &["variants refuted"]];
    Table { header: header.concat(), rows: findings.iter().map(row).collect(), words: 2 }
}

pub fn claims(finding: &Finding) -> Table {
    let row = |claim: &Claim| {
        let mut row = vec![
            claim.claim.into(),
            claim.setting.into(),
            claim.tested.to_string(),
            number(claim.smallest_slack),
        ];
        let shown = |(count, name): (u64, &str)| {
            if claim.is_inequality || name == "missed" { count.to_string() } else { "".into() }
        };
        row.extend(counts(claim).into_iter().zip(COUNTS).map(shown));
        row.extend(
            claim
                .frequency
                .iter()
                .flat_map(|test| [test.delta.to_string(), number(Some(test.p_value))]),
        );
        row
    };
    let claims = &finding.tally.claims;
    let tested: &[_] =
        if claims.iter().any(|claim| claim.frequency.is_some()) { &["δ", "p-value"] } else { &[] };
    let header = [&["claim", "setting", "tested", "smallest slack"][..], &COUNTS, tested].concat();
    Table { header, rows: claims.iter().map(row).collect(), words: 2 }
}

pub fn measured(values: &[Measured]) -> Table {
    let row = |value: &Measured| {
        vec![value.name.into(), value.bracket.lower.to_string(), value.bracket.upper.to_string()]
    };
    Table {
        header: vec!["value", "lower end", "upper end"],
        rows: values.iter().map(row).collect(),
        words: 1,
    }
}

pub fn corners(finding: &Finding) -> String {
    finding.tally.corners.iter().map(|(corner, count)| format!("{corner}: {count}")).join("; ")
}

pub fn conclusion(results: &Results) -> String {
    let count = |test: fn(&&Finding) -> bool| results.findings.iter().filter(test).count();
    let (all, skipped) =
        (results.findings.len(), count(|finding| finding.verdict == Verdict::Skipped));
    match (count(|finding| !finding.is_expected()), skipped) {
        (0, 0) => "Every verdict is as expected.".into(),
        (0, _) => format!("No verdict is unexpected. Skipped: {skipped} of {all}."),
        (unexpected, _) => format!("Unexpected verdicts: {unexpected} of {all}."),
    }
}
