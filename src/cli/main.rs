//! The `riskbound` command.

mod arguments;
mod commands;
mod progress;
mod train;

use std::process::ExitCode;

use clap::Parser;
use riskbound::Error;

/// Large samples allocate and free gigabytes in small pieces, and the system allocator hands each
/// page back only to fault it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = arguments::Cli::parse();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cli.threads.map_or(0, usize::from))
        .build_global();
    let pool = pool.map_err(|cause| Error::Internal(format!("cannot start threads: {cause}")));
    match pool.and_then(|()| commands::run(cli.command)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        }
    }
}
