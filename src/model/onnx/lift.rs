//! Recovers a network's layers from an ONNX file, so that it can be trained further.
//!
//! It watches the ordinary import, which checks each node and works out shapes and constants.

use std::collections::HashMap;
use std::path::Path;

use ndarray::{Array1, ArrayD, Axis, Slice};

use super::call::{Call, axes};
use super::input::Input;
use super::value::{Kind, Store, Value};
use super::windows::slides;
use super::{activations, layers, parse, proto, spatial, trace};
use crate::error::{Place, Result, refuse};
use crate::model::network::{Network, Slide, Step, Weights};
use crate::model::rescaling::{factors, images};
use crate::model::{Activation, Model};

/// The layers of an ONNX file up to its logits, and the model as the analysis reads it.
pub(crate) fn lift(path: &Path) -> Result<(Network, Model)> {
    parse(path).and_then(|document| lift_from(&document, path)).in_file(path)
}

fn lift_from(document: &proto::Model, path: &Path) -> Result<(Network, Model)> {
    let graph = document.graph()?;
    let Input { names, shape, .. } = Input::of(graph, &mut Store::new(None))?;
    let [input] = names[..] else { refuse!("a model with several inputs cannot be trained") };
    let mut lifter =
        Lifter { network: Network::new(&shape[1..]), values: HashMap::from([(input.into(), 0)]) };
    let model = trace(document, Some(path), |call, result| lifter.watch(call, result))?;
    let (mut network, mut logits) = (lifter.network, lifter.values[&graph.outputs[0].name]);
    // A final sigmoid is a head, as it is for the analysis.
    let mut head = logits;
    while let Some(layer) = head.checked_sub(1).map(|k| &network.layers[k]) {
        match layer.step {
            Step::Reshape => head = layer.input,
            Step::Activation(Activation::Sigmoid) => (logits, head) = (layer.input, 0),
            _ => break,
        }
    }
    let logits = network.flattened(logits);
    network.prune_to(logits);
    if network.weights().next().is_none() {
        refuse!("it has no weights to train");
    }
    network.class_names = model.class_names().map(Into::into);
    network.feature_names = model.feature_names().map(Into::into);
    Ok((network, model))
}

struct Lifter {
    network: Network,
    /// The network's value for each ONNX name that depends on the input.
    values: HashMap<String, usize>,
}

fn single(value: &Value) -> ArrayD<f32> {
    value.array.mapv(|entry| entry as f32).as_standard_layout().into_owned()
}

/// A shape without its batch axis, which a model may have dropped.
fn of_example(shape: &[usize]) -> &[usize] {
    match shape {
        [] | [1] => &[1],
        [1, example @ ..] => example,
        _ => shape,
    }
}

impl Lifter {
    fn watch(&mut self, call: &Call, result: &Value) -> Result<()> {
        if result.is_constant() || result.kind == Kind::Text {
            return Ok(());
        }
        let operands: Vec<_> =
            call.node.inputs.iter().map(|n| self.values.get(n).copied()).collect();
        let is_head = matches!(result.kind, Kind::Decided(_)) && !call.op().ends_with("Classifier");
        let shape = of_example(result.shape());
        let value = match (call.op(), &operands[..]) {
            ("Concat", _) => refuse!("it cannot be trained"),
            ("Mul", [Some(_), Some(_)]) => refuse!("SiLU, GELU and hard swish cannot be trained"),
            (_, &[Some(value), ..] | &[_, Some(value)]) if is_head => value,
            ("Add" | "Sub" | "Mul" | "Div", &[a, b]) => self.arithmetic(call, [a, b], shape)?,
            (_, &[Some(value), ..]) => self.layer(call, value, shape)?,
            _ => refuse!("it can be trained only with the examples as its first input"),
        };
        self.values.extend(call.node.outputs.iter().map(|name| (name.clone(), value)));
        Ok(())
    }

