//! Lemma 3, and λ⁺ as a slope.

use riskbound::numerics::lambda::lambda_plus;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-3",
    statement: "Under Assumption 3 the set { λ : ψ(λ) = 0 } is not empty. Its least member λ⁺ \
        is the steepest rise of the loss from any example.",
    hypotheses: "The metric is d_X + 1[y ≠ y′]. Assumption 3 holds on every finite space; \
        tu-proposition-1-at-zero has the converse.",
    sides: "A linear program and ψ by enumeration, against riskbound's λ⁺.",
};

const FIRST_EXAMPLE: Variant =
    Variant::new("first-example", "λ⁺ is read off the first example alone");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::first_order, check).corners(Finite::shapes).planted(FIRST_EXAMPLE)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample, curves) = (&case.space, case.measure(), case.curves());
    let slope = lambda_plus(trial.pick(&curves[..], FIRST_EXAMPLE, &curves[..1]));
    trial.closes_on(
        "steepest rise = first zero of ψ",
        slope,
        programs::first_zero_of_psi(space, &sample)?,
    );
    trial.agrees("ψ(λ⁺) = 0", enumeration::psi(space, &sample, slope.upper.0), 0.0);
    if slope.lower.0 > 0.0 {
        trial.holds(
            "ψ > 0 just below λ⁺",
            enumeration::psi(space, &sample, 0.9999 * slope.lower.0) > 0.0,
        );
    }
    Ok(())
}
