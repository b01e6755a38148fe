//! The training adversaries of Staib and Jegelka, as tensor operations that stay on the device.
//!
//! Each row of `x` is one example. A `gradient` maps points to the gradient of each row's own loss,
//! so any differentiable model can be attacked.

use tch::{Device, Kind, Tensor};

pub use super::oracle::{lengths, oracle, project, steepest};
use super::oracle::{oracle_within, shrinkage};
use crate::threat::Domain;
use crate::train::Exponent;

enum Limits {
    None,
    Box([Tensor; 2]),
    Ball(f64),
}

/// A norm and a domain, on one device.
pub struct Adversary {
    norm: Exponent,
    limits: Limits,
}

impl Adversary {
    /// An adversary that measures its steps in `norm` and stays in `domain`.
    pub fn new(norm: Exponent, domain: &Domain, device: Device) -> Self {
        let row = |ends: &[f64]| Tensor::from_slice(ends).to_kind(Kind::Float).to(device);
        let limits = match domain {
            Domain::None => Limits::None,
            Domain::Box { lo, hi } => Limits::Box([row(&[*lo]), row(&[*hi])]),
            Domain::FeatureBox { lo, hi } => Limits::Box([row(lo), row(hi)]),
            Domain::Ball { radius } => Limits::Ball(*radius),
        };
        Self { norm, limits }
    }

    /// `x + step` brought into the domain, no farther from `x` than it was.
    fn reach(&self, x: &Tensor, step: &Tensor) -> Tensor {
        match &self.limits {
            Limits::None => x + step,
            Limits::Box([lo, hi]) => (x + step).clamp_tensor(Some(lo), Some(hi)),
            Limits::Ball(radius) => {
                // Only in ℓ2 is the projection sure to shorten the step.
                let inside = project(&(x + step), Exponent::TWO, *radius) - x;
                x + shrinkage(&lengths(&inside, self.norm), &lengths(step, self.norm)) * inside
            }
        }
    }

    /// The lower and upper ends of each feature within `radius` of `x`.
    pub(super) fn ranges(&self, x: &Tensor, radius: f64) -> [Tensor; 2] {
        [-radius, radius].map(|step| match &self.limits {
            Limits::Box([lo, hi]) => (x + step).clamp_tensor(Some(lo), Some(hi)),
            _ => x + step,
        })
    }

    /// FGSM: the steepest step of length `radius`, cut to the domain.
    pub fn fgsm(&self, x: &Tensor, gradient: impl Fn(&Tensor) -> Tensor, radius: f64) -> Tensor {
        self.reach(x, &(steepest(&gradient(x), self.norm) * radius))
    }

    /// IFGSM: `steps` steepest steps of `length`, each brought back within `radius` and the domain.
    /// With `noise`, whose entries are uniform on [−1, 1], it starts at a random point, as PGD does.
    pub fn ifgsm(
        &self,
        x: &Tensor,
        gradient: impl Fn(&Tensor) -> Tensor,
        radius: f64,
        (steps, length): (usize, f64),
        noise: Option<&Tensor>,
    ) -> Tensor {
        let within = |step: Tensor| self.reach(x, &project(&step, self.norm, radius));
        let start = noise.map_or_else(|| x.shallow_clone(), |noise| within(noise * radius));
        (0..steps).fold(start, |point, _| {
            let direction = steepest(&self.unblocked(&point, gradient(&point)), self.norm);
            within(point - x + direction * length)
        })
    }

    /// Below ℓ2 a step goes to a few features, and would stay for good on those that the box stops.
    fn unblocked(&self, point: &Tensor, slope: Tensor) -> Tensor {
        match &self.limits {
            Limits::Box([lo, hi]) if self.norm.get() < 2.0 => {
                let free = point.lt_tensor(hi).where_self(&slope.gt(0.0), &point.gt_tensor(lo));
                slope * free
            }
            _ => slope,
        }
    }

    /// WRM (Sinha, Namkoong and Duchi): ascent on loss(x̃) − γ‖x̃ − x‖₂², with the steps 1/(2γ√t).
    pub fn wrm(
        &self,
        x: &Tensor,
        gradient: impl Fn(&Tensor) -> Tensor,
        gamma: f64,
        steps: usize,
    ) -> Tensor {
        (1..=steps).fold(x.shallow_clone(), |point, t| {
            let stationary = gradient(&point) / (2.0 * gamma);
            self.reach(x, &(point - x).lerp(&stationary, 1.0 / (t as f64).sqrt()))
        })
    }

    /// One step of Algorithm 1 on a batch: the points X̃_S, and their new budgets in float64.
    ///
    /// It makes `steps` Frank–Wolfe steps of length 2/(t + 2) within ‖X̃_S − X_S‖_{p,q} ≤ ε_S, where
    /// ε_S = (Σ ε_iᵖ)^(1/p) and p is `order`. One step is FDRO, and more are FWDRO.
    pub fn distributional(
        &self,
        x: &Tensor,
        gradient: impl Fn(&Tensor) -> Tensor,
        budgets: &Tensor,
        order: Exponent,
        steps: usize,
    ) -> (Tensor, Tensor) {
        let local = lengths(budgets, order);
        let points = (0..steps).fold(x.shallow_clone(), |point, t| {
            let vertex = self.reach(x, &oracle_within(&gradient(&point), order, self.norm, &local));
            if t == 0 { vertex } else { point.lerp(&vertex, 2.0 / (t + 2) as f64) }
        });
        let moved = lengths(&(&points - x), self.norm).squeeze_dim(-1);
        let budgets = update_budgets(budgets, &moved, order);
        (points, budgets)
    }
}

/// Algorithm 1's update, repaired: ε_i ← ‖x̃_i − x_i‖_q, rescaled so that the batch keeps its Σ ε_iᵖ.
///
/// The domain, zero gradients and interior iterates leave budget unspent, which would be lost for
/// good. Budgets stay as they are if nothing `moved`, and at p = ∞, where none is shared.
pub fn update_budgets(budgets: &Tensor, moved: &Tensor, order: Exponent) -> Tensor {
    let (budgets, moved) = (budgets.to_kind(Kind::Double), moved.to_kind(Kind::Double));
    if order == Exponent::INFINITY {
        return budgets;
    }
    let spent = lengths(&moved, order);
    (moved * (lengths(&budgets, order) / &spent)).where_self(&spent.gt(0.0), &budgets)
}
