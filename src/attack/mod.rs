//! Attacks: searches that propose points, and the referee that accepts them.

mod blind;
mod candidates;
mod descent;
mod referee;

use rand::Rng;

pub(crate) use candidates::Candidates;
pub(crate) use descent::Proposal;
pub use referee::Witness;
pub(crate) use referee::{Referee, Standing, Target};

use crate::clock::Clock;
use crate::margin::Score;
use crate::model::Model;
use descent::{Descender, Run, random_step};

/// The first stride of a run that starts from a promising point.
const STRIDE: f64 = 0.7;

/// The first blur of the runs of each restart, in turn.
const BLURS: [f32; 4] = [3.0, 6.0, 1.0, 12.0];

/// The steps of descent in one turn of the minimum-distance search.
const STEPS_PER_TURN: usize = 5;

/// How much work a search within one radius may do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    /// In each round, how many of the best runs go on, and for how many steps.
    pub rounds: &'static [(usize, usize)],
    /// How often the rounds are played again from random points.
    pub restarts: usize,
    /// How often a search without gradients may then go through the features.
    pub blind_passes: usize,
}

impl Plan {
    /// A plan for about this many passes through the model.
    pub fn for_passes(passes: f64) -> Self {
        let rounds: &[_] =
            if passes < 2000.0 { &[(9, 3), (3, 5), (1, 12)] } else { &[(9, 6), (4, 12), (1, 40)] };
        let each: usize = rounds.iter().map(|(runs, steps)| runs * steps).sum();
        let restarts = (passes as usize / each).min(1 << 20);
        Self { rounds, restarts, blind_passes: 1 + restarts / 16 }
    }
}

/// A place to start from, with the class to aim at.
pub(crate) struct Lead {
    pub class: usize,
    pub step: Vec<f64>,
}

/// What a search is after.
pub(crate) struct Quest<'a> {
    pub radius: f64,
    /// The search stops at a score below this.
    pub goal: f64,
    pub plan: Plan,
    pub leads: &'a [Lead],
    /// Whether the leads name every class that can win within the radius.
    pub complete: bool,
    pub clock: Clock<'a>,
}

/// Searches near examples of one model, reusing its buffers.
pub(crate) struct Attacker<'a> {
    descender: Descender<'a>,
}

impl<'a> Attacker<'a> {
    /// The most classes that are tried as targets.
    pub const MAX_TARGETS: usize = 9;

    pub fn new(model: &'a Model) -> Self {
        Self { descender: Descender::new(model) }
    }

    /// The lowest score found within the radius. All the targets get a few steps, and only those
    /// that come closest get more.
    pub fn search(&mut self, target: &Target, quest: &Quest, rng: &mut impl Rng) -> Proposal {
        let Quest { radius, goal, plan, .. } = *quest;
        let clean = self.descender.visit(target);
        let mut best = Proposal { step: vec![0.0; target.near.centre().len()], score: clean };
        let (mut classes, mut by_gradients) = (self.targets(target, quest), 0.0);
        for restart in 0..=plan.restarts {
            let mut runs = Vec::new();
            for &class in &classes {
                let lead = quest.leads.iter().find(|lead| Some(lead.class) == class);
                runs.push(match lead {
                    Some(lead) if restart == 0 => {
                        Run::new(class, lead.step.clone(), STRIDE, BLURS[0])
                    }
                    _ if restart > 0 => Run::new(
                        class,
                        random_step(target, radius, rng),
                        1.0,
                        BLURS[restart % BLURS.len()],
                    ),
                    _ => {
                        let mut run = Run::new(class, vec![0.0; best.step.len()], STRIDE, BLURS[0]);
                        self.descender.leave_centre(target, &mut run, radius);
                        run
                    }
                });
            }
            for &(keep, steps) in plan.rounds {
                runs.sort_by(|a, b| a.lowest.total_cmp(&b.lowest));
                for run in runs.iter_mut().take(keep) {
                    if quest.clock.expired() {
                        return best;
                    }
                    for _ in 0..steps {
                        self.descender.iterate(target, run, radius, goal, &mut best);
                        if best.score < goal {
                            return best;
                        }
                    }
                }
            }
            runs.sort_by(|a, b| a.lowest.total_cmp(&b.lowest));
            classes = runs.iter().map(|run| run.class).collect();
            if restart == 0 {
                by_gradients = clean - best.score;
            }
            // Restarts go to the examples that came close, and to those where nothing moved.
            let covered = (clean - best.score) / (clean - goal.max(clean.min(0.0) - clean.abs()));
            if covered > 0.0 && restart as f64 >= plan.restarts as f64 * covered * covered {
                break;
            }
        }
        blind::search(&mut self.descender, target, quest, (clean, by_gradients), &mut best, rng);
        best
    }

