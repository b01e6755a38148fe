//! The Rademacher bound on the adversarial ramp loss of a linear classifier.

use super::{Bound, Grid, Reading, Svm, Term};
use crate::numerics::curve::mean;
use crate::numerics::loss::{Loss, MarginLoss};
use crate::rounding::{down, up};
use crate::threat::Norm;

/// ```text
/// mean ramp_γ(y·w·x − ε‖w‖*) + (2/γ)·(Λ√(Σ‖x_i‖²)/n + εW*/(2√n)) + 3√(ln(2/δ)/2n)
/// ```
///
/// for the class ‖w‖₂ ≤ Λ, ‖w‖* ≤ W*. It needs no bounded domain. `margins` are lower ends of
/// y_i w·x_i, `mean_square` is at least the mean of ‖x_i‖², and `grid` has already fixed `gamma`.
pub fn linear_rademacher(
    svm: &Svm,
    margins: &[f64],
    mean_square: f64,
    (norm, eps): (Norm, f64),
    gamma: f64,
    mut grid: Grid,
) -> Bound {
    let dual = norm.dual().above(&svm.weights);
    let constant = if grid.reading() == Reading::Guarantee { 1.0 } else { 0.0 };
    let (largest, largest_dual) = (svm.norm(&mut grid), grid.fix(dual));
    let attacked = margins
        .iter()
        .map(|&margin| Loss::Ramp { gamma }.at(down::sub(margin, up::mul(eps, dual))));
    let terms = vec![
        Term::fixed("empirical", mean(attacked).hi),
        Term::over_root_n("complexity", 2.0 / gamma * largest * (mean_square + constant).sqrt()),
        Term::over_root_n("adversary", eps * largest_dual / gamma),
        Term::over_root_n("confidence", 3.0 * ((grid.surprise() + 2f64.ln()) / 2.0).sqrt()),
    ];
    Bound { reading: grid.reading(), maximum: 1.0.into(), terms }
}
