//! A job on threads of its own, while Python's thread listens for Ctrl-C.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use riskbound::cli::Memory;
use riskbound::ndarray::ArrayView2;

use crate::outcome::Outcome;
use crate::{InputError, exception, released};

/// How often Python's signal handlers get to run.
const POLL: Duration = Duration::from_millis(50);

/// How long an interrupted job has to hand in its brackets. After that it ends unheard.
const GRACE: Duration = Duration::from_secs(3);

#[pyclass(module = "riskbound._native")]
pub struct Job {
    waiting: Option<riskbound::cli::Job>,
    /// What it had found when it was interrupted.
    #[pyo3(get)]
    partial: Option<Py<Outcome>>,
}

fn already_run() -> PyErr {
    PyRuntimeError::new_err("a job runs only once")
}

/// A copy, which no Python thread can change once the GIL is released.
fn joined(py: Python, pieces: &[PyBuffer<u8>]) -> PyResult<Vec<u8>> {
    let (mut all, mut start) = (vec![0; pieces.iter().map(|piece| piece.len_bytes()).sum()], 0);
    for piece in pieces {
        piece.copy_to_slice(py, &mut all[start..][..piece.len_bytes()])?;
        start += piece.len_bytes();
    }
    Ok(all)
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python,
        arguments: Vec<OsString>,
        memory: HashMap<String, Vec<PyBuffer<u8>>>,
        columns: HashMap<String, Vec<String>>,
    ) -> PyResult<Self> {
        let contents = memory.values().map(|pieces| joined(py, pieces));
        let contents = contents.collect::<PyResult<Vec<_>>>()?;
        let entries = memory.keys().zip(&contents).map(|(name, bytes)| (&name[..], &bytes[..]));
        let memory = Memory { entries: entries.collect(), columns };
        let job = released(py, || riskbound::cli::Job::new(arguments, &memory))?;
        Ok(Self { waiting: Some(job), partial: None })
    }

    fn probes(&self, py: Python, model: usize) -> PyResult<Probes> {
        let job = self.waiting.as_ref().ok_or_else(already_run)?;
        released(py, || job.probes(model)).map(Probes)
    }

    fn run(&mut self, py: Python) -> PyResult<Outcome> {
        let job = self.waiting.take().ok_or_else(already_run)?;
        let (stop, (sender, mut receiver)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let flag = stop.clone();
        std::thread::Builder::new().spawn(move || sender.send(job.run(&flag)).ok())?;
        let mut wait = |time| {
            let receiver = &mut receiver;
            py.detach(move || receiver.recv_timeout(time))
        };
        loop {
            match wait(POLL) {
                Ok(outcome) => return outcome.map(Outcome).map_err(exception),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("internal error: the job panicked"));
                }
            }
            if let Err(signal) = py.check_signals() {
                stop.store(true, Ordering::Relaxed);
                if let Ok(Ok(outcome)) = wait(GRACE) {
                    self.partial = Some(Py::new(py, Outcome(outcome))?);
                }
                return Err(signal);
            }
        }
    }
}

#[pyclass(frozen, module = "riskbound._native")]
pub struct Probes(riskbound::analysis::Probes);

#[pymethods]
impl Probes {
    /// The shape of the points, and their values as native float32.
    fn points<'py>(&self, py: Python<'py>) -> (Vec<usize>, Bound<'py, PyBytes>) {
        let values = self.0.points.as_slice().expect("the points are in row order");
        (self.0.points.shape().into(), PyBytes::new(py, bytemuck::cast_slice(values)))
    }

    fn check(&self, shape: (usize, usize), scores: Vec<f64>) -> PyResult<()> {
        let scores = ArrayView2::from_shape(shape, &scores);
        let scores = scores.map_err(|cause| InputError::new_err(cause.to_string()))?;
        self.0.check(scores).map_err(exception)
    }
}
