//! One number that says how well a point is classified, from its gaps v_y − v_j to the wrong classes.

use serde::{Deserialize, Serialize};

use crate::rounding::Interval;

/// Holds v_label − v_class for each wrong class, in order.
pub(crate) type Gaps = smallvec::SmallVec<[Interval; 1]>;

/// The wrong class with the smallest gap.
pub(crate) fn nearest_rival(gaps: &[Interval], label: usize) -> usize {
    let nearest = (0..gaps.len()).min_by(|&a, &b| gaps[a].hi.total_cmp(&gaps[b].hi));
    nearest.map_or(0, |index| index + usize::from(index >= label))
}

/// How the gaps are combined. Both ways rise with each gap and are concave.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Score {
    /// The smallest gap. A point is an error unless this is positive.
    Margin,
    /// s = −ln Σ exp(−gap), for which the cross-entropy is exactly ln(1 + e⁻ˢ).
    SoftMargin,
}

impl Score {
    /// Holds the score of any gaps in these ranges.
    pub fn of(self, gaps: impl Iterator<Item = Interval> + Clone) -> Interval {
        let margin = gaps.clone().fold(Interval::exact(f64::INFINITY), Interval::min);
        if self == Self::Margin || gaps.clone().count() == 1 {
            return margin;
        }
        let soft = |least: f64, end: fn(Interval) -> f64| {
            let terms = gaps.clone().map(|gap| (Interval::exact(least) - end(gap)).exp());
            Interval::exact(least) - terms.sum::<Interval>().ln()
        };
        Interval::new(soft(margin.lo, |gap| gap.lo).lo, soft(margin.hi, |gap| gap.hi).hi)
    }
}
