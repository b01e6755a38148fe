//! The statements of Staib and Jegelka (2017) and of Tu, Zhang and Tao (2019), and riskbound's own,
//! each as a check that can fail. A pass is evidence, not proof.
//!
//! [`catalogue()`] lists them. A [`Statement`] joins a generator from [`cases`] to a check, which
//! compares riskbound with one of the [`oracles`] and records the outcome in a [`Trial`]. To
//! test a conjecture of your own, start from `examples/conjecture.rs`.
//!
//! [`audit()`] checks the chain of risks and Lemmas 1 and 2 on your own model and data.

mod audit;
pub mod cases;
mod catalogue;
pub mod engine;
pub mod oracles;
mod output;
pub mod prelude;
pub mod replay;
mod training;

pub use audit::audit;
pub use catalogue::catalogue;
pub use engine::{About, Entry, Finding, Options, Statement, Trial, Variant, Verdict};
pub use output::{Measured, Results};
