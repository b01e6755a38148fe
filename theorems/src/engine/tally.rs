//! Counts over many cases, and the binomial test of claims that may fail.

use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::trial::{Comparison, Standing, Trial, quoted};

/// A claim of probability 1 − δ is refuted if so many misses have a smaller chance than this.
pub const SIGNIFICANCE: f64 = 1e-6;

/// The test of a claim that holds with probability 1 − δ.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Frequency {
    /// δ.
    pub delta: f64,
    /// The chance of this many misses or more, if each case missed with probability δ.
    pub p_value: f64,
}

/// One claim of a check, in one setting, over all cases.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Claim {
    /// What is claimed.
    pub claim: &'static str,
    /// The setting, if the check has several.
    pub setting: &'static str,
    /// Whether it is an inequality, and not an equation or a condition.
    pub is_inequality: bool,
    /// How often it was tested.
    pub tested: u64,
    /// How often an inequality's sides were equal.
    pub tight: u64,
    /// How often they differed, and it said something.
    pub strict: u64,
    /// How often its right side reached the largest possible value.
    pub vacuous: u64,
    /// How often it was violated.
    pub missed: u64,
    /// The least of right − left, or for an equation of −|right − left|.
    pub smallest_slack: Option<f64>,
    /// The binomial test, if the claim is probabilistic.
    pub frequency: Option<Frequency>,
}

/// What the cases of one search added up to.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// The cases that met the hypotheses.
    pub cases: u64,
    /// The cases that did not.
    pub discarded: u64,
    /// Each claim, in each setting.
    pub claims: Vec<Claim>,
    /// How many cases reached each corner of the generator.
    pub corners: std::collections::BTreeMap<&'static str, u64>,
}

impl Claim {
    fn add(&mut self, comparison: &Comparison) {
        self.tested += 1;
        match comparison.standing {
            Standing::Tight => self.tight += 1,
            Standing::Strict => self.strict += 1,
            Standing::Vacuous => self.vacuous += 1,
            Standing::Violated => self.missed += 1,
            Standing::Exact => {}
        }
        self.smallest_slack =
            self.smallest_slack.into_iter().chain(comparison.slack()).reduce(f64::min);
    }
}

impl Tally {
    pub(crate) fn add(&mut self, trial: &Trial, corners: &[(&'static str, bool)]) {
        if !trial.applies {
            self.discarded += 1;
            return;
        }
        self.cases += 1;
        for &(corner, reached) in corners {
            *self.corners.entry(corner).or_default() += u64::from(reached);
        }
        for comparison in &trial.comparisons {
            let &Comparison { claim, setting, is_inequality, delta, .. } = comparison;
            let known = self.claims.iter().position(|c| (c.claim, c.setting) == (claim, setting));
            let place = known.unwrap_or_else(|| {
                // The settings of one claim stand together, in the order of their names.
                let first = self.claims.iter().position(|c| c.claim == claim);
                let before = self.claims.iter().filter(|c| c.claim == claim && c.setting < setting);
                let place = first.unwrap_or(self.claims.len()) + before.count();
                let frequency = delta.map(|delta| Frequency { delta, p_value: 1.0 });
                let new = Claim { claim, setting, is_inequality, frequency, ..Claim::default() };
                self.claims.insert(place, new);
                place
            });
            self.claims[place].add(comparison);
        }
    }

    /// Runs the exact binomial test on each probabilistic claim, and describes one that fails.
    ///
    /// Vacuous cases stay in the count. Whether a bound is vacuous depends on the sample, so
    /// leaving them out would change the chance of a miss.
    pub(super) fn test_frequencies(&mut self) -> Option<String> {
        let mut refuted = None;
        for Claim { claim, setting, tested, missed, frequency, .. } in &mut self.claims {
            let Some(Frequency { delta, p_value }) = frequency else { continue };
            *p_value = match (Binomial::new(*delta, *tested), missed.checked_sub(1)) {
                (Ok(misses), Some(fewer)) => misses.sf(fewer),
                (Ok(_), None) => 1.0,
                // A δ that is no probability passes nothing.
                (Err(_), _) => 0.0,
            };
            if *p_value < SIGNIFICANCE {
                let claim = quoted(claim, setting);
                let reason =
                    format!("{claim} fails in {missed} of {tested} samples, against δ = {delta}");
                refuted.get_or_insert(reason);
            }
        }
        refuted
    }

    /// The smallest slack of the inequalities, or of the equations if there is no inequality.
    pub fn smallest_slack(&self) -> Option<f64> {
        let inequalities = self.claims.iter().any(|claim| claim.is_inequality);
        let counted = self.claims.iter().filter(|claim| claim.is_inequality == inequalities);
        counted.filter_map(|claim| claim.smallest_slack).reduce(f64::min)
    }

    /// The sum of one count over the claims.
    pub fn total(&self, count: impl Fn(&Claim) -> u64) -> u64 {
        self.claims.iter().map(count).sum()
    }
}
