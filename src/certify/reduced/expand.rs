//! Units of the graph, written out as forms in a problem's variables.
//!
//! This is a backward pass in which each nonlinear unit has been replaced by an identity, not by
//! an inequality. Rounding is paid for as in any backward pass, but to both sides.

use smallvec::SmallVec;

use super::lanes::{LANES, Lanes};
use super::problem::{Form, Problem};
use crate::certify::backward::{Backward, through_linear};
use crate::certify::ranges::Ranges;
use crate::model::graph::{Graph, NodeId, Op};
use crate::rounding::{Interval, TINY};

/// `Σ slope · (a unit of some node) + Σ height · variable + (a number in offset)`.
#[derive(Clone, Debug, Default)]
pub(super) struct Mix {
    pub units: SmallVec<[(u32, f64); 1]>,
    pub variables: SmallVec<[(u32, f64); 1]>,
    pub offset: Interval,
}

impl Mix {
    pub fn unit(unit: usize) -> Self {
        Self { units: [(unit as u32, 1.0)].into(), ..Self::default() }
    }

    /// The same, times `factor`. The products are rounded, which [`padded`](Self::padded) pays for.
    pub fn times(mut self, factor: f64) -> Self {
        for terms in [&mut self.units, &mut self.variables] {
            terms.iter_mut().for_each(|term| term.1 *= factor);
            terms.retain(|term| term.1 != 0.0);
        }
        Self { offset: self.offset * factor, ..self }
    }

    /// The sum of two mixes. It is rounded where they share a term.
    pub fn plus(mut self, other: Self) -> Self {
        for (own, added) in [(&mut self.units, other.units), (&mut self.variables, other.variables)]
        {
            for (index, weight) in added {
                match own.iter_mut().find(|term| term.0 == index) {
                    Some(term) => term.1 += weight,
                    None => own.push((index, weight)),
                }
            }
        }
        Self { offset: self.offset + other.offset, ..self }
    }

    /// With the offset widened by the relative error `rounding` of every term.
    pub fn padded(self, ranges: &[Interval], rounding: f64) -> Self {
        let units =
            self.units.iter().map(|&(unit, slope)| slope.abs() * ranges[unit as usize].magnitude());
        let heights = self.variables.iter().map(|term| term.1.abs());
        let slack = rounding * (units.chain(heights).sum::<f64>() + self.offset.magnitude()) + TINY;
        Self { offset: Interval::new(self.offset.lo - slack, self.offset.hi + slack), ..self }
    }
}

/// The constants of a pass: a centre, and how far the real one may be from it.
#[derive(Default)]
struct Constants {
    centre: Lanes<f64>,
    error: Lanes<f64>,
}

impl Constants {
    #[inline(always)]
    fn add(&mut self, coefficients: Lanes<f64>, value: Interval, slack: f64) {
        let middle = 0.5 * (value.lo + value.hi);
        self.centre += coefficients * middle;
        self.error += coefficients.abs() * ((value.hi - middle).max(middle - value.lo) + slack);
    }
}

/// What a pass reads.
pub(super) struct Expander<'e> {
    pub ranges: &'e Ranges<'e>,
    pub problem: &'e Problem<'e>,
    /// For each nonlinear node, its units as padded mixes of its input's units.
    pub rewritten: &'e [Vec<Mix>],
}

impl Expander<'_> {
    /// The forms of at most [`LANES`] padded mixes of the units of `start`.
    pub fn forms(&self, backward: &mut Backward, start: NodeId, mixes: &[Mix]) -> Vec<Form> {
        let (mut constants, mut terms) = (Constants::default(), Vec::new());
        backward.prepare(start);
        let mut rows = backward.blocks[start].open::<LANES>(self.ranges.graph.nodes[start].units);
        for (lane, mix) in mixes.iter().enumerate() {
            let mut only = Lanes::all(0.0);
            only.0[lane] = 1.0;
            mix.units.iter().for_each(|&(unit, slope)| rows.reach(unit as usize)[lane] = slope);
            terms.extend(mix.variables.iter().map(|&(variable, height)| (variable, only * height)));
            constants.add(only, mix.offset, 0.0);
        }
        for id in (Graph::INPUT..=start).rev() {
            if backward.blocks[id].pending {
                backward.leave(
                    self.ranges.graph,
                    id,
                    #[inline(always)]
                    |pass| self.step(pass, id, &mut constants, &mut terms),
                );
            }
        }
        let mut order: Vec<_> = terms.iter().collect();
        order.sort_by_key(|term| term.0);
        let form = |lane: usize| {
            let own = order.iter().map(|(variable, weights)| (*variable, weights.0[lane]));
            let (variables, weights) = own.filter(|term| term.1 != 0.0).unzip();
            let error = constants.error.0[lane] * (1.0 + self.ranges.rounding) + TINY;
            Form { variables, weights, centre: constants.centre.0[lane], error }
        };
        (0..mixes.len()).map(form).collect()
    }

    /// Moves the coefficients of node `id` to its inputs and to variables.
    #[inline(always)]
    fn step(
        &self,
        backward: &mut Backward,
        id: NodeId,
        constants: &mut Constants,
        terms: &mut Vec<(u32, Lanes<f64>)>,
    ) {
        let Backward { blocks, units, picks, .. } = backward;
        let (earlier, [own, ..]) = blocks.split_at_mut(id) else { unreachable!() };
        let (own, ranges) = (own.rows::<LANES>(), self.ranges);
        match &ranges.graph.nodes[id].op {
            Op::Input => {
                for &unit in &*units {
                    let (axis, row) = (self.problem.region.axes[unit], Lanes(own[unit]));
                    constants.add(
                        row,
                        axis.origin.into(),
                        ranges.rounding * (axis.origin.abs() + axis.stretch),
                    );
                    terms.push((unit as u32, row * axis.stretch));
                }
            }
            Op::Affine(affine) => {
                let error = ranges.rounding + 2.0 * affine.weight_error();
                for &unit in &*units {
                    constants.add(
                        Lanes(own[unit]),
                        affine.bias[unit],
                        error * ranges.nodes[id].scales[unit] + TINY,
                    );
                }
                for (input, map) in &affine.terms {
                    let source = &ranges.nodes[*input];
                    through_linear(
                        map,
                        own,
                        units,
                        source,
                        earlier[*input].open(source.ranges.len()),
                        picks,
                    );
                }
            }
            Op::Activation(input, _) | Op::Max(input, _) => {
                let mut target = earlier[*input].open::<LANES>(ranges.graph.nodes[*input].units);
                for &unit in &*units {
                    let (mix, row) = (&self.rewritten[id][unit], Lanes(own[unit]));
                    constants.add(row, mix.offset, 0.0);
                    for &(source, slope) in &mix.units {
                        let sum = target.reach(source as usize);
                        *sum = (Lanes(*sum) + row * slope).0;
                    }
                    for &(variable, height) in &mix.variables {
                        terms.push((variable, row * height));
                    }
                }
            }
        }
    }
}
