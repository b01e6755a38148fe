//! The set that the features range over, and the features' part of the dual.
//!
//! That part is the minimum over the set of Σ cᵢtᵢ − Σ kᵢ|tᵢ − mᵢ|. The reference point m is ours
//! to choose, and each kind of set has a best one in closed form.

use super::lanes::{LANES, Lanes, Number, Twin};
use super::problem::Form;
use crate::kernel::vectorised;
use crate::rounding::{Interval, TINY, gamma, up};
use crate::threat::{Neighbourhood, Norm};

/// Feature i is `origin + stretch · tᵢ`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub origin: f64,
    pub stretch: f64,
    /// Holds tᵢ.
    range: Interval,
}

/// The ball around one example, cut to a box. A domain that is a ball counts as its box, except
/// under ℓ1.
pub(super) struct Region<'a> {
    near: &'a Neighbourhood<'a>,
    radius: f64,
    pub axes: Vec<Axis>,
}

/// What a sphere's part of the dual carries from one call to the next.
#[derive(Clone, Copy)]
pub(super) struct Sphere<T> {
    /// The multiplier ν of ‖t‖² ≤ 1.
    pub price: Lanes<T>,
    /// At least the norm of Σ ±γ·(a row's weights) for any signs, where that is known otherwise.
    pub coupled: Lanes<T>,
    /// 1 in the lanes where `coupled` was the better bound.
    pub used: Lanes<T>,
}

impl<T: Number> Default for Sphere<T> {
    fn default() -> Self {
        Self { price: 1.0.into(), coupled: f64::INFINITY.into(), used: 0.0.into() }
    }
}

impl<'a> Region<'a> {
    pub fn new(near: &'a Neighbourhood<'a>, radius: f64) -> Self {
        let axes = near.ranges(radius).zip(near.centre()).map(|(range, &x)| {
            let whole = Interval::new(-1.0, 1.0);
            if near.norm() == Norm::Linf {
                let origin = range.middle();
                return Axis { origin, stretch: (range - origin).magnitude(), range: whole };
            }
            let range = ((range - x) / radius).max(whole.lo.into()).min(whole.hi.into());
            Axis { origin: x, stretch: radius, range }
        });
        Self { near, radius, axes: axes.collect() }
    }

    pub fn features(&self) -> usize {
        self.axes.len()
    }

    pub fn is_sphere(&self) -> bool {
        self.near.norm() == Norm::L2
    }

    /// Whether bounds on the distance from a reference point are of any use here.
    pub fn takes_cuts(&self) -> bool {
        self.near.norm() != Norm::L1
    }

    /// About the nanoseconds that [`respond`](Self::respond) takes for each feature.
    pub fn cost(&self) -> f64 {
        match self.near.norm() {
            Norm::Linf => 10.0,
            Norm::L2 => 25.0,
            Norm::L1 => 200.0,
        }
    }

    /// Roughly how far a form moves from its centre.
    pub fn spread(&self, form: &Form) -> f64 {
        let (features, hidden) = form.split(self.features());
        self.near.norm().dual().of(features) + Norm::L1.of(hidden)
    }

    /// The variables of a point of the region at which `weights · t` is lowest.
    pub fn lowest_point(&self, weights: &[f64]) -> Vec<f64> {
        let mut step: Vec<_> = weights
            .iter()
            .zip(&self.axes)
            .map(|(weight, axis)| weight / axis.stretch.max(TINY))
            .collect();
        self.near.steepest(&step.clone(), self.radius, &mut step);
        let axes = self.axes.iter().zip(self.near.centre()).zip(step);
        axes.map(|((axis, x), step)| (x - axis.origin + step) / axis.stretch.max(TINY)).collect()
    }

    /// The step from the example to the point with these variables.
    pub fn step(&self, t: &[f64]) -> Vec<f64> {
        let axes = self.axes.iter().zip(self.near.centre());
        axes.zip(t).map(|((axis, x), t)| axis.origin - x + axis.stretch * t).collect()
    }

    /// Replaces each feature's (c, k) by its reference m, and by how far it is expected to stray
    /// from that. Returns the features' part of the dual. In `f64` it errs by no more than the
    /// rounding of a sum of the terms |c| + k.
    pub fn respond<T: Number>(
        &self,
        features: &[usize],
        sums: &mut [Twin<T>],
        sphere: &mut Sphere<T>,
    ) -> Lanes<T> {
        match self.near.norm() {
            Norm::Linf => vectorised(
                #[inline(always)]
                || respond_in_box(features, sums),
            ),
            Norm::L2 => vectorised(
                #[inline(always)]
                || self.respond_in_sphere(features, sums, sphere),
            ),
            Norm::L1 => self.respond_lane_by_lane(features, sums),
        }
    }

