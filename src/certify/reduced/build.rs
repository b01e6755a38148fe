//! Builds a problem layer by layer, narrowing each layer's ranges by the rows before it.

use super::ascent::Schedule;
use super::branch::Gap;
use super::expand::{Expander, Mix};
use super::lanes::LANES;
use super::problem::{Form, Problem};
use super::region::Region;
use super::shape::{Rewritten, normaliser, rewrite};
use super::{Meter, PROOF_STEPS};
use crate::certify::{Certifier, narrow};
use crate::model::Activation;
use crate::model::graph::{NodeId, Op};
use crate::model::linear::Lists;
use crate::rounding::{Interval, down};
use crate::threat::Neighbourhood;

/// The fewest and the most steps of ascent for the range of a hidden unit.
const STEPS: (f64, f64) = (4.0, 16.0);

/// The share of the work left that one layer's ranges should take.
const LAYER_SHARE: f64 = 0.08;

/// A range is left as it is if the rows' variables make up less of its width than this.
const WORTH_NARROWING: f64 = 0.01;

pub(super) struct Builder<'a> {
    pub problem: Problem<'a>,
    pub meter: Meter<'a>,
    /// If building stops: the work that would get further, or ∞.
    pub needed: f64,
    /// For each nonlinear node so far, its units as padded mixes of its input's units.
    rewritten: Vec<Vec<Mix>>,
}

/// The argument of one nonlinear function.
struct Argument {
    /// A mix of the units of the layer's input.
    mix: Mix,
    range: Interval,
}

impl<'a> Builder<'a> {
    pub fn new<'c: 'a>(
        certifier: &Certifier<'c>,
        near: &'a Neighbourhood<'a>,
        radius: f64,
        work: f64,
    ) -> Self {
        Self {
            problem: Problem::new(Region::new(near, radius)),
            meter: Meter { spent: 0.0, allowed: work, clock: certifier.clock },
            needed: f64::INFINITY,
            rewritten: vec![Vec::new(); certifier.ranges.graph.nodes.len()],
        }
    }

    /// Takes in a node whose input has its ranges. `None` if the problem grows too large, or its
    /// ranges would cost more than the work allows.
    pub fn add_node(&mut self, certifier: &mut Certifier, id: NodeId) -> Option<()> {
        self.rewritten[id] = match &certifier.ranges.graph.nodes[id].op {
            Op::Input | Op::Affine(_) => return Some(()),
            &Op::Activation(input, function) => {
                let ranges = certifier.ranges.of(input).iter().enumerate();
                let mut arguments: Vec<_> =
                    ranges.map(|(unit, &range)| Argument { mix: Mix::unit(unit), range }).collect();
                let mixes = self.add_layer(certifier, input, function, &mut arguments)?;
                for (range, argument) in
                    certifier.ranges.nodes[input].ranges.iter_mut().zip(arguments)
                {
                    narrow(range, argument.range);
                }
                mixes
            }
            Op::Max(input, windows) => self.add_maxima(certifier, *input, windows)?,
        };
        Some(())
    }

    /// A maximum is a chain of max(a, b) = a + ReLU(b − a), over the members that can be largest.
    fn add_maxima(
        &mut self,
        certifier: &mut Certifier,
        input: NodeId,
        windows: &Lists<u32>,
    ) -> Option<Vec<Mix>> {
        let (ranges, rounding) = (certifier.ranges.of(input).to_vec(), certifier.ranges.rounding);
        let contenders = windows.iter().map(|window| {
            let mut members: Vec<_> = window.iter().map(|&unit| unit as usize).collect();
            members.sort_by(|&a, &b| ranges[b].lo.total_cmp(&ranges[a].lo).then(a.cmp(&b)));
            members.dedup();
            let first = members[0];
            members.retain(|&unit| unit == first || ranges[unit].hi > ranges[first].lo);
            members
        });
        let contenders: Lists<_> = contenders.collect();
        let mut maxima: Vec<_> = contenders
            .iter()
            .map(|members| Argument { mix: Mix::unit(members[0]), range: ranges[members[0]] })
            .collect();
        for turn in 1..contenders.longest() {
            let members: Vec<_> = contenders
                .iter()
                .enumerate()
                .filter_map(|(window, members)| Some((window, *members.get(turn)?)))
                .collect();
            let lead = |&(window, member): &(usize, usize)| Argument {
                mix: maxima[window].mix.clone().times(-1.0).plus(Mix::unit(member)),
                range: ranges[member] - maxima[window].range,
            };
            let mut leads: Vec<_> = members.iter().map(lead).collect();
            let rises = self.add_layer(certifier, input, Activation::Relu, &mut leads)?;
            for (&(window, member), rise) in members.iter().zip(rises) {
                let Argument { mix, range } = &mut maxima[window];
                *mix = std::mem::take(mix).plus(rise).padded(&ranges, rounding);
                *range = range.max(ranges[member]);
            }
        }
        Some(maxima.into_iter().map(|maximum| maximum.mix.padded(&ranges, rounding)).collect())
    }

