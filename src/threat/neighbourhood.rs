//! The part of the domain that lies near one example, and its `f32` points.

use super::{Domain, Norm};
use crate::rounding::{HUGE, Interval, up};

/// An example with the domain around it. An example that rounding has put just outside the domain
/// widens the domain, so that it always belongs to its own neighbourhood.
#[derive(Clone, Debug)]
pub struct Neighbourhood<'a> {
    pub(super) norm: Norm,
    pub(super) domain: &'a Domain,
    pub(super) centre: Vec<f64>,
    /// At least the distance that each feature can move down, and up.
    pub(super) room: [Vec<f64>; 2],
}

impl<'a> Neighbourhood<'a> {
    /// The neighbourhood of `x`.
    pub fn new(norm: Norm, domain: &'a Domain, x: &[f32]) -> Self {
        let centre: Vec<f64> = x.iter().map(|&v| v.into()).collect();
        let (mut below, mut above) = (centre.clone(), centre.clone());
        // The factor undoes the rounding of the subtraction.
        let room = |gap: f64| if gap > 0.0 { gap * (1.0 + f64::EPSILON) } else { 0.0 };
        domain.for_each(below.iter_mut().zip(&mut above), |(below, above), range| {
            (*below, *above) = (room(*below - range.lo), room(range.hi - *above));
        });
        Self { norm, domain, centre, room: [below, above] }
    }

    /// The norm that measures distance from the example.
    pub fn norm(&self) -> Norm {
        self.norm
    }

    /// The example.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// At least the distance that each feature can move down, and up.
    pub(crate) fn room(&self) -> &[Vec<f64>; 2] {
        &self.room
    }

    /// Holds each feature of every point within `radius`.
    pub(crate) fn ranges(&self, radius: f64) -> impl Iterator<Item = Interval> {
        let limit = self.ball_radius();
        self.centre.iter().enumerate().map(move |(i, &x)| {
            let (range, reach) =
                (self.domain.range(i), radius + (radius + x.abs()) * f64::EPSILON * 2.0);
            let (lo, hi) = match self.domain {
                Domain::None => (f64::NEG_INFINITY, f64::INFINITY),
                Domain::Ball { .. } => (-limit, limit),
                _ => (range.lo.min(x), range.hi.max(x)),
            };
            Interval::new((x - reach).max(lo), (x + reach).min(hi))
        })
    }

    /// A box that holds every direction of length 1 in which the example can move.
    pub(crate) fn directions(&self) -> Domain {
        let ends = |side: usize, end: f64| {
            self.room[side].iter().map(|&room| if room > 0.0 { end } else { 0.0 }).collect()
        };
        Domain::FeatureBox { lo: ends(0, -1.0), hi: ends(1, 1.0) }
    }

    /// At least the distance to every point of the domain.
    pub fn reach(&self) -> f64 {
        let [below, above] = &self.room;
        match self.domain {
            Domain::None => f64::INFINITY,
            Domain::Ball { .. } => {
                let stretch = self.norm.dual().euclidean_radius(self.centre.len());
                up::add(up::mul(self.ball_radius(), stretch), self.norm.above(&self.centre))
            }
            _ => self
                .norm
                .above(&below.iter().zip(above).map(|(a, b)| a.max(*b)).collect::<Vec<_>>()),
        }
    }

    /// The radius of a ball-shaped domain, widened to hold the example.
    pub(super) fn ball_radius(&self) -> f64 {
        match self.domain {
            Domain::Ball { radius } => radius.max(Norm::L2.above(&self.centre)),
            _ => HUGE,
        }
    }

    /// Whether `point` is proven to lie in the domain.
    pub fn holds(&self, point: &[f64]) -> bool {
        if let Domain::Ball { radius } = self.domain {
            return point == self.centre || Norm::L2.above(point) <= *radius;
        }
        let mut inside = true;
        self.domain.for_each(point.iter().zip(&self.centre), |(&value, &x), range| {
            inside &= ((range.lo <= value) | (x <= value)) & ((value <= range.hi) | (value <= x));
        });
        inside
    }

    /// A point with `f32` coordinates near `x + step`, in the domain and within `radius` of `x`.
    pub fn snap(&self, step: &[f64], radius: f64) -> Option<Vec<f64>> {
        let fit = (radius / self.norm.of(step)).min(1.0);
        [0.0, 1e-9, 1e-6, 1e-4, 1e-2].into_iter().find_map(|retreat| {
            let point = self.round_inward(step, fit * (1.0 - retreat));
            let near = self.norm.distance_above(&point, &self.centre) <= radius;
            (near && self.holds(&point)).then_some(point)
        })
    }

    /// `x + scale · step` cut to the domain, with each coordinate rounded to `f32` toward `x`.
    fn round_inward(&self, step: &[f64], scale: f64) -> Vec<f64> {
        let mut point: Vec<f64> =
            self.centre.iter().zip(step).map(|(x, d)| x + scale * d).collect();
        if let Domain::Ball { radius } = self.domain {
            let rounding = f64::from(f32::EPSILON);
            Norm::L2.project(&mut point, radius * (1.0 - 2.0 * rounding));
        }
        self.domain.for_each(point.iter_mut().zip(&self.centre), |(value, &x), range| {
            let wanted = value.max(range.lo.min(x)).min(range.hi.max(x));
            let nearest = wanted as f32;
            let overshot = (f64::from(nearest) - wanted) * (wanted - x) > 0.0;
            // The neighbouring floats are one away as integers. Zero has none that way.
            let outward = (f64::from(nearest) > x) == nearest.is_sign_positive();
            let neighbour = nearest.to_bits().wrapping_add_signed(if outward { -1 } else { 1 });
            *value = f64::from(if overshot && nearest != 0.0 {
                f32::from_bits(neighbour)
            } else {
                nearest
            });
        });
        point
    }
}
