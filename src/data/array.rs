//! Numeric arrays as files hold them.

use std::io::Read;

use ndarray::ArrayViewD;

use super::limit::{Limit, room_for};
use crate::error::{Place, Result, refuse};

/// The entries of an array, in the narrowest type that holds them.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Bytes(Vec<u8>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
}

/// Applies the same expression to the vector of any variant.
macro_rules! with_entries {
    ($values:expr, $entries:ident => $body:expr) => {
        match $values {
            Values::Bytes($entries) => $body,
            Values::Singles($entries) => $body,
            Values::Doubles($entries) => $body,
        }
    };
}

/// A row-major array whose first axis counts examples.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub shape: Vec<usize>,
    pub values: Values,
}

impl Array {
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The shape of one row.
    pub fn row_shape(&self) -> &[usize] {
        self.shape.get(1..).unwrap_or_default()
    }

    pub fn width(&self) -> usize {
        self.row_shape().iter().product()
    }

    /// Appends `convert` of each entry of a row.
    #[allow(clippy::useless_conversion)] // one of the three variants is f64 already
    pub fn extend_with_row<T>(&self, row: usize, out: &mut Vec<T>, convert: impl Fn(f64) -> T) {
        let width = self.width();
        with_entries!(&self.values, entries => {
            out.extend(entries[row * width..][..width].iter().map(|&entry| convert(entry.into())));
        });
    }

    pub fn to_vec(&self) -> Vec<f64> {
        let mut all = Vec::new();
        (0..self.rows()).for_each(|row| self.extend_with_row(row, &mut all, |entry| entry));
        all
    }

    /// Some of the rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(entries: &[T], rows: &[usize], width: usize) -> Vec<T> {
            rows.iter().flat_map(|row| &entries[row * width..][..width]).copied().collect()
        }
        let values = match &self.values {
            Values::Bytes(entries) => Values::Bytes(pick(entries, rows, self.width())),
            Values::Singles(entries) => Values::Singles(pick(entries, rows, self.width())),
            Values::Doubles(entries) => Values::Doubles(pick(entries, rows, self.width())),
        };
        Self { shape: [&[rows.len()], self.row_shape()].concat(), values }
    }

    /// Reorders the axes.
    pub fn permute(&mut self, axes: &[usize]) {
        with_entries!(&mut self.values, entries => {
            let view = ArrayViewD::from_shape(&self.shape[..], entries).expect("the shape is its own");
            *entries = view.permuted_axes(axes).iter().copied().collect();
        });
        self.shape = axes.iter().map(|&axis| self.shape[axis]).collect();
    }

    /// Checks that every entry is a finite `f32`.
    pub fn check_finite(&self) -> Result<()> {
        let bad = match &self.values {
            Values::Bytes(_) => None,
            Values::Singles(entries) => entries.iter().position(|v| !v.is_finite()),
            Values::Doubles(entries) => entries.iter().position(|&v| !(v as f32).is_finite()),
        };
        match bad.map(|at| (at / self.width(), at % self.width())) {
            Some((row, feature)) => {
                refuse!("row {row}, feature {feature} is missing (NaN) or not a finite float32")
            }
            None => Ok(()),
        }
    }
}

/// Reads an array of this shape from words of `N` bytes. Pages that the file does not fill cost
/// nothing.
pub(super) fn read_words<T, const N: usize>(
    reader: &mut dyn Read,
    (shape, limit): (&[usize], Limit),
    decode: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    let count = limit.admit(shape, size_of::<T>())?;
    let (mut words, mut block) = (room_for(count)?, vec![[0; N]; 1 << 14]);
    while words.len() < count {
        let block = &mut block[..(count - words.len()).min(1 << 14)];
        let read = reader.read_exact(block.as_flattened_mut());
        read.at(format_args!("the file is cut short or damaged before its {count} values end"))?;
        words.extend(block.iter().map(|&word| decode(word)));
    }
    // Reading on also makes a compressed stream check its checksum.
    if reader.read(&mut [0]).at("the file is cut short or damaged")? > 0 {
        refuse!("the file goes on after the {count} values that it declares");
    }
    Ok(words)
}
