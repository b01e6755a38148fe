//! What is left of a network near one example, once its dead and stable units are gone.
//!
//! Every variable t lies in [−1, 1]. The first are the features. Each later one belongs to a row
//!
//! ```text
//! z = centre + Σ weight · (an earlier variable) ± error,        t = shape(z),
//! ```
//!
//! and stands for how far one nonlinear unit is from a straight line.

use std::ops::Range;

use ndarray::Array2;

use super::lanes::{LANES, Number, Twin};
use super::region::Region;
use super::shape::{Shape, normaliser};
use crate::certify::better;
use crate::kernel::{Pick, Product};
use crate::numerics::spectral::spectral_norm;
use crate::rounding::{Interval, TINY, down, gamma};
use crate::threat::Norm;

/// The most variables and weights in one problem. They limit its memory to about 600 MB.
const MAX_VARIABLES: usize = 1 << 16;
const MAX_WEIGHTS: usize = 1 << 23;

/// The largest number in a problem. With multipliers below it too, nothing can overflow.
pub(super) const LIMIT: f64 = 1e30;

/// The rows that share a block even if they read different variables: one tile of the product.
const TILE: usize = 6;

/// The most entries of a matrix whose spectral norm is worth its cost.
const MAX_COUPLED: usize = 1 << 20;

/// `centre + Σ weight · variable`, which is within `error` of some real function.
#[derive(Clone, Debug, Default)]
pub(super) struct Form {
    /// In rising order.
    pub variables: Vec<u32>,
    pub weights: Vec<f64>,
    pub centre: f64,
    pub error: f64,
}

impl Form {
    /// At least Σ|weight|.
    pub fn width(&self) -> f64 {
        Norm::L1.above(&self.weights)
    }

    /// The weights of the features, and of the rows' variables.
    pub fn split(&self, features: usize) -> (&[f64], &[f64]) {
        self.weights.split_at(self.variables.partition_point(|&v| (v as usize) < features))
    }

    pub fn range(&self) -> Interval {
        let reach = |size: f64| Interval::new(-size, size);
        reach(self.width()) + reach(self.error) + self.centre
    }

    pub fn negated(mut self) -> Self {
        self.weights.iter_mut().for_each(|weight| *weight = -*weight);
        Self { centre: -self.centre, ..self }
    }

    /// Multiplies by a power of two, which is exact but for underflow. `None` past [`LIMIT`].
    pub fn scaled(mut self, factor: f64) -> Option<Self> {
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
        (self.centre, self.error) = (self.centre * factor, self.error * factor + TINY);
        (self.width() + self.centre.abs() + self.error <= LIMIT).then_some(self)
    }
}

/// A function to be bounded from below. Its form is scaled to a size near 1.
pub(super) struct Objective {
    pub form: Form,
    factor: f64,
    /// A lower bound that was known before.
    pub known: f64,
}

impl Objective {
    pub fn new(problem: &Problem, form: Form, known: f64) -> Option<Self> {
        let factor = normaliser(problem.region.spread(&form) + form.error);
        Some(Self { form: form.scaled(factor)?, factor, known })
    }

    /// The level of the form at which the function is at `level`.
    pub fn scaled(&self, level: f64) -> f64 {
        level * self.factor
    }

    /// The bound on the function that follows from one on the form, or −∞ if that is not finite.
    pub fn bound(&self, on_form: f64) -> f64 {
        better(f64::NEG_INFINITY, down::div(on_form, self.factor))
    }
}

pub(super) struct Row {
    pub centre: f64,
    pub error: f64,
    pub shape: Shape,
    /// At least Σ|weight|.
    pub width: f64,
    /// For a sphere: at least the ℓ2 norm of the features' weights.
    pub length: f64,
}

/// Consecutive rows, as a dense matrix on the variables that any of them reads.
pub(super) struct Block {
    pub rows: Range<usize>,
    row_picks: Vec<Pick>,
    column_picks: Vec<Pick>,
    pub double: Vec<f64>,
    pub single: Vec<f32>,
}

