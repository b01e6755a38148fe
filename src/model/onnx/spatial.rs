//! Operators over spatial axes: convolution, pooling and padding.

use ndarray::{Array2, Axis, indices};

use super::Importer;
use super::call::{Call, axes};
use super::importer::{copies, in_stored_order};
use super::value::{Kind, Value, size_within_limit, sizes};
use super::windows::{Tap, Windows};
use crate::error::{Result, refuse};
use crate::model::graph::{Affine, Op};
use crate::model::linear::{Form, Linear, Lists};
use crate::model::rescaling::{Operation, Rescaling};

pub fn conv(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (value, kernel) = (importer.without_repeats(call.input(0)?)?, call.constant(1)?);
    let &[outputs @ (1..), inputs, ref size @ ..] = kernel.shape() else {
        refuse!("its weights of shape {:?} are not a kernel", kernel.shape())
    };
    let windows = Windows::new(call, &value, size)?;
    let (groups, entries) = (call.int("group", 1).max(1) as usize, windows.taps.ncols());
    if inputs.checked_mul(groups) != Some(value.shape()[1]) || outputs % groups != 0 {
        refuse!(
            "weights {:?} in {groups} groups do not fit the input {:?}",
            kernel.shape(),
            value.shape()
        );
    }
    let shape = windows.shape(outputs)?;
    let kernel = kernel.reshaped(&[outputs, inputs, entries])?.array;
    let map = if groups == 1 {
        // Order the places of a patch as the input is stored, so that they form long runs.
        let channels_last = inputs > 1 && windows.units[[1, 0]] == windows.units[[0, 0]] + 1;
        let split = |place: usize| match channels_last {
            true => (place % inputs, place / inputs),
            false => (place / entries, place % entries),
        };
        let weights = Array2::from_shape_fn((outputs, inputs * entries), |(output, place)| {
            kernel[[output, split(place).0, split(place).1]]
        });
        Linear::patches(
            weights,
            windows.taps.nrows(),
            Some(windows.stencil(size, (0..inputs * entries).map(split))),
            |position, place| windows.unit(position, split(place).1, split(place).0),
        )
    } else {
        size_within_limit(&[windows.taps.nrows(), kernel.len(), 2], Kind::Single)?;
        let rows = windows.outputs(outputs).map(|(position, output)| {
            let first = output / (outputs / groups) * inputs;
            let (windows, kernel) = (&windows, &kernel);
            indices((inputs, entries)).into_iter().filter_map(move |(input, entry)| {
                let unit = windows.unit(position, entry, first + input)?;
                Some((unit as u32, kernel[[output, input, entry]]))
            })
        });
        Linear::exact(Form::Sparse(rows.collect()))
    };
    let mut affine = Affine::of(value.node()?, map);
    if let Some(bias) = call.optional_constant(2)? {
        let bias = bias.reshaped(&[outputs])?.array;
        affine.bias = windows.outputs(outputs).map(|(_, c)| bias[[c]].into()).collect();
    }
    importer.push_image(Op::Affine(affine), &format!("Conv {}", windows.size), &shape)
}

pub fn pooling_kernel(call: &Call) -> Result<Vec<usize>> {
    match call.ints("kernel_shape") {
        Some(kernel) => sizes(&kernel),
        None if call.op().starts_with("Global") => {
            Ok(call.input(0)?.shape().iter().skip(2).copied().collect())
        }
        None => refuse!("its kernel_shape is missing"),
    }
}

/// Max and average pooling, local and global.
pub fn pool(importer: &mut Importer, call: &Call) -> Result<Value> {
    let value = importer.without_repeats(call.input(0)?)?;
    let windows = Windows::new(call, &value, &pooling_kernel(call)?)?;
    let channels = value.shape()[1];
    let shape = windows.shape(channels)?;
    let members: Lists<u32> =
        windows.outputs(channels).map(|(p, c)| windows.window(p, c)).collect();
    if members.iter().any(<[u32]>::is_empty) {
        refuse!("one of its windows covers only padding");
    }
    let op = if call.op().ends_with("MaxPool") {
        Op::Max(value.node()?, members)
    } else {
        let with_padding = call.int("count_include_pad", 0) != 0;
        let counted =
            |tap: &&Tap| matches!(tap, Tap::Pixel(_)) || (with_padding && **tap == Tap::Padding);
        let count = |unit: usize| windows.taps.row(unit / channels).iter().filter(counted).count();
        average(&value, &members, count)?
    };
    importer.push_image(op, &format!("{} {}", call.op(), windows.size), &shape)
}

