//! Lemma 6: the W₁ risk generalises.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-6",
    statement: "With probability 1 − δ, the W₁ risk of P is at most that of P_n plus 24C/√n + \
        12√π·Λ_ε·diam(Z)/√n + M√(ln(1/δ)/2n).",
    hypotheses: "The class is fixed before the data or paid for on riskbound's grid, Λ_ε covers \
        the whole class, and the attack stays inside X.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true W₁ risk by a linear program.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, study::cases, check)
        .corners(Study::corners)
        .planted(FAST_RATE)
        .planted(NO_ADVERSARY)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    let outcome = study.draw();
    let truth = programs::worst_risk(outcome.space, &study.population, study.ball())?;
    let bound = bounds::lemma_6(&study.class(), &study.empirical(&outcome, trial)?);
    study.test(trial, "W₁ risk ≤ bound", truth, &bound);
    Ok(())
}
