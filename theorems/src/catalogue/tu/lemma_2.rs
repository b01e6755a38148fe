//! Lemma 2 on finite spaces.

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-2",
    statement: "W_p(P, T#P) ≤ ε_B, the radius of the attack set.",
    hypotheses: "ε_B is measured in the metric of the Wasserstein distance, and 1 ≤ p ≤ ∞.",
    sides: "The pushforward by enumeration, against a linear program and riskbound's transport \
        solver.",
};

const SQUARED_RADIUS: Variant = Variant::new("squared-radius", "the bound is ε_B²");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::cases, check).corners(Finite::corners).planted(SQUARED_RADIUS)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample, ball) = (&case.space, case.measure(), case.ball(LABEL_COST));
    let moved = enumeration::pushforward(space, &sample, case.eps);
    let distance = space.solve_distance([&sample, &moved], ball)?;
    let cost = programs::transport_cost(space, [&sample, &moved], ball)?;
    trial.within(order_name(case.order));
    trial.at_most(
        "W_p(P, T#P) ≤ ε_B",
        distance,
        trial.pick(case.eps, SQUARED_RADIUS, case.eps.powi(2)),
    );
    trial.agrees("riskbound's cost = the program's", programs::as_cost(distance, case.order), cost);
    Ok(())
}
