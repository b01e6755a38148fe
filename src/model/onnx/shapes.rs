//! Operators that only rearrange a tensor, and the shape arithmetic that exporters emit.

use ndarray::{ArrayD, Axis};

use super::Importer;
use super::call::{Call, axes, position};
use super::value::{Kind, Value, check_growth, joint_shape, size_within_limit, sizes};
use crate::error::{Place, Result, refuse};

fn integers(shape: &[usize], entries: impl IntoIterator<Item = f64>) -> Result<Value> {
    Value::from_vec(shape, entries.into_iter().collect(), Kind::Integer)
}

pub fn identity(_: &mut Importer, call: &Call) -> Result<Value> {
    call.input(0).cloned()
}

pub fn constant(importer: &mut Importer, call: &Call) -> Result<Value> {
    let Some(attribute) = call.node.attributes.first() else { refuse!("it has no value") };
    let floats = attribute.floats.iter().map(|&v| f64::from(v));
    match (attribute.name.as_str(), &attribute.tensor) {
        ("value", Some(tensor)) => importer.store.decode(tensor),
        ("value_int", _) => integers(&[], [attribute.int as f64]),
        ("value_ints", _) => {
            integers(&[attribute.ints.len()], attribute.ints.iter().map(|&v| v as f64))
        }
        ("value_float", _) => Value::from_vec(&[], vec![attribute.float.into()], Kind::Single),
        ("value_floats", _) => Value::from_vec(&[floats.len()], floats.collect(), Kind::Single),
        (other, _) => refuse!("a constant given as {other} is not supported"),
    }
}

pub fn constant_of_shape(importer: &mut Importer, call: &Call) -> Result<Value> {
    let fill = match call.attribute("value").and_then(|attribute| attribute.tensor.as_ref()) {
        Some(tensor) => importer.store.decode(tensor)?.reshaped(&[])?,
        None => Value::from_vec(&[], vec![0.0], Kind::Single)?,
    };
    fill.broadcast(&sizes(&call.constant(0)?.integers())?)
}

pub fn cast(importer: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.input(0)?.clone();
    if matches!(value.kind, Kind::Decided(_)) {
        return Ok(value);
    }
    let code = call.int("to", 0) as i32;
    match importer.store.kind_of(code)? {
        _ if code == super::proto::element::BOOL => refuse!("a cast to bool is not supported"),
        kind if value.is_constant() => Ok(Value { kind, ..value }.rounded()),
        Kind::Integer => refuse!("a cast of computed values to integers is not supported"),
        _ => Ok(value),
    }
}

pub fn shape(_: &mut Importer, call: &Call) -> Result<Value> {
    let dims = call.input(0)?.shape();
    let kept = slice_indices(call.int("start", 0), call.int("end", i64::MAX), 1, dims.len());
    integers(&[kept.len()], kept.iter().map(|&axis| dims[axis] as f64))
}

pub fn reduce_prod(_: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.constant(0)?;
    if value.kind != Kind::Integer || value.shape().len() != 1 {
        refuse!("only the product of a list of sizes is supported");
    }
    integers(if call.int("keepdims", 1) == 1 { &[1] } else { &[] }, [value.array.product()])
}

pub fn reshape(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (value, mut target) = (call.input(0)?, call.constant(1)?.integers());
    // The graph is traced for one example, whatever batch size the exporter baked in.
    if !value.is_constant() && target.len() > 1 && target[0] == importer.batch && target[0] > 0 {
        target[0] = 1;
    }
    for (axis, size) in target.iter_mut().enumerate() {
        if *size == 0 && call.int("allowzero", 0) == 0 {
            *size = value.shape()[position(axis as i64, value.shape().len())?] as i64;
        }
    }
    if let Some(open) = target.iter().position(|&size| size == -1) {
        target[open] = 1;
        let known = size_within_limit(&sizes(&target)?, Kind::Single)?;
        target[open] = (value.array.len() / known.max(1)) as i64;
    }
    value.reshaped(&sizes(&target)?)
}

pub fn flatten(_: &mut Importer, call: &Call) -> Result<Value> {
    let (value, axis) = (call.input(0)?, call.int("axis", 1));
    let rank = value.shape().len();
    let split = if axis == rank as i64 { rank } else { position(axis, rank)? };
    let (outer, inner) = value.shape().split_at(split);
    value.reshaped(&[outer.iter().product(), inner.iter().product()])
}

pub fn squeeze(_: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.input(0)?;
    let dropped = call.list("axes", 1)?.map(|list| axes(&list, value.shape().len())).transpose()?;
    let kept = value.shape().iter().enumerate().filter(|&(axis, &size)| match &dropped {
        Some(dropped) => !dropped.contains(&axis),
        None => size != 1,
    });
    value.reshaped(&kept.map(|(_, &size)| size).collect::<Vec<_>>())
}

pub fn unsqueeze(_: &mut Importer, call: &Call) -> Result<Value> {
    let (value, list) = (call.input(0)?, call.required_list("axes", 1)?);
    let mut added = axes(&list, value.shape().len() + list.len())?;
    added.sort_unstable();
    let mut shape = value.shape().to_vec();
    added.into_iter().for_each(|axis| shape.insert(axis, 1));
    value.reshaped(&shape)
}

