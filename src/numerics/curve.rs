//! What is known about g(t), the worst loss within distance t of one example.

use smallvec::SmallVec;

use crate::rounding::{Interval, down, greatest, up};

/// On `[from, to]`, g(t) ≤ `start + rate · (t − from)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    /// Where it begins.
    pub from: f64,
    /// Where it ends, which may be ∞.
    pub to: f64,
    /// The bound at `from`.
    pub start: f64,
    /// Its slope, which is not negative.
    pub rate: f64,
    /// 0 for the example's own label. Each other number stands for a changed label.
    pub branch: u32,
}

impl Segment {
    /// At least the bound at `distance`.
    pub fn at(&self, distance: f64) -> f64 {
        up::add(self.start, up::mul(self.rate, up::sub(distance, self.from)))
    }
}

/// A point within `distance` whose loss is at least `loss`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attained {
    /// At least its distance from the example.
    pub distance: f64,
    /// At most its loss.
    pub loss: f64,
    /// As in [`Segment::branch`].
    pub branch: u32,
}

/// Bounds on one example's g(t), under its own label and under any that it may be given.
#[derive(Clone, Debug, Default)]
pub struct LossCurve {
    /// Holds g(0).
    pub clean: Interval,
    /// Every point of the domain has its loss bounded by a segment that covers its distance.
    pub above: SmallVec<[Segment; 2]>,
    /// Witnesses. The first is the example itself.
    pub below: SmallVec<[Attained; 2]>,
    /// Pairs (T, L) with g(t) − g(0) ≤ L·t for all t ≤ T, under the example's own label.
    pub steepness: SmallVec<[(f64, f64); 1]>,
}

impl LossCurve {
    /// The curve of an example in a finite space, from the distance, loss and branch of each point.
    pub fn of_points(clean: f64, points: impl IntoIterator<Item = Attained>) -> Self {
        let itself = Attained { distance: 0.0, loss: clean, branch: 0 };
        let below: SmallVec<_> = [itself].into_iter().chain(points).collect();
        let segment = |&Attained { distance, loss, branch }| Segment {
            from: distance,
            to: distance,
            start: loss,
            rate: 0.0,
            branch,
        };
        Self {
            clean: clean.into(),
            above: below.iter().map(segment).collect(),
            below,
            steepness: SmallVec::new(),
        }
    }

    /// Holds g(`radius`), over changed labels too if `flips` is set.
    pub fn at(&self, radius: f64, flips: bool) -> Interval {
        let allowed = |branch: u32| flips || branch == 0;
        let attained =
            self.below.iter().filter(|point| point.distance <= radius && allowed(point.branch));
        // A segment that starts at the radius adds nothing where an earlier one reaches it.
        let reached = |segment: &Segment| {
            segment.from < radius || (segment.from == radius && segment.to == radius)
        };
        let segments =
            self.above.iter().filter(|segment| reached(segment) && allowed(segment.branch));
        Interval::new(
            attained.map(|point| point.loss).fold(self.clean.lo, f64::max),
            segments
                .map(|segment| segment.at(segment.to.min(radius)))
                .fold(self.clean.hi, greatest),
        )
    }
}

/// Holds the mean of numbers that are not negative, each in its range.
pub fn mean(ranges: impl Iterator<Item = Interval>) -> Interval {
    let (count, sum) =
        ranges.fold((0.0, Interval::exact(0.0)), |(n, sum), range| (n + 1.0, sum + range));
    Interval::new(down::div(sum.lo, count), up::div(sum.hi, count))
}
