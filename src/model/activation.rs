//! The activation functions. All of them are continuous, and only the gated ones ever fall.

use std::fmt;

use super::Gate;
use super::elementary::{Elementary, Libm};
use super::gate::Curve;
use crate::error::{Result, refuse};
use crate::rounding::{Interval, greatest, least};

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
    /// z cut off at a lower and an upper end, which may be infinite. ReLU6 has the ends 0 and 6.
    Clip(f64, f64),
    /// SiLU, GELU or hard swish.
    Gated(Gate),
}

impl Activation {
    /// Checks what the bounds on the function assume of its parameters.
    pub(crate) fn validate(self) -> Result<()> {
        match self {
            Self::LeakyRelu(alpha) | Self::Elu(alpha) if !(0.0..1e6).contains(&alpha) => {
                refuse!("alpha is {alpha}; only values from 0 to 1e6 are supported")
            }
            Self::Clip(lo, hi) if lo.is_nan() || hi.is_nan() || lo >= hi => {
                refuse!("its lower end {lo} is not below its upper end {hi}")
            }
            _ => Ok(()),
        }
    }

    /// The value at `z`, to a few ulps: of z for a gated function, and otherwise of the value.
    #[inline(always)]
    pub fn value(self, z: f64) -> f64 {
        self.value_by::<Libm>(z)
    }

    #[inline(always)]
    pub(super) fn value_by<E: Elementary>(self, z: f64) -> f64 {
        match self {
            Self::Relu => greatest(z, 0.0),
            Self::LeakyRelu(_) | Self::Elu(_) if z >= 0.0 => z,
            Self::LeakyRelu(leak) => leak * z,
            Self::Elu(scale) => scale * E::expm1(z),
            Self::Sigmoid => 1.0 / (1.0 + E::exp(-z)),
            Self::Tanh => E::tanh(z),
            Self::Clip(lo, hi) => least(greatest(z, lo), hi),
            Self::Gated(gate) => gate.value::<E>(z),
        }
    }

    /// The derivative at `z`, from one side at a kink, to a few ulps.
    #[inline(always)]
    pub fn slope(self, z: f64) -> f64 {
        self.slope_by::<Libm>(z)
    }

    #[inline(always)]
    pub(super) fn slope_by<E: Elementary>(self, z: f64) -> f64 {
        match self {
            Self::Relu | Self::LeakyRelu(_) | Self::Elu(_) if z > 0.0 => 1.0,
            Self::Relu => 0.0,
            Self::LeakyRelu(leak) => leak,
            Self::Elu(scale) => scale * E::exp(z),
            Self::Sigmoid => sigmoid_slope::<E>(z),
            Self::Tanh => 4.0 * sigmoid_slope::<E>(2.0 * z),
            Self::Clip(lo, hi) => f64::from(lo < z && z <= hi),
            Self::Gated(gate) => gate.slope::<E>(z),
        }
    }

    /// Calls `work` with this function. Its kind is then a constant there, so that a loop has no
    /// branches on it.
    #[inline(always)]
    pub(super) fn specialised(self, work: impl FnOnce(Self)) {
        match self {
            Self::Relu => work(Self::Relu),
            Self::LeakyRelu(leak) => work(Self::LeakyRelu(leak)),
            Self::Elu(scale) => work(Self::Elu(scale)),
            Self::Sigmoid => work(Self::Sigmoid),
            Self::Tanh => work(Self::Tanh),
            Self::Clip(lo, hi) => work(Self::Clip(lo, hi)),
            Self::Gated(gate) => match gate.formula().0 {
                Curve::Tanh => work(Self::Gated(gate.with(Curve::Tanh))),
                Curve::Erf => work(Self::Gated(gate.with(Curve::Erf))),
                Curve::Clamp => work(Self::Gated(gate.with(Curve::Clamp))),
            },
        }
    }

    /// At least the size of any slope.
    pub fn lipschitz(self) -> f64 {
        match self {
            Self::Relu | Self::Tanh | Self::Clip(..) => 1.0,
            Self::LeakyRelu(slope) | Self::Elu(slope) => slope.max(1.0),
            Self::Sigmoid => 0.25,
            Self::Gated(gate) => gate.slopes(gate.turns()[1].into()).hi,
        }
    }

    /// Whether no slope is negative.
    pub(crate) fn never_falls(self) -> bool {
        !matches!(self, Self::Gated(_))
    }

    /// The places outside which, and between which, the function is convex or concave.
    pub(crate) fn turns(self) -> [f64; 2] {
        match self {
            Self::Clip(lo, hi) => [lo, hi],
            Self::Gated(gate) => gate.turns(),
            _ => [0.0; 2],
        }
    }

