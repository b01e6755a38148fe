//! Lemma 5: the Rademacher complexity of the class of all φ_λ,f.

use riskbound::bounds;

use crate::cases::sampling::{binomial, counts, rng};
use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-lemma-5",
    statement: "The expected Rademacher complexity of { φ_λ,f : λ ∈ [0, Λ_ε] } is at most (12C \
        + 6√π·Λ_ε·diam(Z))/√n.",
    hypotheses: "Assumptions 1 to 3. The supremum less one fixed member is never negative and \
        has the same mean, so by Markov's inequality it exceeds twice the bound at \
        most half the time.",
    sides: "Random signs on multinomial samples, with φ by enumeration for eight models and \
        five λ, against riskbound's bound.",
};

pub fn statement() -> Statement<Study> {
    Statement::new(ABOUT, study::cases, check).corners(Study::corners).planted(FAST_RATE)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    let (mut rng, class) = (rng(study.seed), study.class());
    let sum_of_signs = |(z, count): (State, u64), rng: &mut _| {
        (z, (2.0 * binomial(count, 0.5, rng) as f64 - count as f64) / study.n as f64)
    };
    let drawn = counts(&study.population, study.n, &mut rng);
    let signed = drawn.into_iter().map(|atom| sum_of_signs(atom, &mut rng)).collect_vec();

    let range = class.lambda_range(study.eps).value();
    let members = study.models().members.iter().cartesian_product(0..=4);
    let correlation = |((_, space), step): (&(_, Space), i32)| {
        let lambda = range * f64::from(step) / 4.0;
        enumeration::expectation(&signed, |z| enumeration::phi(space, z, lambda, enumeration::TU))
    };
    let correlations = members.map(correlation).collect_vec();
    let excess = correlations.iter().fold(0.0f64, |most, value| most.max(value - correlations[0]));
    let bound = study.evaluate(&bounds::lemma_5(&class, study.eps), trial);
    trial.probably(
        "half the centred supremum ≤ bound",
        0.5,
        [excess / 2.0, bound],
        study.ceiling(),
    );
    Ok(())
}
