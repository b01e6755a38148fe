pub mod analysis;
pub mod attack;
pub mod bracket;
pub mod certify;
pub mod data;
mod error;
pub mod files;
mod kernel;
pub mod margin;
pub mod model;
pub mod numerics;
pub mod profile;
pub mod rounding;
pub mod threat;

pub use error::{Error, Result};
pub use ndarray;

/// Property tests that draw the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
