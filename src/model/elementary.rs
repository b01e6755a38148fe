//! The functions that activations are made of, as proofs need them and as searches do.

pub(crate) trait Elementary {
    fn exp(x: f64) -> f64;
    fn expm1(x: f64) -> f64;
    fn tanh(x: f64) -> f64;
    fn erfc(x: f64) -> f64;
}

/// Within a few ulps.
pub(crate) struct Libm;

impl Elementary for Libm {
    fn exp(x: f64) -> f64 {
        libm::exp(x)
    }
    fn expm1(x: f64) -> f64 {
        libm::expm1(x)
    }
    fn tanh(x: f64) -> f64 {
        libm::tanh(x)
    }
    fn erfc(x: f64) -> f64 {
        libm::erfc(x)
    }
}

/// As good as `f32` needs, and without branches, so that loops vectorise.
pub(crate) struct Rough;

/// The polynomial with these coefficients, from the constant on.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    coefficients.into_iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

impl Elementary for Rough {
    #[inline(always)]
    fn exp(x: f64) -> f64 {
        // Adding this leaves the nearest integer, as an exponent, in the last bits.
        const SHIFT: f64 = ((3u64 << 51) + 1023) as f64;
        const FACTORIALS: [f64; 10] = [1., 1., 2., 6., 24., 120., 720., 5040., 40320., 362880.];
        let x = x.clamp(-700.0, 700.0);
        let shifted = x * std::f64::consts::LOG2_E + SHIFT;
        let rest = x - (shifted - SHIFT) * std::f64::consts::LN_2;
        polynomial(FACTORIALS.map(f64::recip), rest) * f64::from_bits(shifted.to_bits() << 52)
    }

    #[inline(always)]
    fn expm1(x: f64) -> f64 {
        Self::exp(x) - 1.0
    }

    #[inline(always)]
    fn tanh(x: f64) -> f64 {
        1.0 - 2.0 / (Self::exp(2.0 * x) + 1.0)
    }

    /// Abramowitz and Stegun, 7.1.26.
    #[inline(always)]
    fn erfc(x: f64) -> f64 {
        let coefficients = [0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429];
        let tail = polynomial(coefficients, 1.0 / (1.0 + 0.3275911 * x.abs())) * Self::exp(-x * x);
        if x < 0.0 { 2.0 - tail } else { tail }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_functions_are_near_the_others() {
        for x in (-3000..3000).map(|i| f64::from(i) / 97.0) {
            assert!((Rough::exp(x) / Libm::exp(x) - 1.0).abs() < 1e-10, "{x}");
            assert!((Rough::expm1(-x.abs()) - Libm::expm1(-x.abs())).abs() < 1e-10, "{x}");
            assert!((Rough::tanh(x) - Libm::tanh(x)).abs() < 1e-10, "{x}");
            assert!((Rough::erfc(x) - Libm::erfc(x)).abs() < 2e-7, "{x}");
        }
        assert!(Rough::exp(f64::NAN).is_nan() && Rough::tanh(f64::INFINITY) == 1.0);
    }
}
