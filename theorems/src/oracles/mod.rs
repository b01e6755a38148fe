//! The independent side of each check. Nothing here calls riskbound's mathematics.

pub mod classes;
pub mod enumeration;
pub mod guarantee;
pub mod losses;
pub mod norms;
pub mod programs;
