//! Compares a model with the original that it was exported from, before any claim is made of it.

use ndarray::{ArrayD, ArrayView1, ArrayView2};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::Settings;
use crate::data::{Dataset, Sample};
use crate::error::{Result, refuse};
use crate::model::Model;
use crate::threat::Domain;

/// The most examples that are compared. Each also gives a point up to the largest radius away.
const EXAMPLES: usize = 128;

/// The share of the logits' size by which two runtimes may differ.
const TOLERANCE: f64 = 1e-4;

/// Some points, and a model's logits at them.
#[derive(Clone, Debug)]
pub struct Probes {
    /// The inputs for the original: in the model's layout, and after any normalisation that was put
    /// in front of it. The first axis counts them.
    pub points: ArrayD<f32>,
    name: String,
    rows: Vec<usize>,
    logits: Vec<Vec<f64>>,
}

impl Probes {
    /// Examples from all over the data, and a point near each.
    pub fn new(model: &Model, data: &Dataset, settings: &Settings) -> Result<Self> {
        settings.validate()?;
        let rows: Vec<_> = (0..data.rows()).step_by(data.rows().div_ceil(EXAMPLES)).collect();
        let sample = Sample::new(data, rows, model, settings.classes.as_deref(), &Domain::None)?;
        let step = settings.largest_eps() / settings.norm.of(&vec![1.0; model.features()]);
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(settings.seed);
        let mut points = Vec::new();
        for example in (0..sample.rows().len()).map(|i| sample.example(i)) {
            // Farther out, the model might only overflow.
            let step = step.min(example.iter().fold(1.0, |size: f64, x| size.max(x.abs().into())));
            let moved =
                example.iter().map(|x| x + if random.random() { step } else { -step } as f32);
            let moved: Vec<_> = moved.collect();
            points.extend([example, moved]);
        }
        let logits = points.par_iter().map_init(
            || model.evaluator(),
            |evaluator, point| evaluator.logits(point).iter().map(|&v| f64::from(v)).collect(),
        );
        let logits = logits.collect();
        if let Some([mean, std]) = &model.normalisation {
            let (mean, std) = (model.per_feature(mean)?, model.per_feature(std)?);
            for (i, x) in points.iter_mut().flat_map(|point| point.iter_mut().enumerate()) {
                *x = ((f64::from(*x) - mean[i]) / std[i]) as f32;
            }
        }
        let shape = [&[points.len()], model.input_shape()].concat();
        Ok(Self {
            points: ArrayD::from_shape_vec(shape, points.concat()).expect("whole points"),
            name: model.sources().first().map_or("model".into(), |source| source.name.clone()),
            rows: sample.rows().into(),
            logits,
        })
    }

    /// Checks the original's scores, which have a row for each point. They may be logits, their
    /// softmax, its logarithm or their sigmoids, and with two classes only those of the second.
    pub fn check(&self, scores: ArrayView2<f64>) -> Result<()> {
        let (name, count, classes) = (&self.name, self.logits.len(), self.logits[0].len());
        if scores.dim() != (count, classes) && (scores.dim(), classes) != ((count, 1), 2) {
            let shape = scores.shape();
            refuse!(
                "{name}: its scores have the shape {shape:?}, and its export's [{count}, {classes}]"
            );
        }
        let size = |logits: &[f64]| logits.iter().fold(0.0, |size: f64, v| size.max(v.abs()));
        let usual = self.logits.iter().map(|logits| size(logits)).sum::<f64>() / count as f64;
        // The first point that differs under each form. NaN differs from everything.
        let first_misses = FORMS.map(|form| {
            self.logits.iter().zip(scores.rows()).position(|(logits, theirs)| {
                let (ours, slack) = (form(logits), TOLERANCE * (size(logits) + usual) + 1e-6);
                let mut pairs = ours.iter().rev().zip(theirs.iter().rev());
                !(slack.is_finite() && pairs.all(|(a, b)| (a - b).abs() <= slack))
            })
        });
        let Some(misses) = first_misses.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let point = misses.into_iter().max().unwrap_or(0);
        refuse!(
            "{name}: its export computes another function, so no claim is made. {} row {} it \
             gives {:.5}, and the export has the logits {:.5}",
            ["At", "Near"][point % 2],
            self.rows[point / 2],
            scores.row(point),
            ArrayView1::from(&self.logits[point])
        )
    }
}

type Form = fn(&[f64]) -> Vec<f64>;

/// The ways to present logits. Each keeps their order.
const FORMS: [Form; 4] = [
    <[f64]>::to_vec,
    log_softmax,
    |logits| log_softmax(logits).into_iter().map(f64::exp).collect(),
    |logits| logits.iter().map(|v| 1.0 / (1.0 + (-v).exp())).collect(),
];

fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let top = logits.iter().copied().fold(f64::MIN, f64::max);
    let total = top + logits.iter().map(|v| (v - top).exp()).sum::<f64>().ln();
    logits.iter().map(|v| v - total).collect()
}
