//! The geometry of a kernel that slides over spatial axes.

use ndarray::{Array2, Dimension, indices};

use super::call::Call;
use super::value::{Kind, Value, size_within_limit};
use crate::error::{Result, refuse};
use crate::model::linear::Stencil;
use crate::model::network::Slide;

/// What one entry of a kernel lies on.
#[derive(Clone, Copy, PartialEq)]
pub enum Tap {
    Pixel(usize),
    Padding,
    /// Past the padding, which `ceil_mode` allows.
    Beyond,
}

/// Every placement of a kernel on an input of shape `[1, channels, ...]`.
pub struct Windows {
    /// Positions by kernel entries, both in row-major order.
    pub taps: Array2<Tap>,
    /// The unit behind each channel and pixel of the input.
    pub units: Array2<usize>,
    output: Vec<usize>,
    pub size: String,
    sweeps: Vec<Sweep>,
}

/// The placements along one axis.
struct Sweep {
    len: usize,
    before: usize,
    after: usize,
    stride: usize,
    dilation: usize,
    count: usize,
}

impl Sweep {
    fn new(call: &Call, axis: usize, spatial: &[usize], kernel: usize) -> Result<Self> {
        let (len, rank) = (spatial[axis], spatial.len());
        let setting = |name: &str, index: usize, least: i64| match call
            .ints(name)
            .map_or(Some(least), |list| list.get(index).copied())
        {
            Some(value) if (least..1 << 24).contains(&value) => Ok(value as usize),
            _ => refuse!("its {name} are not valid for {rank} spatial axes"),
        };
        let (stride, dilation) = (setting("strides", axis, 1)?, setting("dilations", axis, 1)?);
        let span = (kernel - 1) * dilation + 1;
        let same = ((len.div_ceil(stride) - 1) * stride + span).saturating_sub(len);
        let (before, after) = match call.text("auto_pad", "NOTSET").as_str() {
            "NOTSET" | "" => (setting("pads", axis, 0)?, setting("pads", axis + rank, 0)?),
            "VALID" => (0, 0),
            "SAME_UPPER" => (same / 2, same - same / 2),
            "SAME_LOWER" => (same - same / 2, same / 2),
            other => refuse!("auto_pad {other} is not supported"),
        };
        let Some(travel) = (before + len + after).checked_sub(span) else {
            refuse!("its kernel is larger than its padded input of size {spatial:?}")
        };
        let mut count = travel / stride + 1;
        // `ceil_mode` adds a last, partial window, unless that would start past the input.
        if call.int("ceil_mode", 0) != 0 && travel % stride != 0 && count * stride < before + len {
            count += 1;
        }
        Ok(Self { len, before, after, stride, dilation, count })
    }

    /// Extends a tap over the earlier axes by this one.
    fn extend(&self, tap: Tap, position: usize, entry: usize) -> Tap {
        let at = position * self.stride + entry * self.dilation;
        match (tap, at.checked_sub(self.before)) {
            _ if at >= self.before + self.len + self.after => Tap::Beyond,
            (Tap::Beyond, _) => Tap::Beyond,
            (Tap::Pixel(pixel), Some(at)) if at < self.len => Tap::Pixel(pixel * self.len + at),
            _ => Tap::Padding,
        }
    }
}

/// How a kernel slides along each axis of `spatial`. A last window that `ceil_mode` adds is covered
/// by more padding, and the flag says whether that happened.
pub fn slides(call: &Call, spatial: &[usize], kernel: &[usize]) -> Result<(Vec<Slide>, bool)> {
    let mut overhangs = false;
    let slides = kernel.iter().enumerate().map(|(axis, &size)| {
        let Sweep { len, before, after, stride, dilation, count } =
            Sweep::new(call, axis, spatial, size)?;
        let slide = Slide { size, stride, dilation, before, after };
        let needed = ((count - 1) * stride + slide.span()).saturating_sub(before + len);
        overhangs |= needed > after;
        Ok(Slide { after: after.max(needed), ..slide })
    });
    Ok((slides.collect::<Result<_>>()?, overhangs))
}

