//! The constants of Corollary 2's class, and the proof of its 288.

use itertools::izip;
use proptest::array::uniform9;
use riskbound::bounds::{Grid, Reading};
use std::f64::consts::SQRT_2;

use crate::cases::net::Net;
use crate::oracles::classes::{self, Limits, NetworkClass};
use crate::prelude::*;

const ABOUT: About = About {
    name: "network-class",
    statement: "With K = √2·B·Πρ_i s_i/γ, changing each A_i by η_i changes the loss by at most \
        KΣη_i/s_i. The cover that follows gives 24C ≤ 192·B·W·Πρ_i s_i·Σ√(b_i/s_i)/γ, \
        which is below the printed term.",
    hypotheses: "‖x‖ ≤ B, σ_i(0) = 0, there are no biases, and no matrix is zero.",
    sides: "Singular values from nalgebra, Gauss–Laguerre quadrature, probes and a perturbed \
        network, against riskbound's class.",
};

const NO_ROOT_TWO: Variant = Variant::new("no-root-two", "K lacks its √2");
const ONE_LAYER: Variant =
    Variant::new("one-layer", "the cover leaves out the first layer's weights");

pub fn statement() -> Statement<(Scene, [f64; 9])> {
    Statement::new(ABOUT, || (scene::unbiased(2..=3), uniform9(within(1))), check)
        .corners(|(scene, _)| scene.corners())
        .planted(NO_ROOT_TWO)
        .planted(ONE_LAYER)
}

/// The smallest class that holds these networks, which have one shape.
fn around(nets: &[&Net], gamma: f64) -> NetworkClass {
    let limits = |depth: usize| {
        let matrices = nets.iter().map(|net| net.layers[depth].matrix()).collect_vec();
        Limits {
            spectral: matrices.iter().map(norms::spectral).fold(0.0, f64::max),
            frobenius: matrices.iter().map(|matrix| matrix.norm()).fold(0.0, f64::max),
            parameters: matrices[0].len() as f64,
        }
    };
    let layers = (0..nets[0].layers.len()).map(limits).collect();
    NetworkClass { layers, rho: nets[0].rho(), radius: 1.0, width: nets[0].width(), gamma }
}

fn check((scene, noise): &(Scene, [f64; 9]), trial: &mut Trial) -> Result<()> {
    let (net, gamma) = (&scene.net, scene.gamma());
    let mut exact = around(&[net], gamma);
    if !trial.assume(exact.stretch() > 0.0) {
        return Ok(());
    }
    if trial.is(ONE_LAYER) {
        exact.layers[0].parameters = 0.0;
    }
    let class = net.chain()?.class(1.0, gamma, 0.0, Grid::new(Reading::AsPrinted, study::DELTA));
    classes::compare_entropy(class.entropy.value(), exact.entropy(), trial);
    let unit = exact.stretch() * exact.width * exact.spread();
    trial.at_most(
        "24C ≤ the proof's bound, in its units",
        24.0 * class.entropy.value() / unit,
        192.0,
    );
    trial.at_most("the proof's bound ≤ printed term", 192.0, class.printed_covering.value() / unit);
    trial.agrees(
        "printed term/the formula = 1",
        class.printed_covering.value() / exact.printed_covering(),
        1.0,
    );
    trial.agrees("L_F = the formula", class.lipschitz.value(), exact.lipschitz());
    trial.at_most("steepest probe ≤ L_F", scene.steepest_probe(), class.lipschitz.value());

    // Only some layers move, since the bound is nearest to tight for one.
    let mut other = scene.clone();
    for (layer, _) in other.net.layers.iter_mut().zip(noise).filter(|(_, pick)| **pick > 0.0) {
        layer
            .weights
            .iter_mut()
            .flatten()
            .zip(noise.iter().rev())
            .for_each(|(w, step)| *w += step / 16.0);
    }
    let both = around(&[net, &other.net], gamma);
    let changes = izip!(&net.layers, &other.net.layers, &both.layers)
        .map(|(a, b, limits)| (a.matrix() - b.matrix()).norm() / limits.spectral);
    let allowed = both.scale() / trial.pick(1.0, NO_ROOT_TWO, SQRT_2) * changes.sum::<f64>();
    let moved = scene
        .sample
        .iter()
        .map(|e| (scene.loss_at(&e.x, e.class) - other.loss_at(&e.x, e.class)).abs());
    trial.bounds("change of the loss ≤ KΣη/s", moved.fold(0.0, f64::max), allowed, 1.0);
    Ok(())
}
