//! The results of a study as one long table, and how a figure, table or claim takes its part.

use std::fmt;

use indexmap::IndexMap;
use riskbound::report::short;
use riskbound::{Bracket, Lower, Result, Upper};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::refuse;
use crate::variables::spell;

pub type Labels = IndexMap<String, String>;

/// The label whose values are repeats of one experiment.
const SEED: &str = "seed";

/// A bracket, or a single value with equal ends, and what it is a value of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Number {
    pub labels: Labels,
    pub value: Bracket,
}

impl Number {
    pub fn new(quantity: &str, value: Bracket) -> Self {
        Self { labels: Labels::new(), value }.with("quantity", quantity)
    }

    /// JSON holds an infinite upper end, but no infinite lower one.
    pub fn exact(quantity: &str, value: f64) -> Self {
        Self::new(quantity, Bracket { lower: Lower(value.min(f64::MAX)), upper: Upper(value) })
    }

    pub fn with(mut self, label: &str, value: &str) -> Self {
        self.labels.insert(label.into(), value.into());
        self
    }

    pub fn at(self, eps: f64) -> Self {
        self.with("eps", &short(eps))
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    /// Its values of those labels that it has, as a name. A number is shown with its label.
    pub fn name(&self, labels: &[String]) -> String {
        let part = |label: &String| {
            // The quantity `term` adds nothing to the name of the term.
            let value = self.label(label).filter(|value| {
                label != "quantity" || !labels.iter().any(|other| other == value)
            })?;
            let label = if label == "eps" { "ε" } else { label };
            Some(if value.parse::<f64>().is_ok() {
                format!("{label} = {value}")
            } else {
                value.into()
            })
        };
        labels.iter().filter_map(part).collect::<Vec<_>>().join(", ")
    }

    /// The labels of its run.
    pub fn run(&self) -> Vec<(&String, &String)> {
        self.labels.iter().take_while(|(label, _)| *label != "measure").collect()
    }
}

/// The numbers whose labels have these values. A list of values or of tables means any of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a table of labels and their values, or a list of such tables")]
pub enum Selection {
    One(Table),
    Any(Vec<Table>),
}

impl Selection {
    pub fn of<'n>(&self, numbers: &[&'n Number]) -> Vec<&'n Number> {
        let tables = match self {
            Self::One(table) => std::slice::from_ref(table),
            Self::Any(tables) => tables,
        };
        let allowed = |value: &Value| match value {
            Value::Array(values) => values.iter().map(spell).collect(),
            value => vec![spell(value)],
        };
        let matches = |table: &Table| {
            let rules: Vec<_> =
                table.iter().map(|(label, value)| (label, allowed(value))).collect();
            let fits = |number: &&Number| {
                let has = |label: &str, values: &[String]| {
                    number.label(label).is_some_and(|own| values.iter().any(|value| value == own))
                };
                rules.iter().all(|(label, values)| has(label, values))
            };
            numbers.iter().copied().filter(fits).collect::<Vec<_>>()
        };
        tables.iter().flat_map(matches).collect()
    }
}

/// The numbers by their [name](Number::name), in the order in which the names first occur.
pub fn group<'n>(numbers: &[&'n Number], labels: &[String]) -> IndexMap<String, Vec<&'n Number>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    numbers.iter().for_each(|&number| groups.entry(number.name(labels)).or_default().push(number));
    groups
}

fn mean(values: &[Bracket]) -> Bracket {
    let of = |end: fn(&Bracket) -> f64| values.iter().map(end).sum::<f64>() / values.len() as f64;
    Bracket { lower: Lower(of(|value| value.lower.0)), upper: Upper(of(|value| value.upper.0)) }
}

/// One quantity, with a value for each seed.
pub struct Repeats(pub Vec<Bracket>);

impl Repeats {
    /// Averages over the labels `averaged`. Numbers that differ in any other but the seed are
    /// refused, since a mean of them would mean nothing.
    pub fn of(numbers: &[&Number], averaged: &[String]) -> Result<Self> {
        let first = numbers[0];
        let labels =
            numbers.iter().flat_map(|number| number.labels.keys().map(move |key| (number, key)));
        let mut labels = labels.filter(|(_, key)| *key != SEED && !averaged.contains(key));
        if let Some((other, key)) = labels.find(|(other, key)| other.label(key) != first.label(key))
        {
            let [a, b] = [first, other].map(|number| number.label(key).unwrap_or("none"));
            return refuse(format!(
                "numbers with the {key} {a} and {b} fall in one place; select one, or show `{key}`"
            ));
        }
        let seeds = group(numbers, &[SEED.into()]).into_values();
        let values = seeds.map(|seed| mean(&seed.iter().map(|one| one.value).collect::<Vec<_>>()));
        Ok(Self(values.collect()))
    }

    pub fn mean(&self) -> Bracket {
        mean(&self.0)
    }

    /// One collapsed run would move a mean far from every run.
    pub fn median(&self) -> Bracket {
        let of = |end: fn(&Bracket) -> f64| {
            let mut ends: Vec<_> = self.0.iter().map(end).collect();
            ends.sort_by(f64::total_cmp);
            ends[(ends.len() - 1) / 2].midpoint(ends[ends.len() / 2])
        };
        Bracket { lower: Lower(of(|one| one.lower.0)), upper: Upper(of(|one| one.upper.0)) }
    }

    /// From the least lower end to the greatest upper end.
    pub fn range(&self) -> Bracket {
        let (lower, upper) =
            (self.0.iter().map(|one| one.lower.0), self.0.iter().map(|one| one.upper.0));
        Bracket {
            lower: Lower(lower.fold(f64::INFINITY, f64::min)),
            upper: Upper(upper.fold(f64::NEG_INFINITY, f64::max)),
        }
    }
}

/// The mean, and in parentheses the range over the seeds. A single value is rounded up.
impl fmt::Display for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mean = self.mean();
        if mean.lower.0 == mean.upper.0 || mean.lower.0 >= f64::MAX {
            mean.upper.fmt(f)?;
        } else {
            mean.fmt(f)?;
        }
        if self.0.len() > 1 { write!(f, " ({})", self.range()) } else { Ok(()) }
    }
}
