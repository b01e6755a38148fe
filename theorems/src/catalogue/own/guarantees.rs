//! The numbers that a report calls guarantees.

use riskbound::{Error, Loss};
use std::f64::consts::PI;

use crate::oracles::classes;
use crate::oracles::guarantee::Guarantee;
use crate::prelude::*;

const ABOUT: About = About {
    name: "guarantee-values",
    statement: "Each guarantee from Tu et al. has the terms that docs/bounds.md defines: biases \
        ride on a constant coordinate, norms and γ move up to the grid, δ is divided, \
        and the loss is computed again.",
    hypotheses: "The domain is the unit disc, and no norm is zero or within rounding of a grid \
        point from below.",
    sides: "A report from riskbound, against singular values from nalgebra, a walk along the \
        grid, Gauss–Laguerre quadrature and probes.",
};

const FREE_GRID: Variant = Variant::new("free-grid", "δ is not divided among the grid points");
const NO_SHIFT: Variant =
    Variant::new("no-shift", "a sigmoid's ½ does not move into the next bias");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, || scene::on_the_disc(1..=3), check)
        .corners(Scene::corners)
        .planted(FREE_GRID)
        .planted(NO_SHIFT)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let layers = trial.pick(scene.net.shifted_layers(), NO_SHIFT, scene.net.layers.clone());
    let Some(class) = Guarantee::around(&scene.net, &layers, scene.gamma()) else {
        trial.assume(false);
        return Ok(());
    };
    trial.at_most("‖[[A, b], [0, 1]]‖/s ≤ 1", class.fullest_layer, 1.0);
    let (corollary, loss) = match scene.loss {
        Loss::Hinge => ("tu-corollary-1", Loss::Hinge),
        _ => ("tu-corollary-2", Loss::Ramp { gamma: class.gamma }),
    };
    let regridded = Scene { loss, ..scene.clone() };
    let (replay, attacked) = (regridded.replay(), regridded.probed_risk());
    let clean = replay.clean_risk().lower.0;
    let range = class.lipschitz.min(class.maximum / replay.euclidean(scene.norm, scene.eps));
    let share = trial.pick(class.share, FREE_GRID, 1.0);
    let confidence = class.maximum * (-(study::DELTA * share).ln() / 2.0).sqrt();

    // For each bound: the risk that its empirical terms must cover, whether it has the printed
    // covering term, its Λ, its confidence term times √n, and a factor on every term.
    let due = [
        (corollary, attacked, true, range, confidence, 1.0),
        ("tu-remark-6", clean, true, 0.0, confidence, 1.0),
        ("tu-theorem-1-3", attacked, false, range, confidence, 1.0),
        ("tu-theorem-1-4", attacked, false, range, confidence, 1.0),
        ("tu-lemma-6", attacked, false, range, confidence, 1.0),
        ("tu-lemma-5", 0.0, false, range, 0.0, 0.5),
        ("lee-raginsky", attacked, false, class.lipschitz, confidence, 1.0),
        ("contraction", attacked, false, 0.0, confidence, 1.0),
    ];
    let report = scene.report(&[1.0], |analysis| analysis.bound())?;
    for (name, risk, printed, range, confidence, factor) in due {
        let found = report.bounds.iter().find(|entry| entry.guarantee && entry.name == name);
        let numbers = &found.ok_or(Error::Internal(format!("the report lacks {name}")))?.numbers;
        let term = |key: &str| numbers.terms.get(key).map_or(0.0, |term| term.0);
        let rooted = |key: &str| term(key) * (scene.sample.len() as f64).sqrt() / factor;
        trial.tolerate(replay.rounding);
        trial.at_most(
            "risk of the probes ≤ empirical terms",
            risk,
            term("empirical") + term("adversary"),
        );
        // riskbound widens the domain by 2e-6, for examples that rounding has put outside.
        trial.tolerate(1e-5);
        if printed {
            trial.agrees("mean loss at the grid's γ", term("empirical"), clean);
            trial.agrees(
                "printed covering term/its due = 1",
                rooted("covering") / class.printed_covering,
                1.0,
            );
        } else {
            classes::compare_entropy(rooted("covering") / 24.0, class.entropy, trial);
        }
        trial.agrees(
            "Λ in its term",
            rooted("lambda_range") / (12.0 * PI.sqrt() * class.diameter),
            range,
        );
        trial.agrees("confidence term", rooted("confidence"), confidence);
        let sum: f64 = numbers.terms.values().map(|term| term.0).sum();
        trial.agrees("value/sum of the terms = 1", numbers.value.0 / sum, 1.0);
    }
    Ok(())
}
