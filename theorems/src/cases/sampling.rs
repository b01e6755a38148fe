//! Populations on finitely many states, and samples from them as counts.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Binomial, Distribution};

use super::finite::{Measure, State};

/// Populations of up to six states, of a space with `points` points. One in three has an atom of
/// at least half the mass.
pub fn populations(points: usize) -> impl Strategy<Value = Measure> {
    (vec(((0..points, 0..2usize), 1..=8u8), 2..=6), 0..3u8).prop_map(|(atoms, heavy)| {
        let mut atoms = atoms.into_iter().map(|(z, weight)| (z, f64::from(weight))).collect_vec();
        atoms[0].1 += if heavy == 2 { 40.0 } else { 0.0 };
        let total: f64 = atoms.iter().map(|atom| atom.1).sum();
        atoms.into_iter().map(|(z, weight)| (z, weight / total)).collect()
    })
}

/// A seed for the draws inside a check.
pub fn seeds() -> impl Strategy<Value = u64> {
    any::<u64>().no_shrink()
}

/// The source of the draws for one of [`seeds`].
pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// The number of successes in `n` trials.
pub fn binomial(n: u64, chance: f64, rng: &mut ChaCha8Rng) -> u64 {
    Binomial::new(n, chance.clamp(0.0, 1.0)).expect("the chance is in [0, 1]").sample(rng)
}

/// How often each atom occurs in `n` independent draws.
pub fn counts(population: &Measure, n: u64, rng: &mut ChaCha8Rng) -> Vec<(State, u64)> {
    let mut left = n;
    let draw = |(place, &(z, mass)): (usize, &(State, f64))| {
        let rest: f64 = population[place..].iter().map(|atom| atom.1).sum();
        let count = binomial(left, mass / rest, rng);
        left -= count;
        (z, count)
    };
    population.iter().enumerate().map(draw).filter(|atom| atom.1 > 0).collect()
}

/// The empirical distribution of these counts.
pub fn frequencies(counts: &[(State, u64)]) -> Measure {
    let n: u64 = counts.iter().map(|atom| atom.1).sum();
    counts.iter().map(|&(z, count)| (z, count as f64 / n as f64)).collect()
}

/// Each state, as often as it was drawn.
pub fn spelled_out(counts: &[(State, u64)]) -> Vec<State> {
    counts.iter().flat_map(|&(z, count)| (0..count).map(move |_| z)).collect()
}
