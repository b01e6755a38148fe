//! Corollary 1: the bound for SVMs.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-corollary-1",
    statement: "With probability 1 − δ, the adversarial hinge risk is at most mean f + λ⁺ε_B + \
        144Λr√(d/n) + 12√π·Λ_ε(2r + 1)/√n + (1 + Λr)√(ln(1/δ)/2n).",
    hypotheses: "‖x‖ ≤ r, ‖w‖ ≤ Λ, and there is no bias. The class is fixed before the data or \
        paid for on riskbound's grid, Λ_ε covers the whole class, and the attack stays \
        inside X.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, || study::of(&[Family::Svm]), check)
        .corners(Study::corners)
        .planted(FAST_RATE)
        .planted(NO_ADVERSARY)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    study.test_risk(trial, &[("adversarial risk ≤ bound", bounds::corollary)])
}
