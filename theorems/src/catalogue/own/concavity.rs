//! The shape of a Wasserstein risk, which a report's curves against ε rely on.

use crate::prelude::*;

const ABOUT: About = About {
    name: "concavity",
    statement: "The W_p risk is concave in εᵖ. It lies above its chords, and below the dual \
        objective at the best λ of any other radius.",
    hypotheses: "ε > 0 and p < ∞.",
    sides: "A linear program at one radius, against riskbound's results at 0 and at a larger one.",
};

const IN_EPS: Variant = Variant::new("in-eps", "the risk is claimed to be concave in ε");

pub fn statement() -> Statement<(Finite, f64)> {
    Statement::new(ABOUT, || (finite::with_dual(), up_to(1)), check)
        .corners(|(case, _)| case.shapes())
        .planted(IN_EPS)
}

fn check((case, share): &(Finite, f64), trial: &mut Trial) -> Result<()> {
    let (space, ball) = (&case.space, case.ball(LABEL_COST));
    let inner =
        programs::worst_risk(space, &case.measure(), Ball { radius: share * case.eps, ..ball })?;
    let (start, end) =
        (case.bracket(Ball { radius: 0.0, ..ball }).lower.0, ball.worst_case(&case.curves()));
    let budget = share.powf(trial.pick(case.order, IN_EPS, 1.0));
    trial.bounds(
        "chord ≤ W_p risk",
        start + budget * (end.risk.lower.0 - start),
        inner,
        space.maximum(),
    );
    trial.bounds(
        "W_p risk ≤ tangent",
        inner,
        end.risk.upper.0 + end.price * (budget - 1.0),
        space.maximum(),
    );
    Ok(())
}
