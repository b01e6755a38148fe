//! Tu et al.'s Corollaries 1 and 2, which differ only in their class.

use super::theorem::{bound, confidence, lambda_range};
use super::{Bound, Class, Empirical, Reading, Term};

/// mean f + λ⁺ε_B + the corollary's covering term + 12√π·Λ_ε·diam(Z)/√n + M√(ln(1/δ)/2n).
///
/// As printed, λ⁺ is the corollary's own bound on it. A guarantee uses the sample's upper end.
pub fn corollary(class: &Class, sample: &Empirical) -> Bound {
    let lambda_plus = match class.reading {
        Reading::AsPrinted => class.largest_lambda,
        Reading::Guarantee => class.largest_lambda.min(sample.lambda_plus.0),
    };
    let terms = [
        Term::fixed("empirical", sample.loss.0),
        Term::fixed("adversary", lambda_plus * sample.eps),
        Term::over_root_n("covering", class.printed_covering),
        lambda_range(class, class.lambda_range(sample.eps)),
        confidence(class),
    ];
    bound(class, terms)
}
