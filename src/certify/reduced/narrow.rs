//! Narrows the ranges of one layer's units by the rows before it.
//!
//! In a deep network this matters more than anything done at the output, since a loose range
//! loosens every later one.

use super::lanes::LANES;
use super::problem::{Form, Objective, Problem};
use super::{Meter, PROOF_STEPS, Solver};
use crate::certify::narrow;
use crate::model::Activation;
use crate::rounding::Interval;

/// The fewest and the most steps of ascent for one end of a range.
const STEPS: (f64, f64) = (6.0, 16.0);

/// The share of the work left that one layer should take.
const LAYER_SHARE: f64 = 0.02;

/// A range is left as it is if the rows' variables make up less of its width than this.
const WORTH_NARROWING: f64 = 0.01;

impl Solver {
    /// Narrows the range of each form, until `function` is linear on it. If the work left is too
    /// little, returns what is needed.
    pub(super) fn narrow(
        &mut self,
        problem: &Problem,
        function: Activation,
        forms: &[Form],
        ranges: &mut [Interval],
        meter: &mut Meter,
    ) -> Result<(), f64> {
        let mut units = Vec::new();
        for (unit, (form, range)) in forms.iter().zip(&mut *ranges).enumerate() {
            narrow(range, form.range());
            let hidden =
                form.split(problem.features()).1.iter().map(|weight| weight.abs()).sum::<f64>();
            if hidden > WORTH_NARROWING * (range.hi - range.lo) && !function.is_linear_on(*range) {
                units.push(unit);
            }
        }
        let cones = units
            .chunks(LANES)
            .map(|units| problem.cone(units.iter().map(|&unit| &forms[unit])).cost);
        let step_cost = 2.0 * cones.sum::<f64>();
        let least = meter.spent + (STEPS.0 + PROOF_STEPS as f64) * step_cost;
        if !units.is_empty() && least > meter.allowed {
            return Err(2.0 * least);
        }
        let share = LAYER_SHARE * (meter.allowed - meter.spent);
        let steps = (share / step_cost).clamp(STEPS.0, STEPS.1) as usize;

        // The end that is nearer to zero goes first, since it often settles a kink and spares the
        // other.
        let mut ends: Vec<_> =
            units.iter().map(|&unit| (unit, ranges[unit].middle() > 0.0)).collect();
        for _ in 0..2 {
            for ends in ends.chunks(LANES) {
                if meter.clock.expired() {
                    return Ok(());
                }
                let objective = |&(unit, lower): &(usize, bool)| {
                    let (form, range) = (forms[unit].clone(), ranges[unit]);
                    let (form, known) =
                        if lower { (form, range.lo) } else { (form.negated(), -range.hi) };
                    Some(((unit, lower), Objective::new(problem, form, known)?))
                };
                let (ends, objectives): (Vec<_>, Vec<_>) =
                    ends.iter().filter_map(objective).unzip();
                self.batch.cone = problem.cone(objectives.iter().map(|objective| &objective.form));
                for ((unit, lower), bound) in
                    ends.into_iter().zip(self.solve_afresh(problem, &objectives, steps, meter))
                {
                    let found = Interval::new(bound, f64::INFINITY);
                    narrow(&mut ranges[unit], if lower { found } else { -found });
                }
            }
            ends.retain(|end| !function.is_linear_on(ranges[end.0]));
            ends.iter_mut().for_each(|end| end.1 = !end.1);
        }
        Ok(())
    }
}
