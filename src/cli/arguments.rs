//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use rayon::ThreadPoolBuilder;

use super::help;
use super::outcome::Outputs;
use super::values::{DomainOption, number, seconds};
use crate::data::{ReadOptions, Rows};
use crate::error::Result;
use crate::model::Model;
use crate::profile::{Effort, Side};
use crate::report::Shard;
use crate::threat::Norm;

/// How bad can a classifier's risk get under attack? riskbound brackets it between attacks that
/// can be replayed and certificates that are proven.
#[derive(Parser)]
#[command(name = "riskbound", version, max_term_width = 100, after_help = help::ALL)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Cli {
    /// Parses the words that follow `riskbound`.
    pub fn of(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, clap::Error> {
        Self::try_parse_from(
            ["riskbound".into()].into_iter().chain(words.into_iter().map(Into::<OsString>::into)),
        )
    }

    pub fn threads(&self) -> ThreadPoolBuilder {
        ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from))
    }
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Reporting(Box<Request>),
    /// Train a classifier, plain or robust, and write it as ONNX
    #[command(after_help = help::TRAIN)]
    Train(Box<super::train::Train>),
    /// Print a script with which a shell completes commands and options
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The commands that end in a report.
#[derive(Subcommand)]
pub enum Request {
    /// The next three as one report, or a comparison of several models
    #[command(after_help = help::REPORT)]
    #[command(
        override_usage = "riskbound report [OPTIONS] --norm <inf|2|1> --eps <E[,E…]> <MODEL>... <DATA>"
    )]
    Report {
        #[command(flatten)]
        inputs: Models,
        #[command(flatten)]
        options: Analyse,
        #[command(flatten)]
        balls: Balls,
    },
    /// The risk when each example may move by ε
    #[command(after_help = help::RISK)]
    Risk {
        #[command(flatten)]
        inputs: OneModel,
        #[command(flatten)]
        options: Analyse,
    },
    /// The risk when the distribution may move by ε in a Wasserstein distance
    #[command(after_help = help::WASSERSTEIN)]
    Wasserstein {
        #[command(flatten)]
        inputs: OneModel,
        #[command(flatten)]
        options: Analyse,
        #[command(flatten)]
        balls: Balls,
    },
    /// λ⁺ and the generalization bounds, beside the measured risk
    #[command(after_help = help::BOUND)]
    Bound {
        #[command(flatten)]
        inputs: OneModel,
        #[command(flatten)]
        options: Analyse,
    },
    /// The report of a whole run, from the parts that --shard wrote
    #[command(after_help = help::MERGE)]
    Merge {
        /// The JSON report of each shard, in any order
        #[arg(required = true, value_name = "PART.json")]
        parts: Vec<PathBuf>,
        #[command(flatten)]
        gate: GateOption,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// The exact Wasserstein distance between two data sets
    #[command(after_help = help::DISTANCE)]
    Distance(Distance),
    /// A model's layers, shapes and norms, as they were understood
    #[command(after_help = help::INSPECT)]
    Inspect {
        /// The classifier, as an ONNX file
        model: PathBuf,
        #[command(flatten)]
        normalisation: Normalisation,
        #[command(flatten)]
        outputs: Outputs,
    },
}

impl Request {
    pub fn outputs(&self) -> &Outputs {
        match self {
            Self::Report { options, .. }
            | Self::Risk { options, .. }
            | Self::Wasserstein { options, .. }
            | Self::Bound { options, .. } => &options.outputs,
            Self::Distance(Distance { outputs, .. })
            | Self::Merge { outputs, .. }
            | Self::Inspect { outputs, .. } => outputs,
        }
    }

    /// Whether it has a valid result at any time.
    pub fn can_stop_early(&self) -> bool {
        !matches!(self, Self::Distance(_) | Self::Merge { .. } | Self::Inspect { .. })
    }
}

#[derive(Args)]
pub struct OneModel {
    /// The classifier, as an ONNX file
    model: PathBuf,
    /// The examples: NPZ (x and y), NPY, IDX, CSV, Parquet, LIBSVM, CIFAR, or a folder with a
    /// folder of images for each class
    data: PathBuf,
}

