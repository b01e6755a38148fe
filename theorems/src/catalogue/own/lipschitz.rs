//! Spectral norms, and the global Lipschitz bound on margins.

use riskbound::Norm;
use std::f64::consts::SQRT_2;

use crate::prelude::*;

const ABOUT: About = About {
    name: "margin-lipschitz",
    statement: "Each proven spectral norm is at least the largest singular value, and close to \
        it. No margin changes faster than the ellipsoid bound, which is at most \
        √2·Πρ_i‖A_i‖_σ.",
    hypotheses: "The model is a chain of dense layers.",
    sides: "riskbound's bounds, against singular values from nalgebra and difference quotients.",
};

const LARGEST_ROW: Variant =
    Variant::new("largest-row", "the largest row norm stands for the spectral norm");
const ONE_LOGIT: Variant = Variant::new("one-logit", "the margin's bound is divided by √2");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, || scene::on_the_disc(2..=3), check)
        .corners(Scene::corners)
        .planted(LARGEST_ROW)
        .planted(ONE_LOGIT)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let (net, found) = (&scene.net, scene.net.model()?.norms());
    let bound = found.margin_lipschitz.0 / trial.pick(1.0, ONE_LOGIT, SQRT_2);
    let quotients = scene.sample.iter().flat_map(|example| {
        let here = losses::margin(&net.logits(&example.x), example.class);
        scene.probes(example, Norm::L2, 0.05).into_iter().map(move |x| {
            let change = losses::margin(&net.logits(&x), example.class) - here;
            change.abs() / scene::between(&x, &example.x, Norm::L2).max(1e-4)
        })
    });
    trial.at_most("steepest probe ≤ ellipsoid bound", quotients.fold(0.0, f64::max), bound);
    trial.at_most("ellipsoid bound ≤ √2·Πρ‖A‖", bound, SQRT_2 * net.stretch());

    for (layer, proven) in net.layers.iter().zip(found.layers.iter().flatten()) {
        let largest_row = norms::mixed(&layer.weights, f64::INFINITY, 2.0);
        let (proven, singular) = (
            trial.pick(proven.spectral, LARGEST_ROW, largest_row),
            norms::spectral(&layer.matrix()),
        );
        trial.holds(
            "the proven norm is not below the singular value",
            proven >= singular * (1.0 - 1e-14),
        );
        trial.agrees("proven norm = singular value", proven, singular);
    }
    Ok(())
}
