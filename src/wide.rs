//! Enclosures with about twice the digits of a float.
//!
//! Intervals widen by a factor of ten or more in every layer, so at a single point of a deep
//! network the digits of one float run out before the logits.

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

    /// Holds every number within `error` of this one.
    pub fn give_or_take(self, error: f64) -> Self {
        Self { tail: self.tail + Interval::new(-error, error), ..self }
    }

    pub fn sqrt(self) -> Self {
        let root = self.head.sqrt();
        Self::new(root, (self - Self::exact(root) * root).range() / (self.range().sqrt() + root))
    }

    /// The exponential of a number that is at most 1, to about 1e-30.
    pub fn exp(self) -> Self {
        if self.range().hi < -80.0 {
            return Self::ZERO.give_or_take(2e-35);
        }
        let halvings = (64.0 * self.range().magnitude()).log2().ceil().clamp(0.0, 14.0) as i32;
        let small = self * 0.5f64.powi(halvings);
        // Horner's rule for 12! times the series up to the twelfth power.
        let (mut sum, mut coefficient) = (Self::ONE, 1.0);
        for power in (1..=12).rev() {
            coefficient *= f64::from(power);
            sum = sum * small + coefficient;
        }
        let rest = 1e-9 * small.range().magnitude().powi(13);
        (0..halvings).fold((sum / coefficient).give_or_take(rest), |power, _| power * power)
    }

    /// 1 / (1 + e⁻ˣ).
    pub fn sigmoid(self) -> Self {
        if self.head < 0.0 { -(-self).sigmoid() + 1.0 } else { Self::ONE / ((-self).exp() + 1.0) }
    }

    /// The error function, as 2/√π · e^(−x²) · Σ x(2x²)ⁿ/(2n + 1)!!.
    pub fn erf(self) -> Self {
        let square = self * self;
        if square.range().lo > 64.0 {
            return Self::exact(self.head.signum()).give_or_take(2e-29);
        }
        let (twice, mut term, mut sum, mut odd) = (square * 2.0, self, self, 3.0);
        // Once each term is below half of the last, all the rest are below the last.
        while odd < 2.0 * twice.head + 1.0 || term.head.abs() > 1e-30 * sum.head.abs() {
            term = term * twice / odd;
            (sum, odd) = (sum + term, odd + 2.0);
        }
        sum.give_or_take(term.range().magnitude()) * (-square).exp() * 2.0 / Self::PI.sqrt()
    }
}

impl From<f64> for Wide {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl From<Interval> for Wide {
    fn from(range: Interval) -> Self {
        Self::new(0.0, range)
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

    /// The first 40 decimals of each value.
    #[test]
    fn functions_hold_their_known_values() {
        let known = [
            (Wide::PI, "31415926535897932384626433832795028841971"),
            (Wide::exact(-0.001).exp(), "9990004998333749916472594817327737351575"),
            (Wide::exact(-1.0).exp(), "3678794411714423215955237701614608674458"),
            (Wide::exact(-37.5).exp(), "517555500580186853485109"),
            (Wide::exact(-81.0).exp(), "66396"),
            (Wide::exact(-2.5).sigmoid(), "758581800212435511933061766462477731307"),
            (Wide::exact(0.3).sigmoid(), "5744425168116589844380388032340603229396"),
            (Wide::exact(0.0).erf(), "0"),
            (Wide::exact(-0.7).erf(), "-6778011938374184422768581543513098364739"),
            (Wide::exact(3.0).erf(), "9999779095030014145586272238704176796201"),
            (Wide::exact(7.9).erf(), "9999999999999999999999999999442728194304"),
            (Wide::exact(-8.01).erf(), "-9999999999999999999999999999904480017383"),
        ];
        for (found, decimals) in known {
            let exact = format!("{decimals}/1{:040}", 0).parse().unwrap();
            assert!(holds(found, exact, 1e-39, 1e-26), "{found:?} {decimals}");
        }
    }
}
