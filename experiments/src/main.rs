//! Runs a study: trains its models, measures them, and writes a page with plots and CSV files.

mod data;
mod fetch;
mod measure;
mod numbers;
mod page;
mod run;
mod store;
mod study;
mod variables;

use std::fmt::Display;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use riskbound::cli::{Place, exit_status, say};
use riskbound::train::Device;
use riskbound::{Error, Result};

use run::Machine;
use store::Store;
use study::Study;

/// Analyses allocate and free much memory in small pieces.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each job holds its own copy of the training data.
const DEFAULT_JOBS: usize = 8;

/// Trains and measures the models of a study, and writes a page, SVG plots and CSV files. The same
/// command goes on after a kill, and reuses every finished model and measurement.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    /// The study, as a TOML file
    study: PathBuf,
    /// One of the study's scales [default: its first]
    #[arg(long, value_name = "NAME")]
    scale: Option<String>,
    /// A folder to look for data in, before any download. It may be given several times
    #[arg(long, value_name = "FOLDER")]
    data: Vec<PathBuf>,
    /// The folder for the results [default: results/STUDY-SCALE]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The folder for downloads, models and measurements [default: riskbound/experiments in your
    /// cache folder]
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Where networks are trained: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u8>>,
    /// How many models share those threads at a time [default: one for each thread, up to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Check the study and list its runs, without starting them
    #[arg(long)]
    list: bool,
}

const EXAMPLES: &str = "\
Examples:
  experiments experiments/studies/template.toml
  experiments experiments/studies/staib-jegelka.toml --scale laptop --data ~/mnist";

/// Like [`Place::at`], but a failure that is not the input's fault stays so.
fn within<T>(result: Result<T>, place: impl Display) -> Result<T> {
    result.map_err(|error| match error {
        Error::Input(cause) => Error::Input(format!("{place}: {cause}")),
        other => Error::Stopped(format!("{place}: {other}")),
    })
}

fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Input(cause.into()))
}

fn print(text: impl Display) -> Result<()> {
    riskbound::cli::print(|out| write!(out, "{text}"))
}

impl Arguments {
    fn run(self) -> Result<()> {
        let study = Study::read(&self.study, self.scale.as_deref())?;
        if self.list {
            return study.runs.iter().try_for_each(|run| print(format_args!("{run}\n")));
        }
        let usual = || dirs::cache_dir().map(|cache| cache.join("riskbound/experiments"));
        let Some(cache) = self.cache.or_else(usual) else {
            return refuse("there is no home folder; give --cache");
        };
        let out = self.out.unwrap_or_else(|| PathBuf::from("results").join(study.name()));
        let data = data::load(&study, &self.data, &cache)?;
        let outputs = page::Outputs::prepare(out, &study, &data)?;

        let count = |given: NonZero<u8>| usize::from(given.get());
        let threads = self.threads.map_or_else(rayon::current_num_threads, count);
        let jobs = self.jobs.map_or(DEFAULT_JOBS, count).min(threads).min(study.runs.len());
        let machine = Machine { jobs, threads: threads / jobs, device: self.device };
        let results = machine.run(&study, &data, &Store::open(&cache)?)?;
        outputs.write(&study, &results, &machine)
    }
}

fn main() -> ExitCode {
    match Arguments::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => exit_status(&error).into(),
    }
}
