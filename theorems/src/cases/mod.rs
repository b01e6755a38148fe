//! Generators of cases. Each is a proptest strategy that shrinks toward small, round numbers.

pub mod batches;
pub mod finite;
pub mod net;
pub mod numbers;
pub mod sampling;
pub mod scene;
pub mod study;
pub mod survey;
pub mod toy;
