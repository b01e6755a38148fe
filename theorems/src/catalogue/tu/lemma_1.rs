//! Lemma 1 on finite spaces.

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-1",
    statement: "The adversarial risk under P is the plain risk under T#P, where T moves each \
        example to its worst neighbour.",
    hypotheses: "The maximum over each neighbourhood is attained.",
    sides: "The pushforward by enumeration, against riskbound's pointwise risk and a linear \
        program.",
};

const HALF_RADIUS: Variant = Variant::new("half-radius", "T searches only within ε/2");

pub fn statement() -> Statement<Finite> {
    Statement::new(ABOUT, finite::first_order, check).corners(Finite::corners).planted(HALF_RADIUS)
}

fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample) = (&case.space, case.measure());
    let moved =
        enumeration::pushforward(space, &sample, trial.pick(case.eps, HALF_RADIUS, case.eps / 2.0));
    let risk = enumeration::mean_loss(space, &moved);
    let adversarial =
        programs::worst_risk(space, &sample, Ball { order: f64::INFINITY, ..case.ball(FIXED) })?;
    trial.agrees("adversarial risk = risk of T#P", adversarial, risk);
    trial.closes_on("riskbound's pointwise risk = risk of T#P", case.pointwise(), risk);
    Ok(())
}
