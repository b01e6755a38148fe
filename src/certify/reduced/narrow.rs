//! Narrows the ranges of one layer's units by the rows before it.
//!
//! In a deep network this matters more than anything done at the output, since a loose range
//! loosens every later one.

use super::branch::Tree;
use super::lanes::LANES;
use super::problem::{Form, Objective, Problem};
use super::{Meter, PROOF_STEPS, Solver};
use crate::certify::narrow;
use crate::model::Activation;
use crate::rounding::Interval;

/// The fewest and the most steps of ascent for one end of a range.
const STEPS: (f64, f64) = (4.0, 16.0);

/// The share of the work left that one layer's ascent, or its branching, should take.
const LAYER_SHARE: f64 = 0.08;

/// A range is left as it is if the rows' variables make up less of its width than this.
const WORTH_NARROWING: f64 = 0.01;

/// The fewest steps of ascent that make a tree for one end of a range worth growing.
const LEAST_TREE: f64 = 100.0;

pub(super) struct Narrower<'n, 'a> {
    pub problem: &'n Problem<'n>,
    pub solver: &'n mut Solver,
    pub meter: &'n mut Meter<'a>,
    /// What reads the units. A range on which it is linear needs no more work.
    pub function: Activation,
}

impl Narrower<'_, '_> {
    /// Narrows the range of each form. If the work left is too little, returns what is needed.
    pub fn narrow(mut self, forms: &[Form], ranges: &mut [Interval]) -> Result<(), f64> {
        let problem = self.problem;
        let mut units = Vec::new();
        for (unit, (form, range)) in forms.iter().zip(&mut *ranges).enumerate() {
            narrow(range, form.range());
            let hidden =
                form.split(problem.features()).1.iter().map(|weight| weight.abs()).sum::<f64>();
            if hidden > WORTH_NARROWING * (range.hi - range.lo)
                && !self.function.is_linear_on(*range)
            {
                units.push(unit);
            }
        }
        let cones = units
            .chunks(LANES)
            .map(|units| problem.cone(units.iter().map(|&unit| &forms[unit])).cost);
        let step_cost = 2.0 * cones.sum::<f64>();
        let least = self.meter.spent + (STEPS.0 + PROOF_STEPS as f64) * step_cost;
        if !units.is_empty() && least > self.meter.allowed {
            return Err(2.0 * least);
        }
        let steps = (self.share() / step_cost).clamp(STEPS.0, STEPS.1) as usize;
        self.each_end(forms, ranges, &units, LANES, |own, objectives| {
            own.solver.batch.cone =
                problem.cone(objectives.iter().map(|objective| &objective.form));
            own.solver.solve_afresh(problem, objectives, steps, own.meter)
        });

        units.retain(|&unit| !self.function.is_linear_on(ranges[unit]));
        let allowed = self.share() / units.len() as f64;
        if std::env::var("NT").is_err() && /*DBG*/ allowed > LEAST_TREE * self.solver.batch.cone.cost
        {
            self.each_end(forms, ranges, &units, 1, |own, objectives| {
                let mut meter = Meter { spent: 0.0, allowed, clock: own.meter.clock };
                let mut tree = Tree::new(problem, own.solver, objectives, 0.0, &mut meter);
                tree.grow(&mut meter, &mut |_, _| false);
                own.meter.spent += meter.spent;
                tree.bounds()
            });
        }
        Ok(())
    }

    fn share(&self) -> f64 {
        LAYER_SHARE * (self.meter.allowed - self.meter.spent)
    }

    /// Has `solve` bound the ends of the units' ranges, `together` at a time. The end that is
    /// nearer to zero goes first, since it often settles a kink and spares the other.
    fn each_end(
        &mut self,
        forms: &[Form],
        ranges: &mut [Interval],
        units: &[usize],
        together: usize,
        solve: impl Fn(&mut Self, &[Objective]) -> Vec<f64>,
    ) {
        let mut ends: Vec<_> =
            units.iter().map(|&unit| (unit, ranges[unit].middle() > 0.0)).collect();
        for _ in 0..2 {
            for ends in ends.chunks(together) {
                let objective = |&(unit, lower): &(usize, bool)| {
                    let (form, range) = (forms[unit].clone(), ranges[unit]);
                    let (form, known) =
                        if lower { (form, range.lo) } else { (form.negated(), -range.hi) };
                    Some(((unit, lower), Objective::new(self.problem, form, known)?))
                };
                if self.meter.clock.expired() {
                    return;
                }
                let (ends, objectives): (Vec<_>, Vec<_>) =
                    ends.iter().filter_map(objective).unzip();
                for ((unit, lower), bound) in ends.into_iter().zip(solve(self, &objectives)) {
                    let found = Interval::new(bound, f64::INFINITY);
                    narrow(&mut ranges[unit], if lower { found } else { -found });
                }
            }
            ends.retain(|end| !self.function.is_linear_on(ranges[end.0]));
            ends.iter_mut().for_each(|end| end.1 = !end.1);
        }
    }
}
