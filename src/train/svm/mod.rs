//! Linear SVMs, solved to a duality gap. They need no libtorch.

mod cone;
mod interior;
mod problem;
mod program;

use ndarray::{Array1, Array2, Axis, s};
use serde::{Deserialize, Serialize};

use super::examples::Examples;
use super::outcome::{Candidate, Outcome};
use super::recipe::Recipe;
use super::{Trained, Training};
use crate::error::{Result, refuse};
use crate::model::network::{Network, Step, Weights};
use crate::profile::Progress;
use crate::threat::{Domain, Neighbourhood, Norm, check_label_cost};
use problem::{Piece, Problem};

/// The most features of a linear SVM. Each iteration factors a square matrix of this size.
pub const MAX_SVM_FEATURES: usize = 4096;

/// What a linear SVM minimises beside its ridge term. With the margins m_i = y_i·(w·x_i + b):
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
pub enum SvmMethod {
    /// mean (1 − m_i)₊.
    Plain,
    /// mean (1 − m_i + ε‖w‖*)₊: the hinge risk when each example may move by ε.
    Robust,
    /// The largest hinge risk within ε in W₁: the minimum over λ ≥ ‖w‖* of
    /// λε + mean max(0, 1 − m_i, 1 + m_i − λκ).
    Wasserstein {
        /// κ, the cost of changing a label. Without it labels are fixed.
        label_cost: Option<f64>,
    },
    /// mean (1 − m_i)₊ + η·ε_B·max_i {2m_i, ‖w‖₂}: section 6 of Tu, Zhang and Tao, with the bound
    /// on λ⁺ of their Corollary 1. ε_B is the ℓ2 radius of the attack set.
    Tu {
        /// The values of η, of which the validation rows choose one.
        etas: Vec<f64>,
    },
}

/// How a linear SVM is fitted. More than two classes are fitted one against the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SvmRecipe {
    /// The objective.
    pub method: SvmMethod,
    /// ρ in the term ρ/2·‖w‖₂². By default 0 where the objective has a price on ‖w‖, and else 1/n.
    pub ridge: Option<f64>,
    /// Whether there is a b. It is never penalised.
    pub intercept: bool,
    /// The duality gap at which the solver stops, as a part of the objective or of 0.1 if that is more.
    pub tolerance: f64,
}

impl Default for SvmRecipe {
    fn default() -> Self {
        Self::new(SvmMethod::Plain)
    }
}

impl SvmRecipe {
    /// A method with the default settings.
    pub fn new(method: SvmMethod) -> Self {
        Self { method, ridge: None, intercept: true, tolerance: 1e-6 }
    }

    pub(super) fn validate(&self, recipe: &Recipe) -> Result<()> {
        if recipe.norm.norm().is_none() {
            refuse!("a linear SVM takes the norm inf, 2 or 1, not {}", recipe.norm);
        }
        if let Some(ridge) = self.ridge.filter(|ridge| !(0.0..=1e30).contains(ridge)) {
            refuse!("the ridge must be from 0 to 1e30, not {ridge}");
        }
        if !(1e-12..=1.0).contains(&self.tolerance) {
            refuse!("the tolerance must be from 1e-12 to 1, not {}", self.tolerance);
        }
        match self.method {
            SvmMethod::Wasserstein { label_cost } => check_label_cost(label_cost),
            _ => Ok(()),
        }
    }
}

/// How close one separating plane is to the best one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    /// The class on its positive side.
    pub class: usize,
    /// The objective at the stored float32 weights.
    pub objective: f64,
    /// The objective of a feasible point of the dual problem. No weights reach less.
    pub dual: f64,
    /// Their difference.
    pub gap: f64,
    /// The ρ that was used.
    pub ridge: f64,
    /// The number of interior-point iterations.
    pub iterations: usize,
}

