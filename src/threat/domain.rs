//! The convex set in which examples and their perturbations lie.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Norm;
use crate::error::{Result, refuse};
use crate::kernel::vectorised;
use crate::rounding::{HUGE, Interval};

/// How far outside the domain, relative to its scale, rounding may have put an example.
const ROUNDING_SLACK: f64 = 1e-6;

/// The set that the adversary cannot leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Domain {
    /// All of space.
    None,
    /// The same range for every feature.
    Box {
        /// The smallest value.
        lo: f64,
        /// The largest value.
        hi: f64,
    },
    /// A range for each feature.
    FeatureBox {
        /// The smallest values.
        lo: Vec<f64>,
        /// The largest values.
        hi: Vec<f64>,
    },
    /// The ℓ2 ball around the origin.
    Ball {
        /// Its radius.
        radius: f64,
    },
}

impl Domain {
    /// The box of images whose pixels run from 0 to 1.
    pub const UNIT_BOX: Self = Self::Box { lo: 0.0, hi: 1.0 };

    /// The range of one feature. ±[`HUGE`] stands for no limit.
    #[inline]
    pub(crate) fn range(&self, feature: usize) -> Interval {
        match self {
            Self::None | Self::Ball { .. } => Interval::new(-HUGE, HUGE),
            Self::Box { lo, hi } => Interval::new(*lo, *hi),
            Self::FeatureBox { lo, hi } => Interval::new(lo[feature], hi[feature]),
        }
    }

    /// Calls `visit` with each item and its feature's range, in a loop that vectorises.
    #[inline(always)]
    pub(crate) fn for_each<T>(
        &self,
        items: impl Iterator<Item = T>,
        mut visit: impl FnMut(T, Interval),
    ) {
        vectorised(
            #[inline(always)]
            || match self {
                Self::FeatureBox { lo, hi } => {
                    for (item, (&lo, &hi)) in items.zip(lo.iter().zip(hi)) {
                        visit(item, Interval::new(lo, hi));
                    }
                }
                _ => {
                    let range = self.range(0);
                    for item in items {
                        visit(item, range);
                    }
                }
            },
        );
    }

    /// At least the largest ℓ2 norm of a point of the domain, if it is bounded.
    pub fn euclidean_radius(&self, features: usize) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Ball { radius } => Some(*radius),
            _ => {
                let corner: Vec<_> = (0..features).map(|i| self.range(i).magnitude()).collect();
                Some(Norm::L2.above(&corner))
            }
        }
    }

    /// Checks that this is a set, and one for examples of this size.
    pub(crate) fn validate(&self, features: usize) -> Result<()> {
        match self {
            Self::Ball { radius } if !(*radius > 0.0 && *radius < HUGE) => {
                refuse!("the domain's radius must be positive and finite, not {radius}")
            }
            Self::FeatureBox { lo, hi } if lo.len() != features || hi.len() != features => {
                refuse!("the domain has {} features, but the model takes {features}", lo.len())
            }
            _ => {}
        }
        for feature in 0..features {
            let Interval { lo, hi } = self.range(feature);
            if !(-HUGE <= lo && lo <= hi && hi <= HUGE) {
                refuse!(
                    "the domain of feature {feature} runs from {lo} to {hi}, which is not a finite range"
                );
            }
        }
        Ok(())
    }

    /// Checks that `x` lies in the domain, up to rounding.
    pub(crate) fn admit(&self, x: &[f32]) -> Result<()> {
        if let Self::Ball { radius } = self {
            let length = x.iter().map(|&v| f64::from(v).powi(2)).sum::<f64>().sqrt();
            if length > radius * (1.0 + ROUNDING_SLACK) {
                refuse!("its norm is {length}, outside the domain ({self})");
            }
        } else if *self != Self::None {
            for (feature, &value) in x.iter().enumerate() {
                let range = self.range(feature);
                let outside = (range.lo - f64::from(value)).max(f64::from(value) - range.hi);
                if outside > ROUNDING_SLACK * range.magnitude() {
                    let Interval { lo, hi } = range;
                    refuse!("feature {feature} is {value}, outside the domain [{lo}, {hi}]");
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => write!(f, "unbounded"),
            Self::Box { lo, hi } => write!(f, "the box [{lo}, {hi}]"),
            Self::FeatureBox { .. } => write!(f, "a box for each feature"),
            Self::Ball { radius } => write!(f, "the ℓ2 ball of radius {radius}"),
        }
    }
}
