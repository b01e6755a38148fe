//! The proof: a lower bound on each lane's function, from any multipliers at all.
//!
//! Take a reference m in [−1, 1] for every variable, and let z̄ be each row's value there. Then
//!
//! ```text
//! z = centre + Σ wᵢtᵢ        and        |z − z̄| ≤ Σ |wᵢ|·|tᵢ − mᵢ| ≤ Σ |wᵢ|·(1 − mᵢtᵢ),
//! ```
//!
//! up to the row's error. Adding λ times the first and γ ≥ 0 times the second to the function
//! leaves one term for the features and one for each row, and each is minimised on its own. With
//! γ = 0 this is the dual of the triangle relaxation, in which a split only shortens a range.

use super::lanes::{LANES, Lanes, Number, Twin, twins};
use super::problem::{Cone, Form, LIMIT, Problem, Row};
use super::region::Sphere;
use crate::kernel::{Scratch, vectorised};
use crate::rounding::TINY;

/// A function for each lane, and the side of each kink that the lane keeps to.
#[derive(Default)]
pub(super) struct Batch {
    pub cone: Cone,
    /// The weight of each variable in the cone.
    pub weights: Vec<Lanes<f64>>,
    /// At most each function's constant.
    constant: Lanes<f64>,
    /// The sum of the absolute values of its terms.
    size: Lanes<f64>,
    /// For each row: 1 where z ≥ 0 is assumed, −1 where z ≤ 0 is, and otherwise 0.
    pub sides: Vec<Lanes<f32>>,
}

impl Batch {
    /// Starts again with no functions and no splits, for functions within the cone.
    pub fn clear(&mut self, problem: &Problem) {
        let (zero, cone) = (Lanes::all(0.0), &self.cone);
        self.weights.resize(problem.variables(), zero);
        self.sides.resize(problem.rows.len(), Lanes::all(0.0));
        cone.features.iter().for_each(|&feature| self.weights[feature] = zero);
        for &row in &cone.rows {
            (self.weights[problem.features() + row], self.sides[row]) = (zero, Lanes::all(0.0));
        }
        (self.constant, self.size) = (zero, zero);
    }

    /// Gives an empty lane its function.
    pub fn set(&mut self, lane: usize, form: &Form) {
        for (&variable, weight) in form.variables.iter().zip(&form.weights) {
            self.weights[variable as usize].0[lane] = *weight;
        }
        self.constant.0[lane] = form.centre - form.error;
        self.size.0[lane] = form.width() + form.centre.abs() + form.error;
    }
}

/// What a search suggests. Nothing is assumed of these numbers.
pub(super) struct Multipliers<'a> {
    /// (λ, γ) for each row.
    pub rows: &'a [Twin<f32>],
    /// The reference m of each row's variable, first in its pair.
    pub references: &'a [Twin<f32>],
    pub price: Lanes<f32>,
}

/// Evaluates the dual, reusing its buffers.
#[derive(Default)]
pub(super) struct Prover {
    multipliers: Scratch<f64>,
    sums: Scratch<f64>,
    values: Scratch<f64>,
    /// The coefficient of each row's variable.
    pulls: Vec<Lanes<f64>>,
}