pub fn transpose(_: &mut Importer, call: &Call) -> Result<Value> {
    let Value { array, kind } = call.input(0)?.clone();
    let rank = array.ndim();
    let order = axes(&call.ints("perm").unwrap_or_else(|| (0..rank as i64).rev().collect()), rank)?;
    if order.len() != rank {
        refuse!("the permutation {order:?} does not fit {rank} axes");
    }
    Ok(Value { array: array.permuted_axes(order), kind })
}

pub fn expand(_: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.input(0)?;
    value.broadcast(&joint_shape(value.shape(), &sizes(&call.constant(1)?.integers())?))
}

/// A value from which entries may be picked: probabilities no longer stand for all the logits.
fn selectable<'a>(call: &'a Call) -> Result<&'a Value> {
    let value = call.input(0)?;
    if !value.is_constant() {
        value.node()?;
    }
    Ok(value)
}

pub fn gather(_: &mut Importer, call: &Call) -> Result<Value> {
    select(selectable(call)?, call.int("axis", 0), call.constant(1)?)
}

/// The entries at these `indices` along an axis.
pub fn select(value: &Value, axis: i64, indices: &Value) -> Result<Value> {
    let dims = value.shape();
    let axis = position(axis, dims.len())?;
    let picks = indices.integers().into_iter().map(|index| position(index, dims[axis]));
    let shape = [&dims[..axis], indices.shape(), &dims[axis + 1..]].concat();
    check_growth(&shape, value.array.len())?;
    let array = value.array.select(Axis(axis), &picks.collect::<Result<Vec<_>>>()?);
    Value::new(array, value.kind).reshaped(&shape)
}

fn slice_indices(start: i64, end: i64, step: i64, len: usize) -> Vec<usize> {
    let len = len as i64;
    let from_front = |index: i64| if index < 0 { index + len } else { index };
    let stride = step.unsigned_abs() as usize;
    if step > 0 {
        let range = from_front(start).max(0)..from_front(end).min(len);
        range.step_by(stride).map(|index| index as usize).collect()
    } else {
        let range = from_front(end).clamp(-1, len) + 1..=from_front(start).max(0).min(len - 1);
        range.rev().step_by(stride).map(|index| index as usize).collect()
    }
}

pub fn slice(_: &mut Importer, call: &Call) -> Result<Value> {
    let mut value = selectable(call)?.clone();
    let (starts, ends) = (call.required_list("starts", 1)?, call.required_list("ends", 2)?);
    let count = starts.len();
    let along = call.list("axes", 3)?.unwrap_or_else(|| (0..count as i64).collect());
    let steps = call.list("steps", 4)?.unwrap_or_else(|| vec![1; count]);
    if [ends.len(), along.len(), steps.len()] != [count; 3] || steps.contains(&0) {
        refuse!("its starts, ends, axes and steps do not agree");
    }
    for (i, axis) in axes(&along, value.shape().len())?.into_iter().enumerate() {
        let kept = slice_indices(starts[i], ends[i], steps[i], value.shape()[axis]);
        value = Value::new(value.array.select(Axis(axis), &kept), value.kind);
    }
    Ok(value)
}

pub fn concat(importer: &mut Importer, call: &Call) -> Result<Value> {
    let first = call.input(0)?;
    let axis = Axis(position(call.int("axis", 0), first.shape().len())?);
    let parts =
        (0..call.inputs.len()).map(|index| call.input(index)).collect::<Result<Vec<_>>>()?;
    if parts.iter().any(|part| part.shape().len() != first.shape().len()) {
        refuse!("its inputs differ in rank");
    }
    let entries = parts.iter().map(|part| part.array.len()).sum();
    check_growth(&[entries], first.array.len())?;
    if let computed @ 1.. = parts.iter().filter(|part| !part.is_constant()).count() {
        size_within_limit(&[computed, entries], Kind::Single)?;
        return importer.join(&parts, axis);
    }
    let views: Vec<_> = parts.iter().map(|part| part.array.view()).collect();
    Ok(Value::new(ndarray::concatenate(axis, &views).at("joining its inputs")?, first.kind))
}

/// Arithmetic on two constants, rounded to their type as a runtime would.
pub fn fold(call: &Call, operation: fn(f64, f64) -> f64) -> Result<Value> {
    let (a, b) = (call.constant(0)?, call.constant(1)?);
    let shape = joint_shape(a.shape(), b.shape());
    check_growth(&shape, a.array.len().max(b.array.len()))?;
    let (Some(left), Some(right)) = (a.array.broadcast(&shape[..]), b.array.broadcast(&shape[..]))
    else {
        refuse!("the shapes {:?} and {:?} do not broadcast", a.shape(), b.shape())
    };
    let array: ArrayD<f64> =
        ndarray::Zip::from(left).and(right).map_collect(|&a, &b| operation(a, b));
    Ok(Value::new(array, a.kind).rounded())
}

pub fn sqrt(_: &mut Importer, call: &Call) -> Result<Value> {
    let value = call.constant(0)?;
    Ok(Value::new(value.array.mapv(f64::sqrt), value.kind).rounded())
}