    /// Holds the value at every point of `z`.
    #[inline(always)]
    pub(crate) fn image(self, z: Interval) -> Interval {
        match self {
            Self::Relu => z.max(Interval::exact(0.0)),
            Self::LeakyRelu(_) | Self::Elu(_) if z.lo >= 0.0 => z,
            Self::LeakyRelu(leak) => z.max(0.0.into()) + z.min(0.0.into()) * leak,
            Self::Clip(lo, hi) => z.max(lo.into()).min(hi.into()),
            Self::Gated(gate) => gate.offsets(z, 0.0),
            Self::Elu(_) | Self::Sigmoid | Self::Tanh => z.through(|z| self.value(z)),
        }
    }

    /// Holds the slope between any two points of `z`.
    #[inline(always)]
    pub(crate) fn slopes(self, z: Interval) -> Interval {
        let hull = |a: f64, b: f64| Interval::new(a.min(b), a.max(b));
        match self {
            Self::Relu | Self::LeakyRelu(_) | Self::Elu(_) if z.lo >= 0.0 => 1.0.into(),
            Self::Relu | Self::LeakyRelu(_) => hull(self.slope(z.lo), self.slope(z.hi)),
            Self::Clip(lo, hi) if lo <= z.lo && z.hi <= hi => 1.0.into(),
            Self::Clip(..) => Interval::new(0.0, f64::from(!self.is_linear_on(z))),
            Self::Gated(gate) => gate.slopes(z),
            // The slope is monotone on each side of zero.
            Self::Elu(_) | Self::Sigmoid | Self::Tanh => {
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
            Self::Clip(lo, hi) => z.hi <= lo || z.lo >= hi || (lo <= z.lo && z.hi <= hi),
            Self::Sigmoid | Self::Tanh | Self::Gated(_) => false,
        }
    }
}

#[inline(always)]
pub(super) fn sigmoid_slope<E: Elementary>(z: f64) -> f64 {
    let tail = E::exp(-z.abs());
    tail / ((1.0 + tail) * (1.0 + tail))
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Relu => write!(f, "ReLU"),
            Self::LeakyRelu(leak) => write!(f, "leaky ReLU ({})", leak as f32),
            Self::Elu(scale) => write!(f, "ELU ({})", scale as f32),
            Self::Sigmoid => write!(f, "sigmoid"),
            Self::Tanh => write!(f, "tanh"),
            Self::Clip(lo, hi) => write!(f, "clip ({} to {})", lo as f32, hi as f32),
            Self::Gated(gate) => gate.fmt(f),
        }
    }
}

#[cfg(test)]
impl Activation {
    /// One function of each kind, with parameters that follow from `alpha`.
    pub(crate) fn examples(alpha: f64) -> Vec<Self> {
        use Activation::*;
        let steep = Gate::new(Curve::Tanh, (alpha + 0.1).into(), 2.0.into()).unwrap();
        let gates = [Gate::silu(), Gate::gelu(), Gate::gelu_tanh(), Gate::hard_swish(), steep];
        let clips = [Clip(0.0, 6.0), Clip(alpha - 1.0, 2.0), Clip(f64::NEG_INFINITY, alpha)];
        let others = [Relu, LeakyRelu(alpha), Elu(alpha), Sigmoid, Tanh];
        others.into_iter().chain(clips).chain(gates.map(Gated)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn images_and_slopes_hold_sampled_values_and_chords(
            centre in -5.0..5.0f64,
            radius in prop::sample::select(vec![1e-3, 0.2, 1.0, 6.0]),
            alpha in 0.0..2.5f64,
        ) {
            let range = Interval::new(centre - radius, centre + radius);
            for function in Activation::examples(alpha) {
                let (image, slopes) = (function.image(range), function.slopes(range));
                let places = (0..=100).map(|i| (range.lo + radius * f64::from(i) / 50.0).min(range.hi));
                let points: Vec<_> = places.map(|z| (z, function.value(z))).collect();
                let lowest = points.iter().map(|point| point.1).fold(f64::MAX, f64::min);
                prop_assert!(lowest - image.lo < 0.02 * radius, "{function}");
                for pair in points.windows(2) {
                    let chord = (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0);
                    prop_assert!(slopes.lo - 1e-9 <= chord && chord <= slopes.hi + 1e-9, "{function}");
                    prop_assert!(chord.abs() <= function.lipschitz() + 1e-9, "{function}");
                    prop_assert!(chord > -1e-9 || !function.never_falls(), "{function}");
                    prop_assert!(image.lo <= pair[0].1 && pair[0].1 <= image.hi, "{function}");
                }
            }
        }
    }
}
