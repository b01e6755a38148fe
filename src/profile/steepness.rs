//! The scheduler for λ⁺, the steepest rise of the loss from any example.
//!
//! λ⁺ is a maximum, so an example needs no more work once it is proven to be little steeper than
//! the steepest witness so far. Examples go in growing batches, and each batch starts from the best
//! witness of those before it.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::curves::Tracer;
use super::effort::QUICK_ATTACK;
use super::probe::Probe;
use super::refine::{LINEAR_TOLERANCE, next_radius};
use super::{Case, Keep, Profile, Side, Survey};
use crate::bracket::Lower;
use crate::certify::Depth;
use crate::error::Result;
use crate::numerics::curve::LossCurve;
use crate::numerics::dual::Ball;
use crate::numerics::lambda::{LABEL_COST, last_steeper, steepest_possible, steepest_witness};
use crate::numerics::loss::MarginLoss;
use crate::rounding::Interval;
use crate::threat::MAX_RADIUS;

/// The loss along one case: under the example's own label, or under another from the loss `base`.
#[derive(Clone, Copy)]
struct Rise<'t> {
    tracer: &'t Tracer<'t>,
    base: Option<Interval>,
}

/// The point to which the loss is known to rise most steeply.
pub(crate) struct Steepest {
    pub slope: Lower,
    /// The example that it rises from, by its place in the sample.
    pub example: usize,
    pub label: usize,
    pub distance: f64,
    pub point: Vec<f32>,
}

/// What the earlier batches have shown.
#[derive(Clone, Copy)]
struct Goal {
    /// Their steepest witness.
    steepest: f64,
    /// A case that is proven no steeper than this needs no more work.
    allowed: f64,
    tolerance: f64,
}

impl Rise<'_> {
    fn curve(&self, profile: &Profile) -> LossCurve {
        let Some(clean) = self.base else { return self.tracer.own(profile, true) };
        let mut curve = LossCurve { clean, ..LossCurve::default() };
        self.tracer.add(&mut curve, profile, 1);
        curve
    }
}

impl Survey<'_> {
    /// Brackets λ⁺, and returns the witness of its lower end.
    pub fn bound_steepness(&mut self, loss: &dyn MarginLoss) -> Result<Steepest> {
        if !loss.saturates() {
            self.add_other_labels()?;
        }
        let (tracer, n) = (self.tracer(loss), self.n());
        let clean: Vec<_> =
            self.own_cases().iter().map(|case| tracer.clean(&case.profile)).collect();
        let rise = |i: usize, case: &Case| Rise {
            tracer: &tracer,
            base: (i >= n).then(|| clean[case.example]),
        };
        // The steepest rise that a case shows, and the steepest that it may have.
        let steepness = |i: usize, case: &Case| {
            let curve = rise(i, case).curve(&case.profile);
            (steepest_witness(&curve).0.0, steepest_possible(&curve).0)
        };
        let tolerance = if self.affine.is_some() {
            LINEAR_TOLERANCE
        } else {
            self.terms.effort.pick([0.6, 0.25, 0.1])
        };

        let known: Vec<_> =
            self.cases.par_iter().enumerate().map(|(i, case)| steepness(i, case)).collect();
        let slopes = known.iter().map(|known| known.0).enumerate();
        let (mut best, mut steepest) =
            slopes.fold((0, 0.0), |best, new| if new.1 > best.1 { new } else { best });
        // The cases that may be steepest go first, and among equals those near the boundary.
        let mut order: Vec<_> =
            (0..known.len()).filter(|&i| known[i].1 > steepest * (1.0 + tolerance)).collect();
        order.par_sort_by_cached_key(|&i| {
            (Reverse(known[i].1.to_bits()), self.cases[i].profile.clean.magnitude().to_bits())
        });
        let mut rank = vec![usize::MAX; known.len()];
        order.iter().enumerate().for_each(|(place, &i)| rank[i] = place);

        let before = std::mem::replace(&mut self.terms.keep, Keep::All);
        let (mut conceded, mut batch) = (0.0f64, 0..0);
        // How far a loose upper end may excuse later cases. Past that they may hold a better witness.
        let leeway = match self.affine {
            Some(_) if self.terms.side != Side::Both => f64::MAX,
            _ => 1.0 + (4.0 * tolerance).max(1e-3),
        };
        while batch.end < order.len() && !self.terms.clock.expired() {
            let most = if self.affine.is_some() { usize::MAX } else { 2048 };
            batch = batch.end..order.len().min(batch.end + (3 * batch.end).clamp(16, most));
            let goal =
                Goal { steepest, allowed: conceded.max(steepest * (1.0 + tolerance)), tolerance };
            let wanted = |i: usize, case: &Case| {
                (batch.contains(&rank[i]) && known[i].1 > goal.allowed).then(|| rise(i, case))
            };
            self.sweep("λ⁺", wanted, |probe, rise| probe.flatten(rise, goal))?;
            for &i in &order[batch.clone()] {
                let case = &mut self.cases[i];
                if !case.probed.is_empty() {
                    let (slope, possible) = steepness(i, case);
                    if slope >= steepest {
                        (best, steepest) = (i, slope);
                    } else {
                        case.witnesses = Vec::new()
                    }
                    // The upper end is a maximum too, so no later example needs to beat this one.
                    conceded = conceded.max(possible.min(steepest.max(1e-9) * leeway));
                }
            }
        }
        self.terms.keep = before;

        let case = &self.cases[best];
        let curve = rise(best, case).curve(&case.profile);
        let (slope, place) = steepest_witness(&curve);
        let (example, attained) =
            (case.example, curve.below.get(place).copied().unwrap_or_default());
        let label = if best < n && attained.branch != 0 { case.rival } else { case.profile.label };
        let point = self.point_of(case, attained.distance, loss)?;
        Ok(Steepest { slope, example, label, distance: attained.distance, point })
    }
}

