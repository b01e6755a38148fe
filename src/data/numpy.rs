//! NumPy's NPY and NPZ files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, DType, Endianness, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Labels;
use super::array::{Array, Values, read_words};
use super::format::{HOW_TO_SAVE, refuse_pickle};
use super::limit::Limit;
use crate::error::{Place, Result, refuse};
use crate::files::open_regular;

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

const STRUCTURED: &str = "structured arrays are not supported; save a plain numeric array";

/// The bytes of a header. The library trusts its length and its sizes, and takes exponential time
/// over nested brackets.
fn checked_header(reader: &mut dyn Read, limit: Limit) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 12];
    reader.read_exact(&mut bytes).at("not an NPY array")?;
    let start = if bytes[6] == 1 { 10 } else { 12 };
    let len = bytes[8..start].iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
    if !(2..=MAX_HEADER_BYTES).contains(&len) {
        refuse!("not an NPY array: its header is past the limit of {MAX_HEADER_BYTES} bytes");
    }
    bytes.resize(start + len, 0);
    reader.read_exact(&mut bytes[12..]).at("the NPY header is cut short")?;
    let text = String::from_utf8_lossy(&bytes[start..]);
    if text.matches(['{', '(', '[']).count() > 2 {
        refuse!("{STRUCTURED}");
    }
    let sizes = text.split(['(', ')']).nth(1).unwrap_or_default().split(',').map(str::trim);
    let shape =
        sizes.filter(|size| !size.is_empty()).map(str::parse).collect::<Result<Vec<_>, _>>();
    limit.admit(&shape.at("not an NPY array: its shape")?, 1)?;
    Ok(bytes)
}

fn header(reader: &mut dyn Read, limit: Limit) -> Result<(NpyHeader, npyz::TypeStr)> {
    let header =
        NpyHeader::from_reader(&checked_header(reader, limit)?[..]).at("not an NPY array")?;
    match header.dtype() {
        _ if header.uses_pickled_array() => {
            refuse!("it holds pickled objects, which are never run; save a numeric or string array")
        }
        DType::Plain(element) => Ok((header, element)),
        _ => refuse!("{STRUCTURED}"),
    }
}

pub(super) fn read(reader: &mut dyn Read, limit: Limit) -> Result<Array> {
    let (header, element) = header(reader, limit)?;
    read_numbers(reader, &header, &element, limit)
}

pub(super) fn read_labels(reader: &mut dyn Read, limit: Limit) -> Result<Labels> {
    let (header, element) = header(reader, limit)?;
    if !matches!(element.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr) {
        return Labels::from_array(&read_numbers(reader, &header, &element, limit)?);
    }
    if element.size_field() > 1 << 16 {
        refuse!("labels of {} characters are too long", element.size_field());
    }
    limit.admit(&[header.len() as usize], 4 * element.size_field().max(1) as usize)?;
    let texts = NpyFile::with_header(header, reader).data::<String>().at("its text")?;
    texts.map(|text| text.at("its text")).collect()
}

fn read_numbers(
    reader: &mut dyn Read,
    header: &NpyHeader,
    element: &npyz::TypeStr,
    limit: Limit,
) -> Result<Array> {
    let shape: Vec<_> = header.shape().iter().map(|&dim| dim as usize).collect();
    let size = (&shape[..], limit);
    macro_rules! words {
        ($variant:ident, $stored:ty, $convert:expr) => {
            Values::$variant(match element.endianness() {
                Endianness::Big => {
                    read_words(reader, size, |w| $convert(<$stored>::from_be_bytes(w)))?
                }
                _ => read_words(reader, size, |w| $convert(<$stored>::from_le_bytes(w)))?,
            })
        };
    }
    let values = match (element.type_char(), element.size_field()) {
        (TypeChar::Uint, 1) => words!(Bytes, u8, u8::from),
        (TypeChar::Bool | TypeChar::Int, 1) => words!(Singles, i8, f32::from),
        (TypeChar::Int, 2) => words!(Singles, i16, f32::from),
        (TypeChar::Uint, 2) => words!(Singles, u16, f32::from),
        (TypeChar::Int, 4) => words!(Doubles, i32, f64::from),
        (TypeChar::Uint, 4) => words!(Doubles, u32, f64::from),
        (TypeChar::Int, 8) => words!(Doubles, i64, |v| v as f64),
        (TypeChar::Uint, 8) => words!(Doubles, u64, |v| v as f64),
        (TypeChar::Float, 2) => words!(Singles, npyz::half::f16, f32::from),
        (TypeChar::Float, 4) => words!(Singles, f32, f32::from),
        (TypeChar::Float, 8) => words!(Doubles, f64, f64::from),
        _ => refuse!("the element type {element} is not a real number"),
    };
    let mut array = Array { shape, values };
    if header.order() == Order::Fortran {
        array.shape.reverse();
        array.permute(&(0..array.shape.len()).rev().collect::<Vec<_>>());
    }
    Ok(array)
}

/// An open NPZ file.
pub(crate) struct Archive(ZipArchive<BufReader<File>>, Limit);

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = BufReader::new(open_regular(path)?);
        let archive = Self(ZipArchive::new(file).at("not an NPZ archive")?, Limit::of_file(path)?);
        // This is how `torch.save` writes.
        if archive.names().iter().any(|name| name.ends_with(".pkl")) {
            return refuse_pickle();
        }
        Ok(archive)
    }

    fn names(&self) -> Vec<String> {
        self.0.file_names().flatten().map(|name| name.trim_end_matches(".npy").to_owned()).collect()
    }

    /// The member with this name, or else with this name in another letter case.
    fn find(&self, name: &str) -> Option<usize> {
        let names = self.names();
        let exact = names.iter().position(|stored| stored == name);
        exact.or_else(|| names.iter().position(|stored| stored.eq_ignore_ascii_case(name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn member<T>(&mut self, name: &str, read: fn(&mut dyn Read, Limit) -> Result<T>) -> Result<T> {
        let Some(index) = self.find(name) else {
            refuse!("it has no array named {name:?}, only {:?}; {HOW_TO_SAVE}", self.names())
        };
        let place = format!("array {name:?}");
        read(&mut self.0.by_index(index).at(&place)?, self.1).at(&place)
    }

    pub fn array(&mut self, name: &str) -> Result<Array> {
        self.member(name, read)
    }

    pub fn labels(&mut self, name: &str) -> Result<Labels> {
        self.member(name, read_labels)
    }
}

/// Writes an NPZ file.
pub(crate) struct ArchiveWriter<W: Write + Seek>(ZipWriter<W>);

impl<W: Write + Seek> ArchiveWriter<W> {
    pub fn new(writer: W) -> Self {
        Self(ZipWriter::new(writer))
    }

    pub fn add<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        entries: impl IntoIterator<Item = T>,
    ) -> io::Result<()> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.0.start_file(format!("{name}.npy"), options.large_file(true))?;
        let shape: Vec<_> = shape.iter().map(|&dim| dim as u64).collect();
        let mut member = io::BufWriter::new(&mut self.0);
        let mut array = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(&mut member)
            .begin_nd()?;
        array.extend(entries)?;
        array.finish()?;
        member.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?;
        Ok(())
    }
}
