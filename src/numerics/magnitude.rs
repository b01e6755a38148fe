//! Numbers that are not negative, stored as logarithms so that a deep network cannot overflow them.

use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, Div, Mul};

use serde::{Deserialize, Serialize};

use crate::bracket::Upper;

/// A number ≥ 0 of any size. JSON has its decimal logarithm, or `null` for zero.
///
/// Its arithmetic rounds to nearest. [`upper`](Self::upper) adds a margin that covers a hundred
/// thousand operations.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(from = "Option<f64>")]
pub struct Magnitude(f64);

impl From<Option<f64>> for Magnitude {
    fn from(log10: Option<f64>) -> Self {
        Self(log10.unwrap_or(f64::NEG_INFINITY))
    }
}

impl From<f64> for Magnitude {
    fn from(value: f64) -> Self {
        Self(value.log10())
    }
}

impl Magnitude {
    /// The number with this decimal logarithm.
    pub fn from_log10(log10: f64) -> Self {
        Self(log10)
    }

    /// Its decimal logarithm.
    pub fn log10(self) -> f64 {
        self.0
    }

    /// Its natural logarithm.
    pub fn ln(self) -> f64 {
        self.0 * std::f64::consts::LN_10
    }

    /// The number, or ∞ past the largest float.
    pub fn value(self) -> f64 {
        10f64.powf(self.0)
    }

    /// At least the number.
    pub fn upper(self) -> Upper {
        let value = self.value() * (1.0 + 1e-10 * self.0.abs().clamp(1.0, 1e3));
        Upper(if value.is_nan() { f64::INFINITY } else { value })
    }

    /// A positive power.
    pub fn powf(self, exponent: f64) -> Self {
        Self(self.0 * exponent)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.powf(0.5)
    }

    /// The larger of two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self(crate::rounding::greatest(self.0, other.into().0))
    }

    /// The smaller of two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self(crate::rounding::least(self.0, other.into().0))
    }
}

impl<T: Into<Self>> Add<T> for Magnitude {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        let (large, small) = (self.max(other).0, self.min(other).0);
        if large.is_infinite() {
            return Self(large);
        }
        Self(large + 10f64.powf(small - large).ln_1p() / std::f64::consts::LN_10)
    }
}

#[allow(clippy::suspicious_arithmetic_impl)] // logarithms add
impl<T: Into<Self>> Mul<T> for Magnitude {
    type Output = Self;
    /// Zero times anything is zero.
    fn mul(self, other: T) -> Self {
        let other = other.into();
        if self.min(other).0 == f64::NEG_INFINITY { 0.0.into() } else { Self(self.0 + other.0) }
    }
}

#[allow(clippy::suspicious_arithmetic_impl)] // logarithms subtract
impl<T: Into<Self>> Div<T> for Magnitude {
    type Output = Self;
    fn div(self, other: T) -> Self {
        self * Self(-other.into().0)
    }
}

impl Sum for Magnitude {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(0.0.into(), Add::add)
    }
}

impl Product for Magnitude {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(1.0.into(), Mul::mul)
    }
}

/// Four digits, rounded up.
impl fmt::Display for Magnitude {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 < 300.0 || self.0.is_infinite() {
            // A value that is round to twelve digits was round before it became a logarithm.
            let value = format!("{:.11e}", self.value()).parse().unwrap_or(f64::INFINITY);
            return Upper(value).fmt(f);
        }
        f.pad(&format!("{}e{}", Upper(10f64.powf(self.0.fract())), self.0.floor()))
    }
}
