//! What a run measured, and the trained model with its files.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::svm::Solution;
use crate::data::numpy::ArchiveWriter;
use crate::error::{Result, refuse};
use crate::files::write_atomically;
use crate::model::Model;
use crate::model::onnx::Document;

/// The measurements of one epoch. They are estimates that guide training, and never bounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The η of the model in training, where the method has one.
    pub eta: Option<f64>,
    /// Its number, from 1.
    pub epoch: usize,
    /// The mean of the objective over its steps.
    pub loss: f64,
    /// The error on the points that the objective saw, or within the bounds that it saw.
    pub error: f64,
    /// The learning rate of its last step.
    pub learning_rate: f64,
    /// The radius of its last step.
    pub radius: f64,
    /// (mean ε_iᵖ)^(1/p) over all budgets, which Algorithm 1 keeps at ε.
    pub budget: Option<f64>,
    /// The error on the validation rows.
    pub clean_error: Option<f64>,
    /// Their error under 15 steps of IFGSM within ε.
    pub attacked_error: Option<f64>,
    /// The part of them that a certified method's own bound leaves open at ε, in plain float32.
    pub bound_error: Option<f64>,
    /// The time of its steps, without validation and checkpoints.
    pub seconds: f64,
}

/// One model that was fitted to the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// Its η, where the method has one.
    pub eta: Option<f64>,
    /// The error on the validation rows.
    pub clean_error: Option<f64>,
    /// Their error under attack within ε, which chooses among candidates.
    pub attacked_error: Option<f64>,
    /// For a linear SVM, the duality gap of each separating plane.
    pub solutions: Vec<Solution>,
}

/// What a run measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Each epoch of each candidate. A linear SVM has none.
    pub epochs: Vec<Epoch>,
    /// One model for each η, or just one.
    pub candidates: Vec<Candidate>,
    /// The place of the candidate that was kept.
    pub chosen: usize,
}

impl Outcome {
    /// The last epoch of the candidate that was kept.
    pub fn last_epoch(&self) -> Option<&Epoch> {
        let eta = self.candidates.get(self.chosen)?.eta;
        self.epochs.iter().rfind(|epoch| epoch.eta == eta)
    }

    /// Adds a candidate, and says whether it is the best so far. The larger η wins a tie.
    pub(super) fn consider(&mut self, candidate: Candidate) -> bool {
        let rank = |of: &Candidate| (of.attacked_error, of.eta.map(|eta| -eta));
        let best =
            self.candidates.get(self.chosen).is_none_or(|best| rank(&candidate) < rank(best));
        if best {
            self.chosen = self.candidates.len();
        }
        self.candidates.push(candidate);
        best
    }

    /// Writes the epochs as CSV, or else the candidates' planes.
    pub(super) fn write_metrics(&self, path: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Errors {
            eta: Option<f64>,
            clean_error: Option<f64>,
            attacked_error: Option<f64>,
        }
        write_atomically(path, |file| {
            let mut table = csv::Writer::from_writer(file);
            self.epochs.iter().try_for_each(|epoch| table.serialize(epoch))?;
            for &Candidate { eta, clean_error, attacked_error, ref solutions } in &self.candidates {
                let errors = Errors { eta, clean_error, attacked_error };
                solutions.iter().try_for_each(|solution| table.serialize((&errors, solution)))?;
            }
            table.flush()
        })
    }
}

/// A trained model, with the record of its training.
#[derive(Clone, Debug, Serialize)]
pub struct Trained {
    /// The recipe, with the defaults that depend on the data filled in.
    pub recipe: Recipe,
    /// The number of weights and biases.
    pub parameters: usize,
    /// What was done to the data, in sentences for the user.
    pub notes: Vec<String>,
    /// What was measured.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The rows of the data that were trained on.
    #[serde(skip)]
    pub rows: Vec<usize>,
    /// The rows that were held out.
    pub validation_rows: Vec<usize>,
    /// For FDRO and FWDRO, the budget ε_i that each of `rows` has learned.
    #[serde(skip)]
    pub budgets: Option<Vec<f64>>,
    #[serde(skip)]
    pub(super) document: Document,
}

impl Trained {
    /// The model, just as [`Model::load`] would read it from its file.
    pub fn model(&self) -> Result<Model> {
        self.document.model()
    }

    /// Writes the model as ONNX, with its recipe in the metadata.
    pub fn write_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        self.document.write(path.as_ref())
    }

    /// Writes the budgets as an NPZ file with the arrays `index` (row) and `eps`.
    pub fn write_budgets(&self, path: impl AsRef<Path>) -> Result<()> {
        let Some(budgets) = &self.budgets else { refuse!("only FDRO and FWDRO learn budgets") };
        write_atomically(path.as_ref(), |file| {
            let (mut archive, shape) = (ArchiveWriter::new(file), [budgets.len()]);
            archive.add("index", &shape, self.rows.iter().map(|&row| row as i64))?;
            archive.add("eps", &shape, budgets.iter().copied())?;
            archive.finish()
        })
    }

    /// Writes the recipe and the measurements as JSON.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |file| Ok(serde_json::to_writer(file, self)?))
    }
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Outcome { candidates, chosen, .. } = &self.outcome;
        let (rows, held_out) = (self.rows.len(), self.validation_rows.len());
        writeln!(
            f,
            "Trained {} parameters on {rows} rows, with {held_out} held out.",
            self.parameters
        )?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        if let Some(Epoch { epoch, loss, error, .. }) = self.outcome.last_epoch() {
            writeln!(f, "Epoch {epoch}: loss {loss:.4}, training error {error:.4}")?;
        }
        for Solution { class, objective, gap, .. } in &candidates[*chosen].solutions {
            writeln!(f, "Class {class}: objective {objective:.8}, duality gap {gap:.1e}")?;
        }
        for (place, candidate) in candidates.iter().enumerate() {
            let Some((clean, attacked)) = candidate.clean_error.zip(candidate.attacked_error)
            else {
                continue;
            };
            let eta = candidate.eta.map_or(String::new(), |eta| format!(" at η = {eta}"));
            let mark = if place == *chosen && candidates.len() > 1 { " (chosen)" } else { "" };
            writeln!(
                f,
                "Validation error{eta}: {clean:.4} clean, {attacked:.4} under attack{mark}"
            )?;
        }
        Ok(())
    }
}
