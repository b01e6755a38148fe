//! Remark 6: the bound for networks, without an adversary.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-6",
    statement: "With probability 1 − δ, the ramp risk is at most mean f + Corollary 2's \
        covering term + √(ln(1/δ)/2n). Like Remark 3, this follows from the contraction \
        bound.",
    hypotheses: "Those of Corollary 2.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, || study::of(&[Family::Network]).prop_map(Study::unattacked), check)
        .corners(Study::corners)
        .planted(FAST_RATE)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    study.test_risk(trial, &[("risk ≤ bound", bounds::remark_6)])
}
