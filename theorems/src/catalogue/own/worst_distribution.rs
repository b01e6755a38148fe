//! The distribution behind the lower end of a Wasserstein risk.

use crate::prelude::*;

const ABOUT: About = About {
    name: "worst-distribution",
    statement: "Spending the budget on the steepest edges of each example's concave envelope \
        gives a worst-case distribution, and splits at most one example.",
    hypotheses: "ε > 0 and p < ∞.",
    sides: "riskbound's moves, scored and priced from the space itself, against a linear program.",
};

const NO_SPLIT: Variant = Variant::new("no-split", "no example is ever split");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::with_dual, check).corners(Finite::shapes).planted(NO_SPLIT)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, ball, n) = (&case.space, case.ball(LABEL_COST), case.sample.len());
    let (moves, states) = (ball.worst_case(&case.curves()).moves, space.states().collect_vec());
    let (mut risk, mut spent, mut masses) = (0.0, 0.0, vec![0.0; n]);
    for step in &moves {
        let from = case.sample[step.example];
        let to = step.witness.checked_sub(1).map_or(from, |state| states[state]);
        risk += step.share * space.loss(to) / n as f64;
        spent +=
            step.share * (space.distance(from, to, ball) / case.eps).powf(case.order) / n as f64;
        masses[step.example] += step.share;
    }
    let whole = masses.iter().all(|mass| (mass - 1.0).abs() < 1e-12);
    trial.holds("each example keeps its mass", whole && moves.iter().all(|step| step.share >= 0.0));
    trial.holds("few enough examples are split", moves.len() <= n + trial.pick(1, NO_SPLIT, 0));
    trial.at_most("mean cost in units of εᵖ ≤ 1", spent, 1.0);
    trial.agrees(
        "its risk = the program's",
        risk,
        programs::worst_risk(space, &case.measure(), ball)?,
    );
    Ok(())
}
