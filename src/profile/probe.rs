//! The moves that a scheduler can make on one example, each of which can only narrow its profile.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::survey::{Case, Keep, Terms};
use super::{Profile, Reached, Side};
use crate::attack::{Attacker, Lead, Plan, Proposal, Quest, Referee, Standing, Target, Witness};
use crate::certify::{AffineModel, Certifier, Depth, Planes};
use crate::margin::Score;
use crate::model::Model;
use crate::rounding::Interval;
use crate::threat::{MAX_RADIUS, Neighbourhood, Norm};

/// One thread's buffers.
pub(super) struct Tools<'a> {
    certifier: Certifier<'a>,
    attacker: Attacker<'a>,
    referee: Referee<'a>,
}

impl<'a> Tools<'a> {
    pub fn new(model: &'a Model, norm: Norm) -> Self {
        let certifier = Certifier::new(&model.graph, norm);
        Self { certifier, attacker: Attacker::new(model), referee: Referee::new(model) }
    }
}

/// One example on the bench.
pub(super) struct Probe<'p, 'a> {
    tools: &'p mut Tools<'a>,
    case: &'p mut Case,
    pub terms: &'p Terms<'a>,
    target: Target<'a>,
    keep: bool,
    /// A search for an error goes on until the margin is below this.
    goal: f64,
    /// The best relaxations so far. A linear model has one, which is exact.
    relaxations: Vec<Planes>,
    linear: bool,
    /// The closest error found in this sitting.
    nearest: Option<Proposal>,
}

impl<'p, 'a> Probe<'p, 'a> {
    /// Takes up a case. `None` if the model overflows at the example, so that nothing can be said.
    pub fn new(
        tools: &'p mut Tools<'a>,
        case: &'p mut Case,
        terms: &'p Terms<'a>,
        affine: Option<&AffineModel>,
    ) -> Option<Self> {
        let near =
            Neighbourhood::new(terms.norm, terms.domain, &terms.sample.example(case.example));
        let target = Target { near, label: case.profile.label, score: terms.score };
        let Standing { witness, score, correct, guard, gaps } =
            tools.referee.judge_example(&target)?;
        let relaxations =
            affine.map(|model| model.planes(target.label, &gaps)).into_iter().collect();
        let keep = match terms.keep {
            Keep::All => true,
            Keep::First(count) => case.example < count,
        };
        let profile = &mut case.profile;
        profile.clean = score;
        case.rival = witness.rival();
        if correct {
            profile.certified.get_or_insert(0.0);
        } else if witness.is_error() && profile.attacked.replace(0.0).is_none() && keep {
            case.witnesses.push(witness);
        }
        let goal = -guard * if affine.is_some() { 1.5 } else { 8.0 };
        Some(Self {
            tools,
            case,
            terms,
            target,
            keep,
            goal,
            relaxations,
            linear: affine.is_some(),
            nearest: None,
        })
    }

    pub fn profile(&self) -> &Profile {
        &self.case.profile
    }

    pub fn is_linear(&self) -> bool {
        self.linear
    }

    pub fn certifies(&self) -> bool {
        self.terms.side != Side::Lower
    }

    pub fn attacks(&self) -> bool {
        self.terms.side != Side::Upper
    }

    /// Bounds the profile from below within `radius`. Returns how far the relaxation would
    /// certify if it held at every radius, which tells a scheduler where to try next.
    pub fn certify(&mut self, radius: f64, depth: Depth) -> f64 {
        let Target { near, label, score } = &self.target;
        let fresh = if self.linear {
            None
        } else {
            self.tools.certifier.planes(near, *label, radius, depth)
        };
        let Some(planes) = fresh.as_ref().or(self.relaxations.first().filter(|_| self.linear))
        else {
            return 0.0;
        };
        let profile = &mut self.case.profile;
        let floor = planes.floor(near, radius, *score);
        let cleared = floor.is_some_and(|floor| floor.end > 0.0 && floor.start > 0.0);
        let root = match floor {
            Some(floor) if cleared => {
                radius * floor.start / (floor.start - floor.end).max(floor.start / 4.0)
            }
            _ if profile.certified.is_some() => planes.root(near, 0.0, radius),
            _ => 0.0,
        };
        let certified = if cleared { radius } else { root };
        if certified > profile.certified.unwrap_or(0.0) {
            profile.certified = Some(certified);
        }
        if let Some(new) = floor {
            let covers = |a: &super::Floor, b: &super::Floor| {
                a.radius >= b.radius && a.start >= b.start && a.at(b.radius) >= b.end
            };
            profile.floors.retain(|old| !covers(&new, old));
            if !profile.floors.iter().any(|old| covers(old, &new)) {
                profile.floors.push(new);
            }
        }
        self.relaxations.extend(fresh.filter(|_| depth == Depth::Backward));
        root
    }

    /// Looks for an error within `radius`, and says whether it found one.
    pub fn attack(&mut self, radius: f64, plan: Plan) -> bool {
        for _ in 0..3 {
            let found = self.search(radius, self.goal, plan);
            let promising = found.score < 0.0;
            if !promising && self.terms.errors_only {
                break;
            }
            match self.offer(found, radius) {
                Some(shortfall) if shortfall <= 0.0 => return true,
                // The referee wants the point deeper past the boundary than the search went.
                Some(shortfall) if promising && !self.linear => {
                    self.goal = 2.0 * (self.goal - shortfall)
                }
                _ => break,
            }
        }
        false
    }