impl Windows {
    pub fn new(call: &Call, value: &Value, kernel: &[usize]) -> Result<Self> {
        let shape = value.shape();
        if shape.len() != kernel.len() + 2
            || shape[0] != 1
            || shape.contains(&0)
            || kernel.contains(&0)
        {
            refuse!("a kernel of size {kernel:?} does not fit an input of shape {shape:?}");
        }
        let entries = size_within_limit(kernel, value.kind)?;
        let sweeps =
            kernel.iter().enumerate().map(|(axis, &k)| Sweep::new(call, axis, &shape[2..], k));
        let sweeps = sweeps.collect::<Result<Vec<_>>>()?;
        let output: Vec<_> = sweeps.iter().map(|sweep| sweep.count).collect();
        let positions = size_within_limit(&output, value.kind)?;
        size_within_limit(&[positions, entries], value.kind)?;
        size_within_limit(&[positions, entries, shape[1]], Kind::Single)?;
        let mut taps = Vec::with_capacity(positions * entries);
        for position in indices(&output[..]) {
            taps.extend(indices(kernel).into_iter().map(|entry| {
                let steps = sweeps.iter().zip(position.slice().iter().zip(entry.slice()));
                steps.fold(Tap::Pixel(0), |tap, (sweep, (&p, &e))| sweep.extend(tap, p, e))
            }));
        }
        let units = Array2::from_shape_vec(
            (shape[1], value.array.len() / shape[1]),
            value.units().collect(),
        );
        Ok(Self {
            taps: Array2::from_shape_vec((positions, entries), taps)
                .expect("one tap for each pair"),
            units: units.expect("the shape is the value's"),
            output,
            sweeps,
            size: kernel.iter().map(usize::to_string).collect::<Vec<_>>().join("×"),
        })
    }

    pub fn unit(&self, position: usize, entry: usize, channel: usize) -> Option<usize> {
        match self.taps[[position, entry]] {
            Tap::Pixel(pixel) => Some(self.units[[channel, pixel]]),
            _ => None,
        }
    }

    /// The stencil of a patch whose `places` are pairs of a channel and an entry of the kernel.
    pub fn stencil(
        &self,
        kernel: &[usize],
        places: impl Iterator<Item = (usize, usize)>,
    ) -> Stencil {
        let entries: Vec<_> = indices(kernel).into_iter().collect();
        let mut channels = std::collections::HashMap::new();
        let place = |(channel, entry): (usize, usize)| {
            let reach = self
                .sweeps
                .iter()
                .zip(entries[entry].slice())
                .map(|(sweep, e)| (e * sweep.dilation, sweep.stride));
            let (offsets, remainders): (Vec<_>, Vec<_>) =
                reach.map(|(at, stride)| (at / stride, at % stride)).unzip();
            let next = channels.len();
            (*channels.entry((channel, remainders)).or_insert(next), offsets)
        };
        let side = |(sweep, size): (&Sweep, &usize)| {
            sweep.count + (size - 1) * sweep.dilation / sweep.stride
        };
        Stencil {
            torus: self.sweeps.iter().zip(kernel).map(side).collect(),
            places: places.map(place).collect(),
        }
    }

    /// The units under one window of one channel.
    pub fn window(&self, position: usize, channel: usize) -> impl Iterator<Item = u32> {
        (0..self.taps.ncols())
            .filter_map(move |entry| Some(self.unit(position, entry, channel)? as u32))
    }

    /// Each position and channel of the output, in the order of its units.
    pub fn outputs(&self, channels: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.taps.nrows()).flat_map(move |position| (0..channels).map(move |c| (position, c)))
    }

    pub fn shape(&self, channels: usize) -> Result<Vec<usize>> {
        let shape = [&[1, channels], &self.output[..]].concat();
        size_within_limit(&shape, Kind::Units(0))?;
        Ok(shape)
    }
}
