//! Models built in code.

use ndarray::Array2;

use super::graph::{Affine, Graph, Op};
use super::linear::Linear;
use super::{Activation, Model};
use crate::error::{Place, Result, refuse};
use crate::files::Source;

/// A chain of dense layers and activations.
///
/// ```
/// use riskbound::model::{Activation, Sequential};
/// use riskbound::ndarray::array;
///
/// let model = Sequential::new(2)
///     .dense(array![[1.0, -1.0], [-1.0, 1.0]], &[0.0, 0.0])?
///     .activation(Activation::Relu)?
///     .finish()?;
/// assert_eq!(model.evaluator().logits(&[3.0, 1.0]), [2.0, 0.0]);
/// # Ok::<(), riskbound::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sequential {
    graph: Graph,
    /// The name, the shape and the numbers of each layer. Their digest identifies the model.
    content: Vec<u8>,
}

impl Sequential {
    /// The empty chain on examples with this many features.
    pub fn new(features: usize) -> Self {
        Self { graph: Graph::new(&[features]), content: Vec::new() }
    }

    /// Appends `x ↦ weights · x + bias`.
    pub fn dense(mut self, weights: Array2<f64>, bias: &[f64]) -> Result<Self> {
        let (last, width) = (self.graph.output(), self.graph.classes());
        if weights.dim() != (bias.len(), width) || width == 0 {
            let shape = weights.shape();
            refuse!(
                "weights of shape {shape:?} do not map {width} inputs to {} biases",
                bias.len()
            );
        }
        self.content.extend(format!("dense {:?}", weights.dim()).bytes());
        self.content.extend(weights.iter().chain(bias).flat_map(|value| value.to_le_bytes()));
        let terms = vec![(last, Linear::patches(weights, 1, None, |_, place| Some(place)))];
        let affine = Affine::new(terms, bias.iter().copied());
        self.push(Op::Affine(affine), "dense".into(), bias.len())
    }

    /// Appends an activation.
    pub fn activation(mut self, function: Activation) -> Result<Self> {
        function.validate()?;
        self.content.extend(format!("{function:?}").bytes());
        let (last, width) = (self.graph.output(), self.graph.classes());
        self.push(Op::Activation(last, function), function.to_string(), width)
    }

    fn push(mut self, op: Op, name: String, width: usize) -> Result<Self> {
        let layer = self.graph.nodes.len();
        self.graph.push(op, name, &[width]).at(format_args!("layer {layer}"))?;
        Ok(self)
    }

    /// The model whose logits are the last layer's outputs. One output stands for two classes.
    pub fn finish(self) -> Result<Model> {
        let output = self.graph.output();
        if output == Graph::INPUT {
            refuse!("a model needs at least one layer");
        }
        let sources = vec![Source::of_bytes("in memory", &self.content)];
        Ok(Model { sources, ..Model::from_graph(self.graph, output)? })
    }
}
