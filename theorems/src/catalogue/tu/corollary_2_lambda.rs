//! The bound on λ⁺ in Corollary 2, and a sharper one.

use std::f64::consts::SQRT_2;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-corollary-2-lambda",
    statement: "For the ramp loss, λ⁺ ≤ max { √2·Πρ_i‖A_i‖_σ/γ, 1 − f(z_j) } ≤ max { \
        2Πρ_i‖A_i‖_σ, margin_j + max H(x_j) − min H(x_j) }/γ. The paper prints the \
        second.",
    hypotheses: "The metric is ‖x − x′‖₂ + 1[y ≠ y′], and the activations are ρ_i-Lipschitz.",
    sides: "The steepest rise to probes and singular values from nalgebra, against riskbound's \
        printed bound.",
};

const NO_ROOT_TWO: Variant = Variant::new("no-root-two", "the constant √2 becomes 1");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, || scene::on_the_disc(2..=3), check)
        .corners(Scene::corners)
        .planted(NO_ROOT_TWO)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let (stretch, gamma, spread) = (scene.net.stretch(), scene.gamma(), scene.largest_spread());
    let flips = scene.sample.iter().map(|example| 1.0 - scene.loss_at(&example.x, example.class));
    let sharper = flips.fold(trial.pick(SQRT_2, NO_ROOT_TWO, 1.0) * stretch / gamma, f64::max);
    let printed = scene.net.chain()?.printed_lambda_plus(gamma, spread).value();
    trial.at_most("steepest probe ≤ sharper bound", scene.steepest_probe(), sharper);
    trial.at_most("sharper bound ≤ printed bound", sharper, printed);
    trial.agrees("printed bound = the formula", printed, (2.0 * stretch).max(spread) / gamma);
    Ok(())
}