impl Probe<'_, '_> {
    /// Works until the case is proven to be no steeper than the goal allows, or little steeper
    /// than its own witnesses, or until certificates fail.
    fn flatten(&mut self, rise: Rise, goal: Goal) {
        let (mut allowed, mut last) = (goal.allowed, f64::INFINITY);
        for _ in 0..60 {
            let curve = rise.curve(self.profile());
            allowed = allowed.max(steepest_witness(&curve).0.0.max(1e-9) * (1.0 + goal.tolerance));
            if steepest_possible(&curve).0 <= allowed {
                break;
            }
            if self.is_linear() {
                self.flatten_linear(rise, &curve, allowed);
                continue;
            }
            // Everything beyond this radius is proven, so the next certificate has to reach it.
            let radius = last_steeper(&curve, allowed);
            if !(radius > 0.0 && radius <= MAX_RADIUS) {
                break;
            }
            if radius > 0.9 * last {
                // Far from the radius that can be certified, larger steps spare costly failures.
                let scale = 1.0 / rise.tracer.loss.lipschitz().unwrap_or(1.0);
                let hopeless = self.profile().margin(last).lo < -10.0 * scale;
                allowed *= 1.0 + goal.tolerance * if hopeless { 0.6 } else { 0.2 };
                continue;
            }
            // A ball so small that rounding decides its ratio would show nothing.
            let radius = radius.max(1e-4 / allowed).min(last);
            self.flatten_network(rise, radius * 1.001, allowed, goal.steepest);
            last = radius;
            if self.is_hopeless(radius * 1.001) {
                allowed *= 10.0;
            }
        }
    }

    fn flatten_linear(&mut self, rise: Rise, curve: &LossCurve, allowed: f64) {
        let response =
            Ball { radius: 1.0, order: 1.0, label_cost: LABEL_COST }.respond(curve, allowed);
        let radius = next_radius(self.case(), curve, &response, 1.0 / allowed.max(1.0));
        self.measure(radius, rise.tracer.loss);
        if self.certifies() && rise.base.is_none() {
            self.bound_slope(radius);
        }
    }

    fn flatten_network(&mut self, rise: Rise, radius: f64, allowed: f64, known: f64) {
        let steeper = |probe: &Self| steepest_possible(&rise.curve(probe.profile())).0 > allowed;
        self.mark(radius);
        // After a hopeless radius the next ones are chosen for a certificate, not for a witness.
        let only_certify = self.is_hopeless(f64::MAX);
        if self.certifies() && steeper(self) {
            self.certify(radius, Depth::Intervals);
        }
        if self.certifies() && steeper(self) {
            self.certify_thriftily(radius);
        }
        // A Lipschitz bound is no better than the planes at the edge of its ball.
        let edge = rise.curve(self.profile());
        if self.certifies()
            && rise.base.is_none()
            && steeper(self)
            && last_steeper(&edge, allowed) < 0.9 * radius
        {
            self.bound_slope(radius);
        }
        // The steepest rise may be over a shorter step, so a promising example gets those too.
        for shrink in [1.0, 0.4, 0.15, 0.05].into_iter().filter(|_| !only_certify) {
            let curve = rise.curve(self.profile());
            let promising = shrink == 1.0 || steepest_witness(&curve).0.0 > 0.7 * known;
            if self.attacks() && promising && steepest_possible(&curve).0 > known {
                self.descend(radius * shrink, rise.tracer.loss.saturates(), QUICK_ATTACK);
            }
        }
    }
}
