//! The `riskbound` command.

use std::process::ExitCode;

/// Large samples allocate and free gigabytes in small pieces, and the system allocator hands each
/// page back only to fault it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    riskbound::cli::main(std::env::args_os().skip(1)).into()
}
