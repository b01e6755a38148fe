//! Affine nodes with many digits. Each slice of the weights meets each plane of digits in an exact
//! product. Folded weights are good to one float only, so this takes them as they were stored.

use std::ops::Range;

use super::digits::Digits;
use super::{CHUNK, in_chunks};
use crate::kernel::{Padded, Pick, Product};
use crate::model::graph::{Affine, NodeId};
use crate::model::linear::{Form, Linear, Patches, Run};
use crate::model::rescaling::{Operation, Rescaling};
use crate::model::slices::Slice;
use crate::rounding::up;

/// Constants of different channels differ in size, and share their levels.
const SPARE_DIGITS: usize = 2;

/// The most by which a padded row of a product is longer than its channels.
const PADDING: usize = 8;

/// The fewest positions of a convolution in a chunk, and the weights that they all use in turn,
/// while those are in the cache.
const POSITIONS: usize = 16;
const CACHED_WEIGHTS: usize = 1 << 15;

const SAME_FORM: &str = "a slice has the form of its map";

pub(super) fn apply<'v>(affine: &Affine, value_of: impl Fn(NodeId) -> &'v Digits) -> Digits {
    let (stored, steps) = affine.as_stored();
    // The graph has renumbered the inputs since.
    let inputs = affine.terms.iter().map(|term| value_of(term.0));
    let mut terms: Vec<_> =
        inputs.zip(&stored.terms).map(|(x, term)| Term::new(&term.1, x)).collect();
    let precision = terms.iter().map(|term| term.input.precision).fold(1, usize::max);
    let operands: Vec<_> = steps.iter().map(|step| operand(step, precision)).collect();
    // A chunk has whole positions of every convolution.
    let whole = terms.iter().fold(1, |whole: usize, term| match &term.map.form {
        Form::Patches(patches) if !whole.is_multiple_of(patches.channels()) => {
            whole.saturating_mul(patches.channels()).min(stored.bias.len())
        }
        _ => whole,
    });
    let mut sums = Vec::new();
    in_chunks(stored.bias.len(), CHUNK.max(whole * POSITIONS).next_multiple_of(whole), |units| {
        let biases = &stored.bias[units.clone()];
        let mut radii: Vec<_> = biases.iter().map(|bias| bias.hi - bias.lo).collect();
        sums.clear();
        sums.extend(biases.iter().map(|bias| bias.lo));
        terms.iter_mut().for_each(|term| term.add(units.clone(), &mut sums, &mut radii));
        let value = Digits::sum_of(&mut sums, radii, precision);
        steps.iter().zip(&operands).fold(value, |value, (step, all)| {
            let operand =
                all.gather(&units.clone().map(|unit| unit % all.len()).collect::<Vec<_>>());
            let result =
                if step.operation == Operation::Add { value + &operand } else { &value * &operand };
            result.with_precision(precision)
        })
    })
}

/// What a step adds, or multiplies by.
fn operand(step: &Rescaling, precision: usize) -> Digits {
    in_chunks(step.constants.len(), CHUNK, |places| {
        let constants = step.constants[places].iter().copied();
        let constants = Digits::exact(constants, precision + SPARE_DIGITS);
        match step.operation {
            Operation::Add | Operation::Multiply => constants,
            Operation::Divide => constants.reciprocal(),
            Operation::DivideByRoot(epsilon) => {
                (constants.filled_with(epsilon) + &constants).reciprocal_root()
            }
        }
    })
}

/// One map with its input.
struct Term<'a> {
    map: &'a Linear,
    input: &'a Digits,
    /// At least what the slices miss of any output.
    missed: f64,
    /// For each input of a convolution, whether it can be anything but zero.
    nonzero: Vec<bool>,
    /// The terms of each position of a chunk, for a slice with all the places.
    live: Vec<Vec<Pick>>,
}

impl<'a> Term<'a> {
    fn new(map: &'a Linear, input: &'a Digits) -> Self {
        let rest = if map.error == 0.0 { map.slices().rest } else { f64::INFINITY };
        let missed = if rest == 0.0 { 0.0 } else { up::mul(rest, input.size()) };
        let nonzero = match map.form {
            Form::Patches(_) => input.ranges().map(|x| x.lo != 0.0 || x.hi != 0.0).collect(),
            Form::Sparse(_) => Vec::new(),
        };
        Self { map, input, missed, nonzero, live: Vec::new() }
    }

