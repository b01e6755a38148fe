//! The exact distance between two data sets.

use crate::prelude::*;

const ABOUT: About = About {
    name: "transport-distance",
    statement: "The network simplex method and the bottleneck search return W_p, which is \
        symmetric.",
    hypotheses: "The measures are finite, and a change of label costs κ.",
    sides: "riskbound's solver, against linear programs.",
};

const NO_LABELS: Variant = Variant::new("no-labels", "the solver is not told the label cost");

pub fn statement() -> Statement<(Finite, Vec<State>)> {
    Statement::new(ABOUT, finite::pairs, check)
        .corners(|(case, _)| case.shapes())
        .planted(NO_LABELS)
}

/// The case's radius serves as κ.
fn check((case, other): &(Finite, Vec<State>), trial: &mut Trial) -> Result<()> {
    let (space, a, b) = (&case.space, case.measure(), finite::uniform(other));
    let told = case.ball(trial.pick(case.eps, NO_LABELS, 0.0));
    let (there, back) =
        (space.solve_distance([&a, &b], told)?, space.solve_distance([&b, &a], told)?);
    let cost = programs::transport_cost(space, [&a, &b], case.ball(case.eps))?;
    trial.within(order_name(case.order));
    trial.agrees("riskbound's cost = the program's", programs::as_cost(there, case.order), cost);
    trial.agrees("W_p(a, b) = W_p(b, a)", there, back);
    Ok(())
}
