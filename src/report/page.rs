//! Pages of text, tables and figures. The templates escape everything but our own plots.

use std::fmt;
use std::io::Write;
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use super::{Figure, Table};
use crate::error::{Error, Result};
use crate::files::write_atomically;

/// One part of a [`Page`]. Its text is never taken for markup.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    /// The conclusion, in large type.
    Lead(String),
    /// The start of a section.
    Heading(String),
    /// A paragraph.
    Text(String),
    /// Lines with a heading each.
    Facts(Vec<(String, String)>),
    /// A table.
    Table(Table),
    /// A plot and its caption.
    Figure(Figure, String),
}

/// A page in the style of a report. It displays as its text and tables.
#[derive(Clone, Debug)]
pub struct Page {
    /// What it is about.
    pub title: String,
    /// Its parts, in order.
    pub blocks: Vec<Block>,
}

impl Page {
    /// The page as HTML that needs no other file.
    pub fn to_html(&self) -> Result<String> {
        let values = context! { title => &self.title[..], blocks => Serde(&self.blocks) };
        render(include_str!("templates/page.html"), values)
    }

    /// Writes the HTML, atomically.
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.to_html()?)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.blocks.iter().try_for_each(|block| match block {
            Block::Lead(text) => writeln!(f, "{text}"),
            Block::Heading(text) | Block::Text(text) => writeln!(f, "\n{text}"),
            Block::Facts(facts) => {
                facts.iter().try_for_each(|(heading, line)| writeln!(f, "{heading:7} {line}"))
            }
            Block::Table(table) => table.fmt(f),
            Block::Figure(..) => Ok(()),
        })
    }
}

/// Fills in a template, which may extend `layout.html` and import from `parts.html`.
pub(super) fn render(template: &str, values: Value) -> Result<String> {
    let rendered = || {
        let mut environment = Environment::new();
        environment.add_template("layout.html", include_str!("templates/layout.html"))?;
        environment.add_template("parts.html", include_str!("templates/parts.html"))?;
        environment.render_named_str("page.html", template, values)
    };
    rendered().map_err(|cause| Error::Internal(format!("the page failed: {cause}")))
}

pub(super) fn write(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |writer| writer.write_all(text.as_bytes()))
}
