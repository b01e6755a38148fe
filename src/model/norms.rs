//! Proven norms of a model's layers, and a Lipschitz bound for its margins.

use std::f64::consts::TAU;

use ndarray::{Array2, Axis, Dimension, indices, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::graph::{Graph, Op};
use super::linear::{Form, Linear, Lists, Patches, Stencil};
use crate::bracket::Upper;
use crate::numerics::magnitude::Magnitude;
use crate::numerics::spectral::{Ellipsoid, frobenius_norm, spectral_norm, spectral_norm_or};
use crate::rounding::{TINY, gamma, up};
use crate::threat::Norm;

/// A convolution is unrolled if its smaller side is at most this, and its entries at most the next.
const UNROLLED_SIDE: usize = 1600;
const UNROLLED_ENTRIES: usize = 1 << 25;

/// The most multiplications for a convolution's matrices at all its frequencies.
const FREQUENCY_WORK: f64 = 2e9;

/// The widest layer whose ellipsoid keeps its shape.
const SHAPED_WIDTH: usize = 1024;

/// The scales of ECLipsE-Fast that are tried.
const SCALES: [f64; 4] = [1.0, 1.3, 1.6, 1.8];

/// Upper bounds on the norms of one linear map, without its bias. A convolution counts as its
/// unrolled operator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerNorms {
    /// The largest singular value.
    pub spectral: f64,
    /// The root of the sum of all squared entries.
    pub frobenius: f64,
    /// The sum of the rows' ℓ2 norms.
    pub row_sum: f64,
}

/// The norms of a whole model.
#[derive(Clone, Debug)]
pub struct Norms {
    /// For each node of the model, the norms of each of its linear maps.
    pub layers: Vec<Vec<LayerNorms>>,
    /// No gap between two logits changes by more than this for each unit of ℓ2 distance.
    pub margin_lipschitz: Upper,
    /// The same bound from the layers' norms alone. It cannot overflow.
    pub norm_product: Magnitude,
    /// Sets that hold the change of the logits for a unit of ℓ2 distance.
    changes: Vec<Ellipsoid>,
}

impl Norms {
    /// The gap between these two logits changes by no more than this for each unit of ℓ2 distance.
    pub fn gap_lipschitz(&self, first: usize, second: usize) -> Upper {
        let each = self.changes.iter().map(|set| set.gap(first, second));
        Upper(each.fold(self.margin_lipschitz.0, f64::min))
    }
}

impl super::Model {
    /// Computes proven bounds on the model's norms.
    pub fn norms(&self) -> Norms {
        let graph = &self.graph;
        let of_node = |node: &super::graph::Node| match &node.op {
            Op::Affine(affine) => affine
                .terms
                .iter()
                .map(|(input, map)| LayerNorms::of(map, graph.nodes[*input].units))
                .collect(),
            _ => Vec::new(),
        };
        let layers: Vec<Vec<_>> = graph.nodes.par_iter().map(of_node).collect();
        let pairs = if self.one_logit { 1.0 } else { std::f64::consts::SQRT_2 };
        let norm_product = stretches(graph, &layers)[graph.output()] * pairs;
        let changes: Vec<_> =
            SCALES.par_iter().map(|&scale| follow(graph, &layers, scale)).collect();
        Norms {
            margin_lipschitz: Upper(
                changes.iter().map(Ellipsoid::largest_gap).fold(norm_product.upper().0, f64::min),
            ),
            changes,
            norm_product,
            layers,
        }
    }
}

/// At least the ℓ2 Lipschitz constant of taking maxima over these windows.
pub(crate) fn pooling_stretch(windows: &Lists<u32>) -> f64 {
    let mut members = windows.items.clone();
    members.sort_unstable();
    up::sqrt(members.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0) as f64)
}

/// Each node's Lipschitz constant, by products along paths and sums over them.
fn stretches(graph: &Graph, layers: &[Vec<LayerNorms>]) -> Vec<Magnitude> {
    let mut found: Vec<Magnitude> = Vec::new();
    for (node, norms) in graph.nodes.iter().zip(layers) {
        found.push(match &node.op {
            Op::Input => 1.0.into(),
            Op::Affine(affine) => affine
                .terms
                .iter()
                .zip(norms)
                .map(|(term, norms)| found[term.0] * norms.spectral)
                .sum(),
            Op::Activation(input, function) => found[*input] * function.lipschitz(),
            Op::Max(input, windows) => found[*input] * pooling_stretch(windows),
        });
    }
    found
}

