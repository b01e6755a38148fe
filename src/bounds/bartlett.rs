//! Bartlett, Foster and Telgarsky's spectrally normalised margin bound, which has no adversary.

use super::{Bound, Decay, Grid, Network, Term};
use crate::bracket::Upper;
use crate::numerics::magnitude::Magnitude;

/// Their Lemma A.8, with the reference matrices at zero and c_i the sum of the norms of A_i's rows:
///
/// ```text
/// mean ramp + 8/n + 72·B·√ln(2W²)·ln(n)/(γ√n) · Πρ_i s_i · (Σ (c_i/s_i)^⅔)^(3/2) + 3√(ln(2/δ)/2n)
/// ```
///
/// `radius` is B, with Σ‖x_i‖² ≤ nB². For a guarantee, `grid` does the work of their Lemma A.9,
/// and has already fixed `gamma`.
pub fn bartlett(network: &Network, radius: f64, gamma: f64, loss: Upper, mut grid: Grid) -> Bound {
    let (mut product, width, radius) = network.constants(grid.reading(), radius);
    let mut sum = 0.0;
    for layer in &network.layers {
        let norms = layer.in_class(&mut grid);
        let (s, c) = (grid.fix(norms.spectral), grid.fix(norms.row_sum));
        product = product * s;
        sum += (c / s).powf(2.0 / 3.0);
    }
    let complexity = product
        * Magnitude::from(sum).powf(1.5)
        * radius
        * (2.0 * width * width).ln().sqrt()
        * 72.0
        / gamma;
    let terms = vec![
        Term::fixed("empirical", loss.0),
        Term { name: "discretisation", coefficient: 8.0.into(), decay: Decay::Inverse },
        Term { name: "covering", coefficient: complexity, decay: Decay::LogRoot },
        Term::over_root_n("confidence", 3.0 * ((grid.surprise() + 2f64.ln()) / 2.0).sqrt()),
    ];
    Bound { reading: grid.reading(), maximum: 1.0.into(), terms }
}
