//! Lines below and above each nonlinear unit, over the range of its input.
//!
//! A slope may be chosen in any way. The offset that goes with it is then proven, and widened by
//! the rounding error that a backward pass can make when it uses the line.

use crate::model::Activation;
use crate::rounding::{Interval, LIBM_ERROR, TINY, greatest, least};

/// `slope · z + offset`, where z is unit `source` of the node's input.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Line {
    pub source: u32,
    pub slope: f64,
    pub offset: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lines {
    pub lower: Line,
    pub upper: Line,
}

impl Line {
    /// The line moved by `rounding` times its scale: down if `rounding` is negative. This also
    /// covers the few roundings in the offsets of this file, whose terms have that same scale.
    #[inline(always)]
    pub fn padded(source: u32, slope: f64, offset: f64, z: Interval, rounding: f64) -> Self {
        let scale = offset.abs() + slope.abs() * z.magnitude();
        Self { source, slope, offset: offset + rounding * scale + TINY.copysign(rounding) }
    }
}

#[inline(always)]
pub(super) fn activation(function: Activation, unit: u32, z: Interval, rounding: f64) -> Lines {
    let [lower, upper] = match function {
        Activation::Relu if z.hi <= 0.0 => return Lines::default(),
        Activation::Relu | Activation::LeakyRelu(_) | Activation::Elu(_) if z.lo >= 0.0 => {
            [(1.0, 0.0); 2]
        }
        Activation::Relu => {
            // The slope below is the one that leaves the smaller area.
            [(if z.hi > -z.lo { 1.0 } else { 0.0 }, 0.0), ramp_chord(z, 0.0)]
        }
        Activation::Clip(..) if function.is_linear_on(z) => [straight(function, z); 2],
        Activation::Clip(..) | Activation::Gated(_) => best_of_a_few(function, z),
        _ => curved(function, z),
    };
    Lines {
        lower: Line::padded(unit, lower.0, lower.1, z, -rounding),
        upper: Line::padded(unit, upper.0, upper.1, z, rounding),
    }
}

/// The chord above max(z, level) on a range that holds `level`.
#[inline(always)]
fn ramp_chord(z: Interval, level: f64) -> (f64, f64) {
    let slope = (z.hi - level) / (z.hi - z.lo).max(TINY);
    // A line above a convex function at both ends is above it between them.
    let offset = greatest(level - slope * z.lo, z.hi - slope * z.hi);
    (slope, offset)
}

/// A maximum is at least any one member. It is at most max(top, level), where `top` is the member
/// that can be largest and `level` is at least all the others.
pub(super) fn maximum(window: &[u32], ranges: &[Interval], rounding: f64) -> Lines {
    let range = |unit: u32| ranges[unit as usize];
    let best_by = |key: fn(Interval) -> f64| {
        let best = window.iter().max_by(|&&a, &&b| key(range(a)).total_cmp(&key(range(b))));
        *best.expect("no window is empty")
    };
    let (central, top) = (best_by(|z| z.lo + z.hi), best_by(|z| z.hi));
    let others = window.iter().filter(|&&unit| unit != top).map(|&unit| range(unit).hi);
    let (level, z) = (others.fold(f64::NEG_INFINITY, greatest), range(top));
    let (slope, offset) = if level <= z.lo { (1.0, 0.0) } else { ramp_chord(z, level) };
    Lines {
        lower: Line::padded(central, 1.0, 0.0, range(central), -rounding),
        upper: Line::padded(top, slope, offset, z, rounding),
    }
}

/// The exact slope and offset of a clip, on a range where it is linear.
pub(super) fn straight(clip: Activation, z: Interval) -> (f64, f64) {
    let slope = clip.slopes(z).hi;
    (slope, if slope == 0.0 { clip.value(z.lo) } else { 0.0 })
}

/// Of the tangent's slope at the middle and the slopes of a few chords, those whose lines below and
/// above come closest at the middle.
fn best_of_a_few(function: Activation, z: Interval) -> [(f64, f64); 2] {
    let [first, last] = function.turns();
    let parts = [(first, Interval::new(first, z.hi)), (last, Interval::new(z.lo, last))];
    let parts = parts.into_iter().filter(|(turn, _)| z.lo < *turn && *turn < z.hi);
    let lines = |slope: f64| {
        let offsets = offsets(function, z, slope);
        [(slope, offsets.lo), (slope, offsets.hi)]
    };
    let height = |(slope, offset): (f64, f64)| slope * z.middle() + offset;
    let chords = parts.map(|part| part.1).chain([z]).map(|part| lines(chord(function, part)));
    chords.fold(lines(function.slope(z.middle())), |[lower, upper], [below, above]| {
        [
            if height(below) > height(lower) { below } else { lower },
            if height(above) < height(upper) { above } else { upper },
        ]
    })
}

/// Slopes and offsets, below and above, for an activation that turns only at zero.
fn curved(function: Activation, z: Interval) -> [(f64, f64); 2] {
    let [lower, upper] = match function {
        // Both are symmetric about their value at zero, so above is below, mirrored.
        Activation::Sigmoid | Activation::Tanh => [z, -z].map(|z| slope_below_s_curve(function, z)),
        Activation::LeakyRelu(leak) if leak > 1.0 => {
            [chord(function, z), function.slope(z.middle())]
        }
        _ => [function.slope(z.middle()), chord(function, z)],
    };
    [(lower, offsets(function, z, lower).lo), (upper, offsets(function, z, upper).hi)]
}

pub(super) fn chord(function: Activation, z: Interval) -> f64 {
    if z.hi - z.lo < 1e-7 * z.magnitude().max(1e-100) {
        return function.slope(z.middle());
    }
    let slope = (function.value(z.hi) - function.value(z.lo)) / (z.hi - z.lo);
    if function.never_falls() { slope.clamp(0.0, function.lipschitz()) } else { slope }
}

