//! The operators in which skl2onnx writes scikit-learn's linear classifiers.

use ndarray::Array2;

use super::call::Call;
use super::proto::Node;
use super::value::{Kind, Value};
use super::{Importer, Rule, layers, shapes};
use crate::error::{Place, Result, refuse};
use crate::model::rescaling::Operation::{Add, Multiply};
use crate::model::rescaling::Rescaling;

pub fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "Scaler" => scaler,
        "Imputer" => imputer,
        "LinearClassifier" => linear_classifier,
        "SVMClassifier" => svm_classifier,
        "ArrayFeatureExtractor" => extract,
        "Normalizer" => layers::present,
        "ZipMap" => zip_map,
        _ => return None,
    })
}

fn floats(call: &Call, name: &str) -> Vec<f64> {
    call.attribute(name).map_or(Vec::new(), |list| list.floats.iter().map(|&v| v.into()).collect())
}

fn class_names(call: &Call) -> Vec<String> {
    let texts = call.attribute("classlabels_strings").into_iter().flat_map(|list| &list.strings);
    let numbers =
        ["classlabels_ints", "classlabels_int64s"].into_iter().filter_map(|name| call.ints(name));
    let numbers = numbers.flatten().map(|number| number.to_string());
    texts.map(|text| String::from_utf8_lossy(text).into()).chain(numbers).collect()
}

/// `entries` as rows with one entry for each feature of `value`.
fn rows_for(value: &Value, entries: Vec<f64>) -> Result<Array2<f64>> {
    let (count, features) = (entries.len(), value.shape().last().copied().unwrap_or(1).max(1));
    Array2::from_shape_vec((count / features, features), entries)
        .at(format_args!("{count} weights for {features} features"))
}

fn scaler(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (value, offset, scale) = (call.input(0)?, floats(call, "offset"), floats(call, "scale"));
    if [offset.len(), scale.len()].iter().any(|&len| len != 1 && len != value.array.len()) {
        refuse!("its offsets and scales do not fit the shape {:?}", value.shape());
    }
    let steps = [Rescaling::new(Add, offset.iter().map(|c| -c)), Rescaling::new(Multiply, scale)];
    importer.rescale(value, Some("Scaler"), &steps, 1)
}

/// No example has a missing value, and no attack makes one.
fn imputer(_: &mut Importer, call: &Call) -> Result<Value> {
    if !call.float("replaced_value_float", 0.0).is_nan() {
        refuse!("only the replacement of NaN is supported");
    }
    call.input(0).cloned()
}

/// Ends a classifier. Its label is the class with the highest score, whatever `post_transform` is.
fn decide(importer: &mut Importer, call: &Call, scores: &Value) -> Result<Value> {
    importer.class_names = Some(class_names(call));
    importer.decide(scores, call.op())
}

fn linear_classifier(importer: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.input(0)?;
    let (mut weights, mut intercepts) =
        (rows_for(value, floats(call, "coefficients"))?, floats(call, "intercepts"));
    if intercepts.is_empty() {
        intercepts = vec![0.0; weights.nrows()];
    }
    if intercepts.len() != weights.nrows() {
        refuse!("it has {} intercepts for {} classes", intercepts.len(), weights.nrows());
    }
    // A binary model is written as the scores (−f, f), and its margin is y·f, not twice that.
    if weights.nrows() == 2 && -&weights.row(0) == weights.row(1) && -intercepts[0] == intercepts[1]
    {
        weights.remove_index(ndarray::Axis(0), 0);
        intercepts.remove(0);
    }
    let products = importer.dense(value, weights)?;
    let scores = importer.rescale(&products, None, &[Rescaling::new(Add, intercepts)], 1)?;
    decide(importer, call, &scores)
}

/// Refuses the kinds of SVC that are not modelled. This comes before any other check, since the
/// many nodes that carry out their voting would hide the cause.
pub fn check_svm(node: &Node) -> Result<()> {
    let call = Call { node, inputs: Vec::new(), opset: 1 };
    match (call.text("kernel_type", "LINEAR").as_str(), class_names(&call).len()) {
        _ if call.op() != "SVMClassifier" => Ok(()),
        ("LINEAR", 2) => Ok(()),
        ("LINEAR", classes) => refuse!(
            "one-against-one voting among {classes} classes is not supported; use LinearSVC"
        ),
        (kernel, _) => refuse!("the {kernel} kernel is not supported, only LINEAR"),
    }
}

fn svm_classifier(importer: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.input(0)?;
    let (vectors, rho) = (rows_for(value, floats(call, "support_vectors"))?, floats(call, "rho"));
    let (&[rho], 1..) = (&rho[..], vectors.nrows()) else {
        refuse!("it needs support vectors and one rho")
    };
    // The sum over support vectors stays a layer of its own, so that no weight is rounded.
    let kernels = importer.dense(value, vectors)?;
    let coefficients = rows_for(&kernels, floats(call, "coefficients"))?;
    if coefficients.nrows() != 1 {
        refuse!("it needs one coefficient for each support vector");
    }
    let sum = importer.dense(&kernels, coefficients)?;
    // A positive sum votes for the first class.
    let steps = [Rescaling::new(Add, [rho]), Rescaling::new(Multiply, [-1.0])];
    let score = importer.rescale(&sum, None, &steps, 1)?;
    decide(importer, call, &score)
}

fn zip_map(importer: &mut Importer, call: &Call) -> Result<Value> {
    importer.class_names = Some(class_names(call));
    match call.input(0)? {
        scores @ Value { kind: Kind::Units(_), .. } => importer.decide(scores, call.op()),
        _ => layers::present(importer, call),
    }
}

/// Picks some features, looks a decision up in a list of labels, or picks one of its scores.
fn extract(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (list, picks) = (call.input(0)?, call.input(1)?);
    importer.class_names = Some(match (list.kind, picks.kind) {
        (Kind::Text, Kind::Decided(_)) => {
            list.units().map(|place| importer.store.texts[place].clone()).collect()
        }
        (_, Kind::Decided(_)) if list.is_constant() => {
            list.array.iter().map(f64::to_string).collect()
        }
        (Kind::Decided(node), _) if importer.graph.nodes[node].units == 1 => {
            return Ok(list.clone());
        }
        (Kind::Units(_), Kind::Integer) if list.shape().len() == 2 => {
            return shapes::select(list, 1, &picks.reshaped(&[picks.array.len()])?);
        }
        _ => refuse!("it is supported only on features and on a classifier's final decision"),
    });
    Ok(picks.clone())
}

/// Concat. The scores (−f, f) and the probabilities (1 − p, p) of a binary model are one logit.
pub fn pair_or_concat(importer: &mut Importer, call: &Call) -> Result<Value> {
    match &call.inputs[..] {
        [Some(first), Some(second)]
            if let (Kind::Units(a), Kind::Units(b)) = (first.kind, second.kind)
                && importer.complements.contains(&(a, b)) =>
        {
            importer.decide(second, "pair of opposite scores")
        }
        _ => shapes::concat(importer, call),
    }
}
