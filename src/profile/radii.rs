//! The scheduler for the 0-1 loss over Wasserstein balls.
//!
//! The adversary spends its budget on the examples whose errors are nearest, so only distances up
//! to the last one that it can afford matter. A pilot sample estimates that threshold, and no
//! example is examined beyond it.

use super::effort::QUICK_ATTACK;
use super::probe::Probe;
use super::{Side, Survey};
use crate::certify::Depth;
use crate::error::Result;
use crate::numerics::dual::Ball;
use crate::numerics::loss::Loss;
use crate::threat::MAX_RADIUS;

const PILOT: usize = 64;

impl Ball {
    /// The distance beyond which an error costs more than it gains, at this price.
    pub(super) fn threshold(&self, price: f64) -> f64 {
        (self.radius * price.powf(-1.0 / self.order)).min(self.label_cost)
    }
}

impl Survey<'_> {
    /// Brackets each example's distance to an error, as far as these balls depend on it.
    pub fn locate_errors(&mut self, balls: &[Ball]) -> Result<()> {
        if self.affine.is_some() || balls.is_empty() {
            return Ok(());
        }
        let first =
            2.0 * balls.iter().map(|ball| ball.radius.min(ball.label_cost)).fold(0.0, f64::max);
        let threshold = self.locate_among(self.n().div_ceil(PILOT), balls, first, 2.0)?;
        self.locate_among(1, balls, 1.15 * threshold, 1.4).map(drop)
    }

    /// Examines every `stride`-th example up to `limit`, which grows until it is past the
    /// threshold. Returns the threshold.
    fn locate_among(
        &mut self,
        stride: usize,
        balls: &[Ball],
        mut limit: f64,
        growth: f64,
    ) -> Result<f64> {
        let n = self.n();
        for _ in 0..40 {
            let unfinished = |i: usize, case: &super::Case| {
                let beyond = case.profile.attacked.unwrap_or(case.profile.reach.0) > case.located;
                i < n && i.is_multiple_of(stride) && beyond
            };
            let due =
                |i, case: &super::Case| (unfinished(i, case) && case.located < limit).then_some(());
            self.sweep("distances to errors", due, |probe, ()| probe.locate(limit))?;
            let tracer = self.tracer(&Loss::ZeroOne);
            let cases = self.own_cases().iter().step_by(stride);
            let curves: Vec<_> = cases.map(|case| tracer.own(&case.profile, true)).collect();
            let threshold = balls.iter().map(|ball| {
                let found = ball.worst_case(&curves);
                let price = match self.terms.side {
                    Side::Lower => found.last_gain,
                    Side::Upper => found.price,
                    Side::Both => found.price.min(found.last_gain),
                };
                ball.threshold(price)
            });
            let threshold = threshold.fold(0.0, f64::max);
            if threshold < 0.999 * limit
                || self.terms.clock.expired()
                || !self.cases.iter().enumerate().any(|(i, case)| unfinished(i, case))
            {
                return Ok(threshold.min(limit));
            }
            limit = (limit * growth).min(MAX_RADIUS);
        }
        Ok(limit)
    }
}

impl Probe<'_, '_> {
    /// Brackets the distance to the nearest error, if that is below `limit`.
    fn locate(&mut self, limit: f64) {
        self.mark_located(limit);
        let limit = limit.min(self.profile().reach.0);
        let effort = self.terms.effort;
        let tolerance = effort.pick([0.04, 0.015, 0.004]);
        let open = |probe: &Self| {
            let (safe, error) =
                (probe.profile().certified.unwrap_or(0.0), probe.profile().attacked);
            let radius = error.map_or(limit, |error| limit.min(error * (1.0 - tolerance)));
            (radius > safe).then_some(radius)
        };
        if self.certifies() && open(self) == Some(limit) {
            self.certify(limit, Depth::Intervals);
        }
        if self.attacks()
            && let Some(radius) = open(self)
            && self.attack(radius, QUICK_ATTACK)
        {
            self.approach(4);
        }
        for _ in 0..effort.pick([0, 2, 4]) {
            match open(self) {
                Some(radius) if self.attacks() && self.attack(radius, effort.closer_attack()) => {
                    self.approach(4)
                }
                _ => break,
            }
        }
        if self.certifies()
            && let Some(radius) = open(self)
        {
            self.certify_farthest(
                radius,
                if radius == limit { limit } else { 0.8 * radius },
                tolerance,
            );
        }
    }

    /// Looks for the radius at which a relaxation just certifies itself. Each try reports the
    /// radius that it would certify, and the answer lies between the two, so secants find it fast.
    fn certify_farthest(&mut self, mut failing: f64, first: f64, tolerance: f64) {
        let safe = |probe: &Self| probe.profile().certified.unwrap_or(0.0);
        let mut radius = if first > safe(self) { first } else { 0.5 * (safe(self) + failing) };
        let mut last: Option<(f64, f64)> = None;
        for _ in 0..self.terms.effort.pick([4, 7, 12]) {
            let excess = self.certify_thriftily(radius) - radius;
            if self.is_hopeless(radius) && radius > 4.0 * safe(self) {
                (failing, radius) = (radius, 0.25 * radius);
                continue;
            }
            if safe(self) < radius {
                failing = radius;
            }
            let width = failing - safe(self);
            if width <= tolerance * failing || (0.0..=2.0 * tolerance * radius).contains(&excess) {
                break;
            }
            let step = last.map_or(0.4 * excess, |(before, then)| {
                excess * (radius - before) / (then - excess)
            });
            last = Some((radius, excess));
            let next = if step.is_finite() { radius + step } else { failing - 0.5 * width };
            radius = (next * (1.0 - 0.3 * tolerance))
                .clamp(safe(self) + 0.1 * width, failing - 0.1 * width);
        }
    }
}
