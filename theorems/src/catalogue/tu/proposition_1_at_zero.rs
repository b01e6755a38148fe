//! Proposition 1 at ε = 0, and the half of Lemma 3 that no finite space can show.

use riskbound::numerics::curve::{Attained, LossCurve};

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-proposition-1-at-zero",
    statement: "At ε = 0 the risk is the infimum of the dual objective, which is attained \
        exactly when Assumption 3 holds. For a < 1 the objective is (1 − \
        a)(a/λ)^(a/(1−a)), which is positive at every λ.",
    hypotheses: "f(x) = xᵃ on [0, 1], P is the point mass at 0, and λ ≥ 1. Assumption 3 holds \
        at 0 if and only if a ≥ 1.",
    sides: "The maximum by calculus, against riskbound's proven lower end of φ on the points 2⁻ʲ.",
};

const ATTAINED: Variant =
    Variant::new("attained", "the infimum is a minimum, so that a λ as large as 2⁴⁰ attains it");
const FASTER: Variant = Variant::new("faster", "the objective falls as λ^(−1/(1−a))");

const LARGEST_OCTAVE: i32 = 40;

/// The loss xᵃ, and a multiplier.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    a: f64,
    lambda: f64,
}

pub fn statement() -> Statement<Power> {
    let cases = || {
        (up_to(1), 0..LARGEST_OCTAVE, up_to(1), any::<bool>()).prop_map(
            |(a, octave, part, steep)| Power {
                a: if steep { 0.25 + a / 2.0 } else { 1.0 + a },
                lambda: (f64::from(octave) + part).exp2(),
            },
        )
    };
    Statement::new(ABOUT, cases, check)
        .corners(|case| vec![("a = 1", case.a == 1.0), ("a = ½", case.a == 0.5)])
        .erratum(ATTAINED, Power { a: 0.5, lambda: 1.0 })
        .planted(FASTER)
}

fn check(&Power { a, lambda }: &Power, trial: &mut Trial) -> Result<()> {
    // The maximiser (a/λ)^(1/(1−a)) is never below 2⁻¹⁷⁰.
    let point =
        |j: i32| Attained { distance: 0.5f64.powi(j), loss: (-a * f64::from(j)).exp2(), branch: 0 };
    let curve = LossCurve::of_points(0.0, (0..=170).map(point));
    let phi = |lambda: f64| enumeration::TU.attained(&curve, lambda);
    let attained = a >= 1.0 || trial.is(ATTAINED);
    trial.holds(
        "φ is 0 at λ = 2⁴⁰ exactly when expected",
        (phi(2f64.powi(LARGEST_OCTAVE)) == 0.0) == attained,
    );
    if a < 1.0 {
        let exact = (1.0 - a) * (a / lambda).powf(trial.pick(a, FASTER, 1.0) / (1.0 - a));
        // xᵃ − λx is concave and 0 at 0, so within an octave below its peak it keeps half.
        trial.at_most("φ on the points / closed form ≤ 1", phi(lambda) / exact, 1.0);
        trial.at_most("½ ≤ φ on the points / closed form", 0.5, phi(lambda) / exact);
    }
    Ok(())
}
