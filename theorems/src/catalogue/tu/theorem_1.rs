//! Theorem 1, in both forms.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-theorem-1",
    statement: "With probability 1 − δ, the adversarial risk is at most mean f + min { λε_B + \
        ψ(λ) } + Lemma 6's three terms, which is (3). Form (4) has λ⁺ε_B for the \
        minimum.",
    hypotheses: "The class is fixed before the data or paid for on riskbound's grid, Λ_ε covers \
        the whole class, and the attack stays inside X.",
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
    study.test_risk(
        trial,
        &[
            ("adversarial risk ≤ (3)", bounds::theorem_1_3),
            ("adversarial risk ≤ (4)", bounds::theorem_1_4),
            ("adversarial risk ≤ Lee and Raginsky", bounds::lee_raginsky),
        ],
    )
}
