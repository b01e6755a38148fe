//! The network simplex method on a growing list of arcs.
//!
//! An optimal plan uses few of the n·m arcs, and most pivots among all of them are wasted. The
//! method pivots among a short list only. When that list is optimal, one parallel pass over the
//! whole matrix adds each row's most promising arcs, until there are none. The first list comes
//! from the prices of the same problem on a fraction of the points.

use ndarray::{ArrayView2, s};
use rayon::prelude::*;

use super::tree::{Arc, Tree};
use super::{Flows, apportion};
use crate::clock::Clock;
use crate::error::Result;
use crate::kernel::fold_over;
use crate::rounding::greatest;

/// A reduced cost must be below minus this share of the largest cost to be worth a pivot.
const IMPROVEMENT: f64 = 4e-15;

/// The arcs that each row brings at first, and in each later pass.
const FIRST_ARCS: usize = 32;
const LATER_ARCS: usize = 6;

/// The coarser problem keeps one point in this many, as long as both sets have `COARSEST`.
const THINNING: usize = 3;
const COARSEST: usize = 300;

/// A row-major matrix of costs, with the masses at its rows and columns.
#[derive(Clone, Copy)]
struct Problem<'a> {
    costs: &'a [f64],
    supply: &'a [i64],
    demand: &'a [i64],
    clock: Clock<'a>,
}

/// The `count` columns of a row with the lowest `cost − potential` below `limit`, the lowest first.
fn cheapest(row: &[f64], potentials: &[f64], mut limit: f64, count: usize) -> Vec<(f64, usize)> {
    const SPAN: usize = 128;
    let mut best: Vec<(f64, usize)> = Vec::new();
    for (index, (costs, potentials)) in row.chunks(SPAN).zip(potentials.chunks(SPAN)).enumerate() {
        let gain = |[cost, potential]: [f64; 2]| limit - (cost - potential);
        if fold_over([costs, potentials], gain, |a, b| if a > b { a } else { b }) == 0.0 {
            continue;
        }
        for (offset, (cost, potential)) in costs.iter().zip(potentials).enumerate() {
            if cost - potential < limit {
                let at = best.partition_point(|other| other.0 <= cost - potential);
                best.insert(at, (cost - potential, index * SPAN + offset));
                best.truncate(count);
                limit = best.get(count - 1).map_or(limit, |worst| worst.0);
            }
        }
    }
    best
}

impl Problem<'_> {
    fn rows(&self) -> impl IndexedParallelIterator<Item = (usize, &[f64])> {
        self.costs.par_chunks(self.demand.len()).enumerate()
    }

    /// Each row's cheapest arcs at these potentials of the sinks, among those below its limit.
    fn promising(
        &self,
        sinks: &[f64],
        limit: impl Fn(usize) -> f64 + Sync,
        count: usize,
    ) -> Vec<Arc> {
        let arcs = self.rows().filter(|(i, _)| self.supply[*i] > 0).flat_map_iter(|(i, row)| {
            let arc = move |(_, j): (f64, usize)| Arc {
                source: i as u32,
                sink: (self.supply.len() + j) as u32,
                cost: row[j],
            };
            cheapest(row, sinks, limit(i), count).into_iter().map(arc)
        });
        arcs.collect()
    }

    /// Potentials of the sinks that are about right, from a coarser problem.
    fn guess(&self) -> Result<Vec<f64>> {
        let (n, m) = (self.supply.len(), self.demand.len());
        let thin = |masses: &[i64]| {
            apportion(
                &masses.iter().step_by(THINNING).map(|mass| mass + 1).collect::<Vec<_>>(),
                1 << 60,
            )
        };
        if n.min(m) < COARSEST {
            return Ok(vec![0.0; m]);
        }
        let costs = ArrayView2::from_shape((n, m), self.costs).expect("a cost for each pair");
        let costs: Vec<_> = costs.slice(s![..;THINNING, ..;THINNING]).iter().copied().collect();
        let (supply, demand) = (&thin(self.supply), &thin(self.demand));
        let coarse = Problem { costs: &costs, supply, demand, ..*self }.optimise()?;
        let mut sinks = vec![f64::INFINITY; m];
        for (row, source) in self.costs.chunks(m).step_by(THINNING).zip(coarse.potentials) {
            sinks.iter_mut().zip(row).for_each(|(sink, cost)| *sink = sink.min(cost + source));
        }
        Ok(sinks)
    }

    fn optimise(&self) -> Result<Tree> {
        let (n, m) = (self.supply.len(), self.demand.len());
        let largest = self.rows().map(|(_, row)| fold_over([row], |[cost]| cost, greatest));
        let detour = largest.reduce(|| f64::MIN_POSITIVE, f64::max);
        let (mut tree, tolerance) =
            (Tree::new(self.supply, self.demand, detour), IMPROVEMENT * detour);
        // A row has to feed several sinks if there are more of them.
        let spread = m.div_ceil(n);
        let mut arcs =
            self.promising(&self.guess()?, |_| f64::INFINITY, (FIRST_ARCS * spread).min(m));
        loop {
            tree.optimise(&arcs, tolerance, self.clock)?;
            let (sources, sinks) = tree.potentials[..n + m].split_at(n);
            let mut found =
                self.promising(sinks, |i| -sources[i] - 8.0 * tolerance, LATER_ARCS * spread);
            if found.is_empty() {
                return Ok(tree);
            }
            let keep = FIRST_ARCS * (n + m);
            if arcs.len() > 2 * keep {
                arcs.select_nth_unstable_by(keep, |a, b| {
                    tree.reduced(a).total_cmp(&tree.reduced(b))
                });
                arcs.truncate(keep);
            }
            arcs.append(&mut found);
        }
    }
}

/// An optimal plan, and the value of a feasible dual solution, in units of mass times cost.
pub(super) fn solve(
    costs: ArrayView2<f64>,
    supply: &[i64],
    demand: &[i64],
    clock: Clock,
) -> Result<(Flows, f64)> {
    let costs = costs.as_slice().expect("the matrix is row-major");
    let problem = Problem { costs, supply, demand, clock };
    let tree = problem.optimise()?;
    let (flows, sinks) = (tree.flows(), &tree.potentials[supply.len()..][..demand.len()]);
    // Whatever the sinks' potentials v are, u_i = min_j (cost_ij − v_j) makes them feasible.
    let sinks: Vec<_> =
        sinks.iter().map(|v| v - sinks[flows.first().map_or(0, |flow| flow.1)]).collect();
    let sources: Vec<_> =
        problem.rows().map(|(_, row)| cheapest(row, &sinks, f64::INFINITY, 1)[0].0).collect();
    let dual = flows.iter().map(|&(i, j, mass)| mass as f64 * (sources[i] + sinks[j])).sum();
    Ok((flows, dual))
}
