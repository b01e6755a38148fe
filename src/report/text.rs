//! The sentences and tables of a report. The terminal and the page show the same ones.

use std::fmt;

use super::table::{Table, short, table};
use super::{BoundEntry, ModelSummary, Part, Population, Report};
use crate::bracket::{Bracket, Upper};
use crate::data::Rows;
use crate::files::Source;
use crate::profile::Side;

/// The terms of Tu et al.'s corollaries, in the paper's order.
pub(super) const TERMS: [(&str, &str); 5] = [
    ("empirical", "mean loss"),
    ("adversary", "λ⁺ε"),
    ("covering", "covering"),
    ("lambda_range", "Λ term"),
    ("confidence", "confidence"),
];

/// A bracket of shares, in percent and rounded outward.
pub(super) fn percent(bracket: Bracket) -> String {
    let (lower, upper) =
        ((bracket.lower.0 * 1e4 + 1e-9).floor(), (bracket.upper.0 * 1e4 - 1e-9).ceil());
    if lower == upper {
        return format!("{}%", lower / 100.0);
    }
    format!("between {}% and {}%", lower / 100.0, upper.abs() / 100.0)
}

pub(super) fn names(files: &[Source]) -> String {
    files.first().map_or("in memory".into(), |file| file.name.clone())
}

fn sizes(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}

pub(super) fn claim(population: &Population) -> String {
    population.bracket.map_or("none".into(), |bracket| bracket.to_string())
}

impl BoundEntry {
    pub(super) fn is_corollary(&self) -> bool {
        self.name.starts_with("tu-corollary") && self.reason.is_none()
    }

    pub(super) fn shown(&self) -> String {
        self.numbers.log10_value.map_or("none".into(), |value| value.to_string())
    }
}

impl ModelSummary {
    pub(super) fn layer_table(&self) -> Option<Table> {
        let rows = self.layers.iter().enumerate().map(|(id, layer)| {
            let list = |cells: Vec<String>| cells.join(", ");
            let norm = |pick: fn(&crate::model::LayerNorms) -> f64| {
                list(layer.norms.iter().map(|norms| Upper(pick(norms)).to_string()).collect())
            };
            let inputs = list(layer.inputs.iter().map(usize::to_string).collect());
            [
                id.to_string(),
                layer.name.clone(),
                inputs,
                sizes(&layer.shape),
                norm(|n| n.spectral),
                norm(|n| n.frobenius),
            ]
        });
        table(
            "Layers, with upper bounds on their norms".into(),
            ["", "layer", "reads", "shape", "spectral", "Frobenius"],
            rows,
        )
    }

    pub(super) fn lipschitz_sentence(&self) -> Option<String> {
        let (bound, product) = (self.margin_lipschitz, self.log10_norm_product?);
        Some(format!(
            "A margin changes by at most {bound} for each unit of ℓ2 distance. The layers' norms alone give {product}."
        ))
    }
}

impl Report {
    pub(super) fn confidence(&self) -> String {
        format!("{}%", short(100.0 * (1.0 - self.run.as_ref().map_or(0.05, |run| run.delta))))
    }

