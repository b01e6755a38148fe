//! Nonlinear units, each rewritten as a straight line plus a variable in [−1, 1].

use smallvec::SmallVec;

use crate::certify::relax::{self, chord, offsets};
use crate::model::Activation;
use crate::rounding::{Interval, TINY, gamma};

/// The straight pieces that stand for a curved activation.
const PIECES: usize = 8;

/// A kink's range reaches at least this share of its size to each side, so that its two slopes
/// stay moderate. A wider range only loosens the relaxation; the function is the same.
const LEAST_SIDE: f64 = 1e-4;

/// A row's variable t as a function of its value z: within `band` of a polygon.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    /// The corners (z, t), in rising z. The value never leaves the outer two.
    pub corners: SmallVec<[[f64; 2]; 3]>,
    pub band: Interval,
}

impl Shape {
    /// Whether the corners are (lo, 1), (0, −1) and (hi, 1), with no band. Only kinks are split.
    #[inline(always)]
    pub fn is_kink(&self) -> bool {
        self.corners.len() == 3
    }

    #[inline(always)]
    pub fn range(&self) -> Interval {
        Interval::new(self.corners[0][0], self.corners[self.corners.len() - 1][0])
    }
}

/// `function(z) = slope · z + offset + height · t`, for some number in `offset`.
pub(super) struct Rewritten {
    pub slope: f64,
    pub offset: Interval,
    /// What a line misses, unless that is nothing or lost in rounding.
    pub bend: Option<Bend>,
}

pub(super) struct Bend {
    pub height: f64,
    /// The row's value is z times this power of two.
    pub factor: f64,
    pub shape: Shape,
}

/// The power of two that brings `size` near 1.
pub(super) fn normaliser(size: f64) -> f64 {
    libm::exp2(-size.max(TINY).log2().round())
}

/// Rewrites `function` on the range `z`.
pub(super) fn rewrite(function: Activation, z: Interval) -> Rewritten {
    match function {
        Activation::Relu | Activation::LeakyRelu(_) | Activation::Elu(_) if z.lo >= 0.0 => {
            straight(1.0)
        }
        Activation::Relu => kink(0.0, z),
        Activation::LeakyRelu(leak) => kink(leak, z),
        Activation::Clip(..) if function.is_linear_on(z) => {
            let (slope, offset) = relax::straight(function, z);
            Rewritten { slope, offset: offset.into(), bend: None }
        }
        Activation::Clip(0.0, top) if z.hi <= top => kink(0.0, z),
        _ => curve(function, z),
    }
}

fn straight(slope: f64) -> Rewritten {
    Rewritten { slope, offset: 0.0.into(), bend: None }
}

/// With t = 2·max(z/lo, z/hi) − 1, s = hi/(hi − lo) and r = −s·lo/2, ReLU(z) is s·z + r·(t + 1).
fn kink(leak: f64, z: Interval) -> Rewritten {
    if z.hi <= 0.0 {
        return straight(leak);
    }
    let least = (LEAST_SIDE * z.magnitude()).max(TINY);
    let (lo, hi) = (z.lo.min(-least), z.hi.max(least));
    let share = hi / (hi - lo);
    let height = (1.0 - leak) * share * -lo / 2.0;
    // The stored slope and height are each a few roundings from the real ones.
    let error = gamma(8) * (1.0 + leak) * (hi - lo);
    let factor = normaliser(0.5 * (hi - lo));
    let corners = [[lo * factor, 1.0], [0.0, -1.0], [hi * factor, 1.0]].into();
    Rewritten {
        slope: leak + (1.0 - leak) * share,
        offset: Interval::new(-error, error) + height,
        bend: Some(Bend { height, factor, shape: Shape { corners, band: 0.0.into() } }),
    }
}

