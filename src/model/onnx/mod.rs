//! Reads an ONNX file by tracing it for one example and lowering each operator to the graph.

mod activations;
mod call;
mod formula;
mod importer;
mod input;
mod layers;
mod lift;
mod proto;
mod scikit;
mod shapes;
mod spatial;
mod value;
mod windows;
mod write;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use prost::Message;

use super::graph::{Graph, Op};
use super::{Activation, MAX_UNITS, Model};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use call::Call;
use formula::Formulas;
use importer::Importer;
use input::Input;
pub(crate) use lift::lift;
use value::{Kind, Store, Value};
pub(crate) use write::Document;

/// Before this opset, arithmetic broadcasts by other rules.
const OLDEST_OPSET: i64 = 7;

/// Protocol buffers end at 2 GiB. Larger weights are stored as external data.
const MAX_FILE_BYTES: u64 = 1 << 31;

/// The most entries in all the results that depend on the input. Constants may have four times that.
const MAX_COMPUTED: usize = 8 * MAX_UNITS;

const HOW_TO_EXPORT: &str = "not an ONNX model. Other formats are not read, and a pickle is never \
    run; export the model with `torch.onnx.export`, `skl2onnx.to_onnx`, or \
    `model.export(\"model.onnx\", format=\"onnx\")` in Keras";

/// The metadata entry that lists the label of each class, in JSON.
const CLASSES_KEY: &str = "riskbound.classes";

/// And the one that lists the name of each feature.
const FEATURES_KEY: &str = "riskbound.features";

type Rule = fn(&mut Importer, &Call) -> Result<Value>;

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn rule(node: &proto::Node) -> Option<Rule> {
    if !is_standard(&node.domain) {
        return scikit::rule(&node.op_type).filter(|_| node.domain == "ai.onnx.ml");
    }
    Some(match node.op_type.as_str() {
        "Gemm" => layers::gemm,
        "MatMul" => layers::mat_mul,
        "Add" | "Sub" | "Mul" | "Div" => layers::arithmetic,
        "BatchNormalization" => layers::batch_normalization,
        "Dropout" => layers::dropout,
        "Neg" => layers::negate,
        "Relu" | "LeakyRelu" | "Elu" | "Sigmoid" | "Tanh" => activations::activation,
        "Clip" | "Gelu" | "Swish" | "HardSwish" => activations::activation,
        "PRelu" => activations::parametric_relu,
        "Selu" => activations::scaled_elu,
        "Max" => activations::maximum,
        "HardSigmoid" => activations::hard_sigmoid,
        // Erfc is not in the standard, but tf2onnx writes it for GELU.
        "Pow" | "Erf" | "Erfc" => formula::part_of_a_gate,
        "Softmax" | "LogSoftmax" | "ArgMax" => layers::decide,
        "Log" => layers::present,
        "Conv" => spatial::conv,
        "MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool" => spatial::pool,
        "ReduceMean" | "ReduceSum" | "ReduceMax" => spatial::reduce,
        "Pad" => spatial::pad,
        "Identity" => shapes::identity,
        "Cast" => shapes::cast,
        "Constant" => shapes::constant,
        "ConstantOfShape" => shapes::constant_of_shape,
        "Shape" => shapes::shape,
        "ReduceProd" => shapes::reduce_prod,
        "Sqrt" => shapes::sqrt,
        "Reshape" => shapes::reshape,
        "Flatten" => shapes::flatten,
        "Squeeze" => shapes::squeeze,
        "Unsqueeze" => shapes::unsqueeze,
        "Transpose" => shapes::transpose,
        "Expand" => shapes::expand,
        "Gather" => shapes::gather,
        "Slice" => shapes::slice,
        "Concat" => scikit::pair_or_concat,
        _ => return None,
    })
}

pub(super) fn load(path: &Path) -> Result<Model> {
    trace(&parse(path)?, Some(path), |_, _| Ok(()))
}

pub(super) fn from_bytes(name: &str, bytes: &[u8]) -> Result<Model> {
    let document = proto::Model::decode(bytes).at("not an ONNX model")?;
    let model = trace(&document, None, |_, _| Ok(()))?;
    Ok(Model { sources: vec![Source::of_bytes(name, bytes)], ..model })
}

