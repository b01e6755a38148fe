//! A [`Problem`] as the cone program  min ½vᵀPv + cᵀv  such that  h − Gv lies in the cone.
//!
//! The objective is multiplied by n. The variables v are w, b, t, a loss for each example and, under
//! the ℓ1 norm, a bound on each |w_j|. Those of the last two kinds are *local*: each belongs to one
//! group of constraints, so Newton's equations shrink to a dense system in w, b and t.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use ndarray::s;
use rayon::prelude::*;

use super::cone::{Cone, Scaling, Vector};
use super::problem::{Piece, Problem, product, transposed_product};
use crate::kernel::{Padded, Pick, Product, Scratch};
use crate::threat::Norm;

/// The constraint `piece ≤ the local variable`, or `piece ≤ 0`. For a weight's group, the weight
/// takes the place of the margin.
#[derive(Clone, Copy)]
struct Row {
    piece: Piece,
    local: bool,
}

/// The constraints on one margin or one weight.
struct Group<'a> {
    rows: &'a [Row],
    /// The place of its first row in the cone.
    first: usize,
    /// The place of its local variable, if it has one.
    local: Option<usize>,
}

pub struct Program<'a> {
    problem: &'a Problem<'a>,
    /// The examples again, for the matrix product.
    padded: Padded<f64>,
    example_rows: Vec<Row>,
    weight_rows: Vec<Row>,
    pub cone: Cone,
    /// The places of b and t. The weights come before them, and the local variables after.
    pub b: usize,
    pub t: usize,
}

