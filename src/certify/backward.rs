//! Backward substitution: linear functions of one node, rewritten as linear functions of the input.
//!
//! A pass carries several functions at once, one in each vector lane, and keeps for each of them
//!
//! ```text
//! function(x) ≥ Σ coefficient(unit) · unit(x) + constant      for every x in the region,
//! ```
//!
//! where the coefficients are the stored floats and the units are real numbers. Each rounding
//! error is at most |coefficient| times a number that is known beforehand for that unit, so the
//! offsets have already paid for it and the arithmetic here is plain. See `docs/soundness.md`.

use super::ranges::{Known, Ranges};
use super::relax::Lines;
use crate::kernel::{Pick, Product, Scratch, vectorised};
use crate::model::graph::{Graph, NodeId, Op};
use crate::model::linear::{By, Form, Linear, Patches};
use crate::rounding::{Interval, TINY, gamma, greatest};
use crate::threat::{Neighbourhood, Norm};

/// The coefficients of one node. Only the units that were reached hold anything.
#[derive(Default)]
pub(super) struct Block {
    coefficients: Scratch<f64>,
    reached: Vec<u64>,
    pub pending: bool,
}

/// A block opened for passes with `L` lanes.
pub(super) struct Rows<'a, const L: usize> {
    rows: &'a mut [[f64; L]],
    reached: &'a mut [u64],
}

impl Block {
    #[inline(always)]
    pub fn open<const L: usize>(&mut self, units: usize) -> Rows<'_, L> {
        self.pending = true;
        self.reached.resize(units.div_ceil(64), 0);
        Rows {
            rows: self.coefficients.take(units * L).as_chunks_mut().0,
            reached: &mut self.reached,
        }
    }

    /// The coefficients of each unit. Only those that were reached hold anything.
    #[inline(always)]
    pub fn rows<const L: usize>(&self) -> &[[f64; L]] {
        self.coefficients.entries().as_chunks().0
    }

    /// Lists the units that were reached, in order, and forgets them.
    #[inline(always)]
    pub fn drain(&mut self, units: &mut Vec<usize>) {
        units.clear();
        self.pending = false;
        for (index, word) in self.reached.iter_mut().enumerate() {
            while *word != 0 {
                units.push(index * 64 + word.trailing_zeros() as usize);
                *word &= *word - 1;
            }
        }
    }
}

impl<const L: usize> Rows<'_, L> {
    #[inline(always)]
    pub fn reach(&mut self, unit: usize) -> &mut [f64; L] {
        let (word, bit) = (&mut self.reached[unit / 64], 1 << (unit % 64));
        if *word & bit == 0 {
            *word |= bit;
            self.rows[unit] = [0.0; L];
        }
        &mut self.rows[unit]
    }
}

/// One term of a function that is to be bounded: `coefficient · unit`, in `lane`.
#[derive(Clone, Copy)]
pub(super) struct Seed {
    pub lane: usize,
    pub unit: usize,
    pub coefficient: f64,
}

/// The result of a pass: each function is at least `coefficients · x + constants`.
pub(super) struct Substituted<'a, const L: usize> {
    /// The node that x stands for.
    end: NodeId,
    /// Its units that have coefficients.
    pub features: &'a [usize],
    pub coefficients: &'a [[f64; L]],
    constants: [f64; L],
    /// The best bound that the ranges of a hidden node gave on the way.
    pub at_least: [f64; L],
}

/// Buffers for backward passes through one graph.
pub(super) struct Backward {
    pub blocks: Vec<Block>,
    pub units: Vec<usize>,
    pub picks: [Vec<Pick>; 2],
    /// Counts the multiplications of its passes.
    pub work: f64,
    /// The buffers of nodes that a pass has left. Reusing them keeps it in the cache.
    spare: Vec<Scratch<f64>>,
}

/// `sum += coefficients · (ends.lo or ends.hi)`, whichever is smaller.
#[inline(always)]
fn add_worst<const L: usize>(sum: &mut [f64; L], coefficients: &[f64; L], ends: Interval) {
    for (sum, &a) in sum.iter_mut().zip(coefficients) {
        *sum += a * if a > 0.0 { ends.lo } else { ends.hi };
    }
}

#[inline(always)]
fn widened(range: Interval, slack: f64) -> Interval {
    Interval::new(range.lo - slack, range.hi + slack)
}

/// At most the smallest value of `coefficients · units + constants` when each unit is anywhere in
/// its range.
#[inline(always)]
fn worst_case<const L: usize>(
    mut constants: [f64; L],
    coefficients: &[[f64; L]],
    units: &[usize],
    range: impl Fn(usize) -> Interval,
    rounding: f64,
) -> [f64; L] {
    for &unit in units {
        let range = range(unit);
        add_worst(
            &mut constants,
            &coefficients[unit],
            widened(range, rounding * range.magnitude()),
        );
    }
    constants.map(|bound| bound - TINY)
}

