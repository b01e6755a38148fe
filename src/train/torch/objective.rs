//! Each method's objective on one batch, and the errors on held-out rows.

use tch::{Device, Kind, Tensor};

use super::adversary::Adversary;
use super::intervals::Centring;
use super::lipschitz::Spectra;
use super::net::{Labels, Net, Pass, tensor};
use crate::threat::Domain;
use crate::train::examples::Examples;
use crate::train::{Exponent, Method, STEPS};

/// The steps of IFGSM add up to this many radii, so that they can cross the ball.
const TRAVEL: f64 = 2.5;

/// Examples on the device.
pub struct Batch {
    pub x: Tensor,
    pub labels: Labels,
}

impl Batch {
    pub fn of(examples: &Examples, device: Device) -> Self {
        let labels = Labels(Tensor::from_slice(&examples.y).to(device));
        Self { x: tensor(examples.x.view().into_dyn(), device), labels }
    }

    pub fn select(&self, rows: &Tensor) -> Self {
        Self {
            x: self.x.index_select(0, rows),
            labels: Labels(self.labels.0.index_select(0, rows)),
        }
    }

    /// The part of the examples that `errors` marks, in pieces of at most `size`.
    pub fn share(&self, size: usize, errors: impl Fn(&Self) -> Tensor) -> f64 {
        let pieces =
            self.x.split(size as i64, 0).into_iter().zip(self.labels.0.split(size as i64, 0));
        let marks: Vec<_> = pieces.map(|(x, y)| errors(&Self { x, labels: Labels(y) })).collect();
        Tensor::cat(&marks, 0).mean(Kind::Double).double_value(&[])
    }

    /// Which examples are errors, either as they are or after [`STEPS`] steps of IFGSM.
    pub fn attacked(&self, pass: &Pass, adversary: &Adversary, radius: f64) -> Tensor {
        let errors = |points: &Tensor| self.labels.errors(&pass.logits(points));
        if radius == 0.0 {
            return errors(&self.x);
        }
        let gradient = pass.input_gradient(&self.labels, Kind::Float);
        let points = adversary.ifgsm(&self.x, gradient, radius, pace(STEPS, radius), None);
        errors(&points).logical_or(&errors(&self.x))
    }
}

/// A number of steps with their usual length.
fn pace(steps: usize, radius: f64) -> (usize, f64) {
    (steps, radius * (TRAVEL / steps as f64).min(1.0))
}

/// What changes from step to step, beside the batch.
pub struct Moment<'a> {
    /// The part of the full radius that the ramp has reached.
    pub ramp: f64,
    pub eta: f64,
    /// Uniform on [−1, 1], in the shape of the batch.
    pub noise: &'a dyn Fn() -> Tensor,
    /// The batch's budgets, which the step replaces.
    pub budgets: &'a mut Tensor,
    pub centring: Option<Centring<'a>>,
}

pub struct Objective<'a> {
    method: &'a Method,
    norm: Exponent,
    /// The radius after the ramp.
    pub radius: f64,
    pub adversary: Adversary,
    /// The adversary's numbers.
    kind: Kind,
    spectra: Option<Spectra>,
}

impl<'a> Objective<'a> {
    pub fn new(
        net: &Net,
        method: &'a Method,
        (norm, eps): (Exponent, f64),
        domain: &Domain,
        kind: Kind,
    ) -> Self {
        let bounds_norms = matches!(method, Method::Tu { .. } | Method::Lipschitz { .. });
        let (adversary, spectra) =
            (Adversary::new(norm, domain, net.device), bounds_norms.then(|| Spectra::new(net)));
        Self {
            method,
            norm,
            radius: eps * method.inflation().unwrap_or(1.0),
            adversary,
            kind,
            spectra,
        }
    }

    /// The objective, and the logits or their bounds that it was computed from.
    pub fn at(&self, pass: &mut Pass, batch: &Batch, moment: Moment) -> (Tensor, Tensor) {
        let (Batch { x, labels }, adversary) = (batch, &self.adversary);
        let Moment { ramp, eta, noise, budgets, centring } = moment;
        let radius = ramp * self.radius;
        let bounds = self.bounds(pass, batch, radius, centring);
        let gradient = || pass.input_gradient(labels, self.kind);
        let points = match *self.method {
            Method::Fgsm => adversary.fgsm(x, gradient(), radius),
            Method::Ifgsm { steps, step_size, random_start } => {
                let pace = step_size.map_or(pace(steps, radius), |length| (steps, ramp * length));
                adversary.ifgsm(x, gradient(), radius, pace, random_start.then(noise).as_ref())
            }
            Method::MtlIbp { steps, .. } => {
                adversary.ifgsm(x, gradient(), radius, pace(steps, radius), Some(&noise()))
            }
            Method::Wrm { gamma, steps } => adversary.wrm(x, gradient(), gamma / ramp, steps),
            Method::Fdro { order } | Method::Fwdro { order, .. } => {
                let steps = self.method.steps().unwrap_or(1);
                let (points, spent) =
                    adversary.distributional(x, gradient(), &(&*budgets * ramp), order, steps);
                *budgets = spent / ramp;
                points
            }
            _ => x.shallow_clone(),
        };
        let logits = match (self.method, bounds) {
            (Method::MtlIbp { mix, .. }, Some(bounds)) => {
                labels.gaps(&pass.logits(&points)).lerp(&bounds, *mix)
            }
            (_, bounds) => bounds.unwrap_or_else(|| pass.logits(&points)),
        };
        let excess = labels.excess(&logits);
        let loss = match (self.method, &self.spectra) {
            (Method::Tu { .. }, Some(spectra)) => {
                // softplus(1 + excess) ≥ (1 − margin)₊ ≥ the ramp loss, and it has a gradient.
                let risk = (excess + 1.0).softplus().mean(None);
                let euclidean =
                    radius * (x.size()[1] as f64).powf((0.5 - 1.0 / self.norm.get()).max(0.0));
                if eta > 0.0 {
                    risk + spectra.margin_bound(pass).clamp_min(1.0) * (eta * euclidean)
                } else {
                    risk
                }
            }
            _ => excess.softplus().mean(None),
        };
        (loss, logits)
    }

    /// For a certified method, upper ends of each logit less the example's own, within `radius`.
    pub fn bounds(
        &self,
        pass: &mut Pass,
        batch: &Batch,
        radius: f64,
        centring: Option<Centring>,
    ) -> Option<Tensor> {
        let Batch { x, labels } = batch;
        match (self.method, &self.spectra) {
            (Method::Lipschitz { .. }, Some(spectra)) => {
                let gaps = labels.gaps(&pass.logits(x)) + spectra.gap_bounds(pass, labels) * radius;
                Some(gaps.scatter_value(1, &labels.0.unsqueeze(1), 0.0))
            }
            (method, _) if method.uses_intervals() => {
                Some(pass.interval_gaps(self.adversary.ranges(x, radius), labels, centring))
            }
            _ => None,
        }
    }
}
