//! Settles a leaf in which every kink is split, so that all rows are affine in the features.
//!
//! One player picks a point of the region, and wants the objective low and every row on its side.
//! The other picks weights on those demands. If the second wins, the weights are multipliers that
//! close the leaf; if the first wins, the point is an error. A linear program plays the game on a
//! few points, and the region's steepest step adds the next. Like the ascent, this only suggests.

use microlp::{ComparisonOp, OptimizationDirection};
use ndarray::{Array1, Array2, ArrayView2, s};

use super::Meter;
use super::ascent::slopes;
use super::problem::{Cone, Form, Problem};

const MAX_POINTS: usize = 300;

/// One game may take as much work as its whole search, or this much.
const LEAST_WORK: f64 = 1e9;

/// The most rows times features that are written out.
const MAX_ENTRIES: usize = 1 << 20;

/// The best that each player found.
pub(super) struct Play {
    /// For each row of the cone, the multiplier of its side.
    pub multipliers: Vec<f64>,
    /// For each feature, its variable.
    pub point: Vec<f64>,
}

/// Plays for `form` to be above `level`, where `sides` has an entry for each row of the cone.
pub(super) fn play(
    problem: &Problem,
    cone: &Cone,
    sides: &[f64],
    (form, level): (&Form, f64),
    meter: &mut Meter,
) -> Option<Play> {
    let features = problem.features();
    (!sides.contains(&0.0) && sides.len() * features <= MAX_ENTRIES).then_some(())?;
    let demands = demands(problem, cone, sides, (form, level));
    let mut weights = Array1::from_shape_fn(demands.nrows(), |i| f64::from(i == 0));
    let (mut points, mut payoffs) =
        (Array2::zeros((0, features + 1)), Array2::zeros((0, demands.nrows())));
    let (mut best, mut ceiling) = ((f64::NEG_INFINITY, weights.clone()), f64::INFINITY);
    let last = meter.spent + meter.allowed.max(LEAST_WORK);
    while points.nrows() < MAX_POINTS && meter.spent <= last && !meter.clock.expired() {
        let mixed = weights.dot(&demands).to_vec();
        let point: Array1<_> =
            problem.region.lowest_point(&mixed[..features]).into_iter().chain([1.0]).collect();
        let payoff = demands.dot(&point);
        if payoff.dot(&weights) > best.0 {
            best = (payoff.dot(&weights), weights);
        }
        points.push_row(point.view()).ok()?;
        payoffs.push_row(payoff.view()).ok()?;
        meter.spent +=
            (demands.len() + 30 * payoffs.len() * payoffs.nrows().min(payoffs.ncols())) as f64;
        // Either player needs only half of the best result.
        if ceiling - best.0 <= 0.5 * best.0.max(-ceiling).max(1e-12) {
            break;
        }
        (ceiling, weights) = best_mix(payoffs.view())?;
    }
    let (_, shares) = best_mix((-&payoffs).t())?;
    // An empty leaf needs no weight on the objective, so it gets one too small to undo the win.
    let size = demands.row(0).fold(1.0, |sum, weight| sum + weight.abs());
    let own = best.1[0].max(0.1 * best.0.abs() / size).max(1e-20);
    Some(Play {
        multipliers: best.1.iter().skip(1).map(|weight| weight / own).collect(),
        point: shares.dot(&points).slice(s![..features]).to_vec(),
    })
}

/// The functions that the first player wants below zero: the objective less its level, and then
/// −side · z for each row. Each has a weight for every feature, and then a constant.
fn demands(
    problem: &Problem,
    cone: &Cone,
    sides: &[f64],
    (form, level): (&Form, f64),
) -> Array2<f64> {
    let features = problem.features();
    let mut demands = Array2::zeros((sides.len() + 1, features + 1));
    let expand =
        |demands: &Array2<f64>, terms: &mut dyn Iterator<Item = (usize, f64)>, constant: f64| {
            let mut sum = Array1::zeros(features + 1);
            sum[features] = constant;
            for (variable, weight) in terms {
                let Some(row) = variable.checked_sub(features) else {
                    sum[variable] += weight;
                    continue;
                };
                // On its side a kink's variable is slope · z − 1, and z is −side times its demand.
                let (place, (left, right)) =
                    (cone.rows.partition_point(|&own| own < row), slopes(&problem.rows[row].shape));
                sum.scaled_add(
                    weight * if sides[place] > 0.0 { -right } else { left },
                    &demands.row(place + 1),
                );
                sum[features] -= weight;
            }
            sum
        };
    let rows = cone
        .blocks
        .iter()
        .map(|&index| &problem.blocks[index])
        .flat_map(|block| block.rows.clone().map(move |row| (block, row)));
    for (place, (block, row)) in rows.enumerate() {
        let z = expand(&demands, &mut block.terms(row), problem.rows[row].centre);
        demands.row_mut(place + 1).assign(&(z * -sides[place]));
    }
    let mut terms =
        form.variables.iter().map(|&variable| variable as usize).zip(form.weights.iter().copied());
    let objective = expand(&demands, &mut terms, form.centre - level);
    demands.row_mut(0).assign(&objective);
    demands
}

/// The mix of the columns whose smallest entry is largest, and that entry.
fn best_mix(payoffs: ArrayView2<f64>) -> Option<(f64, Array1<f64>)> {
    payoffs.iter().all(|payoff| payoff.abs() < 1e12).then_some(())?;
    let mut program = microlp::Problem::new(OptimizationDirection::Maximize);
    let value = program.add_var(1.0, (f64::NEG_INFINITY, f64::INFINITY));
    let shares: Vec<_> = (0..payoffs.ncols()).map(|_| program.add_var(0.0, (0.0, 1.0))).collect();
    program.add_constraint(shares.iter().map(|&share| (share, 1.0)), ComparisonOp::Eq, 1.0);
    for row in payoffs.rows() {
        let terms = shares.iter().copied().zip(row.iter().copied());
        program.add_constraint(terms.chain([(value, -1.0)]), ComparisonOp::Ge, 0.0);
    }
    let solution = program.solve().ok()?.into_solution().ok()?;
    Some((solution.objective(), shares.iter().map(|&share| solution[share]).collect()))
}
