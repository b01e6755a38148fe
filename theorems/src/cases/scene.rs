//! An SVM or a small network with a few examples and a threat, for riskbound's whole pipeline.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use riskbound::{Analysis, Domain, Effort, Loss, Norm, Report, Result, Settings};

use super::net::{Example, Net, dataset, nets};
use super::numbers::{exponent, norm, order, up_to, within};
use super::study::DELTA;
use crate::oracles::losses::{self, margin};
use crate::oracles::norms::length;
use crate::replay::Replay;

/// The domain ‖x‖₂ ≤ 1.
pub const DISC: Domain = Domain::Ball { radius: 1.0 };

/// The error allowed to a forward pass in doubles.
const ROUNDING: f64 = 1e-12;

/// A model, a sample and a threat.
#[derive(Clone, Debug)]
pub struct Scene {
    /// The model.
    pub net: Net,
    /// The examples, which may repeat.
    pub sample: Vec<Example>,
    /// The set that the adversary cannot leave.
    pub domain: Domain,
    /// The loss.
    pub loss: Loss,
    /// The norm of the threat.
    pub norm: Norm,
    /// The radius ε.
    pub eps: f64,
    /// The order p.
    pub order: f64,
}

/// SVMs and networks with one hidden layer, under every loss, norm and kind of domain.
pub fn cases() -> impl Strategy<Value = Scene> {
    // Cross-entropy takes riskbound several times as long, so it comes half as often.
    let mut losses = [Loss::Hinge, Loss::Ramp { gamma: 1.0 }, Loss::ZeroOne].repeat(2);
    losses.push(Loss::CrossEntropy);

    scenes(1..=2, domains(), select(losses))
}

/// Models with this many affine maps on the unit disc, under the loss of their corollary.
pub fn on_the_disc(depths: RangeInclusive<usize>) -> impl Strategy<Value = Scene> {
    let ramps = up_to(2).prop_map(|extra| Loss::Ramp { gamma: 0.25 + extra });
    scenes(depths, Just(DISC), ramps).prop_map(|scene| Scene {
        loss: if scene.net.as_svm().is_some() { Loss::Hinge } else { scene.loss },
        ..scene
    })
}

/// The same, for models that meet the corollaries' hypotheses.
pub fn unbiased(depths: RangeInclusive<usize>) -> impl Strategy<Value = Scene> {
    let strip = |scene: Scene| Some(Scene { net: scene.net.unbiased()?, ..scene });
    on_the_disc(depths).prop_filter_map("σ(0) is not 0", strip)
}

/// Models with this many affine maps, on these domains and under these losses.
pub fn scenes(
    depths: RangeInclusive<usize>,
    domains: impl Strategy<Value = Domain>,
    losses: impl Strategy<Value = Loss>,
) -> impl Strategy<Value = Scene> {
    let sample = vec(([within(1), within(1)], 0..6usize, 0..6u8), 1..=3);
    let parts = (order(), norm(), domains, losses, sample, nets(depths), up_to(1));
    parts.prop_map(|(order, norm, domain, loss, drawn, net, eps)| {
        let mut sample: Vec<Example> = Vec::new();
        for (x, class, repeat) in drawn {
            let x = into_domain(&domain, x).map(|value| value as f32).into();
            let again = sample.last().filter(|_| repeat == 5).cloned();
            sample.push(again.unwrap_or(Example { x, class: class % net.classes() }));
        }
        Scene { net, sample, domain, loss, norm, eps, order }
    })
}

/// The plane, the square [−1, 1]², or the unit disc.
pub fn domains() -> impl Strategy<Value = Domain> {
    select(vec![Domain::None, Domain::Box { lo: -1.0, hi: 1.0 }, DISC])
}

/// The point of the domain that is nearest to `x`.
pub fn into_domain(domain: &Domain, x: [f64; 2]) -> [f64; 2] {
    match *domain {
        Domain::Box { lo, hi } => x.map(|value| value.clamp(lo, hi)),
        Domain::Ball { radius } => x.map(|value| value / (length(&x, 2.0) / radius).max(1.0)),
        _ => x,
    }
}

/// ‖a − b‖.
pub fn between(a: &[impl Into<f64> + Copy], b: &[impl Into<f64> + Copy], norm: Norm) -> f64 {
    length(&[0, 1].map(|axis| a[axis].into() - b[axis].into()), exponent(norm))
}

impl Scene {
    /// The loss of a point, by this crate's own forward pass.
    pub fn loss_at(&self, x: &[impl Into<f64> + Copy], class: usize) -> f64 {
        losses::of_logits(self.loss, &self.net.logits(x), class, 0.0)
    }

    /// The examples' margins.
    pub fn margins(&self) -> impl Iterator<Item = f64> {
        self.sample.iter().map(|example| margin(&self.net.logits(&example.x), example.class))
    }

    /// The γ of a ramp loss, and otherwise 1.
    pub fn gamma(&self) -> f64 {
        if let Loss::Ramp { gamma } = self.loss { gamma } else { 1.0 }
    }

