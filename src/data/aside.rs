//! The files that go with a data set: weights of its examples, and a box for its features.

use std::path::Path;

use super::array::{Array, Values};
use super::format::{Format, open};
use super::numpy::Archive;
use super::{Arrangement, Content, ReadOptions, read_examples};
use crate::error::{Place, Result, refuse};
use crate::model::{Layout, Model};
use crate::threat::Domain;

/// Reads a weight for each example: one column in any data format, or the array `weight` of an NPZ
/// file. `None` for an NPZ file without that array.
pub(crate) fn read_weights(path: &Path) -> Result<Option<Vec<f64>>> {
    let read = || match open(path)? {
        (Format::Npz, _) => {
            let mut archive = Archive::open(path)?;
            archive.has("weight").then(|| Ok(archive.array("weight")?.to_vec())).transpose()
        }
        _ => match read_examples(path, &ReadOptions::default())?.array {
            array if array.width() == 1 => Ok(Some(array.to_vec())),
            array => refuse!("weights are one column, but this has the shape {:?}", array.shape),
        },
    };
    read().in_file(path)
}

/// Whether a file is an NPZ archive.
pub(crate) fn is_archive(path: &Path) -> bool {
    matches!(open(path), Ok((Format::Npz, _)))
}

/// Reads a box with a range for each feature of `model`: an NPZ file with the arrays `lo` and
/// `hi`, or any data file whose two rows are the lower and the upper ends.
pub fn read_box(path: &Path, model: &Model) -> Result<Domain> {
    read_box_for(path, model.layout())
}

pub(crate) fn read_box_for(path: &Path, features: Layout) -> Result<Domain> {
    let read = || match open(path)? {
        (Format::Npz, _) => {
            let mut archive = Archive::open(path)?;
            let (lo, hi) = (archive.array("lo")?, archive.array("hi")?);
            if lo.shape != hi.shape {
                refuse!("lo has the shape {:?}, and hi {:?}", lo.shape, hi.shape);
            }
            let values = Values::Doubles([lo.to_vec(), hi.to_vec()].concat());
            box_of(&Array { shape: [&[2], &lo.shape[..]].concat(), values }, None, features)
        }
        _ => {
            let Content { array, columns, .. } = read_examples(path, &ReadOptions::default())?;
            box_of(&array, columns.as_deref(), features)
        }
    };
    read().in_file(path)
}

/// The box whose ends are the two rows.
pub(super) fn box_of(ends: &Array, names: Option<&[String]>, features: Layout) -> Result<Domain> {
    if ends.rows() != 2 {
        refuse!(
            "a domain has two rows, the lower and the upper ends, but this has {}",
            ends.rows()
        );
    }
    let arrangement = Arrangement::between(Layout { shape: ends.row_shape(), names }, features)?;
    let [lo, hi] = [0, 1].map(|row| arrangement.row(ends, row, |end| end));
    let domain = Domain::FeatureBox { lo, hi };
    domain.validate(features.shape.iter().product()).map(|()| domain)
}
