//! The parts of a report. Their fields are the JSON keys.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::bounds::Evaluation;
use crate::bracket::{Bracket, Upper};
use crate::data::Rows;
use crate::files::Source;
use crate::margin::Score;
use crate::numerics::curve::LossCurve;
use crate::numerics::loss::MarginLoss;
use crate::numerics::magnitude::Magnitude;
use crate::profile::{Effort, Profile, Side, Survey, Tracer, Verdict};
use crate::threat::{Domain, Norm};

/// The inputs and options of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The files of the data.
    pub data: Vec<Source>,
    /// The files of the training data, if it was given.
    pub training: Option<Vec<Source>>,
    /// The file of an outside attack's points.
    pub candidates: Option<Source>,
    /// What the stored values were divided by.
    pub scale: f64,
    /// The label of each class, if the user gave them.
    pub classes: Option<Vec<String>>,
    /// A digest of the first examples as they were read.
    #[serde(default)]
    pub features: Option<String>,
    /// The rows that were analysed.
    pub rows: Rows,
    /// The effort.
    pub effort: Effort,
    /// The limit on the time, in seconds.
    #[serde(default)]
    pub budget: Option<f64>,
    /// Whether the user ended the run early.
    #[serde(default)]
    pub interrupted: bool,
    /// The report that it went on from.
    #[serde(default)]
    pub resumed: Option<Source>,
    /// The number of shards that it was merged from.
    #[serde(default)]
    pub shards: Option<usize>,
    /// The ends that were worked on.
    pub side: Side,
    /// The seed.
    pub seed: u64,
    /// The chance that one claim about the population is wrong.
    pub delta: f64,
    /// How many examples also occur in the training data.
    pub seen_in_training: Option<usize>,
}

/// One risk's bracket at the largest radius, at one time in a run with a budget.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// The time since the start.
    pub seconds: f64,
    /// `pointwise`, or the name of a Wasserstein order.
    pub risk: String,
    /// The risk on the sample.
    pub bracket: Bracket,
}

/// What the adversary may do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Threat {
    /// The norm that measures a perturbation.
    pub norm: Norm,
    /// The set that it cannot leave.
    pub domain: Domain,
    /// The cost of changing a label within a Wasserstein ball. Labels are fixed without one.
    pub label_cost: Option<f64>,
}

/// The errors without an adversary. A tie is an error.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Clean {
    /// The examples that are proven to be errors.
    pub errors: usize,
    /// The examples whose margin is too near zero, or too large, to be proven either way.
    pub undecided: usize,
}

/// A claim about the population, which holds for one radius and order at level δ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Population {
    /// The bracket, if there is one.
    #[serde(rename = "population")]
    pub bracket: Option<Bracket>,
    /// Why there is none.
    #[serde(rename = "population_reason")]
    pub reason: Option<String>,
}

impl From<Result<Bracket, String>> for Population {
    fn from(claim: Result<Bracket, String>) -> Self {
        Self { bracket: claim.as_ref().ok().copied(), reason: claim.err() }
    }
}

/// What the pointwise and the Wasserstein entries of a report have in common.
#[derive(Clone, Debug)]
pub struct Risk<'a> {
    /// `pointwise`, or the name of a Wasserstein distance.
    pub adversary: String,
    /// The radius.
    pub eps: f64,
    /// The risk on these examples.
    pub empirical: Bracket,
    /// The risk on the population.
    pub population: &'a Population,
}

/// The risk when each example may move by `eps`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointwise {
    /// The radius.
    pub eps: f64,
    /// The loss of the two brackets. The verdicts are always about errors.
    pub loss: String,
    /// The risk on these examples.
    pub empirical: Bracket,
    /// The risk on the population.
    #[serde(flatten)]
    pub population: Population,
    /// The number of certified examples.
    pub certified: usize,
    /// The number of attacked examples, clean errors included.
    pub attacked: usize,
    /// The number of the rest.
    pub undecided: usize,
    /// Each example's verdict, in the order of the data.
    pub points: Vec<Verdict>,
}

/// The order p of a Wasserstein distance. JSON has a number, or `"inf"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order(pub f64);

impl Serialize for Order {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::INFINITY => serializer.serialize_str("inf"),
            whole if whole == whole as u32 as f64 => serializer.serialize_u32(whole as u32),
            other => serializer.serialize_f64(other),
        }
    }
}

impl<'de> Deserialize<'de> for Order {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let order = value.as_f64().or((value == "inf").then_some(f64::INFINITY));
        order.map(Self).ok_or_else(|| serde::de::Error::custom("an order is a number or \"inf\""))
    }
}

/// The name of the distance, such as W₂.
impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            1.0 => f.pad("W₁"),
            2.0 => f.pad("W₂"),
            f64::INFINITY => f.pad("W∞"),
            other => f.pad(&format!("W_{other}")),
        }
    }
}

/// The worst-case risk over one Wasserstein ball.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wasserstein {
    /// The ball's radius.
    pub eps: f64,
    /// Its order.
    pub order: Order,
    /// Its ground norm.
    pub norm: Norm,
    /// The cost of changing a label. Labels are fixed without one.
    pub label_cost: Option<f64>,
    /// The loss.
    pub loss: String,
    /// The risk over the ball around these examples.
    pub empirical: Bracket,
    /// The risk over the ball around the population.
    #[serde(flatten)]
    pub population: Population,
    /// The dual problem. There is none at ε = 0 or p = ∞, where the risk is the pointwise one.
    pub dual: Option<Dual>,
}

