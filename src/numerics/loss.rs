//! Losses that fall as the margin grows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::margin::Score;
use crate::rounding::{Interval, up};

/// A loss that is never negative and never rises with the margin.
///
/// Only [`at`](Self::at) and [`maximum`](Self::maximum) are required. The other methods state
/// facts that make upper ends tighter, and those ends are sound only if the facts are true.
pub trait MarginLoss: Sync + fmt::Display {
    /// Holds the loss at this margin.
    fn at(&self, margin: f64) -> Interval;

    /// At least the loss at every margin, if it is bounded.
    fn maximum(&self) -> Option<f64>;

    /// At least its steepest slope, if it has one.
    fn lipschitz(&self) -> Option<f64> {
        None
    }

    /// Margins, in falling order, that cut the loss into convex pieces.
    fn bends(&self) -> Option<Vec<f64>> {
        None
    }

    /// Whether those pieces are straight.
    fn is_piecewise_linear(&self) -> bool {
        false
    }

    /// The number that stands for the margin.
    fn score(&self) -> Score {
        Score::Margin
    }

    /// Whether this is the 0-1 loss, whose witnesses must also be errors in `f32`.
    fn counts_errors(&self) -> bool {
        false
    }

    /// Whether every error has the largest loss, so that nothing is gained by going further.
    fn saturates(&self) -> bool {
        self.maximum().is_some_and(|maximum| self.at(0.0).lo >= maximum)
    }
}

/// The losses of the two papers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// 1 unless the margin is positive.
    ZeroOne,
    /// 1 − margin / γ, cut to [0, 1].
    Ramp {
        /// The margin from which the loss is zero.
        gamma: f64,
    },
    /// 1 − margin, cut at 0.
    Hinge,
    /// Minus the logarithm of the label's softmax probability.
    CrossEntropy,
}

impl MarginLoss for Loss {
    fn at(&self, margin: f64) -> Interval {
        let (zero, one) = (Interval::exact(0.0), Interval::exact(1.0));
        match *self {
            Self::ZeroOne | Self::Ramp { .. } if margin <= 0.0 => one,
            Self::ZeroOne => zero,
            Self::Ramp { gamma } if margin >= gamma => zero,
            Self::Ramp { gamma } => ((one * gamma - margin) / gamma).min(one),
            Self::Hinge => (one - margin).max(zero),
            // ln(1 + e⁻ᵐ) = max(−m, 0) + ln(1 + e^−|m|), which cannot overflow.
            Self::CrossEntropy => {
                Interval::exact(-margin.abs()).exp().through(libm::log1p).max(zero)
                    + (-margin).max(0.0)
            }
        }
    }

    fn maximum(&self) -> Option<f64> {
        matches!(self, Self::ZeroOne | Self::Ramp { .. }).then_some(1.0)
    }

    fn lipschitz(&self) -> Option<f64> {
        match *self {
            Self::ZeroOne => None,
            Self::Ramp { gamma } => Some(up::div(1.0, gamma)),
            Self::Hinge | Self::CrossEntropy => Some(1.0),
        }
    }

    fn bends(&self) -> Option<Vec<f64>> {
        match *self {
            Self::ZeroOne => None,
            Self::Ramp { gamma } => Some(vec![gamma, 0.0]),
            Self::Hinge => Some(vec![1.0]),
            Self::CrossEntropy => Some(vec![]),
        }
    }

    fn is_piecewise_linear(&self) -> bool {
        matches!(self, Self::Ramp { .. } | Self::Hinge)
    }

    fn score(&self) -> Score {
        if *self == Self::CrossEntropy { Score::SoftMargin } else { Score::Margin }
    }

    fn counts_errors(&self) -> bool {
        *self == Self::ZeroOne
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::ZeroOne => "zero-one",
            Self::Ramp { .. } => "ramp",
            Self::Hinge => "hinge",
            Self::CrossEntropy => "cross-entropy",
        })
    }
}