    /// The inputs and the threat, as pairs of a heading and a line.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let Some(model) = &self.model {
            let kind = if model.linear { "linear" } else { "a network" };
            let classes = model
                .class_names
                .as_ref()
                .filter(|names| names.len() <= 12)
                .map_or(String::new(), |names| format!(" {names:?}"));
            facts.push((
                "Model",
                format!(
                    "{}: {kind}, input {}, {} classes{classes}",
                    names(&model.files),
                    sizes(&model.input_shape),
                    model.classes
                ),
            ));
        }
        if let (Some(run), Some(threat), Some(clean)) = (&self.run, &self.threat, self.clean) {
            let which = match run.rows {
                Rows::All => "",
                Rows::First(_) => "the first ",
                Rows::Sample(_) => "a random ",
            };
            let examples = match (&self.part, run.shards) {
                (Some(Part { shard, total, .. }), _) => {
                    format!("shard {shard}, with {} of {which}{total} examples", self.n)
                }
                (_, Some(count)) => format!("{which}{} examples, from {count} shards", self.n),
                _ => format!("{which}{} examples", self.n),
            };
            facts.push(("Data", format!("{}: {examples}", names(&run.data))));
            let (open, least) = match clean.undecided {
                0 => (String::new(), ""),
                count => (format!(", and {count} undecided"), "at least "),
            };
            let (errors, share) = (clean.errors, 100.0 / self.n as f64);
            let accuracy = (self.n - errors - clean.undecided) as f64 * share;
            facts.push((
                "Clean",
                format!(
                    "{errors} errors ({:.2}%){open}; accuracy {least}{accuracy:.2}%",
                    errors as f64 * share
                ),
            ));
            let side = match run.side {
                Side::Lower => "; attack only",
                Side::Upper => "; certificates only",
                Side::Both => "",
            };
            facts
                .push(("Threat", format!("{} norm; domain: {}{side}", threat.norm, threat.domain)));
        }
        facts.extend(self.gate.as_ref().map(|gate| ("Gate", gate.to_string())));
        facts
    }

    /// The answer at the largest radius, in plain words.
    pub(super) fn answer(&self) -> Option<String> {
        let (entry, threat) =
            (self.pointwise.iter().max_by(|a, b| a.eps.total_cmp(&b.eps))?, self.threat.as_ref()?);
        let (what, range): (String, fn(Bracket) -> String) = match entry.loss.as_str() {
            "zero-one" => ("error".into(), percent),
            loss => {
                (format!("mean {loss} loss"), |b| format!("between {} and {}", b.lower, b.upper))
            }
        };
        let population = entry.population.bracket.map_or(String::new(), |bracket| {
            format!(
                " On the population it is {}, with {} confidence.",
                range(bracket),
                self.confidence()
            )
        });
        let (eps, norm, n, risk) = (short(entry.eps), threat.norm, self.n, range(entry.empirical));
        Some(format!(
            "If each example may be changed by up to {eps} in the {norm} norm, the model's {what} on these {n} examples is {risk}.{population}"
        ))
    }

    /// What the claims about the population assume, or why there are none.
    pub(super) fn population_sentence(&self) -> Option<String> {
        Some(match &self.pointwise.first()?.population.reason {
            Some(reason) => format!("There is no claim about the population: {reason}."),
            None => format!(
                "Each population bracket holds with {} confidence on its own, not for all radii at once, \
                 if the examples are independent draws that played no part in choosing the model.",
                self.confidence()
            ),
        })
    }

    pub(super) fn pointwise_table(&self) -> Option<Table> {
        let rows = self.pointwise.iter().map(|entry| {
            let [certified, attacked, undecided] =
                [entry.certified, entry.attacked, entry.undecided].map(|count| count.to_string());
            [
                short(entry.eps),
                entry.empirical.to_string(),
                claim(&entry.population),
                certified,
                attacked,
                undecided,
            ]
        });
        let title = format!("Pointwise adversarial risk ({} loss)", self.pointwise.first()?.loss);
        table(
            title,
            [
                "ε",
                "these examples",
                &format!("population ({})", self.confidence()),
                "certified",
                "attacked",
                "undecided",
            ],
            rows,
        )
    }

    pub(super) fn wasserstein_table(&self) -> Option<Table> {
        let first = self.wasserstein.first()?;
        let labels = first
            .label_cost
            .map_or("labels fixed".into(), |cost| format!("label cost {}", short(cost)));
        let rows = self.wasserstein.iter().map(|entry| {
            let lambda = entry.dual.as_ref().map_or(String::new(), |dual| dual.lambda.to_string());
            [
                short(entry.eps),
                entry.order.to_string(),
                entry.empirical.to_string(),
                claim(&entry.population),
                lambda,
            ]
        });
        let title = format!(
            "Worst-case risk over Wasserstein balls ({} loss, {} ground norm, {labels})",
            first.loss, first.norm
        );
        table(
            title,
            [
                "ε",
                "ball",
                "these examples",
                &format!("population ({})", self.confidence()),
                "best λ",
            ],
            rows,
        )
    }

    pub(super) fn lambda_sentence(&self) -> Option<String> {
        let entry = self.lambda_plus.as_ref()?;
        let gamma = entry.gamma.map_or(String::new(), |gamma| format!(", γ = {}", short(gamma)));
        let printed = match (entry.log10_published, &entry.published_reason) {
            (Some(bound), _) => format!("The paper's bound on it is {bound}."),
            (_, reason) => {
                format!("It has no printed bound: {}.", reason.as_deref().unwrap_or_default())
            }
        };
        let sample = if entry.sample == "data" { "these examples" } else { "the training data" };
        Some(format!(
            "λ⁺ is {} ({} loss{gamma}, ℓ2 norm, label cost 1, on {sample}). {printed}",
            entry.bracket, entry.loss
        ))
    }

    /// The corollary that covers the model, as printed and term by term.
    pub(super) fn corollary_table(&self) -> Option<Table> {
        let entries =
            || self.bounds.iter().filter(|entry| entry.is_corollary() && entry.as_printed);
        let rows = entries().map(|entry| {
            let [a, b, c, d, e] = TERMS.map(|(key, _)| {
                entry.numbers.log10_terms.get(key).map_or(String::new(), ToString::to_string)
            });
            [short(entry.eps), entry.shown(), a, b, c, d, e]
        });
        let (first, [a, b, c, d, e]) = (entries().next()?, TERMS.map(|term| term.1));
        let title = format!(
            "Tu et al., {} as printed ({} loss, n = {}; no guarantee)",
            first.title, first.loss, first.n
        );
        table(title, ["ε", "bound", a, b, c, d, e], rows)
    }

    /// Each bound's two readings at one radius, and the bounds that have no adversary.
    pub(super) fn readings(&self, eps: f64) -> impl Iterator<Item = (&BoundEntry, &BoundEntry)> {
        let wanted = move |entry: &&BoundEntry| {
            entry.as_printed
                && entry.reason.is_none()
                && (entry.eps == eps || entry.of.contains("without"))
        };
        self.bounds.iter().filter(wanted).filter_map(|printed| {
            let twin = |entry: &&BoundEntry| {
                !entry.as_printed && entry.name == printed.name && entry.eps == printed.eps
            };
            Some((printed, self.bounds.iter().find(twin)?))
        })
    }

    pub(super) fn largest_eps(&self) -> f64 {
        self.pointwise.iter().map(|entry| entry.eps).fold(0.0, f64::max)
    }

    pub(super) fn bound_table(&self, eps: f64) -> Option<Table> {
        let rows = self.readings(eps).map(|(printed, sure)| {
            let enough = match (sure.guarantee, sure.numbers.log10_nonvacuous_n) {
                (false, _) => String::new(),
                (true, _) if !sure.numbers.vacuous => "already".into(),
                (true, n) => n.map_or("never".into(), |n| n.to_string()),
            };
            let measured = printed.measured.map_or(String::new(), |risk| risk.to_string());
            [
                printed.title.clone(),
                printed.loss.clone(),
                measured,
                printed.shown(),
                sure.shown(),
                enough,
                printed.of.clone(),
            ]
        });
        let header = [
            "bound",
            "loss",
            "measured",
            "as printed",
            "guarantee",
            "useful from n",
            "a bound on the",
        ];
        table(format!("Generalization bounds at ε = {}", short(eps)), header, rows)
    }

    /// Why bounds are missing, with those that share a reason together.
    pub(super) fn omissions(&self) -> Vec<String> {
        let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
        for entry in &self.bounds {
            let Some(reason) = entry.reason.as_deref() else { continue };
            match groups.iter_mut().find(|group| group.0 == reason) {
                Some((_, titles)) if titles.contains(&&entry.title[..]) => {}
                Some((_, titles)) => titles.push(&entry.title),
                None => groups.push((reason, vec![&entry.title])),
            }
        }
        groups
            .into_iter()
            .map(|(reason, titles)| format!("No value for {}: {reason}.", titles.join("; ")))
            .collect()
    }

    pub(super) fn distance_sentence(&self) -> Option<String> {
        let (distance, transport) = (self.distance?, self.transport.as_ref()?);
        let labels = transport
            .label_cost
            .map_or("labels ignored".into(), |cost| format!("label cost {}", short(cost)));
        let [n, m] = transport.sizes;
        let (order, norm, gap) = (transport.order, transport.norm, transport.gap);
        Some(format!(
            "{order} = {distance} ({norm} ground norm, {labels}, {n} and {m} points; duality gap {gap:.1e})"
        ))
    }
}

/// The summary for a terminal.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.facts().iter().try_for_each(|(heading, line)| writeln!(f, "{heading:7} {line}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note    {note}"))?;
        if let Some(model) = self.model.as_ref().filter(|_| self.run.is_none()) {
            model.head.iter().try_for_each(|head| {
                writeln!(f, "Note    The analysis is of the scores beneath the final {head}.")
            })?;
            model.layer_table().iter().try_for_each(|table| table.fmt(f))?;
            writeln!(f, "\nEvery operator is supported, for attacks and for certificates.")?;
            model.lipschitz_sentence().iter().try_for_each(|sentence| writeln!(f, "{sentence}"))?;
        }
        [self.pointwise_table(), self.wasserstein_table()]
            .iter()
            .flatten()
            .try_for_each(|table| table.fmt(f))?;
        [self.population_sentence(), self.lambda_sentence()]
            .iter()
            .flatten()
            .try_for_each(|line| writeln!(f, "\n{line}"))?;
        [self.corollary_table(), self.bound_table(self.largest_eps())]
            .iter()
            .flatten()
            .try_for_each(|table| table.fmt(f))?;
        self.omissions()
            .iter()
            .chain(&self.distance_sentence())
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}