    /// Appends to `sums` floats whose total is the map of the input's centres, for some units.
    fn add(&mut self, units: Range<usize>, sums: &mut Vec<f64>, radii: &mut [f64]) {
        let (slices, input, len) = (self.map.slices(), self.input, units.len());
        let exact = slices.exact.iter().map(|slice| (slice, input.entries()));
        let products: Vec<_> = exact.chain([(&slices.absolute, &input.radii[..])]).collect();
        let start = sums.len();
        let end = start + slices.exact.len() * input.count() * len;
        // A row's padding adds zeros to whatever follows it.
        sums.resize(end + len + PADDING, 0.0);
        match &self.map.form {
            Form::Patches(patches) => self.convolve(patches, &products, units, &mut sums[start..]),
            Form::Sparse(rows) => {
                let (diagonals, mut outs) =
                    (self.map.diagonals(rows), sums[start..].chunks_mut(len));
                for (slice, planes) in products {
                    let Slice::Sparse(weights) = slice else { unreachable!("{SAME_FORM}") };
                    for (plane, out) in planes.chunks(input.len()).zip(&mut outs) {
                        diagonals.add_to(weights, plane, units.clone(), out);
                    }
                }
            }
        }
        radii.iter_mut().zip(sums.drain(end..)).for_each(|(sum, more)| *sum += more + self.missed);
    }

    /// Adds the product of each slice with each of its planes, one after the other, to `out`.
    fn convolve(
        &mut self,
        patches: &Patches,
        products: &[(&Slice, &[f64])],
        units: Range<usize>,
        out: &mut [f64],
    ) {
        let Some((Slice::Patches(Padded { stride, .. }, _), _)) = products.last() else {
            unreachable!("{SAME_FORM}")
        };
        let channels = patches.channels();
        let runs = || (units.start / channels..units.end / channels).map(|at| patches.runs.get(at));
        self.live.resize_with(units.len() / channels, Vec::new);
        for (live, runs) in self.live.iter_mut().zip(runs()) {
            live.resize(patches.places(), Pick::default());
            let mut count = 0;
            for run in runs {
                for (i, &nonzero) in self.nonzero[run.input..][..run.len].iter().enumerate() {
                    live[count] = Pick::new(run.input + i, (run.place + i) * stride);
                    count += usize::from(nonzero);
                }
            }
            live.truncate(count);
        }
        let mut offsets = (0..).step_by(units.len());
        for &(slice, scalars) in products {
            let Slice::Patches(weights, places) = slice else { unreachable!("{SAME_FORM}") };
            let planes = (0..scalars.len()).step_by(self.input.len()).zip(&mut offsets);
            let rows: Vec<_> = planes.map(|(plane, offset)| Pick::new(plane, offset)).collect();
            let few: Option<Vec<_>> = places
                .as_ref()
                .map(|places| runs().map(|at| terms_among(places, at, *stride)).collect());
            let mut left: Vec<_> =
                few.as_ref().unwrap_or(&self.live).iter().map(|terms| &terms[..]).collect();
            let (vectors, lanes) = (&weights.entries[..], weights.lanes);
            for start in (0..vectors.len()).step_by(CACHED_WEIGHTS.max(64 * stride)) {
                let end = start + CACHED_WEIGHTS.max(64 * stride);
                for (position, left) in left.iter_mut().enumerate() {
                    let terms;
                    (terms, *left) =
                        left.split_at(left.partition_point(|at| (at.vector as usize) < end));
                    Product { rows: &rows, terms, scalars, vectors, lanes }
                        .add_to(&mut out[position * channels..]);
                }
            }
        }
    }
}

/// The terms of one position, for weights with a row for each of these places.
fn terms_among(places: &[usize], runs: &[Run], stride: usize) -> Vec<Pick> {
    let mut runs = runs.iter().peekable();
    let terms = places.iter().enumerate().filter_map(|(row, &place)| {
        while runs.next_if(|run| run.place + run.len <= place).is_some() {}
        let run = runs.peek().filter(|run| run.place <= place)?;
        Some(Pick::new(run.input + place - run.place, row * stride))
    });
    terms.collect()
}
