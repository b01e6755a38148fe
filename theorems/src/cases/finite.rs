//! A sample in a finite metric space, with any loss.
//!
//! The space is a few points of the plane, each with two labels. Under the ℓ∞ norm these give every
//! metric on four points.

use itertools::Itertools;
use proptest::array::uniform2;
use proptest::collection::vec;
use proptest::prelude::*;
use riskbound::ndarray::Array2;
use riskbound::numerics::curve::{Attained, LossCurve, mean};
use riskbound::numerics::dual::Ball;
use riskbound::numerics::transport::{Cloud, wasserstein_distance};
use riskbound::{Bracket, Lower, Norm, Result, Upper};

use super::numbers::{exponent, norm, order, up_to};
use crate::oracles::norms::length;

/// A point of X.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// Its place.
    pub x: [f64; 2],
    /// Its loss under each label.
    pub loss: [f64; 2],
}

/// A member of Z: the number of a point, and a label.
pub type State = (usize, usize);

/// States with masses that add up to 1. A state may occur more than once.
pub type Measure = Vec<(State, f64)>;

/// The space Z with a loss on it.
#[derive(Clone, Debug)]
pub struct Space {
    /// The points, which are distinct.
    pub points: Vec<Point>,
    /// The norm between them.
    pub norm: Norm,
}

/// A sample in a space, and a threat.
#[derive(Clone, Debug)]
pub struct Finite {
    /// The space.
    pub space: Space,
    /// The examples, which may repeat.
    pub sample: Vec<State>,
    /// The radius ε.
    pub eps: f64,
    /// The order p.
    pub order: f64,
}

/// The label cost that keeps labels fixed.
pub const FIXED: f64 = f64::INFINITY;

/// Up to six points with losses in [0, 1], and up to four examples.
pub fn cases() -> impl Strategy<Value = Finite> {
    pairs().prop_map(|(case, _)| case)
}

/// The cases of Tu et al.'s section 4.3, where p = 1.
pub fn first_order() -> impl Strategy<Value = Finite> {
    cases().prop_map(|case| Finite { order: 1.0, ..case })
}

/// The cases with p < ∞ and ε > 0, which have a dual.
pub fn with_dual() -> impl Strategy<Value = Finite> {
    cases().prop_filter("no dual", |case| case.order.is_finite() && case.eps > 0.0)
}

/// A case with a second sample in its space.
pub fn pairs() -> impl Strategy<Value = (Finite, Vec<State>)> {
    // Each point brings the labels of its own examples, so that shrinking can drop a point without
    // moving any example that lies elsewhere.
    let site = (uniform2(vec(0..2usize, 0..=2)), uniform2(up_to(1)), uniform2(up_to(1)));
    (order(), norm(), vec(site, 1..=6), up_to(1)).prop_map(|(order, norm, sites, eps)| {
        let (mut points, mut samples) = (Vec::<Point>::new(), [Vec::new(), Vec::new()]);
        for (labels, x, loss) in sites {
            let point = points.iter().position(|known| known.x == x).unwrap_or_else(|| {
                points.push(Point { x, loss });
                points.len() - 1
            });
            for (sample, labels) in samples.iter_mut().zip(labels) {
                sample.extend(labels.into_iter().map(|label| (point, label)));
            }
        }
        let [sample, other] =
            samples.map(|states| states.into_iter().take(4).pad_using(1, |_| (0, 0)).collect());
        (Finite { space: Space { points, norm }, sample, eps, order }, other)
    })
}

/// The empirical distribution of `states`.
pub fn uniform(states: &[State]) -> Measure {
    let counted = states.iter().sorted().dedup_with_count();
    counted.map(|(count, &state)| (state, count as f64 / states.len() as f64)).collect()
}

impl Space {
    /// Points on a line, each with its losses.
    pub fn on_a_line(points: &[(f64, [f64; 2])]) -> Self {
        let points = points.iter().map(|&(x, loss)| Point { x: [x, 0.0], loss }).collect();
        Self { points, norm: Norm::L2 }
    }

    /// The same space with each loss rounded to 0 or 1.
    pub fn zero_one(&self) -> Self {
        let rounded = |point: &Point| Point { loss: point.loss.map(f64::round), ..*point };
        Self { points: self.points.iter().map(rounded).collect(), ..*self }
    }

    /// All of Z.
    pub fn states(&self) -> impl Iterator<Item = State> + Clone + use<> {
        (0..self.points.len()).cartesian_product(0..2)
    }

