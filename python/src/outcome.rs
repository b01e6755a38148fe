//! A report or a comparison, in each of its forms.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use riskbound::Report;
use riskbound::cli::Outcome as Found;
use riskbound::report::Comparison;

use crate::{InputError, released};

#[pyclass(frozen, module = "riskbound._native")]
pub struct Outcome(pub Found);

#[pymethods]
impl Outcome {
    #[staticmethod]
    fn read_json(py: Python, path: PathBuf) -> PyResult<Self> {
        released(py, || Report::read_json(path)).map(|report| Self(report.into()))
    }

    #[staticmethod]
    fn read_comparison(py: Python, path: PathBuf) -> PyResult<Self> {
        released(py, || Comparison::read_json(path)).map(|all| Self(Found::Comparison(all)))
    }

    #[staticmethod]
    fn from_json(py: Python, json: &[u8]) -> PyResult<Self> {
        released(py, || Report::from_json(json)).map(|report| Self(report.into()))
    }

    #[staticmethod]
    fn compare(py: Python, reports: Vec<(String, Py<Self>)>) -> PyResult<Self> {
        let report = |(name, outcome): (String, Py<Self>)| match &outcome.get().0 {
            Found::Report(report) => Ok((name, Report::clone(report))),
            Found::Comparison(_) => Err(InputError::new_err(format!("{name}: it is not a report"))),
        };
        let reports = reports.into_iter().map(report).collect::<PyResult<_>>()?;
        released(py, || Comparison::new(reports)).map(|all| Self(Found::Comparison(all)))
    }

    /// The reports of a comparison. A single report has none.
    fn reports(&self) -> Vec<(&str, Self)> {
        let Found::Comparison(all) = &self.0 else { return Vec::new() };
        all.reports().map(|(name, report)| (name, Self(report.clone().into()))).collect()
    }

    fn failed_gate(&self) -> Option<String> {
        self.0.failed_gate()
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn json<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut json = Vec::new();
        py.detach(|| self.0.to_json(&mut json))?;
        Ok(PyBytes::new(py, &json))
    }

    fn html(&self, py: Python) -> PyResult<String> {
        released(py, || self.0.to_html())
    }

    fn write_json(&self, py: Python, path: PathBuf) -> PyResult<()> {
        released(py, || self.0.write_json(&path))
    }

    fn write_html(&self, py: Python, path: PathBuf) -> PyResult<()> {
        released(py, || self.0.write_html(&path))
    }
}
