//! `riskbound._native`: the command line's jobs and their outcomes, for the Python package.

mod job;
mod outcome;

use std::ffi::OsString;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use riskbound::Error;

/// As in the command, whose speed this is to match.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(
    riskbound,
    InputError,
    PyValueError,
    "A model, data or an option cannot be used. The message names the place and the cause."
);

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Input(_) => InputError::new_err(message),
        Error::Write { .. } => PyOSError::new_err(message),
        Error::Stopped(_) | Error::Internal(_) => PyRuntimeError::new_err(message),
    }
}

/// Does some work without the GIL.
fn released<T: Send>(
    py: Python,
    work: impl Send + FnOnce() -> riskbound::Result<T>,
) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

/// Runs the command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| riskbound::cli::main(arguments))
}

/// Whether this is an ONNX model that can be analysed.
#[pyfunction]
fn is_supported(py: Python, onnx: &[u8]) -> bool {
    py.detach(|| riskbound::Model::from_onnx("", onnx).is_ok())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{InputError, command, is_supported, job::Job, job::Probes, outcome::Outcome};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
