//! A search that uses scores alone, for networks whose gradients vanish or mislead.
//!
//! It keeps a direction and looks at the steepest step along it, so it serves every norm and
//! domain. It reverses ever shorter runs of features, and keeps each change that does no harm.
//! Two queries for each feature then solve a linear model under ℓ∞.

use rand::{Rng, RngExt};

use super::Quest;
use super::descent::{Descender, Proposal};
use super::referee::Target;
use crate::threat::Norm;

/// After this many queries the search goes on only if the score has fallen by this share of what
/// gradients achieved. Where gradients work it is far behind, and ends at once.
const HURDLES: [(usize, f64); 3] = [(12, 0.45), (64, 0.7), (512, 0.95)];

/// Improves `best`. The example's score is `clean`, and descent from there lowered it `by_gradients`.
pub(super) fn search(
    descender: &mut Descender,
    target: &Target,
    quest: &Quest,
    (clean, by_gradients): (f64, f64),
    best: &mut Proposal,
    rng: &mut impl Rng,
) {
    let (near, features) = (&target.near, best.step.len());
    // Under ℓ1 the largest entries of the direction take the whole radius, so sizes vary too.
    let spread = if near.norm() == Norm::L1 { 1.0 } else { 1e-3 };
    let entry = |sign: f64, rng: &mut dyn Rng| (1.0 + spread * rng.random::<f64>()).copysign(sign);
    let (mut step, mut lowest, mut queries) = (vec![0.0; features], clean, 0);
    for _ in 0..quest.plan.blind_passes {
        let mut direction: Vec<_> =
            (0..features).map(|_| entry(rng.random::<f64>() - 0.5, rng)).collect();
        let (mut trial, mut score) = (direction.clone(), f64::INFINITY);
        let lengths = std::iter::successors(Some(features), |&length| {
            (length > 1).then(|| length.div_ceil(2))
        });
        let runs = lengths.chain([2, 1]).flat_map(|length| {
            (0..features).step_by(length).map(move |start| start..features.min(start + length))
        });
        for run in runs {
            trial[run.clone()].iter_mut().for_each(|value| *value = entry(-*value, rng));
            near.steepest(&trial, quest.radius, &mut step);
            let found = descender.evaluate(target, &step, 1.0);
            if found <= score {
                (score, lowest) = (found, lowest.min(found));
                direction[run.clone()].copy_from_slice(&trial[run]);
            } else {
                trial[run.clone()].copy_from_slice(&direction[run]);
            }
            if found < best.score {
                *best = Proposal { step: step.clone(), score: found };
            }
            queries += 1;
            let behind = |&(after, share): &(usize, f64)| {
                queries == after && clean - lowest < share * by_gradients
            };
            if best.score < quest.goal || HURDLES.iter().any(behind) || quest.clock.expired() {
                return;
            }
        }
    }
}
