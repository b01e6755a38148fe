//! The search for good multipliers, in `f32`. It only suggests; `dual` proves.
//!
//! Each row has two knobs. One picks a line below its shape (α of α-CROWN), or for a split row
//! the multiplier of its side (β of β-CROWN). The other, θ, mixes in the cut around the reference
//! point. A pass backward turns the knobs into multipliers, the features respond, and a pass forward
//! gives each knob its gradient.

use super::dual::{Batch, Multipliers, coupled};
use super::lanes::{Lanes, Twin, twins};
use super::problem::{Problem, Row};
use super::region::Sphere;
use super::shape::Shape;
use crate::clock::Clock;
use crate::kernel::{Scratch, vectorised};

type Single = Lanes<f32>;

/// How the step size falls over one climb.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub steps: usize,
    pub first: f64,
    pub last: f64,
}

impl Schedule {
    /// For knobs that have just been reset.
    pub const COLD: Self = Self { steps: 8, first: 0.3, last: 0.1 };
    /// For knobs that come from a subproblem much like this one.
    pub const WARM: Self = Self { steps: 5, first: 0.15, last: 0.04 };
}

/// The shares of Adam's mean and mean square that each step keeps.
const MEMORY: [f64; 2] = [0.5, 0.9];

/// One step of Adam, with its corrections for the start already applied.
#[derive(Clone, Copy)]
struct Pace {
    rate: f64,
    /// The weights of the new gradient in the mean and in the mean square.
    fresh: [f64; 2],
    /// The share of the way to its best place that a reference moves.
    follow: f64,
    /// Whether θ is turned.
    cuts: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Knob {
    pub value: Single,
    mean: Single,
    square: Single,
}

impl Knob {
    /// The change that a gradient asks for.
    #[inline(always)]
    fn turn(&mut self, gradient: Single, pace: Pace) -> Single {
        self.mean += (gradient - self.mean) * pace.fresh[0];
        self.square += (gradient * gradient - self.square) * pace.fresh[1];
        self.mean * pace.rate / (self.square.sqrt() + 1e-12)
    }
}

/// What the search keeps for one row.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Unit {
    pub line: Knob,
    pub cut: Knob,
    /// The coefficient a of the row's variable.
    pub pull: Single,
    /// About how much of the bound the row's relaxation loses.
    pub loss: Single,
}

/// The cut through a shape at z̄: t is within `half · |z − z̄|` of `at + middle · (z − z̄)`, on the
/// side that matters.
struct Cut {
    reference: Single,
    at: Single,
    middle: Single,
    half: Single,
}

impl Cut {
    #[inline(always)]
    fn line(&self, z: Single) -> Single {
        self.at + self.middle * (z - self.reference)
    }
}

/// A kink's two slopes.
#[inline(always)]
pub(super) fn slopes(shape: &Shape) -> (f64, f64) {
    (2.0 / shape.corners[0][0], 2.0 / shape.corners[2][0])
}

/// Above a kink, the two chords from z̄ to the ends.
#[inline(always)]
fn cut_above_kink(shape: &Shape, z: Single) -> Cut {
    let (range, (left, right)) = (shape.range(), slopes(shape));
    let z = z.clamp(0.999 * range.lo, 0.999 * range.hi);
    let at = (z * left).max(z * right) - 1.0;
    let (before, after) = ((at - 1.0) / (z - range.lo), (at - 1.0) / (z - range.hi));
    Cut { reference: z, at, middle: (after + before) * 0.5, half: (after - before) * 0.5 }
}

