//! Proposition 3.1 on finite spaces.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-proposition-3.1",
    statement: "The pointwise adversarial risk is at most the worst-case risk over the W_p ball \
        of the same radius. At p = ∞ they are equal.",
    hypotheses: "Labels are fixed, 1 ≤ p ≤ ∞, and both adversaries use one metric on X.",
    sides: "Enumeration of each ball, against a linear program over all couplings. riskbound's \
        bracket must close on the latter.",
};

const FREE_FLIPS: Variant =
    Variant::new("free-flips", "the cost in (13) is read literally, so a change of label is free");
const ALWAYS_EQUAL: Variant = Variant::new("always-equal", "equality is claimed for every p");
const HALF_RADIUS: Variant = Variant::new("half-radius", "the Wasserstein ball has radius ε/2");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::cases, check)
        .corners(Finite::corners)
        .erratum(FREE_FLIPS, Finite::on_a_line(&[(0.0, [0.0, 1.0])], &[0], 0.0, f64::INFINITY))
        .planted(ALWAYS_EQUAL)
        .planted(HALF_RADIUS)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample) = (&case.space, case.measure());
    let radius = trial.pick(case.eps, HALF_RADIUS, case.eps / 2.0);
    let ball = Ball { radius, ..case.ball(trial.pick(FIXED, FREE_FLIPS, 0.0)) };
    let pointwise = enumeration::pointwise(space, &sample, case.eps);
    let worst = programs::worst_risk(space, &sample, ball)?;

    trial.within(order_name(case.order));
    trial.bounds("pointwise risk ≤ W_p risk", pointwise, worst, space.maximum());
    if case.order.is_infinite() || trial.is(ALWAYS_EQUAL) {
        trial.agrees("pointwise risk = W_p risk", pointwise, worst);
    }
    trial.closes_on("riskbound's W_p risk = the program's", case.bracket(ball), worst);
    Ok(())
}
