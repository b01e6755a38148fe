//! Branch and bound over the sides of kinks.
//!
//! The leaves of the tree always cover the region, so the lowest of their bounds holds on all of
//! it, whenever the search stops. The lowest leaves are split first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::ascent::{Schedule, slopes};
use super::game::play;
use super::lanes::LANES;
use super::problem::{Cone, Objective, Problem};
use super::{Meter, Solver};
use crate::certify::better;

/// The most memory for open leaves. Past half of it the search goes depth first, which closes
/// leaves as fast as it opens them, and at the limit it stops.
const MAX_BYTES: usize = 128 << 20;

/// The search ends once this many leaves can be neither closed nor split.
const MAX_STUCK: usize = 16;

const GRAIN: f32 = i16::MAX as f32;

/// The state of one row in one leaf.
#[derive(Clone, Copy)]
struct Setting {
    line: f32,
    cut: u8,
    side: i8,
}

/// A row that is worth splitting, with the first multiplier of its positive and its negative side.
#[derive(Clone, Copy)]
struct Candidate {
    row: usize,
    multipliers: [f32; 2],
}

struct Leaf {
    objective: usize,
    /// At most the objective, within the leaf.
    bound: f64,
    /// For each row of the cone.
    settings: Box<[Setting]>,
    /// For each variable of the cone, its reference in steps of 1/[`GRAIN`].
    references: Box<[i16]>,
    candidates: SmallVec<[Candidate; 4]>,
}

impl Ord for Leaf {
    fn cmp(&self, other: &Self) -> Ordering {
        other.bound.total_cmp(&self.bound)
    }
}

impl PartialOrd for Leaf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Leaf {}

pub(super) struct Tree<'t> {
    problem: &'t Problem<'t>,
    solver: &'t mut Solver,
    objectives: &'t [Objective],
    enough: f64,
    open: BinaryHeap<Leaf>,
    /// The open leaves of the depth-first search.
    deep: Vec<Leaf>,
    /// For each objective, the lowest bound among the leaves that are not open.
    closed: Vec<f64>,
    /// The leaves that could be neither closed nor split.
    stuck: usize,
    max_bytes: usize,
    /// The work spent and the lowest bound, from time to time.
    history: Vec<(f64, f64)>,
}

impl<'t> Tree<'t> {
    /// A tree with one leaf for each objective, which has been through the ascent.
    pub fn new(
        problem: &'t Problem,
        solver: &'t mut Solver,
        objectives: &'t [Objective],
        enough: f64,
        meter: &mut Meter,
    ) -> Self {
        let cone = problem.cone(objectives.iter().map(|objective| &objective.form));
        let steps = (0.02 * (meter.allowed - meter.spent) / cone.cost).clamp(12.0, 24.0) as usize;
        solver.batch.cone = cone;
        let closed = vec![f64::INFINITY; objectives.len()];
        let mut tree = Self {
            problem,
            solver,
            objectives,
            enough,
            open: BinaryHeap::new(),
            deep: Vec::new(),
            closed,
            stuck: 0,
            max_bytes: MAX_BYTES,
            history: Vec::new(),
        };
        for (chunk, objectives) in objectives.chunks(LANES).enumerate() {
            let bounds = tree.solver.solve_afresh(problem, objectives, steps, meter);
            bounds
                .into_iter()
                .enumerate()
                .for_each(|(lane, bound)| tree.keep(lane, chunk * LANES + lane, bound));
        }
        tree
    }

    /// For each objective, a lower bound that holds on the whole region.
    pub fn bounds(&self) -> Vec<f64> {
        let mut bounds = self.closed.clone();
        for leaf in self.open.iter().chain(&self.deep) {
            bounds[leaf.objective] = bounds[leaf.objective].min(leaf.bound);
        }
        bounds
    }

