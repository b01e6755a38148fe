//! The exact Wasserstein distance between two weighted sets of points.

mod bottleneck;
mod costs;
mod simplex;
mod tree;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::error::{Error, Result, refuse};
use crate::threat::Norm;
use costs::Ground;

/// The most pairs of points. Their costs take 8 bytes each.
pub const MAX_PAIRS: usize = 400_000_000;

/// The largest relative duality gap, in the distance, of a result that is returned.
pub const TOLERANCE: f64 = 1e-9;

/// Less mass than this is taken for rounding in the weights, and does not count toward a distance.
const NEGLIGIBLE_MASS: f64 = 1e-13;

/// A distribution on finitely many points.
#[derive(Clone, Copy, Debug)]
pub struct Cloud<'a> {
    /// One point in each row.
    pub points: ArrayView2<'a, f64>,
    /// The mass of each point, up to a common factor. Equal masses if `None`.
    pub weights: Option<&'a [f64]>,
    /// The label of each point. It matters only under a label cost.
    pub labels: Option<&'a [u32]>,
}

/// Some mass that moves between two points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shipment {
    /// The row in the first set.
    pub from: usize,
    /// The row in the second set.
    pub to: usize,
    /// The mass, out of a total of 1.
    pub mass: f64,
}

/// An optimal coupling.
#[derive(Clone, Debug)]
pub struct Coupling {
    /// W_p, as the cost of the plan.
    pub distance: f64,
    /// How far the distance lies above the bound that the dual solution proves.
    pub gap: f64,
    /// The plan.
    pub plan: Vec<Shipment>,
}

/// A plan in whole units of mass.
type Flows = Vec<(usize, usize, i64)>;

/// Refuses sets whose costs would not fit the limit.
pub fn check_size(first: usize, second: usize) -> Result<()> {
    if first.saturating_mul(second) > MAX_PAIRS {
        refuse!("{first} by {second} points is past the limit of {MAX_PAIRS} pairs; use --sample");
    }
    Ok(())
}

impl Cloud<'_> {
    /// Whole masses that add up to `total`, so that the solvers' flows are exact.
    fn masses(&self, total: i64) -> Result<Vec<i64>> {
        let count = self.points.nrows();
        if self.labels.is_some_and(|labels| labels.len() != count)
            || self.points.iter().any(|x| !x.is_finite())
        {
            refuse!("each point needs finite coordinates, and one label if any has one");
        }
        let Some(weights) = self.weights else { return Ok(vec![total / count as i64; count]) };
        if weights.len() != count {
            refuse!("there are {count} points but {} weights", weights.len());
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            refuse!(
                "the weight in row {row} is {}; weights must be finite and not negative",
                weights[row]
            );
        }
        let sum: f64 = weights.iter().sum();
        if !(sum > 0.0 && sum.is_finite()) {
            refuse!("the weights add up to {sum}");
        }
        let rough: Vec<_> =
            weights.iter().map(|weight| (weight / sum * total as f64) as i64).collect();
        Ok(apportion(&rough, total))
    }
}

/// Whole masses in the proportions of `rough` that add up to `total`. Each is within one unit.
fn apportion(rough: &[i64], total: i64) -> Vec<i64> {
    let (all, mut before, mut given) =
        (rough.iter().map(|&mass| i128::from(mass)).sum::<i128>(), 0, 0);
    let share = |&mass: &i64| {
        before += i128::from(mass);
        let due = (before * i128::from(total) / all.max(1)) as i64;
        due - std::mem::replace(&mut given, due)
    };
    rough.iter().map(share).collect()
}

/// W_p for the cost ‖x − x′‖ᵖ + κᵖ·1[y ≠ y′], with 1 ≤ p ≤ ∞. Labels are ignored without a κ.
///
/// The plan's marginals and its duality gap are checked, and a failed check is an error.
///
/// ```
/// use riskbound::ndarray::array;
/// use riskbound::numerics::transport::{Cloud, wasserstein_distance};
/// use riskbound::threat::Norm;
///
/// let (a, b) = (array![[0.0], [1.0]], array![[4.0], [1.0]]);
/// let cloud = |points| Cloud { points, weights: None, labels: None };
/// let coupling = wasserstein_distance(cloud(a.view()), cloud(b.view()), Norm::L2, 2.0, None)?;
/// assert!((coupling.distance - 5f64.sqrt()).abs() < 1e-12);
/// # Ok::<(), riskbound::Error>(())
/// ```
pub fn wasserstein_distance(
    a: Cloud,
    b: Cloud,
    norm: Norm,
    order: f64,
    label_cost: Option<f64>,
) -> Result<Coupling> {
    couple(a, b, norm, order, label_cost, Clock::ENDLESS)
}