impl Prover {
    /// At most each lane's function, at every point of the region that keeps to the lane's sides.
    pub fn bounds(
        &mut self,
        problem: &Problem,
        batch: &Batch,
        suggested: &Multipliers,
    ) -> [f64; LANES] {
        vectorised(
            #[inline(always)]
            || self.evaluate(problem, batch, suggested).0,
        )
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        problem: &Problem,
        batch: &Batch,
        suggested: &Multipliers,
    ) -> Lanes<f64> {
        let (features, cone, zero) = (problem.features(), &batch.cone, Lanes::all(0.0));
        let multipliers = twins(&mut self.multipliers, problem.rows.len());
        let sums = twins(&mut self.sums, problem.variables());
        let values = twins(&mut self.values, problem.rows.len());
        self.pulls.resize(problem.rows.len(), zero);
        let blocks = || cone.blocks.iter().map(|&index| &problem.blocks[index]);

        // Clamping also turns a NaN into a number, so everything below is finite.
        for &row in &cone.rows {
            let [lambda, gamma] = suggested.rows[row];
            multipliers[row] = [lambda.cast().clamp(-LIMIT, LIMIT), gamma.cast().clamp(0.0, LIMIT)];
            sums[features + row] = [batch.weights[features + row], zero];
            values[row] = [problem.rows[row].centre.into(), zero];
        }
        cone.features.iter().for_each(|&feature| sums[feature] = [batch.weights[feature], zero]);
        blocks().for_each(|block| block.backward(&block.double, multipliers, sums));

        let mut sphere = Sphere { price: suggested.price.cast(), ..Sphere::default() };
        sphere.coupled =
            coupled(problem, cone, multipliers, |_, _| {}) * (1.0 + problem.rounding());
        let mut total = batch.constant + problem.region.respond(&cone.features, sums, &mut sphere);
        for &row in &cone.rows {
            let [c, k] = sums[features + row];
            let m = suggested.references[row][0].cast().clamp(-1.0, 1.0);
            (self.pulls[row], total) = (c + k * m, total - k);
            sums[features + row][0] = m;
        }
        blocks().for_each(|block| block.forward_first(&block.double, sums, values));

        let mut size = batch.size;
        for &index in &cone.rows {
            let (row, [lambda, gamma]) = (&problem.rows[index], multipliers[index]);
            let weight = lambda.abs() + gamma;
            let least = row_minimum(
                row,
                self.pulls[index],
                multipliers[index],
                values[index][0],
                batch.sides[index].cast(),
            );
            total += lambda * row.centre + least - weight * row.error;
            size +=
                weight * (row.width + row.centre.abs() + row.error + row.shape.range().magnitude());
        }
        // No term above, nor any term of c, k or z̄ times its factor, is counted in `size` less
        // than one time in sixteen.
        total - size * (16.0 * problem.rounding()) - TINY
    }
}

/// The minimum of a·t − λz + γ|z − z̄| over a row's shape. On each straight piece it is at an end,
/// or at the point nearest to z̄.
#[inline(always)]
fn row_minimum(
    row: &Row,
    a: Lanes<f64>,
    [lambda, gamma]: Twin<f64>,
    reference: Lanes<f64>,
    side: Lanes<f64>,
) -> Lanes<f64> {
    let mut least = Lanes::all(f64::INFINITY);
    for (index, piece) in row.shape.corners.windows(2).enumerate() {
        let ([z0, t0], [z1, t1]) = (piece[0], piece[1]);
        let mut here = Lanes::all(f64::INFINITY);
        for z in [z0.into(), z1.into(), reference.clamp(z0, z1)] {
            let t = (z - z0) * ((t1 - t0) / (z1 - z0)) + t0;
            here = here.min(a * t - lambda * z + gamma * (z - reference).abs());
        }
        let excluded = match index {
            _ if !row.shape.is_kink() => Lanes::all(0.0),
            0 => side,
            _ => -side,
        };
        least = excluded.pick(least, least.min(here));
    }
    least + a * a.pick(row.shape.band.lo, row.shape.band.hi)
}

/// A bound on the norm of Σ ±γ·(a row's weights on the features), or ∞. Within a layer it is the
/// layer's spectral norm times ‖γ·length‖₂: the rows cannot all be at their extremes at once.
/// `visit` hears each row, and how fast the bound grows with the row's γ.
pub(super) fn coupled<T: Number>(
    problem: &Problem,
    cone: &Cone,
    multipliers: &[Twin<T>],
    mut visit: impl FnMut(usize, Lanes<T>),
) -> Lanes<T> {
    let Some(couplings) = &problem.couplings else { return f64::INFINITY.into() };
    let mut total = Lanes::all(0.0);
    for coupling in couplings {
        let place = |row: usize| cone.rows.partition_point(|&own| own < row);
        let rows = &cone.rows[place(coupling.rows.start)..place(coupling.rows.end)];
        let mut squares = Lanes::all(1e-30);
        for &row in rows {
            let share = multipliers[row][1] * problem.rows[row].length;
            squares += share * share;
        }
        total += squares.sqrt() * coupling.norm;
        let rate = Lanes::all(coupling.norm) / squares.sqrt();
        for &row in rows {
            visit(row, rate * multipliers[row][1] * problem.rows[row].length.powi(2));
        }
    }
    total
}
