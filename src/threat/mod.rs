//! What the adversary may do: a norm that measures its steps, and a domain that it cannot leave.

mod domain;
mod neighbourhood;
mod norm;

pub use domain::Domain;
pub use neighbourhood::{Descent, Neighbourhood};
pub use norm::Norm;

/// The largest radius accepted, in the units of the data.
pub const MAX_RADIUS: f64 = 1e30;