    /// Splits leaves until none is open, `follow` returns true, or the work or the memory runs
    /// out. Returns a guess at all the work that would close the tree. `follow` is shown
    /// low leaves, as the place of their objective and a step.
    pub fn grow(
        &mut self,
        meter: &mut Meter,
        follow: &mut dyn FnMut(usize, Vec<f64>) -> bool,
    ) -> f64 {
        let mut next_lead = 0.0;
        while let Some(lowest) = self.deep.last().or(self.open.peek()) {
            if meter.spent >= next_lead {
                next_lead =
                    meter.spent + (0.05 * meter.spent).min(100.0 * self.solver.batch.cone.cost);
                if follow(lowest.objective, self.step_to(lowest)) {
                    return 0.0;
                }
            }
            let now = (meter.spent, self.open.peek().unwrap_or(lowest).bound);
            if self.history.last().is_none_or(|last| now.0 > 1.1 * last.0) {
                self.history.push(now);
            }
            if self.bytes() > self.max_bytes || self.stuck >= MAX_STUCK {
                return f64::INFINITY;
            }
            // Stopping just short of the end would waste everything so far.
            let overrun = meter.spent > meter.allowed
                && (meter.spent > 3.0 * meter.allowed || self.outlook(now) > 3.0 * meter.allowed);
            if overrun || meter.clock.expired() {
                return self.outlook(now);
            }
            let parents: Vec<_> =
                (0..LANES / 2).map_while(|_| self.deep.pop().or_else(|| self.open.pop())).collect();
            let (whole, parents): (Vec<_>, Vec<_>) =
                parents.into_iter().partition(|leaf| leaf.candidates.is_empty());
            self.split(&parents, meter);
            let settled: Vec<_> =
                whole.into_iter().filter_map(|leaf| self.settle(leaf, meter)).collect();
            if settled.into_iter().any(|(objective, step)| follow(objective, step)) {
                return 0.0;
            }
        }
        if self.stuck == 0 { meter.spent } else { f64::INFINITY }
    }

    /// The lowest bound tends to rise by the same amount each time that the work doubles.
    fn outlook(&self, (spent, bound): (f64, f64)) -> f64 {
        let earlier = self.history.iter().rev().find(|(then, _)| *then < 0.4 * spent);
        let (then, before) = *earlier.unwrap_or(&self.history[0]);
        let missing = self.enough - bound;
        let rise = if spent > 1.2 * then {
            (bound - before) / (spent / then).log2()
        } else {
            0.3 * missing
        };
        1.5 * spent * (missing / rise.max(f64::MIN_POSITIVE)).min(200.0).exp2()
    }

    fn bytes(&self) -> usize {
        let leaf = 2 * size_of::<Leaf>()
            + size_of::<Setting>() * self.solver.batch.cone.rows.len()
            + size_of::<i16>() * self.solver.batch.cone.variables.len()
            + LANES / 2 * size_of::<Candidate>();
        leaf * (self.open.len() + self.deep.len())
    }

    /// The step from the example to the reference point of a leaf.
    fn step_to(&self, leaf: &Leaf) -> Vec<f64> {
        let mut t = vec![0.0; self.problem.features()];
        for (&feature, &m) in self.solver.batch.cone.features.iter().zip(&leaf.references) {
            t[feature] = f64::from(m) / f64::from(GRAIN);
        }
        self.problem.region.step(&t)
    }

    /// Closes a leaf that has nothing left to split. If its bound stays too low, returns its
    /// objective and a step to where that may be too low indeed.
    fn settle(&mut self, mut leaf: Leaf, meter: &mut Meter) -> Option<(usize, Vec<f64>)> {
        let objective = &self.objectives[leaf.objective];
        let sides: Vec<_> = leaf.settings.iter().map(|setting| setting.side.into()).collect();
        let problem = self.problem;
        let play = |cone: &Cone, level, meter: &mut Meter| {
            play(
                problem,
                cone,
                &sides,
                (&objective.form, objective.scaled(level) + objective.form.error),
                meter,
            )
        };
        if let Some(played) = play(&self.solver.batch.cone, self.enough, meter) {
            leaf.settings
                .iter_mut()
                .zip(&played.multipliers)
                .for_each(|(setting, &beta)| setting.line = beta as f32);
            self.solver.clear(self.problem);
            self.load(0, &leaf, None);
            let found =
                self.solver.solve(self.problem, Schedule { steps: 0, ..Schedule::WARM }, meter);
            leaf.bound = better(leaf.bound, objective.bound(found[0]));
        }
        self.closed[leaf.objective] = self.closed[leaf.objective].min(leaf.bound);
        (leaf.bound <= self.enough).then(|| {
            self.stuck += 1;
            // A leaf may have no interior. The game for a lower level then still finds a low point.
            let played = play(&self.solver.batch.cone, 0.5 * (self.enough + leaf.bound), meter);
            let step = played.map(|played| self.problem.region.step(&played.point));
            (leaf.objective, step.unwrap_or_else(|| self.step_to(&leaf)))
        })
    }

