//! Parquet tables: columns of numbers or of lists of numbers, or one column of images.

mod sizes;

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, UnwindSafe};
use std::path::Path;
use std::sync::Once;

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::Content;
use super::array::{Array, Values};
use super::images::Stack;
use super::labels::Collector;
use super::limit::Limit;
use super::table::{label_column, not_a_number};
use crate::error::{Place, Result, refuse};
use crate::files::open_regular;

const DAMAGED: &str = "the Parquet file is damaged or not supported";

pub(super) fn read(path: &Path, label: &str) -> Result<Content> {
    let (file, limit) = (open_regular(path)?, Limit::of_file(path)?);
    unless_it_panics(|| read_rows(file, label, limit)).unwrap_or_else(|| refuse!("{DAMAGED}"))
}

/// The library panics on some kinds of damage. That is bad input, so no panic is printed for it.
fn unless_it_panics<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    thread_local!(static EXPECTED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !EXPECTED.get() {
                usual(panic);
            }
        }));
    });
    EXPECTED.set(true);
    let result = panic::catch_unwind(work);
    EXPECTED.set(false);
    result.ok()
}

fn read_rows(file: File, label: &str, limit: Limit) -> Result<Content> {
    let reader = SerializedFileReader::new(file.try_clone().at("cannot read")?).at(DAMAGED)?;
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let names: Vec<_> = fields.iter().map(|field| field.name().to_owned()).collect();
    let (labelled, index) = (label_column(&names, label)?, pandas_index(reader.metadata()));
    let is_feature = |column: &usize| Some(*column) != labelled && !index.contains(&names[*column]);
    let mut features: Vec<_> = (0..names.len()).filter(is_feature).collect();
    check_types(reader.metadata(), &index)?;
    let mut images = Stack::new(sizes::declared_rows(&file, reader.metadata(), limit)?, limit);

    let (mut values, mut labels, mut widths, mut rows) =
        (Vec::new(), Collector::default(), Vec::new(), 0);
    for row in reader.get_row_iter(None).at(DAMAGED)? {
        let cells = row.at(DAMAGED)?.into_columns();
        // Beside one column of images, the others describe them and are no features.
        let pictured = features.iter().filter(|&&column| image_of(&cells[column].1).is_some());
        if rows == 0
            && let [&column] = pictured.collect::<Vec<_>>()[..]
        {
            features = vec![column];
        }
        let place = |column: usize| format!("row {rows}, column {:?}", names[column]);
        for (i, &column) in features.iter().enumerate() {
            let (cell, before) = (&cells[column].1, values.len());
            let added = match image_of(cell) {
                Some(image) if features.len() == 1 => images.push(image),
                _ => add_numbers(cell, &mut values, labelled.is_some()),
            };
            added.or_else(|cause| refuse!("{}: {cause}", place(column)))?;
            match (widths.get(i), values.len() - before) {
                (None, width) => widths.push(width),
                (Some(&first), width) if width != first => {
                    refuse!("{}: it has {width} values, but row 0 has {first}", place(column))
                }
                _ => {}
            }
        }
        if let Some(column) = labelled {
            match &cells[column].1 {
                Field::Str(text) => labels.push(text),
                cell if let Some(number) = number_of(cell) => labels.push(number),
                Field::Null => refuse!("{}: the label is missing", place(column)),
                cell => refuse!("{}: {cell} is not a label", place(column)),
            }
        }
        rows += 1;
        limit.admit(&[rows, widths.iter().sum()], size_of::<f64>())?;
    }
    let (images, labels) = (images.finish(), labelled.map(|_| labels.finish()));
    if images.rows() == rows {
        return Ok(Content::new(images, labels));
    }
    let array = Array { shape: vec![rows, widths.iter().sum()], values: Values::Doubles(values) };
    let columns = Some(features.iter().map(|&column| names[column].clone()).collect());
    Ok(Content { columns, ..Content::new(array, labels) })
}

/// The columns in which pandas has stored a data frame's index.
fn pandas_index(metadata: &ParquetMetaData) -> Vec<String> {
    let mut entries = metadata.file_metadata().key_value_metadata().into_iter().flatten();
    let json = entries.find(|entry| entry.key == "pandas").and_then(|entry| entry.value.as_deref());
    let json: serde_json::Value = json.and_then(|json| json.parse().ok()).unwrap_or_default();
    let columns = json["index_columns"].as_array().into_iter().flatten();
    columns.filter_map(|name| Some(name.as_str()?.to_owned())).collect()
}

/// Refuses dates and times, some of which the library would hand over as plain numbers.
fn check_types(metadata: &ParquetMetaData, index: &[String]) -> Result<()> {
    for column in metadata.file_metadata().schema_descr().columns() {
        let name = &column.path().parts()[0];
        let timed = column.physical_type() == Type::INT96
            || column.converted_type() == ConvertedType::INTERVAL
            || matches!(
                column.logical_type_ref(),
                Some(LogicalType::Time(_) | LogicalType::Timestamp(_))
            );
        if timed && !index.contains(name) {
            refuse!("column {name:?} holds times; turn them into numbers, or drop it");
        }
    }
    Ok(())
}

/// The bytes of an image file, alone or in the member `bytes` of a structure.
fn image_of(cell: &Field) -> Option<&[u8]> {
    match cell {
        Field::Bytes(bytes) => Some(bytes.data()),
        Field::Group(members) => {
            image_of(members.get_column_iter().find(|member| member.0 == "bytes")?.1)
        }
        _ => None,
    }
}

fn number_of(cell: &Field) -> Option<f64> {
    Some(match *cell {
        Field::Bool(value) => value.into(),
        Field::Byte(value) => value.into(),
        Field::Short(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => value as f64,
        Field::UByte(value) => value.into(),
        Field::UShort(value) => value.into(),
        Field::UInt(value) => value.into(),
        Field::ULong(value) => value as f64,
        Field::Float16(value) => value.into(),
        Field::Float(value) => value.into(),
        Field::Double(value) => value,
        Field::Decimal(_) => cell.to_string().parse().ok()?,
        _ => return None,
    })
}

fn add_numbers(cell: &Field, values: &mut Vec<f64>, labelled: bool) -> Result<()> {
    let entries = match cell {
        Field::ListInternal(list) => list.elements(),
        _ => std::slice::from_ref(cell),
    };
    for entry in entries {
        match (number_of(entry), entry) {
            (Some(number), _) if (number as f32).is_finite() => values.push(number),
            (_, Field::Null) => refuse!("{}", not_a_number("", labelled)),
            (_, Field::Str(text)) => refuse!("{}", not_a_number(text, labelled)),
            _ => refuse!("{}", not_a_number(&format!("{:.40}", entry.to_string()), labelled)),
        }
    }
    Ok(())
}
