//! When to stop: at a deadline, or when the user asks.

use std::time::{Duration, Instant};

use crate::bracket::Bracket;
use crate::error::{Error, Result};

/// Hears how a run is getting on, and may end it early. Several threads call it.
pub trait Progress: Sync {
    /// A stage of `total` steps begins.
    fn begin(&self, stage: &str, total: usize);
    /// Some steps of the present stage are done.
    fn advance(&self, steps: usize);
    /// In a run with a budget: the bracket on the named risk, at the largest radius, has narrowed.
    fn narrowed(&self, _seconds: f64, _risk: &str, _bracket: Bracket) {}
    /// Whether to stop. The run then ends soon, with a report that is valid but wider. A distance
    /// ends with an error.
    fn interrupted(&self) -> bool {
        false
    }
}

/// Silence.
impl Progress for () {
    fn begin(&self, _: &str, _: usize) {}
    fn advance(&self, _: usize) {}
}

/// Tells long work when to end. Work that ends early keeps what it has proven, and no more.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    pub progress: &'a dyn Progress,
    pub deadline: Option<Instant>,
}

impl Clock<'_> {
    pub const ENDLESS: Clock<'static> = Clock { progress: &(), deadline: None };

    pub fn expired(&self) -> bool {
        self.progress.interrupted() || self.left().is_some_and(|left| left.is_zero())
    }

    /// For work that has nothing to show unless it finishes.
    pub fn go_on(&self) -> Result<()> {
        if self.expired() { Err(Error::Stopped("the run was interrupted".into())) } else { Ok(()) }
    }

    pub fn left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// A clock with this share of the time that is left.
    pub fn share(&self, share: f64) -> Self {
        Self { deadline: self.left().map(|left| Instant::now() + left.mul_f64(share)), ..*self }
    }
}
