//! Worst cases, distances and multipliers on a finite space, as linear programs for microlp.

use itertools::Itertools;
use microlp::ComparisonOp::{Eq, Ge, Le};
use microlp::OptimizationDirection::{Maximize, Minimize};
use microlp::{Problem, Solution, SolveOptions};
use riskbound::numerics::dual::Ball;
use riskbound::{Error, Result};

use super::enumeration::{TU, mean_loss};
use crate::cases::finite::{Measure, Space};

/// The optimum, or `None` if no point is feasible.
fn solve(problem: &Problem) -> Result<Option<Solution>> {
    let failed = |cause| Error::Internal(format!("a linear program failed: {cause}"));
    let mut options = SolveOptions::default();
    options.tolerances.feasibility = 1e-10;
    match problem.solve_with(options) {
        Ok(outcome) => outcome.into_solution().map(Some).map_err(|_| failed("it stopped".into())),
        Err(microlp::Error::Infeasible) => Ok(None),
        Err(cause) => Err(failed(cause.to_string())),
    }
}

fn solve_feasible(problem: &Problem) -> Result<Solution> {
    solve(problem)?.ok_or(Error::Internal("a feasible linear program was called infeasible".into()))
}

/// The largest risk over all couplings that start at `measure` and stay within `ball`. Any radius
/// from 0 and any order up to ∞ will do.
pub fn worst_risk(space: &Space, measure: &Measure, ball: Ball) -> Result<f64> {
    let (mut problem, mut budget) = (Problem::new(Maximize), Vec::new());
    for &(z, mass) in measure {
        let mut leaving = Vec::new();
        for to in space.states() {
            let (gain, distance) = (space.loss(to) - space.loss(z), space.distance(z, to, ball));
            let cost = match ball.order {
                f64::INFINITY if distance <= ball.radius => 0.0,
                _ if distance == 0.0 => 0.0,
                order => (distance / ball.radius).powf(order),
            };
            // At p = 7 costs span twenty digits. Counting a costly move by what it spends, and not
            // by its mass, keeps every variable and coefficient within [0, 1].
            if gain > 0.0 && cost.is_finite() {
                let unit = 1.0 / cost.max(1.0);
                let amount = problem.add_var(gain * unit, (0.0, 1.0));
                leaving.push((amount, unit));
                budget.push((amount, cost * unit));
            }
        }
        problem.add_constraint(leaving, Le, mass);
    }
    problem.add_constraint(budget, Le, 1.0);
    Ok(mean_loss(space, measure) + solve_feasible(&problem)?.objective())
}

/// The least mean of `cost` over the couplings of two measures, or ∞ if none has a finite cost.
fn cheapest_plan([a, b]: [&Measure; 2], cost: impl Fn(usize, usize) -> f64) -> Result<f64> {
    let mut problem = Problem::new(Minimize);
    let (mut sent, mut received) = (vec![Vec::new(); a.len()], vec![Vec::new(); b.len()]);
    for (from, to) in (0..a.len()).cartesian_product(0..b.len()) {
        if cost(from, to).is_finite() {
            let mass = (problem.add_var(cost(from, to), (0.0, 1.0)), 1.0);
            sent[from].push(mass);
            received[to].push(mass);
        }
    }
    for (legs, atom) in sent.into_iter().chain(received).zip(a.iter().chain(b)) {
        problem.add_constraint(legs, Eq, atom.1);
    }
    Ok(solve(&problem)?.map_or(f64::INFINITY, |solution| solution.objective().max(0.0)))
}

/// W_pᵖ in the metric of `ball`, or W_∞. The solver's error is small in the power, not in its root.
pub fn transport_cost(space: &Space, measures: [&Measure; 2], ball: Ball) -> Result<f64> {
    let [a, b] = measures;
    let leg = |from: usize, to: usize| space.distance(a[from].0, b[to].0, ball);
    if ball.order.is_finite() {
        return cheapest_plan(measures, |from, to| leg(from, to).powf(ball.order));
    }
    let legs = (0..a.len()).cartesian_product(0..b.len()).map(|(from, to)| leg(from, to));
    for limit in legs.sorted_by(f64::total_cmp).dedup() {
        let allowed = |from, to| if leg(from, to) <= limit { 0.0 } else { f64::INFINITY };
        if cheapest_plan(measures, allowed)? == 0.0 {
            return Ok(limit);
        }
    }
    Ok(f64::INFINITY)
}

/// A distance in the form that [`transport_cost`] returns.
pub fn as_cost(distance: f64, order: f64) -> f64 {
    if order.is_finite() { distance.powf(order) } else { distance }
}

/// A minimiser of λε + mean φ_λ in Tu et al.'s metric. With `excess` false, the least λ at which
/// every example has φ_λ = f.
fn multiplier(space: &Space, measure: &Measure, eps: f64, excess: bool) -> Result<f64> {
    let mut problem = Problem::new(Minimize);
    let lambda = problem.add_var(eps, (0.0, f64::INFINITY));
    for &(z, mass) in measure {
        let above = problem.add_var(mass, (0.0, if excess { f64::INFINITY } else { 0.0 }));
        for to in space.states().filter(|&to| space.loss(to) > space.loss(z)) {
            let terms = [(lambda, space.distance(z, to, TU)), (above, 1.0)];
            problem.add_constraint(terms, Ge, space.loss(to) - space.loss(z));
        }
    }
    Ok(solve_feasible(&problem)?.var_value(lambda))
}

/// A minimiser λ̄ of λε + mean φ_λ. At ε = 0 the simplex method's vertex is the smallest one.
pub fn dual_minimiser(space: &Space, measure: &Measure, eps: f64) -> Result<f64> {
    multiplier(space, measure, eps, true)
}

/// λ⁺ by its definition, inf { λ : ψ(λ) = 0 }.
pub fn first_zero_of_psi(space: &Space, measure: &Measure) -> Result<f64> {
    multiplier(space, measure, 1.0, false)
}
