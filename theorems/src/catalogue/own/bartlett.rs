//! The bound of Bartlett, Foster and Telgarsky (2017), which riskbound sets beside Remark 6.

use riskbound::{Upper, bounds};

use crate::prelude::*;

const ABOUT: About = About {
    name: "bartlett-foster-telgarsky",
    statement: "With probability 1 − δ, the ramp risk is at most mean ramp + 8/n + \
        72·B·√ln(2W²)·ln(n)/(γ√n)·Πρ_i s_i·(Σ(c_i/s_i)^⅔)^(3/2) + 3√(ln(2/δ)/2n).",
    hypotheses: "Those of Corollary 2, with c_i a limit on the sum of the norms of A_i's rows.",
    sides: "riskbound's bound on multinomial samples, for the model that overfits most, against \
        the true risk by enumeration.",
};

pub fn statement() -> Statement<Study> {
    let cases = || study::of(&[Family::Network]).prop_map(Study::unattacked);
    Statement::new(ABOUT, cases, check).corners(Study::corners).planted(FAST_RATE)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    let (outcome, mut grid) = (study.draw(), study.grid());
    let loss = Upper(enumeration::mean_loss(outcome.space, &outcome.sample));
    let bound = bounds::bartlett(&outcome.net.chain()?, 1.0, grid.fix(1.0), loss, grid);
    study.test(trial, "risk ≤ bound", study.risk(&outcome), &bound);
    Ok(())
}
