//! The chain of risks, on finite spaces.

use riskbound::numerics::lambda::lambda_plus;

use crate::prelude::*;

const ABOUT: About = About {
    name: "chain",
    statement: "Any attack's risk ≤ pointwise risk ≤ W₂ risk ≤ W₁ risk ≤ mean loss + λ⁺ε.",
    hypotheses: "Labels are fixed in the two balls. With a label cost, W₂ and W₁ have different \
        metrics on Z.",
    sides: "Enumeration and linear programs, against riskbound's pointwise risk and λ⁺.",
};

const WITH_FLIPS: Variant =
    Variant::new("with-flips", "both balls allow a change of label at cost 1");
const HALF_SLOPE: Variant = Variant::new("half-slope", "the last link has λ⁺ε/2");

pub fn statement() -> Statement<(Finite, Vec<State>)> {
    Statement::new(ABOUT, finite::pairs, check)
        .corners(|(case, _)| case.corners())
        .planted(WITH_FLIPS)
        .planted(HALF_SLOPE)
}

fn check((case, targets): &(Finite, Vec<State>), trial: &mut Trial) -> Result<()> {
    let (space, sample, top) = (&case.space, case.measure(), case.space.maximum());
    let attempt =
        |(&z, to): (&State, &State)| if space.apart(z, *to) <= case.eps { (to.0, z.1) } else { z };
    let attacked = case.sample.iter().zip(targets.iter().cycle()).map(attempt).collect_vec();
    let attack = enumeration::mean_loss(space, &finite::uniform(&attacked));
    let ball = case.ball(trial.pick(FIXED, WITH_FLIPS, LABEL_COST));
    let second = programs::worst_risk(space, &sample, Ball { order: 2.0, ..ball })?;
    let first = programs::worst_risk(space, &sample, Ball { order: 1.0, ..ball })?;
    let slope = lambda_plus(&case.curves()).lower.0 * trial.pick(1.0, HALF_SLOPE, 0.5);

    let pointwise = case.pointwise().upper.0;
    let values = [
        attack,
        pointwise,
        second,
        first,
        enumeration::mean_loss(space, &sample) + slope * case.eps,
    ];
    for (link, (left, right)) in LINKS.into_iter().zip(values.into_iter().tuple_windows()) {
        trial.bounds(link, left, right, top);
    }
    Ok(())
}

/// The four inequalities.
pub const LINKS: [&str; 4] = [
    "attack ≤ pointwise risk",
    "pointwise risk ≤ W₂ risk",
    "W₂ risk ≤ W₁ risk",
    "W₁ risk ≤ mean loss + λ⁺ε",
];