    fn layer(&mut self, call: &Call, input: usize, shape: &[usize]) -> Result<usize> {
        let given = self.network.shape(input).to_vec();
        let reshapes = matches!(
            call.op(),
            "Identity" | "Dropout" | "Cast" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze"
        );
        if reshapes {
            return Ok(self.network.reshaped(input, shape));
        }
        let batched = call.input(0)?.shape().len() == given.len() + 1;
        let step = match call.op() {
            "Gemm" | "MatMul" => return self.dense(call, input, shape),
            "Relu" | "LeakyRelu" | "Elu" | "Sigmoid" | "Tanh" => {
                Step::Activation(activations::function_of(call)?)
            }
            _ if !batched => refuse!("it can be trained only with the batch as its first axis"),
            "BatchNormalization" => return self.batch_normalization(call, input),
            "ReduceMean" => return self.mean(call, input, shape),
            "Conv" => {
                let matrix = single(call.constant(1)?);
                let slides = slides(call, &given[1..], &matrix.shape()[2..])?.0;
                let bias = call.optional_constant(2)?.map(|bias| single(bias).into_flat());
                let bias = bias.unwrap_or_else(|| Array1::zeros(shape[0]));
                let groups = given[0] / matrix.shape()[1];
                Step::Conv { weights: Weights { matrix, bias }, slides, groups }
            }
            "MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool" => {
                pool(call, &given)?
            }
            "Pad" => pad(call, given.len())?,
            "Transpose" => match call.ints("perm").map(|p| axes(&p, p.len())).transpose()? {
                Some(order) if order[0] == 0 => {
                    Step::Transpose(order[1..].iter().map(|axis| axis - 1).collect())
                }
                _ => refuse!("it can be trained only if the batch axis stays first"),
            },
            _ => refuse!("it cannot be trained"),
        };
        Ok(self.network.push(input, step, shape))
    }

    fn dense(&mut self, call: &Call, input: usize, shape: &[usize]) -> Result<usize> {
        let (input, outputs) = (self.network.flattened(input), shape.iter().product());
        let (stored, inputs) = (call.constant(1)?, self.network.shape(input)[0]);
        if stored.array.len() != inputs * outputs || call.input(0)?.shape().last() != Some(&inputs)
        {
            refuse!("it can be trained only on one row for each example");
        }
        let mut matrix = stored.clone();
        if call.int("transB", 0) == 0 {
            matrix.array = matrix.array.reversed_axes();
        }
        let matrix =
            single(&matrix.reshaped(&[outputs, inputs])?) * call.float("alpha", 1.0) as f32;
        let bias = match call.optional_constant(2)? {
            Some(bias) => single(&bias.broadcast(&[1, outputs])?).into_flat(),
            None => Array1::zeros(outputs),
        };
        let weights = Weights { matrix, bias: bias * call.float("beta", 1.0) as f32 };
        let row = self.network.push(input, Step::Dense(weights), &[outputs]);
        Ok(self.network.reshaped(row, shape))
    }

    fn arithmetic(
        &mut self,
        call: &Call,
        of: [Option<usize>; 2],
        shape: &[usize],
    ) -> Result<usize> {
        if of.iter().flatten().any(|&value| self.network.shape(value) != shape) {
            refuse!("it can be trained only if it does not repeat computed values");
        }
        let minus = ArrayD::from_elem(vec![1; shape.len()], -1.0);
        let (mut value, position) = match of {
            [Some(a), Some(b)] => {
                let b = if call.op() == "Sub" { self.scale(b, minus) } else { b };
                return Ok(self.network.push(a, Step::Add(b), shape));
            }
            [Some(value), None] => (value, 1),
            [None, Some(value)] => (value, 0),
            [None, None] => refuse!("it cannot be trained"),
        };
        let mut constant = single(call.constant(position)?);
        while constant.ndim() != shape.len() {
            constant = match constant.ndim() < shape.len() {
                true => constant.insert_axis(Axis(0)),
                false => constant.remove_axis(Axis(0)),
            };
        }
        Ok(match (call.op(), position) {
            ("Mul", _) => self.scale(value, constant),
            ("Div", _) => self.scale(value, constant.mapv(f32::recip)),
            ("Sub", 1) => self.shift(value, -constant),
            (op, _) => {
                if op == "Sub" {
                    value = self.scale(value, minus);
                }
                self.shift(value, constant)
            }
        })
    }

