//! How the entries of a stored example become a model's features: by shape, or by name.

use std::collections::HashMap;

use super::array::Array;
use crate::error::{Result, refuse};
use crate::model::Layout;

/// The most columns that a note lists.
const LISTED: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    /// The stored position of each feature, unless the two orders agree.
    order: Option<Vec<usize>>,
    /// What the user should know of it.
    pub note: Option<String>,
}

/// A name as exporters leave it, who replace its punctuation.
fn plain(name: &str) -> String {
    let name = name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "_");
    name.trim_matches('_').into()
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = (names.len() > LISTED).then(|| format!("and {} more", names.len() - LISTED));
    names.take(LISTED).cloned().chain(more).collect::<Vec<_>>().join(", ")
}

/// Two neighbours that differ only in a number at their end, which falls.
fn out_of_order(columns: &[String]) -> Option<&[String; 2]> {
    let split = |name: &str| {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem.to_owned(), name[stem.len()..].parse::<u64>().ok()?))
    };
    let falls = |[a, b]: &&[String; 2]| {
        split(a).zip(split(b)).is_some_and(|(a, b)| a.0 == b.0 && a.1 > b.1)
    };
    columns.array_windows().find(falls)
}

impl Arrangement {
    pub fn between(data: Layout, model: Layout) -> Result<Self> {
        let named = data.names.filter(|names| [names.len()] == data.shape);
        let is_image = model.shape.iter().filter(|&&size| size > 1).count() > 1;
        match (named, model.names) {
            (Some(columns), Some(features)) if columns != features => {
                Self::by_name(columns, features)
            }
            (Some(columns), None) if columns.len() > 1 && model.shape == data.shape => {
                let note = format!(
                    "The model does not name its features, so the columns were taken in this order: {}.",
                    listed(columns.iter())
                );
                Ok(Self { order: None, note: Some(note) })
            }
            (Some(columns), None) if is_image && let Some([a, b]) = out_of_order(columns) => {
                refuse!("the column {a:?} comes before {b:?}; put an image's pixels in their order")
            }
            _ => Self::by_shape(data.shape, model.shape),
        }
    }

    fn by_name(columns: &[String], features: &[String]) -> Result<Self> {
        let mut places = HashMap::<_, Vec<_>>::new();
        columns
            .iter()
            .zip(0..)
            .for_each(|(name, place)| places.entry(plain(name)).or_default().push(place));
        let mut used = vec![false; columns.len()];
        let place = |name: &String| {
            let alike: &[usize] = places.get(&plain(name)).map_or(&[], Vec::as_slice);
            let equal: Vec<_> = alike.iter().copied().filter(|&at| columns[at] == *name).collect();
            match (&equal[..], alike) {
                (&[place], _) | (_, &[place]) if !std::mem::replace(&mut used[place], true) => {
                    Ok(place)
                }
                (_, []) => refuse!(
                    "the model takes the feature {name:?}, but the columns are {}",
                    listed(columns.iter())
                ),
                _ => refuse!("it is not clear which column is the model's feature {name:?}"),
            }
        };
        let order = features.iter().map(place).collect::<Result<_>>()?;
        let unused: Vec<_> =
            columns.iter().zip(used).filter(|pair| !pair.1).map(|pair| pair.0).collect();
        let note = (!unused.is_empty()).then(|| {
            format!("The model does not take these columns: {}.", listed(unused.into_iter()))
        });
        Ok(Self { order: Some(order), note })
    }

    /// Matches two shapes by their axes. An equal number of entries is not enough: a flat row
    /// does not say whether a colour image has its channels first or last.
    fn by_shape(data: &[usize], model: &[usize]) -> Result<Self> {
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
        let note = order.as_ref().map(|_| "Channels were moved to the model's layout.".into());
        Ok(Self { order, note })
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
