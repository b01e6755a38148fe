//! The one place where a proposed point becomes evidence.

use crate::certify::Certifier;
use crate::margin::{Gaps, Score, nearest_rival};
use crate::model::{Evaluator, Model};
use crate::rounding::{Interval, greatest};
use crate::threat::{Neighbourhood, Norm};

/// An error must clear the boundary by this share of the last layer's terms: 16 `f32` roundings.
const LAST_LAYER_GUARD: f64 = 8.0 * f32::EPSILON as f64;

/// And by this many times the error that our own `f32` pass made at that point.
const OBSERVED_GUARD: f64 = 8.0;

/// And by this much where a Softmax or Sigmoid in `f32` could merge two close logits.
const HEAD_GUARD: f64 = 1e-6;

/// A point of the domain with proven limits on its distance and its score. Only the referee makes
/// these.
#[derive(Clone, Debug)]
pub struct Witness {
    point: Vec<f32>,
    distance: f64,
    score: f64,
    rival: usize,
    shortfall: f64,
}

impl Witness {
    /// The point, in the model's layout.
    pub fn point(&self) -> &[f32] {
        &self.point
    }

    /// At least its distance from the example.
    pub fn distance(&self) -> f64 {
        self.distance
    }

    /// At least its score in real arithmetic.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// The wrong class that is nearest to winning there, or that wins.
    pub fn rival(&self) -> usize {
        self.rival
    }

    /// Whether it is an error in real arithmetic, and far enough past the boundary to be one in
    /// `f32` too. The example itself needs only the first.
    pub fn is_error(&self) -> bool {
        self.shortfall <= 0.0
    }

    /// How much lower its margin would have to be for it to count as an error.
    pub(crate) fn shortfall(&self) -> f64 {
        self.shortfall
    }
}

/// The example under attack.
pub(crate) struct Target<'a> {
    pub near: Neighbourhood<'a>,
    pub label: usize,
    pub score: Score,
}

/// How an example stands before any attack.
#[derive(Clone)]
pub(crate) struct Standing {
    /// Holds v_label − v_class for each wrong class.
    pub gaps: Gaps,
    /// About how far past the boundary a nearby error has to be.
    pub guard: f64,
}

impl Standing {
    pub fn score(&self, score: Score) -> Interval {
        score.of(self.gaps.iter().copied())
    }

    /// The example as its own witness.
    pub fn witness(&self, target: &Target) -> Witness {
        Witness {
            point: target.near.centre().iter().map(|&x| x as f32).collect(),
            distance: 0.0,
            score: self.score(target.score).hi,
            rival: nearest_rival(&self.gaps, target.label),
            shortfall: self.score(Score::Margin).hi,
        }
    }
}

pub(crate) struct Referee<'a> {
    certifier: Certifier<'a>,
    evaluator: Evaluator<'a>,
    head_guard: f64,
}

impl<'a> Referee<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            certifier: Certifier::new(&model.graph, Norm::Linf),
            evaluator: model.evaluator(),
            head_guard: if model.head().is_some() { HEAD_GUARD } else { 0.0 },
        }
    }

    /// Judges the example itself.
    pub fn judge_example(&mut self, target: &Target) -> Option<Standing> {
        let found = self.certifier.enclose(target.near.centre(), target.label)?;
        Some(Standing { guard: LAST_LAYER_GUARD * found.scale + self.head_guard, gaps: found.gaps })
    }

    /// Moves `x + step` onto the `f32` points of the domain within `radius`, and judges the result.
    pub fn judge(&mut self, target: &Target, step: &[f64], radius: f64) -> Option<Witness> {
        let near = &target.near;
        let exact = near.snap(step, radius)?;
        let found = self.certifier.enclose(&exact, target.label)?;
        let point: Vec<f32> = exact.iter().map(|&x| x as f32).collect();
        let logits = self.evaluator.logits(&point).iter().zip(&found.logits);
        let observed = logits.map(|(&single, real)| (f64::from(single) - real.middle()).abs());
        let observed = observed.fold(0.0, greatest);
        let guard = LAST_LAYER_GUARD * found.scale + OBSERVED_GUARD * observed + self.head_guard;
        let gaps = found.gaps.iter().copied();
        let margin = Score::Margin.of(gaps.clone()).hi;
        Some(Witness {
            distance: near.norm().distance_above(&exact, near.centre()),
            score: target.score.of(gaps).hi,
            rival: nearest_rival(&found.gaps, target.label),
            // Where every term is zero there is no rounding to guard against, and a tie is exact.
            shortfall: if guard < 1e-100 { margin } else { margin + guard },
            point,
        })
    }
}
