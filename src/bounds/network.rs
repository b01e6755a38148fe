//! The class of Corollary 2: the ramp loss of a chain of layers with ‖A_i‖_σ ≤ s_i and
//! ‖A_i‖_F ≤ b_i, on ‖x‖ ≤ B.

use std::f64::consts::SQRT_2;

use ndarray::array;
use serde::{Deserialize, Serialize};

use super::{Class, Grid, Reading};
use crate::model::graph::{Affine, Op};
use crate::model::linear::Form;
use crate::model::norms::pooling_stretch;
use crate::model::{LayerNorms, Model, Norms};
use crate::numerics::covering::{entropy_integral, ln_cover_of_ball};
use crate::numerics::magnitude::Magnitude;
use crate::numerics::spectral::spectral_norm;
use crate::rounding::{Interval, up};
use crate::threat::Norm;

/// One learned affine map.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// The norms of its matrix.
    pub norms: LayerNorms,
    /// At least the ℓ2 norm of its bias, after the activation before it has been shifted to σ(0) = 0.
    pub bias: f64,
    /// Its number of outputs.
    pub outputs: usize,
    /// The number of weights in its matrix that are free to differ.
    pub parameters: usize,
}

/// A feed-forward network, as the corollary sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// Its layers.
    pub layers: Vec<Layer>,
    /// Πρ_i, over its activations and its fixed maps such as pooling.
    pub rho: Magnitude,
    /// The same when a constant coordinate is carried along.
    pub rho_with_constant: Magnitude,
    /// W, the most units in any layer, the input included.
    pub width: usize,
}

/// Whether a map only copies or averages, so that nothing in it was learned.
fn is_fixed(affine: &Affine) -> bool {
    let map = &affine.terms[0].1;
    let reciprocal =
        |weight: f64| weight > 0.0 && (weight * (1.0 / weight).round() - 1.0).abs() < 1e-12;
    matches!(map.form, Form::Sparse(_))
        && map.weights().all(reciprocal)
        && affine.bias.iter().all(|b| b.magnitude() == 0.0)
}

/// At least the spectral norm of [[A, b], [0, 1]], from ‖A‖ and ‖b‖.
fn augmented(matrix: f64, bias: f64) -> f64 {
    spectral_norm(array![[matrix, bias], [0.0, 1.0]].view())
}

impl Layer {
    fn of(affine: &Affine, norms: LayerNorms, at_zero: f64) -> Self {
        let map = &affine.terms[0].1;
        let bias = affine.bias.iter().enumerate().map(|(row, &bias)| {
            let (mut shifted, shift) =
                (bias, (Interval::new(-map.error, map.error) + 1.0) * at_zero);
            if at_zero != 0.0 {
                map.visit_row(row, |_, weight| shifted = shifted + shift * weight);
            }
            shifted.magnitude()
        });
        let bias = Norm::L2.above(&bias.collect::<Vec<_>>());
        Self { norms, bias, outputs: map.outputs(), parameters: map.weights().count() }
    }

    /// The layer as a member of a class. A guarantee takes the matrix [[A, b], [0, 1]] on the grid.
    pub(super) fn in_class(&self, grid: &mut Grid) -> LayerNorms {
        if grid.reading() == Reading::AsPrinted {
            return self.norms;
        }
        let LayerNorms { spectral, frobenius, row_sum } = self.norms;
        LayerNorms {
            spectral: augmented(spectral, self.bias),
            frobenius: Norm::L2.above(&[frobenius, self.bias, 1.0]),
            row_sum: Norm::L1.above(&[
                row_sum,
                up::mul(self.bias, up::sqrt(self.outputs as f64)),
                1.0,
            ]),
        }
    }
}