#[derive(Args)]
pub struct Models {
    /// One classifier or several as ONNX files, and last the examples, in a file of arrays, a
    /// table, or another of the formats in the manual
    // As two arguments, they could have no option between them.
    #[arg(required = true, value_name = "MODEL|DATA")]
    pub files: Vec<PathBuf>,
    /// What a comparison calls a model. Give it once for each [default: the file's name]
    #[arg(long, help_heading = "Model")]
    pub name: Vec<String>,
}

impl From<OneModel> for Models {
    fn from(OneModel { model, data }: OneModel) -> Self {
        Self { files: vec![model, data], name: Vec::new() }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LossChoice {
    ZeroOne,
    Ramp,
    Hinge,
    CrossEntropy,
}

#[derive(Args)]
pub struct Normalisation {
    /// Subtract this from the data before the model: one value, or one for each channel or feature
    #[arg(long, value_name = "M[,M…]", value_delimiter = ',', value_parser = number, allow_hyphen_values = true, help_heading = "Model")]
    mean: Vec<f64>,
    /// Then divide by this. ε stays in the units of the data
    #[arg(long, value_name = "S[,S…]", value_delimiter = ',', value_parser = number, help_heading = "Model")]
    std: Vec<f64>,
}

impl Normalisation {
    pub fn apply(&self, model: Model) -> Result<Model> {
        match (&self.mean[..], &self.std[..]) {
            ([], []) => Ok(model),
            (mean, []) => model.normalised(mean, &[1.0]),
            ([], std) => model.normalised(&[0.0], std),
            (mean, std) => model.normalised(mean, std),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct Reading {
    /// The column of a table that holds the labels. For CIFAR-100, `coarse` takes the coarse ones
    #[arg(long, value_name = "NAME", default_value = "label")]
    label_column: String,
    /// Divide the stored values by this [default: 255 for 8-bit values, else 1]
    #[arg(long, value_name = "S", value_parser = number)]
    scale: Option<f64>,
    /// The index of a LIBSVM file's first feature, where the file cannot show it
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(0..=1))]
    first_index: Option<u8>,
    /// Use the first N rows. Files are often sorted, so this gives no claim about the population
    #[arg(long, value_name = "N", conflicts_with = "sample")]
    first: Option<usize>,
    /// Use N rows drawn at random
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// The seed of every random choice
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

impl Reading {
    pub fn options(&self, labels: &Option<PathBuf>, features: Option<usize>) -> ReadOptions {
        ReadOptions {
            labels: labels.clone(),
            label_column: self.label_column.clone(),
            scale: self.scale,
            features,
            first_index: self.first_index.map(usize::from),
        }
    }

    pub fn rows(&self) -> Rows {
        self.first.map(Rows::First).or(self.sample.map(Rows::Sample)).unwrap_or_default()
    }
}

#[derive(Args)]
pub struct Labelling {
    /// The labels, where the data holds none
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub labels: Option<PathBuf>,
    /// The label of each class, in the model's order [default: the model's own, or else class
    /// numbers; a new model takes the distinct labels, sorted]
    #[arg(
        long,
        value_name = "A,B…",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Data"
    )]
    pub classes: Option<Vec<String>>,
}

#[derive(Args)]
pub struct GateOption {
    /// Exit with status 3 unless every upper end of a risk is below this: for each ε and order, on
    /// the examples and on the population
    #[arg(long, value_name = "X", value_parser = number, allow_negative_numbers = true, help_heading = "Output")]
    pub require_risk_below: Option<f64>,
}

#[derive(Args)]
pub struct Analyse {
    #[command(flatten)]
    pub normalisation: Normalisation,

    /// The norm that measures a perturbation
    #[arg(long, value_name = "inf|2|1", help_heading = "Threat")]
    pub norm: Norm,
    /// The radii, in the units of the data, such as 0.03 or 8/255
    #[arg(long, required = true, value_name = "E[,E…]", value_delimiter = ',', value_parser = number, allow_negative_numbers = true, help_heading = "Threat")]
    pub eps: Vec<f64>,
    #[command(flatten)]
    pub domain: DomainOption,
    /// The loss whose risk is bracketed. Each generalization bound uses its own
    #[arg(long, default_value = "zero-one", help_heading = "Threat")]
    pub loss: LossChoice,
    /// The margin at which the ramp loss reaches zero
    #[arg(long, default_value = "1", value_parser = number, help_heading = "Threat")]
    pub gamma: f64,
    /// The chance that a claim about the population is wrong
    #[arg(long, default_value = "0.05", value_parser = number, help_heading = "Threat")]
    pub delta: f64,

    #[command(flatten)]
    pub labelling: Labelling,
    /// The data that the model was trained on: the sample for λ⁺ and the generalization bounds
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub train_data: Option<PathBuf>,
    /// Its labels, where it holds none
    #[arg(long, value_name = "FILE", requires = "train_data", help_heading = "Data")]
    pub train_labels: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,

    /// A fixed, reproducible amount of work
    #[arg(long, default_value = "standard", help_heading = "Work")]
    pub effort: Effort,
    /// A limit on the time of the whole run. It is used up while any bracket can still narrow
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true, help_heading = "Work")]
    pub budget: Option<Duration>,
    /// Go on from a JSON report of the same model, data and threat
    #[arg(long, value_name = "REPORT.json", help_heading = "Work")]
    pub resume: Option<PathBuf>,
    /// Do one of N shares of the run, and write it with --json for `riskbound merge`. I counts from
    /// 1 to N, or from 0 to N − 1
    #[arg(long, value_name = "I/N", help_heading = "Work")]
    pub shard: Option<Shard>,
    /// The ends of the bracket to work on
    #[arg(long, default_value = "both", help_heading = "Work")]
    pub side: Side,
    /// Points from an outside attack (x, and index for their rows), to be judged by the referee
    #[arg(long, value_name = "FILE.npz", help_heading = "Work")]
    pub candidates: Option<PathBuf>,

