//! Remark 4: a stronger adversary shrinks the extra complexity term.

use riskbound::bounds::{self, Bound};
use std::f64::consts::PI;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-4",
    statement: "From ε_B = M/λ⁺ on, the term 12√π·Λ_ε·diam(Z)/√n has Λ_ε = M/ε_B and falls as \
        ε_B grows. There λ⁺ε_B ≥ M, so form (4) says nothing.",
    hypotheses: "λ⁺ > 0, for the hinge loss on an interval.",
    sides: "λ⁺ by enumeration, the minimiser of a linear program and the formula, against \
        riskbound's bound.",
};

const ANY_RADIUS: Variant = Variant::new("any-radius", "the hypothesis ε_B ≥ M/λ⁺ is dropped");

pub fn statement() -> Statement<Toy> {
    Statement::new(ABOUT, toy::cases, check).corners(Toy::corners).planted(ANY_RADIUS)
}

/// The case's radius is the distance past the threshold.
fn check(toy: &Toy, trial: &mut Trial) -> Result<()> {
    let (case, maximum) = (toy.finite(), 1.0 + toy.w.abs() * toy.radius);
    let plus = enumeration::lambda_plus(&case.space, &case.measure());
    if !trial.assume(plus > 0.0) {
        return Ok(());
    }
    let (class, eps) = (toy.class(), trial.pick(maximum / plus, ANY_RADIUS, 0.25) + toy.eps);
    let [here, further] = [eps, 1.5 * eps]
        .map(|eps| bounds::theorem_1_4(&class, &Toy { eps, ..toy.clone() }.empirical()));
    let term = |bound: &Bound| {
        let named = bound.terms.iter().filter(|term| term.name == "lambda_range");
        named.map(|term| term.coefficient.value()).sum::<f64>()
    };
    trial.agrees(
        "the term has Λ_ε = M/ε_B",
        term(&here),
        12.0 * PI.sqrt() * maximum / eps * (2.0 * toy.radius + 1.0),
    );
    trial.holds("the term falls as ε_B grows", term(&further) < term(&here));
    trial.at_most(
        "λ̄ ≤ M/ε_B",
        programs::dual_minimiser(&case.space, &case.measure(), eps)?,
        maximum / eps,
    );
    trial.at_most("M ≤ form (4) for an endless sample", maximum, here.at(1e300).value());
    Ok(())
}
