//! Carries numbers to riskbound's training adversary and back, in the precisions that it trains in.

use riskbound::train::Exponent;
use riskbound::train::adversary::{self, Adversary};
use riskbound::train::tch::{Device, Kind, Tensor};
use riskbound::{Error, Result};

use super::Adversaries;
use crate::cases::batches::{Quadratic, Schedule};

pub struct Torch;

fn tensor(rows: &[impl AsRef<[f64]>]) -> Tensor {
    let values: Vec<_> =
        rows.iter().flat_map(|row| row.as_ref()).map(|&value| value as f32).collect();
    Tensor::from_slice(&values).view([rows.len() as i64, -1])
}

fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    let flat = tensor.to_kind(Kind::Double).reshape(-1);
    Vec::<f64>::try_from(flat).map_err(|cause| Error::Internal(cause.to_string()))
}

fn rows(tensor: &Tensor) -> Result<Vec<Vec<f64>>> {
    Ok(values(tensor)?.chunks(tensor.size()[1] as usize).map(Vec::from).collect())
}

/// The adversary of a run, a batch's points, and the gradient of its losses.
fn prepare(
    run: &Schedule,
    batch: &[Quadratic],
) -> Result<(Adversary, Tensor, impl Fn(&Tensor) -> Tensor)> {
    let column =
        |part: fn(&Quadratic) -> [f64; 2]| tensor(&batch.iter().map(part).collect::<Vec<_>>());
    let (slope, curvature) = (column(|e| e.slope), column(|e| [e.curvature; 2]));
    let adversary = Adversary::new(Exponent::new(run.q)?, &run.domain, Device::Cpu);
    Ok((adversary, column(|e| e.x), move |x: &Tensor| &slope + &curvature * x))
}

impl Adversaries for Torch {
    fn steepest(&self, c: &[f64], p: f64) -> Result<Vec<f64>> {
        values(&adversary::steepest(&tensor(&[c]), Exponent::new(p)?))
    }

    fn oracle(&self, c: &[Vec<f64>], p: f64, q: f64) -> Result<Vec<Vec<f64>>> {
        rows(&adversary::oracle(&tensor(c), Exponent::new(p)?, Exponent::new(q)?))
    }

    fn step(
        &self,
        run: &Schedule,
        batch: &[Quadratic],
        budgets: &[f64],
    ) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
        let ((adversary, x, gradient), budgets) =
            (prepare(run, batch)?, Tensor::from_slice(budgets));
        let (points, budgets) =
            adversary.distributional(&x, gradient, &budgets, Exponent::new(run.p)?, run.steps);
        Ok((rows(&points)?, values(&budgets)?))
    }

    fn fgsm(&self, run: &Schedule, batch: &[Quadratic]) -> Result<Vec<Vec<f64>>> {
        let (adversary, x, gradient) = prepare(run, batch)?;
        rows(&adversary.fgsm(&x, gradient, run.eps))
    }
}
