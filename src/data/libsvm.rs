//! The LIBSVM format: a label and then `index:value` for each feature that is not zero.

use std::io::BufRead;

use super::array::{Array, Values};
use super::labels::Collector;
use super::limit::{Limit, room_for};
use super::{Content, ReadOptions};
use crate::error::{Place, Result, refuse};

/// The words of a line, without its comment and its query number.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let content = line.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default();
    content.split_whitespace().filter(|word| !word.starts_with("qid:"))
}

fn entry(word: &str) -> Option<(usize, f64)> {
    let (index, value) = word.split_once(':')?;
    Some((index.parse().ok()?, value.parse().ok()?))
}

/// Whether the first line that has more than a label looks like this format.
pub(super) fn recognises(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    let first = head
        .lines()
        .map(|line| words(line).take(2).collect::<Vec<_>>())
        .find(|words| words.len() == 2);
    first.is_some_and(|words| !words[0].contains([',', ';']) && entry(words[1]).is_some())
}

pub(super) fn read(
    reader: &mut dyn BufRead,
    options: &ReadOptions,
    limit: Limit,
) -> Result<Content> {
    let (mut labels, mut entries, mut rows) = (Collector::default(), Vec::new(), 0);
    for (line, number) in reader.lines().zip(1..) {
        let line = line.at(format_args!("line {number}"))?;
        let (mut words, mut last) = (words(&line), None);
        let Some(label) = words.next() else { continue };
        for word in words {
            match entry(word) {
                Some((index, _)) if last.replace(index) >= Some(index) => {
                    refuse!("line {number}: the indices must rise, but {word:?} does not")
                }
                Some((index, value)) if (value as f32).is_finite() => {
                    entries.push((rows, index, value))
                }
                _ => refuse!("line {number}: {word:?} is not an index and a finite value"),
            }
        }
        labels.push(label);
        rows += 1;
    }
    let indices = || entries.iter().map(|entry| entry.1);
    let (lowest, highest) = (indices().min().unwrap_or(1), indices().max().unwrap_or(1));
    let first = match options.first_index {
        Some(first) => first,
        // The format counts from 1, but scikit-learn writes it from 0.
        None if lowest <= 1 => lowest,
        None if options.features.is_none_or(|features| features == highest) => 1,
        None => refuse!(
            "its indices run from {lowest} to {highest}, so they may count from 0 or from 1; say which with --first-index"
        ),
    };
    let width = options.features.unwrap_or(highest.saturating_sub(first).saturating_add(1));
    if lowest < first || highest - first >= width {
        refuse!(
            "its indices run from {lowest} to {highest}, which is not {width} features from {first}"
        );
    }
    let shape = vec![rows, width];
    let mut values = room_for(limit.admit(&shape, size_of::<f64>())?)?;
    values.resize(rows * width, 0.0);
    entries.into_iter().for_each(|(row, index, value)| values[row * width + index - first] = value);
    Ok(Content::new(Array { shape, values: Values::Doubles(values) }, Some(labels.finish())))
}
