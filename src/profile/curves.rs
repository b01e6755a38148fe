//! From bounds on the margin to bounds on the loss: g(t) = loss(m(t)).

use rayon::prelude::*;
use smallvec::SmallVec;

use super::survey::place;
use super::{Profile, Survey};
use crate::numerics::curve::{Attained, LossCurve, Segment};
use crate::numerics::loss::MarginLoss;
use crate::rounding::{Interval, down, greatest, up};

/// The parts into which a stretch is cut where the loss is not straight.
const PARTS: usize = 8;

/// m(t) ≥ start − rate · t, for t between `from` and `to`.
#[derive(Clone, Copy)]
struct Line {
    from: f64,
    to: f64,
    start: f64,
    rate: f64,
}

impl Line {
    fn at(self, distance: f64) -> f64 {
        down::sub(self.start, up::mul(self.rate, distance))
    }
}

/// Turns profiles into curves for one loss.
pub(crate) struct Tracer<'a> {
    pub loss: &'a dyn MarginLoss,
    bends: Option<Vec<f64>>,
    /// For each label, a bound on the slope of the margin that holds everywhere, or ∞.
    lipschitz: Vec<f64>,
}

impl Survey<'_> {
    /// For each label, a bound on the slope of the margin that holds everywhere, or ∞.
    pub fn lipschitz(&self) -> Vec<f64> {
        let mut lipschitz = vec![self.terms.lipschitz; self.terms.model.classes()];
        if let Some(affine) = &self.affine {
            let mut used = vec![false; lipschitz.len()];
            self.cases.iter().for_each(|case| used[case.profile.label] = true);
            (0..used.len())
                .filter(|&label| used[label])
                .for_each(|label| lipschitz[label] = affine.lipschitz(label));
        }
        if self.terms.side == super::Side::Lower {
            lipschitz.fill(f64::INFINITY);
        }
        lipschitz
    }

    pub(super) fn tracer<'l>(&self, loss: &'l dyn MarginLoss) -> Tracer<'l> {
        let unused = || vec![f64::INFINITY; self.terms.model.classes()];
        Tracer::new(loss, if loss.counts_errors() { unused() } else { self.lipschitz() })
    }

    /// The curve of each example, over changed labels too if `flips` is set.
    pub fn curves(&self, loss: &dyn MarginLoss, flips: bool) -> Vec<LossCurve> {
        self.tracer(loss).curves(self.n(), |place| &self.cases[place].profile, flips)
    }
}

impl<'a> Tracer<'a> {
    pub fn new(loss: &'a dyn MarginLoss, lipschitz: Vec<f64>) -> Self {
        Self { loss, bends: loss.bends(), lipschitz }
    }

