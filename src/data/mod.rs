//! Data sets: reading them from files, and fitting them to a model.

mod arrangement;
pub(crate) mod array;
mod aside;
mod cifar;
mod folder;
mod format;
mod idx;
mod images;
mod labels;
mod libsvm;
mod limit;
mod memory;
pub(crate) mod numpy;
mod parquet;
mod sample;
mod table;

use std::path::{Path, PathBuf};

pub(crate) use arrangement::Arrangement;
pub use aside::read_box;
pub(crate) use aside::{is_archive, read_box_for, read_weights};
pub use labels::Labels;
pub use limit::MAX_VALUES;
pub use sample::{Rows, Sample};

use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::Layout;
use crate::threat::Domain;
use array::{Array, Values};
use format::{Format, open};
use limit::Limit;
use numpy::Archive;

/// How to read a data file.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// A file of labels, for data that holds none.
    pub labels: Option<PathBuf>,
    /// The column of a table that holds the labels, in any letter case. For CIFAR-100, `coarse`
    /// picks the coarse labels.
    pub label_column: String,
    /// What the stored values are divided by. By default 255 for 8-bit values, and otherwise 1.
    pub scale: Option<f64>,
    /// The number of features of a LIBSVM file, which leaves out trailing zeros.
    pub features: Option<usize>,
    /// The index of a LIBSVM file's first feature, where the file cannot show it.
    pub first_index: Option<usize>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            labels: None,
            label_column: "label".into(),
            scale: None,
            features: None,
            first_index: None,
        }
    }
}

/// Examples of one shape, with or without labels.
#[derive(Clone, Debug)]
pub struct Dataset {
    array: Array,
    scale: f64,
    labels: Option<Labels>,
    /// The names of the features' columns, where a table has them.
    columns: Option<Vec<String>>,
    /// Where the labels came from, if that is not plain.
    note: Option<&'static str>,
    sources: Vec<Source>,
}

/// What a file holds.
struct Content {
    array: Array,
    labels: Option<Labels>,
    columns: Option<Vec<String>>,
    note: Option<&'static str>,
}

impl Content {
    fn new(array: Array, labels: Option<Labels>) -> Self {
        Self { array, labels, columns: None, note: None }
    }
}

fn read_examples(path: &Path, options: &ReadOptions) -> Result<Content> {
    let ((format, mut reader), limit) = (open(path)?, Limit::of_file(path)?);
    match format {
        Format::Idx => Ok(Content::new(idx::read(&mut reader, limit)?, None)),
        Format::Npy => Ok(Content::new(numpy::read(&mut reader, limit)?, None)),
        Format::Text => table::read(&mut reader, &options.label_column),
        Format::Parquet => parquet::read(path, &options.label_column),
        Format::Cifar => cifar::read(&mut reader, &options.label_column),
        Format::Libsvm => libsvm::read(&mut reader, options, limit),
        Format::Npz => {
            let mut archive = Archive::open(path)?;
            let array = archive.array("x")?;
            Ok(Content::new(array, archive.has("y").then(|| archive.labels("y")).transpose()?))
        }
    }
}

fn read_labels(path: &Path, column: &str) -> Result<Labels> {
    let ((format, mut reader), limit) = (open(path)?, Limit::of_file(path)?);
    let options = ReadOptions { label_column: column.into(), ..ReadOptions::default() };
    match format {
        Format::Idx => Labels::from_array(&idx::read(&mut reader, limit)?),
        Format::Npy => numpy::read_labels(&mut reader, limit),
        Format::Npz => Archive::open(path)?.labels("y"),
        Format::Text => table::read_labels(&mut reader, column),
        Format::Parquet | Format::Cifar | Format::Libsvm => {
            match read_examples(path, &options)?.labels {
                Some(labels) => Ok(labels),
                None => refuse!("it has no column named {column:?}; name one with --label-column"),
            }
        }
    }
}

