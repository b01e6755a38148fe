//! What a relaxation proves: a plane below each class's margin, and the radii that follow from it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Floor;
use super::backward::better;
use crate::margin::Score;
use crate::rounding::{down, up};
use crate::threat::{MAX_RADIUS, Neighbourhood};

/// Below the margin over one class: v_y − v_class ≥ at_centre + weights · δ − drift · ‖δ‖.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub class: usize,
    pub weights: Arc<[f64]>,
    pub at_centre: f64,
    /// Covers any error in `weights` that `at_centre` does not.
    pub drift: f64,
    /// A second bound, which holds on the whole ball.
    pub at_least: f64,
}

/// `start − rate · t`.
#[derive(Clone, Copy, PartialEq)]
struct Falling {
    start: f64,
    rate: f64,
}

impl Falling {
    fn at(self, distance: f64) -> f64 {
        better(f64::NEG_INFINITY, down::sub(self.start, up::mul(self.rate, distance)))
    }

    /// A distance up to which the line is positive, or zero.
    fn root(self) -> f64 {
        let root = down::div(self.start, self.rate).next_down();
        if root > 0.0 && self.at(root) > 0.0 { root } else { better(0.0, root * (1.0 - 1e-12)) }
    }
}

impl Plane {
    /// At most the plane's minimum within `distance`.
    pub fn lowest(&self, near: &Neighbourhood, distance: f64) -> f64 {
        self.tangent(near, distance).at(distance)
    }

    /// A line below the plane's minimum over each distance, which touches it at `distance`.
    fn sloping(&self, near: &Neighbourhood, distance: f64) -> Falling {
        let descent = near.descent(&self.weights, distance);
        Falling {
            start: better(f64::NEG_INFINITY, down::sub(self.at_centre, descent.offset)),
            rate: up::add(descent.rate, self.drift),
        }
    }

    /// `line`, or the second bound if that is higher at `distance`.
    fn or_level(&self, line: Falling, distance: f64) -> Falling {
        if self.at_least > line.at(distance) {
            Falling { start: self.at_least, rate: 0.0 }
        } else {
            line
        }
    }

    fn tangent(&self, near: &Neighbourhood, distance: f64) -> Falling {
        self.or_level(self.sloping(near, distance), distance)
    }
}

/// A plane for each wrong class, valid within `radius` of one example.
#[derive(Clone, Debug)]
pub(crate) struct Planes {
    pub radius: f64,
    pub planes: Vec<Plane>,
}

impl Planes {
    /// Lines that hold from the first distance to the second: one that is best at the second, and
    /// one from the planes alone, which may start higher. The score is concave in the classes'
    /// lines, so it lies above its own chord.
    pub fn floors(
        &self,
        near: &Neighbourhood,
        (from, to): (f64, f64),
        score: Score,
    ) -> SmallVec<[Floor; 2]> {
        let sloping: SmallVec<[_; 16]> =
            self.planes.iter().map(|plane| plane.sloping(near, to)).collect();
        let best: SmallVec<[_; 16]> = self
            .planes
            .iter()
            .zip(&sloping)
            .map(|(plane, &line)| plane.or_level(line, to))
            .collect();
        let chord = |lines: &[Falling]| {
            let at = |distance| score.of(lines.iter().map(|line| line.at(distance).into())).lo;
            let floor = Floor { from, to, start: at(from), end: at(to) };
            (to <= self.radius && floor.start.is_finite() && floor.end.is_finite()).then_some(floor)
        };
        chord(&best)
            .into_iter()
            .chain((best != sloping).then(|| chord(&sloping)).flatten())
            .collect()
    }

    /// The planes that fall to `level` within `distance`, the lowest first.
    pub fn open(&self, near: &Neighbourhood, distance: f64, level: f64) -> Vec<&Plane> {
        let lowest = self.planes.iter().map(|plane| (plane.lowest(near, distance), plane));
        let mut open: Vec<_> = lowest.filter(|(margin, _)| *margin <= level).collect();
        open.sort_by(|a, b| a.0.total_cmp(&b.0));
        open.into_iter().map(|(_, plane)| plane).collect()
    }

    /// For planes that hold at every radius: the distance at which the first of them falls to
    /// `level`, from below. It looks nearby first, where the domain seldom gets in the way.
    pub fn distance_to(&self, near: &Neighbourhood, level: f64) -> f64 {
        let free =
            |plane: &Plane| (plane.at_centre - level) / near.norm().dual().of(&plane.weights);
        let nearby =
            (1.5 * self.planes.iter().map(free).fold(MAX_RADIUS, f64::min)).clamp(0.0, MAX_RADIUS);
        let root = self.root(near, level, nearby);
        if root < nearby { root } else { self.root(near, level, MAX_RADIUS) }
    }

    /// A distance, at most `limit`, within which every plane stays above `level`, or zero. It
    /// says something about the model only up to the planes' own radius.
    pub fn root(&self, near: &Neighbourhood, level: f64, limit: f64) -> f64 {
        let mut radius = limit;
        for plane in &self.planes {
            if radius == 0.0 {
                break;
            }
            let tangent = |distance| {
                let line = plane.tangent(near, distance);
                Falling { start: down::sub(line.start, level), ..line }
            };
            let line = tangent(radius);
            if line.at(radius) > 0.0 {
                continue;
            }
            // Newton's method. The minimum is convex in the distance, so each tangent's root is
            // certified, and the roots rise to the true one.
            let mut root = line.root();
            for _ in 0..if plane.at_centre > level { 20 } else { 0 } {
                let next = tangent(root).root();
                let settled = next <= root * (1.0 + 1e-9);
                root = root.max(next);
                if settled {
                    break;
                }
            }
            radius = radius.min(root);
        }
        radius
    }
}
