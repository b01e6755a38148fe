//! Training: linear SVMs in every build, and networks on libtorch with the feature `torch`.
//!
//! ```
//! use riskbound::train::{Recipe, SvmMethod, Training};
//! use riskbound::{Analysis, Dataset, Norm, Settings};
//!
//! let data = Dataset::load("examples/digits/train.npz")?;
//! let method = SvmMethod::Wasserstein { label_cost: None };
//! let trained = Training::new(&data, Recipe::new(method, Norm::L2, 0.1))?.run()?;
//! trained.write_onnx(std::env::temp_dir().join("riskbound-svm.onnx"))?;
//!
//! let (model, test) = (trained.model()?, Dataset::load("examples/digits/test.csv")?);
//! let report = Analysis::new(&model, &test, Settings::new(Norm::L2, [0.1]))?.risk()?;
//! assert!(report.pointwise[0].empirical.upper.0 < 0.1);
//! # Ok::<(), riskbound::Error>(())
//! ```
//!
//! A network takes a [`Method`] in the same place, or a whole [`NetworkRecipe`].

mod architecture;
mod device;
mod examples;
mod method;
mod origin;
mod outcome;
mod recipe;
mod svm;
#[cfg(test)]
mod tests;
#[cfg(feature = "torch")]
mod torch;

use std::path::{Path, PathBuf};

pub use architecture::{Architecture, MAX_PARAMETERS};
pub use device::Device;
pub use method::{Method, NetworkRecipe, Optimiser, Precision, STEPS, Schedule};
pub use outcome::{Candidate, Epoch, Outcome, Trained};
pub use recipe::{ETAS, Exponent, Learner, RECIPE_KEY, Recipe};
pub use svm::{MAX_SVM_FEATURES, Solution, SvmMethod, SvmRecipe};
#[cfg(feature = "torch")]
pub use {tch, torch::adversary, torch::ifgsm_errors};

use crate::data::Dataset;
use crate::error::{Place, Result, refuse};
use crate::files::{Source, check_outputs};
use crate::model::Model;
use crate::model::network::Network;
use crate::model::onnx::{Document, lift};
use crate::profile::Progress;
use examples::{Split, class_names, feature_names, input_shape};
use origin::Origin;

/// The metadata entry that holds the fitted candidates and the choice among them.
const CANDIDATES_KEY: &str = "riskbound.candidates";

/// A run that is ready to start: its recipe is checked, and its data and first weights are in place.
pub struct Training<'a> {
    origin: Origin,
    network: Network,
    split: Split,
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    device: Device,
    checkpoint: Option<PathBuf>,
    metrics: Option<PathBuf>,
    progress: &'a dyn Progress,
}

impl<'a> Training<'a> {
    /// Prepares to train a new model.
    pub fn new(data: &Dataset, mut recipe: Recipe) -> Result<Self> {
        recipe.validate()?;
        let (shape, names) = (input_shape(data), class_names(data, recipe.classes.as_deref())?);
        let mut network = match &mut recipe.learner {
            Learner::Svm(_) => svm::blank(&shape, names.len()).at(data.place())?,
            Learner::Network(NetworkRecipe { architecture, method, .. }) => architecture
                .get_or_insert_with(|| Architecture::usual(&shape, method))
                .build(&shape, names.len(), method, recipe.seed)?,
        };
        let numbered = names.iter().enumerate().all(|(class, name)| *name == class.to_string());
        network.class_names = (!numbered).then_some(names);
        network.feature_names = feature_names(data);
        let mut training = Self::prepare(data, recipe, network, &[])?;
        let Self { origin: Origin { recipe, .. }, network, split, .. } = &mut training;
        if let Learner::Network(NetworkRecipe { architecture: Some(layers), method, .. }) =
            &recipe.learner
        {
            layers.standardise(network, &split.training, recipe, method);
        }
        Ok(training)
    }

