//! Writes a network as ONNX, with standard operators only and the batch size left open.

use std::io::Write;
use std::path::Path;

use ndarray::{ArrayViewD, Axis};
use prost::Message;

use super::proto::{self, Attribute, attribute, element};
use super::{CLASSES_KEY, FEATURES_KEY, trace};
use crate::error::Result;
use crate::files::write_atomically;
use crate::model::network::{Layer, Network, Slide, Step, per_axis, signed};
use crate::model::{Activation, Model};

const OPSET: i64 = 17;

/// The version of the file format that goes with [`OPSET`].
const IR_VERSION: i64 = 8;

/// A number that a tensor can store.
pub(crate) trait Element: bytemuck::Pod {
    const CODE: i32;
}

impl Element for f32 {
    const CODE: i32 = element::FLOAT;
}

impl Element for f64 {
    const CODE: i32 = element::DOUBLE;
}

impl Element for i64 {
    const CODE: i32 = element::INT64;
}

/// The content of an ONNX file.
#[derive(Clone, Debug)]
pub(crate) struct Document(proto::Model);

impl Document {
    pub fn of(network: &Network) -> Self {
        let name = |value: usize| match value {
            0 => "input".to_owned(),
            _ if value == network.output() => "logits".to_owned(),
            _ => format!("layer{value}"),
        };
        let ends = |value| vec![declared(name(value), network.shape(value))];
        let mut document = Self(proto::Model {
            ir_version: IR_VERSION,
            producer: env!("CARGO_PKG_NAME").into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(proto::Graph {
                name: "classifier".into(),
                inputs: ends(0),
                outputs: ends(network.output()),
                ..Default::default()
            }),
            opsets: vec![proto::Opset { domain: String::new(), version: OPSET }],
            metadata: Vec::new(),
        });
        for (k, layer) in network.layers.iter().enumerate() {
            document.add_layer(layer, name(k + 1), name);
        }
        for (key, names) in
            [(CLASSES_KEY, &network.class_names), (FEATURES_KEY, &network.feature_names)]
        {
            names
                .iter()
                .for_each(|names| document.add_entry(key, serde_json::json!(names).to_string()));
        }
        document
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, |file| file.write_all(&self.0.encode_to_vec()))
    }

    /// The model, read as a file would be.
    pub fn model(&self) -> Result<Model> {
        trace(&self.0, None, |_, _| Ok(()))
    }

    pub fn add_entry(&mut self, key: &str, value: String) {
        self.0.metadata.push(proto::Entry { key: key.into(), value });
    }

    /// Stores a tensor, and returns its name.
    fn add_tensor<T: Element>(&mut self, name: String, array: ArrayViewD<T>) -> String {
        let entries: Vec<T> = array.iter().copied().collect();
        let mut raw: Vec<u8> = bytemuck::cast_slice(&entries).into();
        if cfg!(target_endian = "big") {
            raw.chunks_mut(size_of::<T>()).for_each(<[u8]>::reverse);
        }
        self.graph().initializers.push(proto::Tensor {
            dims: signed(array.shape()),
            element: T::CODE,
            name: name.clone(),
            raw: raw.into(),
            ..Default::default()
        });
        name
    }

    /// Stores a tensor with one axis, and returns its name.
    pub fn add_list<T: Element>(&mut self, name: String, entries: &[T]) -> String {
        self.add_tensor(name, ndarray::aview1(entries).into_dyn())
    }

    fn graph(&mut self) -> &mut proto::Graph {
        self.0.graph.get_or_insert_default()
    }

    fn add_layer(&mut self, layer: &Layer, output: String, name: impl Fn(usize) -> String) {
        let mut inputs = vec![name(layer.input)];
        if let Some(weights) = layer.step.weights() {
            inputs.push(self.add_tensor(format!("{output}.weight"), weights.matrix.view()));
            inputs.push(self.add_tensor(format!("{output}.bias"), weights.bias.view().into_dyn()));
        }
        let constant = format!("{output}.constant");
        match &layer.step {
            Step::Shift(values) | Step::Scale(values) => {
                inputs.push(self.add_tensor(constant, values.view().insert_axis(Axis(0))))
            }
            Step::Pad(zeros) => {
                let side = |end: usize| [0].into_iter().chain(zeros.iter().map(move |z| z[end]));
                inputs.push(
                    self.add_list(constant, &signed(&side(0).chain(side(1)).collect::<Vec<_>>())),
                );
            }
            Step::Reshape if layer.shape.len() > 1 => {
                inputs.push(self.add_list(constant, &[vec![-1], signed(&layer.shape)].concat()))
            }
            Step::Add(other) => inputs.push(name(*other)),
            _ => {}
        }
        let (op, attributes) = operator(layer);
        let outputs = vec![output.clone()];
        let (name, op_type, domain) = (output, op.into(), String::new());
        self.graph().nodes.push(proto::Node { inputs, outputs, name, op_type, attributes, domain });
    }
}

