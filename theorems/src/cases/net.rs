//! Small classifiers on the plane, with a forward pass that shares no code with riskbound's.

use std::ops::RangeInclusive;

use nalgebra::DMatrix;
use proptest::array::uniform3;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use riskbound::model::{Activation, Sequential};
use riskbound::ndarray::Array2;
use riskbound::{Dataset, Error, Model, Result};

use super::numbers::{sparse, within};
use crate::oracles::norms::{dot, spectral};

/// An affine map.
#[derive(Clone, Debug)]
pub struct Layer {
    /// One row for each output.
    pub weights: Vec<Vec<f64>>,
    /// One value for each output.
    pub bias: Vec<f64>,
}

/// Affine maps with an activation between them. One map with one output is an SVM.
#[derive(Clone, Debug)]
pub struct Net {
    /// The maps.
    pub layers: Vec<Layer>,
    /// The activation.
    pub activation: Activation,
}

/// A labelled point.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    /// Its features.
    pub x: Vec<f32>,
    /// Its class.
    pub class: usize,
}

/// The label y = ±1 of an SVM's class.
pub fn sign(class: usize) -> f64 {
    if class == 1 { 1.0 } else { -1.0 }
}

/// Examples as riskbound's data.
pub fn dataset(examples: &[Example]) -> Result<Dataset> {
    let shape = (examples.len(), examples.first().map_or(0, |example| example.x.len()));
    let points = Array2::from_shape_fn(shape, |(row, column)| examples[row].x[column]);
    Dataset::from_arrays(points.view(), Some(examples.iter().map(|e| e.class).collect()))
}

/// Models with this many affine maps, of up to three units each. Half have no biases.
pub fn nets(depths: RangeInclusive<usize>) -> impl Strategy<Value = Net> {
    use Activation::{Elu, LeakyRelu, Relu, Sigmoid, Tanh};
    let row = || (uniform3(sparse()), within(1));
    let layer = (1..=3usize, [row(), row(), row()]);
    let activation = select(&[Relu, Relu, LeakyRelu(0.25), Tanh, Elu(1.0), Sigmoid][..]);
    (any::<bool>(), activation, vec(layer, depths)).prop_map(|(biased, activation, drawn)| {
        let (depth, mut inputs, mut layers) = (drawn.len(), 2, Vec::new());
        for (units, rows) in drawn {
            let last = layers.len() + 1 == depth;
            let rows = &rows[..if !last {
                units
            } else if depth == 1 {
                1
            } else {
                units.max(2)
            }];
            layers.push(Layer {
                weights: rows.iter().map(|row| row.0[..inputs].to_vec()).collect(),
                bias: rows.iter().map(|row| if biased { row.1 } else { 0.0 }).collect(),
            });
            inputs = rows.len();
        }
        Net { layers, activation }
    })
}

impl Layer {
    /// A map without a bias.
    pub fn linear(weights: Vec<Vec<f64>>) -> Self {
        Self { bias: vec![0.0; weights.len()], weights }
    }

    /// Its matrix.
    pub fn matrix(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.weights.len(), self.weights[0].len(), |i, j| self.weights[i][j])
    }
}

impl Net {
    /// The SVM x ↦ w·x + b.
    pub fn svm(w: [f64; 2], b: f64) -> Self {
        let layer = Layer { weights: vec![w.into()], bias: vec![b] };
        Self { layers: vec![layer], activation: Activation::Relu }
    }

    /// The weights of an SVM.
    pub fn as_svm(&self) -> Option<&[f64]> {
        (self.layers.len() == 1).then(|| &self.layers[0].weights[0][..])
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.bias.len()).max(2)
    }

    /// The activation's value at `z`, and its Lipschitz constant ρ.
    fn activate(&self, z: f64) -> (f64, f64) {
        match self.activation {
            Activation::Relu => (z.max(0.0), 1.0),
            Activation::LeakyRelu(leak) => (if z > 0.0 { z } else { leak * z }, leak.max(1.0)),
            Activation::Elu(scale) => {
                (if z > 0.0 { z } else { scale * z.exp_m1() }, scale.max(1.0))
            }
            Activation::Tanh => (z.tanh(), 1.0),
            Activation::Sigmoid => (1.0 / (1.0 + (-z).exp()), 0.25),
            Activation::Clip(..) | Activation::Gated(_) => unreachable!("no case has these"),
        }
    }

    /// Πρ_i.
    pub fn rho(&self) -> f64 {
        self.activate(0.0).1.powi(self.layers.len() as i32 - 1)
    }

    /// Πρ_i‖A_i‖_σ.
    pub fn stretch(&self) -> f64 {
        self.rho() * self.layers.iter().map(|layer| spectral(&layer.matrix())).product::<f64>()
    }

    /// W, the most units in any layer, the input included.
    pub fn width(&self) -> f64 {
        self.layers.iter().map(|layer| layer.bias.len()).fold(2, usize::max) as f64
    }

    /// A logit for each class.
    pub fn logits(&self, x: &[impl Into<f64> + Copy]) -> Vec<f64> {
        let mut units: Vec<f64> = x.iter().map(|&value| value.into()).collect();
        for (depth, layer) in self.layers.iter().enumerate() {
            if depth > 0 {
                units.iter_mut().for_each(|unit| *unit = self.activate(*unit).0);
            }

            units = layer
                .weights
                .iter()
                .zip(&layer.bias)
                .map(|(row, b)| dot(row, &units) + b)
                .collect();
        }
        if let [score] = units[..] { vec![0.0, score] } else { units }
    }

    /// The layers that give the same function once every activation is shifted to σ(0) = 0.
    pub fn shifted_layers(&self) -> Vec<Layer> {
        let (mut layers, at_zero) = (self.layers.clone(), self.activate(0.0).0);
        for Layer { weights, bias } in &mut layers[1..] {
            for (row, bias) in weights.iter().zip(bias) {
                *bias += at_zero * row.iter().sum::<f64>();
            }
        }
        layers
    }

    /// The model without its biases. `None` if its activation has σ(0) ≠ 0. What is left meets the
    /// hypotheses of Tu et al.'s corollaries.
    pub fn unbiased(self) -> Option<Self> {
        let centred = self.activate(0.0).0 == 0.0;
        let layers = self.layers.into_iter().map(|layer| Layer::linear(layer.weights)).collect();
        centred.then_some(Self { layers, ..self })
    }

    /// The model as riskbound holds it.
    pub fn model(&self) -> Result<Model> {
        let mut chain = Sequential::new(2);
        for (depth, Layer { weights, bias }) in self.layers.iter().enumerate() {
            if depth > 0 {
                chain = chain.activation(self.activation)?;
            }
            let matrix = Array2::from_shape_vec((bias.len(), weights[0].len()), weights.concat());
            chain = chain.dense(matrix.map_err(|cause| Error::Input(cause.to_string()))?, bias)?;
        }
        chain.finish()
    }

    /// The model as riskbound's bounds see it.
    pub fn chain(&self) -> Result<riskbound::bounds::Network> {
        let model = self.model()?;
        riskbound::bounds::Network::of(&model, &model.norms())
            .map_err(|why| Error::Input(why.into()))
    }
}
