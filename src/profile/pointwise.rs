//! The scheduler for a list of radii: cheap steps first, and each only on the radii still open.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::effort::QUICK_ATTACK;
use super::probe::Probe;
use super::{Survey, Verdict};
use crate::attack::{Candidates, Plan};
use crate::certify::Depth;
use crate::error::Result;

impl Survey<'_> {
    /// Tries to decide every example at every radius. Returns how many candidates were errors.
    pub fn decide(&mut self, radii: &[f64], candidates: Option<&Candidates>) -> Result<usize> {
        let mut radii = radii.to_vec();
        radii.sort_by(f64::total_cmp);
        radii.dedup();
        let n = self.n();
        let accepted = AtomicUsize::new(0);
        self.sweep(
            "pointwise",
            |i, _| (i < n).then_some(()),
            |probe, ()| {
                for point in candidates.map_or(Vec::new(), |all| all.for_row(probe.profile().row)) {
                    accepted.fetch_add(probe.consider(&point, &radii).into(), Ordering::Relaxed);
                }
                probe.decide(&radii);
            },
        )?;
        Ok(accepted.into_inner())
    }
}

impl Probe<'_, '_> {
    fn decide(&mut self, radii: &[f64]) {
        if self.is_linear() {
            self.settle_linear(QUICK_ATTACK);
            return self.attack_open(radii, QUICK_ATTACK);
        }
        self.certify_open(radii, Depth::Intervals);
        self.attack_open(radii, QUICK_ATTACK);
        self.certify_open(radii, Depth::Backward);
        self.attack_open(radii, self.terms.effort.attack());
    }

    /// The sorted `radii` at which the example is undecided. They are consecutive.
    fn open<'r>(&self, radii: &'r [f64]) -> &'r [f64] {
        let verdict = |radius: &f64| self.profile().verdict(*radius);
        let first = radii.partition_point(|radius| verdict(radius) == Verdict::Certified);
        &radii
            [first..radii.partition_point(|radius| verdict(radius) != Verdict::Attacked).max(first)]
    }

    /// Bisects the open radii. A success settles all the smaller ones, and a failure rules out the
    /// larger. Even a failure certifies some smaller radius.
    fn certify_open(&mut self, mut radii: &[f64], depth: Depth) {
        let mut hopeful = depth == Depth::Intervals;
        while self.certifies()
            && let open @ [.., _] = self.open(radii)
        {
            let index = if std::mem::take(&mut hopeful) { open.len() - 1 } else { open.len() / 2 };
            self.certify(open[index], depth);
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