    fn search(&mut self, radius: f64, goal: f64, plan: Plan) -> Proposal {
        let near = &self.target.near;
        let valid = self.relaxations.iter().filter(|planes| planes.radius >= radius);
        let planes = valid.min_by(|a, b| a.radius.total_cmp(&b.radius));
        // A class whose plane stays positive cannot cause an error.
        let level = if self.terms.errors_only && !self.linear { 0.0 } else { f64::INFINITY };
        let open = planes.map_or(Vec::new(), |planes| planes.open(near, radius, level));
        let exact = self.linear && self.target.score == Score::Margin;
        let leads = open.iter().take(if exact { 1 } else { Attacker::MAX_TARGETS }).map(|plane| {
            let mut step = vec![0.0; plane.weights.len()];
            near.steepest(&plane.weights, radius, &mut step);
            Lead { class: plane.class, step }
        });
        let mut leads: Vec<_> = leads.collect();
        if exact && let Some(Lead { step, .. }) = leads.pop() {
            let score = open[0].at_centre
                + step.iter().zip(&*open[0].weights).map(|(d, w)| d * w).sum::<f64>();
            return Proposal { step, score };
        }
        let mut seed = [0; 32];
        let words =
            [self.terms.seed, self.case.profile.row as u64, radius.to_bits(), plan.restarts as u64];
        seed.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        let quest = Quest { radius, goal, plan, leads: &leads, complete: planes.is_some() };
        self.tools.attacker.search(&self.target, &quest, &mut ChaCha8Rng::from_seed(seed))
    }

    /// Puts a proposal before the referee. Returns how far it falls short of being an error.
    fn offer(&mut self, proposal: Proposal, radius: f64) -> Option<f64> {
        let witness = self.tools.referee.judge(&self.target, &proposal.step, radius)?;
        let shortfall = witness.shortfall();
        if self.record(witness) {
            self.nearest = Some(proposal);
        }
        Some(shortfall)
    }

    /// Adds a witness to the profile, and says whether it is the closest error so far.
    fn record(&mut self, witness: Witness) -> bool {
        let (profile, new) = (
            &mut self.case.profile,
            Reached { distance: witness.distance(), score: witness.score() },
        );
        let closest =
            witness.is_error() && profile.attacked.is_none_or(|known| new.distance < known);
        if closest {
            profile.attacked = Some(new.distance);
        }
        let lowest = new.score < profile.margin(new.distance).hi;
        if lowest {
            profile.reached.retain(|old| old.distance < new.distance || old.score < new.score);
            profile.reached.push(new);
        }
        if self.keep && (closest || lowest) {
            let in_use = |kept: &Witness| {
                let reached = Reached { distance: kept.distance(), score: kept.score() };
                (kept.is_error() && profile.attacked == Some(kept.distance()))
                    || profile.reached.contains(&reached)
            };
            self.case.witnesses.retain(in_use);
            self.case.witnesses.push(witness);
        }
        closest
    }

    /// Moves the closest error of this sitting closer to the example.
    pub fn approach(&mut self, turns: usize) {
        let Some(found) = self.nearest.take() else { return };
        for _ in 0..3 {
            if found.score >= self.goal {
                break;
            }
            let mut closer = found.clone();
            self.tools.attacker.approach(&self.target, &mut closer, self.goal, turns);
            let radius = self.terms.norm.of(&closer.step);
            match self.offer(closer, radius) {
                Some(shortfall) if shortfall > 0.0 => self.goal = 2.0 * (self.goal - shortfall),
                _ => break,
            }
        }
    }

    /// Finds the distance to the nearest error of a linear model, from both sides.
    pub fn settle_linear(&mut self, plan: Plan) {
        if self.profile().certified.is_none() {
            return;
        }
        let (near, planes) = (&self.target.near, &self.relaxations[0]);
        let limit = MAX_RADIUS;
        let root = planes.root(near, 0.0, limit);
        if self.certifies() && root > 0.0 {
            self.case.profile.certified = Some(root);
            self.case.profile.floors.extend(planes.floor(near, root, self.target.score));
        }
        for depth in [1.0, 4.0, 64.0, 4096.0] {
            if !self.attacks() || root == limit {
                break;
            }
            let radius = self.relaxations[0].root(&self.target.near, depth * self.goal, limit);
            if self.attack(radius.min(self.target.near.reach()), plan) {
                break;
            }
        }
    }

    /// Judges a point that an outside attack found, and says whether it is an error. One that
    /// rounding has put just outside one of the `radii` is also tried just inside.
    pub fn consider(&mut self, point: &[f32], radii: &[f64]) -> bool {
        let centre = self.target.near.centre();
        let step: Vec<_> = point.iter().zip(centre).map(|(&p, x)| f64::from(p) - x).collect();
        let length = self.terms.norm.of(&step);
        let rounding = self.terms.norm.of(centre) * f64::from(f32::EPSILON);
        let missed = |radius: &&f64| {
            length > **radius * (1.0 - 1e-9) && length <= **radius * (1.0 + 1e-4) + rounding
        };
        let tries = [MAX_RADIUS].into_iter().chain(radii.iter().filter(missed).copied());
        let shortfalls =
            tries.map(|radius| self.offer(Proposal { step: step.clone(), score: 0.0 }, radius));
        shortfalls.flatten().fold(f64::INFINITY, f64::min) <= 0.0
    }
}

impl Case {
    /// A case about which nothing is known yet.
    pub(super) fn new(example: usize, row: usize, label: usize) -> Self {
        let clean = Interval::new(f64::MIN, f64::MAX);
        let profile = Profile {
            row,
            label,
            clean,
            certified: None,
            attacked: None,
            floors: vec![],
            reached: vec![],
        };
        Self { example, profile, rival: label, witnesses: Vec::new() }
    }
}
