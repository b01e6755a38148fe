//! Wasserstein balls in which labels may change.

use crate::prelude::*;

const ABOUT: About = About {
    name: "label-cost",
    statement: "With a label cost κ, the pointwise risk is at most the W_p risk, and equals the \
        W_∞ risk if ε < κ. If every point has a label of loss 1, changes of label turn \
        φ_λ into max(φ_λ, 1 − λκᵖ).",
    hypotheses: "The loss lies in [0, 1], and a move costs d_Xᵖ + κᵖ·1[y ≠ y′].",
    sides: "Enumeration and a linear program, against riskbound's bracket and the formula.",
};

const ANY_RADIUS: Variant =
    Variant::new("any-radius", "equality at p = ∞ is claimed for ε ≥ κ too");
const UNPOWERED: Variant = Variant::new("unpowered", "a change of label costs κ at every p");

/// A case, κ and λ.
type Case = (Finite, f64, f64);

pub fn statement() -> Statement<Case> {
    // The hinge loss with w = 1 at x = 1 and x = 0. Label 0 stands for y = +1.
    let hinge = Finite::on_a_line(&[(1.0, [0.0, 2.0]), (0.0, [1.0; 2])], &[0], 1.0, f64::INFINITY);
    Statement::new(ABOUT, || (finite::cases(), up_to(1), up_to(2)), check)
        .corners(|(case, cost, _)| {
            [case.corners(), vec![("κ = 0", *cost == 0.0), ("κ = ε", *cost == case.eps)]].concat()
        })
        .planted_with(ANY_RADIUS, (hinge, 1.0, 0.0))
        .planted(UNPOWERED)
}

fn check((case, cost, lambda): &Case, trial: &mut Trial) -> Result<()> {
    let (space, sample, ball) = (&case.space, case.measure(), case.ball(*cost));
    let pointwise = enumeration::pointwise(space, &sample, case.eps);
    let worst = programs::worst_risk(space, &sample, ball)?;
    trial.bounds("pointwise risk ≤ W_p risk", pointwise, worst, space.maximum());
    trial.closes_on("riskbound's W_p risk = the program's", case.bracket(ball), worst);
    if case.order.is_finite() {
        let mut saturated = space.clone();
        for point in &mut saturated.points {
            point.loss[usize::from(point.loss[1] > point.loss[0])] = 1.0;
        }
        let phi = |ball| enumeration::phi(&saturated, case.sample[0], *lambda, ball);
        let flip = 1.0 - lambda * cost.powf(trial.pick(case.order, UNPOWERED, 1.0));
        trial.agrees(
            "φ = max(φ with fixed labels, 1 − λκᵖ)",
            phi(ball),
            phi(case.ball(FIXED)).max(flip),
        );
    } else if case.eps < *cost || trial.is(ANY_RADIUS) {
        trial.agrees("pointwise risk = W_∞ risk", pointwise, worst);
    }
    Ok(())
}