impl<'a> Program<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let row =
            |margin, slope, local| Row { piece: Piece { constant: 0.0, margin, slope }, local };
        let losses = problem.pieces.iter().map(|&piece| Row { piece, local: true });
        let cap = problem.cap.map(|cap| row(cap, -1.0, false));
        let example_rows: Vec<_> = losses.chain(cap).chain([row(0.0, 0.0, true)]).collect();
        let (n, d) = problem.x.dim();
        // Under ℓ1 one more row says that the bounds on the weights sum to at most t.
        let (weight_rows, sums, round) = match problem.norm {
            None => (vec![], 0, 0),
            Some(Norm::Linf) => (vec![row(1.0, -1.0, false), row(-1.0, -1.0, false)], 0, 0),
            Some(Norm::L1) => (vec![row(1.0, 0.0, true), row(-1.0, 0.0, true)], 1, 0),
            Some(Norm::L2) => (vec![], 0, d + 1),
        };
        let linear = n * example_rows.len() + d * weight_rows.len() + sums;
        let cone = Cone { linear, len: linear + round };
        let padded = Padded::new(problem.x.view());
        Self { problem, padded, example_rows, weight_rows, cone, b: d, t: d + 1 }
    }

    fn examples(&self) -> usize {
        self.problem.y.len()
    }

    /// The place of the first bound on a weight.
    fn bounds(&self) -> usize {
        self.t + 1 + self.examples()
    }

    /// The place in the cone of the row that sums the bounds on the weights.
    fn sum_row(&self) -> Option<usize> {
        (self.problem.norm == Some(Norm::L1)).then(|| self.cone.linear - 1)
    }

    pub fn variables(&self) -> usize {
        self.bounds() + self.sum_row().map_or(0, |_| self.b)
    }

    /// The examples' groups, and then the weights'.
    fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        let (n, rows) = (self.examples(), &self.example_rows[..]);
        let examples =
            (0..n).map(move |i| Group { rows, first: i * rows.len(), local: Some(self.t + 1 + i) });
        examples.chain((0..self.b).map(move |j| Group {
            rows: &self.weight_rows,
            first: n * rows.len() + j * self.weight_rows.len(),
            local: self.sum_row().map(|_| self.bounds() + j),
        }))
    }

    /// Each example's multipliers, in the order of [`Problem::dual_value`].
    pub fn multipliers<'v>(&self, dual: &'v [f64]) -> impl Iterator<Item = &'v [f64]> {
        let rows = self.example_rows.len();
        dual.chunks(rows).take(self.examples()).map(move |shares| &shares[..rows - 1])
    }

    /// Pv.
    pub fn curvature(&self, v: &Vector) -> Vector {
        let ridge = self.problem.ridge * self.examples() as f64;
        v.iter().enumerate().map(|(j, v)| if j < self.b { ridge * v } else { 0.0 }).collect()
    }

    /// c.
    pub fn cost(&self) -> Vector {
        let mut cost = Vector::zeros(self.variables());
        cost[self.t] = self.problem.price * self.examples() as f64;
        cost.slice_mut(s![self.t + 1..self.bounds()]).fill(1.0);
        cost
    }

    /// h.
    pub fn limits(&self) -> Vector {
        let rows = self.groups().flat_map(|group| group.rows).map(|row| -row.piece.constant);
        rows.chain(std::iter::repeat(0.0)).take(self.cone.len).collect()
    }

    /// What each group is about: the margins, and then the weights.
    fn subjects(&self, v: &Vector) -> Vector {
        let w = v.slice(s![..self.b]);
        ((product(self.problem.x, &w.to_vec()) + v[self.b]) * self.problem.y)
            .iter()
            .chain(w)
            .copied()
            .collect()
    }

    /// Adds the transpose of [`Self::subjects`].
    fn add_pulls(&self, pulls: &[f64], v: &mut Vector) {
        let (margins, weights) = pulls.split_at(self.examples());
        let signed = self.problem.y * &ndarray::aview1(margins);
        let mut w = v.slice_mut(s![..self.b]);
        w += &(transposed_product(self.problem.x, &signed.to_vec()) + ndarray::aview1(weights));
        v[self.b] += if self.problem.intercept { signed.sum() } else { 0.0 };
    }

    /// Gv.
    pub fn apply(&self, v: &Vector) -> Vector {
        let mut result = Vec::with_capacity(self.cone.len);
        for (group, subject) in self.groups().zip(self.subjects(v)) {
            result.extend(group.rows.iter().map(|&Row { piece, local }| {
                let local = group.local.filter(|_| local).map_or(0.0, |place| v[place]);
                piece.margin * subject + piece.slope * v[self.t] - local
            }));
        }
        result.extend(self.sum_row().map(|_| v.slice(s![self.bounds()..]).sum() - v[self.t]));
        let round = [self.t].into_iter().chain(0..self.b).map(|place| -v[place]);
        result.into_iter().chain(round).take(self.cone.len).collect()
    }

    /// Gᵀz.
    pub fn transposed(&self, z: &Vector) -> Vector {
        let (mut v, mut pulls) = (Vector::zeros(self.variables()), Vec::new());
        for group in self.groups() {
            let mut pull = 0.0;
            for (row, &z) in group.rows.iter().zip(z.slice(s![group.first..])) {
                pull += row.piece.margin * z;
                v[self.t] += row.piece.slope * z;
                group.local.filter(|_| row.local).inspect(|&place| v[place] -= z);
            }
            pulls.push(pull);
        }
        self.add_pulls(&pulls, &mut v);
        if let Some(row) = self.sum_row() {
            v.slice_mut(s![self.bounds()..]).mapv_inplace(|entry| entry + z[row]);
            v[self.t] -= z[row];
        }
        let round = [self.t].into_iter().chain(0..self.b);
        round.zip(z.slice(s![self.cone.linear..])).for_each(|(place, z)| v[place] -= z);
        v
    }

    /// Factors P + GᵀW⁻²G, unless rounding has made it indefinite.
    pub fn factor(&self, scaling: &Scaling) -> Option<Factor<'_>> {
        let (n, b, t) = (self.examples(), self.b, self.t);
        let reduced: Vec<_> = self.groups().map(|group| Reduced::of(&group, scaling)).collect();
        let weights: Vec<_> = reduced[..n].iter().map(|group| group.subject).collect();
        let mut matrix = DMatrix::zeros(t + 1, t + 1);
        set_gram(&self.padded, b, &weights, &mut matrix);

        // The rows of b and t are the transposed products with one column each.
        let column = |entry: &dyn Fn(usize, &Reduced) -> f64| {
            let pulls: Vec<_> =
                reduced.iter().enumerate().map(|(i, group)| entry(i, group)).collect();
            let mut column = Vector::zeros(t + 1);
            self.add_pulls(&pulls, &mut column);
            column
        };
        let bias = |i: usize, group: &Reduced| match self.problem.y.get(i) {
            Some(y) if self.problem.intercept => group.subject * y,
            _ => 0.0,
        };
        for (row, entries) in [(b, column(&bias)), (t, column(&|_, group| group.mixed))] {
            (0..=b).for_each(|j| matrix[(row, j)] = entries[j]);
        }
        matrix[(t, t)] = reduced.iter().map(|group| group.slope).sum();
        (0..b)
            .for_each(|j| matrix[(j, j)] += self.problem.ridge * n as f64 + reduced[n + j].subject);
        // A variable that the problem lacks gets an equation that keeps it at zero.
        matrix[(b, b)] += f64::from(u8::from(!self.problem.intercept));
        matrix[(t, t)] += f64::from(u8::from(self.problem.norm.is_none()));
        if self.problem.norm == Some(Norm::L2) {
            let place = |i: usize| i.checked_sub(1).unwrap_or(t);
            for (j, i) in ndarray::indices((b + 1, b + 1)) {
                matrix[(place(i), place(j))] += scaling.round_weight(i, j);
            }
        }
        // Eliminating the bounds leaves the row that sums them as a term of rank one.
        let sum = self.sum_row().map(|row| {
            let normal = reduced[n..].iter().map(|group| group.means[0]).chain([0.0, -1.0]);
            let normal = DVector::from_iterator(t + 1, normal);
            let give: f64 = reduced[n..].iter().map(|group| group.give).sum();
            let weight = 1.0 / (1.0 / scaling.weight(row) + give);
            matrix.syger(weight, &normal, &normal, 1.0);
            (normal, weight)
        });
        let cholesky = [1e-14, 1e-11, 1e-8].into_iter().find_map(|nudge| {
            let mut matrix = matrix.clone();
            matrix.set_diagonal(&(matrix.diagonal() * (1.0 + nudge)));
            matrix.cholesky()
        })?;
        Some(Factor { program: self, reduced, sum, cholesky })
    }
}

