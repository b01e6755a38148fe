//! Builds a problem layer by layer, narrowing each layer's ranges by the rows before it.

use super::Meter;
use super::expand::{Expander, Mix};
use super::lanes::LANES;
use super::problem::{Form, Objective, Problem};
use super::region::Region;
use super::shape::{Rewritten, rewrite};
use crate::certify::{Certifier, narrow};
use crate::model::Activation;
use crate::model::graph::{NodeId, Op};
use crate::model::linear::Lists;
use crate::rounding::Interval;
use crate::threat::Neighbourhood;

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
        let narrowed =
            certifier.solver.narrow(&self.problem, function, &forms, &mut ranges, &mut self.meter);
        narrowed.map_err(|needed| self.needed = needed).ok()?;
        open.iter().zip(ranges).for_each(|(&i, range)| arguments[i].range = range);

        let mut forms = open.into_iter().zip(forms).peekable();
        let (mut rows, mut shapes, mut mixes) = (Vec::new(), Vec::new(), Vec::new());
        for (i, argument) in arguments.iter().enumerate() {
            let Rewritten { slope, offset, bend } = rewrite(function, argument.range);
            let mut line = Mix { offset, ..Mix::default() };
            let form = forms.next_if(|form| form.0 == i);
            if let Some(bend) = bend {
                line.variables.push(((self.problem.variables() + rows.len()) as u32, bend.height));
                rows.push(form?.1.scaled(bend.factor)?);
                shapes.push(bend.shape);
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

    /// The gap from `label` to each class, which comes with a known lower bound. There are none if
    /// one of them does not fit.
    pub fn gaps(
        &mut self,
        certifier: &mut Certifier,
        label: usize,
        classes: &[(usize, f64)],
    ) -> Option<Vec<Objective>> {
        let mixes =
            classes.iter().map(|&(class, _)| Mix::unit(label).plus(Mix::unit(class).times(-1.0)));
        let forms = self.forms(certifier, certifier.ranges.graph.output(), mixes)?;
        let gap = |(form, &(_, known)): (Form, _)| Objective::new(&self.problem, form, known);
        forms.into_iter().zip(classes).map(gap).collect()
    }
}
