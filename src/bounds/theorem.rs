//! Tu et al.'s Lemmas 5 and 6, Theorem 1 and Remark 6, and the two bounds that differ from
//! Theorem 1 only in the term with Λ_ε.

use std::f64::consts::PI;

use super::{Bound, Class, Term};
use crate::bracket::Upper;
use crate::numerics::magnitude::Magnitude;

/// Upper ends of what the sample shows, in the metric ‖x − x′‖₂ + 1[y ≠ y′].
#[derive(Clone, Copy, Debug)]
pub struct Empirical {
    /// ε_B, the ℓ2 radius of the attack set.
    pub eps: f64,
    /// The mean loss.
    pub loss: Upper,
    /// λ⁺.
    pub lambda_plus: Upper,
    /// min over λ of λε_B + ψ(λ).
    pub dual_minimum: Upper,
    /// The adversarial risk, for the attack set itself.
    pub adversarial: Upper,
}

pub(super) fn covering(class: &Class) -> Term {
    Term::over_root_n("covering", class.entropy * 24.0)
}

pub(super) fn lambda_range(class: &Class, range: Magnitude) -> Term {
    Term::over_root_n("lambda_range", range * class.diameter * (12.0 * PI.sqrt()))
}

pub(super) fn confidence(class: &Class) -> Term {
    Term::over_root_n("confidence", class.maximum * (class.surprise / 2.0).sqrt())
}

pub(super) fn bound(class: &Class, terms: impl Into<Vec<Term>>) -> Bound {
    Bound { reading: class.reading, maximum: class.maximum, terms: terms.into() }
}

/// The form that Theorem 1 shares with its relatives.
fn theorem_1(class: &Class, sample: &Empirical, adversary: Magnitude, range: Magnitude) -> Bound {
    let (loss, adversary) =
        (Term::fixed("empirical", sample.loss.0), Term::fixed("adversary", adversary));
    bound(class, [loss, adversary, covering(class), lambda_range(class, range), confidence(class)])
}

/// Lemma 5: the Rademacher complexity of { φ_λ,f } is at most (12C + 6√π·Λ_ε·diam(Z))/√n.
pub fn lemma_5(class: &Class, eps: f64) -> Bound {
    let half = |term: Term| Term { coefficient: term.coefficient * 0.5, ..term };
    bound(class, [covering(class), lambda_range(class, class.lambda_range(eps))].map(half))
}

/// Lemma 6: the population's W₁ risk is at most the sample's, plus
/// 24C/√n + 12√π·Λ_ε·diam(Z)/√n + M√(ln(1/δ)/2n).
pub fn lemma_6(class: &Class, sample: &Empirical) -> Bound {
    let risk = Term::fixed("empirical", Magnitude::from(sample.loss.0) + sample.dual_minimum.0);
    bound(
        class,
        [
            risk,
            covering(class),
            lambda_range(class, class.lambda_range(sample.eps)),
            confidence(class),
        ],
    )
}

/// Theorem 1 (3): mean f + min_λ { λε_B + ψ(λ) } + Lemma 6's three terms.
pub fn theorem_1_3(class: &Class, sample: &Empirical) -> Bound {
    theorem_1(class, sample, sample.dual_minimum.0.into(), class.lambda_range(sample.eps))
}

/// Theorem 1 (4): mean f + λ⁺ε_B + Lemma 6's three terms.
pub fn theorem_1_4(class: &Class, sample: &Empirical) -> Bound {
    theorem_1(
        class,
        sample,
        Magnitude::from(sample.lambda_plus.0) * sample.eps,
        class.lambda_range(sample.eps),
    )
}

/// Lee and Raginsky's bound as Remark 2 states it: form (3) with the Lipschitz constant for Λ_ε.
pub fn lee_raginsky(class: &Class, sample: &Empirical) -> Bound {
    theorem_1(class, sample, sample.dual_minimum.0.into(), class.lipschitz)
}

/// Taking the worst case over the attack set cannot widen a sup-norm cover, so
/// R_P(f, B) ≤ R_Pn(f, B) + 24C/√n + M√(ln(1/δ)/2n), with no Λ_ε.
pub fn contraction(class: &Class, sample: &Empirical) -> Bound {
    bound(
        class,
        [Term::fixed("empirical", sample.adversarial.0), covering(class), confidence(class)],
    )
}

/// Remark 6: the corollary without an adversary, mean f + its covering term + M√(ln(1/δ)/2n).
pub fn remark_6(class: &Class, sample: &Empirical) -> Bound {
    let covering = Term::over_root_n("covering", class.printed_covering);
    bound(class, [Term::fixed("empirical", sample.loss.0), covering, confidence(class)])
}
