//! Remark 2: the comparison with Lee and Raginsky.

use riskbound::bounds;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-remark-2",
    statement: "Theorem 1 is never worse than the same bound with Λ_ε = L_F. For SVMs Λ_ε = \
        min(L_F, M/ε_B), which is L_F at ε_B = 0.",
    hypotheses: "Λ_ε is the length of the union of Lemma 4's intervals over the class |w| ≤ Λ \
        and over all samples, with Λ > 0.",
    sides: "Those intervals by enumeration for several models and samples, against riskbound's \
        class and bounds.",
};

const ALWAYS_BETTER: Variant = Variant::new("always-better", "Λ_ε is always smaller than L_F");
const VANISHES: Variant = Variant::new("vanishes", "Λ_ε is 0 at ε_B = 0");
const ONE_MODEL: Variant = Variant::new("one-model", "Λ_ε is read off one model and one sample");

pub fn statement() -> Statement<Toy> {
    Statement::new(ABOUT, toy::cases, check)
        .corners(Toy::corners)
        .erratum(ALWAYS_BETTER, Toy::single(1.0, 1, 0.5))
        .erratum(VANISHES, Toy::single(1.0, 1, 0.0))
        .planted(ONE_MODEL)
}

fn check(toy: &Toy, trial: &mut Trial) -> Result<()> {
    if !trial.assume(toy.w != 0.0) {
        return Ok(());
    }
    let (largest, class) = (toy.w.abs(), toy.class());
    let top = |w: f64, sample: &[(f64, usize)]| {
        let case = Toy { w, sample: sample.into(), ..*toy }.finite();
        enumeration::lambda_plus(&case.space, &case.measure())
            .min((1.0 + largest * toy.radius) / toy.eps)
    };
    let samples = [&toy.sample[..], &[(toy.radius, 1)], &[(0.0, 1)]];
    let tops =
        [toy.w, largest].into_iter().cartesian_product(samples).map(|(w, sample)| top(w, sample));
    let tops = tops.take(trial.pick(usize::MAX, ONE_MODEL, 1));
    // The interval of w = 0 is the point where the union begins.
    let range = tops.fold(0.0, f64::max) - top(0.0, &toy.sample);

    trial.agrees(
        "riskbound's Λ_ε = length of the union",
        class.lambda_range(toy.eps).value(),
        range,
    );
    let [ours, theirs] = [bounds::theorem_1_3, bounds::lee_raginsky]
        .map(|bound| bound(&class, &toy.empirical()).at(1e6).value());
    trial.at_most("Theorem 1 (3) ≤ Lee and Raginsky", ours, theirs);
    if trial.is(ALWAYS_BETTER) {
        trial.holds("Λ_ε < L_F", range < class.lipschitz.value() * (1.0 - 1e-12));
    }
    if toy.eps == 0.0 {
        trial.agrees("Λ_ε at ε_B = 0", range, trial.pick(class.lipschitz.value(), VANISHES, 0.0));
    }
    Ok(())
}
