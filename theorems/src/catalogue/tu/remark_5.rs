//! Remark 5: the two data-dependent terms.

use riskbound::numerics::lambda::lambda_plus;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-5",
    statement: "min { λε + ψ(λ) } ≤ λ⁺ε, and λ⁺ ≤ L for an L-Lipschitz loss. If ψ(0) = 0 then \
        λ⁺ = 0.",
    hypotheses: "L is a Lipschitz constant for d_Z, so it counts changes of label.",
    sides: "A linear program and L by enumeration, against riskbound's λ⁺.",
};

const ONLY_IN_X: Variant = Variant::new("only-in-x", "L is the Lipschitz constant in x alone");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::first_order, check)
        .corners(Finite::corners)
        .planted_with(ONLY_IN_X, Finite::on_a_line(&[(0.0, [0.0, 1.0])], &[0], 0.0, 1.0))
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample, plus) = (&case.space, case.measure(), lambda_plus(&case.curves()));
    let clean = enumeration::mean_loss(space, &sample);
    let minimum = programs::worst_risk(space, &sample, case.ball(LABEL_COST))? - clean;
    trial.bounds(
        "min { λε + ψ(λ) } ≤ λ⁺ε",
        minimum,
        plus.lower.0 * case.eps,
        space.maximum() - clean,
    );
    let metric = case.ball(trial.pick(LABEL_COST, ONLY_IN_X, FIXED));
    trial.at_most("λ⁺ ≤ L", plus.upper.0, enumeration::steepest(space, space.states(), metric));
    if enumeration::psi(space, &sample, 0.0) == 0.0 {
        trial.closes_on("λ⁺ = 0 where ψ is 0", plus, 0.0);
    }
    Ok(())
}