/// The sum of each list of units, divided by its count.
fn average(value: &Value, members: &Lists<u32>, count: impl Fn(usize) -> usize) -> Result<Op> {
    let sums = members.iter().map(|units| units.iter().map(|&unit| (unit, 1.0))).collect();
    let steps = [Rescaling::new(Operation::Divide, (0..members.len()).map(|i| count(i) as f64))];
    let means = Affine::of(value.node()?, Linear::exact(Form::Sparse(sums))).rescaled(&steps);
    Ok(Op::Affine(means.expect("a sparse map takes any factors")))
}

/// The mean, the sum or the maximum over some axes.
pub fn reduce(importer: &mut Importer, call: &Call) -> Result<Value> {
    let value = importer.without_repeats(call.input(0)?)?;
    let (dims, rank) = (value.shape(), value.shape().len());
    let reduced = axes(&call.list("axes", 1)?.unwrap_or_default(), rank)?;
    if reduced.is_empty() || reduced.contains(&0) || value.array.is_empty() {
        refuse!("it must name its axes, and the batch axis is not supported");
    }
    let kept: Vec<_> = (0..rank).filter(|axis| !reduced.contains(axis)).collect();
    let grouped = value.array.view().permuted_axes([&kept[..], &reduced].concat());
    let units: Vec<u32> = grouped.iter().map(|&unit| unit as u32).collect();
    let count: usize = reduced.iter().map(|&axis| dims[axis]).product();
    let members = units.chunks(count).map(<[u32]>::to_vec).collect();
    let op = match call.op() {
        "ReduceMax" => Op::Max(value.node()?, members),
        "ReduceSum" => average(&value, &members, |_| 1)?,
        _ => average(&value, &members, |_| count)?,
    };
    let size = |axis| {
        if kept.contains(&axis) {
            Some(dims[axis])
        } else {
            (call.int("keepdims", 1) != 0).then_some(1)
        }
    };
    importer.push(op, call.op(), &(0..rank).filter_map(size).collect::<Vec<_>>())
}

/// The value that a Pad node fills with.
pub fn fill_of(call: &Call) -> Result<f64> {
    Ok(call.optional_constant(2)?.map_or(call.float("value", 0.0), |fill| fill.array.sum()))
}

pub fn pad(importer: &mut Importer, call: &Call) -> Result<Value> {
    let (value, pads) = (call.input(0)?, call.required_list("pads", 1)?);
    let rank = value.shape().len();
    let along = axes(&call.list("axes", 3)?.unwrap_or_else(|| (0..rank as i64).collect()), rank)?;
    if pads.len() != 2 * along.len() || pads.iter().any(|pad| pad.unsigned_abs() >= 1 << 24) {
        refuse!("its pads {pads:?} do not fit an input of shape {:?}", value.shape());
    }
    let (fill, mode) = (fill_of(call)?, call.text("mode", "constant"));
    let (node, mut array) = (value.node()?, value.array.to_owned());
    for (i, &axis) in along.iter().enumerate() {
        let (before, after, len) = (pads[i], pads[i + along.len()], array.shape()[axis] as i64);
        let mut shape = array.shape().to_vec();
        shape[axis] = (before + len + after).max(0) as usize;
        size_within_limit(&shape, value.kind)?;
        let mut padded = ndarray::ArrayD::from_elem(shape, f64::NAN);
        for (at, mut lane) in (-before..).zip(padded.axis_iter_mut(Axis(axis))) {
            let source = match mode.as_str() {
                _ if (0..len).contains(&at) => at,
                "constant" => continue,
                _ if len == 0 || before.min(after) < 0 => {
                    refuse!("mode {mode} with cropping is not supported")
                }
                "edge" => at.clamp(0, len - 1),
                "wrap" => at.rem_euclid(len),
                "reflect" => len - 1 - (at.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs(),
                _ => refuse!("mode {mode} is not supported"),
            };
            lane.assign(&array.index_axis(Axis(axis), source as usize));
        }
        array = padded;
    }
    // NaN marks the entries that copy no unit.
    let sources = Value::new(array, Kind::Units(node));
    let bias =
        in_stored_order(&sources)?.into_iter().map(|unit| if unit.is_nan() { fill } else { 0.0 });
    let affine = Affine::new(vec![(node, copies(&sources)?)], bias);
    importer.push_image(Op::Affine(affine), "Pad", sources.shape())
}
