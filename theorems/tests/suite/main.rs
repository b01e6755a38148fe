//! The catalogue's verdicts, the engine that reaches them, and the command.

mod catalogue;
mod command;
#[allow(dead_code)] // its `main`
#[path = "../../examples/conjecture.rs"]
mod conjecture;
mod engine;