    /// Narrows the arguments' ranges, and returns `function` of each as a padded mix.
    fn add_layer(
        &mut self,
        certifier: &mut Certifier,
        input: NodeId,
        function: Activation,
        arguments: &mut [Argument],
    ) -> Option<Vec<Mix>> {
        let open: Vec<_> =
            (0..arguments.len()).filter(|&i| !function.is_linear_on(arguments[i].range)).collect();
        let forms = self.forms(certifier, input, open.iter().map(|&i| arguments[i].mix.clone()))?;
        let mut ranges: Vec<_> = open.iter().map(|&i| arguments[i].range).collect();
        self.narrow(certifier, function, &forms, &mut ranges)?;
        open.iter().zip(ranges).for_each(|(&i, range)| arguments[i].range = range);

        let mut forms = open.into_iter().zip(forms).peekable();
        let (mut rows, mut shapes, mut mixes) = (Vec::new(), Vec::new(), Vec::new());
        for (i, argument) in arguments.iter().enumerate() {
            let Rewritten { slope, offset, bend } = rewrite(function, argument.range);
            let mut line = Mix { offset, ..Mix::default() };
            match (bend, forms.next_if(|form| form.0 == i)) {
                (None, _) => {}
                (Some(bend), form) => {
                    line.variables
                        .push(((self.problem.variables() + rows.len()) as u32, bend.height));
                    rows.push(form?.1.scaled(bend.factor)?);
                    shapes.push(bend.shape);
                }
            }
            let mix = argument.mix.clone().times(slope).plus(line);
            mixes.push(mix.padded(certifier.ranges.of(input), certifier.ranges.rounding));
        }
        self.problem.add_layer(&rows, shapes)?;
        Some(mixes)
    }

    fn forms(
        &mut self,
        certifier: &mut Certifier,
        node: NodeId,
        mixes: impl Iterator<Item = Mix>,
    ) -> Option<Vec<Form>> {
        let Certifier { ranges, backward, .. } = certifier;
        let mixes: Vec<_> = mixes.map(|mix| mix.padded(ranges.of(node), ranges.rounding)).collect();
        let expander = Expander { ranges, problem: &self.problem, rewritten: &self.rewritten };
        let (mut forms, mut weights) = (Vec::new(), 0);
        for mixes in mixes.chunks(LANES) {
            (self.problem.has_room(mixes.len(), weights) && !self.meter.clock.expired())
                .then_some(())?;
            let more = expander.forms(backward, node, mixes);
            weights += more.iter().map(|form| form.weights.len()).sum::<usize>();
            forms.extend(more);
        }
        self.meter.spent += 20.0 * weights as f64;
        Some(forms)
    }

    /// Narrows each range by the dual of its form. The end that is nearer to zero goes first, since
    /// it often settles a kink and spares the other.
    fn narrow(
        &mut self,
        certifier: &mut Certifier,
        function: Activation,
        forms: &[Form],
        ranges: &mut [Interval],
    ) -> Option<()> {
        let (problem, solver, meter) = (&self.problem, &mut certifier.solver, &mut self.meter);
        let mut sides = Vec::new();
        for (i, (form, range)) in forms.iter().zip(&mut *ranges).enumerate() {
            narrow(range, form.range());
            let hidden: f64 =
                form.split(problem.features()).1.iter().map(|weight| weight.abs()).sum();
            let factor = normaliser(range.hi - range.lo);
            if hidden > WORTH_NARROWING * (range.hi - range.lo)
                && let Some(form) = form.clone().scaled(factor)
            {
                sides.push((i, form, factor, if range.middle() > 0.0 { 1.0 } else { -1.0 }));
            }
        }
        sides.retain(|side| !function.is_linear_on(ranges[side.0]));
        let cone =
            |sides: &[(usize, Form, f64, f64)]| problem.cone(sides.iter().map(|side| &side.1));
        let step_cost = 2.0 * sides.chunks(LANES).map(|sides| cone(sides).cost).sum::<f64>();
        let least = meter.spent + (STEPS.0 + PROOF_STEPS as f64) * step_cost;
        if least > meter.allowed {
            self.needed = 2.0 * least;
            return None;
        }
        let steps =
            (LAYER_SHARE * (meter.allowed - meter.spent) / step_cost).clamp(STEPS.0, STEPS.1);
        let schedule = Schedule { steps: steps as usize, ..Schedule::COLD };
        for _ in 0..2 {
            for sides in sides.chunks(LANES).take_while(|_| !certifier.clock.expired()) {
                solver.batch.cone = cone(sides);
                solver.batch.clear(problem);
                sides
                    .iter()
                    .enumerate()
                    .for_each(|(lane, side)| solver.batch.set(lane, &side.1, side.3));
                solver.ascent.reset(problem, &solver.batch);
                for (&(i, _, factor, sign), bound) in
                    sides.iter().zip(solver.solve(problem, schedule, meter))
                {
                    let found = Interval::new(down::div(bound, factor), f64::INFINITY);
                    narrow(&mut ranges[i], if sign > 0.0 { found } else { -found });
                }
            }
            sides.retain(|side| !function.is_linear_on(ranges[side.0]));
            sides.iter_mut().for_each(|side| side.3 = -side.3);
        }
        Some(())
    }

    /// The gap from `label` to each class, of which a lower bound is `known`. There are none if
    /// one of them does not fit.
    pub fn gaps(
        &mut self,
        certifier: &mut Certifier,
        label: usize,
        classes: &[(usize, f64)],
    ) -> Option<Vec<Gap>> {
        let mixes =
            classes.iter().map(|&(class, _)| Mix::unit(label).plus(Mix::unit(class).times(-1.0)));
        let forms = self.forms(certifier, certifier.ranges.graph.output(), mixes)?;
        let gap = |(form, &(class, known)): (Form, _)| {
            let factor = normaliser(self.problem.region.spread(&form) + form.error);
            Some(Gap { class, form: form.scaled(factor)?, factor, known })
        };
        forms.into_iter().zip(classes).map(gap).collect()
    }
}
