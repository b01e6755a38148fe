//! A model as it was understood.

use serde::{Deserialize, Serialize};

use crate::bracket::Upper;
use crate::files::Source;
use crate::model::{LayerNorms, Model, Norms};
use crate::numerics::magnitude::Magnitude;

/// One node of the model's graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerSummary {
    /// What it computes.
    pub name: String,
    /// The layers that it reads, by their place in the list.
    pub inputs: Vec<usize>,
    /// Its shape for one example.
    pub shape: Vec<usize>,
    /// Upper bounds on the norms of its linear map of each input, where they were computed.
    pub norms: Vec<LayerNorms>,
}

/// A model as it was understood.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelSummary {
    /// Its files.
    pub files: Vec<Source>,
    /// The shape of one example.
    pub input_shape: Vec<usize>,
    /// The names of its features, where the file has them.
    pub feature_names: Option<Vec<String>>,
    /// The mean and the standard deviation that were put in front of it.
    pub normalisation: Option<[Vec<f64>; 2]>,
    /// The number of classes.
    pub classes: usize,
    /// Their names, where the file has them.
    pub class_names: Option<Vec<String>>,
    /// The operator above the logits.
    pub head: Option<String>,
    /// Whether the logits are affine in the input.
    pub linear: bool,
    /// Its nodes, starting with the input.
    pub layers: Vec<LayerSummary>,
    /// No margin changes by more than this for each unit of ℓ2 distance.
    pub margin_lipschitz: Upper,
    /// The same bound from the layers' norms alone, at any size.
    pub log10_norm_product: Option<Magnitude>,
}

impl ModelSummary {
    pub(crate) fn of(model: &Model, norms: Option<&Norms>) -> Self {
        let layers = model.graph.nodes.iter().enumerate().map(|(id, node)| LayerSummary {
            name: node.name.clone(),
            inputs: node.op.inputs().into_vec(),
            shape: node.shape.clone(),
            norms: norms.map_or(Vec::new(), |norms| norms.layers[id].clone()),
        });
        Self {
            files: model.sources().into(),
            input_shape: model.input_shape().into(),
            feature_names: model.feature_names().map(Into::into),
            normalisation: model.normalisation.clone(),
            classes: model.classes(),
            class_names: model.class_names().map(Into::into),
            head: model.head().map(Into::into),
            linear: model.is_linear(),
            layers: layers.collect(),
            margin_lipschitz: norms.map_or(Upper(f64::INFINITY), |norms| norms.margin_lipschitz),
            log10_norm_product: norms.map(|norms| norms.norm_product),
        }
    }

    /// The name of a class for people.
    pub(super) fn class_name(&self, class: usize) -> String {
        name_or_number(self.class_names.as_deref(), class)
    }

    pub(super) fn feature_name(&self, feature: usize) -> String {
        name_or_number(self.feature_names.as_deref(), feature)
    }
}

fn name_or_number(names: Option<&[String]>, place: usize) -> String {
    names.and_then(|names| names.get(place).cloned()).unwrap_or(place.to_string())
}
