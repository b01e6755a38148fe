//! Equation (7): the budget of Lemma 3.1 as a mixed norm.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-equation-7",
    statement: "The mean of ‖x̃_i − x_i‖_qᵖ is εᵖ exactly when ‖X̃ − X‖_{p,q} = n^(1/p)·ε, and \
        then W_p between the two samples is at most ε.",
    hypotheses: "q is the inner exponent, within one example, and p the outer.",
    sides: "The mixed norm from its definition, against riskbound's costs and its transport \
        solver.",
};

const SWAPPED: Variant = Variant::new("swapped", "p is the inner exponent and q the outer");

pub fn statement() -> Statement<(Finite, Vec<State>)> {
    Statement::new(ABOUT, finite::pairs, check).corners(|(case, _)| case.shapes()).planted(SWAPPED)
}

fn check((case, targets): &(Finite, Vec<State>), trial: &mut Trial) -> Result<()> {
    let (space, p, q) = (&case.space, case.order, numbers::exponent(case.space.norm));
    let moved =
        case.sample.iter().zip(targets.iter().cycle()).map(|(z, to)| (to.0, z.1)).collect_vec();
    let step = |(z, to): (&State, &State)| {
        [0, 1].map(|axis| space.points[to.0].x[axis] - space.points[z.0].x[axis])
    };
    let steps = case.sample.iter().zip(&moved).map(step).collect_vec();
    let (n, (outer, inner)) = (steps.len() as f64, trial.pick((p, q), SWAPPED, (q, p)));
    let radius = norms::mixed(&steps, outer, inner) / n.powf(1.0 / p);

    let ball = Ball { radius, ..case.ball(LABEL_COST) };
    if radius > 0.0 && p.is_finite() {
        let spent: f64 = steps.iter().map(|step| ball.cost(space.norm.of(step), 0)).sum();
        trial.agrees("mean cost in units of εᵖ = 1", spent / n, 1.0);
    }
    let distance = space.solve_distance([&case.measure(), &finite::uniform(&moved)], ball)?;
    trial.at_most("W_p ≤ ‖X̃ − X‖_{p,q} / n^(1/p)", distance, radius);
    Ok(())
}