    /// Write the closest error of each attacked example (index, x, y, distance)
    #[arg(long, value_name = "FILE.npz", help_heading = "Output")]
    pub witnesses: Option<PathBuf>,
    #[command(flatten)]
    pub gate: GateOption,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args, Default)]
pub struct Balls {
    /// The orders p of the Wasserstein balls, from 1 to inf
    #[arg(long, default_value = "1,2", value_name = "P[,P…]", value_delimiter = ',', value_parser = number, help_heading = "Threat")]
    pub order: Vec<f64>,
    /// The cost of changing a label within a Wasserstein ball [default: labels are fixed]
    #[arg(long, value_name = "K", value_parser = number, help_heading = "Threat")]
    pub label_cost: Option<f64>,
    /// Write the worst-case distribution (x, y, weight, origin), for one ε and one order
    #[arg(long, value_name = "FILE.npz", conflicts_with = "shard", help_heading = "Output")]
    pub distribution: Option<PathBuf>,
}

#[derive(Args)]
pub struct Distance {
    /// The first data set
    pub a: PathBuf,
    /// The second
    pub b: PathBuf,
    /// The ground norm
    #[arg(long, value_name = "inf|2|1")]
    pub norm: Norm,
    /// The order p, from 1 to inf
    #[arg(long, default_value = "1", value_name = "P", value_parser = number)]
    pub order: f64,
    /// The cost of changing a label [default: labels are ignored]
    #[arg(long, value_name = "K", value_parser = number)]
    pub label_cost: Option<f64>,
    /// The first set's labels, where it holds none
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub labels_a: Option<PathBuf>,
    /// The second set's labels
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub labels_b: Option<PathBuf>,
    /// The first set's weights [default: an NPZ file's array `weight`, else equal weights]
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub weights_a: Option<PathBuf>,
    /// The second set's weights
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub weights_b: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
    /// Write the optimal plan (source, target, mass)
    #[arg(long, value_name = "FILE.npz", help_heading = "Output")]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub outputs: Outputs,
}
