//! The costly move: a branch and bound, which may end in a certificate or in a witness.

use super::{Probe, Tools};
use crate::attack::Lead;
use crate::certify::Mission;
use crate::profile::{Attempt, Verdict};

impl Probe<'_, '_> {
    /// Optimises the relaxation and branches, and attacks from the branches that stay open. An
    /// error ends the search, unless the mission is to prove a negative margin.
    pub fn branch(&mut self, mission: Mission) {
        let (Tools { certifier, attacker, referee, .. }, target) = (&mut *self.tools, &self.target);
        let (radius, mut goal, mut found) = (mission.radius, self.goal, None);
        let mut follow = |lead: Lead| {
            let proposal = (mission.enough >= 0.0)
                .then(|| attacker.follow(target, lead, radius, goal))
                .flatten();
            let judged = proposal.and_then(|proposal| {
                Some((referee.judge(target, &proposal.step, radius)?, proposal))
            });
            match judged {
                Some((witness, proposal)) if witness.is_error() => {
                    found = Some((witness, proposal))
                }
                // The referee wants the point deeper past the boundary.
                Some((witness, proposal)) => {
                    goal = goal.min(1.1 * (proposal.score - witness.shortfall()))
                }
                None => {}
            }
            found.is_some()
        };
        let outcome = certifier.search(&target.near, target.label, mission, &mut follow);
        let needs = if found.is_some() { f64::INFINITY } else { outcome.outlook };
        if let Some((witness, proposal)) = found.filter(|_| self.attacks())
            && self.record(witness)
        {
            self.nearest = Some(proposal);
        }
        self.adopt(outcome.planes, radius, true);
        if mission.enough == 0.0 && !self.terms.clock.expired() {
            // A guess can be far off, so every failure is tried again in the end.
            let certified = self.profile().verdict(radius) == Verdict::Certified;
            let needs = if certified {
                needs.min(3.0 * mission.work)
            } else {
                needs.max(1.5 * mission.work).min(100.0 * mission.work)
            };
            self.note(Attempt { radius, needs });
        }
    }

    /// Records an attempt, and forgets those that no longer tell anything.
    pub fn note(&mut self, new: Attempt) {
        let profile = &mut self.case.profile;
        let (safe, error) =
            (profile.certified.unwrap_or(0.0), profile.attacked.unwrap_or(f64::INFINITY));
        profile
            .attempts
            .retain(|old| old.radius != new.radius && (old.radius > safe || new.radius > safe));
        profile.attempts.push(new);
        profile.attempts.retain(|attempt| attempt.radius < error);
    }
}