/// [`wasserstein_distance`], which fails soon after the clock expires.
pub(crate) fn couple(
    a: Cloud,
    b: Cloud,
    norm: Norm,
    order: f64,
    label_cost: Option<f64>,
    clock: Clock,
) -> Result<Coupling> {
    let (n, m) = (a.points.nrows(), b.points.nrows());
    check_size(n, m)?;
    if a.points.is_empty() || b.points.is_empty() || a.points.ncols() != b.points.ncols() {
        refuse!("the sets have the shapes {:?} and {:?}", a.points.shape(), b.points.shape());
    }
    crate::threat::check_order(order)?;
    let ground = Ground::new(&a, &b, norm, order, label_cost)?;
    let total = (1 << 61) / (n * m) as i64 * (n * m) as i64;
    let (supply, demand) = (a.masses(total)?, b.masses(total)?);
    let problem = Problem { ground, supply, demand, total, clock };
    let (flows, lower) =
        if order.is_finite() { problem.solve(order)? } else { problem.bottleneck()? };

    let (mut sent, mut received) = (vec![0; n], vec![0; m]);
    for &(from, to, mass) in &flows {
        sent[from] += mass;
        received[to] += mass;
    }
    let distance = problem.distance(&flows, order);
    let gap = (distance - lower).max(0.0);
    if sent != problem.supply
        || received != problem.demand
        || !(gap <= TOLERANCE * distance && lower >= 0.0)
    {
        return Err(Error::Internal(format!(
            "a transport plan of cost {distance} is proven only down to {lower}"
        )));
    }
    let shipment = |(from, to, mass)| Shipment { from, to, mass: mass as f64 / total as f64 };
    Ok(Coupling { distance, gap, plan: flows.into_iter().map(shipment).collect() })
}

struct Problem<'a> {
    ground: Ground<'a>,
    supply: Vec<i64>,
    demand: Vec<i64>,
    total: i64,
    clock: Clock<'a>,
}

impl Problem<'_> {
    fn negligible(&self) -> i64 {
        (NEGLIGIBLE_MASS * self.total as f64) as i64
    }

    /// The cost of a plan, from its points and not from the solver's matrix.
    fn distance(&self, flows: &Flows, order: f64) -> f64 {
        let counted = flows.iter().filter(|flow| flow.2 > self.negligible());
        let legs: Vec<_> = counted
            .map(|&(i, j, mass)| (self.ground.between(i, j), mass as f64 / self.total as f64))
            .collect();
        let longest = legs.iter().map(|leg| leg.0).fold(0.0, f64::max);
        if longest == 0.0 || order.is_infinite() {
            return longest;
        }
        longest
            * legs
                .iter()
                .map(|(length, mass)| mass * (length / longest).powf(order))
                .sum::<f64>()
                .powf(1.0 / order)
    }

    /// A plan whose longest leg is shortest, and a length that every plan must reach.
    fn bottleneck(&self) -> Result<(Flows, f64)> {
        let lengths = self.ground.matrix(self.clock)?;
        bottleneck::solve(lengths.view(), &self.supply, &self.demand, self.negligible(), self.clock)
    }

    /// Takes the least cost out of each column and then each row, and caps what is left. Returns at
    /// most what that takes from every plan, in units of mass times cost.
    ///
    /// A little mass far from all the rest has only huge costs, and prices of that size would drown
    /// the others in rounding. Once reduced, its cheapest leg costs nothing.
    fn reduce(&self, costs: &mut Array2<f64>, cap: f64) -> f64 {
        let mut taken = 0.0;
        for (axis, masses) in [(Axis(1), &self.demand), (Axis(0), &self.supply)] {
            for (mut line, &mass) in costs.axis_iter_mut(axis).zip(masses) {
                let least = line.fold(f64::INFINITY, |least, &cost| least.min(cost));
                line -= least;
                taken += if mass > self.negligible() { mass as f64 * least } else { 0.0 };
            }
        }
        costs.mapv_inplace(|cost| cost.min(cap));
        taken
    }

    /// A plan and a lower bound on its order-p distance.
    ///
    /// High powers span more digits than a float has. The costs are therefore measured against a
    /// length near the answer and capped. A cap only lowers costs, so the dual bound stays valid.
    fn solve(&self, order: f64) -> Result<(Flows, f64)> {
        let longest = (order > 8.0).then(|| self.bottleneck()).transpose()?;
        let mut unit = longest.map(|(flows, _)| self.distance(&flows, f64::INFINITY));
        let (mut cap, mut best) = (1e4, (Vec::new(), 0.0));
        for round in 0..12 {
            let mut costs = self.ground.matrix(self.clock)?;
            let scale = unit
                .unwrap_or_else(|| costs.fold(0.0, |a: f64, &b| a.max(b)))
                .max(f64::MIN_POSITIVE);
            to_powers(&mut costs, scale, order, if round == 0 { cap } else { 1e300 });
            let unavoidable = if round == 0 { 0.0 } else { self.reduce(&mut costs, cap) };
            let (flows, dual) =
                simplex::solve(costs.view(), &self.supply, &self.demand, self.clock)?;
            let lower =
                scale * ((unavoidable + dual) / self.total as f64).max(0.0).powf(1.0 / order);
            let distance = self.distance(&flows, order);
            let capped =
                flows.iter().any(|&(i, j, mass)| mass > self.negligible() && costs[[i, j]] >= cap);
            best = (flows, lower);
            if distance - lower <= TOLERANCE * distance {
                break;
            }
            if capped { cap *= 100.0 } else { unit = Some(distance) }
        }
        Ok(best)
    }
}

fn to_powers(costs: &mut Array2<f64>, scale: f64, order: f64, cap: f64) {
    let (entries, shrink) = (costs.as_slice_mut().expect("the matrix is row-major"), 1.0 / scale);
    entries.par_chunks_mut(1 << 16).for_each(|part| match order {
        1.0 => part.iter_mut().for_each(|cost| *cost = (*cost * shrink).min(cap)),
        2.0 => part.iter_mut().for_each(|cost| *cost = (*cost * shrink).powi(2).min(cap)),
        _ => part.iter_mut().for_each(|cost| *cost = (*cost * shrink).powf(order).min(cap)),
    });
}
