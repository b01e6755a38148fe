//! Mehrotra's predictor-corrector method, which stops on a duality gap that it has checked.

use ndarray::s;

use super::cone::{Scaling, Vector};
use super::problem::Problem;
use super::program::{Factor, Program};

const MAX_ITERATIONS: usize = 150;

/// The part of the way to the cone's boundary that a step goes.
const CAUTION: f64 = 0.99;

/// Below this objective the tolerance is no longer relative.
const SMALL_OBJECTIVE: f64 = 0.1;

/// The best point that was found, and the best bound.
pub struct Optimum {
    pub w: Vector,
    pub b: f64,
    pub t: f64,
    pub upper: f64,
    pub lower: f64,
    pub iterations: usize,
}

impl Optimum {
    pub fn is_within(&self, tolerance: f64) -> bool {
        self.upper - self.lower <= tolerance * self.upper.max(SMALL_OBJECTIVE)
    }
}

/// The variables, the slack h − Gv and the multipliers, or a change in them.
struct Point {
    v: Vector,
    slack: Vector,
    dual: Vector,
}

/// Goes on until the gap is within `tolerance`, or no step can be taken.
pub fn minimise(problem: &Problem, tolerance: f64) -> Optimum {
    let program = Program::new(problem);
    let w = Vector::zeros(program.b);
    let (upper, t) = problem.value(&w, 0.0, 0.0);
    // No term of the objective is negative.
    let mut best = Optimum { w, b: 0.0, t, upper, lower: 0.0, iterations: 0 };
    let (cost, limits) = (program.cost(), program.limits());
    let mut next = start(&program, &cost, &limits);
    while let Some(point) = next {
        let (w, b) = (point.v.slice(s![..program.b]).to_owned(), point.v[program.b]);
        let (upper, t) = problem.value(&w, b, point.v[program.t]);
        if upper < best.upper {
            best = Optimum { w, b, t, upper, ..best };
        }
        let shares = point.dual.mapv(|share| share.max(0.0)).to_vec();
        best.lower = best.lower.max(problem.dual_value(program.multipliers(&shares)));
        if best.is_within(tolerance) || best.iterations == MAX_ITERATIONS {
            break;
        }
        best.iterations += 1;
        next = step(&program, point, &cost, &limits);
    }
    best
}

/// The least-squares solution of the optimality conditions, moved into the cone.
fn start(program: &Program, cost: &Vector, limits: &Vector) -> Option<Point> {
    let (cone, unit) = (program.cone, program.cone.unit());
    let v =
        program.factor(&cone.scaling(&unit, &unit))?.solve(&(program.transposed(limits) - cost));
    let slack = limits - program.apply(&v);
    Some(Point { v, dual: cone.inside(-&slack), slack: cone.inside(slack) })
}

fn step(program: &Program, point: Point, cost: &Vector, limits: &Vector) -> Option<Point> {
    let (cone, Point { v, slack, dual }) = (program.cone, point);
    let scaling = cone.scaling(&slack, &dual);
    let newton = Newton {
        program,
        factor: program.factor(&scaling)?,
        stationarity: program.curvature(&v) + cost + program.transposed(&dual),
        feasibility: program.apply(&v) + &slack - limits,
        scaling: &scaling,
    };
    let reach = |to: &Point| cone.reach(&slack, &to.slack).min(cone.reach(&dual, &to.dual));
    let scaled = scaling.apply(&dual);

    let predictor = newton.direction(&-&scaled, 0);
    let centring = (1.0 - reach(&predictor).min(1.0)).powi(3) * slack.dot(&dual) / cone.degree();
    let curve = cone.product(&scaling.undo(&predictor.slack), &scaling.apply(&predictor.dual));
    let wanted = cone.quotient(&scaled, &(cone.unit() * centring - curve)) - &scaled;
    let change = newton.direction(&wanted, 1);

    let length = (CAUTION * reach(&change)).min(1.0);
    let point = Point {
        v: v + change.v * length,
        slack: slack + change.slack * length,
        dual: dual + change.dual * length,
    };
    (point.v.sum() + point.slack.dot(&point.dual)).is_finite().then_some(point)
}

/// Newton's equations at one point.
struct Newton<'a> {
    program: &'a Program<'a>,
    factor: Factor<'a>,
    scaling: &'a Scaling,
    stationarity: Vector,
    feasibility: Vector,
}

impl Newton<'_> {
    /// The change that removes both residuals, with W⁻¹·Δslack + W·Δdual = `wanted`.
    fn direction(&self, wanted: &Vector, refinements: usize) -> Point {
        let Self { program, scaling, .. } = *self;
        let weighted = |v: &Vector| scaling.undo(&scaling.undo(v));
        let mut change = Point {
            v: Vector::zeros(program.variables()),
            slack: -&self.feasibility,
            dual: weighted(&self.feasibility) + scaling.undo(wanted),
        };
        for _ in 0..=refinements {
            let left = &self.stationarity + program.curvature(&change.v);
            let more = self.factor.solve(&-(left + program.transposed(&change.dual)));
            let moved = program.apply(&more);
            change.dual += &weighted(&moved);
            change.slack -= &moved;
            change.v += &more;
        }
        change
    }
}
