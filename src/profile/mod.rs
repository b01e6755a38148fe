//! Margin profiles, and the schedulers that spend effort on what is still open.
//!
//! The profile m(t) of an example is its smallest margin within distance t. Witnesses bound it
//! from above and certificates from below, and every risk is a small function of those bounds.

mod curves;
mod effort;
mod narrowing;
mod pointwise;
mod probe;
mod radii;
mod refine;
mod steepness;
mod survey;

use serde::{Deserialize, Serialize};

pub(crate) use curves::Tracer;
pub use effort::{Effort, Side};
pub(crate) use narrowing::Round;
pub(crate) use steepness::Steepest;
pub(crate) use survey::{Case, Keep, Survey, Terms};

use crate::bracket::Upper;
pub use crate::certify::Floor;
pub use crate::clock::Progress;
use crate::error::{Error, Result, refuse};
use crate::rounding::Interval;

/// What is known about one example at one radius.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No point within the radius is an error.
    Certified,
    /// A witness within the radius is an error. The example itself may be that witness.
    Attacked,
    /// Neither is known.
    Undecided,
}

/// A witness's numbers: the profile is at most `score` from `distance` on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Reached {
    /// At least the witness's distance from the example.
    pub distance: f64,
    /// At least its score.
    pub score: f64,
}

impl From<[f64; 2]> for Reached {
    fn from([distance, score]: [f64; 2]) -> Self {
        Self { distance, score }
    }
}

impl From<Reached> for [f64; 2] {
    fn from(reached: Reached) -> Self {
        [reached.distance, reached.score]
    }
}

/// A local Lipschitz bound: m(t) ≥ m(0) − `constant` · t for all t up to `radius`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slope {
    /// The distance up to which it holds.
    pub radius: f64,
    /// The bound.
    pub constant: f64,
}

/// A branch and bound that was tried. Later searches use it to plan, and no claim rests on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The radius that it was to certify.
    pub radius: f64,
    /// The work that it took, or if it failed, a guess at the work that it needs.
    pub needs: f64,
}

/// Bounds on the margin profile of one example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The example's row in its file, from 0.
    pub row: usize,
    /// Its class.
    pub label: usize,
    /// Holds m(0). It spans all finite numbers if the model overflows there.
    pub clean: Interval,
    /// No point within this distance is an error.
    pub certified: Option<f64>,
    /// A witness within this distance is an error.
    pub attacked: Option<f64>,
    /// Lines below the profile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub floors: Vec<Floor>,
    /// Points above the profile, besides the example itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<Reached>,
    /// Bounds on its slope at the example.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slopes: Vec<Slope>,
    /// The last search that succeeded, and those that failed at radii still open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// No point of the domain is farther than this.
    pub reach: Upper,
}

impl Profile {
    fn unknown(row: usize, label: usize) -> Self {
        let (clean, reach) = (Interval::new(f64::MIN, f64::MAX), Upper(f64::INFINITY));
        Self {
            row,
            label,
            clean,
            certified: None,
            attacked: None,
            floors: vec![],
            reached: vec![],
            slopes: vec![],
            attempts: vec![],
            reach,
        }
    }

    /// What is known at `radius`.
    pub fn verdict(&self, radius: f64) -> Verdict {
        match (self.attacked, self.certified) {
            (Some(distance), _) if distance <= radius => Verdict::Attacked,
            (_, Some(certified)) if radius <= certified => Verdict::Certified,
            _ => Verdict::Undecided,
        }
    }

    /// Holds m(`radius`). The lower end is −∞ where no certificate reaches that far.
    pub fn margin(&self, radius: f64) -> Interval {
        let reached = self.reached.iter().filter(|reached| reached.distance <= radius);
        let known = if radius == 0.0 { self.clean.lo } else { f64::NEG_INFINITY };
        Interval::new(
            self.floors.iter().map(|floor| floor.at(radius)).fold(known, f64::max),
            reached.map(|reached| reached.score).fold(self.clean.hi, f64::min),
        )
    }

    fn add_floor(&mut self, new: Floor) {
        self.floors.retain(|old| !new.covers(old));
        if !self.floors.iter().any(|old| old.covers(&new)) {
            self.floors.push(new);
        }
    }

    /// The same check as [`check`](Self::check), for a profile that came from a file.
    pub(crate) fn check_stored(&self) -> Result<()> {
        if self.check().is_err() {
            refuse!("the profile of row {} contradicts itself", self.row);
        }
        Ok(())
    }

    /// Stops the run if a certificate and a witness contradict each other.
    pub(crate) fn check(&self) -> Result<()> {
        let crossed = self.certified.zip(self.attacked).is_some_and(|(safe, error)| safe >= error);
        let mut distances = self.reached.iter().map(|reached| reached.distance).chain([0.0]);
        if crossed || distances.any(|distance| self.margin(distance).lo > self.margin(distance).hi)
        {
            return Err(Error::Internal(format!(
                "row {} is both certified and attacked: {self:?}",
                self.row
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_both_certified_and_attacked_stops_the_run() {
        let sound = Profile {
            clean: 1.0.into(),
            certified: Some(0.1),
            attacked: Some(0.2),
            floors: vec![[0.0, 0.3, 1.0, -2.0].into()],
            reached: vec![[0.2, -0.5].into()],
            ..Profile::unknown(7, 0)
        };
        assert!(sound.check().is_ok());
        let crossed_radii = Profile { certified: Some(0.2), ..sound.clone() };
        let crossed_margins = Profile { reached: vec![[0.2, -1.5].into()], ..sound };
        for profile in [crossed_radii, crossed_margins] {
            assert!(
                matches!(profile.check(), Err(Error::Internal(cause)) if cause.contains("row 7"))
            );
        }
    }
}