/// Reading back what is stored beside the model.
#[cfg(feature = "torch")]
impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        super::parse(path).map(Self)
    }

    pub fn entry(&self, key: &str) -> Option<&str> {
        self.0.entry(key)
    }

    /// A tensor with one axis of this length.
    pub fn list(&self, name: &str, len: usize) -> Result<Vec<f64>> {
        let mut stored = self.0.graph.iter().flat_map(|graph| &graph.initializers);
        let Some(tensor) = stored.find(|tensor| tensor.name == name && tensor.dims == [len as i64])
        else {
            crate::error::refuse!("it has no tensor {name:?} of length {len}")
        };
        Ok(super::Store::new(None).decode(tensor)?.array.into_iter().collect())
    }
}

fn operator(layer: &Layer) -> (&'static str, Vec<Attribute>) {
    let dilations = |slides| ints("dilations", per_axis(slides, |slide| slide.dilation));
    match &layer.step {
        Step::Shift(_) | Step::Add(_) => ("Add", vec![]),
        Step::Scale(_) => ("Mul", vec![]),
        Step::Dense(_) => ("Gemm", vec![int("transB", 1)]),
        Step::Conv { slides, groups, .. } => {
            ("Conv", sliding(slides, [dilations(slides), int("group", *groups as i64)]))
        }
        Step::MaxPool(slides) => ("MaxPool", sliding(slides, [dilations(slides)])),
        Step::AveragePool { slides, counts_padding } => {
            ("AveragePool", sliding(slides, [int("count_include_pad", (*counts_padding).into())]))
        }
        Step::Pad(_) => ("Pad", vec![]),
        Step::Activation(Activation::Relu) => ("Relu", vec![]),
        Step::Activation(Activation::LeakyRelu(leak)) => ("LeakyRelu", vec![alpha(*leak)]),
        Step::Activation(Activation::Elu(scale)) => ("Elu", vec![alpha(*scale)]),
        Step::Activation(Activation::Sigmoid) => ("Sigmoid", vec![]),
        Step::Activation(Activation::Tanh) => ("Tanh", vec![]),
        Step::Activation(Activation::Clip(..) | Activation::Gated(_)) => {
            unreachable!("no network in training has these")
        }
        Step::Reshape if layer.shape.len() > 1 => ("Reshape", vec![]),
        Step::Reshape => ("Flatten", vec![]),
        Step::Transpose(order) => {
            let axes = [0].into_iter().chain(order.iter().map(|&axis| axis as i64 + 1));
            ("Transpose", vec![ints("perm", axes.collect())])
        }
    }
}

fn sliding(slides: &[Slide], more: impl IntoIterator<Item = Attribute>) -> Vec<Attribute> {
    let pads = [per_axis(slides, |slide| slide.before), per_axis(slides, |slide| slide.after)];
    let common = [
        ints("kernel_shape", per_axis(slides, |slide| slide.size)),
        ints("strides", per_axis(slides, |slide| slide.stride)),
        ints("pads", pads.concat()),
    ];
    common.into_iter().chain(more).collect()
}

fn int(name: &str, int: i64) -> Attribute {
    Attribute { name: name.into(), kind: attribute::INT, int, ..Default::default() }
}

fn ints(name: &str, ints: Vec<i64>) -> Attribute {
    Attribute { name: name.into(), kind: attribute::INTS, ints, ..Default::default() }
}

fn alpha(value: f64) -> Attribute {
    let float = value as f32;
    Attribute { name: "alpha".into(), kind: attribute::FLOAT, float, ..Default::default() }
}

fn declared(name: String, example: &[usize]) -> proto::ValueInfo {
    let batch = proto::Dimension { size: 0, name: "batch".into() };
    let fixed = signed(example).into_iter().map(|size| proto::Dimension { size, name: "".into() });
    let shape = Some(proto::Shape { dims: [batch].into_iter().chain(fixed).collect() });
    let tensor = Some(proto::TensorType { element: element::FLOAT, shape });
    proto::ValueInfo { name, kind: Some(proto::Type { tensor }) }
}
