//! Proven upper bounds on spectral norms.
//!
//! An iteration only estimates the largest eigenvalue, from below. The proof is a Cholesky
//! factorisation of `level·I − G`: if it runs to the end in floating point, the matrix is within
//! a known distance of a positive definite one.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, ArrayView2};

use crate::rounding::{TINY, gamma, up};

/// Up to this size all the eigenvalues are cheap to compute.
const DIRECT_SIZE: usize = 300;
const LANCZOS_STEPS: usize = 150;

/// At least the Frobenius norm.
pub fn frobenius_norm(matrix: ArrayView2<f64>) -> f64 {
    matrix.fold(0.0, |sum, entry| sum + entry * entry).sqrt() * (1.0 + gamma(matrix.len())) + TINY
}

fn to_nalgebra(matrix: ArrayView2<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[[i, j]])
}

/// Copies the upper triangle over the lower, which two roundings of one number may have parted.
fn symmetrised(mut matrix: Array2<f64>) -> Array2<f64> {
    for i in 0..matrix.nrows() {
        (0..i).for_each(|j| matrix[[i, j]] = matrix[[j, i]]);
    }
    matrix
}

/// Roughly the largest eigenvalue of a symmetric matrix.
fn estimate(matrix: &DMatrix<f64>) -> f64 {
    let n = matrix.nrows();
    let mut small = matrix.clone_owned();
    if n > DIRECT_SIZE {
        let mut basis = vec![DVector::from_fn(n, |i, _| libm::sin((i * i + 1) as f64)).normalize()];
        small = DMatrix::zeros(LANCZOS_STEPS, LANCZOS_STEPS);
        for step in 0..LANCZOS_STEPS {
            let mut next = matrix * &basis[step];
            let length = next.norm();
            // One pass would let the basis lose its orthogonality.
            for (i, earlier) in basis.iter().enumerate().cycle().take(2 * basis.len()) {
                let overlap = next.dot(earlier);
                small[(i, step)] += overlap;
                small[(step, i)] = small[(i, step)];
                next.axpy(-overlap, earlier, 1.0);
            }
            let Some(next) = next.try_normalize(1e-7 * length) else { break };
            basis.push(next);
        }
    }
    small.try_symmetric_eigen(f64::EPSILON, 100_000).map_or(0.0, |eigen| eigen.eigenvalues.max())
}

/// A number just above `level` that no eigenvalue exceeds, if that can be proven.
fn verify(matrix: &DMatrix<f64>, level: f64) -> Option<f64> {
    let n = matrix.nrows();
    let shifted = DMatrix::from_diagonal_element(n, n, level) - matrix;
    // The computed factor is exact for a matrix that differs by at most γ(n + 1)·trace in norm
    // (Demmel's bound), and forming the diagonal adds one more rounding.
    let error = gamma(n + 2) * shifted.diagonal().abs().sum() + TINY;
    let factor = shifted.cholesky()?;
    factor.l_dirty().iter().all(|entry| entry.is_finite()).then(|| up::add(level, error))
}

/// At least the largest eigenvalue of a symmetric matrix, and at least `floor`. A floor that is
/// likely to hold spares the estimate.
fn largest_eigenvalue(matrix: ArrayView2<f64>, floor: f64) -> f64 {
    let fallback = frobenius_norm(matrix);
    if !fallback.is_finite() {
        return f64::INFINITY;
    }
    let matrix = to_nalgebra(matrix);
    if floor > 0.0
        && let Some(bound) = verify(&matrix, floor)
    {
        return bound;
    }
    let guess = estimate(&matrix).max(floor);
    let margins =
        [1e-10, 1e-6, 1e-4, 1e-2, 1.0].into_iter().skip(usize::from(matrix.nrows() > DIRECT_SIZE));
    let proven = margins.into_iter().find_map(|margin| verify(&matrix, guess * (1.0 + margin)));
    proven.map_or(fallback, |bound| bound.min(fallback)).max(floor)
}

/// At least the largest singular value.
///
/// ```
/// use riskbound::ndarray::array;
/// use riskbound::numerics::spectral::spectral_norm;
///
/// let bound = spectral_norm(array![[3.0, 0.0], [4.0, 5.0]].view());
/// assert!((45f64.sqrt()..45f64.sqrt() + 1e-8).contains(&bound));
/// ```
pub fn spectral_norm(matrix: ArrayView2<f64>) -> f64 {
    spectral_norm_or(matrix, 0.0)
}

/// At least the largest singular value, and at least about `floor`.
pub(crate) fn spectral_norm_or(matrix: ArrayView2<f64>, floor: f64) -> f64 {
    let wide = if matrix.nrows() <= matrix.ncols() { matrix } else { matrix.reversed_axes() };
    // A power of two brings the entries near 1, so that their squares stay in range.
    let largest = wide.fold(0.0f64, |largest, entry| largest.max(entry.abs()));
    if largest == 0.0 {
        return floor;
    }
    let scale = libm::exp2(largest.log2().round().clamp(-900.0, 900.0));
    let unit = Ellipsoid::Sphere(1.0).mapped(wide.mapv(|entry| entry / scale).view(), 0.0);
    up::mul(unit.radius_or((floor / scale).powi(2)), scale)
}

