//! The numbers that a report calls guarantees.

use std::f64::consts::PI;
use riskbound::{Loss, Upper};

use crate::oracles::classes;
use crate::oracles::guarantee::Guarantee;
use crate::replay::Replay;
use crate::prelude::*;

const ABOUT: About = About {
    name: "guarantee-values",
    statement: "Each term of each guarantee from Tu et al. is the value that docs/bounds.md \
        defines: biases ride on a constant coordinate, norms and γ move up to the grid, \
        δ is divided, and the loss is computed again.",
    hypotheses: "The domain is the unit disc, and no norm is within rounding of a grid point \
        from below.",
    sides: "A report from riskbound, against singular values from nalgebra, a walk along the \
        grid and Gauss–Laguerre quadrature.",
};

const FREE_GRID: Variant = Variant::new("free-grid", "δ is not divided among the grid points");
const NO_SHIFT: Variant = Variant::new("no-shift", "a sigmoid's ½ does not move into the next bias");

/// riskbound's default.
const DELTA: f64 = 0.05;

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
    let (replay, root) = (scene.replay(), (scene.sample.len() as f64).sqrt());
    let loss = if scene.loss == Loss::Hinge { scene.loss } else { Loss::Ramp { gamma: class.gamma } };
    let radius = replay.euclidean(scene.norm, scene.eps);
    let empirical = Replay { loss, ..replay }.clean_risk().upper.0;
    let spread = |range: f64| 12.0 * PI.sqrt() * range * class.diameter / root;
    let share = trial.pick(class.share, FREE_GRID, 1.0);
    let confidence = class.maximum * (-(DELTA * share).ln() / 2.0).sqrt() / root;

    let report = scene.report(&[1.0], |analysis| analysis.bound())?;
    // riskbound widens the domain by 2e-6, for examples that rounding has put outside.
    trial.tolerate(1e-5);
    let mut seen = 0;
    for entry in report.bounds.iter().filter(|entry| entry.guarantee && !OTHERS.contains(&&entry.name[..])) {
        let (name, terms) = (&entry.name[..], &entry.numbers.terms);
        let half = if name == "tu-lemma-5" { 0.5 } else { 1.0 };
        let range = if name == "lee-raginsky" { class.lipschitz } else { class.lipschitz.min(class.maximum / radius) };
        let printed = name.starts_with("tu-corollary") || name == "tu-remark-6";
        for (term, &Upper(value)) in terms {
            
            match &term[..] {
                "covering" if printed => trial.agrees("printed covering term/its due = 1", value * root / class.printed_covering, 1.0),
                "covering" => classes::compare_entropy(value * root / (24.0 * half), class.entropy, trial),
                "lambda_range" => trial.agrees("term with Λ_ε/its due = 1", value / (half * spread(range)), 1.0),
                "confidence" => trial.agrees("confidence term/its due = 1", value / confidence, 1.0),
                "empirical" if ["tu-lemma-6", "contraction"].contains(&name) => {}
                "empirical" => trial.agrees("mean loss at the grid's γ", value, empirical),
                _ => {}
            }
        }
        let sum: f64 = terms.values().map(|term| term.0).sum();
        trial.agrees("value/sum of the terms = 1", entry.numbers.value.0 / sum, 1.0);
        seen += 1;
    }
    trial.holds("all eight guarantees are reported", seen == 8);
    Ok(())
}

/// The bounds that have a class of their own.
const OTHERS: [&str; 2] = ["bartlett-foster-telgarsky", "linear-rademacher"];
