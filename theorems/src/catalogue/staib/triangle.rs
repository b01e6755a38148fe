//! The triangle argument after Proposition 3.1, and the convergence that section 2.2 relies on.

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-triangle",
    statement: "If W_p(D_n, D) ≤ ε₁, the pointwise risk of D at ε₂ is at most the W_p risk of \
        D_n at ε₁ + ε₂. With fixed labels, W_p(D_n, D) is finite only if the class \
        frequencies match exactly.",
    hypotheses: "A change of label costs 1, or labels are fixed.",
    sides: "riskbound's transport solver and enumeration, against linear programs.",
};

const ALWAYS_FINITE: Variant =
    Variant::new("always-finite", "with fixed labels, a sample is at a finite distance from D");
const LARGER_RADIUS: Variant = Variant::new("larger-radius", "max(ε₁, ε₂) replaces ε₁ + ε₂");

/// A label cost at which no plan changes a label unless it must.
const PROHIBITIVE: f64 = 1000.0;

pub fn statement() -> Statement<(Finite, Vec<State>)> {
    let one_point = Finite::on_a_line(&[(0.0, [0.0; 2])], &[0], 0.0, 1.0);
    Statement::new(ABOUT, cases, check)
        .corners(|(case, _)| case.corners())
        .erratum(ALWAYS_FINITE, (one_point, vec![(0, 0), (0, 1)]))
        .planted(LARGER_RADIUS)
}

/// D is eight copies of the sample with a few states replaced, so that ε₁ is small.
fn cases() -> impl Strategy<Value = (Finite, Vec<State>)> {
    finite::pairs().prop_map(|(case, other)| {
        let mut population = case.sample.repeat(8);
        population[..other.len()].copy_from_slice(&other);
        (Finite { eps: case.eps / 2.0, ..case }, population)
    })
}

fn check((case, other): &(Finite, Vec<State>), trial: &mut Trial) -> Result<()> {
    let (space, sample, population) = (&case.space, case.measure(), finite::uniform(other));
    let ones = |states: &[State]| states.iter().map(|z| z.1).sum::<usize>();
    let matched = ones(&case.sample) * other.len() == ones(other) * case.sample.len();
    let cost = programs::transport_cost(space, [&sample, &population], case.ball(FIXED))?;
    let finite = matched || trial.is(ALWAYS_FINITE);
    trial
        .holds("W_p with fixed labels is finite exactly when expected", cost.is_finite() == finite);

    let pointwise = enumeration::pointwise(space, &population, case.eps);
    for (setting, label_cost) in [("label cost 1", LABEL_COST), ("fixed labels", FIXED)] {
        if matched || label_cost.is_finite() {
            let metric = case.ball(label_cost.min(PROHIBITIVE));
            let first = space.solve_distance([&sample, &population], metric)?;
            // A point at exactly ε₁ + ε₂ must not be lost to rounding.
            let sum = (first + case.eps) * (1.0 + 1e-12);
            let radius = trial.pick(sum, LARGER_RADIUS, first.max(case.eps));
            let worst =
                programs::worst_risk(space, &sample, Ball { radius, ..case.ball(label_cost) })?;
            trial.within(setting);
            trial.bounds(
                "pointwise risk of D ≤ W_p risk of D_n",
                pointwise,
                worst,
                space.maximum(),
            );
        }
    }
    Ok(())
}