/// The ellipsoid around the change of the logits, followed through the graph. It keeps its shape
/// through dense layers and activations that never fall, and becomes a sphere elsewhere.
fn follow(graph: &Graph, layers: &[Vec<LayerNorms>], scale: f64) -> Ellipsoid {
    let mut sets: Vec<Ellipsoid> = Vec::new();
    let sphere = |radius: f64| Ellipsoid::Sphere(up::mul(radius, radius));
    for (node, norms) in graph.nodes.iter().zip(layers) {
        sets.push(match &node.op {
            Op::Input => sphere(1.0),
            Op::Affine(affine) => match &affine.terms[..] {
                [(input, map)]
                    if !map.is_convolution()
                        && node.units <= SHAPED_WIDTH
                        && node.units * graph.nodes[*input].units <= UNROLLED_ENTRIES =>
                {
                    sets[*input].mapped(unrolled(map, graph.nodes[*input].units).view(), map.error)
                }
                terms => {
                    let parts = terms
                        .iter()
                        .zip(norms)
                        .map(|(term, norms)| up::mul(sets[term.0].radius(), norms.spectral));
                    sphere(parts.fold(0.0, up::add))
                }
            },
            Op::Activation(input, function) if function.never_falls() => {
                sets[*input].rectified(scale).stretched(function.lipschitz())
            }
            Op::Activation(input, function) => {
                sphere(up::mul(sets[*input].radius(), function.lipschitz()))
            }
            Op::Max(input, windows) => {
                sphere(up::mul(sets[*input].radius(), pooling_stretch(windows)))
            }
        });
    }
    sets.swap_remove(graph.output())
}

fn unrolled(map: &Linear, inputs: usize) -> Array2<f64> {
    let mut matrix = Array2::zeros((map.outputs(), inputs));
    (0..map.outputs())
        .for_each(|row| map.visit_row(row, |column, weight| matrix[[row, column]] = weight));
    matrix
}

impl LayerNorms {
    fn of(map: &Linear, inputs: usize) -> Self {
        let (outputs, rows) = (map.outputs(), map.row_norms(Norm::L2));
        let (frobenius, simple) = (Norm::L2.above(&rows), schur_bound(map, inputs));
        let small = outputs.min(inputs) <= UNROLLED_SIDE && outputs * inputs <= UNROLLED_ENTRIES;
        let stored = match &map.form {
            Form::Patches(patches) if patches.runs.len() == 1 && patches.stencil.is_none() => {
                spectral_norm(patches.weights.view())
            }
            Form::Sparse(_) if map.fan_in() <= 1 => simple,
            _ if small => spectral_norm(unrolled(map, inputs).view()),
            Form::Patches(patches @ Patches { stencil: Some(stencil), .. })
                if is_worth_frequencies(patches, stencil) =>
            {
                circular_bound(patches, stencil)
            }
            Form::Patches(patches) => overlapping_bound(patches, inputs),
            Form::Sparse(_) => simple,
        };
        // The real map differs from the stored one by at most `error` in each entry.
        let spectral =
            up::add(stored.min(simple), up::mul(2.0 * map.error, frobenius)).min(frobenius);
        Self { spectral, frobenius, row_sum: Norm::L1.above(&rows) }
    }
}

/// ‖A‖² ≤ max_j Σ_i |A_ij|·(Σ_k |A_ik|), which is exact for copies, scalings and disjoint pools.
fn schur_bound(map: &Linear, inputs: usize) -> f64 {
    let mut columns = vec![0.0; inputs];
    match &map.form {
        Form::Patches(patches) => {
            let each = patches.at_each_position(|weights| {
                let sizes = weights.mapv_into(f64::abs);
                sizes.sum_axis(Axis(1)).insert_axis(Axis(0)).dot(&sizes).into_iter().collect()
            });
            for (runs, shares) in patches.runs.iter().zip(each) {
                let read = runs.iter().flat_map(|run| run.input..run.input + run.len);
                read.zip(&*shares).for_each(|(column, share)| columns[column] += share);
            }
        }
        Form::Sparse(rows) => {
            for row in rows.iter() {
                let sum: f64 = row.iter().map(|entry| entry.1.abs()).sum();
                row.iter()
                    .for_each(|&(column, weight)| columns[column as usize] += weight.abs() * sum);
            }
        }
    }
    columns.into_iter().fold(0.0, f64::max).sqrt() * (1.0 + gamma(inputs + map.outputs())) + TINY
}

