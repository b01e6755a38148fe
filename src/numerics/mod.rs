//! The mathematics that needs neither files nor networks.

pub mod concentration;
