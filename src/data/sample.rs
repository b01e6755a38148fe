//! The rows of a data set that are analysed, in the layout and the classes of one model.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Arrangement, Dataset};
use crate::error::{Place, Result, refuse};
use crate::model::Model;
use crate::threat::Domain;

/// Which rows to analyse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rows {
    /// Every row.
    #[default]
    All,
    /// The first rows. Files are often sorted, so these support no claim about the population.
    First(usize),
    /// This many rows, drawn without replacement by the seed.
    Sample(usize),
}

impl Rows {
    /// The chosen rows of a file with `total` of them, in the file's order.
    pub fn choose(self, total: usize, seed: u64) -> Result<Vec<usize>> {
        match self {
            Self::First(0) | Self::Sample(0) => refuse!("at least one row must be chosen"),
            Self::All => Ok((0..total).collect()),
            Self::First(count) => Ok((0..count.min(total)).collect()),
            Self::Sample(count) => {
                let mut rows: Vec<_> = (0..total).collect();
                rows.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(seed));
                rows.truncate(count);
                rows.sort_unstable();
                Ok(rows)
            }
        }
    }
}

/// Labelled examples as one model sees them: in its layout, in `f32`, and with its class numbers.
#[derive(Clone, Debug)]
pub struct Sample<'a> {
    data: &'a Dataset,
    arrangement: Arrangement,
    rows: Vec<usize>,
    /// The class of every row of the data.
    classes: Vec<u32>,
    notes: Vec<String>,
}

impl<'a> Sample<'a> {
    /// Fits the `rows` of `data` to `model`, and checks them against `domain`. `class_names` gives
    /// the label of each class where the model's file does not.
    pub fn new(
        data: &'a Dataset,
        rows: Vec<usize>,
        model: &Model,
        class_names: Option<&[String]>,
        domain: &Domain,
    ) -> Result<Self> {
        domain.validate(model.features())?;
        if let Some(names) = class_names.filter(|names| names.len() != model.classes()) {
            refuse!(
                "{} class names were given, but the model has {} classes",
                names.len(),
                model.classes()
            );
        }
        Self::fit(data, rows, model, class_names.or(model.class_names()), domain).at(data.place())
    }

    fn fit(
        data: &'a Dataset,
        rows: Vec<usize>,
        model: &Model,
        class_names: Option<&[String]>,
        domain: &Domain,
    ) -> Result<Self> {
        let labels = data.required_labels()?;
        data.check_rows(&rows)?;
        let arrangement = Arrangement::between(data.layout(), model.layout())?;
        let (classes, label_rule) = labels.classes(model.classes(), class_names)?;
        let scaled =
            (data.scale != 1.0).then(|| format!("Stored values were divided by {}.", data.scale));
        let moved = arrangement.note.clone();
        let notes =
            [scaled, moved, data.note.map(Into::into), label_rule].into_iter().flatten().collect();
        let sample = Self { data, arrangement, rows, classes, notes };
        if *domain != Domain::None {
            for (i, row) in sample.rows.iter().enumerate() {
                domain.admit(&sample.example(i)).at(format_args!("row {row}"))?;
            }
        }
        Ok(sample)
    }

    /// The data that the sample is taken from.
    pub fn data(&self) -> &'a Dataset {
        self.data
    }

    /// The row of the file that each example comes from. There is at least one.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The i-th example.
    pub fn example(&self, i: usize) -> Vec<f32> {
        self.arrangement
            .row(&self.data.array, self.rows[i], |value| (value / self.data.scale) as f32)
    }

    /// The class of the i-th example.
    pub fn class(&self, i: usize) -> usize {
        self.classes[self.rows[i]] as usize
    }

    /// What was done to the data, in sentences for the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
