//! Optimised relaxations and branch and bound, on what is left of a network near one example.
//!
//! `build` goes through the layers, has `narrow` tighten each one's ranges, and adds its nonlinear
//! units to a `problem`. `ascent` looks for multipliers, `dual` proves a bound from them, and `branch` splits
//! units until the bound is high enough. Where nothing is left to split, `game` finds the best multipliers.

mod ascent;
mod branch;
mod build;
mod dual;
mod expand;
mod game;
mod lanes;
mod narrow;
mod problem;
mod region;
mod shape;

use super::{Certifier, Depth, Planes, better};
use crate::attack::Lead;
use crate::clock::Clock;
use crate::threat::Neighbourhood;
use ascent::{Ascent, Schedule};
use branch::Tree;
use build::Builder;
use dual::{Batch, Prover};
use lanes::LANES;
use problem::{Objective, Problem};

/// What a search is to prove, and what it may spend.
#[derive(Clone, Copy)]
pub(crate) struct Mission {
    pub radius: f64,
    /// A gap that is proven to stay above this needs no more work.
    pub enough: f64,
    /// A count of operations, in about the nanoseconds that they take on a recent core.
    pub work: f64,
}

/// How a search ended.
pub(crate) struct Outcome {
    /// `None` if it did not get through the layers.
    pub planes: Option<Planes>,
    /// A guess at the work that would finish it, which is ∞ if none would.
    pub outlook: f64,
}

/// Counts a search's work.
struct Meter<'a> {
    spent: f64,
    allowed: f64,
    clock: Clock<'a>,
}

/// Bounds the functions of one batch at a time.
#[derive(Default)]
pub(super) struct Solver {
    batch: Batch,
    ascent: Ascent,
    prover: Prover,
}

/// The work of a proof, in steps of the ascent.
const PROOF_STEPS: usize = 4;

impl Solver {
    /// Empties every lane, within the batch's cone.
    fn clear(&mut self, problem: &Problem) {
        self.batch.clear(problem);
        self.ascent.reset(problem, &self.batch);
    }

    /// Proven lower bounds on the batch's functions. One that is not finite means nothing.
    fn solve(&mut self, problem: &Problem, schedule: Schedule, meter: &mut Meter) -> [f64; LANES] {
        meter.spent += (schedule.steps + PROOF_STEPS) as f64 * self.batch.cone.cost;
        let suggested = self.ascent.climb(problem, &self.batch, schedule, meter.clock);
        self.prover.bounds(problem, &self.batch, &suggested)
    }

    /// Proven lower bounds on at most [`LANES`] objectives within the batch's cone, with no splits.
    fn solve_afresh(
        &mut self,
        problem: &Problem,
        objectives: &[Objective],
        steps: usize,
        meter: &mut Meter,
    ) -> Vec<f64> {
        self.clear(problem);
        objectives
            .iter()
            .enumerate()
            .for_each(|(lane, objective)| self.batch.set(lane, &objective.form));
        let found = self.solve(problem, Schedule { steps, ..Schedule::COLD }, meter);
        objectives
            .iter()
            .zip(found)
            .map(|(objective, found)| better(objective.known, objective.bound(found)))
            .collect()
    }
}

impl Certifier<'_> {
    /// Planes below the margins within a radius, as high as the work allows. `follow` is shown the
    /// points where the relaxation is lowest, and ends the search by returning true.
    pub fn search(
        &mut self,
        near: &Neighbourhood,
        label: usize,
        mission: Mission,
        follow: &mut dyn FnMut(Lead) -> bool,
    ) -> Outcome {
        let Mission { radius, enough, work } = mission;
        // No count would ever exceed an allowance of NaN.
        let mut builder = Builder::new(self, near, radius, work.max(0.0));
        self.kept_radius = None;
        let add_node = |certifier: &mut Self, id| builder.add_node(certifier, id);
        if self.find_ranges(near, radius, Depth::Backward, add_node).is_none() {
            return Outcome { planes: None, outlook: builder.needed };
        }
        let mut planes = self.output_planes(near, label, radius);
        let mut open: Vec<_> = planes
            .planes
            .iter_mut()
            .map(|plane| (plane.lowest(near, radius), plane))
            .filter(|open| open.0 <= enough)
            .collect();
        let classes: Vec<_> = open.iter().map(|(known, plane)| (plane.class, *known)).collect();
        let Some(gaps) = builder.gaps(self, label, &classes) else {
            return Outcome { planes: Some(planes), outlook: f64::INFINITY };
        };
        let Builder { problem, mut meter, .. } = builder;
        let mut tree = Tree::new(&problem, &mut self.solver, &gaps, enough, &mut meter);
        let outlook = tree
            .grow(&mut meter, &mut |place, step| follow(Lead { class: classes[place].0, step }));
        for ((_, plane), bound) in open.iter_mut().zip(tree.bounds()) {
            plane.at_least = better(plane.at_least, bound);
        }
        Outcome { planes: Some(planes), outlook }
    }
}
