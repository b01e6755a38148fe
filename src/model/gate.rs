//! SiLU, GELU and hard swish: activations that multiply their input by a gate.
//!
//! None of them is monotone. Each is concave below −turn, convex up to turn, and concave above.

use std::f64::consts::FRAC_2_SQRT_PI;
use std::fmt;

use super::activation::sigmoid_slope;
use super::elementary::{Elementary, Libm};
use crate::rounding::{Interval, LIBM_ERROR, greatest, least};
use crate::wide::Wide;

/// A computed slope errs by at most this, and a computed value by this times |z|.
const ERROR: f64 = 8.0 * LIBM_ERROR;

/// An odd function that rises from −1 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    Tanh,
    Erf,
    /// The identity, cut off at ±1.
    Clamp,
}

/// The function z·(1 + T(az + bz³))/2, where T is tanh, erf, or the identity cut off at ±1.
///
/// Exporters round a and b in several ways, and a model is analysed with those that it stores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gate {
    curve: Curve,
    linear: Wide,
    cubic: Wide,
    /// Where the slope is largest.
    turn: f64,
}

impl Gate {
    /// z·sigmoid(z).
    pub fn silu() -> Self {
        Self::of(Curve::Tanh, 0.5.into(), Wide::ZERO)
    }

    /// z·Φ(z).
    pub fn gelu() -> Self {
        Self::of(Curve::Erf, Wide::exact(0.5).sqrt(), Wide::ZERO)
    }

    /// The approximation of GELU with tanh(√(2/π)·(z + 0.044715z³)).
    pub fn gelu_tanh() -> Self {
        let linear = (Wide::exact(2.0) / Wide::PI).sqrt();
        Self::of(Curve::Tanh, linear, linear * 44715.0 / 1e6)
    }

    /// z·min(max(z/6 + ½, 0), 1).
    pub fn hard_swish() -> Self {
        Self::of(Curve::Clamp, Wide::ONE / 3.0, Wide::ZERO)
    }

    /// `None` for coefficients that the bounds in this file do not cover.
    pub(crate) fn new(curve: Curve, linear: Wide, cubic: Wide) -> Option<Self> {
        let usable = |number: Wide| {
            (1e-6..=1e3).contains(&number.head)
                && number.tail.magnitude() <= f64::EPSILON * number.head
        };
        (usable(linear) && (cubic == Wide::ZERO || (curve == Curve::Tanh && usable(cubic))))
            .then(|| Self::of(curve, linear, cubic))
    }

    fn of(curve: Curve, linear: Wide, cubic: Wide) -> Self {
        let (a, b) = (linear.head, cubic.head);
        let mut gate = Self { curve, linear, cubic, turn: 1.0 / a };
        if curve == Curve::Tanh {
            // The second derivative has the sign of (a + 6bz²)/(a + 3bz²)² − z·tanh(az + bz³). For
            // z > 0 the first term never rises and the second does, so there is one root.
            let (mut convex, mut concave) = (0.0, 4.0 / a);
            for _ in 0..100 {
                let z = 0.5 * (convex + concave);
                let (u, rate) = gate.argument(z);
                match (a + 6.0 * b * z * z) / (rate * rate) > z * libm::tanh(u) {
                    true => convex = z,
                    false => concave = z,
                }
            }
            gate.turn = convex;
        }
        gate
    }

    /// The curve's argument, and its derivative.
    #[inline(always)]
    fn argument(&self, z: f64) -> (f64, f64) {
        let (a, bent) = (self.linear.head, self.cubic.head * z * z);
        (z * (a + bent), a + 3.0 * bent)
    }

    #[inline(always)]
    fn opening<E: Elementary>(&self, u: f64) -> f64 {
        match self.curve {
            Curve::Tanh => 1.0 / (1.0 + E::exp(-2.0 * u)),
            Curve::Erf => 0.5 * E::erfc(-u),
            Curve::Clamp => 0.5 + 0.5 * u.clamp(-1.0, 1.0),
        }
    }

    #[inline(always)]
    pub(super) fn value<E: Elementary>(&self, z: f64) -> f64 {
        z * self.opening::<E>(self.argument(z).0)
    }

