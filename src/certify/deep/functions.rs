//! Roots and activations with many digits.

use std::iter::repeat_n;
use std::sync::LazyLock;

use super::digits::{BITS, Digits, MAX_DIGITS};
use crate::model::Activation;
use crate::model::gate::Curve;
use crate::rounding::{Interval, up};
use crate::wide::Wide;

/// Gates with the error function have coefficients with the digits of two floats, so more would be
/// wasted. Beyond the limit, erf is within the error of ±1.
const ERF_DIGITS: usize = 6;
const ERF_LIMIT: f64 = 9.0;
const ERF_LIMIT_ERROR: f64 = 5e-37;

/// Beyond the limit, tanh′(u) ≤ 4e^(−2|u|) is below the slope.
const TANH_LIMIT: f64 = 40.0;
const TANH_LIMIT_SLOPE: f64 = 1e-34;

/// The series of erf is in x² over this, which keeps its coefficients within the range of digits.
const ERF_SCALE: f64 = 64.0;

/// e⁻ᵗ = Σ (−t)ⁿ/n!.
static EXP: LazyLock<Series> = LazyLock::new(|| Series::new(80, |n| [1.0, n]));

/// erf(x)·√π/2x = Σ (−x²)ⁿ/(n!·(2n + 1)).
static ERF: LazyLock<Series> =
    LazyLock::new(|| Series::new(320, |n| [ERF_SCALE * (2.0 * n - 1.0), n * (2.0 * n + 1.0)]));

/// An alternating power series that starts at 1, and in which the ratio of two terms only falls.
struct Series {
    coefficients: Vec<Digits>,
    /// At least the size of each coefficient over the one before it.
    ratios: Vec<f64>,
}

impl Series {
    fn new(terms: u32, ratio: fn(f64) -> [f64; 2]) -> Self {
        let number = |value: f64| Digits::exact([value], MAX_DIGITS);
        let (mut coefficients, mut ratios) = (vec![number(1.0)], Vec::new());
        for (n, [above, below]) in (1..terms).map(f64::from).map(ratio).enumerate() {
            coefficients.push(&(&coefficients[n] * &number(-above)) * &number(below).reciprocal());
            ratios.push(up::div(above, below));
        }
        Self { coefficients, ratios }
    }

    /// The sum at numbers that are not negative, within about `tolerance`. From the first term that
    /// is so small the terms fall, so it bounds all the rest.
    fn at(&self, argument: &Digits, tolerance: f64) -> Digits {
        let size = argument.size();
        let terms = self.ratios.iter().scan(1.0, |term, &ratio| {
            *term = up::mul(*term, up::mul(ratio, size));
            Some(*term)
        });
        let (last, rest) =
            terms.enumerate().find(|term| term.1 <= tolerance).unwrap_or((0, f64::INFINITY));
        let everywhere = vec![0; argument.len()];
        let coefficient = |n: usize| {
            self.coefficients[n].clone().with_precision(argument.precision).gather(&everywhere)
        };
        let sum = (0..last).rfold(coefficient(last), |sum, n| &sum * argument + &coefficient(n));
        sum.give_or_take(repeat_n(rest, argument.len()))
    }
}

/// What is lost in a number near 1 with this many digits.
fn resolution(precision: usize) -> f64 {
    0.5f64.powi(BITS * (precision.clamp(2, 30) as i32 - 1))
}

impl Digits {
    pub fn reciprocal(&self) -> Self {
        self.inverse(false)
    }

    pub fn reciprocal_root(&self) -> Self {
        self.inverse(true)
    }

    /// Newton's method for y = 1/x or 1/√x. With e = 1 − xy or 1 − xy², the answer is y/(1 − e) or
    /// y/√(1 − e), and so within 2|ye| of y if |e| ≤ ½.
    fn inverse(&self, root: bool) -> Self {
        let start = self.centres().into_iter().map(|x| 1.0 / if root { x.sqrt() } else { x });
        let (one, half) = (self.filled_with(1.0), self.filled_with(0.5));
        let residual = |y: &Self| one.clone() - &if root { self * &(y * y) } else { self * y };
        let (mut y, mut digits) = (Self::exact(start, self.precision).split().0, 2);
        while digits < self.precision {
            let step = &y * &residual(&y);
            (y, digits) = ((y + &if root { &step * &half } else { step }).split().0, 2 * digits);
        }
        let residual = residual(&y);
        let errors = residual.ranges().zip(y.centres()).map(|(e, y)| match e.magnitude() {
            e if e <= 0.5 && (y > 0.0 || !root) => 2.0 * y.abs() * e,
            _ => f64::INFINITY,
        });
        y.give_or_take(errors)
    }

