//! The claim that Algorithm 1 improves its objective in each iteration, for a fixed model.

use itertools::izip;
use riskbound::{Domain, Norm};

use crate::cases::batches::{self, Schedule};
use crate::prelude::*;
use crate::training;

const ABOUT: About = About {
    name: "staib-ascent",
    statement: "A Frank–Wolfe step Δ lowers the batch's loss by at most Σβ_i‖Δ_i‖₂²/2, and so \
        never lowers a convex loss. For a linear loss the first step gains \
        ε_S·‖∇‖_{p*,q*}, which solves the batch's problem.",
    hypotheses: "The second derivative of example i's loss is at least −β_i ≤ 0, and the domain \
        is all of space.",
    sides: "The step that training runs, against the losses themselves and Hölder's inequality.",
};

const ANY_LOSS: Variant = Variant::new("any-loss", "no step lowers any loss, convex or not");
const STRICTLY: Variant = Variant::new("strictly", "every step gains ε/10 more");

pub fn statement() -> Statement<Schedule> {
    let cases = || {
        batches::cases().prop_map(|run| Schedule {
            domain: Domain::None,
            batches: Vec::new(),
            ..run
        })
    };
    Statement::new(ABOUT, cases, check)
        .needs(training::code())
        .corners(Schedule::corners)
        .erratum(ANY_LOSS, Schedule::single(0.0, 1.0, -20.0, 0.2))
        .planted(STRICTLY)
}

/// All the examples are one batch, and the last of the run's steps is the one that is tested.
fn check(run: &Schedule, trial: &mut Trial) -> Result<()> {
    let (code, batch) = (training::code()?, &run.examples);
    let budgets = vec![run.eps; batch.len()];
    let after =
        |steps| code.step(&Schedule { steps, ..run.clone() }, batch, &budgets).map(|step| step.0);
    let (mut gain, mut gain_from_clean, mut allowance, mut scale) = (0.0, 0.0, 0.0, 1.0);
    for (example, old, new) in izip!(batch, after(run.steps - 1)?, after(run.steps)?) {
        gain += example.loss(&new) - example.loss(&old);
        gain_from_clean += example.loss(&new) - example.loss(&example.x);
        let reach = norms::length(&old, 2.0).max(norms::length(&new, 2.0));
        scale += reach * (norms::length(&example.slope, 2.0) + example.curvature.abs() * reach);
        let beta = trial.pick((-example.curvature).max(0.0), ANY_LOSS, 0.0);
        allowance += beta * scene::between(&old, &new, Norm::L2).powi(2) / 2.0;
    }
    // Rounding a point to float32 moves its loss by a few parts in 1e7 of gradient times length.
    trial.tolerate(1e-6 * scale);
    trial.at_most(
        "fall of the loss ≤ Σβ‖Δ‖²/2",
        trial.pick(0.0, STRICTLY, run.eps / 10.0) - gain,
        allowance,
    );
    if batch.iter().all(|example| example.curvature == 0.0) {
        trial.tolerate(1e-5);
        let slopes = batch.iter().map(|example| example.slope).collect_vec();
        let rate = norms::mixed(&slopes, norms::conjugate(run.p), norms::conjugate(run.q));
        trial.agrees(
            "a linear loss gains ε_S·‖∇‖*",
            gain_from_clean,
            norms::length(&budgets, run.p) * rate,
        );
    }
    Ok(())
}
