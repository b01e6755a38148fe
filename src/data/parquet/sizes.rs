//! The sizes that a Parquet file declares, in its footer and in the header of each page.
//!
//! The library takes as much memory as a page's header asks for, and does not show the header first.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::DAMAGED;
use crate::data::limit::Limit;
use crate::error::{Place, Result, refuse};

/// The types of field that a header has, as Thrift's compact protocol numbers them.
mod kind {
    pub const END: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const I32: u8 = 5;
    pub const I64: u8 = 6;
    pub const BYTES: u8 = 8;
    pub const STRUCTURE: u8 = 12;
}

/// The number of rows, after checking all the sizes that the file declares.
pub(super) fn declared_rows(file: &File, footer: &ParquetMetaData, limit: Limit) -> Result<usize> {
    let total = |sizes: &mut dyn Iterator<Item = i64>| {
        sizes.fold(0, |sum: usize, size| sum.saturating_add(size as usize))
    };
    let admit = |values: usize, bytes: usize| {
        limit.admit(&[values], size_of::<f64>()).and(limit.admit(&[bytes / 8], 8))
    };
    let chunks = || footer.row_groups().iter().flat_map(|group| group.columns());
    let bytes =
        |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.compressed_size());
    admit(total(&mut chunks().map(|chunk| chunk.num_values())), total(&mut chunks().map(bytes)))?;

    let mut pages = Pages { file: BufReader::new(file), values: 0, bytes: 0 };
    for chunk in chunks() {
        let place = format!("{DAMAGED}: a page of column {}", chunk.column_path());
        pages.add_chunk(chunk).at(place)?;
        admit(pages.values, pages.bytes)?;
    }
    limit.admit(&[total(&mut footer.row_groups().iter().map(|group| group.num_rows()))], 1)
}

/// What the pages so far claim to unpack to.
struct Pages<'a> {
    file: BufReader<&'a File>,
    values: usize,
    bytes: usize,
}

impl Pages<'_> {
    fn add_chunk(&mut self, chunk: &ColumnChunkMetaData) -> Result<()> {
        let (start, length) = chunk.byte_range();
        self.file.seek(SeekFrom::Start(start)).at("cannot read")?;
        while self.file.stream_position().at("cannot read")? < start + length {
            let stored = self.add_structure(&[])?;
            self.skip(stored)?;
        }
        Ok(())
    }

    /// Reads a page's header, or the structure at these field numbers within it. Returns the length
    /// of the page as it is stored.
    fn add_structure(&mut self, within: &[u8]) -> Result<u32> {
        let (mut field, mut stored) = (0u8, 0);
        loop {
            let byte = self.byte()?;
            field = field.saturating_add(byte >> 4);
            match (byte & 15, within, field) {
                (kind::END, ..) => return Ok(stored),
                _ if byte >> 4 == 0 => refuse!("the fields of its header are out of order"),
                (kind::I32, [], 2) => self.bytes = self.bytes.saturating_add(self.size()? as usize),
                (kind::I32, [], 3) => stored = self.size()?,
                // In the part for data, a dictionary, or data of version 2.
                (kind::I32, [5 | 7 | 8], 1) => {
                    self.values = self.values.saturating_add(self.size()? as usize)
                }
                // The library would read these as sizes, whatever their kind.
                (_, [], 2 | 3) | (_, [5 | 7 | 8], 1) => {
                    refuse!("a size in its header is no number")
                }
                (kind::TRUE | kind::FALSE, ..) => {}
                (kind::I32 | kind::I64, ..) => _ = self.number()?,
                (kind::BYTES, ..) => {
                    let length = self.number()?.try_into().at("a length")?;
                    self.skip(length)?
                }
                (kind::STRUCTURE, [] | [_], _) => {
                    _ = self.add_structure(&[within, &[field]].concat())?
                }
                _ => refuse!("its header has a field of an unknown kind"),
            }
        }
    }

    fn byte(&mut self) -> Result<u8> {
        let mut byte = [0];
        self.file.read_exact(&mut byte).at("cannot read").map(|()| byte[0])
    }

    fn skip(&mut self, length: u32) -> Result<()> {
        self.file.seek_relative(length.into()).at("cannot read")
    }

    /// Seven bits in each byte, the lowest first.
    fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 127) << shift;
            if byte < 128 {
                return Ok(number);
            }
        }
        refuse!("its header has a number that does not end")
    }

    /// A signed number, which keeps its sign in the lowest bit, and must not be negative.
    fn size(&mut self) -> Result<u32> {
        match u32::try_from(self.number()?) {
            Ok(number) if number % 2 == 0 => Ok(number / 2),
            _ => refuse!("its header has an impossible size"),
        }
    }
}