/// The better of two lower bounds. One that is not finite is never the better.
#[inline(always)]
pub(super) fn better(known: f64, new: f64) -> f64 {
    if new.is_finite() && (new > known || !known.is_finite()) { new } else { known }
}

impl Backward {
    pub fn new(graph: &Graph) -> Self {
        let blocks = graph.nodes.iter().map(|_| Block::default()).collect();
        Self { blocks, units: Vec::new(), picks: Default::default(), work: 0.0, spare: Vec::new() }
    }

    /// Gives a node a buffer, unless it has one.
    pub fn prepare(&mut self, id: NodeId) {
        let own = &mut self.blocks[id].coefficients;
        if own.entries().is_empty() {
            *own = self.spare.pop().unwrap_or_default();
        }
    }

    /// Lists the units of a node that were reached, has `step` move them on, and frees its buffer.
    #[inline(always)]
    pub fn leave(&mut self, graph: &Graph, id: NodeId, step: impl FnOnce(&mut Self)) {
        self.blocks[id].drain(&mut self.units);
        graph.nodes[id].op.inputs().into_iter().for_each(|input| self.prepare(input));
        vectorised(
            #[inline(always)]
            || step(self),
        );
        self.spare.push(std::mem::take(&mut self.blocks[id].coefficients));
    }

    /// Substitutes functions of node `start` back to node `end`, through which every path from
    /// the input must pass.
    pub fn run<const L: usize>(
        &mut self,
        ranges: &Ranges,
        (start, end): (NodeId, NodeId),
        seeds: impl Iterator<Item = Seed>,
    ) -> Substituted<'_, L> {
        self.prepare(start);
        let mut rows = self.blocks[start].open::<L>(ranges.graph.nodes[start].units);
        seeds.for_each(|seed| rows.reach(seed.unit)[seed.lane] = seed.coefficient);
        let (mut constants, mut at_least) = ([0.0; L], [f64::NEG_INFINITY; L]);
        for id in (end + 1..=start).rev() {
            if !self.blocks[id].pending {
                continue;
            }
            // Where all paths pass through this node, its ranges bound the function too.
            let cut =
                start == ranges.graph.output() && self.blocks[..id].iter().all(|b| !b.pending);
            self.leave(
                ranges.graph,
                id,
                #[inline(always)]
                |pass| {
                    if cut {
                        let (own, range) =
                            (pass.blocks[id].rows(), |unit: usize| ranges.of(id)[unit]);
                        let bounds =
                            worst_case(constants, own, &pass.units, range, ranges.rounding);
                        at_least = std::array::from_fn(|lane| better(at_least[lane], bounds[lane]));
                    }
                    constants = pass.step(ranges, id, constants);
                },
            );
        }
        self.blocks[end].drain(&mut self.units);
        Substituted {
            end,
            features: &self.units,
            coefficients: self.blocks[end].rows(),
            constants,
            at_least,
        }
    }

    /// Moves the coefficients of node `id` to its inputs.
    #[inline(always)]
    fn step<const L: usize>(
        &mut self,
        ranges: &Ranges,
        id: NodeId,
        mut constants: [f64; L],
    ) -> [f64; L] {
        let (earlier, [own, ..]) = self.blocks.split_at_mut(id) else { unreachable!() };
        let (own, known) = (own.rows::<L>(), &ranges.nodes[id]);
        match &ranges.graph.nodes[id].op {
            Op::Input => unreachable!("a pass ends at the input"),
            Op::Affine(affine) => {
                let weight = ranges.bias_weight();
                let error = ranges.rounding + 2.0 * affine.weight_error();
                for &unit in &self.units {
                    let Interval { lo, hi } = affine.bias[unit];
                    let bias = widened(
                        Interval::new(weight * lo, weight * hi),
                        error * known.scales[unit] + TINY,
                    );
                    add_worst(&mut constants, &own[unit], bias);
                }
                for (input, map) in &affine.terms {
                    let source = &ranges.nodes[*input];
                    let target = earlier[*input].open(source.ranges.len());
                    let products =
                        through_linear(map, own, &self.units, source, target, &mut self.picks);
                    self.work += (L * products) as f64;
                }
            }
            Op::Activation(input, _) | Op::Max(input, _) => {
                let mut target = earlier[*input].open::<L>(ranges.graph.nodes[*input].units);
                for &unit in &self.units {
                    let (Lines { lower, upper }, row) = (known.lines[unit], own[unit]);
                    add_worst(&mut constants, &row, Interval::new(lower.offset, upper.offset));
                    let mut pass_on = |source: u32, positive: f64, negative: f64| {
                        for (sum, a) in target.reach(source as usize).iter_mut().zip(row) {
                            *sum += a * if a > 0.0 { positive } else { negative };
                        }
                    };
                    if lower.source == upper.source {
                        pass_on(lower.source, lower.slope, upper.slope);
                    } else {
                        pass_on(lower.source, lower.slope, 0.0);
                        pass_on(upper.source, 0.0, upper.slope);
                    }
                }
            }
        }
        constants
    }
}

