//! Theorem 1 without Λ_ε.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "contraction",
    statement: "With probability 1 − δ, the adversarial risk is at most the sample's plus \
        24C/√n + M√(ln(1/δ)/2n).",
    hypotheses: "The class is fixed before the data or paid for on riskbound's grid.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, study::cases, check)
        .corners(Study::corners)
        .planted(FAST_RATE)
        .planted(NO_ADVERSARY)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    study.test_risk(trial, &[("adversarial risk ≤ bound", bounds::contraction)])
}