impl Dataset {
    /// Reads a file or a folder of images, with the default options.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path, &ReadOptions::default())
    }

    /// Reads IDX, NPY, NPZ, CSV, Parquet, LIBSVM or CIFAR's binary format, or a folder with one
    /// folder of images for each class.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let (Content { array, mut labels, columns, note }, source) = if path.is_dir() {
            folder::read(path)?
        } else {
            let (content, source) =
                rayon::join(|| read_examples(path, options), || Source::of(path));
            (content.in_file(path)?, source.in_file(path)?)
        };
        let mut sources = vec![source];
        if let Some(file) = &options.labels {
            labels = Some(read_labels(file, &options.label_column).in_file(file)?);
            sources.push(Source::of(file).in_file(file)?);
        }
        let note = note.filter(|_| options.labels.is_none());
        Ok(Self {
            sources,
            columns,
            note,
            ..Self::checked(array, labels, options.scale).in_file(path)?
        })
    }

    /// Examples in memory. The first axis of `examples` counts them.
    pub fn from_arrays<D: ndarray::Dimension>(
        examples: ndarray::ArrayView<f32, D>,
        labels: Option<Labels>,
    ) -> Result<Self> {
        let values = Values::Singles(examples.iter().copied().collect());
        Self::checked(Array { shape: examples.shape().into(), values }, labels, None)
    }

    fn checked(array: Array, labels: Option<Labels>, scale: Option<f64>) -> Result<Self> {
        if array.shape.is_empty() || array.shape.contains(&0) {
            refuse!("there are no examples: the data has the shape {:?}", array.shape);
        }
        array.check_finite()?;
        if let Some(labels) = labels.as_ref().filter(|labels| labels.len() != array.rows()) {
            refuse!("there are {} examples but {} labels", array.rows(), labels.len());
        }
        let scale =
            scale.unwrap_or(if matches!(array.values, Values::Bytes(_)) { 255.0 } else { 1.0 });
        if !(1.0..f64::INFINITY).contains(&scale) {
            refuse!("the scale must be at least 1, not {scale}");
        }
        Ok(Self { array, scale, labels, columns: None, note: None, sources: Vec::new() })
    }

    /// Names the columns of a table. A model that names its features then picks its own.
    pub fn with_columns(self, names: Vec<String>) -> Result<Self> {
        if self.shape() != [names.len()] {
            refuse!("{} names do not fit examples of shape {:?}", names.len(), self.shape());
        }
        Ok(Self { columns: Some(names), ..self })
    }

    pub(crate) fn layout(&self) -> Layout<'_> {
        let names = self.columns.as_deref().filter(|names| self.shape() == [names.len()]);
        Layout { shape: self.shape(), names }
    }

    /// The box whose ends are its two rows, as they were stored.
    pub(crate) fn as_box(&self, features: Layout) -> Result<Domain> {
        aside::box_of(&self.array, self.columns.as_deref(), features).at(self.place())
    }

    /// Some of the rows, in the order given, as data of their own with the same scale.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        self.check_rows(rows).at(self.place())?;
        let labels = self.labels().map(|all| rows.iter().map(|&row| all.name(row)).collect());
        let chosen = Self::checked(self.array.select(rows), labels, Some(self.scale))?;
        Ok(Self { columns: self.columns.clone(), ..chosen })
    }

    /// Checks that two tables name the same features in the same order. Where no model names them,
    /// there is no telling which of two orders is meant.
    pub(crate) fn check_columns(&self, other: &Self) -> Result<()> {
        let mut pairs = self.columns.iter().flatten().zip(other.columns.iter().flatten());
        if let Some((own, theirs)) = pairs.find(|(own, theirs)| !own.eq_ignore_ascii_case(theirs)) {
            refuse!(
                "{}: it has the column {own:?} where {} has {theirs:?}; give both the same columns \
                 in the same order",
                self.place(),
                other.place()
            );
        }
        Ok(())
    }

    fn check_rows(&self, rows: &[usize]) -> Result<()> {
        if rows.is_empty() || rows.iter().any(|&row| row >= self.rows()) {
            refuse!("the chosen rows must be some of its {} rows", self.rows());
        }
        Ok(())
    }

    /// The number of examples, which is at least one.
    pub fn rows(&self) -> usize {
        self.array.rows()
    }

    /// The shape of one example.
    pub fn shape(&self) -> &[usize] {
        self.array.row_shape()
    }

    /// The labels, if there are any.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// The labels, or how to give them.
    pub(crate) fn required_labels(&self) -> Result<&Labels> {
        let Some(labels) = self.labels() else {
            refuse!(
                "there are no labels; give a file with --labels, or name a column with --label-column"
            )
        };
        Ok(labels)
    }

    /// The files that the data was read from.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// What the stored values are divided by.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Some examples, one in each row, in the layout of `shape`. Scaled values are rounded to
    /// `f32`, as a model sees them; other values keep the precision of their file.
    pub(crate) fn examples_as(
        &self,
        rows: &[usize],
        shape: &[usize],
    ) -> Result<ndarray::Array2<f64>> {
        let arrangement = Arrangement::between(self.shape().into(), shape.into())?;
        let scaled = |value: f64| {
            if self.scale == 1.0 { value } else { ((value / self.scale) as f32).into() }
        };
        let mut entries = Vec::with_capacity(rows.len() * self.array.width());
        rows.iter().for_each(|&row| entries.extend(arrangement.row(&self.array, row, scaled)));
        Ok(ndarray::Array2::from_shape_vec((rows.len(), self.array.width()), entries)
            .expect("whole rows"))
    }

    /// The box [0, 1] for data that was scaled by 255, and no domain for other data.
    pub fn default_domain(&self) -> Domain {
        if self.scale == 255.0 { Domain::UNIT_BOX } else { Domain::None }
    }

    /// What to call the data in a report, which stores no paths.
    pub(crate) fn name(&self) -> &str {
        self.sources.first().map_or("the data", |source| &source.name)
    }

    /// What to call the data in a message.
    pub(crate) fn place(&self) -> String {
        self.sources.first().map_or("data".into(), |source| source.path.display().to_string())
    }
}
