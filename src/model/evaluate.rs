//! The forward pass and the input gradient in `f32`, one example at a time.
//!
//! Searches use these numbers to choose where to look. No claim rests on them.

use super::Activation;
use super::elementary::Rough;
use super::graph::{Graph, Op};
use super::linear::{By, Form, Linear, Patches};
use crate::kernel::{Padded, Pick, Product, Scratch, vectorised};

/// Runs a model on single examples, reusing its buffers.
pub struct Evaluator<'a> {
    graph: &'a Graph,
    values: Vec<Vec<f32>>,
    /// Empty until a gradient is asked for.
    gradients: Vec<Vec<f32>>,
    /// A sample of each node's values at the example that is being attacked.
    anchor: Vec<Vec<f32>>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    patches: Vec<f32>,
    product: Multiplier,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            values: graph.nodes.iter().map(|node| vec![0.0; node.units]).collect(),
            gradients: vec![Vec::new(); graph.nodes.len()],
            anchor: vec![Vec::new(); graph.nodes.len()],
            buffers: Buffers::default(),
        }
    }

    /// The logits at `x`.
    ///
    /// # Panics
    /// If `x` does not have the model's number of features.
    pub fn logits(&mut self, x: &[f32]) -> &[f32] {
        self.input().copy_from_slice(x);
        self.forward()
    }

    /// The gradient of `weights · logits` at the last point evaluated.
    pub fn gradient(&mut self, weights: &[f32]) -> &[f32] {
        self.blurred_gradient(weights, 0.0)
    }

    /// The input of the next [`forward`](Self::forward) pass.
    pub(crate) fn input(&mut self) -> &mut [f32] {
        &mut self.values[Graph::INPUT]
    }

    pub(crate) fn forward(&mut self) -> &[f32] {
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let (earlier, [out, ..]) = self.values.split_at_mut(id) else { unreachable!() };
            match &node.op {
                Op::Input => {}
                Op::Affine(affine) => {
                    vectorised(
                        #[inline(always)]
                        || out.iter_mut().zip(&affine.bias).for_each(|(v, b)| *v = b.lo as f32),
                    );
                    for (input, map) in &affine.terms {
                        self.buffers.apply(map, &earlier[*input], out);
                    }
                }
                Op::Activation(input, function) => {
                    let pairs = out.iter_mut().zip(&earlier[*input]);
                    each(
                        *function,
                        pairs,
                        #[inline(always)]
                        |function, (v, &z)| {
                            *v = function.value_by::<Rough>(z.into()) as f32;
                        },
                    );
                }
                Op::Max(input, windows) => {
                    for (v, window) in out.iter_mut().zip(windows.iter()) {
                        *v = earlier[*input][largest(&earlier[*input], window)];
                    }
                }
            }
        }
        &self.values[self.graph.output()]
    }

    /// Makes the last point evaluated the one from which blurring is measured.
    pub(crate) fn drop_anchor(&mut self) {
        for (anchor, values) in self.anchor.iter_mut().zip(&self.values) {
            anchor.clear();
            anchor.extend(sample(values));
        }
    }

    /// The gradient with each ReLU's kink spread over `blur` times the distance that its layer
    /// has moved from the anchor. It sees units that are off but could be switched on.
    pub(crate) fn blurred_gradient(&mut self, weights: &[f32], blur: f32) -> &[f32] {
        for (gradient, values) in self.gradients.iter_mut().zip(&self.values) {
            gradient.clear();
            gradient.resize(values.len(), 0.0);
        }
        self.gradients[self.graph.output()].copy_from_slice(weights);
        for (id, node) in self.graph.nodes.iter().enumerate().rev() {
            let (earlier, [own, ..]) = self.gradients.split_at_mut(id) else { unreachable!() };
            match &node.op {
                Op::Input => {}
                Op::Affine(affine) => {
                    for (input, map) in &affine.terms {
                        self.buffers.apply_transposed(map, own, &mut earlier[*input]);
                    }
                }
                Op::Activation(input, function) => {
                    let z = &self.values[*input];
                    let units = earlier[*input].iter_mut().zip(own.iter().zip(z));
                    if *function != Activation::Relu {
                        each(
                            *function,
                            units,
                            #[inline(always)]
                            |function, (sum, (g, &z))| {
                                *sum += g * function.slope_by::<Rough>(z.into()) as f32;
                            },
                        );
                        continue;
                    }
                    let width = if blur > 0.0 {
                        blur * mean_distance(z, &self.anchor[*input])
                    } else {
                        0.0
                    };
                    let steepness = 0.5 / width.max(1e-30);
                    vectorised(
                        #[inline(always)]
                        || {
                            for (sum, (g, z)) in units {
                                *sum += g * (0.5 + z * steepness).clamp(0.0, 1.0);
                            }
                        },
                    );
                }
                Op::Max(input, windows) => {
                    for (g, window) in own.iter().zip(windows.iter()) {
                        earlier[*input][largest(&self.values[*input], window)] += g;
                    }
                }
            }
        }
        &self.gradients[Graph::INPUT]
    }
}