/// A linear classifier with all weights at zero. Two classes share one logit.
pub(super) fn blank(shape: &[usize], classes: usize) -> Result<Network> {
    let (features, rows) = (shape.iter().product(), if classes == 2 { 1 } else { classes });
    if features > MAX_SVM_FEATURES {
        refuse!("a linear SVM takes at most {MAX_SVM_FEATURES} features, and there are {features}");
    }
    let mut network = Network::new(shape);
    let (flat, matrix) = (network.flattened(0), Array2::zeros((rows, features)).into_dyn());
    network.push(flat, Step::Dense(Weights { matrix, bias: Array1::zeros(rows) }), &[rows]);
    Ok(network)
}

/// The examples as the solver sees them: without idle features, centred where b makes up for it,
/// and in units of their typical length. None of that changes the problem.
struct Table {
    x: Array2<f64>,
    features: Vec<usize>,
    centre: Array1<f64>,
    unit: f64,
}

impl Table {
    fn of(examples: &Examples, intercept: bool) -> Self {
        let idle = examples.x.row(0).mapv(|value| if intercept { value } else { 0.0 });
        let varies = |&j: &usize| examples.x.column(j).iter().any(|&value| value != idle[j]);
        let features: Vec<_> = (0..idle.len()).filter(varies).collect();
        let entry = |(i, j): (usize, usize)| f64::from(examples.x[[i, features[j]]]);
        let mut x = Array2::from_shape_fn((examples.len(), features.len()), entry);
        let centre = x.sum_axis(Axis(0)) * f64::from(u8::from(intercept)) / examples.len() as f64;
        x -= &centre;
        let unit =
            (x.iter().map(|value| value * value).sum::<f64>() / examples.len() as f64).sqrt();
        Self { x: x / unit, features, centre, unit }
    }
}

struct Fitting<'a> {
    svm: &'a SvmRecipe,
    recipe: &'a Recipe,
    norm: Norm,
    examples: &'a Examples,
    table: Table,
    progress: &'a dyn Progress,
}

/// Fits the weights of a [`blank`] classifier.
pub(super) fn fit(training: &Training, svm: &SvmRecipe) -> Result<Trained> {
    let Training { split, progress, .. } = training;
    let (recipe, progress, mut network) =
        (&training.origin.recipe, *progress, training.network.clone());
    let (examples, norm) = (&split.training, recipe.norm.norm().expect("it was validated"));
    let table = Table::of(examples, svm.intercept);
    if table.features.is_empty() {
        refuse!("all training examples are the same");
    }
    let fitting = Fitting { svm, recipe, norm, examples, table, progress };
    let stored = network.layers.last_mut().and_then(|layer| layer.step.weights_mut());
    let (stored, mut outcome) = (stored.expect("it ends in a dense layer"), Outcome::default());
    for eta in recipe.learner.etas() {
        let mut weights = stored.clone();
        let solutions = fitting.planes(eta.unwrap_or(0.0), &mut weights)?;
        let errors = |radius| {
            let validation = split.validation.as_ref();
            validation.map(|rows| error(&weights, rows, (norm, radius), &split.domain))
        };
        let (clean_error, attacked_error) = (errors(0.0), errors(recipe.eps));
        if outcome.consider(Candidate { eta, clean_error, attacked_error, solutions }) {
            *stored = weights;
        }
    }
    training.trained(&network, outcome)
}

