//! Tables with a cell for each pair of a row's and a column's labels.

use indexmap::IndexMap;
use riskbound::Result;
use riskbound::report::Table;
use serde::Deserialize;

use super::select;
use crate::numbers::{Number, Repeats, Selection, group};

/// A table whose cells `cell` makes from the numbers that fall in them.
pub fn pivot(
    title: &str,
    numbers: &[&Number],
    [rows, columns]: [&[String]; 2],
    cell: impl Fn(&[&Number]) -> Result<String>,
) -> Result<Table> {
    let names: Vec<_> = group(numbers, columns).into_keys().collect();
    let row = |(name, own): (String, Vec<_>)| {
        let cells = group(&own, columns);
        let cells =
            names.iter().map(|column| cells.get(column).map_or(Ok(String::new()), |own| cell(own)));
        [Ok(name)].into_iter().chain(cells).collect()
    };
    let rows = group(numbers, rows).into_iter().map(row).collect::<Result<_>>()?;
    Ok(Table {
        title: title.into(),
        header: [String::new()].into_iter().chain(names).collect(),
        rows,
    })
}

/// The numbers themselves.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pivot {
    pub name: String,
    title: String,
    select: Selection,
    rows: Vec<String>,
    columns: Vec<String>,
    /// Keeps this many rows: those with the smallest first number.
    smallest: Option<usize>,
}

impl Pivot {
    pub fn fill(&self, numbers: &[&Number]) -> Result<Table> {
        let mut chosen = select(&self.select, numbers)?;
        if let Some(count) = self.smallest {
            let mut rows: Vec<_> = group(&chosen, &self.rows).into_values().collect();
            rows.sort_by(|a, b| a[0].value.upper.0.total_cmp(&b[0].value.upper.0));
            chosen = rows.into_iter().take(count).flatten().collect();
        }
        let cell = |own: &[&Number]| Ok(Repeats::of(own, &[])?.to_string());
        pivot(&self.title, &chosen, [&self.rows, &self.columns], cell)
    }
}

/// Which term of a bound is the largest, and for how many models.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LargestTerm {
    pub name: String,
    title: String,
    select: Selection,
    rows: Vec<String>,
    columns: Vec<String>,
}

impl LargestTerm {
    pub fn fill(&self, numbers: &[&Number]) -> Result<Table> {
        let terms: Vec<_> =
            numbers.iter().copied().filter(|one| one.label("term").is_some()).collect();
        let cell = |own: &[&Number]| {
            let others: Vec<_> =
                own[0].labels.keys().filter(|key| *key != "term").cloned().collect();
            let mut bounds = IndexMap::<_, &Number>::new();
            for &term in own {
                let largest = bounds.entry((term.run(), term.name(&others))).or_insert(term);
                if term.value.upper > largest.value.upper {
                    *largest = term;
                }
            }
            let largest: Vec<_> = bounds.into_values().collect();
            let mut counts = group(&largest, &["term".into()]);
            counts.sort_by_cached_key(|_, own| std::cmp::Reverse(own.len()));
            let counts = counts.iter().map(|(term, own)| format!("{term} {}", own.len()));
            Ok(counts.collect::<Vec<_>>().join(", "))
        };
        pivot(&self.title, &select(&self.select, &terms)?, [&self.rows, &self.columns], cell)
    }
}
