//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use riskbound::data::Rows;
use riskbound::{Effort, Norm, Side};

/// How bad can a classifier's risk get under attack? riskbound brackets it between attacks that
/// can be replayed and certificates that are proven.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
}

const EXAMPLES: &str = "\
Examples:
  riskbound report model.onnx test.npz --norm inf --eps 2/255,8/255 --html report.html
  riskbound risk model.onnx images.npy --labels labels.npy --norm 2 --eps 0.5 --witnesses found.npz
  riskbound wasserstein svm.onnx test.csv --norm 2 --eps 0.1 --order 1,2 --loss hinge
  riskbound distance train.npz test.npz --norm 2 --order 1";

#[derive(Subcommand)]
pub enum Command {
    /// Everything below about one model, as one report
    Report(WithBalls),
    /// The risk when each example may move by ε
    Risk(Analyse),
    /// The risk when the distribution may move by ε in a Wasserstein distance
    Wasserstein(WithBalls),
    /// λ⁺ and the generalization bounds, beside the measured risk
    Bound(Analyse),
    /// The exact Wasserstein distance between two data sets
    Distance(Distance),
    /// Train a classifier, plain or robust, and write it as ONNX
    Train(Box<crate::train::Train>),
    /// A model's layers, shapes and norms, as they were understood
    Inspect {
        #[command(flatten)]
        model: ModelFile,
        #[command(flatten)]
        outputs: Outputs,
    },
}

/// A decimal number, or a fraction such as 8/255.
pub fn number(text: &str) -> Result<f64, String> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    match (above.trim().parse::<f64>(), below.trim().parse::<f64>()) {
        (Ok(above), Ok(below)) if !(above / below).is_nan() => Ok(above / below + 0.0),
        _ => Err("expected a number such as 0.03 or 8/255".into()),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = number(text).ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 60".into())
}

#[derive(Clone)]
pub enum DomainChoice {
    Given(riskbound::Domain),
    File(PathBuf),
}

pub fn domain(text: &str) -> Result<DomainChoice, String> {
    let range =
        text.split_once(',').and_then(|(lo, hi)| Some((number(lo).ok()?, number(hi).ok()?)));
    Ok(DomainChoice::Given(match (text.strip_prefix("ball:"), range) {
        _ if text.eq_ignore_ascii_case("none") => riskbound::Domain::None,
        (Some(radius), _) => riskbound::Domain::Ball { radius: number(radius)? },
        (_, Some((lo, hi))) => riskbound::Domain::Box { lo, hi },
        _ => return Ok(DomainChoice::File(text.into())),
    }))
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LossChoice {
    ZeroOne,
    Ramp,
    Hinge,
    CrossEntropy,
}

#[derive(Args)]
pub struct ModelFile {
    /// The classifier, as an ONNX file
    pub model: PathBuf,
    /// Subtract this from the data before the model: one value, or one for each channel or feature
    #[arg(long, value_name = "M[,M…]", value_delimiter = ',', value_parser = number, allow_hyphen_values = true, help_heading = "Model")]
    pub mean: Vec<f64>,
    /// Then divide by this. ε stays in the units of the data
    #[arg(long, value_name = "S[,S…]", value_delimiter = ',', value_parser = number, help_heading = "Model")]
    pub std: Vec<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct Reading {
    /// The CSV column that holds the labels
    #[arg(long, value_name = "NAME", default_value = "label")]
    pub label_column: String,
    /// Divide the stored values by this [default: 255 for 8-bit values, else 1]
    #[arg(long, value_name = "S", value_parser = number)]
    pub scale: Option<f64>,
    /// The index of a LIBSVM file's first feature, where the file cannot show it
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(0..=1))]
    pub first_index: Option<u8>,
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
    pub fn rows(&self) -> Rows {
        self.first.map(Rows::First).or(self.sample.map(Rows::Sample)).unwrap_or_default()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Write the report as JSON. With `-`, print only the JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Analyse {
    #[command(flatten)]
    pub model: ModelFile,
    /// The examples: IDX, NPY, NPZ (x and y), CSV or LIBSVM, gzipped or not
    pub data: PathBuf,

    /// The norm that measures a perturbation
    #[arg(long, value_name = "inf|2|1", help_heading = "Threat")]
    pub norm: Norm,
    /// The radii, in the units of the data, such as 0.03 or 8/255
    #[arg(long, required = true, value_name = "E[,E…]", value_delimiter = ',', value_parser = number, allow_negative_numbers = true, help_heading = "Threat")]
    pub eps: Vec<f64>,
    /// The set that the adversary cannot leave: a box, an ℓ2 ball, or a file with a box for each
    /// feature [default: 0,1 for 8-bit images, else none]
    #[arg(long, value_name = "LO,HI|ball:R|FILE|none", value_parser = domain, allow_hyphen_values = true, help_heading = "Threat")]
    pub domain: Option<DomainChoice>,
    /// The loss whose risk is bracketed. Each generalization bound uses its own
    #[arg(long, default_value = "zero-one", help_heading = "Threat")]
    pub loss: LossChoice,
    /// The margin at which the ramp loss reaches zero
    #[arg(long, default_value = "1", value_parser = number, help_heading = "Threat")]
    pub gamma: f64,
    /// The chance that a claim about the population is wrong
    #[arg(long, default_value = "0.05", value_parser = number, help_heading = "Threat")]
    pub delta: f64,

    /// The labels, where the data holds none
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    pub labels: Option<PathBuf>,
    /// The label of each of the model's classes, in order, where labels are not class numbers
    #[arg(
        long,
        value_name = "A,B…",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Data"
    )]
    pub classes: Option<Vec<String>>,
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
    #[arg(long, value_name = "FILE.npz", help_heading = "Output")]
    pub distribution: Option<PathBuf>,
}

#[derive(Args)]
pub struct WithBalls {
    #[command(flatten)]
    pub analyse: Analyse,
    #[command(flatten)]
    pub balls: Balls,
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
