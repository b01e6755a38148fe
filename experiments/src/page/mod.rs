//! A study's outputs: the page, an SVG file for each figure, and CSV files.

mod audit;
mod claim;
mod figure;
mod ranking;
mod tables;

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;
use riskbound::Result;
use riskbound::files::{check_outputs, write_atomically};
use riskbound::report::{Block, Page, Table};
use serde::Deserialize;

pub use claim::Claim;

use crate::data::Sets;
use crate::numbers::{Number, Selection};
use crate::run::{Machine, Outcome};
use crate::study::{Origin, Study};
use crate::{Place, print, refuse};
use audit::Audit;

/// One part of a study's page.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Item {
    Section { title: String, text: Option<String> },
    Figure(figure::Figure),
    Table(tables::Pivot),
    LargestTerm(tables::LargestTerm),
    Ranking(ranking::Ranking),
}

impl Item {
    /// The name of the file that it is also written to.
    fn file(&self) -> Option<String> {
        match self {
            Self::Section { .. } => None,
            Self::Figure(figure) => Some(format!("{}.svg", figure.name)),
            Self::Table(tables::Pivot { name, .. })
            | Self::LargestTerm(tables::LargestTerm { name, .. })
            | Self::Ranking(ranking::Ranking { name, .. }) => Some(format!("{name}.csv")),
        }
    }

    fn blocks(&self, numbers: &[&Number]) -> Result<Vec<Block>> {
        Ok(match self {
            Self::Section { title, text } => [Block::Heading(title.clone())]
                .into_iter()
                .chain(text.clone().map(Block::Text))
                .collect(),
            Self::Figure(figure) => vec![figure.draw(numbers)?],
            Self::Table(table) => vec![Block::Table(table.fill(numbers)?)],
            Self::LargestTerm(table) => vec![Block::Table(table.fill(numbers)?)],
            Self::Ranking(table) => vec![Block::Table(table.fill(numbers)?)],
        })
    }
}

/// A selection that is not empty.
fn select<'n>(selection: &Selection, numbers: &[&'n Number]) -> Result<Vec<&'n Number>> {
    match selection.of(numbers) {
        chosen if chosen.is_empty() => refuse(format!("it selects no row of {NUMBERS}")),
        chosen => Ok(chosen),
    }
}

const PAGE: &str = "report.html";
const NUMBERS: &str = "numbers.csv";
const CLAIMS: &str = "claims.csv";

/// The folder of results.
pub struct Outputs(PathBuf);

impl Outputs {
    /// Checks, before any work, that each file can be written and replaces no input.
    pub fn prepare(folder: PathBuf, study: &Study, data: &Sets) -> Result<Self> {
        let own: Vec<_> = study.page.iter().filter_map(Item::file).collect();
        if let Some(name) = own.iter().find(|name| name.contains(['/', '\\', ':'])) {
            return refuse(format!("{}: {name} is not a plain file name", study.path.display()));
        }
        crate::store::create_folder(&folder)?;
        let names = own.iter().map(String::as_str).chain([PAGE, NUMBERS, CLAIMS]);
        let outputs: Vec<_> = names.map(|name| folder.join(name)).collect();
        let sets = data.values().flat_map(|data| data.train.iter().chain([&data.test]));
        let files = sets.flat_map(|set| set.sources()).map(|file| &file.path);
        let models = study.runs.iter().filter_map(|run| match &run.origin {
            Origin::File(path) => Some(path),
            Origin::Trained(_) => None,
        });
        let inputs = files.chain(models).chain([&study.path]);
        check_outputs(outputs.iter().map(AsRef::as_ref), inputs.map(AsRef::as_ref))?;
        Ok(Self(folder))
    }