    /// At a kink it is the slope on the convex side.
    #[inline(always)]
    pub(super) fn slope<E: Elementary>(&self, z: f64) -> f64 {
        let (u, rate) = self.argument(z);
        let steepness = match self.curve {
            Curve::Tanh => 2.0 * sigmoid_slope::<E>(2.0 * u),
            Curve::Erf => 0.5 * FRAC_2_SQRT_PI * E::exp(-u * u),
            Curve::Clamp if z.abs() <= self.turn => 0.5,
            Curve::Clamp => 0.0,
        };
        self.opening::<E>(u) + steepness * z * rate
    }

    #[inline(always)]
    pub(super) fn with(self, curve: Curve) -> Self {
        Self { curve, ..self }
    }

    /// T, a and b.
    pub(crate) fn formula(&self) -> (Curve, [Wide; 2]) {
        (self.curve, [self.linear, self.cubic])
    }

    pub(super) fn turns(&self) -> [f64; 2] {
        [-self.turn, self.turn]
    }

    /// Holds the slope between any two points of `z`.
    pub(super) fn slopes(&self, z: Interval) -> Interval {
        // A kink lies within a few ulps of its turn, on either side.
        let (lo, hi) = (z.lo - ERROR * z.lo.abs(), z.hi + ERROR * z.hi.abs());
        let inside = self.turns().into_iter().filter(|turn| lo < *turn && *turn < hi);
        let slopes = [lo, hi].into_iter().chain(inside).map(|z| self.slope::<Libm>(z));
        slopes.fold(EMPTY, including) + Interval::new(-ERROR, ERROR)
    }

    /// Holds `value(z) − slope · z` for every z in the range.
    ///
    /// Between turns the function's slope is monotone. So the extremes of a piece are at its ends,
    /// and where the two slopes cross. A bisection corners that place, and a tangent bounds it.
    pub(crate) fn offsets(&self, z: Interval, slope: f64) -> Interval {
        let gap = |z: f64| self.value::<Libm>(z) - slope * z;
        let tilt = |z: f64| (z, self.slope::<Libm>(z) - slope);
        let inside = self.turns().into_iter().filter(|turn| z.lo < *turn && *turn < z.hi);
        let (mut found, mut start) = (Interval::exact(gap(z.lo)), tilt(z.lo));
        for end in inside.chain([z.hi]).map(tilt) {
            let (mut left, mut right) = (std::mem::replace(&mut start, end), end);
            found = including(found, gap(end.0));
            let falls = left.1 < 0.0;
            if falls == (right.1 < 0.0) {
                continue;
            }
            let enough = 1e-3 * ((right.1 - left.1).abs() * (right.0 - left.0)).min(self.turn);
            for _ in 0..64 {
                if (right.1 - left.1).abs() * (right.0 - left.0) <= enough {
                    break;
                }
                let middle = tilt(0.5 * (left.0 + right.0));
                *(if falls == (middle.1 < 0.0) { &mut left } else { &mut right }) = middle;
            }
            found = including(found, gap(left.0) + left.1 * (right.0 - left.0));
        }
        // One error of a value, one of a slope over the whole range, and the roundings here.
        let error = 4.0 * ERROR * (1.0 + slope.abs()) * z.magnitude() + f64::MIN_POSITIVE;
        found + Interval::new(-error, error)
    }
}

const EMPTY: Interval = Interval::new(f64::INFINITY, f64::NEG_INFINITY);

fn including(range: Interval, value: f64) -> Interval {
    Interval::new(least(range.lo, value), greatest(range.hi, value))
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.curve {
            Curve::Erf => write!(f, "GELU"),
            Curve::Clamp => write!(f, "hard swish"),
            Curve::Tanh if self.cubic != Wide::ZERO => write!(f, "GELU (tanh)"),
            Curve::Tanh if self.linear.head == 0.5 => write!(f, "SiLU"),
            Curve::Tanh => write!(f, "swish ({})", 2.0 * self.linear.head as f32),
        }
    }
}