    /// Where a feature is on average, given its reference and how far it strays. In a box, one that
    /// strays is as often at one end as at the other.
    #[inline(always)]
    pub fn mean(&self, [reference, stray]: Twin<f32>) -> Lanes<f32> {
        if self.near.norm() == Norm::Linf { reference - reference * stray } else { reference }
    }

    /// With ν > 0, m the point of the box nearest to −c/ν, and g = c + νm, every t of the box has
    /// gᵢtᵢ = gᵢmᵢ + |gᵢ||tᵢ − mᵢ|. What is left of k has a norm K, and K‖t − m‖ is at most
    /// ν‖t − m‖²/2 + K²/2ν. So the minimum is at least c·m + ν(‖m‖² − 1)/2 − K²/2ν.
    #[inline(always)]
    fn respond_in_sphere<T: Number>(
        &self,
        features: &[usize],
        sums: &mut [Twin<T>],
        sphere: &mut Sphere<T>,
    ) -> Lanes<T> {
        let zero = Lanes::<T>::all(0.0);
        let (mut next, mut value) = (sphere.price, zero);
        for _ in 0..if size_of::<T>() == 8 { 5 } else { 3 } {
            let price = next.clamp(1e-12, 1e12);
            let (mut along, mut length, mut rest) = (zero, zero, zero);
            for &feature in features {
                let (m, left) = self.nearest(feature, sums[feature], price);
                along += sums[feature][0] * m;
                length += m * m;
                rest += left * left;
            }
            let coupled = sphere.coupled * sphere.coupled;
            (sphere.price, sphere.used) = (price, (rest - coupled).pick(1.0, 0.0));
            let rest = coupled.min(rest) / price;
            let size = price * (length + 1.0) + rest;
            value =
                along + (price * (length - 1.0) - rest) * 0.5 - size * gamma(2 * features.len());
            next = price * (length + rest / price).sqrt();
        }
        let stray = sphere.used.pick(0.0, Lanes::all(1.0) / sphere.price);
        for &feature in features {
            let (m, left) = self.nearest(feature, sums[feature], sphere.price);
            sums[feature] = [m, left * stray];
        }
        value
    }

    /// One feature's m in a sphere, and what is left of its k.
    #[inline(always)]
    fn nearest<T: Number>(
        &self,
        feature: usize,
        [c, k]: Twin<T>,
        price: Lanes<T>,
    ) -> (Lanes<T>, Lanes<T>) {
        let range = self.axes[feature].range;
        let m = (-c / price).clamp(range.lo, range.hi);
        (m, (k - (c + price * m).abs()).max(0.0))
    }

    /// Any set, through its own bound on a linear function, and |t − m| ≤ 2.
    fn respond_lane_by_lane<T: Number>(
        &self,
        features: &[usize],
        sums: &mut [Twin<T>],
    ) -> Lanes<T> {
        let (mut weights, mut step) = (vec![0.0; self.features()], vec![0.0; self.features()]);
        let mut value = features.iter().fold(Lanes::all(0.0), |sum, &i| sum - sums[i][1] * 2.0);
        for lane in 0..LANES {
            features.iter().for_each(|&i| weights[i] = sums[i][0].0[lane].into());
            if size_of::<T>() == 8 {
                let descent = self.near.descent(&weights, self.radius);
                let fall = up::add(up::div(descent.offset, self.radius), descent.rate);
                value.0[lane] = value.0[lane] - T::nearest(fall + TINY);
            } else {
                self.near.steepest(&weights, self.radius, &mut step);
            }
            for &i in features {
                sums[i][0].0[lane] = T::nearest((step[i] / self.radius).clamp(-1.0, 1.0));
            }
        }
        value
    }
}

/// On [−1, 1], |t − m| is at most its chord 1 − m·t, which leaves a linear function.
#[inline(always)]
fn respond_in_box<T: Number>(features: &[usize], sums: &mut [Twin<T>]) -> Lanes<T> {
    let mut value = Lanes::all(0.0);
    for &feature in features {
        let [c, k] = sums[feature];
        let m = (-c / (k + 1e-30)).clamp(-1.0, 1.0);
        value = value - k - (c + k * m).abs();
        sums[feature] = [m, (k - c.abs()).pick(1.0, 0.0)];
    }
    value
}
