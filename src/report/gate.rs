//! Whether a report proves that the risk is below a limit.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Report, Risk, short};
use crate::bracket::{Bracket, Upper};

/// A limit on the risk, against the highest upper end of all the risks in a report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    /// The limit.
    pub limit: f64,
    /// The highest upper end, over every radius and order, on the examples and on the population.
    pub upper: Upper,
    /// The risk that it belongs to, in words.
    pub of: String,
    /// Whether it is strictly below the limit.
    pub passed: bool,
}

impl Gate {
    pub(crate) fn of(report: &Report, limit: f64) -> Self {
        let ends = report.risks().flat_map(|Risk { adversary, eps, empirical, population }| {
            let end = |bracket: Bracket, on| {
                let upper = if bracket.upper.0.is_nan() { f64::INFINITY } else { bracket.upper.0 };
                (upper, format!("the {adversary} risk at ε = {} on {on}", short(eps)))
            };
            let claim = population.bracket.map(|bracket| end(bracket, "the population"));
            [Some(end(empirical, "these examples")), claim].into_iter().flatten()
        });
        let highest = ends.max_by(|a, b| a.0.total_cmp(&b.0));
        let (upper, of) = highest.unwrap_or((f64::INFINITY, "the risk".into()));
        Self { limit, upper: Upper(upper), of, passed: upper < limit }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { limit, upper, of, passed } = self;
        let (outcome, relation) =
            if *passed { ("passed", "below") } else { ("failed", "not below") };
        let limit = short(*limit);
        write!(
            f,
            "{outcome}: the highest upper end is {upper}, for {of}, and that is {relation} {limit}"
        )
    }
}
