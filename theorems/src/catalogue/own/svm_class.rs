//! The constants of Corollary 1's class, and the proof of its 144.

use riskbound::bounds::{Grid, Reading, Svm};

use crate::cases::net::Net;
use crate::oracles::classes;
use crate::prelude::*;

const ABOUT: About = About {
    name: "svm-class",
    statement: "The hinge loss is at most M = 1 + Λr and is max { Λ, min(2Λr, 1 + Λr) \
        }-Lipschitz. A volumetric cover gives 24C ≤ 65Λr√d, which is below the printed \
        144Λr√d.",
    hypotheses: "‖x‖ ≤ r, ‖w‖ ≤ Λ, and there is no bias.",
    sides: "Gauss–Laguerre quadrature and probes, against riskbound's class.",
};

const BIASED: Variant = Variant::new("biased", "the model keeps its bias");
const SMALLER: Variant = Variant::new("smaller", "the constant 65 becomes 64");
const NO_FLIPS: Variant = Variant::new("no-flips", "the Lipschitz constant is Λ");

pub fn statement() -> Statement<(Scene, u16)> {
    Statement::new(ABOUT, || (scene::on_the_disc(1..=1), 2..=1000u16), check)
        .corners(|(scene, _)| vec![("an example on the boundary", scene.touches_the_boundary())])
        .planted(BIASED)
        .planted(SMALLER)
        .planted(NO_FLIPS)
}

/// The weights are padded with zeros to `dimension`.
fn check((scene, dimension): &(Scene, u16), trial: &mut Trial) -> Result<()> {
    let (layer, d) = (&scene.net.layers[0], f64::from(*dimension));
    let (w, bias) =
        ([0, 1].map(|axis| layer.weights[0][axis]), trial.pick(0.0, BIASED, layer.bias[0]));
    let (scene, range) =
        (Scene { net: Net::svm(w, bias), ..scene.clone() }, norms::length(&w, 2.0));
    if !trial.assume(range > 0.0) {
        return Ok(());
    }
    let weights = w.into_iter().map(f64::abs).pad_using((*dimension).into(), |_| 0.0).collect();
    let class =
        Svm { weights, bias: 0.0 }.class(1.0, 0.0, Grid::new(Reading::AsPrinted, study::DELTA));
    let (covering, unit) = (24.0 * class.entropy.value(), range * d.sqrt());
    classes::compare_entropy(class.entropy.value(), classes::linear_entropy(d, range), trial);
    trial.at_most("24C/(Λr√d) ≤ 65", covering / unit, trial.pick(65.0, SMALLER, 64.0));
    trial.agrees("printed covering/(Λr√d) = 144", class.printed_covering.value() / unit, 144.0);

    let losses = scene.sample.iter().map(|example| scene.loss_at(&example.x, example.class));
    // Rounding an example to float32 can put it just outside the disc.
    trial.tolerate(1e-6);
    trial.at_most("loss ≤ M", losses.fold(0.0, f64::max), class.maximum.value());
    trial.at_most(
        "steepest probe ≤ L_F",
        scene.steepest_probe(),
        trial.pick(class.lipschitz.value(), NO_FLIPS, range),
    );
    Ok(())
}
