//! Directed rounding: floating-point results that are known to lie below or above the real one.
//!
//! The operations in [`down`] and [`up`] recover their own rounding error and step to the next
//! float only when there was one, so exact arithmetic stays exact. Long sums use `gamma` instead.

use std::ops::{Add, Div, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// Covers all underflow in one bound. See `docs/soundness.md`.
pub(crate) const TINY: f64 = 1e-150;

/// The largest magnitude for which [`TINY`] is enough. Past it nothing is certified.
pub(crate) const HUGE: f64 = 1e100;

/// The relative error granted to one call of a `libm` function: 64 ulps, where it documents 1 or 2.
pub(crate) const LIBM_ERROR: f64 = 64.0 * f64::EPSILON;

/// Twice the relative error that `operations` roundings in a row can cause. The factor two pays
/// for the roundings in the error estimate itself.
pub(crate) fn gamma(operations: usize) -> f64 {
    (operations + 8) as f64 * f64::EPSILON
}

/// Below this a product's residual may itself underflow, so it proves nothing.
pub(crate) const RESIDUAL_FLOOR: f64 = 1e-280;

/// The rounded sum, and exactly what it lost.
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// The multiple of `unit` that is nearest to `value`, where `unit` is a power of two and `value` is
/// at most 2⁵¹ of it. Their difference is a float too.
#[inline(always)]
pub(crate) fn nearest_multiple(value: f64, unit: f64) -> f64 {
    let shift = (3u64 << 51) as f64 * unit;
    (value + shift) - shift
}

/// Operations rounded toward −∞.
pub mod down {
    use super::{RESIDUAL_FLOOR, two_sum};

    /// `value`, or the float below it unless the real result is known to exceed it by `excess ≥ 0`.
    #[inline]
    fn settle(value: f64, excess: f64) -> f64 {
        if excess >= 0.0 { value } else { value.next_down() }
    }

    /// At most `a + b`.
    #[inline]
    pub fn add(a: f64, b: f64) -> f64 {
        let (sum, lost) = two_sum(a, b);
        settle(sum, lost)
    }

    /// At most `a − b`.
    #[inline]
    pub fn sub(a: f64, b: f64) -> f64 {
        add(a, -b)
    }

    /// At most `a · b`. Zero times an infinite end of a range is zero.
    #[inline]
    pub fn mul(a: f64, b: f64) -> f64 {
        let product = a * b;
        if (a == 0.0 && !b.is_nan()) || (b == 0.0 && !a.is_nan()) {
            0.0
        } else if product.abs() < RESIDUAL_FLOOR {
            product.next_down()
        } else {
            settle(product, a.mul_add(b, -product))
        }
    }

    /// At most `a / b`.
    #[inline]
    pub fn div(a: f64, b: f64) -> f64 {
        let quotient = a / b;
        if a == 0.0 {
            quotient
        } else if a.abs().min(quotient.abs()) < RESIDUAL_FLOOR {
            quotient.next_down()
        } else {
            settle(quotient, (-quotient).mul_add(b, a) * b.signum())
        }
    }

    /// At most `√a`.
    pub fn sqrt(a: f64) -> f64 {
        let root = a.sqrt();
        if a < RESIDUAL_FLOOR { 0.0 } else { settle(root, (-root).mul_add(root, a)) }
    }
}

/// Operations rounded toward +∞.
pub mod up {
    use super::{RESIDUAL_FLOOR, down};

    /// At least `a + b`.
    #[inline]
    pub fn add(a: f64, b: f64) -> f64 {
        0.0 - down::add(-a, -b)
    }

    /// At least `a − b`.
    #[inline]
    pub fn sub(a: f64, b: f64) -> f64 {
        add(a, -b)
    }

    /// At least `a · b`. Zero times an infinite end of a range is zero.
    #[inline]
    pub fn mul(a: f64, b: f64) -> f64 {
        0.0 - down::mul(-a, b)
    }

    /// At least `a / b`.
    #[inline]
    pub fn div(a: f64, b: f64) -> f64 {
        0.0 - down::div(-a, b)
    }

    /// At least `√a`.
    pub fn sqrt(a: f64) -> f64 {
        let root = a.sqrt();
        let covers = a == 0.0 || (a >= RESIDUAL_FLOOR && root.mul_add(root, -a) >= 0.0);
        if covers { root } else { root.next_up() }
    }
}

/// The smaller of two numbers, or NaN if either is. `f64::min` would drop the NaN.
#[inline(always)]
pub(crate) fn least(a: f64, b: f64) -> f64 {
    if a < b || a.is_nan() { a } else { b }
}

/// The larger of two numbers, or NaN if either is.
#[inline(always)]
pub(crate) fn greatest(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}

/// A range that holds a real number. Its arithmetic rounds outward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// At most the number.
    pub lo: f64,
    /// At least the number.
    pub hi: f64,
}

impl Interval {
    /// The range from `lo` to `hi`.
    pub const fn new(lo: f64, hi: f64) -> Self {
        Self { lo, hi }
    }