    /// Splits a few leaves. Spare lanes try several rows for each, and the row that raises its two
    /// sides most is taken.
    fn split(&mut self, parents: &[Leaf], meter: &mut Meter) {
        let Some(tries) = (LANES / 2).checked_div(parents.len()) else { return };
        self.solver.clear(self.problem);
        let lanes = |place: usize| {
            (2 * place * tries..).step_by(2).zip(parents[place].candidates.iter().take(tries))
        };
        for (place, parent) in parents.iter().enumerate() {
            for (lane, &candidate) in lanes(place) {
                (0..2).for_each(|side| self.load(lane + side, parent, Some((candidate, side))));
            }
        }
        let found = self.solver.solve(self.problem, Schedule::WARM, meter);
        meter.spent += 2.0 * self.solver.batch.cone.cost;
        for (place, parent) in parents.iter().enumerate() {
            let bound = |lane: usize| self.objectives[parent.objective].bound(found[lane]);
            // The size of a subtree grows about exponentially with what its bound lacks.
            let size = |lane: usize| {
                let lack = (self.enough - bound(lane)) / (self.enough - parent.bound);
                if lack < 0.0 { 0.0 } else { (6.0 * lack).exp() }
            };
            let pairs = lanes(place).map(|(lane, _)| (size(lane) + size(lane + 1), lane));
            let (_, lane) =
                pairs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a parent has a candidate");
            let mut children =
                [lane, lane + 1].map(|lane| (lane, better(parent.bound, bound(lane))));
            children.sort_by(|a, b| b.1.total_cmp(&a.1));
            children.into_iter().for_each(|(lane, bound)| self.keep(lane, parent.objective, bound));
        }
    }

    /// Puts a leaf into a lane, with one more row kept to its positive (0) or negative (1) side.
    fn load(&mut self, lane: usize, leaf: &Leaf, split: Option<(Candidate, usize)>) {
        let Solver { batch, ascent, .. } = self.solver;
        batch.set(lane, &self.objectives[leaf.objective].form);
        for (&row, setting) in batch.cone.rows.iter().zip(&leaf.settings) {
            let unit = &mut ascent.units[row];
            (unit.line.value.0[lane], unit.cut.value.0[lane]) =
                (setting.line, f32::from(setting.cut) / 255.0);
            batch.sides[row].0[lane] = setting.side.into();
        }
        if let Some((Candidate { row, multipliers }, side)) = split {
            ascent.units[row].line.value.0[lane] = multipliers[side];
            batch.sides[row].0[lane] = [1.0, -1.0][side];
        }
        let points = ascent.references(self.problem);
        for (&variable, &m) in batch.cone.variables.iter().zip(&leaf.references) {
            points[variable][0].0[lane] = f32::from(m) * (1.0 / GRAIN);
        }
    }

