//! Equation (8): the penalised problem splits into one problem for each example.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-equation-8",
    statement: "The maximum of mean loss − λ‖X̃ − X‖_{p,q}ᵖ is the mean over examples of max { \
        loss − nλ‖x̃ − x‖_qᵖ }.",
    hypotheses: "Labels are fixed, p < ∞ and λ ≥ 0.",
    sides: "Enumeration of all joint moves, against riskbound's mean φ.",
};

const SAME_LAMBDA: Variant =
    Variant::new("same-lambda", "both sides use one λ, without the factor n");
const UNPOWERED: Variant = Variant::new("unpowered", "the penalty is not raised to the power p");

pub fn statement() -> Statement<(Finite, f64)> {
    let two_at_zero = Finite::on_a_line(&[(0.0, [0.0; 2]), (1.0, [1.0; 2])], &[0, 0], 1.0, 1.0);
    Statement::new(ABOUT, || (finite::with_dual(), up_to(2)), check)
        .corners(|(case, lambda)| [case.shapes(), vec![("λ = 0", *lambda == 0.0)]].concat())
        .erratum(SAME_LAMBDA, (two_at_zero, 0.5))
        .planted(UNPOWERED)
}

fn check((case, lambda): &(Finite, f64), trial: &mut Trial) -> Result<()> {
    let (p, power) = (case.order, trial.pick(case.order, UNPOWERED, 1.0));
    let penalised = enumeration::joint_moves(&case.space, &case.sample)
        .map(|(loss, distances)| loss - lambda * norms::length(&distances, p).powf(power));
    let factor = trial.pick(case.sample.len() as f64, SAME_LAMBDA, 1.0);
    let split = Ball { radius: 1.0, ..case.ball(FIXED) }.mean_phi(&case.curves(), factor * lambda);
    trial.closes_on("mean of the maxima = joint maximum", split, penalised.fold(0.0, f64::max));
    Ok(())
}
