//! The form of every answer: a lower end that witnesses show, and an upper end that is proven.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rounding::{down, up};

/// A number that the true value is at least.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Lower(pub f64);

/// A number that the true value is at most. JSON has `null` where no finite one is known.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(from = "Option<f64>")]
pub struct Upper(pub f64);

impl From<Option<f64>> for Upper {
    fn from(value: Option<f64>) -> Self {
        Self(value.unwrap_or(f64::INFINITY))
    }
}

/// Two ends around a true value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bracket {
    /// The true value is at least this.
    pub lower: Lower,
    /// The true value is at most this.
    pub upper: Upper,
}

impl Bracket {
    /// The share of `n` things of which at least `fewest` and at most `most` have some property.
    /// Each end is the float nearest to its fraction, which is how readers recover the count.
    pub fn of_counts(fewest: usize, most: usize, n: usize) -> Self {
        Self { lower: Lower(fewest as f64 / n as f64), upper: Upper(most as f64 / n as f64) }
    }

    /// The distance between the ends.
    pub fn width(&self) -> f64 {
        self.upper.0 - self.lower.0
    }

    /// Whether `value` lies between the ends.
    pub fn contains(&self, value: f64) -> bool {
        self.lower.0 <= value && value <= self.upper.0
    }
}

/// Four significant digits, rounded by `direction`, so that a printed end is still an end. A value
/// within a rounding error of four digits, such as 192/10000, prints as those digits.
fn digits(f: &mut fmt::Formatter, value: f64, direction: fn(f64) -> f64) -> fmt::Result {
    if value == 0.0 || !value.is_finite() {
        // An end that is not a number says nothing.
        let negative = if value.is_nan() { direction(0.5) == 0.0 } else { value < 0.0 };
        return f.pad(if value == 0.0 { "0" } else { ["∞", "−∞"][usize::from(negative)] });
    }
    let exponent = value.abs().log10().floor() as i32;
    let scaled = value / 10f64.powi(exponent - 3);
    let exact =
        (down::mul(scaled, 1.0 - 1e-15)..=up::mul(scaled, 1.0 + 1e-15)).contains(&scaled.round());
    let kept = if exact { scaled.round() } else { direction(scaled) };
    f.pad(&match exponent {
        -4..=3 => format!("{:.*}", (3 - exponent) as usize, kept * 10f64.powi(exponent - 3)),
        _ => format!("{:.3}e{exponent}", kept / 1000.0),
    })
}

impl fmt::Display for Lower {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        digits(f, self.0, f64::floor)
    }
}

impl fmt::Display for Upper {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        digits(f, self.0, f64::ceil)
    }
}

impl fmt::Display for Bracket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{} to {}", self.lower, self.upper))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printed_ends_round_outward() {
        let third = Bracket::of_counts(1, 1, 3);
        assert_eq!(third.to_string(), "0.3333 to 0.3334");
        assert_eq!(Bracket::of_counts(192, 10_000, 10_000).to_string(), "0.01920 to 1.000");
        assert_eq!(Upper(2.60001e8).to_string(), "2.601e8");
        assert_eq!(Upper(f64::INFINITY).to_string(), "∞");
        assert_eq!(
            Bracket { lower: Lower(f64::NAN), upper: Upper(f64::NAN) }.to_string(),
            "−∞ to ∞"
        );
    }
}
