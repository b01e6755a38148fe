//! Results for a terminal.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::Results;
use super::tables::{self, Table};
use crate::engine::{Failure, Finding, Verdict};

impl Display for Table {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let body = self.rows.iter().map(|row| row.iter().map(|cell| &cell[..]).collect_vec());
        let rows = [self.header.clone()].into_iter().chain(body).collect_vec();
        let width = |column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &&str| cell.chars().count())
                .max()
        };
        for row in &rows {
            let mut cells = row.iter().enumerate().map(|(column, cell)| {
                let width = width(column).unwrap_or(0);
                if column < self.words {
                    format!("{cell:width$}")
                } else {
                    format!("{cell:>width$}")
                }
            });
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

fn failure(f: &mut Formatter, heading: &str, failure: &Failure, statement: &str) -> fmt::Result {
    writeln!(f, "  {heading}: {}", failure.reason)?;
    failure.case.iter().try_for_each(|case| writeln!(f, "    case: {case}"))?;
    failure.replay.iter().try_for_each(|options| writeln!(f, "    replay: {statement} {options}"))
}

/// Everything that is known about one statement.
impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (about, tally) = (self.about, &self.tally);
        let verdict = tables::verdict(self);
        writeln!(
            f,
            "{}: {verdict} (cases: {}, discarded: {})",
            about.name, tally.cases, tally.discarded
        )?;
        let lines = [
            ("statement", about.statement),
            ("variant", self.variant.map_or("", |variant| variant.change)),
            ("hypotheses", about.hypotheses),
            ("sides", about.sides),
            ("corners", &tables::corners(self)),
        ];
        for (heading, line) in lines.iter().filter(|line| !line.1.is_empty()) {
            writeln!(f, "  {heading}: {line}")?;
        }
        self.failure.iter().try_for_each(|found| failure(f, "reason", found, about.name))?;
        if !tally.claims.is_empty() {
            write!(f, "\n{}", tables::claims(self))?;
        }
        for wrong in &self.variants {
            let (variant, outcome) = (wrong.variant, tables::outcome(wrong));
            writeln!(f, "\nvariant {} ({outcome}): {}", variant.name, variant.change)?;
            wrong.failure.iter().try_for_each(|found| failure(f, "search", found, about.name))?;
            wrong.example.iter().try_for_each(|found| failure(f, "example", found, about.name))?;
        }
        Ok(())
    }
}

impl Display for Results {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}, seed {}", self.subject, self.seed)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))?;
        if !self.measured.is_empty() {
            write!(f, "\n{}", tables::measured(&self.measured))?;
        }
        writeln!(f, "\n{}", tables::summary(&self.findings))?;
        let everything = f.alternate();
        for finding in self.findings.iter().filter(|finding| everything || !finding.is_expected()) {
            writeln!(f, "{finding}")?;
        }
        let skipped = self.findings.iter().filter(|finding| finding.verdict == Verdict::Skipped);
        for reason in skipped.flat_map(|finding| &finding.failure).map(|why| &why.reason).unique() {
            writeln!(f, "Skipped: {reason}")?;
        }
        writeln!(f, "{}", tables::LEGEND.replace(". ", ".\n"))?;
        writeln!(f, "\n{}\n{}", tables::conclusion(self), self.caveat)
    }
}
