//! The command line. The `riskbound` binary calls [`main`], and the Python package runs the same
//! words as a [`Job`]. It is public for this workspace's own crates, and may change in any release.

mod analyse;
mod arguments;
mod distance;
mod help;
mod job;
mod memory;
mod outcome;
mod progress;
mod train;
mod values;

use std::ffi::OsString;

use clap::CommandFactory;

pub use job::Job;
pub use memory::Memory;
pub use outcome::{Outcome, print};
pub use progress::say;
pub use values::{DomainOption, number};

pub use crate::error::Place;
use crate::error::{Error, Result};
use arguments::{Cli, Command};
use progress::{INTERRUPTED, catch_interrupts};

/// The exit statuses.
mod status {
    pub const SUCCESS: u8 = 0;
    pub const FAILURE: u8 = 1;
    pub const BAD_INPUT: u8 = 2;
    pub const GATE_FAILED: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

/// Runs the command with these arguments, and returns its exit status. It takes over the process's
/// Ctrl-C and its global threads, so a process calls it once.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    match Cli::of(arguments).map(run) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => exit_status(&error),
        // Or a request for help.
        Err(misuse) => {
            misuse.print().ok();
            if misuse.use_stderr() { status::BAD_INPUT } else { status::SUCCESS }
        }
    }
}

/// Prints an error, and returns its exit status.
pub fn exit_status(error: &Error) -> u8 {
    say(format_args!("error: {error}"));
    if matches!(error, Error::Input(_)) { status::BAD_INPUT } else { status::FAILURE }
}

fn run(cli: Cli) -> Result<u8> {
    let threads = cli.threads();
    match cli.command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "riskbound", &mut script);
            print(|out| out.write_all(&script)).map(|()| status::SUCCESS)
        }
        Command::Train(train) => {
            threads.build_global().map_err(job::no_threads)?;
            train.run().map(|()| status::SUCCESS)
        }
        Command::Reporting(request) => {
            if request.can_stop_early() {
                catch_interrupts()?;
            }
            let job = Job::prepare(*request, threads, &Memory::default())?;
            let only_json = job.outputs.only_json();
            // Freeing a million profiles one by one, just before the process ends, is a waste.
            let outcome = std::mem::ManuallyDrop::new(job.run(&INTERRUPTED)?);
            print(
                |out| {
                    if only_json { outcome.to_json(out) } else { write!(out, "{}", *outcome) }
                },
            )?;
            Ok(match outcome.failed_gate() {
                _ if INTERRUPTED.load(std::sync::atomic::Ordering::Relaxed) => status::INTERRUPTED,
                Some(failure) => {
                    say(failure);
                    status::GATE_FAILED
                }
                None => status::SUCCESS,
            })
        }
    }
}