    fn batch_normalization(&mut self, call: &Call, input: usize) -> Result<usize> {
        let (steps, channels) = layers::channel_steps(call)?;
        let mut shape = vec![1; self.network.shape(input).len()];
        shape[0] = channels;
        let line = [factors(&steps, channels), images(&steps, vec![0.0.into(); channels])];
        let [factors, shifts] =
            line.map(|part| ArrayD::from_shape_fn(&shape[..], |at| part[at[0]].middle() as f32));
        let scaled = self.scale(input, factors);
        Ok(self.shift(scaled, shifts))
    }

    fn mean(&mut self, call: &Call, input: usize, shape: &[usize]) -> Result<usize> {
        let mut reduced = axes(&call.required_list("axes", 1)?, call.input(0)?.shape().len())?;
        reduced.sort_unstable();
        let (&[channels, height, width], [2, 3]) = (self.network.shape(input), &reduced[..]) else {
            refuse!("it can be trained only as the mean of each channel of an image")
        };
        let slides = vec![Slide::new(height, 1, 0), Slide::new(width, 1, 0)];
        let step = Step::AveragePool { slides, counts_padding: false };
        let means = self.network.push(input, step, &[channels, 1, 1]);
        Ok(self.network.reshaped(means, shape))
    }

    fn scale(&mut self, value: usize, factors: ArrayD<f32>) -> usize {
        self.fold(value, Step::Scale, factors, |weights, channel, factor| {
            let mut row = weights.matrix.slice_axis_mut(Axis(0), Slice::from(channel..=channel));
            row *= factor;
            weights.bias[channel] *= factor;
        })
    }

    fn shift(&mut self, value: usize, shifts: ArrayD<f32>) -> usize {
        self.fold(value, Step::Shift, shifts, |weights, channel, by| weights.bias[channel] += by)
    }

    /// Applies fixed values. Where `value` comes straight from weights and each channel has one of
    /// them, a changed copy of that layer takes its place, so that they are trained too.
    fn fold(
        &mut self,
        value: usize,
        step: fn(ArrayD<f32>) -> Step,
        constant: ArrayD<f32>,
        apply: impl Fn(&mut Weights, usize, f32),
    ) -> usize {
        let shape = self.network.shape(value).to_vec();
        if value > 0 && constant.len() == constant.shape()[0] {
            let mut layer = self.network.layers[value - 1].clone();
            if let Some(weights) = layer.step.weights_mut() {
                let each = constant.iter().cycle().take(shape[0]).enumerate();
                each.for_each(|(channel, &entry)| apply(weights, channel, entry));
                return self.network.push(layer.input, layer.step, &shape);
            }
        }
        self.network.push(value, step(constant), &shape)
    }
}

fn pool(call: &Call, input: &[usize]) -> Result<Step> {
    let (slides, overhangs) = slides(call, &input[1..], &spatial::pooling_kernel(call)?)?;
    let is_max = call.op().ends_with("MaxPool");
    // onnxruntime needs padding below the kernel's size, and libtorch averages with half of it.
    let fits = |slide: &Slide| match is_max {
        true => slide.after < slide.size,
        false => {
            slide.before == slide.after && 2 * slide.after <= slide.size && slide.dilation == 1
        }
    };
    if slides.len() != 2 || !slides.iter().all(fits) || (overhangs && !is_max) {
        refuse!("it can be trained only over two axes, and an average only with even padding");
    }
    Ok(match is_max {
        true => Step::MaxPool(slides),
        false => {
            Step::AveragePool { slides, counts_padding: call.int("count_include_pad", 0) != 0 }
        }
    })
}

fn pad(call: &Call, rank: usize) -> Result<Step> {
    let pads = call.required_list("pads", 1)?;
    let with_zeros = call.text("mode", "constant") == "constant" && spatial::fill_of(call)? == 0.0;
    let all_axes = call.list("axes", 3)?.is_none();
    if !(with_zeros
        && all_axes
        && pads.iter().all(|&pad| pad >= 0)
        && pads[0] + pads[rank + 1] == 0)
    {
        refuse!("it can be trained only if it adds zeros, and lists the padding of every axis");
    }
    Ok(Step::Pad((1..=rank).map(|i| [pads[i] as usize, pads[rank + 1 + i] as usize]).collect()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_product_of_computed_values_is_not_taken_for_a_sum() {
        let refusal = super::lift("tests/library/corpus/gates.onnx".as_ref()).unwrap_err();
        assert!(refusal.to_string().ends_with("SiLU, GELU and hard swish cannot be trained"));
    }
}
