//! The moves that a scheduler can make on one example, each of which can only narrow its profile.

mod branching;

use std::mem::replace;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::survey::{Case, Keep, Terms};
use super::{Profile, Reached, Side, Slope};
use crate::attack::{Attacker, Lead, Plan, Proposal, Quest, Referee, Standing, Target, Witness};
use crate::bracket::Upper;
use crate::certify::{AffineModel, Certifier, Depth, Planes};
use crate::margin::{Gaps, Score};
use crate::rounding::{down, greatest, up};
use crate::threat::{MAX_RADIUS, Neighbourhood};

/// One thread's buffers.
pub(super) struct Tools<'a> {
    certifier: Certifier<'a>,
    /// A second certifier, for difference quotients.
    quotients: Certifier<'a>,
    attacker: Attacker<'a>,
    referee: Referee<'a>,
}

impl<'a> Tools<'a> {
    pub fn new(&Terms { model, norm, effort, clock, .. }: &Terms<'a>) -> Self {
        let certifier = || Certifier::new(&model.graph, norm).with_clock(clock);
        let mut quotients = certifier();
        quotients.allowance = effort.allowance();
        Self {
            quotients,
            certifier: certifier(),
            attacker: Attacker::new(model),
            referee: Referee::new(model),
        }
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
    /// Holds the example's gap to each wrong class.
    gaps: Gaps,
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
        let standing = case.standing.clone().or_else(|| tools.referee.judge_example(&target))?;
        let relaxations =
            affine.map(|model| model.planes(target.label, &standing.gaps)).into_iter().collect();
        let keep = match terms.keep {
            Keep::All => true,
            Keep::First(count) => case.example < count,
        };
        case.stand(&standing, terms.score, Upper(target.near.reach()));
        if keep && case.profile.attacked == Some(0.0) && case.closest_error().is_none() {
            case.witnesses.push(standing.witness(&target));
        }
        let Standing { gaps, guard } = standing;
        let goal = -guard * if affine.is_some() { 1.5 } else { 8.0 };
        Some(Self {
            tools,
            case,
            terms,
            target,
            keep,
            goal,
            gaps,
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

    /// Whether a relaxation has already given up within `radius`.
    pub fn is_hopeless(&self, radius: f64) -> bool {
        radius >= self.case.hopeless
    }

    /// Bounds the profile from below within `radius`. Returns how far the relaxation would
    /// certify if it held at every radius, which tells a scheduler where to try next.
    pub fn certify(&mut self, radius: f64, depth: Depth) -> f64 {
        let Target { near, label, .. } = &self.target;
        let tried = !self.linear && !self.is_hopeless(radius);
        let fresh =
            tried.then(|| self.tools.certifier.planes(near, *label, radius, depth)).flatten();
        if tried && !self.terms.clock.expired() {
            if depth == Depth::Backward {
                self.case.passes = self.tools.certifier.spent();
            }
            if fresh.is_none() && (depth == Depth::Backward || self.is_costly()) {
                self.case.hopeless = radius;
            }
        }
        self.adopt(fresh, radius, depth == Depth::Backward)
    }

    /// Whether backward passes take too long for a scheduler that tries many radii.
    fn is_costly(&self) -> bool {
        self.case.passes > self.terms.effort.allowance()
    }

    /// The best certificate that the effort allows for one of many radii.
    pub fn certify_thriftily(&mut self, radius: f64) -> f64 {
        let usual = replace(&mut self.tools.certifier.allowance, self.terms.effort.allowance());
        let root =
            self.certify(radius, if self.is_costly() { Depth::Intervals } else { Depth::Backward });
        self.tools.certifier.allowance = usual;
        root
    }

    /// Adds to the profile what `fresh` planes show, or a linear model's own.
    fn adopt(&mut self, fresh: Option<Planes>, radius: f64, keep: bool) -> f64 {
        let Target { near, score, .. } = &self.target;
        let Some(planes) = fresh.as_ref().or(self.relaxations.first().filter(|_| self.linear))
        else {
            return 0.0;
        };
        let profile = &mut self.case.profile;
        let floors = planes.floors(near, (0.0, radius), *score);
        let floor = floors.first().copied();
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
        floors.into_iter().for_each(|floor| profile.add_floor(floor));
        // With several classes the chord from the example is loose, and a linear model's profile
        // is to be exact. So it also gets the chords to the nearest radii already examined.
        if self.linear && planes.planes.len() > 1 {
            let (below, above) = self.case.neighbours(radius);
            let shells = [(below, radius), (radius, above)]
                .into_iter()
                .filter(|&(from, to)| from > 0.0 && to.is_finite());
            shells
                .flat_map(|shell| planes.floors(near, shell, *score))
                .for_each(|floor| self.case.profile.add_floor(floor));
        }
        self.relaxations.extend(fresh.filter(|_| keep));
        root
    }

    /// Looks for an error within `radius`, and says whether it found one.
    pub fn attack(&mut self, radius: f64, plan: Plan) -> bool {
        for _ in 0..3 {
            let found = self.search(radius, self.goal, 0.0, plan);
            if found.score >= 0.0 && !self.linear {
                break;
            }
            match self.offer(found, radius) {
                Some(shortfall) if shortfall <= 0.0 => return true,
                // The referee wants the point deeper past the boundary than the search went.
                Some(shortfall) if !self.linear => self.goal = 2.0 * (self.goal - shortfall),
                _ => break,
            }
        }
        false
    }

    /// Bounds the profile from above at `radius`, by the lowest score that a search finds. If
    /// `errors_suffice`, it stops at an error and moves that closer.
    pub fn descend(&mut self, radius: f64, errors_suffice: bool, plan: Plan) {
        let goal = if errors_suffice { self.goal } else { f64::NEG_INFINITY };
        let found = self.search(radius, goal, f64::INFINITY, plan);
        self.offer(found, radius);
        if errors_suffice && !self.linear {
            self.approach(1);
        }
    }

    /// Bounds how steeply the profile can fall from the example within `radius`. In a network this
    /// uses the ranges of the last certificate, which must reach that far.
    pub fn bound_slope(&mut self, radius: f64) {
        let (Target { near, label, score }, tools) = (&self.target, &mut *self.tools);
        let falls = match self.relaxations.first().filter(|_| self.linear) {
            Some(exact) => exact
                .planes
                .iter()
                .map(|plane| up::add(near.steepest_rate(&plane.weights), plane.drift))
                .collect(),
            None => tools
                .quotients
                .falls(&tools.certifier, near, *label, radius)
                .unwrap_or(vec![f64::INFINITY]),
        };
        let profile = &mut self.case.profile;
        // A class that starts above the margin has that lead to lose first.
        let net = falls.iter().zip(&self.gaps).map(|(&fall, gap)| match score {
            Score::Margin => {
                up::sub(fall, down::div(down::sub(gap.lo, profile.clean.hi).max(0.0), radius))
            }
            Score::SoftMargin => fall,
        });
        let slope = Slope { radius, constant: net.fold(0.0, greatest) };
        profile.slopes.extend(slope.constant.is_finite().then_some(slope));
    }

    /// Notes that the profile has been examined at `radius`.
    pub fn mark(&mut self, radius: f64) {
        self.case.probed.push(radius);
    }

    /// Notes that the nearest error has been looked for up to `limit`.
    pub fn mark_located(&mut self, limit: f64) {
        self.case.located = limit;
    }

    pub fn case(&self) -> &Case {
        self.case
    }

    /// Searches within `radius`. Classes whose planes stay above `level` are left out.
    fn search(&mut self, radius: f64, goal: f64, level: f64, plan: Plan) -> Proposal {
        let near = &self.target.near;
        let valid = self.relaxations.iter().filter(|planes| planes.radius >= radius);
        let planes = valid.min_by(|a, b| a.radius.total_cmp(&b.radius));
        let level = if self.linear { f64::INFINITY } else { level };
        let open = planes.map_or(Vec::new(), |planes| planes.open(near, radius, level));
        let exact = self.linear && (self.target.score == Score::Margin || self.gaps.len() == 1);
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
        let quest = Quest {
            radius,
            goal,
            plan,
            leads: &leads,
            complete: planes.is_some(),
            clock: self.terms.clock,
        };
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
        let root = planes.distance_to(near, 0.0);
        if self.certifies() && root > 0.0 {
            self.case.profile.certified = Some(root);
            self.case.profile.floors.extend(planes.floors(near, (0.0, root), self.target.score));
        }
        for depth in [1.0, 4.0, 64.0, 4096.0] {
            if !self.attacks() || root == MAX_RADIUS {
                break;
            }
            let radius = self.relaxations[0].distance_to(&self.target.near, depth * self.goal);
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
