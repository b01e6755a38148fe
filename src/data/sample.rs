//! The rows of a data set that are analysed, in the layout and the classes of one model.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::Dataset;
use super::array::Array;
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

/// How the entries of a stored example become a model's features.
#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    /// The stored position of each feature, unless the two orders agree.
    order: Option<Vec<usize>>,
}

impl Arrangement {
    /// Matches two shapes by their axes. An equal number of entries is not enough: a flat row
    /// does not say whether a colour image has its channels first or last.
    pub fn between(data: &[usize], model: &[usize]) -> Result<Self> {
        let squeezed =
            |shape: &[usize]| shape.iter().copied().filter(|&dim| dim != 1).collect::<Vec<_>>();
        let (stored, wanted) = (squeezed(data), squeezed(model));
        let moved = |axes: [usize; 3]| {
            let positions = ndarray::Array::from_iter(0..stored.iter().product::<usize>());
            let image = positions.into_shape_with_order(&stored[..]).expect("the shape is its own");
            Some(image.permuted_axes(&axes[..]).iter().copied().collect())
        };
        let order = match (&stored[..], &wanted[..]) {
            _ if stored == wanted => None,
            (&[flat], &[height, width]) | (&[height, width], &[flat]) if flat == height * width => {
                None
            }
            (&[h, w, c], _) if c <= 4 && wanted == [c, h, w] => moved([2, 0, 1]),
            (&[c, h, w], _) if c <= 4 && wanted == [h, w, c] => moved([1, 2, 0]),
            _ if stored.iter().product::<usize>() == wanted.iter().product::<usize>() => refuse!(
                "examples have the shape {data:?} but {model:?} is needed, and the order of \
                 their values is ambiguous; save the data in that shape"
            ),
            _ => refuse!("examples have the shape {data:?}, but {model:?} is needed"),
        };
        Ok(Self { order })
    }

    pub fn row<T: Copy>(&self, array: &Array, row: usize, convert: impl Fn(f64) -> T) -> Vec<T> {
        let mut stored = Vec::new();
        array.extend_with_row(row, &mut stored, convert);
        match &self.order {
            Some(order) => order.iter().map(|&position| stored[position]).collect(),
            None => stored,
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
        let arrangement = Arrangement::between(data.shape(), model.input_shape())?;
        let (classes, label_rule) = labels.classes(model.classes(), class_names)?;
        let scaled =
            (data.scale != 1.0).then(|| format!("Stored values were divided by {}.", data.scale));
        let moved =
            arrangement.order.as_ref().map(|_| "Channels were moved to the model's layout.".into());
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
