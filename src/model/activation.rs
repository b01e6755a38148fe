//! The activation functions. All of them are continuous and never fall.

use std::fmt;

use crate::error::{Result, refuse};
use crate::rounding::{Interval, greatest};

/// A function applied to each unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// max(z, 0).
    Relu,
    /// z above zero, and this multiple of z below. The multiple is not negative.
    LeakyRelu(f64),
    /// z above zero, and this multiple of eᶻ − 1 below. The multiple is not negative.
    Elu(f64),
    /// 1 / (1 + e⁻ᶻ).
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Checks that the function never falls, which every bound on it assumes.
    pub(crate) fn validate(self) -> Result<()> {
        match self {
            Self::LeakyRelu(alpha) | Self::Elu(alpha) if !(0.0..1e6).contains(&alpha) => {
                refuse!("alpha is {alpha}; only values from 0 to 1e6 are supported")
            }
            _ => Ok(()),
        }
    }

    /// The value at `z`, to a few ulps.
    #[inline(always)]
    pub fn value(self, z: f64) -> f64 {
        match self {
            Self::Relu => greatest(z, 0.0),
            Self::LeakyRelu(_) | Self::Elu(_) if z >= 0.0 => z,
            Self::LeakyRelu(leak) => leak * z,
            Self::Elu(scale) => scale * libm::expm1(z),
            Self::Sigmoid => 1.0 / (1.0 + libm::exp(-z)),
            Self::Tanh => libm::tanh(z),
        }
    }

    /// The derivative at `z`, from the left at a kink, to a few ulps.
    #[inline(always)]
    pub fn slope(self, z: f64) -> f64 {
        match self {
            Self::Relu | Self::LeakyRelu(_) | Self::Elu(_) if z > 0.0 => 1.0,
            Self::Relu => 0.0,
            Self::LeakyRelu(leak) => leak,
            Self::Elu(scale) => scale * libm::exp(z),
            Self::Sigmoid => {
                let tail = libm::exp(-z.abs());
                tail / ((1.0 + tail) * (1.0 + tail))
            }
            Self::Tanh => 4.0 * Self::Sigmoid.slope(2.0 * z),
        }
    }

    /// The largest slope.
    pub fn lipschitz(self) -> f64 {
        match self {
            Self::Relu | Self::Tanh => 1.0,
            Self::LeakyRelu(slope) | Self::Elu(slope) => slope.max(1.0),
            Self::Sigmoid => 0.25,
        }
    }

    /// Holds the value at every point of `z`.
    #[inline(always)]
    pub(crate) fn image(self, z: Interval) -> Interval {
        match self {
            Self::Relu => z.max(Interval::exact(0.0)),
            Self::LeakyRelu(_) | Self::Elu(_) if z.lo >= 0.0 => z,
            Self::LeakyRelu(leak) => z.max(0.0.into()) + z.min(0.0.into()) * leak,
            _ => z.through(|z| self.value(z)),
        }
    }

    /// Holds the slope between any two points of `z`.
    #[inline(always)]
    pub(crate) fn slopes(self, z: Interval) -> Interval {
        let hull = |a: f64, b: f64| Interval::new(a.min(b), a.max(b));
        match self {
            Self::Relu | Self::LeakyRelu(_) | Self::Elu(_) if z.lo >= 0.0 => 1.0.into(),
            Self::Relu | Self::LeakyRelu(_) => hull(self.slope(z.lo), self.slope(z.hi)),
            // The slope is monotone on each side of zero.
            _ => {
                let (ends, middle) =
                    (hull(self.slope(z.lo), self.slope(z.hi)), self.slope(0f64.clamp(z.lo, z.hi)));
                let (lo, hi) =
                    (Interval::from_libm(ends.lo).lo, Interval::from_libm(ends.hi.max(middle)).hi);
                Interval::new(lo.max(0.0), hi)
            }
        }
    }

    /// Whether the function is linear on `z`, so that narrowing `z` gains nothing.
    #[inline(always)]
    pub(crate) fn is_linear_on(self, z: Interval) -> bool {
        match self {
            Self::Relu | Self::LeakyRelu(_) => z.lo >= 0.0 || z.hi <= 0.0,
            Self::Elu(_) => z.lo >= 0.0,
            Self::Sigmoid | Self::Tanh => false,
        }
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Relu => write!(f, "ReLU"),
            Self::LeakyRelu(leak) => write!(f, "leaky ReLU ({})", leak as f32),
            Self::Elu(scale) => write!(f, "ELU ({})", scale as f32),
            Self::Sigmoid => write!(f, "sigmoid"),
            Self::Tanh => write!(f, "tanh"),
        }
    }
}
