//! Claims about the population, on samples from one whose risks are known.

use rand::{RngExt, SeedableRng};
use riskbound::numerics::concentration::ln_binomial_tail;
use riskbound::{Analysis, Loss, Norm, Settings};

use crate::{dataset, svm};

/// The margin is uniform on [0, 1], and equals the distance to the boundary.
#[test]
fn brackets_miss_the_true_risk_no_more_often_than_delta() {
    const TRIALS: usize = 200;
    let (model, eps, delta) = (svm(&[1.0]), 0.1f64, 0.3);
    // W_p moves the margins below r to zero, with r^(p+1)/(p + 1) = εᵖ. The ramp loss rises at
    // rate 1 until it is 1, so W₁ adds exactly ε to its mean.
    let zero_one = [eps, (2.0 * eps).sqrt(), (3.0 * eps * eps).cbrt()];
    let ramp = [0.5 + eps - eps * eps / 2.0, 0.5 + eps];
    for (loss, truths) in [(Loss::ZeroOne, &zero_one[..]), (Loss::Ramp { gamma: 1.0 }, &ramp[..])] {
        let (mut rng, mut held) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), [0; 3]);
        for _ in 0..TRIALS {
            let data =
                dataset(&(0..200).map(|_| vec![rng.random()]).collect::<Vec<_>>(), &[1; 200]);
            let mut settings = Settings::new(Norm::L2, [eps]);
            (settings.loss, settings.delta) = (loss, delta);
            settings.orders.truncate(truths.len() - 1);
            let report = Analysis::new(&model, &data, settings).unwrap().wasserstein().unwrap();
            let claims = [&report.pointwise[0].population]
                .into_iter()
                .chain(report.wasserstein.iter().map(|w| &w.population));
            for ((claim, &truth), held) in claims.zip(truths).zip(&mut held) {
                let bracket = claim.bracket.unwrap();
                assert!(bracket.width() < 0.25, "{bracket} says too little");
                *held += usize::from(bracket.contains(truth));
            }
        }
        for &held in &held[..truths.len()] {
            let plausible = held as f64 >= (1.0 - delta) * TRIALS as f64
                || ln_binomial_tail(held, TRIALS, 1.0 - delta) > -7.0;
            assert!(plausible, "{loss}: {held} of {TRIALS}");
        }
    }
}
