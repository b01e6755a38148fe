//! The reports of several models on the same examples, side by side.

use std::fmt;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::table::table;
use super::text::{claim, percent};
use super::{Block, BoundEntry, Chart, Page, Panel, Report, SCHEMA, Series, Table, short};
use crate::bracket::Bracket;
use crate::error::{Place, Result, refuse};
use crate::files::write_atomically;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    name: String,
    report: Report,
}

/// Several models on the same examples under the same threat.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    schema: u32,
    models: Vec<Entry>,
}

/// What reports must share to be compared, each with its name.
fn setting(report: &Report) -> Option<[(&'static str, serde_json::Value); 4]> {
    let run = report.run.as_ref().filter(|_| !report.pointwise.is_empty())?;
    let files: Vec<_> = run.data.iter().map(|file| &file.sha256).collect();
    let rows = report.profiles.first()?.points.iter().take(report.n).map(|profile| profile.row);
    let radii: Vec<_> = report.pointwise.iter().map(|entry| (entry.eps, &entry.loss)).collect();
    let balls: Vec<_> = report.wasserstein.iter().map(|entry| entry.order).collect();
    Some([
        ("examples", json!((files, run.scale, rows.collect::<Vec<_>>()))),
        ("threats", json!(report.threat)),
        ("radii, losses or orders", json!((radii, balls))),
        ("values of δ", json!(run.delta)),
    ])
}

impl Comparison {
    /// Checks that the named reports are about the same examples and threat.
    pub fn new(reports: Vec<(String, Report)>) -> Result<Self> {
        let models: Vec<_> =
            reports.into_iter().map(|(name, report)| Entry { name, report }).collect();
        let Some(first) = models.first() else { refuse!("there are no models to compare") };
        let shared = setting(&first.report);
        for (place, Entry { name, report }) in models.iter().enumerate() {
            let Some(own) = setting(report) else {
                refuse!("{name}: it is not a report of a risk")
            };
            if let Some(((what, _), _)) =
                own.iter().zip(shared.iter().flatten()).find(|(own, shared)| own != shared)
            {
                refuse!("{} and {name} cannot be compared, since their {what} differ", first.name);
            }
            if models[..place].iter().any(|earlier| earlier.name == *name) {
                refuse!("two models have the name {name}");
            }
        }
        Ok(Self { schema: SCHEMA, models })
    }

    /// Reads a stored comparison.
    pub fn read_json(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored {
            models: Vec<Entry>,
        }
        let Stored { models } = super::read_stored(path.as_ref())?;
        let reports = models.into_iter().map(|entry| (entry.name, entry.report));
        Self::new(reports.collect()).in_file(path.as_ref())
    }

    /// Each model's name and report, in the order given.
    pub fn reports(&self) -> impl Iterator<Item = (&str, &Report)> + Clone {
        self.models.iter().map(|entry| (&entry.name[..], &entry.report))
    }

    /// Writes the JSON to a stream: `models` holds each `name` and its whole `report`.
    pub fn to_json(&self, mut writer: impl Write) -> std::io::Result<()> {
        serde_json::to_writer(&mut writer, self)?;
        writeln!(writer)
    }

    /// Writes the JSON to a file, atomically.
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |writer| self.to_json(writer))
    }

    /// The comparison as a page that needs no other file.
    pub fn to_html(&self) -> Result<String> {
        self.page(self.plot()?).to_html()
    }

    /// Writes that page, atomically.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        self.page(self.plot()?).write_html(path)
    }

    fn first(&self) -> &Report {
        &self.models[0].report
    }

    fn page(&self, plot: Option<Block>) -> Page {
        let shared = self.first().facts().into_iter();
        let shared = shared.filter(|(heading, _)| ["Data", "Threat"].contains(heading));
        let mut facts: Vec<_> = shared.map(|(heading, line)| (heading.into(), line)).collect();
        for (name, report) in self.reports() {
            facts
                .extend(report.notes.iter().map(|note| ("Note".into(), format!("{name}: {note}"))));
            facts.extend(report.gate.iter().map(|gate| ("Gate".into(), format!("{name}: {gate}"))));
        }
        let mut blocks = vec![Block::Lead(self.answer()), Block::Facts(facts)];
        blocks.extend(plot);
        blocks.extend(
            [self.risk_table(), self.bound_table()].into_iter().flatten().map(Block::Table),
        );
        blocks.extend(self.first().population_sentence().map(Block::Text));
        if self.first().pointwise[0].population.bracket.is_some() {
            blocks.push(Block::Text(format!(
                "Picking a model from this comparison is such a choice. To keep the confidence for \
                 the one that you pick, divide --delta by {}.",
                self.models.len()
            )));
        }
        Page { title: format!("{} models compared", self.models.len()), blocks }
    }

    /// Which model has the lowest risk at the largest radius, if the brackets prove it.
    fn answer(&self) -> String {
        let (first, eps) = (self.first(), self.first().largest_eps());
        let at = first.pointwise.iter().take_while(|entry| entry.eps != eps).count();
        let mut risks: Vec<_> =
            self.reports().map(|(name, report)| (name, report.pointwise[at].empirical)).collect();
        risks.sort_by(|a, b| a.1.upper.0.total_cmp(&b.1.upper.0));
        let (best, risk) = risks[0];
        let rivals = risks[1..].iter().filter(|(_, other)| other.lower.0 <= risk.upper.0);
        let rivals: Vec<_> = rivals.map(|rival| rival.0).collect();
        let (what, range) = match &first.pointwise[at].loss[..] {
            "zero-one" => ("error".into(), percent(risk)),
            loss => (format!("mean {loss} loss"), risk.to_string()),
        };
        let start = format!("At ε = {}, on these {} examples, {best} has the", short(eps), first.n);
        match &rivals[..] {
            [] => format!("{start} lowest {what}: {range}."),
            _ => format!(
                "{start} lowest upper end. Its {what} is {range}, and {} may be as good.",
                rivals.join(" or ")
            ),
        }
    }

    fn plot(&self) -> Result<Option<Block>> {
        let first = self.first();
        let Some(threat) = first.threat.as_ref().filter(|_| first.largest_eps() > 0.0) else {
            return Ok(None);
        };
        let panel = |title: &String| {
            let series = self.reports().filter_map(|(name, report)| {
                let band = report.bands.iter().find(|band| band.name == *title)?;
                Some(Series::band(name, band.points.clone()))
            });
            Panel { title: title.clone(), series: series.collect() }
        };
        let loss = &first.pointwise[0].loss;
        let axes = [&format!("ε ({})", threat.norm)[..], &format!("risk ({loss} loss)")];
        let panels = first.bands.iter().map(|band| panel(&band.name)).collect();
        let figure = Chart { panels, ..Chart::of(Vec::new(), axes) }.draw()?;
        let caption = "Each band holds one model's true risk on these examples. Its lower edge \
            comes from attacks, and its upper edge from a proof.";
        Ok(Some(Block::Figure(figure, caption.into())))
    }

    fn risk_table(&self) -> Option<Table> {
        let lines = |(name, report): (&str, &Report)| {
            let clean = report.clean.map(|clean| {
                let risk =
                    Bracket::of_counts(clean.errors, clean.errors + clean.undecided, report.n);
                ["0".into(), "none (error)".into(), name.into(), risk.to_string(), String::new()]
            });
            let risks = report.risks().map(|at| {
                [
                    short(at.eps),
                    at.adversary,
                    name.into(),
                    at.empirical.to_string(),
                    claim(at.population),
                ]
            });
            clean.into_iter().chain(risks).enumerate().collect::<Vec<_>>()
        };
        let mut rows: Vec<_> = self.reports().flat_map(lines).collect();
        rows.sort_by_key(|row| row.0);
        let population = format!("population ({})", self.first().confidence());
        table(
            format!("Risks ({} loss)", self.first().pointwise[0].loss),
            ["ε", "adversary", "model", "these examples", &population],
            rows.into_iter().map(|row| row.1),
        )
    }

    fn bound_table(&self) -> Option<Table> {
        let eps = self.first().largest_eps();
        let rows = self.reports().filter_map(|(name, report)| {
            let lambda_plus = report.lambda_plus.as_ref()?.bracket.to_string();
            let readings = || report.readings(eps).filter(|pair| pair.0.of == "adversarial risk");
            let corollary = readings().map(|pair| pair.0).find(|entry| entry.is_corollary());
            let guarantees = readings().map(|pair| pair.1).filter(|entry| entry.guarantee);
            let smallest =
                guarantees.min_by(|a, b| a.numbers.value.0.total_cmp(&b.numbers.value.0));
            let [corollary, smallest] = [corollary, smallest].map(|entry: Option<&BoundEntry>| {
                entry.map_or("none".into(), |entry| {
                    let vacuous = if entry.numbers.vacuous { ", vacuous" } else { "" };
                    format!("{} ({}{vacuous})", entry.shown(), entry.title)
                })
            });
            Some([name.into(), lambda_plus, corollary, smallest])
        });
        table(
            format!("Generalization bounds on the adversarial risk at ε = {}", short(eps)),
            ["model", "λ⁺", "Tu et al., as printed", "smallest guarantee"],
            rows,
        )
    }
}

/// The summary for a terminal.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.page(None).fmt(f)
    }
}
