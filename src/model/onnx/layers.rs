//! Dense layers, arithmetic, normalisation and the final Softmax.

use ndarray::{Array2, Ix2};

use super::Importer;
use super::call::{Call, position};
use super::shapes::fold;
use super::value::{Kind, Value, joint_shape};
use crate::error::{Place, Result, refuse};
use crate::model::Activation;
use crate::model::graph::Op;
use crate::model::rescaling::Operation::{Add, Divide, DivideByRoot, Multiply};
use crate::model::rescaling::{Rescaling, factors, images};

fn matrix(value: &Value) -> Result<Array2<f64>> {
    let matrix = value.array.to_owned().into_dimensionality::<Ix2>();
    matrix.at(format_args!("its weights of shape {:?} are not a matrix", value.shape()))
}

/// Swaps the last two axes.
fn transposed(value: &Value) -> Value {
    let (mut value, rank) = (value.clone(), value.shape().len());
    if rank >= 2 {
        value.array.swap_axes(rank - 2, rank - 1);
    }
    value
}

/// `left · right`, where one of the two is a constant.
fn product(importer: &mut Importer, left: &Value, right: &Value) -> Result<Value> {
    match (left.is_constant(), right.is_constant()) {
        (false, true) if right.shape().len() == 1 => {
            let column =
                importer.dense(left, matrix(&right.reshaped(&[1, right.array.len()])?)?)?;
            column.reshaped(&left.shape()[..left.shape().len() - 1])
        }
        (false, true) => importer.dense(left, matrix(right)?.reversed_axes()),
        (true, false) => Ok(transposed(&importer.dense(&transposed(right), matrix(left)?)?)),
        _ => refuse!("exactly one of its two factors must be a constant"),
    }
}

pub fn mat_mul(importer: &mut Importer, call: &Call) -> Result<Value> {
    product(importer, call.input(0)?, call.input(1)?)
}

pub fn gemm(importer: &mut Importer, call: &Call) -> Result<Value> {
    let factor = |index, flag| {
        call.input(index).map(|v| if call.int(flag, 0) != 0 { transposed(v) } else { v.clone() })
    };
    let result = product(importer, &factor(0, "transA")?, &factor(1, "transB")?)?;
    let (alpha, beta) = (call.float("alpha", 1.0), call.float("beta", 1.0));
    let mut steps = vec![Rescaling::new(Multiply, [alpha])];
    if let Some(bias) = call.optional_constant(2)?.filter(|_| beta != 0.0) {
        // β times a bias in float64 need not be a float.
        steps.extend([
            Rescaling::new(Divide, [beta]),
            Rescaling::new(Add, bias.broadcast(result.shape())?.array),
            Rescaling::new(Multiply, [beta]),
        ]);
    }
    importer.rescale(&result, None, &steps, 1)
}

/// Add, Sub, Mul and Div.
pub fn arithmetic(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (a, b, op) = (call.input(0)?, call.input(1)?, call.op());
    if a.is_constant() && b.is_constant() {
        return fold(
            call,
            match op {
                "Add" => |a, b| a + b,
                "Sub" => |a, b| a - b,
                "Mul" => |a, b| a * b,
                _ => |a, b| a / b,
            },
        );
    }
    let shape = joint_shape(a.shape(), b.shape());
    let (a, b) = (a.broadcast(&shape)?, b.broadcast(&shape)?);
    let constant_first = a.is_constant();
    let (value, other) = if constant_first { (b, a) } else { (a, b) };
    let constants = || other.array.iter().copied();
    let steps = match (op, other.is_constant(), constant_first) {
        ("Add", false, _) => return importer.sum(&[(&value, 1.0), (&other, 1.0)], op),
        ("Sub", false, _) => return importer.sum(&[(&value, 1.0), (&other, -1.0)], op),
        ("Add", true, _) => vec![Rescaling::new(Add, constants())],
        ("Sub", true, false) => vec![Rescaling::new(Add, constants().map(|c| -c))],
        ("Sub", true, true) => {
            vec![Rescaling::new(Multiply, [-1.0]), Rescaling::new(Add, constants())]
        }
        ("Mul", true, _) => vec![Rescaling::new(Multiply, constants())],
        ("Div", true, false) => vec![Rescaling::new(Divide, constants())],
        _ => refuse!("only division by a constant is supported"),
    };
    let result = importer.rescale(&value, Some(op), &steps, 1)?;
    let source = &importer.graph.nodes[value.node()?];
    let total = f64::from(matches!(source.op, Op::Activation(_, Activation::Sigmoid)));
    let line = (factors(&steps, 1)[0], images(&steps, vec![0.0.into()])[0]);
    if source.units == 1 && other.array.len() == 1 && line == ((-1.0).into(), total.into()) {
        importer.complements.push((result.node()?, value.node()?));
    }
    Ok(result)
}

