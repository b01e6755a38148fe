//! Linear functions over the part of the domain that lies near one example.
//!
//! Attacks need the minimiser of `a·δ` over `‖δ‖ ≤ t`, `x + δ` in the domain, and certificates
//! need a bound on the minimum. One multiplier gives both: [`Neighbourhood::steepest`] is the
//! primal solution and [`Neighbourhood::descent`] the dual one. The dual bound holds for any
//! multiplier, so the search for it needs no care about rounding.

use super::{Domain, Neighbourhood, Norm};
use crate::kernel::{sum_over, vectorised};
use crate::rounding::{HUGE, Interval, TINY, gamma, up};

/// How far a linear function can fall: by at most `offset + rate · t` within any distance t.
#[derive(Clone, Copy, Debug)]
pub struct Descent {
    /// The part that the domain limits.
    pub offset: f64,
    /// The part that the radius limits.
    pub rate: f64,
}

/// The room of a feature in the direction that lowers `a·δ`.
#[inline(always)]
fn downhill(a: f64, below: f64, above: f64) -> f64 {
    if a > 0.0 { below } else { above }
}

impl Neighbourhood<'_> {
    /// At least the fall of `a·δ` for each unit of distance, however short the step.
    pub fn steepest_rate(&self, a: &[f64]) -> f64 {
        let movable = self.split(a, |size, room| if room > 0.0 { size } else { 0.0 }).rate;
        let Domain::Ball { radius } = self.domain else { return movable };
        let squared = self.centre.iter().map(|&x| Interval::exact(x) * x).sum::<Interval>();
        if squared.sqrt().lo < *radius {
            return movable;
        }
        // From the sphere every step has x·δ ≤ 0, so −a·δ ≤ −(a + νx)·δ for any ν ≥ 0.
        let multiplier = (-sum_over([a, &self.centre], |[a, x]| a * x) / squared.hi).max(0.0);
        let rest = a
            .iter()
            .zip(&self.centre)
            .map(|(&a, &x)| (Interval::exact(x) * multiplier + a).magnitude());
        movable.min(self.norm.dual().above(&rest.collect::<Vec<_>>()))
    }

    /// Writes the step δ that minimises `a·δ` within `radius`, up to rounding.
    pub fn steepest(&self, a: &[f64], radius: f64, step: &mut [f64]) {
        self.steepest_in_box(a, radius, step);
        if self.leaves_ball(step) {
            self.steepest_in_ball(a, radius, step);
        }
    }

    /// A proven limit on the fall of `a·δ` that is tight at `radius`.
    pub fn descent(&self, a: &[f64], radius: f64) -> Descent {
        if let Domain::Ball { .. } = self.domain {
            let mut step = vec![0.0; a.len()];
            self.steepest_in_box(a, radius, &mut step);
            if self.leaves_ball(&step) {
                let multiplier = self.steepest_in_ball(a, radius, &mut step);
                return self.descent_in_ball(a, multiplier, &step);
            }
        }
        if !self.is_boxed() {
            return Descent { offset: 0.0, rate: self.norm.dual().above(a) };
        }
        // Split |a| into a share that the radius pays for and a rest that the box pays for:
        // −a·δ ≤ Σ rest·room + ‖share‖*‖δ‖ for any split.
        let level = self.level(a, radius);
        match self.norm {
            Norm::Linf => self.split(a, |size, room| if room > level { size } else { 0.0 }),
            Norm::L2 => self.split(a, |size, room| size.min(level * room)),
            Norm::L1 => self.split(a, |size, room| if room > 0.0 { size.min(level) } else { 0.0 }),
        }
    }

    #[inline(always)]
    fn split(&self, a: &[f64], share: impl Fn(f64, f64) -> f64) -> Descent {
        let slices = [a, &self.room[0], &self.room[1]];
        let offset = sum_over(slices, |[a, below, above]| {
            let room = downhill(a, below, above);
            (a.abs() - share(a.abs(), room)) * room
        });
        let rate = self.norm.dual().over(slices, |[a, lo, hi]| share(a.abs(), downhill(a, lo, hi)));
        // Both are sums of terms that are not negative, so their errors are relative.
        let widen = |sum: f64| sum * (1.0 + gamma(a.len())) + TINY;
        Descent { offset: widen(offset), rate: widen(rate) }
    }

    /// The multiplier that decides which features stop at the box.
    fn level(&self, a: &[f64], radius: f64) -> f64 {
        let slices = [a, &self.room[0], &self.room[1]];
        match self.norm {
            Norm::Linf => radius,
            Norm::L2 if !self.is_boxed() => (Norm::L2.of(a) / radius).min(HUGE),
            // The step is min(|a| / level, room). Each round stops more features at the box and
            // gives the rest of the radius to the others.
            Norm::L2 => {
                let mut level = HUGE;
                for _ in 0..32 {
                    let stopped = |a: f64, room: f64| a.abs() >= level * room;
                    let spent = sum_over(slices, |[a, below, above]| {
                        let room = downhill(a, below, above);
                        if stopped(a, room) { room * room } else { 0.0 }
                    });
                    let free = sum_over(slices, |[a, below, above]| {
                        if stopped(a, downhill(a, below, above)) { 0.0 } else { a * a }
                    });
                    let next = (free / (radius * radius - spent)).sqrt();
                    if next < level { level = next } else { break }
                }
                level
            }
            // The steepest features move first, until the radius is spent.
            Norm::L1 => {
                let room = |i: usize| downhill(a[i], slices[1][i], slices[2][i]);
                let movable = (0..a.len()).filter(|&i| room(i) > 0.0);
                let mut steepest: std::collections::BinaryHeap<_> =
                    movable.map(|i| (a[i].abs().to_bits(), i)).collect();
                let mut left = radius;
                while let Some((_, i)) = steepest.pop() {
                    left -= room(i);
                    if left <= 0.0 {
                        return a[i].abs();
                    }
                }
                0.0
            }
        }
    }

    fn steepest_in_box(&self, a: &[f64], radius: f64, step: &mut [f64]) {
        let level = self.level(a, radius);
        match self.norm {
            Norm::Linf => self.move_downhill(a, step, |_, room| room.min(radius)),
            Norm::L2 => {
                let scale = 1.0 / level.max(TINY);
                self.move_downhill(a, step, |size, room| room.min(size * scale));
            }
            Norm::L1 => {
                self.move_downhill(a, step, |size, room| if size > level { room } else { 0.0 });
                let mut left = (radius - Norm::L1.of(step)).max(0.0);
                for i in (0..a.len()).filter(|&i| level > 0.0 && a[i].abs() == level) {
                    let length = downhill(a[i], self.room[0][i], self.room[1][i]).min(left);
                    step[i] = length.copysign(-a[i]);
                    left -= length;
                }
            }
        }
    }

    #[inline(always)]
    fn move_downhill(&self, a: &[f64], step: &mut [f64], length: impl Fn(f64, f64) -> f64) {
        let rooms = self.room[0].iter().zip(&self.room[1]);
        vectorised(
            #[inline(always)]
            || {
                for ((step, &a), (&below, &above)) in step.iter_mut().zip(a).zip(rooms) {
                    let length = length(a.abs(), downhill(a, below, above));
                    *step = if a == 0.0 { 0.0 } else { length.copysign(-a) };
                }
            },
        );
    }

    fn is_boxed(&self) -> bool {
        matches!(self.domain, Domain::Box { .. } | Domain::FeatureBox { .. })
    }

    fn leaves_ball(&self, step: &[f64]) -> bool {
        matches!(self.domain, Domain::Ball { .. })
            && Norm::L2.over([&self.centre, step], |[x, d]| x + d) > self.ball_radius()
    }

    /// The steepest step where a ball-shaped domain binds. Returns the multiplier ν of
    /// ‖x + δ‖² ≤ R², for which δ minimises a·δ + ν‖x + δ‖²/2 within the radius.
    fn steepest_in_ball(&self, a: &[f64], radius: f64, step: &mut [f64]) -> f64 {
        let limit = self.ball_radius();
        let mut overshoot = |multiplier: f64| {
            for ((step, a), x) in step.iter_mut().zip(a).zip(&self.centre) {
                *step = -a / multiplier - x;
            }
            self.norm.project(step, radius);
            Norm::L2.over([&self.centre, step], |[x, d]| x + d) - limit
        };
        // At ν = ‖a‖/R the minimiser without the radius is on the sphere, which sets the scale.
        let scale = (Norm::L2.of(a) / limit).max(TINY);
        let (mut outside, mut inside) = (scale * 1e-9, scale * 1e9);
        for _ in 0..40 {
            let middle = (outside * inside).sqrt();
            if overshoot(middle) > 0.0 { outside = middle } else { inside = middle }
        }
        overshoot(inside);
        inside
    }

    /// For any c: −a·δ = −(a + c)·δ + c·(x + δ) − c·x ≤ ‖a + c‖*‖δ‖ + R‖c‖₂ − c·x.
    fn descent_in_ball(&self, a: &[f64], multiplier: f64, step: &[f64]) -> Descent {
        let c: Vec<f64> = self.centre.iter().zip(step).map(|(x, d)| multiplier * (x + d)).collect();
        let rest: Vec<f64> = a.iter().zip(&c).map(|(a, c)| a + c).collect();
        let support = up::mul(self.ball_radius(), Norm::L2.above(&c));
        // Σ|c·x| ≤ R‖c‖₂ limits the rounding error of the dot product.
        let along = sum_over([&c, &self.centre], |[c, x]| c * x);
        let offset = up::sub(support * (1.0 + gamma(a.len())) + TINY, along);
        Descent { offset, rate: self.norm.dual().above(&rest) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]
        /// A feasible step that meets the dual bound proves both of them optimal.
        #[test]
        fn the_steepest_step_is_feasible_and_meets_the_bound(
            features in prop::collection::vec((-4..=4, 0..=4), 1..7),
            radius in 0.0..2.5f64,
            norm in prop::sample::select(vec![Norm::Linf, Norm::L2, Norm::L1]),
            kind in 0..3usize,
            spare in prop::sample::select(vec![1e-3, 0.3]),
        ) {
            let a: Vec<f64> = features.iter().map(|f| f64::from(f.0) / 3.0).collect();
            let x: Vec<f32> = features.iter().map(|f| f.1 as f32 / 4.0).collect();
            let length = x.iter().map(|v| f64::from(v * v)).sum::<f64>().sqrt();
            let domains = [Domain::None, Domain::UNIT_BOX, Domain::Ball { radius: length + spare }];
            let near = Neighbourhood::new(norm, &domains[kind], &x);
            let mut step = vec![0.0; a.len()];
            near.steepest(&a, radius, &mut step);
            let point = near.snap(&step, radius).unwrap();
            let fall: f64 = (0..a.len()).map(|i| a[i] * (near.centre[i] - point[i])).sum();
            let Descent { offset, rate } = near.descent(&a, radius);
            prop_assert!(fall <= offset + rate * radius);
            prop_assert!(offset + rate * radius - fall < 1e-3, "{offset} {rate} {fall}");
            prop_assert!(norm.distance_above(&point, &near.centre) <= near.reach());
        }
    }
}