    /// What `part` of riskbound reports about this scene, with every witness kept.
    pub fn report(&self, orders: &[f64], part: fn(&Analysis) -> Result<Report>) -> Result<Report> {
        self.report_at(Effort::Fast, orders, part)
    }

    /// The same at any effort.
    pub fn report_at(
        &self,
        effort: Effort,
        orders: &[f64],
        part: fn(&Analysis) -> Result<Report>,
    ) -> Result<Report> {
        let mut settings = Settings::new(self.norm, [self.eps]);
        (settings.domain, settings.orders) = (Some(self.domain.clone()), orders.into());
        (settings.loss, settings.gamma, settings.delta) = (self.loss, self.gamma(), DELTA);
        (settings.effort, settings.keep_witnesses) = (effort, true);
        part(&Analysis::new(&self.net.model()?, &dataset(&self.sample)?, settings)?)
    }

    /// The means to replay riskbound's evidence, in doubles.
    pub fn replay(&self) -> Replay<'_> {
        let logits = Box::new(|x: &[f32]| self.net.logits(x));
        Replay { examples: &self.sample, loss: self.loss, logits, rounding: ROUNDING }
    }

    /// The ℓ2 distance from `x` to the domain.
    pub fn outside(&self, x: &[f32]) -> f64 {
        between(x, &into_domain(&self.domain, [x[0].into(), x[1].into()]), Norm::L2)
    }

    /// The example, and points of the domain in 16 directions from it, within `radius`.
    pub fn probes(&self, example: &Example, norm: Norm, radius: f64) -> Vec<[f64; 2]> {
        let x = [0, 1].map(|axis| f64::from(example.x[axis]));
        let probe = |turn: u8| {
            let step: [f64; 2] = (TAU * f64::from(turn) / 16.0).sin_cos().into();
            let scale = radius * (1.0 - 1e-12) / length(&step, exponent(norm));
            into_domain(&self.domain, [0, 1].map(|axis| x[axis] + scale * step[axis]))
        };
        let near = (0..16).map(probe).filter(|point| between(point, &x, norm) <= radius);
        near.chain([x]).collect()
    }

    /// The mean of `value` over the sample.
    pub fn mean(&self, value: impl Fn(&Example) -> f64) -> f64 {
        self.sample.iter().map(value).sum::<f64>() / self.sample.len() as f64
    }

    /// The mean of the worst loss among each example's probes. It is at most the adversarial risk.
    pub fn probed_risk(&self) -> f64 {
        self.mean(|example| {
            let loss = |x: &[f64; 2]| {
                losses::of_logits(self.loss, &self.net.logits(x), example.class, ROUNDING)
            };
            self.probes(example, self.norm, self.eps).iter().map(loss).fold(0.0, f64::max)
        })
    }

    /// The steepest rise of the loss from an example to a probe under any label, in Tu et al.'s
    /// metric. It is at most λ⁺.
    pub fn steepest_probe(&self) -> f64 {
        let mut steepest = 0.0f64;
        for (example, radius) in self.sample.iter().cartesian_product([0.01, 0.3, 2.0]) {
            let clean = self.loss_at(&example.x, example.class);
            for point in self.probes(example, Norm::L2, radius) {
                let (logits, apart) =
                    (self.net.logits(&point), between(&point, &example.x, Norm::L2));
                for class in 0..logits.len() {
                    let run = apart + f64::from(class != example.class);
                    // Over a shorter run, rounding would pass for slope.
                    if run > 1e-4 {
                        let rise = losses::of_logits(self.loss, &logits, class, 0.0) - clean;
                        steepest = steepest.max(rise / run);
                    }
                }
            }
        }
        steepest
    }

    /// The largest margin + max H(x) − min H(x) in the sample, which Corollary 2 uses.
    pub fn largest_spread(&self) -> f64 {
        let spread = |example: &Example| {
            let logits = self.net.logits(&example.x);
            let range = logits.iter().cartesian_product(&logits).map(|(a, b)| a - b);
            margin(&logits, example.class) + range.fold(0.0, f64::max)
        };
        self.sample.iter().map(spread).fold(f64::MIN, f64::max)
    }

    /// Whether an example lies on the boundary of the domain.
    pub fn touches_the_boundary(&self) -> bool {
        self.sample.iter().any(|e| self.outside(&[e.x[0] * 1.001, e.x[1] * 1.001]) > 0.0)
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        let flat = |e: &Example| {
            let here = self.net.logits(&e.x);
            self.probes(e, Norm::L2, 0.01).iter().step_by(4).all(|x| self.net.logits(x) == here)
        };
        vec![
            ("ε = 0", self.eps == 0.0),
            ("a repeated example", self.sample.iter().tuple_windows().any(|(a, b)| a == b)),
            ("a tie between classes", self.margins().any(|margin| margin == 0.0)),
            ("an example on the boundary", self.touches_the_boundary()),
            ("a zero gradient", self.sample.iter().any(flat)),
        ]
    }
}
