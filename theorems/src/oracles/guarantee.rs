//! The class of a guarantee on the unit disc, worked out from the five steps in `docs/bounds.md`.

use nalgebra::DMatrix;

use super::classes::{Limits, NetworkClass, grid_point, linear_entropy};
use super::norms::{length, spectral};
use crate::cases::net::{Layer, Net};

/// B with the constant coordinate.
const RADIUS: f64 = std::f64::consts::SQRT_2;

/// The constants of the class.
#[derive(Clone, Copy, Debug)]
pub struct Guarantee {
    /// C.
    pub entropy: f64,
    /// The corollary's value for 24C.
    pub printed_covering: f64,
    /// diam(Z).
    pub diameter: f64,
    /// M.
    pub maximum: f64,
    /// L_F.
    pub lipschitz: f64,
    /// γ on the grid.
    pub gamma: f64,
    /// The class's share of δ.
    pub share: f64,
    /// The largest ratio of a layer's norm to its limit. Up to 1, the model is in the class.
    pub fullest_layer: f64,
}

/// The grid point above a norm, with its share. riskbound's norms are upper bounds, so a norm on a
/// point goes to the next. `None` where that margin could decide, and for a norm of zero.
fn above(norm: f64) -> Option<(f64, f64)> {
    let found = grid_point(norm * (1.0 + 1e-13));
    (found == grid_point(norm * (1.0 + 1e-7))).then_some(found)
}

/// [[A, b], [0, 1]].
fn augmented(layer: &Layer) -> DMatrix<f64> {
    let (rows, columns) = (layer.bias.len(), layer.weights[0].len());
    DMatrix::from_fn(rows + 1, columns + 1, |i, j| match (i < rows, j < columns) {
        (true, true) => layer.weights[i][j],
        (true, false) => layer.bias[i],
        (false, inside) => f64::from(!inside),
    })
}

impl Guarantee {
    /// The class around `net`, whose `layers` have their activations shifted to σ(0) = 0.
    pub fn around(net: &Net, layers: &[Layer], gamma: f64) -> Option<Self> {
        match net.as_svm() {
            Some(w) => Self::of_svm(length(&[w[0], w[1], layers[0].bias[0]], 2.0)),
            None => Self::of_network(layers, net.width(), gamma),
        }
    }

    fn of_svm(norm: f64) -> Option<Self> {
        let (largest, share) = above(norm)?;
        let range = largest * RADIUS;
        Some(Self {
            entropy: linear_entropy(3.0, range),
            printed_covering: 144.0 * range * 3f64.sqrt(),
            diameter: 2.0 * RADIUS + 1.0,
            maximum: 1.0 + range,
            lipschitz: largest.max((2.0 * range).min(1.0 + range)),
            gamma: 1.0,
            share,
            fullest_layer: norm / largest,
        })
    }

    fn of_network(layers: &[Layer], width: f64, gamma: f64) -> Option<Self> {
        let (gamma, mut share) = grid_point(gamma);
        // The constant coordinate passes through each activation at slope 1, the largest here.
        let mut class = NetworkClass {
            layers: Vec::new(),
            rho: 1.0,
            radius: RADIUS,
            width: width + 1.0,
            gamma,
        };
        let mut fullest_layer = 0.0f64;
        for layer in layers {
            let (matrix, whole) = (layer.matrix(), augmented(layer));
            let blocks = DMatrix::from_row_slice(
                2,
                2,
                &[spectral(&matrix), length(&layer.bias, 2.0), 0.0, 1.0],
            );
            let (s, b) = (above(spectral(&blocks))?, above(whole.norm())?);
            let parameters = (matrix.len() + layer.bias.len() + 1) as f64;
            class.layers.push(Limits { spectral: s.0, frobenius: b.0, parameters });
            share *= s.1 * b.1;
            fullest_layer = fullest_layer.max(spectral(&whole) / s.0);
        }
        Some(Self {
            entropy: class.entropy(),
            printed_covering: class.printed_covering(),
            diameter: 2.0 * RADIUS + 1.0,
            maximum: 1.0,
            lipschitz: class.lipschitz(),
            gamma,
            share,
            fullest_layer,
        })
    }
}
