//! The scheduler for losses that depend on the size of the margin.
//!
//! At the price where the witnesses' budget runs out, the examples' gaps between their two bounds
//! on φ add up to at least the bracket's width. Each round examines the examples with large gaps,
//! at the distance where the upper bound is attained. A network's gaps never close, so every other
//! round takes the upper end's price instead.

use rayon::prelude::*;

use super::probe::Probe;
use super::{Case, Side, Survey};
use crate::certify::{Depth, Mission};
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::curve::LossCurve;
use crate::numerics::dual::{Ball, Response, WorstCase};
use crate::numerics::loss::MarginLoss;
use crate::threat::MAX_RADIUS;

/// The relative width at which a linear model's bracket counts as closed. Witnesses are `f32`
/// points, so much less is out of reach.
pub(super) const LINEAR_TOLERANCE: f64 = 2e-7;

/// The relative gap below which an example of a network is left alone.
const NETWORK_TOLERANCE: f64 = 2e-3;

impl Survey<'_> {
    /// Brackets every case's worst loss within each radius.
    pub fn measure(&mut self, loss: &dyn MarginLoss, radii: &[f64], flips: bool) -> Result<()> {
        let count = if flips { self.cases.len() } else { self.n() };
        let wanted = |i, _: &Case| (i < count).then_some(());
        self.sweep(&format!("{loss} loss"), wanted, |probe, ()| {
            radii.iter().for_each(|&radius| probe.measure(radius, loss))
        })
        .map(drop)
    }

    /// Gives a network's cases witnesses beyond these radii, where a Wasserstein adversary may send
    /// some of them. Its certificates are too loose out there to show the way.
    pub fn scout(&mut self, loss: &dyn MarginLoss, balls: &[Ball]) -> Result<()> {
        let radii = || balls.iter().map(|ball| ball.radius);
        let (first, last) =
            (radii().fold(f64::INFINITY, f64::min), 8.0 * radii().fold(0.0, f64::max));
        let useful = self.affine.is_none() && self.terms.side != Side::Upper && !balls.is_empty();
        let work = |probe: &mut Probe, ()| {
            let top = last.min(probe.profile().reach.0);
            for radius in std::iter::successors(Some(top), |radius| Some(radius / 1.6))
                .take_while(|&radius| radius > first)
                .take(16)
            {
                if !loss.saturates() || probe.profile().attacked.is_none_or(|error| radius < error)
                {
                    probe.descend(
                        radius,
                        loss.saturates(),
                        probe.terms.effort.descent(loss.saturates()),
                    );
                }
            }
        };
        self.sweep("distant witnesses", |_, _| useful.then_some(()), work).map(drop)
    }

    /// Narrows the worst-case risk over each ball, for at most `rounds` rounds in a network.
    pub fn refine(&mut self, loss: &dyn MarginLoss, balls: &[Ball], rounds: usize) -> Result<()> {
        let flips = balls.iter().any(|ball| ball.label_cost.is_finite());
        let (rounds, tolerance) = if self.affine.is_some() {
            (40, LINEAR_TOLERANCE)
        } else {
            (rounds, NETWORK_TOLERANCE)
        };
        let mut widths = vec![Vec::<f64>::new(); balls.len()];
        for round in 0..rounds {
            let curves = self.curves(loss, flips);
            // For each case, the largest gap over the balls and the radius that would close it.
            let mut tasks = vec![(0.0, 0.0); self.cases.len()];
            for (ball, history) in balls.iter().zip(&mut widths) {
                let found = ball.worst_case(&curves);
                let (width, enough) = (found.risk.width(), tolerance * found.risk.lower.0.max(0.1));
                // Rounding witnesses to f32 may keep the ends a little further apart for good.
                let stalled = width < 100.0 * enough
                    && history.iter().rev().nth(2).is_some_and(|&old| width > 0.9 * old);
                history.push(width);
                if width <= enough || stalled {
                    continue;
                }
                let upper_turn =
                    self.terms.side == Side::Upper || (self.affine.is_none() && round % 2 == 1);
                let price = if upper_turn {
                    found.price
                } else {
                    found.last_gain.max(ball.least_price(&curves))
                };
                let least = (0.3 * width.min(found.risk.lower.0.max(0.1))).max(0.5 * enough);
                let open = curves.par_iter().enumerate().filter_map(|(example, curve)| {
                    let response = ball.respond(curve, price);
                    let gap = response.value - ball.attained(curve, price);
                    let branch = curve.above.get(response.segment)?.branch;
                    let index = self.index(example, if loss.saturates() { 0 } else { branch });
                    (gap >= least).then(|| {
                        (index, gap, next_radius(&self.cases[index], curve, &response, ball.radius))
                    })
                });
                let mut open: Vec<_> = open.collect();
                open.extend(
                    self.far_away(ball, &curves, &found, round)
                        .map(|(index, radius)| (index, f64::INFINITY, radius)),
                );
                for (index, gap, radius) in open {
                    if gap > tasks[index].0 {
                        tasks[index] = (gap, radius);
                    }
                }
            }
            let wanted = |i: usize, _: &Case| (tasks[i].0 > 0.0).then_some(tasks[i].1);
            let stage = format!("{loss} loss, round {}", round + 1);
            if self.sweep(&stage, wanted, |probe, radius| probe.measure(radius, loss))? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// On an unbounded domain, W₁ may do best by sending a little mass very far. No example shows a
    /// gap then, so this names the one to send, and a distance that grows with each round.
    fn far_away(
        &self,
        ball: &Ball,
        curves: &[LossCurve],
        found: &WorstCase,
        round: usize,
    ) -> Option<(usize, f64)> {
        (found.price > 0.0 && found.price <= ball.least_price(curves)).then_some(())?;
        let rays = curves.iter().enumerate().flat_map(|(example, curve)| {
            let rays = curve
                .above
                .iter()
                .filter(|segment| segment.to.is_infinite() && segment.branch == 0);
            rays.map(move |ray| {
                ((ray.rate, ray.start - ray.rate * ray.from - curve.clean.hi), example)
            })
        });
        let (_, example) = rays.reduce(|best, new| if new.0 > best.0 { new } else { best })?;
        Some((
            example,
            (ball.radius * curves.len() as f64 * 16f64.powi(round as i32)).min(MAX_RADIUS),
        ))
    }
}

/// Where to examine a case next: at its best response, or halfway between the two radii already
/// examined around that, if it has been examined there.
pub(super) fn next_radius(case: &Case, curve: &LossCurve, response: &Response, scale: f64) -> f64 {
    let segment = &curve.above[response.segment];
    // A point just inside the segment tells on which side of an examined radius the response lies.
    let wanted = response.distance.min(MAX_RADIUS);
    let inside =
        wanted + 1e-6 * (0.5 * (segment.from + segment.to.min(4.0 * wanted + scale)) - wanted);
    let (below, above) = case.neighbours(inside);
    let radius = match (wanted - below) / (above - below) {
        _ if above.is_infinite() && (wanted <= 1.02 * below || wanted == MAX_RADIUS) => {
            (2.0 * below).max(scale)
        }
        _ if above.is_infinite() => wanted.min(8.0 * below.max(scale)),
        0.02..0.98 => wanted,
        _ => 0.5 * (below + above),
    };
    radius.min(case.profile.reach.0).min(MAX_RADIUS)
}

impl Probe<'_, '_> {
    /// Brackets the worst loss within `radius`, stopping as soon as the two ends meet.
    pub(super) fn measure(&mut self, radius: f64, loss: &dyn MarginLoss) {
        let open = |probe: &Self| {
            let margin = probe.profile().margin(radius);
            radius > 0.0 && loss.at(margin.lo).hi - loss.at(margin.hi).lo > 1e-12
        };
        self.mark(radius);
        // A level loss may still hide its rise at some smaller distance, which only a plane shows.
        if self.certifies() && (self.is_linear() || open(self)) {
            self.certify(radius, Depth::Intervals);
        }
        if self.attacks()
            && (open(self)
                || self.is_linear() && loss.at(self.profile().margin(radius).lo).hi > 0.0)
        {
            self.descend(radius, loss.saturates(), self.terms.effort.descent(loss.saturates()));
        }
        if self.certifies() && !self.is_linear() && open(self) {
            self.certify_thriftily(radius);
        }
        let hopeful = self.terms.work > 0.0 && !self.is_hopeless(radius);
        if self.certifies() && !self.is_linear() && open(self) && hopeful {
            // The margin is at most the witness's, and a flat stretch of the loss needs no proof.
            let witnessed = self.profile().margin(radius).hi;
            let bends = loss.bends().unwrap_or_default().into_iter();
            let flat_from = bends
                .filter(|&bend| loss.at(bend).hi <= loss.at(witnessed).lo)
                .fold(f64::INFINITY, f64::min);
            // A soft margin also depends on the gaps that are a little larger.
            let slack =
                if self.terms.score == Score::Margin { -1e-3 * witnessed.abs() } else { 2.0 };
            self.branch(Mission {
                radius,
                enough: (witnessed + slack).min(flat_from),
                work: self.terms.work,
            });
        }
    }
}