    /// The curve of each of `n` examples, over changed labels too if `flips` is set. `profile` gives
    /// the one at a [`place`].
    pub fn curves<'p>(
        &self,
        n: usize,
        profile: impl Fn(usize) -> &'p Profile + Sync,
        flips: bool,
    ) -> Vec<LossCurve> {
        let classes = self.lipschitz.len();
        let curve = |example: usize| {
            let mut curve = self.own(profile(example), flips);
            for branch in (1..classes as u32).filter(|_| flips && !self.loss.saturates()) {
                self.add(&mut curve, profile(place((n, classes), example, branch)), branch);
            }
            curve
        };
        (0..n).into_par_iter().map(curve).collect()
    }

    /// Holds the loss at the example.
    pub fn clean(&self, profile: &Profile) -> Interval {
        if self.loss.counts_errors() {
            return Interval::new(
                (profile.attacked == Some(0.0)).into(),
                profile.certified.is_none().into(),
            );
        }
        Interval::new(self.loss.at(profile.clean.hi).lo, self.loss.at(profile.clean.lo).hi)
    }

    /// The curve under the example's own label. If `flips` is set and every error has the largest
    /// loss, it includes the change of label, which then needs no profile of its own.
    pub fn own(&self, profile: &Profile, flips: bool) -> LossCurve {
        let mut curve = LossCurve { clean: self.clean(profile), ..LossCurve::default() };
        self.add(&mut curve, profile, 0);
        if let Some(maximum) = self.loss.maximum().filter(|_| flips && self.loss.saturates()) {
            curve.above.push(Segment { from: 0.0, to: 0.0, start: maximum, rate: 0.0, branch: 1 });
            // Where the label is proven to win, every other label is an error.
            let proven = profile.certified.is_some();
            curve.below.extend(proven.then_some(Attained {
                distance: 0.0,
                loss: maximum,
                branch: 1,
            }));
        }
        if let Some(steepest) = self.loss.lipschitz() {
            let local = profile.slopes.iter().map(|slope| (slope.radius, slope.constant));
            let slopes = local.chain([(f64::INFINITY, self.lipschitz[profile.label])]);
            curve
                .steepness
                .extend(slopes.map(|(radius, constant)| (radius, up::mul(constant, steepest))));
        }
        curve
    }

    /// Adds what one profile shows to a curve.
    pub fn add(&self, curve: &mut LossCurve, profile: &Profile, branch: u32) {
        let (clean, reach) = (self.clean(profile), profile.reach.0);
        let flat = |from, to, start| Segment { from, to, start, rate: 0.0, branch };
        curve.below.push(Attained { distance: 0.0, loss: clean.lo, branch });
        if branch != 0 {
            curve.above.push(flat(0.0, 0.0, clean.hi));
        }
        if self.loss.counts_errors() {
            curve.below.extend(profile.attacked.map(|distance| Attained {
                distance,
                loss: 1.0,
                branch,
            }));
            let safe = profile.certified.unwrap_or(0.0);
            curve.above.extend((safe < reach).then(|| flat(safe, reach, 1.0)));
            return;
        }
        let attained = |point: &super::Reached| Attained {
            distance: point.distance,
            loss: self.loss.at(point.score).lo,
            branch,
        };
        curve.below.extend(profile.reached.iter().map(attained));

        let floors = profile.floors.iter().map(|floor| {
            let (from, rate) = (floor.from, floor.rate());
            Line { from, to: floor.to, start: down::add(floor.start, down::mul(rate, from)), rate }
        });
        let slopes = profile.slopes.iter().map(|slope| (slope.radius, slope.constant));
        let slopes = slopes.chain([(f64::INFINITY, self.lipschitz[profile.label])]);
        let slopes = slopes.map(|(to, rate)| Line { from: 0.0, to, start: profile.clean.lo, rate });
        let lines: SmallVec<[Line; 8]> =
            floors.chain(slopes).filter(|line| line.rate.is_finite()).collect();
        // Follow the highest line until it ends, another begins, or a flatter one overtakes it.
        // Every line is a bound on its own, so the places of the changes need no care.
        let (mut at, mut successor, curved) = (0.0, None, !self.loss.is_piecewise_linear());
        while at < reach {
            let valid = || lines.iter().copied().filter(|line| line.from <= at && at < line.to);
            let height = |line: &Line| line.start - line.rate * at;
            let highest = || valid().max_by(|a, b| height(a).total_cmp(&height(b)));
            // A loss that is not straight is bounded closely only at the ends of a stretch, so
            // those go wherever the profile was examined.
            let examined = lines
                .iter()
                .map(|line| line.to)
                .chain(profile.reached.iter().map(|point| point.distance));
            let cuts = lines.iter().map(|line| line.from).chain(examined.filter(|_| curved));
            let next_cut = cuts.filter(|&cut| cut > at).fold(reach, f64::min);
            let Some(line) = successor.take().or_else(highest) else {
                return curve.above.push(flat(
                    at,
                    reach,
                    self.loss.maximum().unwrap_or(f64::INFINITY),
                ));
            };
            let mut end = line.to.min(next_cut);
            for other in valid().filter(|other| other.rate < line.rate) {
                let crossing = ((line.start - other.start) / (line.rate - other.rate)).max(at);
                if crossing < end.min(other.to) {
                    (end, successor) = (crossing, Some(other));
                }
            }
            self.add_stretch(&mut curve.above, line, (at, end), branch);
            at = end;
        }
    }

    /// Bounds the loss along one line, piece by piece between the loss's bends.
    fn add_stretch(
        &self,
        above: &mut impl Extend<Segment>,
        line: Line,
        (mut from, end): (f64, f64),
        branch: u32,
    ) {
        // Rounded down, so that a piece on which the loss is flat is seen to be flat.
        let bends = self
            .bends
            .iter()
            .flatten()
            .map(|&bend| down::div(down::sub(line.start, bend), line.rate).next_down());
        for to in bends.filter(|&at| at < end).chain([end]) {
            if to <= from {
                continue;
            }
            let parts = if self.loss.is_piecewise_linear() || to.is_infinite() { 1 } else { PARTS };
            let at = |part: usize| {
                if part == parts {
                    to
                } else if part == 0 {
                    from
                } else {
                    from + (to - from) * part as f64 / parts as f64
                }
            };
            above.extend((0..parts).map(|part| self.segment(line, at(part), at(part + 1), branch)));
            from = to;
        }
    }

    fn segment(&self, line: Line, from: f64, to: f64, branch: u32) -> Segment {
        let flat = |start| Segment { from, to, start, rate: 0.0, branch };
        let (first, last) = (self.loss.at(line.at(from)).hi, self.loss.at(line.at(to)).hi);
        let Some(steepest) = self.loss.lipschitz().filter(|_| first < last) else {
            return flat(greatest(last, first));
        };
        match self.loss.maximum() {
            Some(maximum) if to.is_infinite() => flat(maximum),
            _ if to.is_infinite() || !last.is_finite() => {
                Segment { rate: up::mul(steepest, line.rate), ..flat(first) }
            }
            _ if self.bends.is_none() => flat(last),
            // A convex piece lies below its chord. The slack covers a bend that rounding has left
            // just inside the piece.
            _ => {
                let slack = 8.0 * f64::EPSILON * steepest * (line.start.abs() + line.rate * to);
                let rate = up::div(up::sub(last, first), down::sub(to, from));
                Segment { rate, ..flat(up::add(first, slack)) }
            }
        }
    }
}
