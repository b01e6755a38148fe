//! The data sets of a study, and the rows that a run uses.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use riskbound::data::{Labels, ReadOptions, Rows};
use riskbound::{Dataset, Domain, Result};
use serde::Deserialize;

use crate::fetch::Wanted;
use crate::study::Study;
use crate::{Place, refuse};

/// A data set, as a study describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub credit: Option<String>,
    train: Option<PathBuf>,
    train_labels: Option<PathBuf>,
    test: PathBuf,
    test_labels: Option<PathBuf>,
    label_column: Option<String>,
    scale: Option<f64>,
    domain: Option<Domain>,
    url: Option<String>,
    #[serde(default)]
    sha256: IndexMap<PathBuf, String>,
}

pub struct Data {
    pub train: Option<Dataset>,
    pub test: Dataset,
    pub domain: Domain,
    /// What tells the training data, and the test data, from any other.
    pub identities: [serde_json::Value; 2],
}

pub type Sets = IndexMap<String, Data>;

impl Declaration {
    pub fn catalogue() -> IndexMap<String, Self> {
        toml::from_str(include_str!("catalogue.toml")).expect("the catalogue is valid")
    }

    fn locate(&self, name: &Path, folders: &[PathBuf], cache: &Path) -> Result<PathBuf> {
        match (self.sha256.get(name), self.url.as_deref()) {
            (Some(sha256), url) => Wanted { name, sha256, url }.find(folders, cache),
            (None, Some(_)) => {
                refuse(format!("{} needs a sha256 to be downloaded", name.display()))
            }
            (None, None) => {
                let found = folders.iter().map(|at| at.join(name)).find(|path| path.exists());
                Ok(found.unwrap_or_else(|| folders[0].join(name)))
            }
        }
    }

    fn load(&self, folders: &[PathBuf], cache: &Path) -> Result<Data> {
        let locate = |name: &PathBuf| self.locate(name, folders, cache);
        let read = |examples, labels: &Option<PathBuf>| {
            let mut options = ReadOptions::default();
            (options.labels, options.scale) =
                (labels.as_ref().map(locate).transpose()?, self.scale);
            options.label_column = self.label_column.clone().unwrap_or(options.label_column);
            Dataset::read(locate(examples)?, &options)
        };
        let test = read(&self.test, &self.test_labels)?;
        let train = self.train.as_ref().map(|train| read(train, &self.train_labels)).transpose()?;
        let domain = self.domain.clone().unwrap_or_else(|| test.default_domain());
        let identities = [train.as_ref().map(identity).unwrap_or_default(), identity(&test)];
        Ok(Data { train, test, domain, identities })
    }
}

/// Reads the study's data from beside its file, from `folders` or their subfolders of each data
/// set's name, or from a download.
pub fn load(study: &Study, folders: &[PathBuf], cache: &Path) -> Result<Sets> {
    if let Some(folder) = folders.iter().find(|folder| !folder.is_dir()) {
        return refuse(format!("{}: --data takes a folder", folder.display()));
    }
    let beside = study.path.parent().unwrap_or(&study.path);
    let load = |(name, declaration): (&String, &Declaration)| {
        let given = folders.iter().flat_map(|folder| [folder.join(name), folder.clone()]);
        let folders: Vec<_> = [beside.into()].into_iter().chain(given).collect();
        let data = declaration.load(&folders, &cache.join("data"));
        Ok((name.clone(), crate::within(data, format_args!("data {name}"))?))
    };
    study.data.iter().map(load).collect()
}

/// The examples of these classes, and of those a random `count`. Every run draws the same rows.
pub fn choose<'d>(
    data: &'d Dataset,
    classes: Option<&[String]>,
    count: Option<usize>,
) -> Result<Cow<'d, Dataset>> {
    let mut rows: Vec<_> = (0..data.rows()).collect();
    if let (Some(classes), Some(labels)) = (classes, data.labels()) {
        let (classes, present) = (classes.iter().collect::<Labels>().distinct(), labels.distinct());
        if let Some(class) = classes.iter().find(|class| !present.contains(class)) {
            return refuse(format!("no example has the label {class}"));
        }
        rows.retain(|&row| classes.iter().any(|class| class == labels.name(row)));
    }
    if let Some(count) = count {
        if count > rows.len() {
            return refuse(format!("{count} rows were asked for, and there are {}", rows.len()));
        }
        let places = Rows::Sample(count).choose(rows.len(), 0).at("rows")?;
        rows = places.into_iter().map(|place| rows[place]).collect();
    }
    Ok(if rows.len() == data.rows() {
        Cow::Borrowed(data)
    } else {
        Cow::Owned(data.select(&rows)?)
    })
}

fn identity(data: &Dataset) -> serde_json::Value {
    let files: Vec<_> = data.sources().iter().map(|file| &file.sha256).collect();
    let labels =
        data.labels().map(|all| (0..all.len()).map(|row| all.name(row)).collect::<Vec<_>>());
    serde_json::json!((files, data.scale(), crate::store::key(&labels)))
}
