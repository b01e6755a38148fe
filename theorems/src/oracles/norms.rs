//! Norms from their definitions.

use nalgebra::DMatrix;

/// ‖values‖_p for 1 ≤ p ≤ ∞.
pub fn length(values: &[f64], p: f64) -> f64 {
    let sizes = || values.iter().map(|value| value.abs());
    let largest = sizes().fold(0.0, f64::max);
    match p {
        1.0 => sizes().sum(),
        2.0 => sizes().map(|size| size * size).sum::<f64>().sqrt(),
        _ if p.is_infinite() || largest == 0.0 || largest.is_infinite() => largest,
        _ => largest * sizes().map(|size| (size / largest).powf(p)).sum::<f64>().powf(1.0 / p),
    }
}

/// ‖X‖_{p,q}: the ℓ_p norm of the ℓ_q norms of the examples.
pub fn mixed(examples: &[impl AsRef<[f64]>], p: f64, q: f64) -> f64 {
    length(&examples.iter().map(|example| length(example.as_ref(), q)).collect::<Vec<_>>(), p)
}

/// ⟨a, b⟩.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The p* with 1/p + 1/p* = 1.
pub fn conjugate(p: f64) -> f64 {
    1.0 + 1.0 / (p - 1.0)
}

/// The largest singular value, by nalgebra's decomposition.
pub fn spectral(matrix: &DMatrix<f64>) -> f64 {
    matrix.singular_values().max()
}
