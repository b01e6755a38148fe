//! The hinge loss of x ↦ wx on X = [−r, r], whose worst cases a finite space holds exactly.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use riskbound::bounds::{Class, Empirical, Grid, Reading, Svm};
use riskbound::numerics::lambda::{LABEL_COST, lambda_plus};
use riskbound::{Norm, Upper};

use super::finite::{Finite, Point, Space};
use super::net::{Example, sign};
use super::numbers::{up_to, within};
use super::study::{DELTA, fixed_beforehand};
use crate::oracles::enumeration::mean_loss;

/// A sample for a one-dimensional SVM.
#[derive(Clone, Debug)]
pub struct Toy {
    /// The weight.
    pub w: f64,
    /// The radius r of the domain.
    pub radius: f64,
    /// Each example's place, and its class: 1 for y = +1 and 0 for y = −1.
    pub sample: Vec<(f64, usize)>,
    /// The radius ε of the threat.
    pub eps: f64,
}

/// Up to three examples, in a domain of radius 1 or ¼.
pub fn cases() -> impl Strategy<Value = Toy> {
    let parts = (vec((within(1), 0..2usize), 1..=3), any::<bool>(), within(2), up_to(1));
    parts.prop_map(|(sample, small, w, eps)| {
        let radius = if small { 0.25 } else { 1.0 };
        Toy { w, radius, sample: sample.iter().map(|&(x, y)| (x * radius, y)).collect(), eps }
    })
}

impl Toy {
    /// One example on [−1, 1], with w = 1.
    pub fn single(x: f64, class: usize, eps: f64) -> Self {
        Self { w: 1.0, radius: 1.0, sample: vec![(x, class)], eps }
    }

    /// The hinge loss.
    pub fn loss(&self, x: f64, class: usize) -> f64 {
        (1.0 - sign(class) * self.w * x).max(0.0)
    }

    /// The examples and the two ends of X, with p = 1. The loss is convex, so f − λd and the slope
    /// from an example are largest at an example or at an end. W₁ risks and λ⁺ lose nothing.
    pub fn finite(&self) -> Finite {
        let places = self.sample.iter().map(|example| example.0);
        let mut places = places.chain([-self.radius, self.radius]).collect_vec();
        places.sort_by(f64::total_cmp);
        places.dedup();
        let state = |&(x, class): &(f64, usize)| (places.partition_point(|&p| p < x), class);
        let point = |&x: &f64| Point { x: [x, 0.0], loss: [0, 1].map(|class| self.loss(x, class)) };
        let space = Space { points: places.iter().map(point).collect(), norm: Norm::L2 };
        Finite { space, sample: self.sample.iter().map(state).collect(), eps: self.eps, order: 1.0 }
    }

    /// The examples as points of the plane.
    pub fn examples(&self) -> Vec<Example> {
        self.sample.iter().map(|&(x, class)| Example { x: vec![x as f32, 0.0], class }).collect()
    }

    /// riskbound's class of all the weights up to |w|.
    pub fn class(&self) -> Class {
        let svm = Svm { weights: vec![self.w.abs()], bias: 0.0 };
        fixed_beforehand(svm.class(self.radius, 0.0, Grid::new(Reading::AsPrinted, DELTA)))
    }

    /// The empirical terms of riskbound's bounds, from its own numerics.
    pub fn empirical(&self) -> Empirical {
        let case = self.finite();
        let loss = mean_loss(&case.space, &case.measure());
        let worst = case.bracket(case.ball(LABEL_COST)).upper;
        Empirical {
            eps: self.eps,
            loss: Upper(loss),
            lambda_plus: lambda_plus(&case.curves()).upper,
            dual_minimum: Upper((worst.0 - loss).max(0.0)),
            adversarial: worst,
        }
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        let any = |test: &dyn Fn(f64, usize) -> bool| self.sample.iter().any(|z| test(z.0, z.1));
        vec![
            ("ε = 0", self.eps == 0.0),
            ("an example on the boundary", any(&|x, _| x.abs() == self.radius)),
            ("an example at the hinge's bend", any(&|x, class| sign(class) * self.w * x == 1.0)),
        ]
    }
}
