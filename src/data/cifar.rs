//! The binary format of CIFAR: for each image its labels, then its red, green and blue planes.

use std::io::Read;

use super::Content;
use super::array::{Array, Values};
use super::limit::MAX_VALUES;
use crate::error::{Place, Result, refuse};

const PIXELS: usize = 3 * 32 * 32;

/// The number of classes of each label byte, in CIFAR-10 and in CIFAR-100.
const LAYOUTS: [&[u8]; 2] = [&[10], &[20, 100]];

/// CIFAR-100 gives its fine labels, unless `label` is `coarse`.
pub(super) fn read(reader: &mut dyn Read, label: &str) -> Result<Content> {
    let mut bytes = Vec::new();
    reader.take(MAX_VALUES as u64).read_to_end(&mut bytes).at("cannot read")?;
    let fits = |classes: &&[u8]| {
        bytes.chunks(classes.len() + PIXELS).all(|record| {
            record.len() == classes.len() + PIXELS
                && record.iter().zip(*classes).all(|(a, b)| a < b)
        })
    };
    let [classes] = LAYOUTS.into_iter().filter(fits).collect::<Vec<_>>()[..] else {
        refuse!(
            "its {} bytes are not plainly CIFAR-10 (records of 3073 bytes that start with a label \
             below 10) or CIFAR-100 (3074 bytes, with labels below 20 and 100)",
            bytes.len()
        )
    };
    let (place, note) = match classes.len() {
        1 => (0, None),
        _ if label.eq_ignore_ascii_case("coarse") => {
            (0, Some("CIFAR-100's coarse labels were used."))
        }
        _ => (1, Some("CIFAR-100's fine labels were used.")),
    };
    let size = classes.len() + PIXELS;
    let (rows, labels) =
        (bytes.len() / size, bytes.chunks(size).map(|record| record[place]).collect());
    for row in 0..rows {
        bytes.copy_within((row + 1) * size - PIXELS..(row + 1) * size, row * PIXELS);
    }
    bytes.truncate(rows * PIXELS);
    let array = Array { shape: vec![rows, 3, 32, 32], values: Values::Bytes(bytes) };
    Ok(Content { note, ..Content::new(array, Some(labels)) })
}
