//! Lemma 4: where the dual's minimiser lies.

use riskbound::numerics::lambda::{lambda_minus, lambda_plus};

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-4",
    statement: "With λ⁻ = inf { λ ≥ 0 : ψ(λ) ≤ λ⁺ε }, the smallest minimiser λ̄ lies in [λ⁻, \
        min(λ⁺, ψ(0)/ε)], and so in the interval of (2).",
    hypotheses: "The loss lies in [0, M], and p = 1. For λ⁺ε > 0 this λ⁻ is the paper's, and \
        every minimiser lies there.",
    sides: "The minimiser of a linear program and ψ by enumeration, against riskbound's λ⁻ and λ⁺.",
};

const SUPREMUM: Variant =
    Variant::new("supremum", "λ⁻ = sup { λ : ψ(λ) = λ⁺ε }, also where λ⁺ε = 0");
const HALF_RADIUS: Variant = Variant::new("half-radius", "λ⁻ is computed for ε/2");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::first_order, check)
        .corners(Finite::corners)
        .erratum(SUPREMUM, Finite::on_a_line(&[(0.0, [0.0; 2])], &[0], 1.0, 1.0))
        .planted(HALF_RADIUS)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample, curves, eps) = (&case.space, case.measure(), case.curves(), case.eps);
    let psi = |lambda| enumeration::psi(space, &sample, lambda);
    let best = programs::dual_minimiser(space, &sample, eps)?;
    let plus = lambda_plus(&curves);
    let minus = lambda_minus(&curves, plus, trial.pick(eps, HALF_RADIUS, eps / 2.0));
    let level = plus.lower.0 * eps;

    // ψ is constant from λ⁺ on, so a level that it has there belongs to every larger λ.
    let unbounded = trial.is(SUPREMUM) && psi(plus.upper.0 + 1.0) == level;
    trial.at_most("λ⁻ ≤ λ̄", if unbounded { f64::INFINITY } else { minus.lower.0 }, best);
    trial.at_most("λ̄ ≤ λ⁺", best, plus.upper.0);
    if eps > 0.0 {
        trial.at_most("λ̄ ≤ ψ(0)/ε", best, psi(0.0) / eps);
        trial.at_most("ψ(0) ≤ M", psi(0.0), space.maximum());
    }
    let above = minus.lower.0 == 0.0 || psi(minus.lower.0) >= level - 1e-12;
    trial
        .holds("ψ crosses λ⁺ε within riskbound's λ⁻", above && psi(minus.upper.0) <= level + 1e-12);
    Ok(())
}
