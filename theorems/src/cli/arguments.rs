//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use riskbound::cli::{DomainOption, number};
use riskbound::{Effort, Norm};

/// Tests the statements of Staib and Jegelka (2017), of Tu, Zhang and Tao (2019) and of riskbound
/// on generated cases. A pass is evidence, not proof.
#[derive(Parser)]
#[command(version, max_term_width = 100, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub common: Common,
}

const EXAMPLES: &str = "\
Examples:
  theorems --html theorems.html
  theorems tu-lemma --cases 100000 --seed 7
  theorems staib-lemma-3.1 --variant d-is-eps
  theorems model model.onnx test.csv --norm inf --eps 0.5 --domain 0,16

The exit status is 1 if a verdict is unexpected, and 2 for bad input.";

#[derive(Subcommand)]
pub enum Command {
    /// Check the chain of risks and Lemmas 1 and 2 on your own model and data
    Model(Own),
}

#[derive(Args)]
pub struct Search {
    /// The statement with this name, or else all whose names contain it
    pub filter: Option<String>,
    /// The cases for each statement that must meet its hypotheses
    #[arg(long, default_value_t = 1000, value_name = "N", value_parser = value_parser!(u64).range(1..=1_000_000_000_000))]
    pub cases: u64,
    /// Test this wrong variant in place of the statement
    #[arg(long, value_name = "NAME", requires = "filter")]
    pub variant: Option<String>,
    /// Run and shrink the one case with this seed, as printed with a failure
    #[arg(long, value_name = "SEED", requires = "filter", conflicts_with_all = ["cases", "seed"])]
    pub replay: Option<u64>,
}

#[derive(Args)]
pub struct Common {
    /// The seed of every random choice
    #[arg(long, default_value_t = 0, global = true)]
    pub seed: u64,
    /// Print every claim and variant, as is done for a single statement
    #[arg(long, global = true)]
    pub details: bool,
    /// Write the results as JSON. With `-`, print only the JSON
    #[arg(long, value_name = "FILE", global = true)]
    pub json: Option<PathBuf>,
    /// Write the results as one self-contained page
    #[arg(long, value_name = "FILE", global = true)]
    pub html: Option<PathBuf>,
}

/// The losses that have a λ⁺.
#[derive(Clone, Copy, ValueEnum)]
pub enum LossChoice {
    Ramp,
    Hinge,
    CrossEntropy,
}

#[derive(Args)]
pub struct Own {
    /// The classifier, as an ONNX file
    pub model: PathBuf,
    /// The examples, in any format that riskbound reads
    pub data: PathBuf,
    /// The labels, where the data holds none
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// The norm that measures a perturbation
    #[arg(long, value_name = "inf|2|1")]
    pub norm: Norm,
    /// The radius, in the units of the data, such as 0.03 or 8/255
    #[arg(long, value_name = "E", value_parser = number, allow_negative_numbers = true)]
    pub eps: f64,
    #[command(flatten)]
    pub domain: DomainOption,
    /// The loss
    #[arg(long, default_value = "ramp")]
    pub loss: LossChoice,
    /// The margin at which the ramp loss reaches zero
    #[arg(long, default_value = "1", value_parser = number)]
    pub gamma: f64,
    /// Use N rows drawn at random
    #[arg(long, value_name = "N")]
    pub sample: Option<usize>,
    /// A fixed, reproducible amount of work
    #[arg(long, default_value = "standard")]
    pub effort: Effort,
}