/// The variable is the distance from the chord, and the polygon has more corners near zero, where
/// curves bend most. A clip has corners at its own.
fn curve(function: Activation, z: Interval) -> Rewritten {
    let slope = chord(function, z);
    let gaps = offsets(function, z, slope);
    let (middle, height) = (gaps.middle(), (gaps - gaps.middle()).magnitude());
    // An ELU is straight above zero, which then needs only the last piece.
    let straight_end = matches!(function, Activation::Elu(_)) && z.hi > 0.0;
    let (top, curved) = if straight_end { (0.0, PIECES - 1) } else { (z.hi, PIECES) };
    let (first, last) = (libm::asinh(z.lo), libm::asinh(top));
    let mut places: [f64; PIECES + 1] =
        std::array::from_fn(|i| libm::sinh(first + (last - first) * i as f64 / curved as f64));
    (places[0], places[curved], places[PIECES]) = (z.lo, top, z.hi);
    if let Activation::Clip(lo, hi) = function {
        let turns = [lo, hi].into_iter().filter(|&turn| z.lo < turn && turn < z.hi);
        for (first, turn) in (1..).zip(turns) {
            for (i, place) in places[first..PIECES].iter_mut().enumerate() {
                *place = turn + (z.hi - turn) * i as f64 / PIECES as f64;
            }
        }
    }
    let flat = Rewritten { slope, offset: gaps, bend: None };
    if height < 1e-7 || !places.is_sorted_by(|a, b| b - a > 1e-9 * z.magnitude()) {
        return flat;
    }
    let corners =
        places.map(|z| [z, ((function.value(z) - slope * z - middle) / height).clamp(-1.0, 1.0)]);
    let mut band = Interval::exact(0.0);
    for piece in corners.windows(2) {
        let range = Interval::new(piece[0][0], piece[1][0]);
        let own = chord(function, range);
        let around = offsets(function, range, own);
        // t lies between two lines on this piece, so it is farthest from the polygon at an end.
        for &[z, corner] in piece {
            let t = (around + (Interval::exact(own) - slope) * z - middle) / height - corner;
            band = Interval::new(
                crate::rounding::least(band.lo, t.lo),
                crate::rounding::greatest(band.hi, t.hi),
            );
        }
    }
    if band.lo >= -2.0 && band.hi <= 2.0 {
        let factor = normaliser(0.5 * (z.hi - z.lo));
        let corners = corners.into_iter().map(|[z, t]| [z * factor, t]).collect();
        let bend = Some(Bend { height, factor, shape: Shape { corners, band } });
        return Rewritten { slope, offset: middle.into(), bend };
    }
    flat
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn a_rewritten_unit_is_the_same_function(
            centre in -6.0..6.0f64,
            radius in prop::sample::select(vec![1e-9, 1e-2, 1.0, 7.0, 300.0]),
            alpha in 0.0..2.5f64,
        ) {
            let range = Interval::new(centre - radius, centre + radius);
            for function in Activation::examples(alpha) {
                let Rewritten { slope, offset, bend } = rewrite(function, range);
                for z in (0..=200).map(|i| (range.lo + radius * f64::from(i) / 100.0).min(range.hi)) {
                    let mut held = offset + Interval::exact(slope) * z;
                    if let Some(Bend { height, factor, shape }) = &bend {
                        let piece = shape.corners.windows(2).find(|piece| z * factor <= piece[1][0]).unwrap();
                        let ([z0, t0], [z1, t1]) = (piece[0], piece[1]);
                        let t = shape.band + (t0 + (t1 - t0) * (z * factor - z0) / (z1 - z0));
                        held = held + t.max((-1.0).into()).min(1.0.into()) * *height;
                        // In a gate's tail one piece has all of a bend that is itself slight.
                        let band = shape.band.hi - shape.band.lo;
                        let slight = !function.never_falls() && band * height < 0.03 * radius;
                        prop_assert!(radius > 7.0 || band < 0.7 || slight, "{function}");
                    }
                    let value = function.value(z);
                    prop_assert!(held.lo <= value && value <= held.hi, "{function} at {z}");
                }
            }
        }
    }
}