fn largest(values: &[f32], window: &[u32]) -> usize {
    let mut best = (window[0], f32::NEG_INFINITY);
    for &unit in window {
        let value = values[unit as usize];
        best = if value > best.1 { (unit, value) } else { best };
    }
    best.0 as usize
}

/// Calls `visit` with the function and each unit, in a loop that vectorises.
#[inline(always)]
fn each<T>(function: Activation, units: impl Iterator<Item = T>, visit: impl Fn(Activation, T)) {
    vectorised(
        #[inline(always)]
        || {
            function.specialised(
                #[inline(always)]
                |function| {
                    for unit in units {
                        visit(function, unit);
                    }
                },
            )
        },
    );
}

/// A few hundred of the values.
fn sample(values: &[f32]) -> impl Iterator<Item = &f32> {
    values.iter().step_by((values.len() / 256) | 1)
}

/// The mean of |value − anchor|, where the `anchor` is a sample.
fn mean_distance(values: &[f32], anchor: &[f32]) -> f32 {
    sample(values).zip(anchor).map(|(a, b)| (a - b).abs()).sum::<f32>() / anchor.len() as f32
}

#[inline(always)]
fn add_into(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

impl Buffers {
    /// `out += map · input`.
    fn apply(&mut self, map: &Linear, input: &[f32], out: &mut [f32]) {
        match &map.form {
            Form::Patches(patches) => {
                self.fill_patches(patches, input);
                let weights = patches.single(By::Place);
                let products = self.product.multiply(&self.patches, patches.places(), weights);
                for (out, row) in out.chunks_mut(patches.channels()).zip(products) {
                    add_into(out, row);
                }
            }
            Form::Sparse(rows) => {
                let diagonals = map.diagonals(rows);
                diagonals.add_to(&diagonals.single, input, 0..out.len(), out);
            }
        }
    }

    /// `out += mapᵀ · gradient`.
    fn apply_transposed(&mut self, map: &Linear, gradient: &[f32], out: &mut [f32]) {
        match &map.form {
            Form::Patches(patches) => {
                let weights = patches.single(By::Channel);
                let products = self.product.multiply(gradient, patches.channels(), weights);
                for (runs, patch) in patches.runs.iter().zip(products) {
                    for run in runs {
                        add_into(&mut out[run.input..][..run.len], &patch[run.place..]);
                    }
                }
            }
            Form::Sparse(rows) => map.diagonals(rows).add_transposed_to(gradient, out),
        }
    }

    fn fill_patches(&mut self, patches: &Patches, input: &[f32]) {
        self.patches.clear();
        self.patches.resize(patches.runs.len() * patches.places(), 0.0);
        for (runs, patch) in patches.runs.iter().zip(self.patches.chunks_mut(patches.places())) {
            for run in runs {
                patch[run.place..][..run.len].copy_from_slice(&input[run.input..][..run.len]);
            }
        }
    }
}

#[derive(Default)]
struct Multiplier {
    rows: Vec<Pick>,
    terms: Vec<Pick>,
    out: Scratch<f32>,
}

impl Multiplier {
    /// The rows of `left · right`, where `left` has rows of length `inner`.
    fn multiply(
        &mut self,
        left: &[f32],
        inner: usize,
        right: &Padded<f32>,
    ) -> impl Iterator<Item = &[f32]> {
        let (count, lanes) = (left.len() / inner, right.lanes);
        self.rows.clear();
        self.rows.extend((0..count).map(|row| Pick::new(row * inner, row * lanes)));
        self.terms.resize(inner, Pick::default());
        let mut used = 0;
        for (k, &value) in left[..inner].iter().enumerate() {
            self.terms[used] = Pick::new(k, k * right.stride);
            used += usize::from(count > 1 || value != 0.0);
        }
        let out = self.out.zeroed(count * lanes);
        let (rows, terms) = (&self.rows[..], &self.terms[..used]);
        Product { rows, terms, scalars: left, vectors: &right.entries, lanes }.add_to(out);
        out.chunks(lanes)
    }
}
