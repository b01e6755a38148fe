//! Interval propagation: a range for every unit, with the rounding error of its computation.

use super::quotients;
use super::relax::{self, Lines};
use crate::kernel::{Pick, Product, Scratch, vectorised};
use crate::model::Activation;
use crate::model::graph::{Affine, Graph, NodeId, Op};
use crate::model::linear::{By, Form, Linear};
use crate::rounding::{HUGE, Interval, TINY, gamma};

/// The units of a node that are not always exactly zero.
#[derive(Clone, Default)]
pub(super) struct Live {
    units: Vec<u32>,
    /// The number of live units below each index.
    below: Vec<u32>,
}

impl Live {
    #[inline(always)]
    pub fn among(&self, first: usize, len: usize) -> &[u32] {
        &self.units[self.below[first] as usize..self.below[first + len] as usize]
    }
}

/// What is known about one node over a set of inputs.
#[derive(Clone, Default)]
pub(super) struct Known {
    pub ranges: Vec<Interval>,
    /// For a node that an affine map reads: its live units, and each one's centre, radius and
    /// magnitude.
    pub live: Live,
    spreads: Vec<[f64; 3]>,
    /// For an affine node: about Σ|weight|·|input| + |bias|, the scale of its rounding errors.
    pub scales: Vec<f64>,
    /// For other nodes: the lines that enclose each unit.
    pub lines: Vec<Lines>,
}

impl Known {
    #[inline(always)]
    fn summarise(&mut self) {
        let count = self.ranges.len();
        self.spreads.resize(count, [0.0; 3]);
        self.live.units.resize(count, 0);
        self.live.below.resize(count + 1, 0);
        let mut live = 0;
        for (range, spread) in self.ranges.iter().zip(&mut self.spreads) {
            let centre = 0.5 * (range.lo + range.hi);
            let (up, down) = (range.hi - centre, centre - range.lo);
            let magnitude = if range.hi > -range.lo { range.hi } else { -range.lo };
            *spread = [centre, if up > down { up } else { down }, magnitude];
        }
        let units = &mut self.live.units[..];
        for (unit, (spread, below)) in
            self.spreads.iter().zip(&mut self.live.below[1..]).enumerate()
        {
            units[live as usize] = unit as u32;
            live += u32::from(spread[2] != 0.0);
            *below = live;
        }
    }
}

/// The ranges of all the nodes of one graph.
pub(super) struct Ranges<'a> {
    pub graph: &'a Graph,
    pub nodes: Vec<Known>,
    /// The relative rounding error of one backward pass through the whole graph.
    pub rounding: f64,
    /// If not empty, the nodes' ranges over a ball, and each unit here stands for the difference
    /// quotient (unit(x′) − unit(x)) / ‖x′ − x‖ within that ball.
    pub ball: Vec<Vec<Interval>>,
    read_by_affine: Vec<bool>,
    sums: Sums,
}

impl<'a> Ranges<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut read_by_affine = vec![false; graph.nodes.len()];
        // No number in a backward pass is a sum of more terms than this.
        let mut additions = 0;
        for node in &graph.nodes {
            additions += node.units * node.op.inputs().len().max(2);
            if let Op::Affine(affine) = &node.op {
                affine.terms.iter().for_each(|(input, _)| read_by_affine[*input] = true);
            }
        }
        let nodes = vec![Known::default(); graph.nodes.len()];
        Self {
            graph,
            nodes,
            rounding: gamma(additions),
            ball: Vec::new(),
            read_by_affine,
            sums: Sums::default(),
        }
    }

    pub fn of(&self, node: NodeId) -> &[Interval] {
        &self.nodes[node].ranges
    }

    /// An affine node's biases, which cancel in a difference.
    #[inline(always)]
    pub fn bias_weight(&self) -> f64 {
        if self.ball.is_empty() { 1.0 } else { 0.0 }
    }

    /// Gives a node ranges that are known otherwise. `None` if they are too large to be safe.
    pub fn assume(&mut self, id: NodeId, ranges: impl IntoIterator<Item = Interval>) -> Option<()> {
        self.nodes[id].ranges.clear();
        self.nodes[id].ranges.extend(ranges);
        self.settle(id)
    }

    /// Computes a node's ranges from its inputs' ranges. `None` if they are too large to be safe.
    pub fn propagate(&mut self, id: NodeId) -> Option<()> {
        let bias_weight = self.bias_weight();
        let (earlier, [own, ..]) = self.nodes.split_at_mut(id) else { unreachable!() };
        own.ranges.clear();
        match &self.graph.nodes[id].op {
            Op::Input => unreachable!("the input's ranges are given"),
            Op::Affine(affine) => self.sums.enclose(affine, bias_weight, earlier, own),
            op @ (Op::Activation(input, _) | Op::Max(input, _)) if !self.ball.is_empty() => {
                own.ranges.extend(quotients::ranges(
                    op,
                    &self.ball[*input],
                    &earlier[*input].ranges,
                ));
            }
            Op::Activation(input, Activation::Relu) => {
                own.ranges
                    .extend(earlier[*input].ranges.iter().map(|&z| Activation::Relu.image(z)));
            }
            Op::Activation(input, function) => {
                own.ranges.extend(earlier[*input].ranges.iter().map(|&z| function.image(z)));
            }
            Op::Max(input, windows) => own.ranges.extend(windows.iter().map(|window| {
                let members = window.iter().map(|&unit| earlier[*input].ranges[unit as usize]);
                members.reduce(Interval::max).expect("no window is empty")
            })),
        }
        self.settle(id)
    }

    fn settle(&mut self, id: NodeId) -> Option<()> {
        let own = &mut self.nodes[id];
        // Written so that a NaN fails.
        let safe = vectorised(
            #[inline(always)]
            || own.ranges.iter().fold(true, |safe, z| safe & (-HUGE <= z.lo) & (z.hi <= HUGE)),
        );
        if safe && self.read_by_affine[id] {
            vectorised(
                #[inline(always)]
                || own.summarise(),
            );
        }
        safe.then_some(())
    }

    /// Computes the lines around a nonlinear node, from its input's present ranges.
    pub fn relax(&mut self, id: NodeId) {
        let (earlier, [own, ..]) = self.nodes.split_at_mut(id) else { unreachable!() };
        own.lines.clear();
        let rounding = self.rounding;
        match &self.graph.nodes[id].op {
            Op::Input | Op::Affine(_) => {}
            op @ (Op::Activation(input, _) | Op::Max(input, _)) if !self.ball.is_empty() => {
                own.lines.extend(quotients::lines(
                    op,
                    &self.ball[*input],
                    &earlier[*input].ranges,
                    rounding,
                ));
            }
            Op::Activation(input, function) => {
                let units = earlier[*input].ranges.iter().zip(0..);
                own.lines.extend(
                    units.map(|(&z, unit)| relax::activation(*function, unit, z, rounding)),
                );
            }
            Op::Max(input, windows) => {
                let ranges = &earlier[*input].ranges;
                own.lines
                    .extend(windows.iter().map(|window| relax::maximum(window, ranges, rounding)));
            }
        }
    }
}

