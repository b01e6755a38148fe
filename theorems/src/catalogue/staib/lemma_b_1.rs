//! Lemma B.1: linear optimisation over an ℓ_p ball.

use crate::prelude::*;
use crate::training;

const ABOUT: About = About {
    name: "staib-lemma-b.1",
    statement: "⟨c, x⟩ is largest on ‖x‖_p ≤ 1 at x_j ∝ sign(c_j)·|c_j|^(1/(p−1)), where it is \
        ‖c‖_p*. At p = ∞ that is sign(c), at p = 1 all weight goes to one largest \
        entry, and c = 0 gives x = 0.",
    hypotheses: "1 ≤ p ≤ ∞, and the entries of c are float32 numbers of any sign and size.",
    sides: "The training code in float32, against Hölder's inequality: a feasible point that \
        attains the dual norm is optimal.",
};

const UNSIGNED: Variant = Variant::new("unsigned", "x_j ∝ c_j^(1/(p−1)), also for negative c_j");
const CONJUGATE: Variant = Variant::new("conjugate", "p and its conjugate change places");

/// c and p.
type Case = (Vec<f64>, f64);

pub fn statement() -> Statement<Case> {
    Statement::new(ABOUT, || (numbers::gradient(1..=6), numbers::any_exponent()), check)
        .needs(training::code())
        .corners(|(c, p)| {
            let largest = c.iter().filter(|c_j| c_j.abs() == norms::length(c, f64::INFINITY));
            let zero = c.iter().all(|&c_j| c_j == 0.0);
            vec![
                ("c = 0", zero),
                ("a tie at p = 1", *p == 1.0 && !zero && largest.count() > 1),
                ("p = 1.001", *p == 1.001),
            ]
        })
        .erratum(UNSIGNED, (vec![1.0, -1.0], 1.5))
        .planted(CONJUGATE)
}

fn check((c, p): &Case, trial: &mut Trial) -> Result<()> {
    let dual = norms::conjugate(*p);
    let best = norms::length(c, dual);
    let mut x = training::code()?.steepest(c, trial.pick(*p, CONJUGATE, dual))?;
    if trial.is(UNSIGNED) {
        x = c.iter().map(|c_j| c_j.powf(1.0 / (p - 1.0))).collect();
        let length = norms::length(&x, *p);
        // Only cases in which the printed formula has a value count against it.
        trial.assume(
            *p > 1.0 && p.is_finite() && x.iter().all(|x_j| x_j.is_finite()) && length > 0.0,
        );
        x.iter_mut().for_each(|x_j| *x_j /= length);
    }
    trial.tolerate(1e-5);
    trial.at_most("‖x‖_p ≤ 1", norms::length(&x, *p), 1.0);
    if best > 0.0 {
        trial.agrees("⟨c, x⟩/‖c‖_p* = 1", norms::dot(c, &x) / best, 1.0);
    } else {
        trial.agrees("x = 0 where c = 0", norms::length(&x, 1.0), 0.0);
    }
    Ok(())
}
