//! From a data set to the classes, the input shape, and the training and validation examples.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::{Array2, ArrayView1};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use super::recipe::Recipe;
use crate::data::{Dataset, Sample};
use crate::error::{Place, Result, refuse};
use crate::files::hexadecimal;
use crate::model::Model;
use crate::threat::Domain;

/// With more classes than this, labels that mostly occur once are taken for a mistake.
const FEW_CLASSES: usize = 50;

/// What random numbers are for. Each purpose has its own, so that none shifts another's.
#[derive(Clone, Copy)]
pub enum Purpose {
    Split,
    Weights,
    #[cfg(feature = "torch")]
    Epoch(usize),
}

pub fn generator(seed: u64, purpose: Purpose) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    // Stream 0 draws `Rows::Sample`.
    generator.set_stream(match purpose {
        Purpose::Split => 1,
        Purpose::Weights => 2,
        #[cfg(feature = "torch")]
        Purpose::Epoch(epoch) => 3 + epoch as u64,
    });
    generator
}

/// The shape of a new model's input: the data's own, with a channel for a grey image.
pub fn input_shape(data: &Dataset) -> Vec<usize> {
    match *data.shape() {
        [] => vec![1],
        [height, width] => vec![1, height, width],
        _ => data.shape().into(),
    }
}

/// The names of a new model's features, if the data gives each its own.
pub fn feature_names(data: &Dataset) -> Option<Vec<String>> {
    let distinct = |names: &&[String]| names.iter().collect::<BTreeSet<_>>().len() == names.len();
    data.layout().names.filter(distinct).map(Into::into)
}

/// The label of each class of a new model.
pub fn class_names(data: &Dataset, given: Option<&[String]>) -> Result<Vec<String>> {
    let names = match given {
        Some(names) => names.into(),
        None => data.required_labels().at(data.place())?.distinct(),
    };
    match names.len() {
        0 | 1 => {
            refuse!("{}: training needs two classes, but there is only {names:?}", data.place())
        }
        count if given.is_none() && count > FEW_CLASSES.max(data.rows() / 2) => refuse!(
            "{}: {count} distinct labels in {} rows do not look like classes; check the labels, \
             or list them with --classes",
            data.place(),
            data.rows()
        ),
        _ => Ok(names),
    }
}

/// Examples in a model's layout, one in each row, with their classes.
pub struct Examples {
    pub x: Array2<f32>,
    pub y: Vec<i64>,
    /// The row of the data that each comes from.
    pub rows: Vec<usize>,
}

impl Examples {
    /// The examples at these places of the sample.
    pub fn of(sample: &Sample, places: &[usize]) -> Self {
        let mut x = Array2::zeros((places.len(), sample.example(0).len()));
        for (mut row, &place) in x.rows_mut().into_iter().zip(places) {
            row.assign(&ArrayView1::from(&sample.example(place)));
        }
        let y = places.iter().map(|&place| sample.class(place) as i64).collect();
        Self { x, y, rows: places.iter().map(|&place| sample.rows()[place]).collect() }
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn entries(&self) -> &[f32] {
        self.x.as_slice().expect("rows are stored in order")
    }
}

pub struct Split {
    pub training: Examples,
    pub validation: Option<Examples>,
    pub domain: Domain,
    pub notes: Vec<String>,
}

impl Split {
    /// Holds out the same part of each class, but never all of one.
    pub fn new(data: &Dataset, recipe: &Recipe, model: &Model, domain: Domain) -> Result<Self> {
        let rows = recipe.rows.choose(data.rows(), recipe.seed)?;
        let sample = Sample::new(data, rows, model, None, &domain)?;
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        (0..sample.rows().len()).for_each(|i| classes.entry(sample.class(i)).or_default().push(i));
        let (share, mut random) =
            (recipe.validation_share(), generator(recipe.seed, Purpose::Split));
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        for mut places in classes.into_values() {
            places.shuffle(&mut random);
            let held = ((share * places.len() as f64).round() as usize).min(places.len() - 1);
            validation.extend(places.drain(..held));
            training.extend(places);
        }
        if share > 0.0 && validation.is_empty() {
            refuse!("{}: a share of {share} leaves no row for validation", data.place());
        }
        let examples = |mut places: Vec<usize>| {
            places.sort_unstable();
            Examples::of(&sample, &places)
        };
        let (training, validation) =
            (examples(training), (share > 0.0).then(|| examples(validation)));
        Ok(Self { training, validation, domain, notes: sample.notes().into() })
    }

    /// The SHA-256 of the examples and their classes, which does not depend on their file's format.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        for examples in [Some(&self.training), self.validation.as_ref()].into_iter().flatten() {
            hasher.update(bytemuck::cast_slice::<_, u8>(examples.entries()));
            hasher.update(bytemuck::cast_slice::<_, u8>(&examples.y));
        }
        hexadecimal(hasher)
    }
}