    /// Prepares to train the network of an ONNX file further. A batch normalisation keeps its
    /// statistics and joins the layer before it, and a final softmax is dropped.
    pub fn fine_tune(model: impl AsRef<Path>, data: &Dataset, recipe: Recipe) -> Result<Self> {
        recipe.validate()?;
        if !matches!(recipe.learner, Learner::Network(NetworkRecipe { architecture: None, .. })) {
            refuse!("a model to fine-tune takes a method for networks, and no architecture");
        }
        let (mut network, model) = lift(model.as_ref())?;
        architecture::check_parameters(network.parameters())?;
        network.class_names = recipe.classes.clone().or(network.class_names);
        Self::prepare(data, recipe, network, model.sources())
    }

    fn prepare(
        data: &Dataset,
        mut recipe: Recipe,
        network: Network,
        start: &[Source],
    ) -> Result<Self> {
        // Reading it back finds a model that is past the limits of analysis before it is trained.
        let model = Document::of(&network).model()?;
        let domain = recipe.domain.take().unwrap_or_else(|| data.default_domain());
        let split = Split::new(data, &recipe, &model, domain.clone())?;
        (recipe.domain, recipe.validation) = (Some(domain), Some(recipe.validation_share()));
        if let Learner::Network(network) = &mut recipe.learner {
            network.epochs = Some(network.epochs_on(split.training.len()));
        }
        let origin = Origin::new(recipe, &split, data.sources(), start);
        Ok(Self {
            origin,
            network,
            split,
            device: Device::Auto,
            checkpoint: None,
            metrics: None,
            progress: &(),
        })
    }

    /// Trains a network on this device. A linear SVM is always fitted on the CPU.
    pub fn on(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Keeps a network's state in this file, and goes on from it if it exists. On the same CPU with
    /// the same number of threads, the result is that of a run which was never stopped.
    pub fn with_checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Keeps a CSV file up to date, with a row for each [`Epoch`], or for each [`Solution`].
    pub fn with_metrics(self, path: impl Into<PathBuf>) -> Self {
        Self { metrics: Some(path.into()), ..self }
    }

    /// Reports progress to `progress`.
    pub fn with_progress(self, progress: &'a dyn Progress) -> Self {
        Self { progress, ..self }
    }

    /// Whether `model` is the finished result of this recipe on these examples.
    pub fn has_made(&self, model: &Model) -> bool {
        model.metadata(CANDIDATES_KEY).is_some()
            && self.origin.check(|key| model.metadata(key)).is_ok()
    }

    /// Trains the model. libtorch gets as many threads as rayon's current pool has.
    pub fn run(&self) -> Result<Trained> {
        let outputs = [&self.checkpoint, &self.metrics].into_iter().flatten();
        check_outputs(outputs.map(AsRef::as_ref), self.origin.paths())?;
        match &self.origin.recipe.learner {
            Learner::Svm(settings) => svm::fit(self, settings),
            #[cfg(feature = "torch")]
            Learner::Network(settings) => torch::fit(self, settings),
            #[cfg(not(feature = "torch"))]
            Learner::Network(_) => unreachable!("the recipe was refused"),
        }
    }

    fn trained(&self, network: &Network, outcome: Outcome) -> Result<Trained> {
        self.write_metrics(&outcome)?;
        let mut document = self.origin.document(network);
        let choice =
            serde_json::json!({ "candidates": outcome.candidates, "chosen": outcome.chosen });
        document.add_entry(CANDIDATES_KEY, choice.to_string());
        Ok(Trained {
            recipe: self.origin.recipe.clone(),
            parameters: network.parameters(),
            notes: self.split.notes.clone(),
            outcome,
            rows: self.split.training.rows.clone(),
            validation_rows: self
                .split
                .validation
                .iter()
                .flat_map(|held| held.rows.clone())
                .collect(),
            budgets: None,
            document,
        })
    }

    fn write_metrics(&self, outcome: &Outcome) -> Result<()> {
        self.metrics.iter().try_for_each(|path| outcome.write_metrics(path))
    }
}