    /// Makes a lane a leaf, which stays open if its bound is too low.
    fn keep(&mut self, lane: usize, objective: usize, bound: f64) {
        if bound > self.enough {
            self.closed[objective] = self.closed[objective].min(bound);
            return;
        }
        let Solver { batch, ascent, .. } = self.solver;
        let rows = &batch.cone.rows;
        let setting = |&row: &usize| Setting {
            line: ascent.units[row].line.value.0[lane],
            cut: (ascent.units[row].cut.value.0[lane] * 255.0) as u8,
            side: batch.sides[row].0[lane] as i8,
        };
        let settings = rows.iter().map(setting).collect();
        let free = rows.iter().filter(|&&row| {
            batch.sides[row].0[lane] == 0.0 && self.problem.rows[row].shape.is_kink()
        });
        let mut free: Vec<_> = free.map(|&row| (-ascent.units[row].loss.0[lane], row)).collect();
        let by_loss = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0);
        if free.len() > LANES / 2 {
            free.select_nth_unstable_by(LANES / 2, by_loss);
            free.truncate(LANES / 2);
        }
        free.sort_by(by_loss);
        // These multipliers leave λ, and so the bound, as they were before the split.
        let candidates = free.into_iter().map(|(_, row)| {
            let (unit, (left, right)) = (&ascent.units[row], slopes(&self.problem.rows[row].shape));
            let (whole, line) =
                (unit.pull.0[lane].max(0.0) * (right - left) as f32, unit.line.value.0[lane]);
            Candidate { row, multipliers: [whole * (1.0 - line), whole * line] }
        });
        let candidates = candidates.collect();
        let points = ascent.references(self.problem);
        let references = batch
            .cone
            .variables
            .iter()
            .map(|&variable| (points[variable][0].0[lane] * GRAIN) as i16)
            .collect();
        let leaf = Leaf { objective, bound, settings, references, candidates };
        if self.bytes() > self.max_bytes / 2 { self.deep.push(leaf) } else { self.open.push(leaf) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certify::reduced::problem::Form;
    use crate::certify::reduced::region::Region;
    use crate::certify::reduced::shape::Shape;
    use crate::clock::Clock;
    use crate::threat::{Domain, Neighbourhood, Norm};

    /// Minimises `constant` − Σ (2|z| − 1) over a cube, for twenty rows z with ‖z‖₁ = 1. Returns the
    /// true minimum, which is at a corner, the tree's bound, and the most memory that it held.
    fn search(constant: f64, max_bytes: usize) -> (f64, f64, usize) {
        let near = Neighbourhood::new(Norm::Linf, &Domain::None, &[0.0; 8]);
        let mut problem = Problem::new(Region::new(&near, 1.0));
        let form = |variables: std::ops::Range<u32>, weights, centre| Form {
            variables: variables.collect(),
            weights,
            centre,
            error: 0.0,
        };
        let row = |i: i32| {
            form(
                0..8,
                (0..8).map(|j| f64::from((i * 8 + j).pow(2)).sin().signum() / 8.0).collect(),
                0.0,
            )
        };
        let rows: Vec<_> = (0..20).map(row).collect();
        let kink =
            Shape { corners: [[-1.0, 1.0], [0.0, -1.0], [1.0, 1.0]].into(), band: 0.0.into() };
        problem.add_layer(&rows, vec![kink; 20]).unwrap();
        let at = |corner: usize| {
            let z = |row: &Form| {
                (0..8).map(|j| row.weights[j] * [1.0, -1.0][corner >> j & 1]).sum::<f64>()
            };
            constant - rows.iter().map(|row| 2.0 * z(row).abs() - 1.0).sum::<f64>()
        };
        let objectives =
            [Objective::new(&problem, form(8..28, vec![-1.0; 20], constant), f64::MIN).unwrap()];
        let (mut solver, mut meter) =
            (Solver::default(), Meter { spent: 0.0, allowed: 0.0, clock: Clock::ENDLESS });
        let mut tree = Tree::new(&problem, &mut solver, &objectives, 0.0, &mut meter);
        let mut most = 0;
        tree.max_bytes = max_bytes;
        for _ in 0..20_000 {
            meter.allowed = meter.spent + 1.0;
            tree.grow(&mut meter, &mut |_, _| false);
            most = most.max(tree.bytes());
        }
        ((0..256).map(at).fold(f64::MAX, f64::min), tree.bounds()[0], most)
    }

    #[test]
    fn a_tree_that_outgrows_its_memory_goes_depth_first_or_stops() {
        let constant = 0.01 - search(0.0, 0).0;
        let (lowest, bound, free) = search(constant, MAX_BYTES);
        assert!(0.0 < bound && bound <= lowest, "{bound} {free}");
        let (_, bound, held) = search(constant, free);
        assert!(0.0 < bound && bound <= lowest && held < free, "{bound} {held} {free}");
        let (_, bound, held) = search(constant, free / 50);
        assert!(bound <= 0.0 && held <= free / 10, "{bound} {held} {free}");
    }
}
