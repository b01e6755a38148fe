//! What the adversary may do: a norm that measures its steps, and a domain that it cannot leave.

mod domain;
mod neighbourhood;
mod norm;
mod steepest;

pub use domain::Domain;
pub use neighbourhood::Neighbourhood;
pub use norm::Norm;
pub use steepest::Descent;

use crate::error::{Result, refuse};

/// The largest radius accepted, in the units of the data.
pub const MAX_RADIUS: f64 = 1e30;

/// Checks the order p of a Wasserstein distance.
pub(crate) fn check_order(order: f64) -> Result<()> {
    if !(1.0..=f64::INFINITY).contains(&order) {
        refuse!("the order must be from 1 to inf, not {order}");
    }
    Ok(())
}

/// Checks the cost of changing a label.
pub(crate) fn check_label_cost(cost: Option<f64>) -> Result<()> {
    match cost {
        Some(cost) if !(0.0..=MAX_RADIUS).contains(&cost) => {
            refuse!("the label cost must be from 0 to {MAX_RADIUS:e}, not {cost}")
        }
        _ => Ok(()),
    }
}