    /// Writes everything, and prints the page's text. It fails if guarantees were contradicted.
    pub fn write(&self, study: &Study, outcomes: &[Outcome], machine: &Machine) -> Result<()> {
        let numbers: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.numbers).collect();
        self.write_csv(NUMBERS, &long_table(&numbers))?;
        let (audit, file) = (Audit::of(&numbers), study.path.display());
        let mut facts = facts(study, outcomes, machine);
        facts.extend(audit.sentence().map(|sentence| ("Check".into(), sentence)));
        let mut blocks = vec![Block::Lead(study.title.clone()), Block::Facts(facts)];
        if !study.claims.is_empty() {
            let table = claim::judge(&study.claims, &numbers).at(&file)?;
            self.write_csv(CLAIMS, &table)?;
            blocks.extend([Block::Table(table), Block::Text(claim::RULE.into())]);
        }
        for (item, place) in study.page.iter().zip(1..) {
            let made = item.blocks(&numbers).at(format_args!("{file}: [[page]] number {place}"))?;
            match (&made[0], item.file()) {
                (Block::Figure(figure, _), Some(name)) => figure.write_svg(self.0.join(name))?,
                (Block::Table(table), Some(name)) => self.write_csv(&name, table)?,
                _ => {}
            }
            blocks.extend(made);
        }
        let (page, path) = (Page { title: study.name(), blocks }, self.0.join(PAGE));
        page.write_html(&path)?;
        print(format_args!("{page}\nThe page is {}\n", path.display()))?;
        audit.verdict()
    }

    fn write_csv(&self, name: &str, table: &Table) -> Result<()> {
        write_atomically(&self.0.join(name), |file| {
            let mut writer = csv::Writer::from_writer(file);
            for row in [&table.header].into_iter().chain(&table.rows) {
                writer.write_record(row.iter().map(|cell| as_text(cell)))?;
            }
            writer.flush()
        })
    }
}

/// A cell that a spreadsheet does not take for a formula.
fn as_text(cell: &str) -> String {
    let is_numeric = cell.split(" to ").all(|end| end.parse::<f64>().is_ok());
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_numeric;
    format!("{}{cell}", if is_formula { "'" } else { "" })
}

/// A row for each number, with a column for each label.
fn long_table(numbers: &[&Number]) -> Table {
    let mut labels: IndexSet<_> = numbers.iter().flat_map(|number| number.labels.keys()).collect();
    labels.sort_by_cached_key(|label| crate::measure::LABELS.iter().position(|own| own == label));
    let row = |number: &&Number| {
        let ends = [number.value.lower.0, number.value.upper.0].map(|end| format!("{end:?}"));
        labels
            .iter()
            .map(|label| number.label(label).unwrap_or_default().into())
            .chain(ends)
            .collect()
    };
    Table {
        title: String::new(),
        header: labels
            .iter()
            .map(|label| &label[..])
            .chain(["lower", "upper"])
            .map(Into::into)
            .collect(),
        rows: numbers.iter().map(row).collect(),
    }
}

fn facts(study: &Study, outcomes: &[Outcome], machine: &Machine) -> Vec<(String, String)> {
    let mut facts = Vec::new();
    let mut add = |heading: &str, line: String| facts.push((heading.into(), line));
    if let Some(scale) = &study.scale {
        add(
            "Scale",
            study.reduced.as_ref().map_or(scale.clone(), |what| format!("{scale}. {what}")),
        );
    }
    for (name, declaration) in &study.data {
        add("Data", declaration.credit.as_ref().unwrap_or(name).clone());
    }
    let work: HashMap<_, _> = outcomes.iter().flat_map(|outcome| outcome.work.clone()).collect();
    let (minutes, Machine { jobs, threads, .. }) = (work.values().sum::<f64>() / 60.0, machine);
    let (runs, version) = (outcomes.len(), env!("CARGO_PKG_VERSION"));
    add(
        "Work",
        format!(
            "{runs} runs of riskbound {version}, {jobs} at a time (threads: {}). Their times add up \
             to {minutes:.1} minutes, reused work included.",
            jobs * threads
        ),
    );
    for (run, outcome) in study.runs.iter().zip(outcomes) {
        outcome.stopped.iter().for_each(|cause| add("Stopped", format!("{run}: {cause}")));
    }
    facts
}
