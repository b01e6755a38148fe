//! Inputs by their names on the command line: files, unless the caller holds them in memory.

use std::collections::HashMap;
use std::path::Path;

use crate::data::{Dataset, ReadOptions, is_archive, read_box_of_shape, read_weights};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::Model;
use crate::report::Report;
use crate::threat::Domain;

/// What a caller holds in place of files.
#[derive(Clone, Debug, Default)]
pub struct Memory<'a> {
    /// By its name on the command line: the bytes of an ONNX model, an NPY array or a JSON report.
    pub entries: HashMap<&'a str, &'a [u8]>,
    /// What the caller did to them, in sentences for the report.
    pub notes: Vec<String>,
}

impl<'a> Memory<'a> {
    fn get(&self, path: &Path) -> Option<(&'a str, &'a [u8])> {
        self.entries.get_key_value(path.to_str()?).map(|(&name, &bytes)| (name, bytes))
    }

    pub(super) fn model(&self, path: &Path) -> Result<Model> {
        match self.get(path) {
            Some((name, bytes)) => Model::from_onnx(name, bytes),
            None => Model::load(path),
        }
    }

    pub(super) fn data(&self, path: &Path, options: &ReadOptions) -> Result<Dataset> {
        match (self.get(path), options.labels.as_ref().map(|labels| self.get(labels))) {
            (None, None | Some(None)) => Dataset::read(path, options),
            (Some(examples), labels @ (None | Some(Some(_)))) => {
                Dataset::from_npy(examples, labels.flatten(), options.scale)
            }
            _ => refuse!(
                "{}: examples and labels must both be files or both be arrays",
                path.display()
            ),
        }
    }

    pub(super) fn report(&self, path: &Path) -> Result<(Report, Source)> {
        match self.get(path) {
            Some((name, bytes)) => {
                Ok((Report::from_json(bytes).at(name)?, Source::of_bytes(name, bytes)))
            }
            None => Ok((Report::read_json(path)?, Source::of(path).in_file(path)?)),
        }
    }

    /// The unscaled rows of an array in memory, in the layout of `shape`.
    fn rows(array: (&str, &[u8]), shape: &[usize]) -> Result<ndarray::Array2<f64>> {
        let data = Dataset::from_npy(array, None, Some(1.0))?;
        data.examples_as(&(0..data.rows()).collect::<Vec<_>>(), shape).at(array.0)
    }

    pub(super) fn feature_box(&self, path: &Path, shape: &[usize]) -> Result<Domain> {
        let Some(array) = self.get(path) else { return read_box_of_shape(path, shape) };
        match Self::rows(array, shape)?.outer_iter().collect::<Vec<_>>()[..] {
            [lo, hi] => Ok(Domain::FeatureBox { lo: lo.to_vec(), hi: hi.to_vec() }),
            _ => refuse!("{}: a domain is a pair of the lower and the upper ends", array.0),
        }
    }

    /// The weights that are `given`, or else those that the `data` holds.
    pub(super) fn weights(&self, given: Option<&Path>, data: &Path) -> Result<Option<Vec<f64>>> {
        match (given, given.and_then(|path| self.get(path))) {
            (_, Some(array)) => Ok(Some(Self::rows(array, &[1])?.into_iter().collect())),
            (Some(file), _) => read_weights(file)?
                .ok_or("it has no array named \"weight\"")
                .in_file(file)
                .map(Some),
            (None, _) if is_archive(data) => read_weights(data),
            (None, _) => Ok(None),
        }
    }
}
