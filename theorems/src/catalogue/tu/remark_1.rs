//! Remark 1: λ⁻ tends to λ⁺ as the radius vanishes.

use riskbound::numerics::lambda::{lambda_minus, lambda_plus};

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-1",
    statement: "For 0 < η ≤ λ⁺, every ε below ψ(λ⁺ − η)/λ⁺ has λ⁺ − η ≤ λ⁻ ≤ λ⁺.",
    hypotheses: "λ⁺ > 0, and p = 1.",
    sides: "λ⁺ and ψ by enumeration, against riskbound's λ⁻.",
};

const TWICE: Variant = Variant::new("twice", "the limit on ε is twice as large");

pub fn statement() -> Statement<(Finite, f64)> {
    Statement::new(ABOUT, || (finite::first_order(), up_to(1)), check)
        .corners(|(case, _)| case.corners())
        .planted(TWICE)
}

/// The case's radius and `share` are fractions: of the limit on ε, and of λ⁺.
fn check((case, share): &(Finite, f64), trial: &mut Trial) -> Result<()> {
    let (space, sample, curves) = (&case.space, case.measure(), case.curves());
    let plus = enumeration::lambda_plus(space, &sample);
    if trial.assume(plus > 0.0 && *share > 0.0 && case.eps < 1.0) {
        let target = plus * (1.0 - share);
        let limit = trial.pick(1.0, TWICE, 2.0) * enumeration::psi(space, &sample, target) / plus;
        let minus = lambda_minus(&curves, lambda_plus(&curves), case.eps * limit);
        // riskbound finds λ⁻ by bisection, to about six digits of λ⁺.
        trial.tolerate(1e-5);
        trial.at_most("(λ⁺ − η)/λ⁺ ≤ λ⁻/λ⁺", target / plus, minus.lower.0 / plus);
        trial.at_most("λ⁻/λ⁺ ≤ 1", minus.upper.0 / plus, 1.0);
    }
    Ok(())
}
