//! The anytime scheduler. It works in rounds, each of which allows more work than the last.
//!
//! A search that fails leaves a guess at the work that would finish it. A round takes the searches
//! that look affordable, in the order of what they would gain for their cost, so that whenever the
//! clock stops it, the best of them have been done.

use rayon::prelude::*;

use super::probe::Probe;
use super::{Attempt, Profile, Side, Survey, Verdict};
use crate::attack::Plan;
use crate::certify::Mission;
use crate::error::Result;
use crate::numerics::dual::Ball;
use crate::numerics::loss::Loss;

/// A distance to an error that is known to within this share needs no more work.
const RADIUS_TOLERANCE: f64 = 1e-4;

/// The share of a failed search's work that the attack after it gets.
const ATTACK_SHARE: f64 = 0.15;

/// One search on one example.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    example: usize,
    radius: f64,
    work: f64,
    /// What it would gain for each unit of the work that it is expected to take.
    priority: f64,
    /// Whether an error that it finds should be moved as close as it will go.
    locates: bool,
}

/// The searches that a round could afford, and whether any example is still open.
pub(crate) struct Round {
    pub tasks: Vec<Task>,
    pub open: usize,
}

impl Round {
    fn of(open: Vec<Option<Task>>) -> Self {
        let mut tasks: Vec<_> = open.iter().flatten().copied().collect();
        tasks.sort_by(|a, b| b.priority.total_cmp(&a.priority));
        Self { tasks, open: open.len() }
    }
}

impl Profile {
    /// The failed search that tells most about `radius`: the widest one within it.
    fn failure_within(&self, radius: f64) -> Option<&Attempt> {
        let open = |attempt: &&Attempt| {
            attempt.radius <= radius && self.verdict(attempt.radius) == Verdict::Undecided
        };
        self.attempts.iter().filter(open).max_by(|a, b| a.radius.total_cmp(&b.radius))
    }

    /// The radius below `limit` at which a search should just succeed with this much work, if that
    /// is worth a search. The work needed grows about exponentially with the radius.
    fn affordable_radius(&self, limit: f64, work: f64) -> Option<f64> {
        let safe = self.certified.unwrap_or(0.0);
        let last = self
            .attempts
            .iter()
            .rfind(|attempt| attempt.radius <= safe)
            .map(|attempt| attempt.needs);
        let failures =
            self.attempts.iter().filter(|attempt| attempt.radius > safe && attempt.radius <= limit);
        let (far, share) = match (failures.min_by(|a, b| a.radius.total_cmp(&b.radius)), last) {
            (Some(failure), _) if failure.needs <= work => return Some(failure.radius),
            (Some(failure), _) => {
                let cheap = last.unwrap_or(0.1 * work).min(0.5 * work);
                (failure.radius, (work / cheap).ln() / (failure.needs / cheap).ln())
            }
            (None, Some(cheap)) => (limit, (0.25 * (work / cheap).ln()).min(0.9)),
            (None, None) => (limit, 0.45),
        };
        (share > 0.15).then_some(safe + share * (far - safe))
    }
}

impl Survey<'_> {
    /// Searches at the smallest of the sorted `radii` at which each example is undecided.
    pub fn pointwise_round(&self, radii: &[f64], work: f64) -> Round {
        let task = |(example, case): (usize, &super::Case)| {
            let profile = &case.profile;
            let radius = *radii
                .iter()
                .find(|&&radius| radius > 0.0 && profile.verdict(radius) == Verdict::Undecided)?;
            // Before any search, the example whose bound lacks least is likely to be cheapest.
            let lack = || (-profile.margin(radius).lo / profile.clean.hi).clamp(0.0, 1e6);
            let needs = profile
                .failure_within(radius)
                .map_or_else(|| work * (1.0 - 1.0 / (1.01 + lack())), |failure| failure.needs);
            Some((needs <= work).then_some(Task {
                example,
                radius,
                work,
                priority: 1.0 / needs,
                locates: false,
            }))
        };
        Round::of(self.own_cases().par_iter().enumerate().filter_map(task).collect())
    }

    /// Searches that narrow the distances to errors. An example gets work in proportion to what it
    /// adds to the width of the 0-1 risk over these balls.
    pub fn wasserstein_round(&self, balls: &[Ball], work: f64) -> Round {
        let curves = self.curves(&Loss::ZeroOne, false);
        // For each ball, the distance beyond which the adversary buys nothing, and its price.
        let markets: Vec<_> = balls
            .iter()
            .map(|ball| (ball, ball.worst_case(&curves)))
            .filter(|(_, found)| found.risk.width() > 1e-9)
            .map(|(ball, found)| {
                // The upper end's price is zero where it lets the adversary reach every example.
                let between = (found.price * found.last_gain).sqrt();
                let price = if self.terms.side == Side::Both && between > 0.0 {
                    between
                } else {
                    found.price.max(found.last_gain)
                };
                (ball, ball.threshold(price), found.risk.width())
            })
            .collect();
        let worth = |from: f64, to: f64| -> f64 {
            let each = markets.iter().map(|&(ball, threshold, width)| {
                let cost = |distance: f64| (distance.min(threshold) / threshold).powf(ball.order);
                (cost(to) - cost(from)) / width
            });
            each.sum()
        };
        let farthest = markets.iter().map(|market| market.1).fold(0.0, f64::max);
        let gaps = self.own_cases().iter().enumerate().filter_map(|(example, case)| {
            let profile = &case.profile;
            let (safe, limit) =
                (profile.certified?, profile.attacked.unwrap_or(profile.reach.0).min(farthest));
            (safe < limit * (1.0 - RADIUS_TOLERANCE) && limit.is_finite())
                .then(|| (example, safe, limit, worth(safe, limit)))
        });
        let gaps: Vec<_> = gaps.collect();
        let mean = gaps.iter().map(|gap| gap.3).sum::<f64>() / gaps.len() as f64;
        let task = |&(example, safe, limit, whole): &(usize, f64, f64, f64)| {
            let work = work * if mean > 0.0 { (whole / mean).clamp(0.02, 3.0) } else { 1.0 };
            let radius = self.cases[example].profile.affordable_radius(limit, work)?;
            Some(Task {
                example,
                radius,
                work,
                priority: worth(safe, radius) / work,
                locates: true,
            })
        };
        Round::of(gaps.iter().map(task).collect())
    }

    /// Does the tasks of a round in order, until the clock expires.
    pub fn play(&mut self, tasks: &[Task]) -> Result<()> {
        let tasks = tasks.iter().map(|&task| (task.example, task)).collect();
        self.sweep_in_order("branch and bound", tasks, |probe, task| probe.narrow(task))
    }
}

impl Probe<'_, '_> {
    fn narrow(&mut self, Task { radius, work, locates, .. }: Task) {
        if self.certifies() {
            self.branch(Mission { radius, enough: 0.0, work });
        } else {
            self.note(Attempt { radius, needs: 2.0 * work });
        }
        let profile = self.profile();
        // An error may also lie just inside the closest one so far.
        let beyond = profile
            .attacked
            .filter(|_| locates)
            .map(|error| error * 0.995)
            .filter(|&closer| closer > radius);
        let radius = beyond.or((profile.verdict(radius) == Verdict::Undecided).then_some(radius));
        if let Some(radius) = radius.filter(|_| self.attacks()) {
            let share = if self.certifies() { ATTACK_SHARE } else { 1.0 };
            self.attack(
                radius,
                Plan::for_passes(share * work / self.terms.model.graph.pass_cost()),
            );
        }
        if locates && self.attacks() {
            self.approach(4);
        }
    }
}