/// Below `sign` times a polygon, the lowest chords from z̄ to either side.
#[inline(always)]
fn cut_of_curve(shape: &Shape, z: Single, sign: Single) -> Cut {
    let range = shape.range();
    let z = z.clamp(range.lo + 1e-3, range.hi - 1e-3);
    let mut at = Single::all(0.0);
    for piece in shape.corners.windows(2) {
        let ([z0, t0], [z1, t1]) = (piece[0], piece[1]);
        at = (z - z0).pick((z - z0) * ((t1 - t0) / (z1 - z0)) + t0, at);
    }
    let (mut before, mut after) = (Single::all(-1e4), Single::all(1e4));
    for &[corner, t] in &shape.corners {
        let chord = sign * (at - t) / (z - corner);
        before = (z - corner - 1e-4).pick(before.max(chord), before);
        after = (z - corner + 1e-4).pick(after, after.min(chord));
    }
    Cut {
        reference: z,
        at,
        middle: sign * (after + before) * 0.5,
        half: ((before - after) * 0.5).max(0.0),
    }
}

/// The slope of a curve's line where its knob is at an end.
const CURVE_SLOPE: f64 = 4.0;

impl Unit {
    /// The row's multipliers (λ, γ) at the reference value `z`.
    #[inline(always)]
    fn multipliers(&self, shape: &Shape, z: Single, side: Single) -> Twin<f32> {
        let (a, line, theta) = (self.pull, self.line.value, self.cut.value);
        if !shape.is_kink() {
            let cut = cut_of_curve(shape, z, a.pick(1.0, -1.0));
            let slope = (line - 0.5) * (2.0 * CURVE_SLOPE);
            return [a * (slope + theta * (cut.middle - slope)), a.abs() * theta * cut.half];
        }
        let ((left, right), cut) = (slopes(shape), cut_above_kink(shape, z));
        let free = a * a.pick(line * (right - left) + left, theta * cut.middle);
        let split = a * side.pick(right, left) - side * line;
        [side.abs().pick(split, free), side.abs().pick(0.0, (-a).max(0.0) * theta * cut.half)]
    }

    /// Turns the knobs, given the row's value `z` in the relaxation and how far that may stray from
    /// the `reference`. Returns the relaxed value of the row's variable.
    #[inline(always)]
    fn learn(
        &mut self,
        row: &Row,
        reference: Single,
        [z, stray]: Twin<f32>,
        side: Single,
        pace: Pace,
    ) -> Single {
        let (a, line, theta, shape) = (self.pull, self.line.value, self.cut.value, &row.shape);
        let (gradients, t): ([Single; 2], Single);
        if shape.is_kink() {
            let ((left, right), cut) = (slopes(shape), cut_above_kink(shape, reference));
            let by_cut = cut.line(z) + cut.half * stray;
            let (above, below) =
                (theta * (by_cut - 1.0) + 1.0, (line * (right - left) + left) * z - 1.0);
            let split = side.abs();
            t = split.pick(z * side.pick(right, left) - 1.0, a.pick(below, above));
            gradients = [
                split.pick(-side * z, a.max(0.0) * z),
                split.pick(0.0, a.min(0.0) * (by_cut - 1.0)),
            ];
            // A line below a kink loses nothing at the optimum, but a split still frees later rows.
            let exact = ((z * left).max(z * right) - 1.0).min(1.0);
            self.loss = (-a).max(a * 0.1) * ((by_cut.min(1.0) + 1.0) * 0.5 - exact);
        } else {
            let (sign, slope) = (a.pick(1.0, -1.0), (line - 0.5) * (2.0 * CURVE_SLOPE));
            let (mut lowest, mut touch) = (Single::all(f64::INFINITY), Single::all(0.0));
            for &[corner, t] in &shape.corners {
                let offset = sign * (-slope * corner + t);
                (touch, lowest) = ((lowest - offset).pick(corner, touch), lowest.min(offset));
            }
            let cut = cut_of_curve(shape, reference, sign);
            let (by_line, by_cut) =
                (sign * lowest + slope * z, cut.line(z) - sign * cut.half * stray);
            t = by_line + theta * (by_cut - by_line);
            gradients = [a * (z - touch), a * (by_cut - by_line)];
        }
        // A side's multiplier has no upper limit, and grows quickly where the side is empty.
        let stride =
            side.abs().pick(line + 0.3 / row.width, if shape.is_kink() { 1.0 } else { 0.3 });
        let turned = line + stride * self.line.turn(gradients[0], pace);
        self.line.value = turned.clamp(0.0, side.abs().pick(1e12, 1.0));
        if pace.cuts {
            self.cut.value = (theta + self.cut.turn(gradients[1], pace)).clamp(0.0, 1.0);
        }
        t
    }
}

