//! The remark after Lemma 3.1: as p grows, the adversary becomes the pointwise one.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-large-orders",
    statement: "The W_p risk never rises with p. It exceeds the pointwise risk by at most \
        M(ε/t)ᵖ, where t is the shortest move that is longer than ε.",
    hypotheses: "Labels are fixed, and the loss lies in [0, M].",
    sides: "riskbound's brackets, against enumeration.",
};

const RISING: Variant = Variant::new("rising", "the risk is claimed to rise with p");
const DOUBLE_EXPONENT: Variant = Variant::new("double-exponent", "the exponent is 2p");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::first_order, check)
        .corners(Finite::corners)
        .planted(RISING)
        .planted(DOUBLE_EXPONENT)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, maximum) = (&case.space, case.space.maximum());
    let moves = case.sample.iter().cartesian_product(space.states());
    let longer = moves.map(|(&a, b)| space.apart(a, b)).filter(|&length| length > case.eps);
    let ratio = case.eps / longer.fold(f64::INFINITY, f64::min);
    let pointwise = enumeration::pointwise(space, &case.measure(), case.eps);

    let risks = numbers::ORDERS.map(|order| case.bracket(Ball { order, ..case.ball(FIXED) }));
    for (&order, (&risk, &next)) in numbers::ORDERS.iter().zip(risks.iter().tuple_windows()) {
        trial.within(order_name(order));
        let (small, large) = trial.pick((next, risk), RISING, (risk, next));
        trial.bounds("risk at the next order ≤ W_p risk", small.upper.0, large.lower.0, maximum);
        let excess = maximum * ratio.powf(trial.pick(order, DOUBLE_EXPONENT, 2.0 * order));
        trial.bounds("W_p risk ≤ pointwise + M(ε/t)ᵖ", risk.upper.0, pointwise + excess, maximum);
    }
    Ok(())
}