    /// f(z).
    pub fn loss(&self, (point, label): State) -> f64 {
        self.points[point].loss[label]
    }

    /// M, the largest loss.
    pub fn maximum(&self) -> f64 {
        self.states().map(|z| self.loss(z)).fold(0.0, f64::max)
    }

    /// d_X, which ignores labels.
    pub fn apart(&self, a: State, b: State) -> f64 {
        let [a, b] = [a, b].map(|z| self.points[z.0].x);
        length(&[a[0] - b[0], a[1] - b[1]], exponent(self.norm))
    }

    /// d_Z = (d_Xᵖ + κᵖ·1[y ≠ y′])^(1/p), for the order and the label cost κ of `ball`.
    pub fn distance(&self, a: State, b: State, ball: Ball) -> f64 {
        match a.1 == b.1 {
            true => self.apart(a, b),
            false => length(&[self.apart(a, b), ball.label_cost], ball.order),
        }
    }

    /// The example `from` as riskbound's numerics see it. Its witnesses after the first are the
    /// [`states`](Self::states), in order.
    pub fn curve(&self, from: State) -> LossCurve {
        let witness = |to: State| Attained {
            distance: self.apart(from, to),
            loss: self.loss(to),
            branch: (from.1 != to.1).into(),
        };
        LossCurve::of_points(self.loss(from), self.states().map(witness))
    }

    /// W_p between two measures by riskbound's solver, for a finite label cost.
    pub fn solve_distance(&self, measures: [&Measure; 2], ball: Ball) -> Result<f64> {
        let parts = measures.map(|measure| {
            let place = |(row, axis): (usize, usize)| self.points[measure[row].0.0].x[axis];
            let (labels, weights): (Vec<_>, Vec<_>) =
                measure.iter().map(|&((_, label), mass)| (label as u32, mass)).unzip();
            (Array2::from_shape_fn((measure.len(), 2), place), labels, weights)
        });
        let [a, b] = parts.each_ref().map(|(points, labels, weights)| Cloud {
            points: points.view(),
            weights: Some(weights),
            labels: Some(labels),
        });
        Ok(wasserstein_distance(a, b, self.norm, ball.order, Some(ball.label_cost))?.distance)
    }
}

impl Finite {
    /// Examples under label 0 at these points of [`Space::on_a_line`].
    pub fn on_a_line(points: &[(f64, [f64; 2])], sample: &[usize], eps: f64, order: f64) -> Self {
        let sample = sample.iter().map(|&point| (point, 0)).collect();
        Self { space: Space::on_a_line(points), sample, eps, order }
    }

    /// P_n.
    pub fn measure(&self) -> Measure {
        uniform(&self.sample)
    }

    /// The Wasserstein ball of this case, with this label cost.
    pub fn ball(&self, label_cost: f64) -> Ball {
        Ball { radius: self.eps, order: self.order, label_cost }
    }

    /// The sample as riskbound's numerics see it.
    pub fn curves(&self) -> Vec<LossCurve> {
        self.sample.iter().map(|&z| self.space.curve(z)).collect()
    }

    /// riskbound's bracket on the worst-case risk over `ball`.
    pub fn bracket(&self, ball: Ball) -> Bracket {
        let curves = self.curves();
        if ball.radius > 0.0 && ball.order.is_finite() {
            return ball.worst_case(&curves).risk;
        }
        let flips = ball.label_cost <= ball.radius;
        let risk = mean(curves.iter().map(|curve| curve.at(ball.radius, flips)));
        Bracket { lower: Lower(risk.lo), upper: Upper(risk.hi) }
    }

    /// riskbound's bracket on the pointwise risk.
    pub fn pointwise(&self) -> Bracket {
        self.bracket(Ball { order: f64::INFINITY, ..self.ball(FIXED) })
    }

    /// The awkward features of this case, ε = 0 apart.
    pub fn shapes(&self) -> Vec<(&'static str, bool)> {
        let Self { space, sample, eps, .. } = self;
        let moves = || {
            let pairs = sample.iter().copied().cartesian_product(space.states());
            pairs.filter(|(a, b)| a.0 != b.0 && a.1 == b.1)
        };
        vec![
            ("a repeated example", !sample.iter().all_unique()),
            ("a point at exactly ε", moves().any(|(a, b)| space.apart(a, b) == *eps)),
            ("two equal losses", moves().any(|(a, b)| space.loss(a) == space.loss(b))),
            ("a single point", space.points.len() == 1),
        ]
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        [self.shapes(), vec![("ε = 0", self.eps == 0.0)]].concat()
    }
}
