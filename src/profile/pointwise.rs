//! The scheduler for a list of radii: cheap steps first, and each only on the radii still open.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::effort::{FIRST_SHOT, QUICK_ATTACK};
use super::probe::Probe;
use super::{Side, Survey, Verdict};
use crate::attack::{Candidates, Plan};
use crate::certify::{Depth, Mission};
use crate::error::Result;

impl Survey<'_> {
    /// Tries to decide every example at every radius. Returns how many candidates were errors.
    pub fn decide(&mut self, radii: &[f64], candidates: Option<&Candidates>) -> Result<usize> {
        let mut radii = radii.to_vec();
        radii.sort_by(f64::total_cmp);
        radii.dedup();
        let (n, timed) = (self.n(), self.terms.clock.deadline.is_some());
        let accepted = AtomicUsize::new(0);
        self.sweep(
            "pointwise",
            |i, _| (i < n).then_some(()),
            |probe, ()| {
                for point in candidates.map_or(Vec::new(), |all| all.for_row(probe.profile().row)) {
                    accepted.fetch_add(probe.consider(&point, &radii).into(), Ordering::Relaxed);
                }
                probe.glance(&radii);
                if !timed {
                    probe.decide(&radii);
                }
            },
        )?;
        // Against a deadline every example gets the cheap steps before any gets the next.
        if timed && self.affine.is_none() && self.terms.side != Side::Lower {
            let mut open: Vec<_> =
                (0..n).filter(|&i| self.is_open(i, &radii)).map(|i| (i, ())).collect();
            open.sort_by(|a, b| {
                self.cases[b.0].profile.clean.lo.total_cmp(&self.cases[a.0].profile.clean.lo)
            });
            self.sweep_in_order("relaxations", open, |probe, ()| {
                probe.certify_open(&radii, Depth::Backward)
            })?;
        }
        Ok(accepted.into_inner())
    }

    /// Whether an example is undecided at any of the radii.
    pub fn is_open(&self, example: usize, radii: &[f64]) -> bool {
        radii
            .iter()
            .any(|&radius| self.cases[example].profile.verdict(radius) == Verdict::Undecided)
    }
}

impl Probe<'_, '_> {
    /// The steps that cost a few passes through the model. They settle a linear model.
    fn glance(&mut self, radii: &[f64]) {
        if self.is_linear() {
            self.settle_linear(QUICK_ATTACK);
        } else {
            self.certify_open(radii, Depth::Intervals);
        }
        if self.terms.model.graph.is_large() {
            self.attack_open(radii, FIRST_SHOT);
        }
        self.attack_open(radii, QUICK_ATTACK);
    }

    fn decide(&mut self, radii: &[f64]) {
        if self.is_linear() {
            return;
        }
        // In a large network the attack is the cheaper of the two.
        let attack_first = self.terms.model.graph.is_large();
        for attacks in [attack_first, !attack_first] {
            match attacks {
                true => self.attack_open(radii, self.terms.effort.attack()),
                false => self.certify_open(radii, Depth::Backward),
            }
        }
        let work = self.terms.effort.work(self.terms.model.graph.pass_cost());
        // A search begins by finding the ranges again, at some ten multiplications for each unit of work.
        if 10.0 * work > self.case().passes {
            self.bisect_open(radii, false, |probe, radius| {
                if !probe.is_hopeless(radius) {
                    probe.branch(Mission { radius, enough: 0.0, work });
                }
            });
        }
    }

    /// The sorted `radii` at which the example is undecided. They are consecutive.
    fn open<'r>(&self, radii: &'r [f64]) -> &'r [f64] {
        let verdict = |radius: &f64| self.profile().verdict(*radius);
        let first = radii.partition_point(|radius| verdict(radius) == Verdict::Certified);
        &radii
            [first..radii.partition_point(|radius| verdict(radius) != Verdict::Attacked).max(first)]
    }

    fn certify_open(&mut self, radii: &[f64], depth: Depth) {
        self.bisect_open(radii, depth == Depth::Intervals, |probe, radius| {
            probe.certify(radius, depth);
        });
    }

    /// Bisects the open radii, from the largest if `hopeful`. A success settles all the smaller
    /// ones, and a failure rules out the larger. Even a failure certifies some smaller radius.
    fn bisect_open(
        &mut self,
        mut radii: &[f64],
        mut hopeful: bool,
        certify: impl Fn(&mut Self, f64),
    ) {
        while self.certifies()
            && let open @ [.., _] = self.open(radii)
        {
            let index = if std::mem::take(&mut hopeful) { open.len() - 1 } else { open.len() / 2 };
            certify(self, open[index]);
            let failed = self.profile().verdict(open[index]) != Verdict::Certified;
            radii = if failed { &open[..index] } else { open };
        }
    }

    /// Attacks the largest open radius until that fails. Each error is then moved as close as it
    /// will go, which settles the smaller radii that it passes.
    fn attack_open(&mut self, radii: &[f64], plan: Plan) {
        while self.attacks()
            && let [.., radius] = *self.open(radii)
            && self.attack(radius, plan)
        {
            if !self.open(radii).is_empty() {
                self.approach(2);
            }
        }
    }
}