/// A group's part of GᵀW⁻²G once its local variable is eliminated.
struct Reduced {
    /// The quadratic form in the group's subject and t.
    subject: f64,
    mixed: f64,
    slope: f64,
    /// How the local variable follows the subject and t.
    means: [f64; 2],
    /// The inverse of the local variable's own curvature.
    give: f64,
}

impl Reduced {
    fn of(group: &Group, scaling: &Scaling) -> Self {
        let rows = || (group.first..).zip(group.rows).map(|(at, row)| (scaling.weight(at), row));
        let over_locals = |term: fn(&Piece) -> f64| {
            rows().filter(|(_, row)| row.local).map(|(w, row)| w * term(&row.piece)).sum::<f64>()
        };
        let give = group.local.map_or(0.0, |_| 1.0 / over_locals(|_| 1.0));
        let means = [over_locals(|p| p.margin) * give, over_locals(|p| p.slope) * give];
        // As a covariance, the form has no cancellation however far the weights lie apart.
        let mut reduced = Self { subject: 0.0, mixed: 0.0, slope: 0.0, means, give };
        for (weight, row) in rows() {
            let centre = if row.local { means } else { [0.0; 2] };
            let (margin, slope) = (row.piece.margin - centre[0], row.piece.slope - centre[1]);
            reduced.subject += weight * margin * margin;
            reduced.mixed += weight * margin * slope;
            reduced.slope += weight * slope * slope;
        }
        reduced
    }
}

/// Sets the lower triangle of the first `d` rows and columns to xᵀ·diag(weights)·x.
fn set_gram(x: &Padded<f64>, d: usize, weights: &[f64], matrix: &mut DMatrix<f64>) {
    // A block of examples stays in the cache for all the columns of a band.
    const BAND: usize = 48;
    const BLOCK: usize = 128;
    let side = matrix.nrows();
    let bands = matrix.as_mut_slice()[..d * side].chunks_mut(BAND * side).enumerate();
    bands.par_bridge().for_each(|(band, columns)| {
        let (first, width) = (band * BAND, columns.len() / side);
        let lanes = x.lanes - first;
        let rows: Vec<_> = (0..width).map(|j| Pick::new(j, j * lanes)).collect();
        let terms: Vec<_> =
            (0..BLOCK).map(|i| Pick::new(i * width, i * x.stride + first)).collect();
        let (mut sums, mut scalars) = (Scratch::default(), Vec::new());
        let sums = sums.zeroed(width * lanes);
        for (vectors, weights) in x.entries.chunks(BLOCK * x.stride).zip(weights.chunks(BLOCK)) {
            scalars.clear();
            for (example, weight) in vectors.chunks(x.stride).zip(weights) {
                scalars.extend(example[first..first + width].iter().map(|value| weight * value));
            }
            let terms = &terms[..weights.len()];
            Product { rows: &rows, terms, scalars: &scalars, vectors, lanes }.add_to(sums);
        }
        for (column, sums) in columns.chunks_mut(side).zip(sums.chunks(lanes)) {
            column[first..d].copy_from_slice(&sums[..d - first]);
        }
    });
}

pub struct Factor<'a> {
    program: &'a Program<'a>,
    reduced: Vec<Reduced>,
    sum: Option<(DVector<f64>, f64)>,
    cholesky: Cholesky<f64, Dyn>,
}

impl Factor<'_> {
    /// The v with (P + GᵀW⁻²G)·v = `target`.
    pub fn solve(&self, target: &Vector) -> Vector {
        let (program, t) = (self.program, self.program.t);
        let groups = || program.groups().map(|group| group.local).zip(&self.reduced);
        let (mut v, mut pulls) = (target.clone(), Vec::new());
        for (local, group) in groups() {
            let share = local.map_or(0.0, |place| target[place]);
            pulls.push(group.means[0] * share);
            v[t] += group.means[1] * share;
        }
        program.add_pulls(&pulls, &mut v);
        let mut dense = DVector::from_fn(t + 1, |place, _| v[place]);

        // The multiplier of the row that sums the bounds pushes on each of them.
        let bounds =
            || target.iter().skip(program.bounds()).zip(&self.reduced[program.examples()..]);
        let free_sum: f64 = bounds().map(|(share, group)| share * group.give).sum();
        if let Some((normal, weight)) = &self.sum {
            dense.axpy(-weight * free_sum, normal, 1.0);
        }
        self.cholesky.solve_mut(&mut dense);
        let push = self.sum.as_ref().map_or(0.0, |(normal, w)| w * (normal.dot(&dense) + free_sum));

        v.iter_mut().zip(&dense).for_each(|(entry, solved)| *entry = *solved);
        for ((local, group), subject) in groups().zip(program.subjects(&v)) {
            let Some(place) = local else { continue };
            let share = target[place] - if place >= program.bounds() { push } else { 0.0 };
            v[place] = share * group.give + group.means[0] * subject + group.means[1] * v[t];
        }
        v
    }
}
