//! Classifiers: reading them from ONNX, building them in code, and running them.

mod activation;
mod builder;
pub(crate) mod diagonals;
mod elementary;
mod evaluate;
pub(crate) mod gate;
pub(crate) mod graph;
pub(crate) mod linear;
pub(crate) mod network;
pub(crate) mod norms;
pub(crate) mod onnx;
pub(crate) mod rescaling;
pub(crate) mod slices;

use std::collections::BTreeMap;
use std::path::Path;

pub use activation::Activation;
pub use builder::Sequential;
pub use evaluate::Evaluator;
pub use gate::Gate;
pub use graph::{MAX_TOTAL_UNITS, MAX_UNITS};
pub use norms::{LayerNorms, Norms};

use crate::error::{Place, Result, refuse};
use crate::files::Source;
use graph::{Affine, Graph, NodeId, Op};
use linear::Linear;
use rescaling::{Operation, Rescaling};

/// The most classes that a model may have.
pub const MAX_CLASSES: usize = 1 << 16;

/// The shape of an example, and the name of each of its entries if it has them.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub shape: &'a [usize],
    pub names: Option<&'a [String]>,
}

impl<'a> From<&'a [usize]> for Layout<'a> {
    fn from(shape: &'a [usize]) -> Self {
        Self { shape, names: None }
    }
}

/// A classifier: a function from one example to a logit for each class.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) graph: Graph,
    /// The names of the classes, where the file states them.
    class_names: Option<Vec<String>>,
    feature_names: Option<Vec<String>>,
    /// The operator above the logits, such as Softmax, that the analysis looks beneath.
    head: Option<String>,
    /// Whether its file computes in float16 or bfloat16 anywhere.
    half_precision: bool,
    /// Whether the model had one logit v, which stands for the two logits (0, v).
    one_logit: bool,
    /// The mean and the standard deviation that were put in front of it.
    pub(crate) normalisation: Option<[Vec<f64>; 2]>,
    metadata: BTreeMap<String, String>,
    sources: Vec<Source>,
}

impl Model {
    /// Reads an ONNX file, with any external data from the file's own folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        onnx::load(path.as_ref()).in_file(path.as_ref())
    }

    /// Reads ONNX from memory, where it can have no external data. Reports call it `name`.
    pub fn from_onnx(name: &str, bytes: &[u8]) -> Result<Self> {
        onnx::from_bytes(name, bytes).at(name)
    }

    /// The model whose logits are the units of `output`.
    fn from_graph(mut graph: Graph, mut output: NodeId) -> Result<Self> {
        let one_logit = graph.nodes[output].units == 1;
        if one_logit {
            let pair = Affine::of(output, Linear::gather([None, Some(0)].into_iter()));
            output = graph.push(Op::Affine(pair), "one logit as two classes", &[2])?;
        }
        let graph = graph.pruned_to(output)?;
        if graph.classes() > MAX_CLASSES {
            refuse!(
                "the model has {} outputs, and the limit is {MAX_CLASSES} classes",
                graph.classes()
            );
        }
        Ok(Self {
            graph,
            class_names: None,
            feature_names: None,
            head: None,
            half_precision: false,
            one_logit,
            normalisation: None,
            metadata: BTreeMap::new(),
            sources: Vec::new(),
        })
    }

    /// This model applied to `(x − mean) / std`, so that radii stay in the units of the data.
    /// Each list has one value, one for each channel, or one for each feature.
    pub fn normalised(mut self, mean: &[f64], std: &[f64]) -> Result<Self> {
        if let Some(bad) = std.iter().find(|&&std| !(std > 0.0 && std.is_finite())) {
            refuse!("a standard deviation must be positive, not {bad}");
        }
        self.normalisation = Some([mean.into(), std.into()]);
        let (mean, std) = (self.per_feature(mean).at("mean")?, self.per_feature(std).at("std")?);
        let shifts = Rescaling::new(Operation::Add, mean.into_iter().map(|mean| -mean));
        let steps = [shifts, Rescaling::new(Operation::Divide, std)];
        let identity = Linear::gather((0..self.features() as u32).map(Some));
        let first = Affine::of(Graph::INPUT, identity).rescaled(&steps);
        let first = first.expect("a sparse map takes any factors");
        self.graph = self.graph.after(first, "normalisation").at("normalisation")?;
        Ok(self)
    }

    pub(crate) fn per_feature(&self, values: &[f64]) -> Result<Vec<f64>> {
        let (count, features, shape) = (values.len(), self.features(), self.input_shape());
        let repeat = match shape {
            _ if count == 1 || count == features => features / count,
            [first, .., last] if *first == count && *last != count => features / count,
            [first, .., last] if *last == count && *first != count => 1,
            _ => refuse!(
                "{count} values fit neither the channels nor the features of an input of shape {shape:?}"
            ),
        };
        Ok((0..features).map(|i| values[i / repeat % count]).collect())
    }

    /// The shape of one example.
    pub fn input_shape(&self) -> &[usize] {
        &self.graph.nodes[Graph::INPUT].shape
    }

    /// The number of values in one example.
    pub fn features(&self) -> usize {
        self.graph.features()
    }

    /// The number of classes, which is at least two.
    pub fn classes(&self) -> usize {
        self.graph.classes()
    }

    /// The names of the classes, where the file states them.
    pub fn class_names(&self) -> Option<&[String]> {
        self.class_names.as_deref()
    }

    /// The names of the features, where the file states them.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.feature_names.as_deref()
    }

    pub(crate) fn layout(&self) -> Layout<'_> {
        Layout { shape: self.input_shape(), names: self.feature_names() }
    }

    /// The operator above the logits, such as Softmax, that the analysis looks beneath.
    pub fn head(&self) -> Option<&str> {
        self.head.as_deref()
    }

    /// What the user should know about how the model was read.
    pub fn notes(&self) -> Vec<String> {
        let precision = "The model has 16-bit floats. Its weights are analysed as stored, in exact \
            arithmetic, so a runtime that also computes in 16 bits may differ near the boundary.";
        self.half_precision.then(|| precision.into()).into_iter().collect()
    }

    /// Whether the logits are affine in the input.
    pub fn is_linear(&self) -> bool {
        self.graph.is_linear()
    }

    /// An entry of the ONNX file's metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// The files that the model was read from.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Something to compute logits and gradients with.
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.graph)
    }
}
