//! The three ground norms.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::kernel::{fold_over, sum_over};
use crate::rounding::{TINY, gamma, greatest, up};

/// The norm that measures a perturbation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Norm {
    /// The largest change to any feature.
    #[serde(rename = "inf")]
    Linf,
    /// The Euclidean length.
    #[serde(rename = "2")]
    L2,
    /// The sum of all changes.
    #[serde(rename = "1")]
    L1,
}

impl Norm {
    /// The norm ‖·‖* with a·δ ≤ ‖a‖*‖δ‖.
    pub fn dual(self) -> Self {
        match self {
            Self::Linf => Self::L1,
            Self::L2 => Self::L2,
            Self::L1 => Self::Linf,
        }
    }

    /// The norm of the vector of `entry(i-th entries of the slices)`, rounded to nearest.
    #[inline(always)]
    pub(crate) fn over<const N: usize>(
        self,
        slices: [&[f64]; N],
        entry: impl Fn([f64; N]) -> f64,
    ) -> f64 {
        match self {
            Self::Linf => fold_over(slices, |x| entry(x).abs(), greatest),
            Self::L2 => sum_over(slices, |x| entry(x) * entry(x)).sqrt(),
            Self::L1 => sum_over(slices, |x| entry(x).abs()),
        }
    }

    /// ‖vector‖, rounded to nearest.
    pub fn of(self, vector: &[f64]) -> f64 {
        self.over([vector], |[x]| x)
    }

    /// At least ‖vector‖, even if each entry has been rounded once.
    pub fn above(self, vector: &[f64]) -> f64 {
        self.of(vector) * (1.0 + gamma(vector.len())) + TINY
    }

    /// At least ‖a − b‖ for points with `f32` coordinates, and zero if they are equal.
    pub fn distance_above(self, a: &[f64], b: &[f64]) -> f64 {
        match self {
            // Exact where it can be, so that a step of exactly ε stays inside the ball.
            Self::Linf => self.over([a, b], |[a, b]| up::sub(a.max(b), a.min(b))),
            _ => self.over([a, b], |[a, b]| a - b) * (1.0 + gamma(a.len())),
        }
    }

    /// At least the largest ℓ2 length of a unit vector of this norm in `dimension` dimensions.
    pub fn euclidean_radius(self, dimension: usize) -> f64 {
        if self == Self::Linf { up::sqrt(dimension as f64) } else { 1.0 }
    }

    /// Moves `vector` to the nearest point, in ℓ2, of the ball of this norm.
    pub(crate) fn project(self, vector: &mut [f64], radius: f64) {
        let length = self.of(vector);
        if length <= radius {
            return;
        }
        match self {
            Self::Linf => vector.iter_mut().for_each(|x| *x = x.clamp(-radius, radius)),
            Self::L2 => vector.iter_mut().for_each(|x| *x *= radius / length),
            Self::L1 => {
                // Newton's method for the level with Σ(|x| − level)₊ = radius. The sum is convex
                // and piecewise linear, so the steps rise and end.
                let mut level = 0.0;
                loop {
                    let count = sum_over([vector], |[x]| f64::from(u8::from(x.abs() > level)));
                    let excess = sum_over([vector], |[x]| (x.abs() - level).max(0.0)) - radius;
                    let next = level + excess / count;
                    if next > level && next.is_finite() { level = next } else { break }
                }
                vector.iter_mut().for_each(|x| *x = (x.abs() - level).max(0.0).copysign(*x));
            }
        }
    }
}

impl FromStr for Norm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().trim_start_matches('l') {
            "inf" => Ok(Self::Linf),
            "2" => Ok(Self::L2),
            "1" => Ok(Self::L1),
            _ => refuse!("the norm must be inf, 2 or 1"),
        }
    }
}

impl fmt::Display for Norm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Linf => "ℓ∞",
            Self::L2 => "ℓ2",
            Self::L1 => "ℓ1",
        })
    }
}
