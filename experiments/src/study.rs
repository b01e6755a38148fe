//! A study's file, and the runs that it stands for.

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use riskbound::Result;
use riskbound::train::{Architecture, Exponent, Learner, NetworkRecipe, Recipe, SvmRecipe};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::data::Declaration;
use crate::measure::{self, Measure};
use crate::numbers::Labels;
use crate::page::{Claim, Item};
use crate::variables::{check_runs, combinations, joined, merge, spell, substitute};
use crate::{Place, refuse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    title: String,
    #[serde(default)]
    variables: Table,
    #[serde(default)]
    scales: IndexMap<String, Table>,
    #[serde(default)]
    data: IndexMap<String, Declaration>,
    #[serde(default)]
    defaults: Table,
    sets: IndexMap<String, Set>,
    #[serde(default)]
    claims: Vec<Value>,
    #[serde(default)]
    page: Vec<Value>,
}

#[derive(Deserialize)]
struct Set {
    models: IndexMap<String, Table>,
    #[serde(flatten)]
    shared: Table,
}

/// Hidden dense layers of one width.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dense {
    depth: u8,
    width: usize,
}

/// One run's settings, after inheritance and substitution.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    data: String,
    classes: Option<Vec<Value>>,
    n: Option<usize>,
    file: Option<PathBuf>,
    network: Option<NetworkRecipe>,
    svm: Option<SvmRecipe>,
    dense: Option<Dense>,
    norm: Option<Exponent>,
    eps: Option<f64>,
    validation: Option<f64>,
    #[serde(default)]
    seed: u64,
    measure: IndexMap<String, Measure>,
}

/// Where a run's model comes from.
pub enum Origin {
    File(PathBuf),
    Trained(Box<Recipe>),
}

/// One model, with what is measured of it.
pub struct Run {
    /// Its set, its model's name, its data and the variables of its sweep.
    pub labels: Labels,
    pub data: String,
    /// The labels whose examples are kept, unless all are.
    pub classes: Option<Vec<String>>,
    /// The number of training rows, unless it is all of them.
    pub n: Option<usize>,
    pub origin: Origin,
    pub measures: IndexMap<String, Measure>,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.labels.iter().map(|(name, value)| format!("{name} {value}"));
        f.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}

pub struct Study {
    pub path: PathBuf,
    pub title: String,
    pub scale: Option<String>,
    /// What this scale leaves out.
    pub reduced: Option<String>,
    pub data: IndexMap<String, Declaration>,
    pub runs: Vec<Run>,
    pub claims: Vec<Claim>,
    pub page: Vec<Item>,
}

impl Settings {
    fn origin(&mut self, folder: &Path) -> Result<Origin> {
        let learner: Learner = match (&self.file, self.network.take(), self.svm.take()) {
            (Some(file), None, None) => return Ok(Origin::File(folder.join(file))),
            (None, None, Some(svm)) => svm.into(),
            (None, Some(mut network), None) => {
                if let Some(Dense { depth, width }) = self.dense {
                    let layers = vec![width.to_string(); depth.into()].join(",");
                    if network.architecture.replace(layers.parse::<Architecture>()?).is_some() {
                        return refuse("give `dense` or `network.architecture`, not both");
                    }
                }
                network.into()
            }
            _ => return refuse("give exactly one of `file`, `network` and `svm`"),
        };
        let Some((norm, eps)) = self.norm.zip(self.eps) else {
            return refuse("a model to train needs `norm` and `eps`");
        };
        let (validation, seed) = (self.validation, self.seed);
        let recipe = Recipe { validation, seed, ..Recipe::new(learner, norm, eps) };
        recipe.validate().map(|()| Origin::Trained(recipe.into()))
    }
}

