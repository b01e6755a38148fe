//! Enclosures with about twice the digits of a float, for the coefficients of a gate.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::rounding::{Interval, RESIDUAL_FLOOR, two_sum};

/// Holds a real number as `head` plus some number in `tail`. Each operation moves the exact
/// rounding error of its head into the tail, so a result that fits a float has no tail.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Wide {
    pub head: f64,
    pub tail: Interval,
}

impl Wide {
    pub const ZERO: Self = Self::exact(0.0);
    pub const ONE: Self = Self::exact(1.0);
    pub const PI: Self = Self {
        head: std::f64::consts::PI,
        tail: Interval::new(1.224646799147352e-16, 1.224646799147354e-16),
    };

    pub const fn exact(value: f64) -> Self {
        Self { head: value, tail: Interval::exact(0.0) }
    }

    /// `head + tail`, with as much as possible in the head.
    #[inline]
    pub fn new(head: f64, tail: Interval) -> Self {
        let middle = tail.middle();
        let (head, lost) = two_sum(head, middle);
        Self { head, tail: tail - middle + lost }
    }

    /// The same number with the digits of one float.
    #[inline]
    pub fn range(self) -> Interval {
        self.tail + self.head
    }

    pub fn sqrt(self) -> Self {
        let root = self.head.sqrt();
        Self::new(root, (self - Self::exact(root) * root).range() / (self.range().sqrt() + root))
    }
}

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl Neg for Wide {
    type Output = Self;
    fn neg(self) -> Self {
        Self { head: -self.head, tail: -self.tail }
    }
}

impl<T: Into<Self>> Add<T> for Wide {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        let (sum, lost) = two_sum(self.head, other.head);
        Self::new(sum, self.tail + other.tail + lost)
    }
}

impl<T: Into<Self>> Sub<T> for Wide {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Self>> Mul<T> for Wide {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let product = self.head * other.head;
        let lost = match product.abs() < RESIDUAL_FLOOR {
            true => Interval::exact(self.head) * other.head - product,
            false => self.head.mul_add(other.head, -product).into(),
        };
        Self::new(product, lost + other.tail * self.head + self.tail * other.range())
    }
}

impl<T: Into<Self>> Div<T> for Wide {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        let quotient = self.head / other.head;
        Self::new(quotient, (self - other * quotient).range() / other.range())
    }
}

#[cfg(test)]
mod tests {
    use num_rational::BigRational;
    use proptest::prelude::*;

    use super::*;

    fn rational(value: f64) -> BigRational {
        BigRational::from_float(value).unwrap()
    }

    fn ends(wide: Wide) -> [BigRational; 2] {
        [wide.tail.lo, wide.tail.hi].map(|end| rational(wide.head) + rational(end))
    }

    /// Whether `wide` meets the numbers within `slack` of `exact`, and is at most `width` wide.
    fn holds(wide: Wide, exact: BigRational, slack: f64, width: f64) -> bool {
        let [lo, hi] = ends(wide);
        lo - rational(slack) <= exact
            && exact <= hi + rational(slack)
            && wide.tail.hi - wide.tail.lo <= width
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn arithmetic_holds_the_rational_result(a in -9.0..9.0f64, b in 0.1..9.0f64, c in -9.0..9.0f64) {
            let found = (Wide::exact(a) / b - c) * (Wide::exact(c) * a + b);
            let [a, b, c] = [a, b, c].map(rational);
            prop_assert!(holds(found, (&a / &b - &c) * (c * a + b), 0.0, 1e-26));
        }

        #[test]
        fn a_root_squares_to_its_argument(a in 1e-3..1e3f64) {
            let [lo, hi] = ends((Wide::exact(a) / 3.0).sqrt());
            let third = rational(a) / rational(3.0);
            prop_assert!(&lo * &lo <= third && third <= &hi * &hi && hi - lo < rational(1e-29));
        }
    }

    #[test]
    fn pi_holds_its_first_forty_decimals() {
        let exact = format!("31415926535897932384626433832795028841971/1{:040}", 0);
        assert!(holds(Wide::PI, exact.parse().unwrap(), 1e-39, 1e-30));
    }
}