pub fn negate(importer: &mut Importer, call: &Call) -> Result<Value> {
    match call.input(0)? {
        value if value.is_constant() => Ok(Value::new(value.array.mapv(|c| -c), value.kind)),
        value => importer.rescale(value, Some(call.op()), &[Rescaling::new(Multiply, [-1.0])], 1),
    }
}

/// The steps of a batch normalisation, with a constant for each channel, and the number of those.
pub fn channel_steps(call: &Call) -> Result<([Rescaling; 4], usize)> {
    if call.int("training_mode", 0) != 0 || call.node.outputs.len() > 1 {
        refuse!("it is in training mode; export the model in inference mode (`model.eval()`)");
    }
    let value = call.input(0)?;
    let [1, channels, ..] = *value.shape() else {
        refuse!("its input of shape {:?} has no channel axis", value.shape())
    };
    let statistic = |index| call.constant(index)?.reshaped(&[channels]).map(|value| value.array);
    let steps = [
        Rescaling::new(Add, statistic(3)?.into_iter().map(|mean| -mean)),
        Rescaling::new(Multiply, statistic(1)?),
        Rescaling::new(DivideByRoot(call.float("epsilon", 1e-5)), statistic(4)?),
        Rescaling::new(Add, statistic(2)?),
    ];
    Ok((steps, channels))
}

pub fn batch_normalization(importer: &mut Importer, call: &Call) -> Result<Value> {
    let ((steps, channels), value) = (channel_steps(call)?, call.input(0)?);
    importer.rescale(value, Some(call.op()), &steps, (value.array.len() / channels.max(1)).max(1))
}

pub fn dropout(_: &mut Importer, call: &Call) -> Result<Value> {
    if call.optional_constant(2)?.is_some_and(|training| training.array.sum() != 0.0) {
        refuse!("it is in training mode; export the model in inference mode (`model.eval()`)");
    }
    call.input(0).cloned()
}

/// Softmax, LogSoftmax and ArgMax, which keep the order of the logits.
pub fn decide(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (value, op) = (call.input(0)?, call.op());
    if matches!(value.kind, Kind::Decided(_)) {
        return Ok(value.clone());
    }
    let flattens = op != "ArgMax" && call.opset < 13;
    let default = if op == "ArgMax" {
        0
    } else if flattens {
        1
    } else {
        -1
    };
    let axis = position(call.int("axis", default), value.shape().len())?;
    let compared =
        if flattens { value.shape()[axis..].iter().product() } else { value.shape()[axis] };
    if compared != value.array.len() || compared < 2 {
        refuse!(
            "it must run over all the classes, not axis {axis} of the shape {:?}",
            value.shape()
        );
    }
    importer.decide(value, op)
}

/// Operators that only present a decision in another way.
pub fn present(_: &mut Importer, call: &Call) -> Result<Value> {
    match call.input(0)? {
        value @ Value { kind: Kind::Decided(_), .. } => Ok(value.clone()),
        _ => refuse!("it is supported only on a classifier's final probabilities"),
    }
}
