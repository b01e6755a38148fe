//! Samples from a population on a finite space, for a loss that was fixed before them.

use proptest::prelude::*;
use proptest::sample::select;
use riskbound::Bracket;
use riskbound::numerics::population::Evidence;

use super::finite::{self, Finite, Measure, Space, State};
use super::sampling::{counts, populations, rng, seeds};
use crate::Trial;

/// The δ of the population brackets. It is large so that misses are frequent enough to count.
pub const DELTA: f64 = 0.2;

/// A population, a threat and the size of a sample.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The space, with losses in [0, 1].
    pub space: Space,
    /// Whether every loss is 0 or 1.
    pub zero_one: bool,
    /// The population.
    pub population: Measure,
    /// The radius ε, which is positive.
    pub eps: f64,
    /// The order p, which is finite.
    pub order: f64,
    /// The size of the sample.
    pub n: u64,
    /// The seed of the sample.
    pub seed: u64,
}

/// Surveys with these sizes of sample.
pub fn of(sizes: &'static [u64]) -> impl Strategy<Value = Survey> {
    let parts = (finite::with_dual(), any::<bool>(), populations(60), select(sizes), seeds());
    parts.prop_map(|(Finite { space, eps, order, .. }, zero_one, population, n, seed)| {
        let wrapped =
            |((point, label), mass): (State, f64)| ((point % space.points.len(), label), mass);
        let population = population.into_iter().map(wrapped).collect();
        let space = if zero_one { space.zero_one() } else { space };
        Survey { space, zero_one, population, eps: eps / 2.0, order, n, seed }
    })
}

/// Claims that each end of `bracket` misses `truth`, a risk in [0, 1], at a rate of at most δ/2.
pub fn covers(trial: &mut Trial, claims: [&'static str; 2], bracket: Bracket, truth: f64) {
    trial.probably(claims[0], DELTA / 2.0, [1.0 - truth, 1.0 - bracket.lower.0], 1.0);
    trial.probably(claims[1], DELTA / 2.0, [truth, bracket.upper.0], 1.0);
}

/// The claims of [`covers`] for a pointwise risk.
pub const POINTWISE: [&str; 2] = ["lower end ≤ pointwise risk", "pointwise risk ≤ upper end"];

/// The claims of [`covers`] for a Wasserstein risk.
pub const WASSERSTEIN: [&str; 2] = ["lower end ≤ W_p risk", "W_p risk ≤ upper end"];

impl Survey {
    /// The sample. The kind of loss becomes the trial's setting.
    pub fn draw(&self, trial: &mut Trial) -> Vec<(State, u64)> {
        trial.within(if self.zero_one { "0-1 loss" } else { "loss in [0, 1]" });
        counts(&self.population, self.n, &mut rng(self.seed))
    }

    /// What riskbound is told about the sample.
    pub fn evidence(&self, delta: f64) -> Evidence {
        Evidence { n: self.n as usize, seen: 0, delta, maximum: 1.0 }
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        vec![("a heavy atom", self.population[0].1 >= 0.5)]
    }
}
