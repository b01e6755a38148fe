//! The invariants of Algorithm 1.

use itertools::izip;
use riskbound::Norm;

use crate::cases::batches::{self, Schedule};
use crate::prelude::*;
use crate::training;

const ABOUT: About = About {
    name: "staib-algorithm-1",
    statement: "With ε_S = (Σ_{i∈S} ε_iᵖ)^(1/p), and ε_i ← ‖x̃_i − x_i‖_q rescaled to keep that \
        sum, Σε_iᵖ stays nεᵖ. Each batch stays within ε_S and the domain, and the \
        latest points of all examples stay within the ball of (7). At p = ∞ one step is \
        FGSM.",
    hypotheses: "The budgets start at ε. Any batches, exponents, domain and number of \
        Frank–Wolfe steps will do.",
    sides: "The step that training runs, against mixed norms from their definition.",
};

const NORM_OF_DATA: Variant =
    Variant::new("norm-of-data", "ε_S = ‖X_S‖_{p,q}, the norm of the data");
const NORM_OF_POINT: Variant =
    Variant::new("norm-of-point", "ε_i ← ‖x̃_i‖_q, the norm of the point");
const UNSCALED: Variant = Variant::new("unscaled", "ε_i ← ‖x̃_i − x_i‖_q, with no rescaling");
const OWN_BUDGET: Variant =
    Variant::new("own-budget", "no example moves farther than its budget before the step");

pub fn statement() -> Statement<Schedule> {
    Statement::new(ABOUT, batches::cases, check)
        .needs(training::code())
        .corners(Schedule::corners)
        .erratum(NORM_OF_DATA, Schedule::single(1.0, 1.0, 0.0, 0.0))
        .erratum(NORM_OF_POINT, Schedule::single(1.0, 1.0, 0.0, 0.0))
        .erratum(UNSCALED, Schedule::single(0.0, 0.0, 0.0, 1.0))
        .planted(OWN_BUDGET)
}

fn check(run: &Schedule, trial: &mut Trial) -> Result<()> {
    let (code, Schedule { p, q, eps, .. }, n) = (training::code()?, run, run.examples.len());
    let (mut budgets, mut latest, root) = (vec![*eps; n], vec![0.0; n], (n as f64).powf(1.0 / p));
    // The points are float32.
    trial.tolerate(1e-5);
    for members in &run.batches {
        let (batch, before): (Vec<_>, Vec<_>) =
            members.iter().map(|&i| (run.examples[i], budgets[i])).unzip();
        let sizes = batch.iter().map(|example| norms::length(&example.x, *q)).collect_vec();
        let (points, after) = code.step(run, &batch, trial.pick(&before, NORM_OF_DATA, &sizes))?;
        for (&i, example, point, after) in izip!(members, &batch, &points, after) {
            latest[i] = norms::length(&example.step_to(point), *q);
            if trial.is(OWN_BUDGET) {
                trial.at_most("move ≤ the old budget", latest[i], budgets[i]);
            }
            budgets[i] = trial.pick(
                trial.pick(after, UNSCALED, latest[i]),
                NORM_OF_POINT,
                norms::length(point, *q),
            );
            trial.at_most("move ≤ the new budget", latest[i], budgets[i]);
            let inside = scene::into_domain(&run.domain, [point[0], point[1]]);
            trial.agrees(
                "distance to the domain = 0",
                scene::between(point, &inside, Norm::L2),
                0.0,
            );
        }
        let moved = members.iter().map(|&i| latest[i]).collect_vec();
        trial.at_most(
            "‖X̃_S − X_S‖_{p,q} ≤ ε_S",
            norms::length(&moved, *p),
            norms::length(&before, *p),
        );
        trial.agrees("(mean of ε_iᵖ)^(1/p) = ε", norms::length(&budgets, *p) / root, *eps);
        if p.is_infinite() && run.steps == 1 {
            let apart = izip!(points.concat(), code.fgsm(run, &batch)?.concat())
                .map(|(a, b)| (a - b).abs());
            trial.agrees("FDRO − FGSM = 0 at p = ∞", apart.sum(), 0.0);
        }
    }
    trial.at_most("‖X̃ − X‖_{p,q}/n^(1/p) ≤ ε", norms::length(&latest, *p) / root, *eps);
    Ok(())
}