/// Improves the multipliers of one batch, reusing its buffers.
#[derive(Default)]
pub(super) struct Ascent {
    pub units: Vec<Unit>,
    weights: Scratch<f32>,
    /// For each variable, (c, k) on the way backward.
    sums: Scratch<f32>,
    /// For each variable, its reference m, first in its pair.
    references: Scratch<f32>,
    /// For each variable, its value in the relaxation and how far it may stray from m.
    points: Scratch<f32>,
    /// For each row, (λ, γ).
    multipliers: Scratch<f32>,
    /// For each row, z̄, first in its pair.
    anchors: Scratch<f32>,
    /// For each row, its value in the relaxation and how far it may stray from z̄.
    values: Scratch<f32>,
    sphere: Sphere<f32>,
}

impl Ascent {
    /// Sets the knobs as CROWN would, with the reference at the centre.
    pub fn reset(&mut self, problem: &Problem, batch: &Batch) {
        self.units.resize(problem.rows.len(), Unit::default());
        let references = twins(&mut self.references, problem.variables());
        let zero = Single::all(0.0);
        batch.cone.features.iter().for_each(|&feature| references[feature] = [zero; 2]);
        for &row in &batch.cone.rows {
            let (shape, unit) = (&problem.rows[row].shape, &mut self.units[row]);
            let leaning =
                if shape.is_kink() { 0.4f64.copysign(shape.range().middle()) } else { 0.0 };
            *unit = Unit::default();
            unit.line.value = (0.5 + leaning).into();
            unit.cut.value = if problem.region.takes_cuts() { 0.5.into() } else { zero };
            references[problem.features() + row][0] = zero;
        }
        self.sphere = Sphere::default();
    }

    /// The reference of each variable, first in its pair.
    pub fn references(&mut self, problem: &Problem) -> &mut [Twin<f32>] {
        twins(&mut self.references, problem.variables())
    }

    /// Climbs from the present knobs and references.
    pub fn climb(
        &mut self,
        problem: &Problem,
        batch: &Batch,
        schedule: Schedule,
        clock: Clock,
    ) -> Multipliers<'_> {
        let weights: &mut [Single] =
            bytemuck::cast_slice_mut(self.weights.take(problem.variables() * super::lanes::LANES));
        vectorised(
            #[inline(always)]
            || {
                for &variable in &batch.cone.variables {
                    weights[variable] = batch.weights[variable].cast();
                }
            },
        );
        let Schedule { steps, first, last } = schedule;
        let mut pace = None;
        for step in 1.. {
            self.forward(problem, batch, pace);
            self.backward(problem, batch);
            // The proof responds for the features itself.
            if step > steps || (batch.cone.cost > 1e5 && clock.expired()) {
                break;
            }
            let fresh = MEMORY.map(|kept| (1.0 - kept) / (1.0 - kept.powi(step as i32)));
            let cooled = (last / first).powf((step - 1) as f64 / steps as f64);
            let follow = first / Schedule::COLD.first;
            self.respond(problem, batch, follow, step == 1);
            pace = Some(Pace {
                rate: first * cooled,
                fresh,
                follow: 0.3 * follow,
                cuts: problem.region.takes_cuts(),
            });
        }