/// The slope, at the middle of `z`, of the largest convex function below an S-shaped curve.
fn slope_below_s_curve(function: Activation, z: Interval) -> f64 {
    if z.hi <= 0.0 {
        return function.slope(z.middle());
    }
    // The steepest chord that ends at z.hi touches the curve on its convex side.
    let mut slope = chord(function, z);
    for _ in 0..if z.lo < 0.0 { 3 } else { 0 } {
        let touch = (-distance_to_slope(function, slope)).max(z.lo);
        slope = slope.max(chord(function, Interval::new(touch, z.hi)));
    }
    if z.middle() < 0.0 { slope.min(function.slope(z.middle())) } else { slope }
}

/// Roughly how far from zero the function's curved part has this slope.
fn distance_to_slope(function: Activation, slope: f64) -> f64 {
    let distance = match function {
        Activation::Sigmoid => 2.0 * libm::acosh(0.5 / slope.sqrt()),
        Activation::Tanh => libm::acosh(1.0 / slope.sqrt()),
        Activation::Elu(scale) => libm::log(scale / slope),
        _ => 0.0,
    };
    distance.max(0.0)
}

/// Holds `function(z) − slope · z` for every z in the range.
///
/// A gate has its own rule, and a clip is linear between its turns. The others are convex or linear
/// below zero, and concave or linear above. On such a piece one extreme is at an end, and any
/// tangent bounds the other, so the tangent's place need only be roughly right.
pub(super) fn offsets(function: Activation, z: Interval, slope: f64) -> Interval {
    if let Activation::Gated(gate) = function {
        return gate.offsets(z, slope);
    }
    let gap = |z: f64| function.value(z) - slope * z;
    let (first, last) = (gap(z.lo), gap(z.hi));
    let (mut lo, mut hi) = (least(first, last), greatest(first, last));
    let mut include = |value: f64| (lo, hi) = (least(lo, value), greatest(hi, value));
    let [first, last] = function.turns();
    for turn in [first].into_iter().chain((last != first).then_some(last)) {
        if z.lo < turn && turn < z.hi {
            include(gap(turn));
        }
    }
    let mut steepest = slope;
    let mut tangent = |piece: Interval, at: f64, extreme: fn(f64, f64) -> f64| {
        let at = at.clamp(piece.lo, piece.hi);
        let tilt = function.slope(at) - slope;
        steepest = steepest.max(function.slope(at));
        include(gap(at) + extreme(tilt * (piece.lo - at), tilt * (piece.hi - at)));
    };
    let distance = distance_to_slope(function, slope);
    let s_curve = matches!(function, Activation::Sigmoid | Activation::Tanh);
    if z.lo < 0.0 && (s_curve || matches!(function, Activation::Elu(_))) {
        tangent(Interval::new(z.lo, z.hi.min(0.0)), -distance, least);
    }
    if z.hi > 0.0 && s_curve {
        tangent(Interval::new(z.lo.max(0.0), z.hi), distance, greatest);
    }
    let height = function.value(z.lo).abs() + function.value(z.hi).abs();
    let error = 4.0 * LIBM_ERROR * (height + steepest * z.magnitude());
    Interval::new(lo - error, hi + error)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rounding::gamma;

    fn range() -> impl Strategy<Value = Interval> {
        (-1.0..1.0f64, -1.0..1.0f64, -3..4, -12..1).prop_map(|(a, b, size, width)| {
            let (centre, radius) =
                (a * 10f64.powi(size), b.abs() * 10f64.powi(size + width / 4 * 4));
            Interval::new(centre - radius, centre + radius)
        })
    }

    fn at(line: Line, z: f64) -> f64 {
        line.slope * z + line.offset
    }

    proptest! {
        #![proptest_config(crate::seeded(3000))]
        #[test]
        fn lines_enclose_each_activation_and_touch_it(z in range(), alpha in 0.0..2.5f64) {
            for function in Activation::examples(alpha) {
                let Lines { lower, upper } = activation(function, 0, z, gamma(4));
                let grid = (0..=400).map(|i| (z.lo + (z.hi - z.lo) * f64::from(i) / 400.0).min(z.hi));
                let (mut below, mut above) = (f64::INFINITY, f64::INFINITY);
                for point in grid.chain(function.turns().into_iter().chain([0.0, -1.0]).map(|at| at.clamp(z.lo, z.hi))) {
                    below = least(below, function.value(point) - at(lower, point));
                    above = least(above, at(upper, point) - function.value(point));
                }
                prop_assert!(below >= 0.0 && above >= 0.0, "{function} {below} {above}");
                prop_assert!(below.max(above) <= 0.01 * (z.hi - z.lo) + 1e-9, "{function}");
            }
        }

        #[test]
        fn lines_enclose_a_maximum(
            members in prop::collection::vec((range(), prop::sample::select(vec![0.0, 0.3, 1.0])), 1..5),
        ) {
            let ranges: Vec<_> = members.iter().map(|member| member.0).collect();
            let z: Vec<_> = members.iter().map(|(z, t)| (z.lo + t * (z.hi - z.lo)).min(z.hi)).collect();
            let window: Vec<_> = (0..z.len() as u32).collect();
            let Lines { lower, upper } = maximum(&window, &ranges, gamma(4));
            let largest = z.iter().copied().fold(f64::MIN, f64::max);
            prop_assert!(at(lower, z[lower.source as usize]) <= largest);
            prop_assert!(at(upper, z[upper.source as usize]) >= largest);
        }
    }
}
