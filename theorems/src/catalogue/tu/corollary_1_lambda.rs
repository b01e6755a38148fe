//! The bound on λ⁺ in Corollary 1.

use riskbound::bounds::Svm;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-corollary-1-lambda",
    statement: "For the hinge loss, λ⁺ ≤ max { 2y_i w·x_i, ‖w‖ }.",
    hypotheses: "The metric is ‖x − x′‖₂ + 1[y ≠ y′].",
    sides: "The steepest rise to probes around each example, against riskbound's printed bound.",
};

const NO_FLIPS: Variant = Variant::new("no-flips", "the term for a change of label is dropped");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, || scene::unbiased(1..=1), check)
        .corners(Scene::corners)
        .planted(NO_FLIPS)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let (w, largest) = (&scene.net.layers[0].weights[0], scene.margins().fold(f64::MIN, f64::max));
    let svm = Svm { weights: w.iter().map(|w| w.abs()).collect(), bias: 0.0 };
    let printed = svm.printed_lambda_plus(trial.pick(largest, NO_FLIPS, 0.0)).value();
    trial.at_most("steepest probe ≤ printed bound", scene.steepest_probe(), printed);
    trial.at_most("printed bound ≤ the formula", printed, norms::length(w, 2.0).max(2.0 * largest));
    Ok(())
}
