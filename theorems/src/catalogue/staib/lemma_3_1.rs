//! Lemma 3.1: moving whole examples comes close to the worst distribution.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-lemma-3.1",
    statement: "OPT − LD/n ≤ MIX ≤ OPT, where OPT is the W_p risk, MIX moves each example as a \
        whole, and D = min(diam X, n^(1/p)·ε).",
    hypotheses: "Labels are fixed, and the loss is L-Lipschitz in x.",
    sides: "Enumeration of all joint moves, against a linear program.",
};

const D_IS_EPS: Variant = Variant::new("d-is-eps", "the largest deviation D is read as ε");
const NO_GAP: Variant = Variant::new("no-gap", "the term LD/n is dropped");

pub fn statement() -> Statement<Finite> {
    let step = [(0.0, [0.0; 2]), (1.0, [1.0; 2])];
    Statement::new(ABOUT, finite::cases, check)
        .corners(Finite::corners)
        .erratum(D_IS_EPS, Finite::on_a_line(&step, &[0, 0], 0.25, 1.0))
        .planted(NO_GAP)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, ball, n) = (&case.space, case.ball(FIXED), case.sample.len() as f64);
    let budget = n.powf(1.0 / case.order) * case.eps;
    let affordable = enumeration::joint_moves(space, &case.sample)
        .filter(|(_, distances)| norms::length(distances, case.order) <= budget);
    let mix = affordable.map(|(loss, _)| loss).fold(0.0, f64::max);
    let opt = programs::worst_risk(space, &case.measure(), ball)?;

    let lipschitz = enumeration::steepest(space, space.states(), ball);
    let pairs = space.states().cartesian_product(space.states());
    let diameter = pairs.map(|(a, b)| space.apart(a, b)).fold(0.0, f64::max);
    let deviation = trial.pick(diameter.min(budget), D_IS_EPS, case.eps);
    let gap = trial.pick(lipschitz * deviation / n, NO_GAP, 0.0);
    trial.bounds("OPT ≤ MIX + LD/n", opt, mix + gap, space.maximum());
    trial.bounds("MIX ≤ OPT", mix, opt, space.maximum());
    Ok(())
}
