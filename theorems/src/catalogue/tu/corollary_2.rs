//! Corollary 2: the bound for networks.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-corollary-2",
    statement: "With probability 1 − δ, the adversarial ramp risk is at most mean f + λ⁺ε_B + \
        288/(γ√n)·Πρ_i s_i·B·W·(Σ√(b_i/s_i))² + 12√π·Λ_ε(2B + 1)/√n + √(ln(1/δ)/2n).",
    hypotheses: "‖x‖ ≤ B, ‖A_i‖_σ ≤ s_i, ‖A_i‖_F ≤ b_i, σ_i(0) = 0, and there are no biases. \
        The class is fixed before the data or paid for on riskbound's grid, Λ_ε covers \
        the whole class, and the attack stays inside X.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, || study::of(&[Family::Network]), check)
        .corners(Study::corners)
        .planted(FAST_RATE)
        .planted(NO_ADVERSARY)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    study.test_risk(trial, &[("adversarial risk ≤ bound", bounds::corollary)])
}
