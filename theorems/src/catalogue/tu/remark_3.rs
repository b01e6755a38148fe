//! Remark 3: the usual bound, without an adversary.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-3",
    statement: "With probability 1 − δ, the risk is at most mean f + 24C/√n + M√(ln(1/δ)/2n). \
        This follows from the contraction bound, since Λ_ε does not vanish at ε_B = 0.",
    hypotheses: "The class is fixed before the data or paid for on riskbound's grid.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, || study::cases().prop_map(Study::unattacked), check)
        .corners(Study::corners)
        .planted(FAST_RATE)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    study.test_risk(trial, &[("risk ≤ bound", bounds::contraction)])
}