/// `target += mapᵀ · own`, on the live units of the source: the others are zero, whatever their
/// coefficients. Returns about how many weights it used.
#[inline(always)]
pub(super) fn through_linear<const L: usize>(
    map: &Linear,
    own: &[[f64; L]],
    units: &[usize],
    source: &Known,
    mut target: Rows<L>,
    picks: &mut [Vec<Pick>; 2],
) -> usize {
    match &map.form {
        Form::Patches(patches) => through_patches(patches, own, units, source, target, picks),
        Form::Sparse(rows) => {
            let mut products = 0;
            for &unit in units {
                products += rows.get(unit).len();
                for &(input, weight) in rows.get(unit) {
                    if source.ranges[input as usize].magnitude() != 0.0 {
                        let sums = target.reach(input as usize).iter_mut();
                        sums.zip(own[unit]).for_each(|(sum, a)| *sum += weight * a);
                    }
                }
            }
            products
        }
    }
}

#[inline(always)]
fn through_patches<const L: usize>(
    patches: &Patches,
    own: &[[f64; L]],
    mut units: &[usize],
    source: &Known,
    mut target: Rows<L>,
    [rows, terms]: &mut [Vec<Pick>; 2],
) -> usize {
    let (weights, channels) = (patches.double(By::Channel), patches.channels());
    let mut products = 0;
    while let Some(&unit) = units.first() {
        let position = unit / channels;
        let first = position * channels;
        let (here, later) =
            units.split_at(units.iter().take_while(|&&u| u < first + channels).count());
        units = later;
        terms.clear();
        terms.extend(here.iter().map(|&unit| Pick::new((unit - first) * weights.stride, unit * L)));
        rows.clear();
        for run in patches.runs.get(position) {
            for &input in source.live.among(run.input, run.len) {
                let input = input as usize;
                target.reach(input);
                rows.push(Pick::new(run.place + input - run.input, input * L));
            }
        }
        Product { rows, terms, scalars: &weights.entries, vectors: own.as_flattened(), lanes: L }
            .add_to(target.rows.as_flattened_mut());
        products += rows.len() * terms.len();
    }
    products
}

impl<const L: usize> Substituted<'_, L> {
    /// At most each linear function's value at the example.
    #[inline(always)]
    pub fn at_centre(&self, ranges: &Ranges, near: &Neighbourhood) -> [f64; L] {
        let centre = |feature: usize| Interval::exact(near.centre()[feature]);
        worst_case(self.constants, self.coefficients, self.features, centre, ranges.rounding)
    }

    /// At most each function's smallest value within `radius`. The ball and the box are used
    /// apart, except that a feature which cannot move one way does not count that way.
    pub fn minimum(&self, ranges: &Ranges, near: &Neighbourhood, radius: f64) -> [f64; L] {
        vectorised(
            #[inline(always)]
            || {
                let range = |feature: usize| ranges.of(self.end)[feature];
                let in_box = worst_case(
                    self.constants,
                    self.coefficients,
                    self.features,
                    range,
                    ranges.rounding,
                );
                let rates = match near.norm() {
                    _ if self.end != Graph::INPUT => return in_box,
                    Norm::Linf => return in_box,
                    Norm::L2 => self.fold_movable(near, |sum, a| sum + a * a).map(f64::sqrt),
                    Norm::L1 => self.fold_movable(near, greatest),
                };
                let stretch = radius * (1.0 + ranges.rounding + gamma(self.features.len()));
                let at_centre = self.at_centre(ranges, near);
                std::array::from_fn(|l| {
                    better(in_box[l], at_centre[l] - stretch * (rates[l] + TINY))
                })
            },
        )
    }

    /// Folds the size of each coefficient whose feature has room to lower the function.
    #[inline(always)]
    fn fold_movable(&self, near: &Neighbourhood, fold: impl Fn(f64, f64) -> f64) -> [f64; L] {
        let mut totals = [0.0; L];
        for &feature in self.features {
            let [down, up] =
                near.room().each_ref().map(|room| if room[feature] > 0.0 { 1.0 } else { 0.0 });
            for (total, &a) in totals.iter_mut().zip(&self.coefficients[feature]) {
                *total = fold(*total, a * if a > 0.0 { down } else { -up });
            }
        }
        totals
    }
}
