//! How bad can a classifier's risk get under attack? riskbound brackets it: the lower end comes
//! from attacks that anyone can replay, and the upper end from a proof.
//!
//! ```
//! use riskbound::{Analysis, Dataset, Domain, Model, Norm, Settings};
//!
//! let model = Model::load("examples/digits/model.onnx")?;
//! let data = Dataset::load("examples/digits/test.csv")?;
//! let mut settings = Settings::new(Norm::Linf, [0.5, 1.0]);
//! settings.domain = Some(Domain::Box { lo: 0.0, hi: 16.0 });
//!
//! let report = Analysis::new(&model, &data, settings)?.report()?;
//! let risk = report.pointwise[1].empirical;
//! println!("the error under attack is {risk}");
//! report.write_html(std::env::temp_dir().join("riskbound-digits.html"))?;
//! # assert!(0.0 < risk.lower.0 && risk.width() < 0.1);
//! # Ok::<(), riskbound::Error>(())
//! ```
//!
//! [`Analysis`] is the way in. [`numerics`] and [`bounds`] hold the mathematics on its own, for
//! those who bring their own loss, class or finite space.

pub mod analysis;
pub mod attack;
pub mod bounds;
pub mod bracket;
mod certify;
#[doc(hidden)]
pub mod cli;
mod clock;
pub mod data;
mod error;
pub mod files;
mod kernel;
pub mod margin;
pub mod model;
pub mod numerics;
pub mod profile;
pub mod report;
pub mod rounding;
pub mod threat;
pub mod train;
mod wide;

pub use analysis::{Analysis, Settings};
pub use bracket::{Bracket, Lower, Upper};
pub use data::Dataset;
pub use error::{Error, Result};
pub use model::Model;
pub use ndarray;
pub use numerics::loss::Loss;
pub use profile::{Effort, Progress, Side, Verdict};
pub use report::Report;
pub use threat::{Domain, Norm};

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