impl Fitting<'_> {
    fn planes(&self, eta: f64, weights: &mut Weights) -> Result<Vec<Solution>> {
        let rows = weights.bias.len();
        self.progress.begin("solving", rows);
        (0..rows).map(|row| self.plane(eta, row, weights)).collect()
    }

    fn plane(&self, eta: f64, row: usize, weights: &mut Weights) -> Result<Solution> {
        let class = if weights.bias.len() == 1 { 1 } else { row };
        let sign = |&label: &i64| if label == class as i64 { 1.0 } else { -1.0 };
        let y: Array1<f64> = self.examples.y.iter().map(sign).collect();
        if y.iter().all(|&sign| sign == y[0]) {
            refuse!("an SVM needs training rows both in and out of class {class}");
        }
        let Table { features, centre, unit, .. } = &self.table;
        let (problem, ridge) = self.problem(eta, &y)?;
        let optimum = interior::minimise(&problem, self.svm.tolerance);
        if !optimum.is_within(self.svm.tolerance) {
            return Err(crate::Error::Stopped(format!(
                "the SVM's objective is {:e} and its duality gap stays at {:e}; \
                 raise --tolerance or --ridge",
                optimum.upper,
                optimum.upper - optimum.lower
            )));
        }
        let w = optimum.w.mapv(|weight| f64::from((weight / unit) as f32));
        let b = (optimum.b - w.dot(centre)) as f32;
        let mut stored = weights.matrix.slice_mut(s![row, ..]);
        features.iter().zip(&w).for_each(|(&feature, &weight)| stored[feature] = weight as f32);
        weights.bias[row] = b;
        self.progress.advance(1);

        let objective = problem.value(&(&w * *unit), f64::from(b) + w.dot(centre), optimum.t).0;
        let (dual, iterations) = (optimum.lower, optimum.iterations);
        Ok(Solution { class, objective, dual, gap: objective - dual, ridge, iterations })
    }

    /// The problem in the table's units, and ρ in the data's.
    fn problem<'a>(&'a self, eta: f64, y: &'a Array1<f64>) -> Result<(Problem<'a>, f64)> {
        let (unit, dual) = (self.table.unit, Some(self.norm.dual()));
        let eps = self.recipe.eps / unit;
        let hinge = Piece { constant: 1.0, margin: -1.0, slope: 0.0 };
        let (x, intercept) = (&self.table.x, self.svm.intercept);
        let (pieces, norm, cap) = (vec![hinge], None, None);
        let plain = Problem { x, y, pieces, ridge: 0.0, price: 0.0, norm, cap, intercept };
        let problem = match self.svm.method {
            SvmMethod::Robust if eps > 0.0 => {
                Problem { pieces: vec![Piece { slope: eps, ..hinge }], norm: dual, ..plain }
            }
            SvmMethod::Wasserstein { label_cost } if eps > 0.0 => {
                let flip =
                    label_cost.map(|cost| Piece { margin: 1.0, slope: -cost / unit, ..hinge });
                let pieces = [hinge].into_iter().chain(flip).collect();
                Problem { pieces, price: eps, norm: dual, ..plain }
            }
            SvmMethod::Tu { .. } if eta * eps > 0.0 => {
                let price = eta * eps * self.norm.euclidean_radius(self.examples.x.ncols());
                Problem { price, norm: Some(Norm::L2), cap: Some(2.0 * unit), ..plain }
            }
            _ => plain,
        };
        let usual = if problem.price > 0.0 { 0.0 } else { 1.0 / y.len() as f64 };
        let ridge = self.svm.ridge.unwrap_or(usual);
        if ridge == 0.0 && problem.price == 0.0 {
            refuse!("this SVM needs a positive ridge, since nothing else bounds its weights");
        }
        Ok((Problem { ridge: ridge / (unit * unit), ..problem }, ridge))
    }
}

/// The part of the examples that some point within the radius makes an error.
fn error(
    weights: &Weights,
    examples: &Examples,
    (norm, radius): (Norm, f64),
    domain: &Domain,
) -> f64 {
    let mut planes: Vec<(Array1<f64>, f64)> =
        (weights.matrix.rows().into_iter().zip(&weights.bias))
            .map(|(row, &bias)| (row.mapv(f64::from), bias.into()))
            .collect();
    if let [(only, _)] = &planes[..] {
        planes.insert(0, (only * 0.0, 0.0));
    }
    let attacked = examples.x.rows().into_iter().zip(&examples.y).filter(|&(x, &label)| {
        let near = Neighbourhood::new(norm, domain, &x.to_vec());
        let (w, b) = &planes[label as usize];
        planes.iter().enumerate().filter(|(class, _)| *class != label as usize).any(|(_, rival)| {
            let (normal, mut step) = (w - &rival.0, vec![0.0; w.len()]);
            near.steepest(&normal.to_vec(), radius, &mut step);
            let at = |point: &[f64]| normal.dot(&ndarray::aview1(point));
            at(near.centre()) + at(&step) + b - rival.1 <= 0.0
        })
    });
    attacked.count() as f64 / examples.len() as f64
}