    /// The range that holds `value` alone.
    pub const fn exact(value: f64) -> Self {
        Self::new(value, value)
    }

    /// The range around a value that came from one `libm` call.
    pub(crate) fn from_libm(value: f64) -> Self {
        let error = value.abs() * LIBM_ERROR + f64::MIN_POSITIVE;
        if value == f64::INFINITY {
            return Self::new(f64::MAX / 2.0, value);
        }
        Self::new(value - error, value + error)
    }

    /// A float in the range, near its middle.
    pub fn middle(self) -> f64 {
        if self.lo == self.hi { self.lo } else { 0.5 * self.lo + 0.5 * self.hi }
    }

    /// At least the distance from [`middle`](Self::middle) to either end.
    pub fn radius(self) -> f64 {
        let middle = self.middle();
        greatest(up::sub(self.hi, middle), up::sub(middle, self.lo))
    }

    /// The largest absolute value in the range.
    #[inline(always)]
    pub fn magnitude(self) -> f64 {
        greatest(self.lo.abs(), self.hi.abs())
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        Self::new(down::sqrt(self.lo), up::sqrt(self.hi))
    }

    /// The exponential.
    pub fn exp(self) -> Self {
        self.through(libm::exp).max(Self::exact(0.0))
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.through(libm::log)
    }

    /// The image under a rising `libm` function.
    pub(crate) fn through(self, rising: impl Fn(f64) -> f64) -> Self {
        Self::new(Self::from_libm(rising(self.lo)).lo, Self::from_libm(rising(self.hi)).hi)
    }

    /// Holds the larger of two numbers.
    pub fn max(self, other: Self) -> Self {
        Self::new(greatest(self.lo, other.lo), greatest(self.hi, other.hi))
    }

    /// Holds the smaller of two numbers.
    pub fn min(self, other: Self) -> Self {
        Self::new(least(self.lo, other.lo), least(self.hi, other.hi))
    }

    #[inline(always)]
    fn corners(self, other: Self, low: fn(f64, f64) -> f64, high: fn(f64, f64) -> f64) -> Self {
        if self.lo == self.hi && other.lo == other.hi {
            return Self::new(low(self.lo, other.lo), high(self.lo, other.lo));
        }
        let pairs = [(self.lo, other.hi), (self.hi, other.lo), (self.hi, other.hi)];
        let first = Self::new(low(self.lo, other.lo), high(self.lo, other.lo));
        pairs.into_iter().fold(first, |hull, (a, b)| {
            Self::new(least(hull.lo, low(a, b)), greatest(hull.hi, high(a, b)))
        })
    }
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl Neg for Interval {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.hi, -self.lo)
    }
}

impl<T: Into<Self>> Add<T> for Interval {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        Self::new(down::add(self.lo, other.lo), up::add(self.hi, other.hi))
    }
}

impl<T: Into<Self>> Sub<T> for Interval {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        let other = other.into();
        Self::new(down::sub(self.lo, other.hi), up::sub(self.hi, other.lo))
    }
}

impl<T: Into<Self>> Mul<T> for Interval {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        self.corners(other.into(), down::mul, up::mul)
    }
}

impl<T: Into<Self>> Div<T> for Interval {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        if other.lo <= 0.0 && other.hi >= 0.0 {
            return Self::new(f64::NEG_INFINITY, f64::INFINITY);
        }
        self.corners(other, down::div, up::div)
    }
}

impl std::iter::Sum for Interval {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::exact(0.0), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use num_rational::BigRational;
    use proptest::prelude::*;

    use super::*;

    fn real(value: f64) -> BigRational {
        BigRational::from_float(value).unwrap()
    }

    fn wide() -> impl Strategy<Value = f64> {
        (-1.0..1.0f64, -170..150).prop_map(|(digits, exponent)| digits * 10f64.powi(exponent))
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn operations_enclose_rational_arithmetic(a in wide(), b in wide()) {
            let (x, y) = (Interval::exact(a), real(b));
            let cases = [(x + b, real(a) + &y), (x * b, real(a) * &y), (x / b, real(a) / &y)];
            for (range, truth) in cases {
                prop_assert!(real(range.lo) <= truth);
                prop_assert!(range.hi.is_infinite() || truth <= real(range.hi));
            }
            let root = Interval::exact(a.abs()).sqrt();
            prop_assert!(real(root.lo).pow(2) <= real(a.abs()));
            prop_assert!(real(root.hi).pow(2) >= real(a.abs()));
        }
    }

    #[test]
    fn exact_arithmetic_stays_exact() {
        let result = ((Interval::exact(1.5) * 4.0 + 3.0) / 4.0).sqrt();
        assert_eq!(result, Interval::exact(1.5));
    }

    #[test]
    fn nan_is_never_dropped() {
        for (a, b) in [(f64::NAN, 0.0), (0.0, f64::NAN)] {
            assert!(least(a, b).is_nan() && greatest(a, b).is_nan());
            assert!(down::mul(a, b).is_nan() && up::add(a, b).is_nan());
        }
    }
}