    /// A function with no slope steeper than 1, from its values at exact numbers.
    fn through(self, function: impl FnOnce(Self) -> Self) -> Self {
        let (centres, radii) = self.split();
        function(centres).give_or_take(radii)
    }

    /// The numbers cut off at two ends. An end that no number reaches may be huge, and is left out.
    fn clipped(self, lo: f64, hi: f64) -> Self {
        self.through(|mut z| {
            let size = z.size();
            if lo > -size {
                z = (z.filled_with(lo) - &z).positive_part() + &z;
            }
            if hi < size {
                z = z.clone() - &(z.filled_with(-hi) + &z).positive_part();
            }
            z
        })
    }

    /// e⁻ᵗ for numbers that are not negative: a short series at t/2ᵏ, squared k times.
    fn decay(self) -> Self {
        let (len, precision, tolerance) = (self.len(), self.precision, resolution(self.precision));
        // Beyond the limit the result is within the tolerance of zero.
        let t = self.with_precision(precision + 1).clipped(f64::NEG_INFINITY, 1.0 - tolerance.ln());
        let halvings = (32.0 * t.size()).log2().ceil().clamp(0.0, 16.0) as i32;
        let small = &t * &t.filled_with(0.5f64.powi(halvings));
        let start = EXP.at(&small, tolerance * 0.5f64.powi(halvings));
        let power = (0..halvings).fold(start, |power, _| &power * &power);
        power.give_or_take(repeat_n(tolerance, len)).with_precision(precision)
    }

    /// The odd function `curve`.
    fn curve(self, curve: Curve) -> Self {
        match curve {
            Curve::Clamp => self.clipped(-1.0, 1.0),
            Curve::Tanh => {
                let flat = |u: Interval| u.lo > TANH_LIMIT || u.hi < -TANH_LIMIT;
                let slopes: Vec<_> =
                    self.ranges().map(|u| if flat(u) { TANH_LIMIT_SLOPE } else { 1.0 }).collect();
                let (u, radii) = self.split();
                let signs: Vec<_> = u.centres().into_iter().map(f64::signum).collect();
                let (one, size) = (u.filled_with(1.0), u.signed(&signs));
                let decayed = (size.clone() + &size).decay();
                (&(one.clone() - &decayed) * &(one + &decayed).reciprocal())
                    .signed(&signs)
                    .give_or_take(radii.into_iter().zip(slopes).map(|(r, slope)| up::mul(r, slope)))
            }
            Curve::Erf => {
                let (len, precision) = (self.len(), self.precision);
                let (x, radii) = self.clipped(-ERF_LIMIT, ERF_LIMIT).split();
                // The terms grow to about e^(x²) before they cancel.
                let (kept, lost) = (precision.min(ERF_DIGITS), 1.45 * x.size().powi(2));
                let x = x.with_precision(kept + (lost / f64::from(BITS)).ceil().min(8.0) as usize);
                let sum = ERF.at(&(&(&x * &x) * &x.filled_with(1.0 / ERF_SCALE)), resolution(kept));
                let slope = Wide::exact(2.0) / Wide::PI.sqrt();
                (&(&sum * &x) * &x.filled_with(slope))
                    .give_or_take(radii.into_iter().map(|radius| 1.2 * radius))
                    .give_or_take(repeat_n(ERF_LIMIT_ERROR, len))
                    .with_precision(precision)
            }
        }
    }

    /// (1 + curve)/2.
    fn opening(self, curve: Curve) -> Self {
        let half = self.filled_with(0.5);
        &self.curve(curve) * &half + &half
    }

    /// Holds `function` of each number.
    pub fn activated(self, function: Activation) -> Self {
        let below = |z: &Self| z.clone().negated().positive_part();
        let (z, radii) = self.split();
        let value = match function {
            // These two leave no radius where they are off, which spares the next layer.
            Activation::Relu => return z.give_or_take(radii).positive_part(),
            Activation::Clip(lo, hi) => {
                let z = z.give_or_take(radii);
                let on: Vec<_> =
                    z.ranges().map(|z| f64::from(!(lo == 0.0 && z.hi < 0.0))).collect();
                return z.clipped(lo, hi).signed(&on);
            }
            Activation::LeakyRelu(leak) => &below(&z) * &z.filled_with(-leak) + &z.positive_part(),
            Activation::Elu(scale) => {
                &(below(&z).decay() - &z.filled_with(1.0)) * &z.filled_with(scale)
                    + &z.positive_part()
            }
            Activation::Sigmoid => (&z * &z.filled_with(0.5)).opening(Curve::Tanh),
            Activation::Tanh => z.curve(Curve::Tanh),
            Activation::Gated(gate) => {
                let (curve, [linear, cubic]) = gate.formula();
                let mut rate = z.filled_with(linear);
                if cubic != Wide::ZERO {
                    rate = &(&z * &z) * &z.filled_with(cubic) + &rate;
                }
                &(&rate * &z).opening(curve) * &z
            }
        };
        let steepest = function.lipschitz();
        value.give_or_take(radii.into_iter().map(|radius| steepest * radius))
    }
}

