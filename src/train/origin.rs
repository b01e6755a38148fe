//! What a model or a checkpoint came from, as its ONNX metadata records it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::examples::Split;
use super::recipe::{RECIPE_KEY, Recipe};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::network::Network;
use crate::model::onnx::Document;

const INPUTS_KEY: &str = "riskbound.inputs";

#[derive(Serialize, Deserialize)]
struct Inputs {
    data: Vec<Source>,
    /// The examples as they were trained on.
    examples_sha256: String,
    /// The model that was fine-tuned.
    start: Vec<Source>,
}

impl Inputs {
    fn digests(&self) -> impl Iterator<Item = &String> {
        self.start.iter().map(|source| &source.sha256).chain([&self.examples_sha256])
    }
}

pub struct Origin {
    pub recipe: Recipe,
    inputs: Inputs,
}

impl Origin {
    pub fn new(recipe: Recipe, split: &Split, data: &[Source], start: &[Source]) -> Self {
        let inputs =
            Inputs { data: data.into(), examples_sha256: split.digest(), start: start.into() };
        Self { recipe, inputs }
    }

    /// The files that were read.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.data.iter().chain(&self.inputs.start).map(|source| &*source.path)
    }

    /// The network as ONNX, with this origin.
    pub fn document(&self, network: &Network) -> Document {
        let mut document = Document::of(network);
        document.add_entry(RECIPE_KEY, json!(self.recipe).to_string());
        document.add_entry(INPUTS_KEY, json!(self.inputs).to_string());
        document
    }

    /// Checks that a file's metadata records this origin. Files may have been renamed since.
    pub fn check<'a>(&self, entry: impl Fn(&str) -> Option<&'a str>) -> Result<()> {
        let text = |key| entry(key).unwrap_or_default();
        let recipe: Recipe = serde_json::from_str(text(RECIPE_KEY)).at("its recipe")?;
        let inputs: Inputs = serde_json::from_str(text(INPUTS_KEY)).at("its inputs")?;
        if let Some(difference) = difference("recipe", &json!(recipe), &json!(self.recipe)) {
            refuse!("{difference}");
        }
        if !inputs.digests().eq(self.inputs.digests()) {
            refuse!("it started from other examples or other weights");
        }
        Ok(())
    }
}

/// The first setting in which two recipes differ.
fn difference(name: &str, old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) if old.keys().eq(new.keys()) => {
            old.iter().find_map(|(key, old)| {
                difference(if key == "name" { name } else { key }, old, &new[key])
            })
        }
        _ => (old != new).then(|| format!("it has the {name} {old:.80}, not {new:.80}")),
    }
}
