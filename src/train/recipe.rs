//! Everything that decides which model a run gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::method::{Method, NetworkRecipe};
use super::svm::{SvmMethod, SvmRecipe};
use crate::data::Rows;
use crate::error::{Place, Result, refuse};
use crate::model::Model;
use crate::threat::{Domain, MAX_RADIUS, Norm, check_order};

/// The entry of an ONNX file's metadata that holds the recipe, in JSON.
pub const RECIPE_KEY: &str = "riskbound.recipe";

/// The values of η that the `Tu` methods try by default.
pub const ETAS: [f64; 6] = [0.0, 0.001, 0.003, 0.01, 0.03, 0.1];

/// The part of the rows that chooses η by default.
const TUNING_SHARE: f64 = 0.2;

/// The q of an ℓq norm, or the p of a Wasserstein distance: from 1 to infinity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Spelling", try_from = "Spelling")]
pub struct Exponent(f64);

/// JSON has no infinity.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Number(f64),
    Text(String),
}

impl Exponent {
    /// 2.
    pub const TWO: Self = Self(2.0);
    /// ∞.
    pub const INFINITY: Self = Self(f64::INFINITY);

    /// Checks that the value is at least 1.
    pub fn new(value: f64) -> Result<Self> {
        check_order(value).map(|()| Self(value))
    }

    /// The value.
    pub fn get(self) -> f64 {
        self.0
    }

    /// The norm, if it is one that riskbound analyses.
    pub fn norm(self) -> Option<Norm> {
        [Norm::Linf, Norm::L2, Norm::L1].into_iter().find(|&norm| Self::from(norm) == self)
    }
}

impl From<Norm> for Exponent {
    fn from(norm: Norm) -> Self {
        match norm {
            Norm::Linf => Self::INFINITY,
            Norm::L2 => Self::TWO,
            Norm::L1 => Self(1.0),
        }
    }
}

impl std::str::FromStr for Exponent {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim_start_matches(['l', 'L']).parse().ok();
        match number.and_then(|value| Self::new(value).ok()) {
            Some(exponent) => Ok(exponent),
            None => refuse!("expected a number from 1 to inf, not {text:?}"),
        }
    }
}

impl fmt::Display for Exponent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Exponent> for Spelling {
    fn from(Exponent(value): Exponent) -> Self {
        if value.is_finite() { Self::Number(value) } else { Self::Text(value.to_string()) }
    }
}

impl TryFrom<Spelling> for Exponent {
    type Error = crate::Error;

    fn try_from(spelling: Spelling) -> Result<Self> {
        match spelling {
            Spelling::Number(value) => Self::new(value),
            Spelling::Text(text) => text.parse(),
        }
    }
}

/// The kind of model, with the settings that only it has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Learner {
    /// A network. Training it needs the feature `torch`.
    Network(NetworkRecipe),
    /// A linear SVM.
    Svm(SvmRecipe),
}

impl Learner {
    fn grid(&self) -> Option<&[f64]> {
        match self {
            Self::Network(NetworkRecipe { method: Method::Tu { etas }, .. })
            | Self::Svm(SvmRecipe { method: SvmMethod::Tu { etas }, .. }) => Some(etas),
            _ => None,
        }
    }

    /// The η of each model to fit. Most methods fit one, and have no η.
    pub(super) fn etas(&self) -> Vec<Option<f64>> {
        self.grid().map_or(vec![None], |etas| etas.iter().copied().map(Some).collect())
    }
}

impl From<NetworkRecipe> for Learner {
    fn from(recipe: NetworkRecipe) -> Self {
        Self::Network(recipe)
    }
}

impl From<SvmRecipe> for Learner {
    fn from(recipe: SvmRecipe) -> Self {
        Self::Svm(recipe)
    }
}

impl From<Method> for Learner {
    fn from(method: Method) -> Self {
        NetworkRecipe::new(method).into()
    }
}

impl From<SvmMethod> for Learner {
    fn from(method: SvmMethod) -> Self {
        SvmRecipe::new(method).into()
    }
}

/// How to train. It holds no paths, and is stored with the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The model and the method.
    pub learner: Learner,
    /// The norm that measures a perturbation.
    pub norm: Exponent,
    /// The radius, in the units of the data. The validation rows are attacked within it too.
    pub eps: f64,
    /// The set that the adversary cannot leave. By default [`Dataset::default_domain`](crate::Dataset::default_domain).
    pub domain: Option<Domain>,
    /// The rows that are used.
    #[serde(default)]
    pub rows: Rows,
    /// The part of each class that is held out. By default none, or a fifth where η is chosen.
    pub validation: Option<f64>,
    /// The label of each class, in order. By default the data's distinct labels, sorted.
    pub classes: Option<Vec<String>>,
    /// The seed of every random choice.
    #[serde(default)]
    pub seed: u64,
}

impl Recipe {
    /// A method, or a whole [`NetworkRecipe`] or [`SvmRecipe`], against an adversary.
    pub fn new(learner: impl Into<Learner>, norm: impl Into<Exponent>, eps: f64) -> Self {
        let (learner, norm, rows) = (learner.into(), norm.into(), Rows::All);
        Self { learner, norm, eps, domain: None, rows, validation: None, classes: None, seed: 0 }
    }

    /// The recipe that a model's file stores, if riskbound trained it.
    pub fn of(model: &Model) -> Result<Option<Self>> {
        model.metadata(RECIPE_KEY).map(|text| serde_json::from_str(text).at(RECIPE_KEY)).transpose()
    }

    pub(super) fn validation_share(&self) -> f64 {
        self.validation.unwrap_or(if self.learner.etas().len() > 1 { TUNING_SHARE } else { 0.0 })
    }

    /// Checks every setting that can be checked without the data.
    pub fn validate(&self) -> Result<()> {
        check_radius(self.eps)?;
        let (share, in_range) = (self.validation_share(), |eta| (0.0..=1.0).contains(eta));
        match self.learner.grid() {
            _ if !(0.0..1.0).contains(&share) => {
                refuse!("the validation share must be at least 0 and below 1, not {share}")
            }
            Some(etas) if etas.is_empty() || !etas.iter().all(in_range) => {
                refuse!("η takes values from 0 to 1, not {etas:?}")
            }
            Some([_, _, ..]) if share == 0.0 => refuse!("choosing η needs validation rows"),
            _ => {}
        }
        match &self.learner {
            Learner::Network(_) if !cfg!(feature = "torch") => refuse!(
                "this build trains only linear SVMs; networks need the cargo feature `torch`. In the \
                 source folder, `scripts/with-torch cargo install --path . --features torch` \
                 installs libtorch and builds with it"
            ),
            Learner::Network(network) => network.validate(self),
            Learner::Svm(svm) => svm.validate(self),
        }
    }
}

pub(super) fn check_radius(eps: f64) -> Result<()> {
    if !(0.0..=MAX_RADIUS).contains(&eps) {
        refuse!("ε must be from 0 to {MAX_RADIUS:e}, not {eps}");
    }
    Ok(())
}