    /// A short descent from where a relaxation is lowest, if it ends at an error.
    pub fn follow(
        &mut self,
        target: &Target,
        lead: Lead,
        radius: f64,
        goal: f64,
    ) -> Option<Proposal> {
        let mut best = Proposal { step: lead.step.clone(), score: f64::INFINITY };
        let mut run = Run::new(Some(lead.class), lead.step, 0.5, 0.0);
        for _ in 0..STEPS_PER_TURN {
            self.descender.iterate(target, &mut run, radius, goal, &mut best);
            if best.score < goal {
                break;
            }
        }
        (best.score < 0.0).then_some(best)
    }

    /// The classes to aim at, the most promising first.
    fn targets(&self, target: &Target, quest: &Quest) -> Vec<Option<usize>> {
        let gaps = &self.descender.gaps;
        let mut classes: Vec<_> = quest.leads.iter().map(|lead| lead.class).collect();
        if !quest.complete {
            let mut rest: Vec<_> =
                (0..gaps.len()).filter(|c| *c != target.label && !classes.contains(c)).collect();
            rest.sort_by(|&a, &b| gaps[a].total_cmp(&gaps[b]));
            classes.extend(rest);
        }
        classes.truncate(quest.plan.rounds[0].0.min(Self::MAX_TARGETS));
        let untargeted = (target.score == Score::SoftMargin).then_some(None);
        untargeted.into_iter().chain(classes.into_iter().map(Some)).collect()
    }

    /// Shortens a step whose score is below `goal` to about where the score crosses it.
    pub fn pull_back(&mut self, target: &Target, found: &mut Proposal, goal: f64) {
        let mut safe = (0.0, self.descender.visit(target) - goal);
        let mut past = (1.0, found.score - goal);
        let mut weights = (1.0, 1.0);
        // Regula falsi, halving the weight of an end that stays, and aiming just past the crossing.
        for _ in 0..12 {
            let (above, below) = (safe.1 * weights.0, past.1 * weights.1);
            let crossing = safe.0 + (past.0 - safe.0) * above / (above - below);
            let scale = crossing * (1.0 + 2e-4);
            if !(scale > safe.0 && scale < past.0 * (1.0 - 1e-3)) {
                break;
            }
            let excess = self.descender.evaluate(target, &found.step, scale) - goal;
            if excess < 0.0 {
                (past, weights) = ((scale, excess), (weights.0 * 0.5, 1.0));
            } else {
                (safe, weights) = ((scale, excess), (1.0, weights.1 * 0.5));
            }
        }
        found.step.iter_mut().for_each(|entry| *entry *= past.0);
        found.score = past.1 + goal;
    }

    /// The minimum-distance search. It shortens a step whose score is below `goal` by turns:
    /// back along the step to the boundary, then down again within the radius that is left.
    pub fn approach(&mut self, target: &Target, found: &mut Proposal, goal: f64, turns: usize) {
        self.pull_back(target, found, goal);
        for _ in 0..turns {
            let radius = target.near.norm().of(&found.step);
            let mut run = Run::new(None, found.step.clone(), STRIDE, 0.0);
            for _ in 0..STEPS_PER_TURN {
                self.descender.iterate(target, &mut run, radius, f64::NEG_INFINITY, found);
            }
            self.pull_back(target, found, goal);
            if target.near.norm().of(&found.step) > radius * (1.0 - 2e-3) {
                break;
            }
        }
    }
}
