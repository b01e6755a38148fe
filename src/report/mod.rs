//! The one value that every command produces, and its forms as JSON, text and HTML.
//!
//! The fields are the JSON keys. `docs/formats.md` describes them for readers of the file.
//! Charts, pages and tables are public for this workspace's own crates, and may change in any release.

mod chart;
mod comparison;
mod evidence;
mod gate;
mod html;
mod ladder;
mod model;
mod page;
mod parts;
mod picture;
mod plot;
mod shard;
mod table;
mod text;

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use chart::{Axis, Chart, Panel, Series};
pub use comparison::Comparison;
pub use evidence::{Atom, Evidence, Exhibit};
pub use gate::Gate;
pub use model::{LayerSummary, ModelSummary};
#[doc(hidden)]
pub use page::{Block, Page};
pub use parts::{
    Band, BoundEntry, Clean, Dual, DualPoint, LambdaMinus, LambdaPlus, Moment, Order, Pointwise,
    Population, ProfileSet, Risk, Run, SteepestPair, Threat, Transport, Wasserstein,
};
#[doc(hidden)]
pub use plot::Figure;
pub(crate) use shard::{Family, Groundwork, Sizes};
pub use shard::{Part, Shard};
#[doc(hidden)]
pub use table::{Table, short};

use crate::error::{Place, Result, refuse};
use crate::files::write_atomically;

/// The version of the JSON format.
pub const SCHEMA: u32 = 1;

/// The results of one run. Each command fills the parts that it computes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The version of the format.
    pub schema: u32,
    /// The version of riskbound that wrote it.
    pub version: String,
    /// The number of examples.
    pub n: usize,
    /// What is needed to repeat the run.
    pub run: Option<Run>,
    /// The model, as it was understood.
    pub model: Option<ModelSummary>,
    /// What the adversary may do.
    pub threat: Option<Threat>,
    /// What was done to the inputs, and what deserves a look.
    pub notes: Vec<String>,
    /// The errors without an adversary.
    pub clean: Option<Clean>,
    /// The risk when each example may move by ε, for each ε.
    pub pointwise: Vec<Pointwise>,
    /// The risk when the distribution may move by ε, for each ε and order.
    pub wasserstein: Vec<Wasserstein>,
    /// The steepest rise of the loss.
    pub lambda_plus: Option<LambdaPlus>,
    /// The generalization bounds.
    pub bounds: Vec<BoundEntry>,
    /// Whether every risk is proven to be below a limit, if one was given.
    #[serde(default)]
    pub gate: Option<Gate>,
    /// In the report of a shard: what a merge needs besides the verdicts and the profiles.
    #[serde(default)]
    pub part: Option<Part>,
    /// W_p between two data sets.
    pub distance: Option<f64>,
    /// What that distance is.
    pub transport: Option<Transport>,
    /// The risks on the sample as functions of ε, for plots.
    pub bands: Vec<Band>,
    /// How the brackets narrowed, in a run with a budget.
    #[serde(default)]
    pub history: Vec<Moment>,
    /// The margin profiles that all the risks come from.
    pub profiles: Vec<ProfileSet>,
    /// The points behind the lower ends. They have files of their own, and are not in the JSON.
    #[serde(skip)]
    pub evidence: Evidence,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION").into(),
            n: 0,
            run: None,
            model: None,
            threat: None,
            notes: Vec::new(),
            clean: None,
            pointwise: Vec::new(),
            wasserstein: Vec::new(),
            lambda_plus: None,
            bounds: Vec::new(),
            gate: None,
            part: None,
            distance: None,
            transport: None,
            bands: Vec::new(),
            history: Vec::new(),
            profiles: Vec::new(),
            evidence: Evidence::default(),
        }
    }
}

impl Report {
    /// What was understood of a model, with its norms.
    pub fn of_model(model: &crate::model::Model) -> Self {
        Self {
            model: Some(ModelSummary::of(model, Some(&model.norms()))),
            notes: model.notes(),
            ..Self::default()
        }
    }

    /// The pointwise risks, and then those over Wasserstein balls.
    pub fn risks(&self) -> impl Iterator<Item = Risk<'_>> {
        let risk =
            |adversary, eps, empirical, population| Risk { adversary, eps, empirical, population };
        let pointwise = self.pointwise.iter();
        let balls = self.wasserstein.iter();
        pointwise
            .map(move |at| risk("pointwise".into(), at.eps, at.empirical, &at.population))
            .chain(
                balls.map(move |at| {
                    risk(at.order.to_string(), at.eps, at.empirical, &at.population)
                }),
            )
    }

    /// Reads a stored report.
    pub fn read_json(path: impl AsRef<Path>) -> Result<Self> {
        read_stored(path.as_ref())
    }

    /// Reads a report from the bytes of its JSON.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        parse_stored(bytes)
    }

    /// Writes the JSON to a stream.
    pub fn to_json(&self, mut writer: impl Write) -> std::io::Result<()> {
        serde_json::to_writer(&mut writer, self)?;
        writeln!(writer)
    }

    /// Writes the JSON to a file, atomically.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |writer| self.to_json(writer))
    }

    /// Writes one self-contained HTML page, atomically.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        page::write(path.as_ref(), &self.to_html()?)
    }
}

fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_stored(&std::fs::read(path).at("cannot read").in_file(path)?).in_file(path)
}

/// Reads JSON of this schema.
fn parse_stored<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        schema: u32,
    }
    let Header { schema } = serde_json::from_slice(bytes).at("not a report")?;
    if schema != SCHEMA {
        refuse!("its schema is {schema}, and this version reads {SCHEMA}");
    }
    serde_json::from_slice(bytes).at("not a report")
}
