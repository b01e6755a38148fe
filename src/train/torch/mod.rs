//! Networks on libtorch.

mod adjoint;
pub mod adversary;
mod intervals;
mod lipschitz;
mod machine;
mod net;
mod objective;
mod optimiser;
mod oracle;
mod run;
mod state;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

use super::examples::Examples;
use super::{Device, Exponent, NetworkRecipe, Trained, Training};
use crate::data::{Dataset, Sample};
use crate::error::{Result, refuse};
use crate::model::onnx::lift;
use crate::threat::Domain;
use adversary::Adversary;
use net::{Net, entries};
use objective::Batch;

/// The most values that all layers may hold for one batch.
const MAX_BATCH_VALUES: usize = 1 << 30;

/// An error above this part of that of guessing counts as guessing.
const NEARLY: f64 = 0.98;

/// The examples that [`ifgsm_errors`] attacks at once.
const ATTACK_BATCH: usize = 128;

pub(super) fn fit(training: &Training, settings: &NetworkRecipe) -> Result<Trained> {
    let (network, examples) = (&training.network, &training.split.training);
    let units: usize =
        network.layers.iter().map(|layer| layer.shape.iter().product::<usize>()).sum();
    if units * settings.batch.min(examples.len()) > MAX_BATCH_VALUES {
        refuse!(
            "a network with {units} units takes batches of at most {}",
            MAX_BATCH_VALUES / units
        );
    }
    machine::on(training.device, |device| {
        let kind = machine::adversary_kind(&training.origin.recipe, settings, examples, device);
        let net = Net::new(network, device);
        let state = run::Run::new(training, settings, &net, kind).finish()?;
        let mut trained =
            training.trained(&net.with_weights(&state.best), state.position.outcome)?;
        trained.budgets = settings.method.order().map(|_| entries(&state.budgets));
        if let tch::Device::Cuda(number) = device {
            trained.notes.push(format!("It ran on CUDA device {number}."));
        }
        if kind == tch::Kind::BFloat16 {
            trained.notes.push("The adversary computed in bfloat16.".into());
        }
        if has_learned_nothing(&trained, examples) {
            let advice = "The training error is no better than always guessing the commonest class. \
                Try more epochs, a lower learning rate, a smaller ε or a ramp.";
            trained.notes.push(advice.into());
        }
        Ok(trained)
    })
}

fn has_learned_nothing(trained: &Trained, examples: &Examples) -> bool {
    let mut counts = HashMap::new();
    examples.y.iter().for_each(|class| *counts.entry(class).or_insert(0) += 1);
    let guessing = 1.0 - counts.into_values().max().unwrap_or(0) as f64 / examples.len() as f64;
    trained.outcome.last_epoch().is_some_and(|epoch| epoch.error >= NEARLY * guessing)
}

/// The error of an ONNX network under 15 steps of IFGSM within each radius, by which Staib and Jegelka
/// compare models. It is an estimate from below; [`Analysis`](crate::Analysis) brackets the risk.
pub fn ifgsm_errors(
    model: impl AsRef<Path>,
    data: &Dataset,
    (norm, radii): (Exponent, &[f64]),
    domain: &Domain,
    device: Device,
) -> Result<Vec<f64>> {
    radii.iter().try_for_each(|&radius| super::recipe::check_radius(radius))?;
    let ((network, model), rows): (_, Vec<_>) = (lift(model.as_ref())?, (0..data.rows()).collect());
    let examples = Examples::of(&Sample::new(data, rows.clone(), &model, None, domain)?, &rows);
    machine::on(device, |device| {
        let (net, adversary) = (Net::new(&network, device), Adversary::new(norm, domain, device));
        let (pass, all) = (net.bind(&net.weights()), Batch::of(&examples, device));
        let error =
            |&radius| all.share(ATTACK_BATCH, |batch| batch.attacked(&pass, &adversary, radius));
        Ok(radii.iter().map(error).collect())
    })
}