impl Block {
    fn new(first: usize, forms: &[Form], columns: &[u32]) -> Self {
        let mut double = vec![0.0; forms.len() * columns.len()];
        for (form, row) in forms.iter().zip(double.chunks_mut(columns.len().max(1))) {
            let mut places = columns.iter().zip(row);
            for (variable, &weight) in form.variables.iter().zip(&form.weights) {
                *places.find(|place| place.0 == variable).expect("columns hold every row's").1 =
                    weight;
            }
        }
        let picks = |i: usize, index: usize| Pick::new(i, index * 2 * LANES);
        Self {
            rows: first..first + forms.len(),
            row_picks: (0..forms.len()).map(|i| picks(i * columns.len(), first + i)).collect(),
            column_picks: columns.iter().enumerate().map(|(i, &v)| picks(i, v as usize)).collect(),
            single: double.iter().map(|&weight| weight as f32).collect(),
            double,
        }
    }

    fn columns(&self) -> impl Iterator<Item = usize> {
        self.column_picks.iter().map(|pick| pick.vector as usize / (2 * LANES))
    }

    /// The variables of one of its rows, with their weights.
    pub fn terms(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.columns()
            .zip(self.double[(row - self.rows.start) * self.column_picks.len()..].iter().copied())
    }

    /// `rows += (W, |W|) · variables`, where `weights` is `single` or `double`.
    pub fn forward<T: Number>(&self, weights: &[T], variables: &[Twin<T>], rows: &mut [Twin<T>]) {
        product([&self.row_picks, &self.column_picks], weights, variables)
            .add_twin_to(bytemuck::cast_slice_mut(rows));
    }

    /// `rows += W · variables`, on the first of each pair alone.
    pub fn forward_first<T: Number>(
        &self,
        weights: &[T],
        variables: &[Twin<T>],
        rows: &mut [Twin<T>],
    ) {
        let whole = product([&self.row_picks, &self.column_picks], weights, variables);
        Product { lanes: LANES, ..whole }.add_to(bytemuck::cast_slice_mut(rows));
    }

    /// `variables += (W, |W|)ᵀ · rows`.
    pub fn backward<T: Number>(&self, weights: &[T], rows: &[Twin<T>], variables: &mut [Twin<T>]) {
        product([&self.column_picks, &self.row_picks], weights, rows)
            .add_twin_to(bytemuck::cast_slice_mut(variables));
    }
}

fn product<'p, T: Number>(
    [rows, terms]: [&'p [Pick]; 2],
    scalars: &'p [T],
    from: &'p [Twin<T>],
) -> Product<'p, T> {
    Product { rows, terms, scalars, vectors: bytemuck::cast_slice(from), lanes: 2 * LANES }
}

/// The rows of one layer, with a bound on the spectral norm of their features' weights, each row
/// divided by its length.
pub(super) struct Coupling {
    pub rows: Range<usize>,
    pub norm: f64,
}

pub(super) struct Problem<'a> {
    pub region: Region<'a>,
    pub rows: Vec<Row>,
    pub blocks: Vec<Block>,
    /// For a sphere, one for each layer, unless a layer is too large.
    pub couplings: Option<Vec<Coupling>>,
    weights: usize,
}

/// The part of a problem that some functions depend on.
#[derive(Default)]
pub(super) struct Cone {
    pub features: Vec<usize>,
    pub blocks: Vec<usize>,
    pub rows: Vec<usize>,
    /// The features, and then the rows' variables.
    pub variables: Vec<usize>,
    /// About the nanoseconds that one pass backward and one forward take on a recent core.
    pub cost: f64,
}

impl<'a> Problem<'a> {
    pub fn new(region: Region<'a>) -> Self {
        let couplings = region.is_sphere().then(Vec::new);
        Self { region, rows: Vec::new(), blocks: Vec::new(), couplings, weights: 0 }
    }

    pub fn features(&self) -> usize {
        self.region.features()
    }

    pub fn variables(&self) -> usize {
        self.features() + self.rows.len()
    }

