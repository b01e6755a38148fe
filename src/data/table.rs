//! CSV files, as programs and spreadsheets save them.

use std::io::{Cursor, Read};

use csv::{ByteRecord, ReaderBuilder, Trim};

use super::array::{Array, Values};
use super::format::HOW_TO_SAVE;
use super::labels::Collector;
use super::limit::MAX_VALUES;
use super::{Content, Labels};
use crate::error::{Place, Result, refuse};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How much of the file is searched for the header.
const HEAD_BYTES: u64 = 1 << 22;
const HEAD_ROWS: usize = 50;

/// The longest row. A large colour image takes a quarter of this.
const MAX_ROW_BYTES: u64 = 1 << 24;

fn records<R: Read>(reader: R, separator: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .trim(Trim::None)
        .delimiter(separator)
        .from_reader(reader)
}

fn text(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).trim().into()
}

/// The number of cells up to the last one that is not empty.
fn filled(record: &ByteRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

/// A number with a decimal point, or failing that with a decimal comma.
fn number(cell: &[u8]) -> Option<f64> {
    let cell = std::str::from_utf8(cell).ok()?.trim();
    cell.parse().or_else(|_| cell.replace(',', ".").replace('\u{2212}', "-").parse()).ok()
}

/// Where the table starts in a file, and how it is written.
struct Layout {
    separator: u8,
    /// The records above the first row of data, the header included.
    skipped: usize,
    header: Option<Vec<String>>,
    columns: usize,
}

impl Layout {
    /// The header is the first row that names the label column. Without one, the data starts at
    /// the first row that is mostly numbers, under the separator that gives it the most cells.
    fn find(head: &[u8], label: &str) -> Option<Self> {
        let candidates = SEPARATORS.into_iter().filter_map(|separator| {
            let rows: Vec<_> =
                records(head, separator).into_byte_records().take(HEAD_ROWS).flatten().collect();
            let names =
                |row: &ByteRecord| row.iter().take(filled(row)).map(text).collect::<Vec<_>>();
            let named = rows
                .iter()
                .position(|row| names(row).iter().any(|name| name.eq_ignore_ascii_case(label)));
            let numeric =
                |row: &ByteRecord| row.iter().filter(|cell| number(cell).is_some()).count();
            if let Some(at) = named {
                let (header, columns) = (Some(names(&rows[at])), filled(&rows[at]));
                return Some((
                    (true, true, columns),
                    Self { separator, skipped: at + 1, header, columns },
                ));
            }
            let widest = rows.iter().map(filled).max()?;
            let at = rows.iter().position(|row| 2 * numeric(row) >= widest.max(1))?;
            let above = rows[..at].iter().rfind(|row| filled(row) == widest);
            let layout = Self { separator, skipped: at, header: above.map(names), columns: widest };
            Some(((false, numeric(&rows[at]) == widest, widest), layout))
        });
        candidates
            .rev()
            .max_by_key(|(rank, _)| (rank.0, rank.1 && rank.2 > 1, rank.2))
            .map(|(_, layout)| layout)
    }

    fn column_name(&self, column: usize) -> String {
        match &self.header {
            Some(header) if !header[column].is_empty() => format!("column {:?}", header[column]),
            _ => format!("column {}", column + 1),
        }
    }
}

/// The one column with this name in any letter case, if there is any.
pub(super) fn label_column(names: &[String], label: &str) -> Result<Option<usize>> {
    match (0..names.len()).filter(|&c| names[c].eq_ignore_ascii_case(label)).collect::<Vec<_>>()[..]
    {
        [] => Ok(None),
        [column] => Ok(Some(column)),
        ref several => refuse!("{} columns are named {label:?}", several.len()),
    }
}

/// Why a cell cannot be a feature, in a table with or without a column of labels.
pub(super) fn not_a_number(cell: &str, labelled: bool) -> String {
    let hint = "; if this column holds the labels, name it with --label-column";
    match cell {
        "" => "the value is missing".into(),
        _ => format!("{cell:?} is not a finite number{}", if labelled { "" } else { hint }),
    }
}

/// The features of a table, and its column of labels if it has one.
pub(super) fn read(reader: &mut dyn Read, label: &str) -> Result<Content> {
    let mut head = Vec::new();
    reader.take(HEAD_BYTES).read_to_end(&mut head).at("cannot read")?;
    if head.iter().take(1 << 12).any(|&byte| byte == 0) {
        refuse!(
            "this is neither UTF-8 text nor a known format; save a table as \"CSV UTF-8\", or {HOW_TO_SAVE}"
        );
    }
    let Some(layout) = Layout::find(&head, label) else {
        refuse!(
            "found neither a column named {label:?} nor rows of numbers; name the label column with --label-column"
        )
    };
    let header = layout.header.as_deref().unwrap_or_default();
    let named = label_column(header, label)?;
    // A leading column without a name is a margin, or the row index that pandas and R write.
    let first = header.iter().take_while(|name| name.is_empty()).count();
    let features: Vec<_> =
        (first..layout.columns).filter(|&column| Some(column) != named).collect();

    let (mut values, mut labels, mut rows) = (Vec::new(), Collector::default(), 0);
    let mut commas = DecimalCommas::default();
    let (mut table, mut record) =
        (records(Cursor::new(head).chain(reader).take(0), layout.separator), ByteRecord::new());
    for index in 0.. {
        table.get_mut().set_limit(MAX_ROW_BYTES);
        let line = table.position().line();
        let more = table.read_byte_record(&mut record).at("cannot read")?;
        if table.get_ref().limit() == 0 {
            refuse!("line {line} is past the limit of {MAX_ROW_BYTES} bytes");
        } else if !more {
            break;
        }
        if index < layout.skipped || filled(&record) == 0 {
            continue;
        }
        let line = record.position().map_or(0, csv::Position::line);
        if record.len() < layout.columns || filled(&record) > layout.columns {
            refuse!(
                "line {line} has {} cells, but the table has {} columns",
                filled(&record),
                layout.columns
            );
        }
        for &column in &features {
            let place = || format!("line {line}, {}", layout.column_name(column));
            match number(&record[column]) {
                Some(value) if (value as f32).is_finite() => values.push(value),
                _ => refuse!(
                    "{}: {}",
                    place(),
                    not_a_number(&text(&record[column]), named.is_some())
                ),
            }
            commas.see(&record[column], place);
        }
        if let Some(column) = named {
            match text(&record[column]) {
                label if label.is_empty() => refuse!("line {line}: the label is missing"),
                label => labels.push(label),
            }
        }
        rows += 1;
        if values.len() > MAX_VALUES {
            refuse!("the table is past the limit of {MAX_VALUES} values");
        }
    }
    commas.check()?;
    let array = Array { shape: vec![rows, features.len()], values: Values::Doubles(values) };
    let columns = layout.header.map(|names| features.iter().map(|&c| names[c].clone()).collect());
    Ok(Content { columns, ..Content::new(array, named.map(|_| labels.finish())) })
}

/// Decides whether the commas in a table's numbers can only be decimal marks.
#[derive(Default)]
struct DecimalCommas {
    first: Option<String>,
    /// Some comma is not where a separator of thousands would be.
    decimal: bool,
    points: bool,
}

impl DecimalCommas {
    fn see(&mut self, cell: &[u8], place: impl Fn() -> String) {
        let cell = cell.trim_ascii();
        self.points |= cell.contains(&b'.');
        if let Some(at) = cell.iter().position(|&byte| byte == b',') {
            self.first.get_or_insert_with(|| format!("{}: {:?}", place(), text(cell)));
            let whole = cell[..at].strip_prefix(b"-").unwrap_or(&cell[..at]);
            self.decimal |= cell.len() - at != 4 || whole.len() > 3 || whole.starts_with(b"0");
        }
    }

    fn check(self) -> Result<()> {
        match self.first {
            Some(first) if self.points || !self.decimal => refuse!(
                "{first} is ambiguous, since the comma may separate thousands; \
                 save the numbers with one decimal mark and no grouping"
            ),
            _ => Ok(()),
        }
    }
}

/// A file of labels alone: one on each line, or a table with a label column.
pub(super) fn read_labels(reader: &mut dyn Read, label: &str) -> Result<Labels> {
    let mut content = String::new();
    reader
        .take(MAX_VALUES as u64)
        .read_to_string(&mut content)
        .at("not IDX, NPY, NPZ or UTF-8 text")?;
    if Layout::find(content.as_bytes(), label).is_some_and(|layout| layout.header.is_some())
        && let Some(labels) = read(&mut content.as_bytes(), label)?.labels
    {
        return Ok(labels);
    }
    Ok(content
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect())
}
