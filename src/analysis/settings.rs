//! What to analyse, and how hard to work.

use std::time::Duration;

use crate::data::Rows;
use crate::error::{Result, refuse};
use crate::numerics::dual::Ball;
use crate::numerics::loss::{Loss, MarginLoss};
use crate::profile::{Effort, Side};
use crate::report::Shard;
use crate::rounding::up;
use crate::threat::{Domain, MAX_RADIUS, Norm, check_label_cost, check_order};

/// The most radii, and the most orders, in one run.
pub const MAX_RADII: usize = 1000;

const MAX_BUDGET: Duration = Duration::from_secs(1_000_000_000);

/// The threat and the options of a run. Start from [`Settings::new`] and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The norm that measures a perturbation.
    pub norm: Norm,
    /// The radii, in the units of the data.
    pub eps: Vec<f64>,
    /// The set that perturbed examples stay in. By default [0, 1] for 8-bit images, else none.
    pub domain: Option<Domain>,
    /// The orders p of the Wasserstein balls, from 1 to ∞.
    pub orders: Vec<f64>,
    /// The cost of changing a label. Labels are fixed without one.
    pub label_cost: Option<f64>,
    /// The loss whose risk is bracketed. Each generalization bound uses its own.
    pub loss: Loss,
    /// The γ of the ramp loss in generalization bounds.
    pub gamma: f64,
    /// The chance that a claim about the population is wrong.
    pub delta: f64,
    /// The rows to analyse.
    pub rows: Rows,
    /// The label of each class, where labels are not class numbers and the model does not say.
    pub classes: Option<Vec<String>>,
    /// How much work is done.
    pub effort: Effort,
    /// A limit on the wall-clock time of a run, all of which is used while a bracket is open. It
    /// replaces the effort's fixed work, so the result depends on the machine.
    pub budget: Option<Duration>,
    /// The ends that are worked on.
    pub side: Side,
    /// The seed of all random choices.
    pub seed: u64,
    /// Whether the report keeps every witness's point. That takes as much memory as the data.
    pub keep_witnesses: bool,
    /// The share of the rows, and of the training data, to work on. The report is then a part for
    /// [`merge`](super::merge), and has only the pointwise risk on its own examples.
    pub shard: Option<Shard>,
    /// The limit of the report's [`Gate`](crate::report::Gate), if it is to have one.
    pub risk_limit: Option<f64>,
}

impl Settings {
    /// The defaults for this norm and these radii.
    pub fn new(norm: Norm, eps: impl Into<Vec<f64>>) -> Self {
        Self {
            norm,
            eps: eps.into(),
            domain: None,
            orders: vec![1.0, 2.0],
            label_cost: None,
            loss: Loss::ZeroOne,
            gamma: 1.0,
            delta: 0.05,
            rows: Rows::All,
            classes: None,
            effort: Effort::default(),
            budget: None,
            side: Side::default(),
            seed: 0,
            keep_witnesses: false,
            shard: None,
            risk_limit: None,
        }
    }

    /// Checks every setting that can be checked without a model or data.
    pub fn validate(&self) -> Result<()> {
        if ![self.eps.len(), self.orders.len()].iter().all(|count| (1..=MAX_RADII).contains(count))
        {
            refuse!("give from 1 to {MAX_RADII} radii, and from 1 to {MAX_RADII} orders");
        }
        if let Some(eps) = self
            .eps
            .iter()
            .find(|&&eps| eps != 0.0 && !(1.0 / MAX_RADIUS..=MAX_RADIUS).contains(&eps))
        {
            refuse!("ε must be 0 or from {:e} to {MAX_RADIUS:e}, not {eps}", 1e-30);
        }
        if !(self.delta > 0.0 && self.delta < 1.0) {
            refuse!("δ must be between 0 and 1, not {}", self.delta);
        }
        let ramp = if let Loss::Ramp { gamma } = self.loss { gamma } else { self.gamma };
        if let Some(gamma) =
            [self.gamma, ramp].iter().find(|gamma| !(1e-30..=1e30).contains(*gamma))
        {
            refuse!("γ must be from 1e-30 to 1e30, not {gamma}");
        }
        if self.budget.is_some_and(|budget| budget.is_zero() || budget > MAX_BUDGET) {
            refuse!("the budget must be above zero and at most {} seconds", MAX_BUDGET.as_secs());
        }
        match (self.risk_limit, self.loss.maximum()) {
            (Some(_), _) if self.shard.is_some() => {
                refuse!("one shard cannot show that the risk is below a limit; ask that of `merge`")
            }
            (Some(limit), _) if !(limit > 0.0 && limit.is_finite()) => {
                refuse!("the limit on the risk must be positive and finite, not {limit}")
            }
            // Such as a percentage, which every model would pass.
            (Some(limit), Some(maximum)) if limit > maximum => {
                refuse!(
                    "the {} risk is at most {maximum}, so its limit cannot be {limit}",
                    self.loss
                )
            }
            _ => {}
        }
        self.orders.iter().try_for_each(|&order| check_order(order))?;
        check_label_cost(self.label_cost)
    }

    /// The ball for a radius and an order. `None` where the risk is the pointwise one: at p = ∞
    /// (Staib and Jegelka, Proposition 3.1) and at ε = 0.
    pub(super) fn ball(&self, radius: f64, order: f64) -> Option<Ball> {
        (radius > 0.0 && order.is_finite()).then_some(Ball {
            radius,
            order,
            label_cost: self.flip_cost(),
        })
    }

    /// Each radius with each order.
    pub(super) fn pairs(&self) -> Vec<(f64, f64)> {
        let Self { eps, orders, .. } = self;
        eps.iter().flat_map(|&eps| orders.iter().map(move |&order| (eps, order))).collect()
    }

    pub(super) fn balls(&self) -> Vec<Ball> {
        self.pairs().into_iter().filter_map(|(eps, order)| self.ball(eps, order)).collect()
    }

    /// ε_B, the ℓ2 radius of the attack set.
    pub(super) fn euclidean_eps(&self, eps: f64, features: usize) -> f64 {
        up::mul(eps, self.norm.euclidean_radius(features))
    }

    /// κ, which is ∞ where labels are fixed.
    pub(super) fn flip_cost(&self) -> f64 {
        self.label_cost.unwrap_or(f64::INFINITY)
    }

    pub(super) fn largest_eps(&self) -> f64 {
        self.eps.iter().copied().fold(0.0, f64::max)
    }
}