impl Network {
    /// The chain of `model`'s layers, or why it has none.
    pub fn of(model: &Model, norms: &Norms) -> Result<Self, &'static str> {
        let nodes = &model.graph.nodes;
        if nodes.iter().enumerate().skip(1).any(|(id, node)| node.op.inputs()[..] != [id - 1]) {
            return Err(
                "it covers chains of layers, and this network has residual connections or other branches",
            );
        }
        let learned = |op: &Op| matches!(op, Op::Affine(affine) if !is_fixed(affine));
        let at_zero = |op: &Op| match op {
            Op::Activation(_, function) => function.value(0.0),
            _ => 0.0,
        };
        let width = nodes.iter().map(|node| node.units).max().unwrap_or(1);
        let mut network =
            Self { layers: Vec::new(), rho: 1.0.into(), rho_with_constant: 1.0.into(), width };
        for (id, node) in nodes.iter().enumerate().skip(1) {
            let stretch = match &node.op {
                Op::Affine(affine) if learned(&node.op) => {
                    network.layers.push(Layer::of(
                        affine,
                        norms.layers[id][0],
                        at_zero(&nodes[id - 1].op),
                    ));
                    continue;
                }
                Op::Activation(_, function) => function.lipschitz(),
                Op::Max(_, windows) => pooling_stretch(windows),
                _ => norms.layers[id][0].spectral,
            };
            // A value at zero moves into the next bias, or else rides on the constant.
            let level = at_zero(&node.op).abs();
            let rides = level != 0.0 && !nodes.get(id + 1).is_some_and(|next| learned(&next.op));
            let with_constant = if rides {
                augmented(stretch, up::mul(up::sqrt(node.units as f64), level))
            } else {
                stretch.max(1.0)
            };
            (network.rho, network.rho_with_constant) =
                (network.rho * stretch, network.rho_with_constant * with_constant);
        }
        if network.layers.is_empty() {
            Err("this network has no learned layer")
        } else {
            Ok(network)
        }
    }

    /// The printed bound λ⁺ ≤ max { 2Πρ_i‖A_i‖_σ, margin_j + max H(x_j) − min H(x_j) } / γ.
    pub fn printed_lambda_plus(&self, gamma: f64, largest_spread: f64) -> Magnitude {
        let product = self
            .layers
            .iter()
            .map(|layer| Magnitude::from(layer.norms.spectral))
            .product::<Magnitude>();
        (product * self.rho * 2.0).max(largest_spread.max(0.0)) / gamma
    }

    /// Πρ_i, W and B under a reading.
    pub(super) fn constants(&self, reading: Reading, radius: f64) -> (Magnitude, f64, f64) {
        match reading {
            Reading::AsPrinted => (self.rho, self.width as f64, radius),
            Reading::Guarantee => (
                self.rho_with_constant,
                self.width as f64 + 1.0,
                up::sqrt(up::add(up::mul(radius, radius), 1.0)),
            ),
        }
    }

    /// The class around this network, on examples of norm at most `radius`. `grid` has already
    /// fixed `gamma`.
    pub fn class(&self, radius: f64, gamma: f64, largest_spread: f64, mut grid: Grid) -> Class {
        let reading = grid.reading();
        let (rho, width, radius) = self.constants(reading, radius);
        let (mut product, mut layers) = (rho, Vec::new());
        for layer in &self.layers {
            let norms = layer.in_class(&mut grid);
            let (s, b) = (grid.fix(norms.spectral), grid.fix(norms.frobenius));
            let extra = if reading == Reading::Guarantee { layer.outputs + 1 } else { 0 };
            product = product * s;
            layers.push(((b / s).sqrt(), (layer.parameters + extra) as f64));
        }
        let sum: f64 = layers.iter().map(|layer| layer.0).sum();
        // Changing each A_i by η_i changes the loss by at most scale·Σ η_i/s_i. Layer i gets the
        // share √(b_i/s_i)/sum of the radius. No two losses differ by more than 1.
        let scale = product * SQRT_2 * radius / gamma;
        let ln_cover = |cover: f64| {
            layers
                .iter()
                .map(|&(root, count)| ln_cover_of_ball(count, scale * (root * sum) / cover))
                .sum()
        };
        let lipschitz = (product * SQRT_2 / gamma).max(1.0);
        Class {
            reading,
            entropy: entropy_integral(ln_cover, scale.min(1.0).upper().0).into(),
            printed_covering: product * (288.0 / gamma) * radius * width * (sum * sum),
            diameter: (2.0 * radius + 1.0).into(),
            maximum: 1.0.into(),
            lipschitz,
            largest_lambda: if reading == Reading::AsPrinted {
                self.printed_lambda_plus(gamma, largest_spread)
            } else {
                lipschitz
            },
            surprise: grid.surprise(),
        }
    }
}