/// Lowers a model, which came from the file `path` if any, and shows each node's result to `watch`.
fn trace(
    document: &proto::Model,
    path: Option<&Path>,
    mut watch: impl FnMut(&Call, &Value) -> Result<()>,
) -> Result<Model> {
    let graph = document.graph()?;
    let standard = document.opsets.iter().find(|opset| is_standard(&opset.domain));
    let opset = standard.map_or(OLDEST_OPSET, |opset| opset.version);
    if opset < OLDEST_OPSET {
        refuse!("opset {opset} is too old; export the model at opset 9 or later");
    }
    let nodes = supported_nodes(graph)?;
    let mut store = Store::new(path);
    let input = Input::of(graph, &mut store)?;
    let mut importer = Importer::new(store, &input.shape[1..], input.batch);
    importer.class_names = document.names(CLASSES_KEY)?;
    let mut values: HashMap<_, _> = input.values()?.into_iter().collect();
    let stored: HashMap<_, _> = graph.initializers.iter().map(|t| (t.name.as_str(), t)).collect();
    let (mut formulas, mut constants, mut computed) = (Formulas::default(), 0, 0);
    for (node, rule) in nodes {
        let mut operand =
            |name: &String| match (values.get(name.as_str()), stored.get(name.as_str())) {
                _ if name.is_empty() => Ok(None),
                (Some(value), _) => Ok(Some(value.clone())),
                (_, Some(tensor)) => {
                    importer.store.decode(tensor).map(Some).at(format_args!("{name:?}"))
                }
                _ => refuse!("its input {name:?} is not a result that riskbound models"),
            };
        let place = format!("{} node {:?}", node.op_type, name_of(node));
        let inputs = node.inputs.iter().map(&mut operand).collect::<Result<_>>().at(&place)?;
        let call = Call { node, inputs, opset };
        let result = formulas.lower(&mut importer, &call, rule).at(&place)?;
        *(if result.is_constant() { &mut constants } else { &mut computed }) += result.array.len();
        if computed > MAX_COMPUTED || constants > 4 * MAX_COMPUTED {
            refuse!(
                "{place}: the results of the nodes up to here are past the limit on their size"
            );
        }
        watch(&call, &result).at(&place)?;
        // A classifier's label and its scores are one decision.
        let outputs = if matches!(result.kind, Kind::Decided(_)) { node.outputs.len() } else { 1 };
        values.extend(node.outputs[..outputs].iter().map(|name| (name.as_str(), result.clone())));
    }
    let outputs = graph.outputs.iter().map(|output| values.get(output.name.as_str()));
    let mut model = finish(&mut importer, outputs.collect())?;
    model.feature_names = document.names(FEATURES_KEY)?.or_else(|| input.columns());
    if let Some(names) = model.feature_names().filter(|names| names.len() != model.features()) {
        refuse!("the model names {} features but takes {}", names.len(), model.features());
    }
    let files = path.into_iter().chain(importer.store.opened.iter().map(AsRef::as_ref));
    model.metadata =
        document.metadata.iter().map(|entry| (entry.key.clone(), entry.value.clone())).collect();
    model.sources = files.map(Source::of).collect::<Result<_>>()?;
    Ok(model)
}

fn parse(path: &Path) -> Result<proto::Model> {
    let metadata = std::fs::metadata(path).at("cannot read")?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        refuse!("{HOW_TO_EXPORT} (it is not a file of at most 2 GiB)");
    }
    let bytes = prost::bytes::Bytes::from(std::fs::read(path).at("cannot read")?);
    proto::Model::decode(bytes).or_else(|cause| refuse!("{HOW_TO_EXPORT} ({cause})"))
}

impl proto::Model {
    fn graph(&self) -> Result<&proto::Graph> {
        let Some(graph) = &self.graph else { refuse!("{HOW_TO_EXPORT} (it has no graph)") };
        Ok(graph)
    }

    fn names(&self, key: &str) -> Result<Option<Vec<String>>> {
        self.entry(key).map(serde_json::from_str).transpose().at(key)
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.metadata.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }
}

fn name_of(node: &proto::Node) -> &str {
    if node.name.is_empty() { &node.outputs[0] } else { &node.name }
}

/// The nodes that the outputs depend on, each with its rule, or all the nodes that have none.
fn supported_nodes(graph: &proto::Graph) -> Result<Vec<(&proto::Node, Rule)>> {
    let mut needed: HashSet<_> = graph.outputs.iter().map(|output| &output.name).collect();
    let (mut nodes, mut unsupported) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for node in graph.nodes.iter().rev() {
        if node.outputs.iter().any(|output| needed.contains(output)) {
            needed.extend(&node.inputs);
            scikit::check_svm(node).at(format_args!(
                "{} node {:?}",
                node.op_type,
                name_of(node)
            ))?;
            match rule(node) {
                Some(rule) => nodes.push((node, rule)),
                None => unsupported.entry(&node.op_type).or_default().insert(0, name_of(node)),
            }
        }
    }
    if !unsupported.is_empty() {
        let list: Vec<_> =
            unsupported.iter().map(|(op, names)| format!("{op} at {names:?}")).collect();
        refuse!("unsupported operators: {}", list.join("; "));
    }
    nodes.reverse();
    Ok(nodes)
}

/// The model whose logits all the outputs are, or are decided from.
fn finish(importer: &mut Importer, outputs: Vec<Option<&Value>>) -> Result<Model> {
    let mut logits: Vec<(usize, Vec<usize>)> = Vec::new();
    for output in outputs {
        if output.is_some_and(|value| value.kind == Kind::Unfinished) {
            refuse!("in its output, {}", formula::ONLY_IN_GATES);
        }
        let Some(Value { kind: Kind::Units(node) | Kind::Decided(node), array }) = output else {
            refuse!("an output is not computed from the input")
        };
        let mut node = *node;
        if let Op::Activation(input, Activation::Sigmoid) = importer.graph.nodes[node].op {
            node = input;
            importer.head = Some("Sigmoid".into());
        }
        logits.push((node, array.iter().map(|&unit| unit as usize).collect()));
    }
    logits.dedup();
    let [(node, units)] = &logits[..] else {
        refuse!(
            "the model must have one set of class scores as its output, but it has {}",
            logits.len()
        )
    };
    let mut output = *node;
    if output == Graph::INPUT || !units.iter().copied().eq(0..importer.graph.nodes[output].units) {
        let entries = units.iter().map(|&unit| unit as f64).collect();
        let scores = Value::from_vec(&[1, units.len()], entries, Kind::Units(output))?;
        output = importer.sum(&[(&scores, 1.0)], "output order")?.node()?;
    }
    let graph = Graph { nodes: std::mem::take(&mut importer.graph.nodes) };
    let model = Model {
        head: importer.head.take(),
        half_precision: importer.store.half_precision,
        class_names: importer.class_names.take(),
        ..Model::from_graph(graph, output)?
    };
    if let Some(names) = model.class_names().filter(|names| names.len() != model.classes()) {
        refuse!("the model names {} classes but scores {}", names.len(), model.classes());
    }
    Ok(model)
}
