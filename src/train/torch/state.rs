//! Everything that a run needs to go on, and the checkpoint that keeps it.
//!
//! A checkpoint is the model so far as an ONNX file, with the rest in unused tensors and metadata.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::net::{Net, entries};
use crate::error::{Place, Result, refuse};
use crate::model::onnx::Document;
use crate::train::Outcome;
use crate::train::origin::Origin;

const STATE_KEY: &str = "riskbound.checkpoint";

/// The version of the format. Every later release reads every earlier version.
const VERSION: u64 = 1;

/// The part of the state that is not a tensor.
#[derive(Default, Serialize, Deserialize)]
pub struct Position {
    /// The epochs and candidates that are finished.
    pub outcome: Outcome,
    /// The steps that the next candidate has made.
    pub step: usize,
    /// The loss of its first step.
    pub first_loss: f64,
    /// The time of its present epoch's steps.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

pub struct State {
    pub position: Position,
    pub weights: Tensor,
    /// The running means that centring takes from the biases, in the layout of the weights.
    pub offsets: Tensor,
    pub moments: [Tensor; 2],
    /// The weights of the best finished candidate.
    pub best: Tensor,
    /// Each example's ε_i.
    pub budgets: Tensor,
    /// The loss and the errors of the present epoch, summed over its examples.
    pub sums: Tensor,
}

impl State {
    /// The state before the first step.
    pub fn new(net: &Net, examples: usize, eps: f64) -> Self {
        let (weights, doubles) = (net.weights(), (Kind::Double, net.device));
        let [offsets, first, second, best] = [(); 4].map(|()| weights.zeros_like());
        let (budgets, sums) =
            (Tensor::full(examples as i64, eps, doubles), Tensor::zeros(2, doubles));
        Self {
            position: Position::default(),
            weights,
            offsets,
            moments: [first, second],
            best,
            budgets,
            sums,
        }
    }

    /// The weights of the model as it stands.
    pub fn settled(&self) -> Tensor {
        &self.weights - &self.offsets
    }

    fn tensors(&self) -> [(&'static str, &Tensor); 7] {
        [
            ("checkpoint.weights", &self.weights),
            ("checkpoint.offsets", &self.offsets),
            ("checkpoint.first_moment", &self.moments[0]),
            ("checkpoint.second_moment", &self.moments[1]),
            ("checkpoint.best", &self.best),
            ("checkpoint.budgets", &self.budgets),
            ("checkpoint.sums", &self.sums),
        ]
    }

    pub fn is_finite(&self) -> bool {
        self.tensors().iter().all(|(_, tensor)| tensor.abs().max().double_value(&[]).is_finite())
    }

    pub fn save(&self, path: &Path, net: &Net, origin: &Origin) -> Result<()> {
        let mut document = origin.document(&net.with_weights(&self.settled()));
        let position = Versioned { version: VERSION, content: &self.position };
        document.add_entry(STATE_KEY, serde_json::json!(position).to_string());
        for (name, tensor) in self.tensors() {
            match tensor.kind() {
                Kind::Double => document.add_list(name.into(), &entries::<f64>(tensor)),
                _ => document.add_list(name.into(), &entries::<f32>(tensor)),
            };
        }
        document.write(path)
    }

    /// Takes over a checkpoint of the same run.
    pub fn restore(&mut self, path: &Path, origin: &Origin) -> Result<()> {
        let document = Document::read(path)?;
        let Some(text) = document.entry(STATE_KEY) else { refuse!("it is not a checkpoint") };
        let Versioned::<serde_json::Value> { version, content } =
            serde_json::from_str(text).at(STATE_KEY)?;
        if version > VERSION {
            refuse!("its format is {version}, and this release reads up to {VERSION}");
        }
        origin.check(|key| document.entry(key)).at("it belongs to another run")?;
        self.position = serde_json::from_value(content).at(STATE_KEY)?;
        for (name, tensor) in self.tensors() {
            tensor
                .shallow_clone()
                .copy_(&Tensor::from_slice(&document.list(name, tensor.numel())?));
        }
        Ok(())
    }
}