/// A set { N^½ u : ‖u‖ ≤ 1 } that holds the change of a layer's output for a unit change of the
/// network's input. Following it through the layers is ECLipsE-Fast (Xu and Sivaranjani, 2024).
#[derive(Clone, Debug)]
pub enum Ellipsoid {
    /// N is this multiple of the identity.
    Sphere(f64),
    /// N, symmetric.
    Shaped(Array2<f64>),
}

fn inflated(matrix: Array2<f64>, error: f64) -> Array2<f64> {
    let mut matrix = symmetrised(matrix);
    matrix.diag_mut().mapv_inplace(|entry| up::add(entry, error));
    matrix
}

impl Ellipsoid {
    /// At least the length of any vector in the set.
    pub fn radius(&self) -> f64 {
        self.radius_or(0.0)
    }

    fn radius_or(&self, squared_floor: f64) -> f64 {
        up::sqrt(match self {
            Self::Sphere(squared) => *squared,
            Self::Shaped(matrix) => largest_eigenvalue(matrix.view(), squared_floor),
        })
    }

    /// Holds the image under any matrix whose entries are within the fraction `error` of `weights`.
    pub fn mapped(&self, weights: ArrayView2<f64>, error: f64) -> Self {
        let (image, size) = match self {
            Self::Sphere(squared) => (weights.dot(&weights.t()) * *squared, *squared),
            Self::Shaped(matrix) => {
                (weights.dot(matrix).dot(&weights.t()), frobenius_norm(matrix.view()))
            }
        };
        // Each entry errs by a small multiple of that entry of |W||N||W|ᵀ, whose norm is at most
        // ‖W‖_F²‖N‖_F. The identity times that error covers it in the semidefinite order.
        let relative = gamma(2 * weights.ncols()) + 4.0 * error;
        Self::Shaped(inflated(image, relative * frobenius_norm(weights).powi(2) * size + TINY))
    }

    /// Holds the image under functions of single coordinates with slopes in [0, 1]. Any `scale` in
    /// (0, 2) is valid.
    ///
    /// For Δv = slopes·Δz and any λ > 0, Δvᵀ(2λ − λ²N)Δv ≤ 1. With λ = scale / σ and σ at least the
    /// largest eigenvalue, the new N is (σ/scale)·M⁻¹ for M = 2 − (scale/σ)·N ⪰ (2 − scale).
    pub fn rectified(&self, scale: f64) -> Self {
        let Self::Shaped(matrix) = self else { return self.clone() };
        let (n, top) = (matrix.nrows(), largest_eigenvalue(matrix.view(), 0.0));
        let multiplier = scale / top;
        let system = Array2::eye(n) * 2.0 - matrix * multiplier;
        let Some(inverse) = to_nalgebra(system.view()).cholesky().map(|factor| factor.inverse())
        else {
            return Self::Sphere(top);
        };
        let inverse = symmetrised(Array2::from_shape_fn((n, n), |(i, j)| inverse[(i, j)]));
        // ‖M⁻¹ − X‖ ≤ ‖M⁻¹‖·‖I − MX‖, where the residual also pays for forming M and scaling X.
        let rounding = gamma(n + 8)
            * (frobenius_norm(system.view()) + 2.0 * (n as f64).sqrt())
            * frobenius_norm(inverse.view());
        let residual = frobenius_norm((Array2::eye(n) - system.dot(&inverse)).view()) + rounding;
        let error = 2.0 * (residual / (2.0 - scale) + rounding) / multiplier;
        if error.is_finite() {
            Self::Shaped(inflated(inverse / multiplier, error))
        } else {
            Self::Sphere(top)
        }
    }

    /// Holds the set stretched by `factor`.
    pub fn stretched(&self, factor: f64) -> Self {
        let squared = up::mul(factor, factor);
        match self {
            _ if factor == 1.0 => self.clone(),
            Self::Sphere(own) => Self::Sphere(up::mul(*own, squared)),
            Self::Shaped(matrix) => Self::Shaped(inflated(
                matrix * squared,
                gamma(0) * squared * frobenius_norm(matrix.view()),
            )),
        }
    }

    /// At least the difference between coordinates `i` and `j` of any vector in the set.
    pub fn gap(&self, i: usize, j: usize) -> f64 {
        let squared = match self {
            Self::Sphere(squared) => 2.0 * squared,
            Self::Shaped(n) => up::sub(up::add(n[[i, i]], n[[j, j]]), 2.0 * n[[i, j]]),
        };
        if squared.is_nan() { f64::INFINITY } else { up::sqrt(squared.max(0.0)) }
    }

    /// At least the largest difference between two coordinates of a vector in the set.
    pub fn largest_gap(&self) -> f64 {
        let Self::Shaped(n) = self else { return self.gap(0, 1) };
        n.indexed_iter().map(|((i, j), _)| self.gap(i, j)).fold(0.0, f64::max)
    }
}
