//! Appendix B: linear optimisation over an ℓ_{p,q} ball.

use proptest::collection::vec;

use crate::prelude::*;
use crate::training;

const ABOUT: About = About {
    name: "staib-appendix-b",
    statement: "⟨C, X⟩ is largest on ‖X‖_{p,q} ≤ 1 at x_i = ε_i·v_i, where v_i is steepest for \
        c_i in ℓ_q and ε is steepest for the ⟨c_i, v_i⟩ in ℓ_p. The maximum is \
        ‖C‖_{p*,q*}.",
    hypotheses: "1 ≤ p, q ≤ ∞, with Lemma B.1 repaired.",
    sides: "The training code in float32, against Hölder's inequality for mixed norms.",
};

const NORM_N: Variant =
    Variant::new("norm-n", "the summary's ‖ε‖_n is read as the ℓ_n norm for n examples");
const SWAPPED: Variant = Variant::new("swapped", "p and q change places");

/// C with one example in each row, p and q.
type Case = (Vec<Vec<f64>>, f64, f64);

pub fn statement() -> Statement<Case> {
    let cases =
        || (vec(numbers::gradient(3..=3), 1..=4), numbers::any_exponent(), numbers::any_exponent());
    Statement::new(ABOUT, cases, check)
        .needs(training::code())
        .corners(|(c, p, q)| {
            vec![
                ("a zero gradient", c.iter().any(|row| row == &[0.0; 3])),
                ("p = q = 1.001", *p == 1.001 && *q == 1.001),
            ]
        })
        .erratum(NORM_N, (vec![vec![1.0], vec![1.0]], f64::INFINITY, 2.0))
        .planted(SWAPPED)
}

fn check((c, p, q): &Case, trial: &mut Trial) -> Result<()> {
    let (outer, inner) =
        trial.pick((trial.pick(*p, NORM_N, c.len() as f64), *q), SWAPPED, (*q, *p));
    let x = training::code()?.oracle(c, outer, inner)?;
    let best = norms::mixed(c, norms::conjugate(*p), norms::conjugate(*q));
    trial.tolerate(1e-5);
    trial.at_most("‖X‖_{p,q} ≤ 1", norms::mixed(&x, *p, *q), 1.0);
    if best > 0.0 {
        trial.agrees("⟨C, X⟩/‖C‖_{p*,q*} = 1", norms::dot(&c.concat(), &x.concat()) / best, 1.0);
    }
    Ok(())
}
