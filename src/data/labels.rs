//! Labels as a file spells them, and the rules that turn them into a model's classes.

use std::collections::HashMap;

use super::array::Array;
use crate::error::{Result, refuse};

/// One label for each example.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// The distinct labels. Numbers are in one spelling, so that `1`, `+1` and `1.0` agree.
    names: Vec<String>,
    /// For each example, its place in `names`.
    codes: Vec<u32>,
}

/// One spelling for all the ways to write a label.
fn canonical(text: &str) -> String {
    let text = text.trim();
    match text.replace(',', ".").parse::<f64>() {
        Ok(number) if number.is_finite() => (number + 0.0).to_string(),
        _ if text.eq_ignore_ascii_case("true") => "1".into(),
        _ if text.eq_ignore_ascii_case("false") => "0".into(),
        _ => text.into(),
    }
}

/// Labels as they are read, one by one.
#[derive(Default)]
pub(super) struct Collector {
    all: Labels,
    by_text: HashMap<String, u32>,
    by_name: HashMap<String, u32>,
}

impl Collector {
    pub fn push(&mut self, label: impl ToString) {
        let code = *self.by_text.entry(label.to_string()).or_insert_with_key(|text| {
            *self.by_name.entry(canonical(text)).or_insert_with_key(|name| {
                self.all.names.push(name.clone());
                self.all.names.len() as u32 - 1
            })
        });
        self.all.codes.push(code);
    }

    pub fn finish(self) -> Labels {
        self.all
    }
}

impl<T: ToString> FromIterator<T> for Labels {
    fn from_iter<I: IntoIterator<Item = T>>(labels: I) -> Self {
        let mut collector = Collector::default();
        labels.into_iter().for_each(|label| collector.push(label));
        collector.finish()
    }
}

impl Labels {
    /// Reads a column of numbers, or rows that are one-hot.
    pub(super) fn from_array(array: &Array) -> Result<Self> {
        let (entries, width) = (array.to_vec(), array.width());
        if width <= 1 {
            return Ok(entries.into_iter().collect());
        }
        let classes = entries.chunks(width).enumerate().map(|(row, entries)| {
            let zeros = entries.iter().filter(|&&entry| entry == 0.0).count();
            match entries.iter().position(|&entry| entry == 1.0) {
                Some(class) if zeros == width - 1 => Ok(class),
                _ => refuse!(
                    "labels of shape {:?} must be one-hot, but row {row} is not",
                    array.shape
                ),
            }
        });
        classes.collect()
    }

    /// The number of examples.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no examples.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The label of one example.
    pub fn name(&self, row: usize) -> &str {
        &self.names[self.codes[row] as usize]
    }

    /// The distinct labels: numbers by size, and then texts in alphabetical order.
    pub fn distinct(&self) -> Vec<String> {
        let number = |name: &str| name.parse().ok().filter(|v: &f64| v.is_finite());
        let size = |name: &str| number(name).unwrap_or(f64::INFINITY);
        let mut names = self.names.clone();
        names.sort_by(|a, b| size(a).total_cmp(&size(b)).then_with(|| a.cmp(b)));
        names
    }

    /// The class of each example, and the rule that was used unless labels are class numbers.
    pub(super) fn classes(
        &self,
        count: usize,
        names: Option<&[String]>,
    ) -> Result<(Vec<u32>, Option<String>)> {
        let signed = count == 2 && self.names.iter().any(|name| name == "-1");
        let (expected, rule): (Vec<String>, _) = match names {
            Some(names) => (names.iter().map(|name| canonical(name)).collect(), None),
            None if signed => (
                vec!["-1".into(), "1".into()],
                Some("Labels −1 and +1 are classes 0 and 1.".into()),
            ),
            None => ((0..count).map(|class| class.to_string()).collect(), None),
        };
        let class_of: HashMap<_, _> = expected.iter().zip(0..).collect();
        if class_of.len() < expected.len() {
            refuse!("the classes {expected:?} repeat");
        }
        // Letter case counts only where it tells two classes apart.
        let folded: HashMap<_, _> =
            expected.iter().map(|name| name.to_lowercase()).zip(0..).collect();
        let class = |name: &String| {
            let alike =
                || folded.get(&name.to_lowercase()).filter(|_| folded.len() == class_of.len());
            class_of.get(name).or_else(alike).copied()
        };
        let table: Vec<_> = self.names.iter().map(class).collect();
        let classes =
            self.codes.iter().enumerate().map(|(row, &code)| match table[code as usize] {
                Some(class) => Ok(class),
                None if names.is_some() || signed => {
                    refuse!(
                        "row {row} has the label {:?}, but the classes are {expected:?}",
                        self.name(row)
                    )
                }
                None => refuse!(
                    "row {row} has the label {:?}, but the model's classes are 0 to {}; \
                 give the label of each class, in the model's order, with --classes",
                    self.name(row),
                    count - 1
                ),
            });
        Ok((classes.collect::<Result<_>>()?, rule))
    }
}