    /// The relative rounding error of one evaluation of the dual.
    pub fn rounding(&self) -> f64 {
        gamma(2 * self.variables())
    }

    /// Whether `rows` more rows with this many weights would fit.
    pub fn has_room(&self, rows: usize, weights: usize) -> bool {
        self.variables() + rows <= MAX_VARIABLES && self.weights + weights <= MAX_WEIGHTS
    }

    /// Adds rows that do not read each other. `None` if they do not fit.
    pub fn add_layer(&mut self, forms: &[Form], shapes: Vec<Shape>) -> Option<()> {
        let (first, features) = (self.rows.len(), self.features());
        let mut groups: Vec<(Range<usize>, Vec<u32>)> = Vec::new();
        for (tile, members) in forms.chunks(TILE).enumerate() {
            let mut columns: Vec<u32> =
                members.iter().flat_map(|form| &form.variables).copied().collect();
            columns.sort();
            columns.dedup();
            let rows = tile * TILE..tile * TILE + members.len();
            self.weights += rows.len() * columns.len();
            self.has_room(forms.len(), 0).then_some(())?;
            match groups.last_mut() {
                Some((last, same)) if *same == columns => last.end = rows.end,
                _ => groups.push((rows, columns)),
            }
        }
        let blocks = groups
            .into_iter()
            .map(|(rows, columns)| Block::new(first + rows.start, &forms[rows], &columns));
        self.blocks.extend(blocks);
        for (form, shape) in forms.iter().zip(shapes) {
            let length = if self.region.is_sphere() {
                Norm::L2.above(form.split(features).0) + TINY
            } else {
                0.0
            };
            self.rows.push(Row {
                centre: form.centre,
                error: form.error,
                shape,
                width: form.width(),
                length,
            });
        }
        // Where rows read few features, their absolute weights lose little of their coupling.
        let read: usize = forms.iter().map(|form| form.split(features).0.len()).sum();
        let entries = forms.len() * features;
        self.couplings.take_if(|_| {
            entries > MAX_COUPLED || (entries > 4 * read && entries > MAX_COUPLED / 16)
        });
        if let Some(couplings) = self.couplings.as_mut().filter(|_| !forms.is_empty()) {
            let mut matrix = Array2::zeros((forms.len(), features));
            for (i, (form, row)) in forms.iter().zip(&self.rows[first..]).enumerate() {
                for (&feature, weight) in form.variables.iter().zip(form.split(features).0) {
                    matrix[[i, feature as usize]] = weight / row.length;
                }
            }
            // The divisions move the matrix by a rounding of its Frobenius norm.
            let norm = spectral_norm(matrix.view()) + gamma(forms.len());
            couplings.push(Coupling { rows: first..self.rows.len(), norm });
        }
        Some(())
    }

    pub fn cone<'f>(&self, forms: impl Iterator<Item = &'f Form>) -> Cone {
        let (features, mut cone) = (self.features(), Cone::default());
        let mut reached = vec![false; self.variables()];
        forms.flat_map(|form| &form.variables).for_each(|&v| reached[v as usize] = true);
        for (index, block) in self.blocks.iter().enumerate().rev() {
            if reached[features..][block.rows.clone()].contains(&true) {
                block.columns().for_each(|v| reached[v] = true);
                cone.blocks.push(index);
                cone.cost += 1.6 * block.single.len() as f64 + 100.0;
            }
        }
        cone.blocks.reverse();
        cone.rows = cone.blocks.iter().flat_map(|&index| self.blocks[index].rows.clone()).collect();
        cone.features = (0..features).filter(|&feature| reached[feature]).collect();
        cone.variables = cone
            .features
            .iter()
            .copied()
            .chain(cone.rows.iter().map(|row| features + row))
            .collect();
        cone.cost += cone
            .rows
            .iter()
            .map(|&row| if self.rows[row].shape.is_kink() { 60.0 } else { 600.0 })
            .sum::<f64>()
            + self.region.cost() * cone.features.len() as f64
            + 200.0;
        cone
    }
}