/// The dual objective λεᵖ + mean φ_λ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dual {
    /// The λ at which its upper bound is smallest.
    pub lambda: Upper,
    /// λεᵖ there, which cannot overflow.
    pub price: f64,
    /// ψ there: mean φ_λ less the mean loss.
    pub psi: Bracket,
    /// The objective around that λ.
    pub curve: Vec<DualPoint>,
}

/// The dual objective at one λ.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DualPoint {
    /// λ.
    pub lambda: Upper,
    /// λεᵖ.
    pub price: f64,
    /// The objective.
    pub objective: Bracket,
    /// ψ(λ).
    pub psi: Bracket,
}

/// λ⁺, in the metric ‖x − x′‖₂ + 1[y ≠ y′].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LambdaPlus {
    /// Its two ends.
    #[serde(flatten)]
    pub bracket: Bracket,
    /// The upper bound that the paper prints.
    pub published: Upper,
    /// The same, at any size.
    pub log10_published: Option<Magnitude>,
    /// Why there is none.
    pub published_reason: Option<String>,
    /// The norm of the metric.
    pub norm: Norm,
    /// Its cost of changing a label.
    pub label_cost: f64,
    /// The loss.
    pub loss: String,
    /// The γ of a ramp loss.
    pub gamma: Option<f64>,
    /// `data` or `training`.
    pub sample: String,
    /// The pair of points that shows the lower end.
    pub witness: Option<SteepestPair>,
    /// λ⁻ at each radius.
    pub lambda_minus: Vec<LambdaMinus>,
}

/// An example, and the point to which the loss rises most steeply from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SteepestPair {
    /// The example's row.
    pub row: usize,
    /// Its class.
    pub label: usize,
    /// The class of the second point.
    pub new_label: usize,
    /// At least the ℓ2 distance between the two.
    pub distance: f64,
    /// The second point, in the model's layout.
    pub point: Vec<f32>,
}

/// λ⁻ at one radius of the threat.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LambdaMinus {
    /// The radius.
    pub eps: f64,
    /// Its two ends.
    #[serde(flatten)]
    pub bracket: Bracket,
}

/// One generalization bound, at one radius, as printed or as a guarantee.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoundEntry {
    /// Its key, such as `tu-corollary-2`.
    pub name: String,
    /// Its name for people.
    pub title: String,
    /// The radius of the threat.
    pub eps: f64,
    /// Whether its value holds with probability 1 − δ.
    pub guarantee: bool,
    /// Whether it uses the model's own norms, as papers do.
    pub as_printed: bool,
    /// What it bounds.
    pub of: String,
    /// The loss that it bounds.
    pub loss: String,
    /// The γ of a ramp loss.
    pub gamma: Option<f64>,
    /// The size of its sample.
    pub n: usize,
    /// `data` or `training`.
    pub sample: String,
    /// What it assumes.
    pub assumptions: String,
    /// The measured value of what it bounds.
    pub measured: Option<Bracket>,
    /// Its value and its terms.
    #[serde(flatten)]
    pub numbers: Evaluation,
    /// Why it does not apply.
    pub reason: Option<String>,
}

/// The meaning of a distance between two data sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transport {
    /// Its order.
    pub order: Order,
    /// Its ground norm.
    pub norm: Norm,
    /// The cost of changing a label. Labels are ignored without one.
    pub label_cost: Option<f64>,
    /// The number of points in each set.
    pub sizes: [usize; 2],
    /// The duality gap, in units of distance.
    pub gap: f64,
    /// The files of each set.
    pub data: [Vec<Source>; 2],
    /// The rows that were used.
    pub rows: Rows,
    /// The seed.
    pub seed: u64,
}

/// A risk on the sample as a function of ε, to be joined by straight lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Band {
    /// `pointwise`, or the name of a Wasserstein distance.
    pub name: String,
    /// Radii and their brackets.
    pub points: Vec<(f64, Bracket)>,
}

/// The profiles of one sample in one norm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileSet {
    /// The version of the profiles' format.
    pub version: u32,
    /// `data` or `training`.
    pub sample: String,
    /// The norm of their distances.
    pub norm: Norm,
    /// The number that they bound.
    pub score: Score,
    /// The number of examples.
    #[serde(default)]
    pub examples: usize,
    /// For each class, at least how fast its score changes with distance anywhere.
    #[serde(default)]
    pub lipschitz: Vec<Upper>,
    /// One for each example, in order. Any that follow are for the examples' other labels.
    pub points: Vec<Profile>,
}

impl ProfileSet {
    pub(crate) fn taken_from(survey: &mut Survey, sample: &str) -> Self {
        Self {
            version: 1,
            sample: sample.into(),
            norm: survey.terms.norm,
            score: survey.terms.score,
            examples: survey.n(),
            lipschitz: survey.lipschitz().into_iter().map(Upper).collect(),
            points: survey.take_profiles(),
        }
    }

    /// The curve of each example, over changed labels too if `flips` is set.
    pub(crate) fn curves(&self, loss: &dyn MarginLoss, flips: bool) -> Vec<LossCurve> {
        let tracer = Tracer::new(loss, self.lipschitz.iter().map(|bound| bound.0).collect());
        tracer.curves(self.examples, |place| &self.points[place], flips)
    }
}
