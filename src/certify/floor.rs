//! A certificate in the form that a margin profile stores.

use serde::{Deserialize, Serialize};

use crate::rounding::{down, greatest, up};

/// Between two distances, the margin profile is at least the line from `start` to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 4]", into = "[f64; 4]")]
pub struct Floor {
    /// The distance from which the line holds.
    pub from: f64,
    /// The distance up to which it holds.
    pub to: f64,
    /// Its value at `from`.
    pub start: f64,
    /// Its value at `to`.
    pub end: f64,
}

impl Floor {
    /// At least how fast the line falls, and never negative.
    pub fn rate(&self) -> f64 {
        greatest(up::div(up::sub(self.start, self.end), down::sub(self.to, self.from)), 0.0)
    }

    /// At most the line's value at `distance`, or −∞ where it does not hold.
    pub fn at(&self, distance: f64) -> f64 {
        match distance {
            _ if distance == self.to => self.end,
            _ if !(self.from..self.to).contains(&distance) => f64::NEG_INFINITY,
            _ => down::sub(self.start, up::mul(self.rate(), up::sub(distance, self.from))),
        }
    }

    /// Whether `other` says nothing that this does not.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.at(other.from) >= other.start && self.at(other.to) >= other.end
    }
}

impl From<[f64; 4]> for Floor {
    fn from([from, to, start, end]: [f64; 4]) -> Self {
        Self { from, to, start, end }
    }
}

impl From<Floor> for [f64; 4] {
    fn from(floor: Floor) -> Self {
        [floor.from, floor.to, floor.start, floor.end]
    }
}
