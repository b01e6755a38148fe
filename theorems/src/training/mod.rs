//! The tensor code that `riskbound train` runs, behind plain numbers.
//!
//! It exists only with the feature `torch`. The statements about it are compiled in every build,
//! so that a build without libtorch can still list them.

#[cfg(feature = "torch")]
mod tensors;

use riskbound::Result;

use crate::cases::batches::{Quadratic, Schedule};

/// The training adversary of Staib and Jegelka. Exponents are from 1 to ∞.
pub trait Adversaries {
    /// Lemma B.1: the v that maximises ⟨c, v⟩ over ‖v‖_p ≤ 1, in float32.
    fn steepest(&self, c: &[f64], p: f64) -> Result<Vec<f64>>;

    /// Appendix B: the X that maximises ⟨C, X⟩ over ‖X‖_{p,q} ≤ 1, in float32. A row is an example.
    fn oracle(&self, c: &[Vec<f64>], p: f64, q: f64) -> Result<Vec<Vec<f64>>>;

    /// One step of Algorithm 1 on `batch`, with the settings of `run`: points and budgets.
    fn step(
        &self,
        run: &Schedule,
        batch: &[Quadratic],
        budgets: &[f64],
    ) -> Result<(Vec<Vec<f64>>, Vec<f64>)>;

    /// The points that FGSM makes of `batch`, with the settings of `run`.
    fn fgsm(&self, run: &Schedule, batch: &[Quadratic]) -> Result<Vec<Vec<f64>>>;
}

/// The real code, or how to build it.
pub fn code() -> Result<&'static dyn Adversaries> {
    #[cfg(feature = "torch")]
    return Ok(&tensors::Torch);
    #[cfg(not(feature = "torch"))]
    Err(riskbound::Error::Input(
        "the training code needs libtorch; run \
         `scripts/with-torch cargo run --release -p theorems --features torch`"
            .into(),
    ))
}