        let references = &twins(&mut self.references, problem.variables())[problem.features()..];
        Multipliers {
            rows: twins(&mut self.multipliers, problem.rows.len()),
            references,
            price: self.sphere.price,
        }
    }

    /// Finds each row's z̄. With a `pace`, it first turns the knobs of the rows before it.
    fn forward(&mut self, problem: &Problem, batch: &Batch, pace: Option<Pace>) {
        let (features, cone) = (problem.features(), &batch.cone);
        let [references, points] = [&mut self.references, &mut self.points]
            .map(|buffer| twins(buffer, problem.variables()));
        let [anchors, values, multipliers] =
            [&mut self.anchors, &mut self.values, &mut self.multipliers]
                .map(|buffer| twins(buffer, problem.rows.len()));
        for &row in &cone.rows {
            let centre = problem.rows[row].centre.into();
            (anchors[row][0], values[row]) = (centre, [centre, 0.0.into()]);
        }
        if pace.is_some() && problem.couplings.is_some() {
            let reach = self.sphere.used * self.sphere.coupled / self.sphere.price;
            coupled(
                problem,
                cone,
                multipliers,
                #[inline(always)]
                |row, rate| values[row][1] = rate * reach,
            );
        }
        for block in cone.blocks.iter().map(|&index| &problem.blocks[index]) {
            block.forward_first(&block.single, references, anchors);
            let Some(pace) = pace else { continue };
            block.forward(&block.single, points, values);
            vectorised(
                #[inline(always)]
                || {
                    for row in block.rows.clone() {
                        let t = self.units[row].learn(
                            &problem.rows[row],
                            anchors[row][0],
                            values[row],
                            batch.sides[row],
                            pace,
                        );
                        // The chord 1 − m·t is lowest with m at the end that t is nearer to.
                        let m = (references[features + row][0] + t * pace.follow).clamp(-1.0, 1.0);
                        (references[features + row][0], points[features + row]) =
                            (m, [t, -m * t + 1.0]);
                    }
                },
            );
        }
    }

    /// Turns the knobs into multipliers, and those into each variable's (c, k).
    fn backward(&mut self, problem: &Problem, batch: &Batch) {
        let (features, cone) = (problem.features(), &batch.cone);
        let weights: &[Single] = bytemuck::cast_slice(self.weights.entries());
        let [sums, references] =
            [&mut self.sums, &mut self.references].map(|buffer| twins(buffer, problem.variables()));
        let [anchors, multipliers] = [&mut self.anchors, &mut self.multipliers]
            .map(|buffer| twins(buffer, problem.rows.len()));
        vectorised(
            #[inline(always)]
            || {
                for &variable in &cone.variables {
                    sums[variable] = [weights[variable], 0.0.into()];
                }
            },
        );
        for block in cone.blocks.iter().rev().map(|&index| &problem.blocks[index]) {
            vectorised(
                #[inline(always)]
                || {
                    for row in block.rows.clone() {
                        let ([c, k], unit) = (sums[features + row], &mut self.units[row]);
                        unit.pull = c + k * references[features + row][0];
                        multipliers[row] = unit.multipliers(
                            &problem.rows[row].shape,
                            anchors[row][0],
                            batch.sides[row],
                        );
                    }
                },
            );
            block.backward(&block.single, multipliers, sums);
        }
    }

    /// Moves the features the share `follow` of the way to their best response.
    fn respond(&mut self, problem: &Problem, batch: &Batch, follow: f64, first: bool) {
        let [sums, references, points] = [&mut self.sums, &mut self.references, &mut self.points]
            .map(|buffer| twins(buffer, problem.variables()));
        self.sphere.coupled = coupled(
            problem,
            &batch.cone,
            twins(&mut self.multipliers, problem.rows.len()),
            |_, _| {},
        );
        problem.region.respond(&batch.cone.features, sums, &mut self.sphere);
        vectorised(
            #[inline(always)]
            || {
                for &feature in &batch.cone.features {
                    let ([best, stray], [m, before]) = (sums[feature], references[feature]);
                    let moved = [
                        m + (best - m) * follow,
                        if first { stray } else { before + (stray - before) * follow },
                    ];
                    (references[feature], points[feature]) =
                        (moved, [problem.region.mean(moved), moved[1]]);
                }
            },
        );
    }
}
