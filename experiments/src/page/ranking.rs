//! Whether a bound ranks models as their measured risk does: a bracket on Kendall's τ.

use std::collections::HashMap;

use riskbound::report::Table;
use riskbound::{Bracket, Result};
use serde::Deserialize;

use super::select;
use super::tables::pivot;
use crate::numbers::{Number, Selection};
use crate::refuse;

/// One number of each run.
pub struct ByRun<'n>(HashMap<Vec<(&'n String, &'n String)>, Bracket>);

impl<'n> ByRun<'n> {
    fn new(numbers: &[&'n Number]) -> Result<Self> {
        let runs: HashMap<_, _> =
            numbers.iter().map(|number| (number.run(), number.value)).collect();
        if runs.len() < numbers.len() {
            return refuse("it takes several numbers of one run where it needs one");
        }
        Ok(Self(runs))
    }

    pub fn of(selection: &Selection, numbers: &[&'n Number]) -> Result<Self> {
        Self::new(&select(selection, numbers)?)
    }

    /// For each of `others`, its run's number and its own.
    pub fn pairs(&self, others: &[&'n Number]) -> impl Iterator<Item = (Bracket, Bracket)> {
        others.iter().filter_map(|other| Some((*self.0.get(&other.run())?, other.value)))
    }
}

/// The least and the greatest sign of a − b, for a value from each bracket.
fn signs(a: Bracket, b: Bracket) -> [i64; 2] {
    [(a.lower.0, b.upper.0), (a.upper.0, b.lower.0)]
        .map(|(a, b)| i64::from(a > b) - i64::from(a < b))
}

/// Two ends around Kendall's τ_a: concordant less discordant pairs, as a share of all pairs. A pair
/// whose order the brackets leave open counts both ways.
fn kendall(pairs: &[(Bracket, Bracket)]) -> [f64; 2] {
    let mut sums = [0, 0];
    for (place, a) in pairs.iter().enumerate() {
        for b in &pairs[..place] {
            let ([s, t], [u, v]) = (signs(a.0, b.0), signs(a.1, b.1));
            let products = [s * u, s * v, t * u, t * v];
            sums[0] += products.into_iter().fold(1, i64::min);
            sums[1] += products.into_iter().fold(-1, i64::max);
        }
    }
    sums.map(|sum| sum as f64 / (pairs.len() * (pairs.len() - 1) / 2) as f64)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ranking {
    pub name: String,
    title: String,
    select: Selection,
    against: Selection,
    rows: Vec<String>,
    columns: Vec<String>,
}

impl Ranking {
    pub fn fill(&self, numbers: &[&Number]) -> Result<Table> {
        let against = ByRun::of(&self.against, numbers)?;
        let cell = |own: &[&Number]| {
            ByRun::new(own)?;
            let pairs: Vec<_> = against.pairs(own).collect();
            if pairs.len() < 2 {
                return Ok(String::new());
            }
            let [lower, upper] = kendall(&pairs);
            let [from, to] =
                [(100.0 * lower).floor(), (100.0 * upper).ceil()].map(|end| end / 100.0 + 0.0);
            let tau = if lower == upper {
                format!("{lower:.2}")
            } else {
                format!("{from:.2} to {to:.2}")
            };
            Ok(format!("{tau} ({} models)", pairs.len()))
        };
        pivot(&self.title, &select(&self.select, numbers)?, [&self.rows, &self.columns], cell)
    }
}

#[cfg(test)]
mod tests {
    use riskbound::{Lower, Upper};

    use super::*;

    fn around(value: f64, radius: f64) -> Bracket {
        Bracket { lower: Lower(value - radius), upper: Upper(value + radius) }
    }

    #[test]
    fn tau_counts_inversions() {
        let tau = |ranks: [f64; 5]| {
            let pairs =
                ranks.iter().zip(0..).map(|(&rank, i)| (around(i.into(), 0.0), around(rank, 0.0)));
            kendall(&pairs.collect::<Vec<_>>())
        };
        assert_eq!(tau([1.0, 2.0, 3.0, 4.0, 5.0]), [1.0; 2]);
        assert_eq!(tau([5.0, 4.0, 3.0, 2.0, 1.0]), [-1.0; 2]);
        assert_eq!(tau([3.0, 1.0, 2.0, 5.0, 4.0]), [0.4; 2]);
        assert_eq!(tau([1.0, 1.0, 2.0, 3.0, 4.0]), [0.9; 2]);
    }

    #[test]
    fn the_bracket_holds_tau_for_any_values_within_the_risks() {
        let (risks, bounds) = ([0.1, 0.2, 0.25, 0.6, 0.65], [3.0, 1.0, 2.0, 5.0, 4.0]);
        let with = |risk: &dyn Fn(usize) -> Bracket| {
            kendall(&(0..5).map(|i| (risk(i), around(bounds[i], 0.0))).collect::<Vec<_>>())
        };
        let [lower, upper] = with(&|i| around(risks[i], 0.04));
        let corner =
            |signs: usize| with(&|i| around(risks[i] + [-0.04, 0.04][signs >> i & 1], 0.0))[0];
        let taus = || (0..32).map(corner);
        assert_eq!([lower, upper], [taus().fold(1.0, f64::min), taus().fold(-1.0, f64::max)]);
        assert!(lower < upper);
    }
}
