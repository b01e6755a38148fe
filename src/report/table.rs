//! Tables of text, for the terminal and for pages.

use std::fmt;

use serde::Serialize;

/// A table whose rows are all as long as its header.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    /// Its caption.
    pub title: String,
    /// The name of each column.
    pub header: Vec<String>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

/// A table, unless it would have no rows.
pub(super) fn table<const N: usize>(
    title: String,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<Table> {
    let rows: Vec<_> = rows.map(Vec::from).collect();
    (!rows.is_empty()).then(|| Table { title, header: header.map(Into::into).into(), rows })
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width =
            |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        writeln!(f, "\n{}", self.title)?;
        lines().try_for_each(|line| {
            let cells: String =
                line.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
            writeln!(f, "{}", cells.trim_end())
        })
    }
}

/// A radius or another setting, without the noise of its last digits.
pub fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-5..1e7).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
