//! The mathematics that needs neither files nor networks.

pub mod concentration;
pub mod covering;
pub mod curve;
pub mod dual;
pub mod lambda;
pub mod loss;
pub mod magnitude;
pub mod population;
pub mod spectral;
pub mod transport;
