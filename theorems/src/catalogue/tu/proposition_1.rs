//! Proposition 1, strong duality, at every finite order.

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-proposition-1",
    statement: "The W_p risk is the minimum over λ ≥ 0 of λεᵖ + E φ_λ, and the minimum is \
        attained.",
    hypotheses: "ε > 0 and p < ∞. The paper states p = 1.",
    sides: "A linear program over couplings, against φ by enumeration at the λ that riskbound \
        finds.",
};

const UNPOWERED: Variant = Variant::new("unpowered", "the objective has λε at every p");

pub fn statement() -> Statement<(Finite, f64)> {
    Statement::new(ABOUT, || (finite::with_dual(), up_to(4)), check)
        .corners(|(case, _)| case.shapes())
        .planted(UNPOWERED)
}

fn check((case, any_lambda): &(Finite, f64), trial: &mut Trial) -> Result<()> {
    let (space, sample, ball) = (&case.space, case.measure(), case.ball(LABEL_COST));
    let budget = case.eps.powf(trial.pick(case.order, UNPOWERED, 1.0));
    let objective = |lambda: f64| {
        lambda * budget
            + enumeration::expectation(&sample, |z| enumeration::phi(space, z, lambda, ball))
    };
    let (primal, found) =
        (programs::worst_risk(space, &sample, ball)?, ball.worst_case(&case.curves()));
    trial.within(order_name(case.order));
    trial.bounds("W_p risk ≤ objective at any λ", primal, objective(*any_lambda), space.maximum());
    trial.agrees(
        "W_p risk = objective at the best λ",
        primal,
        objective(found.price / case.eps.powf(case.order)),
    );
    trial.closes_on("riskbound's W_p risk = the program's", found.risk, primal);
    Ok(())
}