/// Buffers for the centre, radius and magnitude of an affine node.
#[derive(Default)]
struct Sums {
    totals: [Vec<f64>; 3],
    terms: Vec<Pick>,
    patch: Scratch<f64>,
}

impl Sums {
    fn enclose(&mut self, affine: &Affine, bias_weight: f64, earlier: &[Known], own: &mut Known) {
        for total in &mut self.totals {
            total.clear();
            total.resize(affine.bias.len(), 0.0);
        }
        for (input, map) in &affine.terms {
            self.add(map, &earlier[*input]);
        }
        // The centre and the radius each err by at most a sum's relative error times the
        // magnitude, and the real weights differ from the stored ones in the same proportion.
        let error = gamma(2 * affine.fan_in()) + 2.0 * affine.weight_error();
        let [centres, radii, magnitudes] = &self.totals;
        own.scales.clear();
        vectorised(
            #[inline(always)]
            || {
                own.scales
                    .extend(magnitudes.iter().zip(&affine.bias).map(|(m, b)| m + b.magnitude()));
                let units = centres.iter().zip(radii).zip(own.scales.iter().zip(&affine.bias));
                own.ranges.extend(units.map(|((centre, radius), (scale, bias))| {
                    let reach = radius + (error * scale + TINY);
                    Interval::new(
                        centre + bias_weight * bias.lo - reach,
                        centre + bias_weight * bias.hi + reach,
                    )
                }));
            },
        );
    }

    fn add(&mut self, map: &Linear, input: &Known) {
        match &map.form {
            Form::Patches(patches) => {
                let weights = patches.double(By::Place);
                let (lanes, channels) = (weights.lanes, patches.channels());
                let rows = [0, 1, 2].map(|row| Pick::new(row, row * lanes));
                for (position, runs) in patches.runs.iter().enumerate() {
                    self.terms.clear();
                    for run in runs {
                        self.terms.extend(input.live.among(run.input, run.len).iter().map(
                            |&unit| {
                                let unit = unit as usize;
                                Pick::new(3 * unit, (run.place + unit - run.input) * weights.stride)
                            },
                        ));
                    }
                    let (scalars, vectors) = (input.spreads.as_flattened(), &weights.entries);
                    let out = self.patch.zeroed(3 * lanes);
                    Product { rows: &rows, terms: &self.terms, scalars, vectors, lanes }
                        .add_spread_to(out);
                    for (total, sums) in self.totals.iter_mut().zip(out.chunks(lanes)) {
                        let total = &mut total[position * channels..][..channels];
                        total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
                    }
                }
            }
            Form::Sparse(rows) => {
                let [centres, radii, magnitudes] = &mut self.totals;
                for (unit, row) in rows.iter().enumerate() {
                    for &(source, weight) in row {
                        let [centre, radius, magnitude] = input.spreads[source as usize];
                        centres[unit] += weight * centre;
                        radii[unit] += weight.abs() * radius;
                        magnitudes[unit] += weight.abs() * magnitude;
                    }
                }
            }
        }
    }
}
