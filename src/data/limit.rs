//! How much a file may ask for, so that a huge declared shape or a compression bomb is refused
//! before memory is spent on it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::error::{Place, Result, refuse};

/// The most values in one array.
pub const MAX_VALUES: usize = 1 << 32;

/// A file may unpack to this many times its size. Images reach about 5, and deflate ends at 1,032.
const MAX_RATIO: u64 = 500;

/// Or to this many bytes, whatever its size.
const ALWAYS_ALLOWED: u64 = 1 << 26;

/// The bytes that a file of some size may unpack to.
#[derive(Clone, Copy)]
pub(super) struct Limit(u64);

impl Limit {
    pub fn of_size(stored: u64) -> Self {
        Self(stored.saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of_size(path.metadata().at("cannot read")?.len()))
    }

    /// The number of entries of an array of this shape, whose entries take `width` bytes.
    pub fn admit(self, shape: &[usize], width: usize) -> Result<usize> {
        match shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim.max(1))) {
            Some(count @ ..=MAX_VALUES) if count as u64 * width as u64 > self.0 => {
                refuse!("an array of shape {shape:?} {}", past_the_ratio())
            }
            Some(..=MAX_VALUES) => Ok(shape.iter().product()),
            _ => refuse!("an array of shape {shape:?} is past the limit of {MAX_VALUES} values"),
        }
    }
}

fn past_the_ratio() -> String {
    format!(
        "is past the limit of {MAX_RATIO} times the size of its file; if it is sound, save it as \
         plain NPY"
    )
}

/// An empty vector with room for `count` entries.
pub(super) fn room_for<T>(count: usize) -> Result<Vec<T>> {
    let mut entries = Vec::new();
    entries.try_reserve_exact(count).at(format_args!("there is no memory for {count} values"))?;
    Ok(entries)
}

/// Unpacks gzip, for as long as the result keeps within the limit of what has been read.
pub(super) struct Unpacker {
    decoder: MultiGzDecoder<BufReader<File>>,
    unpacked: u64,
}

impl Unpacker {
    pub fn new(file: BufReader<File>) -> Self {
        Self { decoder: MultiGzDecoder::new(file), unpacked: 0 }
    }
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer)?;
        self.unpacked += read as u64;
        if self.unpacked > Limit::of_size(self.decoder.get_mut().stream_position()?).0 {
            return Err(io::Error::other(format!("its content {}", past_the_ratio())));
        }
        Ok(read)
    }
}
