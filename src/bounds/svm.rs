//! The class of Corollary 1: the hinge loss of x ↦ w·x with ‖w‖ ≤ Λ, on ‖x‖ ≤ r.

use serde::{Deserialize, Serialize};

use super::{Class, Grid, Reading};
use crate::numerics::covering::{entropy_integral, ln_cover_of_ball};
use crate::numerics::magnitude::Magnitude;
use crate::rounding::up;
use crate::threat::Norm;

/// A linear classifier for two classes, x ↦ w·x + b.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Svm {
    /// At least the size of each weight.
    pub weights: Vec<f64>,
    /// At least the size of the bias.
    pub bias: f64,
}

impl Svm {
    /// Λ. A guarantee counts the bias as the weight of a constant feature.
    pub(super) fn norm(&self, grid: &mut Grid) -> f64 {
        let bias = if grid.reading() == Reading::Guarantee { self.bias } else { 0.0 };
        grid.fix(Norm::L2.above(&[&self.weights[..], &[bias]].concat()))
    }

    /// The printed bound λ⁺ ≤ max { 2·y_i w·x_i, ‖w‖ }, from the sample's largest margin.
    pub fn printed_lambda_plus(&self, largest_margin: f64) -> Magnitude {
        Norm::L2.above(&self.weights).max(2.0 * largest_margin).into()
    }

    /// The class around this model, on examples of norm at most `radius`.
    pub fn class(&self, radius: f64, largest_margin: f64, mut grid: Grid) -> Class {
        let (reading, features) = (grid.reading(), self.weights.len() as f64);
        let (r, d) = match reading {
            Reading::AsPrinted => (radius, features),
            Reading::Guarantee => (up::sqrt(up::add(up::mul(radius, radius), 1.0)), features + 1.0),
        };
        let lambda = Magnitude::from(self.norm(&mut grid));
        let range = lambda * r;
        let lipschitz = lambda.max((range * 2.0).min(range + 1.0));
        // The loss moves by at most r‖w − w′‖, so a cover of the weights covers the class. The
        // integral is taken in units of Λr.
        let entropy =
            range * entropy_integral(|part| ln_cover_of_ball(d, (1.0 / part).into()), 1.0);
        Class {
            reading,
            entropy,
            printed_covering: range * 144.0 * d.sqrt(),
            diameter: (2.0 * r + 1.0).into(),
            maximum: range + 1.0,
            lipschitz,
            largest_lambda: if reading == Reading::AsPrinted {
                self.printed_lambda_plus(largest_margin)
            } else {
                lipschitz
            },
            surprise: grid.surprise(),
        }
    }
}