/// The matrix acts on each patch alone, and all the patches are no longer than the input times the
/// root of how often they read one unit.
fn overlapping_bound(patches: &Patches, inputs: usize) -> f64 {
    let mut reads = vec![0u32; inputs];
    for run in &patches.runs.items {
        reads[run.input..][..run.len].iter_mut().for_each(|count| *count += 1);
    }
    let most = reads.into_iter().fold(0, u32::max);
    up::mul(spectral_norm(patches.weights.view()), up::sqrt(most.into()))
}

/// The input channels of a convolution with stride 1.
fn phases(stencil: &Stencil) -> usize {
    stencil.places.iter().map(|place| place.0 + 1).max().unwrap_or(1)
}

/// A kernel of one pixel has the same matrix at every frequency.
fn is_worth_frequencies(patches: &Patches, stencil: &Stencil) -> bool {
    let (rows, columns) = (patches.channels() as f64, phases(stencil) as f64);
    let frequencies = stencil.torus.iter().product::<usize>() as f64;
    columns < patches.places() as f64
        && 4.0 * frequencies * rows * columns * rows.min(columns) <= FREQUENCY_WORK
}

/// The convolution is some rows and columns of a circular one, whose singular values are those of
/// one small complex matrix for each frequency.
fn circular_bound(patches: &Patches, stencil: &Stencil) -> f64 {
    let (rows, columns) = (patches.channels(), phases(stencil));
    let mut bound = 0.0;
    // Opposite frequencies give conjugate matrices.
    for frequency in
        indices(&stencil.torus[..]).into_iter().filter(|f| 2 * f[0] <= stencil.torus[0])
    {
        // A + iB has the singular values of [[A, −B], [B, A]].
        let mut block = Array2::zeros((2 * rows, 2 * columns));
        for ((column, offsets), weights) in stencil.places.iter().zip(patches.weights.columns()) {
            let axes = frequency.slice().iter().zip(offsets).zip(&stencil.torus);
            let turns: f64 =
                axes.map(|((f, offset), &side)| (f * offset % side) as f64 / side as f64).sum();
            let (sin, cos) = libm::sincos(TAU * turns.fract());
            for (top, left, factor) in
                [(0, 0, cos), (rows, 0, sin), (0, columns, -sin), (rows, columns, cos)]
            {
                block.slice_mut(s![top..top + rows, left + column]).scaled_add(factor, &weights);
            }
        }
        bound = spectral_norm_or(block.view(), bound);
    }
    // Each entry is a short sum of weights times sines that are good to 1e-13.
    let places = stencil.places.len();
    bound
        + (1e-13 + gamma(places))
            * 2.0
            * (places as f64).sqrt()
            * frobenius_norm(patches.weights.view())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]
        /// Positive weights come close to both bounds.
        #[test]
        fn the_bounds_for_large_layers_hold_the_unrolled_norm(
            entries in prop::collection::vec(0.0..1.0f64, 12),
            shift in prop_oneof![Just(0.0), Just(0.5)],
            stride in 1..6usize,
        ) {
            let weights = Array2::from_shape_vec((3, 4), entries).unwrap() - shift;
            let source = |patch, place| usize::checked_sub(stride * patch + place, 1);
            let (map, inputs) = (Linear::patches(weights, 9, None, source), 8 * stride + 3);
            let Form::Patches(patches) = &map.form else { unreachable!() };
            let norm = spectral_norm(unrolled(&map, inputs).view()) * (1.0 - 1e-6);
            prop_assert!(norm <= schur_bound(&map, inputs).min(overlapping_bound(patches, inputs)));
            prop_assert!(stride < 4 || overlapping_bound(patches, inputs) < 1.00001 * norm);
        }
    }
}