/// The runs of one model of a set: one for each combination in its `vary`.
fn expand(names: [&str; 2], mut table: Table, scale: &Table, folder: &Path) -> Result<Vec<Run>> {
    let vary = table.remove("vary").unwrap_or(Table::new().into());
    let table = Value::Table(table);
    let run = |chosen: Table| {
        let mut settings: Settings = read(&table, &joined(scale, &chosen))?;
        let fixed = [("set", names[0]), ("model", names[1]), ("data", &settings.data)];
        let mut labels: Labels = fixed.map(|(name, value)| (name.into(), value.into())).into();
        for (name, value) in chosen.iter().filter(|(_, value)| !value.is_array()) {
            let value = spell(value);
            let earlier = labels.insert(name.clone(), value.clone());
            if measure::LABELS.contains(&&name[..]) || earlier.is_some_and(|own| own != value) {
                return refuse(format!("`{name}` is a label of the results; rename that variable"));
            }
        }
        let origin = settings.origin(folder)?;
        for (name, measure) in &settings.measure {
            measure.check(&origin).at(format_args!("measure.{name}"))?;
        }
        let Settings { data, classes, n, measure: measures, .. } = settings;
        let classes = classes.map(|classes| classes.iter().map(spell).collect());
        Ok(Run { labels, data, classes, n, origin, measures })
    };
    combinations(&vary, scale)?.into_iter().map(run).collect()
}

fn read<T: DeserializeOwned>(value: &Value, variables: &Table) -> Result<T> {
    let read = substitute(value, variables)?.try_into();
    read.or_else(|cause: toml::de::Error| refuse(cause.to_string().trim_end().replace('\n', " ")))
}

fn read_list<T: DeserializeOwned>(name: &str, list: &[Value], scale: &Table) -> Result<Vec<T>> {
    let entry = |(value, place)| read(value, scale).at(format_args!("[[{name}]] number {place}"));
    list.iter().zip(1..).map(entry).collect()
}

impl Study {
    /// Reads and checks a study at one scale, by default its first.
    pub fn read(path: &Path, scale: Option<&str>) -> Result<Self> {
        Self::parse(path, scale).at(path.display())
    }

    fn parse(path: &Path, scale: Option<&str>) -> Result<Self> {
        let text = std::fs::read_to_string(path).at("cannot read")?;
        let file: File = toml::from_str(&text).at("not a study")?;
        let scale = scale.or(file.scales.keys().next().map(String::as_str));
        let variables = match scale.map(|name| (name, file.scales.get(name))) {
            None => &file.variables,
            Some((_, Some(own))) => &joined(&file.variables, own),
            Some((name, None)) => {
                let known: Vec<_> = file.scales.keys().collect();
                return refuse(format!("{name:?} is not one of its scales {known:?}"));
            }
        };
        let (folder, mut runs) = (path.parent().unwrap_or(path), Vec::new());
        for (set, Set { models, shared }) in &file.sets {
            for (model, own) in models {
                let mut table = file.defaults.clone();
                [shared, own].into_iter().for_each(|over| merge(&mut table, over));
                let expanded = expand([set, model], table, variables, folder);
                runs.extend(expanded.at(format_args!("set {set}, model {model}"))?);
                check_runs(runs.len())?;
            }
        }
        if runs.is_empty() {
            return refuse("it has no models");
        }
        let mut data = Declaration::catalogue();
        data.extend(file.data);
        if let Some(run) = runs.iter().find(|run| !data.contains_key(&run.data)) {
            let known: Vec<_> = data.keys().collect();
            return refuse(format!("{run}: the data is not one of {known:?}"));
        }
        data.retain(|name, _| runs.iter().any(|run| run.data == *name));
        Ok(Self {
            path: path.into(),
            title: file.title,
            scale: scale.map(Into::into),
            reduced: variables.get("reduced").map(spell),
            data,
            runs,
            claims: read_list("claims", &file.claims, variables)?,
            page: read_list("page", &file.page, variables)?,
        })
    }

    /// The file's stem and the scale.
    pub fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.scale.as_ref().map_or(stem.to_string(), |scale| format!("{stem}-{scale}"))
    }
}