#[cfg(test)]
mod tests {
    use num_rational::BigRational;
    use proptest::prelude::*;

    use super::super::digits::tests::real;
    use super::*;
    use crate::model::Gate;

    /// Whether the one number holds `exact` give or take `slack`, with a radius below `width`.
    fn holds(found: &Digits, exact: &BigRational, slack: f64, width: f64) -> bool {
        found.error(0, exact) <= real(found.radii[0]) + real(slack) && found.radii[0] < width
    }

    /// The first 80 decimals of each value, from mpmath.
    #[test]
    fn functions_hold_their_known_values() {
        let at = |x: f64| Digits::exact([x, 0.3], 12);
        let known = [
            (
                at(0.001).decay(),
                1e-72,
                "99900049983337499164725948173277373515757870122033343709127606017434275742348241",
            ),
            (
                at(37.5).decay(),
                1e-72,
                "5175555005801868534851090705738829946024810467814550056195750367",
            ),
            (at(300.0).decay(), 1e-72, "0"),
            (
                at(-2.5).activated(Activation::Sigmoid),
                1e-72,
                "7585818002124355119330617664624777313071203966078423883632735848208332364981046",
            ),
            (
                at(0.01).activated(Activation::Sigmoid),
                1e-72,
                "50249997916687499794392683932947352689421930957877472369821107989948326147168478",
            ),
            (
                at(-1.25).activated(Activation::Gated(Gate::silu())),
                1e-72,
                "-27837517353163606625060056542307275246368839806513154373480391132451468209374734",
            ),
            (at(0.0).curve(Curve::Erf), 1e-30, "0"),
            (
                at(-0.7).curve(Curve::Erf),
                1e-30,
                "-67780119383741844227685815435130983647390933709424500142964921635369760727552052",
            ),
            (
                at(3.0).curve(Curve::Erf),
                1e-30,
                "99997790950300141455862722387041767962015229291260075034276104515705754331637986",
            ),
            (
                at(8.9).curve(Curve::Erf),
                1e-30,
                "99999999999999999999999999999999999749464250196616433444509250528462556760479072",
            ),
            (
                at(-9.01).curve(Curve::Erf),
                1e-30,
                "-99999999999999999999999999999999999965485951275520213069943222377031250278121086",
            ),
        ];
        for (found, width, decimals) in known {
            let exact = format!("{decimals}/1{:080}", 0).parse().unwrap();
            assert!(holds(&found, &exact, 1e-79, width), "{found:?} {decimals}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]
        #[test]
        fn inverses_hold_their_definitions(x in 1e-5..1e3f64, precision in 3..20usize) {
            let (number, width) = (Digits::exact([x], precision + 3), 1e9 * resolution(precision));
            prop_assert!(holds(&number.reciprocal(), &real(x).recip(), 0.0, width));
            let root = number.reciprocal_root();
            prop_assert!(holds(&(&root * &root), &real(x).recip(), 0.0, width));
            prop_assert!(!number.negated().reciprocal_root().radii[0].is_finite());
        }

        /// The series and `libm` are independent ways to the same value, so this also tests what
        /// the intervals allow for rounding.
        #[test]
        fn activations_lie_within_their_intervals(
            z in prop::collection::vec(prop_oneof![-30.0..30.0f64, -1.0..1.0f64, -1e4..1e4f64], 8),
            alpha in 0.0..2.5f64,
        ) {
            for function in Activation::examples(alpha) {
                let found = Digits::exact(z.clone(), 9).activated(function);
                for (place, &z) in z.iter().enumerate() {
                    let (rough, radius) = (function.image(z.into()), found.radii[place]);
                    let off = found.error(place, &((real(rough.lo) + real(rough.hi)) / real(2.0)));
                    let room = (real(rough.hi) - real(rough.lo)) / real(2.0) + real(radius);
                    let sharp = radius < 1e-27 * (1.0 + z.abs());
                    prop_assert!(sharp && off <= room, "{function} at {z}: {radius:e}");
                }
            }
        }

        #[test]
        fn activations_carry_the_radius_of_their_input(z in -8.0..8.0f64, alpha in 0.0..2.5f64) {
            for function in Activation::examples(alpha) {
                let found = Digits::exact([z], 4).give_or_take([0.5]).activated(function);
                let range = found.ranges().next().unwrap();
                for value in [z - 0.5, z + 0.5].map(|z| function.value(z)) {
                    prop_assert!(range.lo <= value && value <= range.hi, "{function} at {z}");
                }
            }
        }
    }
}
