//! Operators that apply one function to each entry.

use super::Importer;
use super::call::Call;
use super::value::Value;
use crate::error::{Result, refuse};
use crate::model::gate::Curve;
use crate::model::rescaling::Operation::{Add, Multiply};
use crate::model::rescaling::Rescaling;
use crate::model::{Activation, Gate};
use crate::wide::Wide;

pub fn function_of(call: &Call) -> Result<Activation> {
    Ok(match call.op() {
        "Relu" => Activation::Relu,
        "LeakyRelu" => Activation::LeakyRelu(call.float("alpha", 0.01)),
        "Elu" => Activation::Elu(call.float("alpha", 1.0)),
        "Sigmoid" => Activation::Sigmoid,
        "Tanh" => Activation::Tanh,
        "Clip" => match clip_ends(call)? {
            [0.0, f64::INFINITY] => Activation::Relu,
            [lo, hi] => Activation::Clip(lo, hi),
        },
        "HardSwish" => Activation::Gated(Gate::hard_swish()),
        "Gelu" => Activation::Gated(match call.text("approximate", "none").as_str() {
            "none" => Gate::gelu(),
            "tanh" => Gate::gelu_tanh(),
            other => refuse!("the approximation {other:?} is not supported"),
        }),
        "Swish" => {
            let alpha = call.float("alpha", 1.0);
            let Some(gate) = Gate::new(Curve::Tanh, (0.5 * alpha).into(), Wide::ZERO) else {
                refuse!("alpha is {alpha}; only values from 2e-6 to 2000 are supported")
            };
            Activation::Gated(gate)
        }
        _ => refuse!("it is not an activation"),
    })
}

pub fn activation(importer: &mut Importer, call: &Call) -> Result<Value> {
    importer.activate(call.input(0)?, function_of(call)?)
}

/// With one slope a below zero it is a leaky ReLU, and otherwise a·(z − ReLU(z)) + ReLU(z).
pub fn parametric_relu(importer: &mut Importer, call: &Call) -> Result<Value> {
    let z = call.input(0)?;
    let slopes = Rescaling::new(Multiply, call.constant(1)?.broadcast(z.shape())?.array);
    if let [leak] = slopes.constants[..]
        && leak >= 0.0
    {
        return importer.activate(z, Activation::LeakyRelu(leak));
    }
    let above = importer.activate(z, Activation::Relu)?;
    let below = importer.sum(&[(z, 1.0), (&above, -1.0)], "PReLU")?;
    let below = importer.rescale(&below, None, &[slopes], 1)?;
    importer.sum(&[(&below, 1.0), (&above, 1.0)], "PReLU")
}

pub fn scaled_elu(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (alpha, gamma) = (call.float("alpha", 1.673_263_2), call.float("gamma", 1.050_701));
    let elu = importer.activate(call.input(0)?, Activation::Elu(alpha))?;
    importer.rescale(&elu, Some(call.op()), &[Rescaling::new(Multiply, [gamma])], 1)
}

/// max(a, b) = ReLU(a − b) + b, where both are computed.
pub fn maximum(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    if call.inputs.len() > 2 || a.is_constant() || b.is_constant() || a.shape() != b.shape() {
        refuse!("only the maximum of two computed values of one shape is supported");
    }
    let difference = importer.sum(&[(a, 1.0), (b, -1.0)], call.op())?;
    let excess = importer.activate(&difference, Activation::Relu)?;
    importer.sum(&[(&excess, 1.0), (b, 1.0)], call.op())
}

/// The ends of a Clip, which older opsets give as attributes and newer ones as inputs.
pub fn clip_ends(call: &Call) -> Result<[f64; 2]> {
    let end = |index, name, default| -> Result<f64> {
        match call.optional_constant(index)? {
            Some(value) => Ok(value.reshaped(&[])?.array.sum()),
            None => Ok(call.float(name, default)),
        }
    };
    Ok([end(1, "min", f32::NEG_INFINITY)?, end(2, "max", f32::INFINITY)?])
}

/// The slope and the offset of the line that a HardSigmoid cuts off at 0 and 1.
pub fn hard_sigmoid_line(call: &Call) -> [f64; 2] {
    [call.float("alpha", 0.2), call.float("beta", 0.5)]
}

pub fn hard_sigmoid(importer: &mut Importer, call: &Call) -> Result<Value> {
    let [alpha, beta] = hard_sigmoid_line(call);
    let steps = [Rescaling::new(Multiply, [alpha]), Rescaling::new(Add, [beta])];
    let line = importer.rescale(call.input(0)?, Some(call.op()), &steps, 1)?;
    importer.activate(&line, Activation::Clip(0.0, 1.0))
}
