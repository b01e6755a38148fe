//! Inputs by their names on the command line: files, unless the caller holds them in memory.

use std::collections::HashMap;
use std::path::Path;

use crate::data::{Dataset, ReadOptions, is_archive, read_box_for, read_weights};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::{Layout, Model};
use crate::report::Report;
use crate::threat::Domain;

/// What a caller holds in place of files.
#[derive(Clone, Debug, Default)]
pub struct Memory<'a> {
    /// By its name on the command line: the bytes of an ONNX model, an NPY array or a JSON report.
    pub entries: HashMap<&'a str, &'a [u8]>,
    /// The names of the columns, for those arrays that are tables.
    pub columns: HashMap<String, Vec<String>>,
}

/// A name and its bytes.
type Entry<'a> = (&'a str, &'a [u8]);

impl<'a> Memory<'a> {
    fn get(&self, path: &Path) -> Option<Entry<'a>> {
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
                self.table(examples, labels.flatten(), options.scale)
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

    fn table(&self, array: Entry, labels: Option<Entry>, scale: Option<f64>) -> Result<Dataset> {
        let data = Dataset::from_npy(array, labels, scale)?;
        match self.columns.get(array.0) {
            Some(names) => data.with_columns(names.clone()).at(array.0),
            None => Ok(data),
        }
    }

    pub(super) fn feature_box(&self, path: &Path, features: Layout) -> Result<Domain> {
        match self.get(path) {
            Some(array) => self.table(array, None, None)?.as_box(features),
            None => read_box_for(path, features),
        }
    }

    /// The weights that are `given`, or else those that the `data` holds.
    pub(super) fn weights(&self, given: Option<&Path>, data: &Path) -> Result<Option<Vec<f64>>> {
        match (given, given.and_then(|path| self.get(path))) {
            (_, Some(array)) => {
                let data = self.table(array, None, Some(1.0))?;
                let column = data.examples_as(&(0..data.rows()).collect::<Vec<_>>(), &[1]);
                Ok(Some(column.at(array.0)?.into_iter().collect()))
            }
            (Some(file), _) => read_weights(file)?
                .ok_or("it has no array named \"weight\"")
                .in_file(file)
                .map(Some),
            (None, _) if is_archive(data) => read_weights(data),
            (None, _) => Ok(None),
        }
    }
}
