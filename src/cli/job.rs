//! A command that ends in a report, from reading its inputs to writing its files.

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::analyse::{Analyses, Compute};
use super::arguments::{Balls, Cli, Command, Request};
use super::distance::Sets;
use super::outcome::Outputs;
use super::{Memory, Outcome};
use crate::analysis::{Probes, merge};
use crate::error::{Error, Result, refuse};
use crate::model::Model;
use crate::report::Report;

/// A command whose options are checked and whose inputs are read. It has its own threads.
pub struct Job {
    task: Task,
    pub(super) outputs: Outputs,
    pool: ThreadPool,
}

enum Task {
    Analyse(Box<Analyses>),
    Distance(Box<Sets>),
    Merge(Vec<(String, Report)>, Option<f64>),
    Inspect(Box<Model>),
}

pub(super) fn no_threads(cause: ThreadPoolBuildError) -> Error {
    Error::Internal(format!("cannot start threads: {cause}"))
}

impl Job {
    /// The job for the words that follow `riskbound`, of any command that ends in a report.
    pub fn new(
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
        memory: &Memory,
    ) -> Result<Self> {
        let cli = Cli::of(arguments).map_err(|misuse| {
            // The usage and the pointer to --help are for a terminal.
            let text = misuse.to_string();
            let paragraphs = text.trim_start_matches("error: ").split("\n\n");
            let cause = paragraphs
                .take_while(|part| !["Usage", "For more"].iter().any(|end| part.starts_with(end)));
            Error::Input(cause.collect::<Vec<_>>().join("\n"))
        })?;
        let threads = cli.threads();
        let Command::Reporting(request) = cli.command else {
            refuse!("this command makes no report")
        };
        Self::prepare(*request, threads, memory)
    }

    pub(super) fn prepare(
        request: Request,
        threads: ThreadPoolBuilder,
        memory: &Memory,
    ) -> Result<Self> {
        let (pool, outputs) = (threads.build().map_err(no_threads)?, request.outputs().clone());
        Ok(Self { task: pool.install(|| Task::read(request, memory))?, outputs, pool })
    }

    /// The points at which to compare a model with the original that it was exported from. Models
    /// count from 0, in the order of the arguments.
    pub fn probes(&self, model: usize) -> Result<Probes> {
        let Task::Analyse(analyses) = &self.task else { refuse!("this command analyses no model") };
        self.pool.install(|| analyses.probes(model))
    }

    /// Does the work and writes the files. Once `stop` is set, an analysis ends soon with wider
    /// brackets, and a distance fails.
    pub fn run(self, stop: &AtomicBool) -> Result<Outcome> {
        let outcome = self.pool.install(|| match self.task {
            Task::Analyse(analyses) => analyses.run(stop),
            Task::Distance(sets) => sets.run(stop).map(Outcome::from),
            Task::Merge(parts, limit) => merge(parts, limit).map(Outcome::from),
            Task::Inspect(model) => Ok(Report::of_model(&model).into()),
        })?;
        self.outputs.write(&outcome).map(|()| outcome)
    }
}

impl Task {
    fn read(request: Request, memory: &Memory) -> Result<Self> {
        let analyse = |inputs, options, balls, compute: Compute| {
            Ok(Self::Analyse(Box::new(Analyses::read(inputs, options, balls, compute, memory)?)))
        };
        match request {
            Request::Report { inputs, options, balls } => {
                analyse(inputs, options, balls, |analysis| analysis.report())
            }
            Request::Wasserstein { inputs, options, balls } => {
                analyse(inputs.into(), options, balls, |analysis| analysis.wasserstein())
            }
            Request::Risk { inputs, options } => {
                analyse(inputs.into(), options, Balls::default(), |analysis| analysis.risk())
            }
            Request::Bound { inputs, options } => {
                analyse(inputs.into(), options, Balls::default(), |analysis| analysis.bound())
            }
            Request::Distance(given) => Ok(Self::Distance(Box::new(Sets::read(given, memory)?))),
            Request::Merge { parts, gate, outputs } => {
                outputs.check([], parts.iter().map(AsRef::as_ref))?;
                let read = |path: &_| Ok(memory.report(path)?.0);
                let named = parts.iter().map(|path| Ok((path.display().to_string(), read(path)?)));
                Ok(Self::Merge(named.collect::<Result<_>>()?, gate.require_risk_below))
            }
            Request::Inspect { model, normalisation, outputs } => {
                let model = normalisation.apply(memory.model(&model)?)?;
                outputs.check([], model.sources().iter().map(|source| &*source.path))?;
                Ok(Self::Inspect(Box::new(model)))
            }
        }
    }
}
