//! Statements as checks: what a check records, and the search for a case that fails it.

mod finding;
mod search;
mod statement;
mod tally;
mod trial;

pub use finding::{Failure, Finding, Refutation, Verdict};
pub use search::Options;
pub use statement::{About, Entry, Kind, Statement, Variant};
pub use tally::{Claim, Frequency, SIGNIFICANCE, Tally};
pub use trial::{TOLERANCE, Trial};
