//! Opens a data file, and tells its format from its first bytes.

use std::io::{BufRead, BufReader};
use std::path::Path;

use super::libsvm;
use super::limit::Unpacker;
use crate::error::{Place, Result, refuse};
use crate::files::open_regular;

pub(super) const HOW_TO_SAVE: &str = "save the arrays with `numpy.savez(file, x=x, y=y)`";

pub(super) enum Format {
    Idx,
    Npy,
    Npz,
    Parquet,
    Cifar,
    Libsvm,
    Text,
}

pub(super) fn refuse_pickle<T>() -> Result<T> {
    refuse!("this is a pickle, which is never run; {HOW_TO_SAVE}")
}

/// A file's format, and its content with any gzip unpacked.
pub(super) fn open(path: &Path) -> Result<(Format, Box<dyn BufRead>)> {
    let mut file = BufReader::with_capacity(1 << 16, open_regular(path)?);
    let packed = file.fill_buf().at("cannot read")?.starts_with(&[0x1f, 0x8b]);
    let mut reader: Box<dyn BufRead> = match packed {
        true => Box::new(BufReader::with_capacity(1 << 16, Unpacker::new(file))),
        false => Box::new(file),
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let named = |ending: &str| name.trim_end_matches(".gz").ends_with(ending);
    let format = match reader.fill_buf().at("cannot read")? {
        [] => refuse!("the file is empty"),
        [0, 0, 0x08..=0x0e, 1..=4, ..] => Format::Idx,
        // CIFAR has no header, and starts with a label.
        [..20, ..] if named(".bin") => Format::Cifar,
        [0, 0, ..] => Format::Idx,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
        [b'P', b'K', 3 | 5, 4 | 6, ..] | [b'P', b'A', b'R', b'1', 0x15, ..] if packed => {
            refuse!("NPZ and Parquet cannot be read through gzip; unpack the file first")
        }
        [b'P', b'K', 3 | 5, 4 | 6, ..] => Format::Npz,
        [b'P', b'A', b'R', b'1', 0x15, ..] => Format::Parquet,
        [0x89, b'H', b'D', b'F', ..] => refuse!("HDF5 is not read; {HOW_TO_SAVE}"),
        [0x80, ..] => refuse_pickle()?,
        _ if [".pkl", ".pickle", ".joblib"].into_iter().any(named) => refuse_pickle()?,
        head if head.get(257..262) == Some(b"ustar") => {
            refuse!("this is a tar archive; unpack it, and give one of its files")
        }
        head if libsvm::recognises(head) => Format::Libsvm,
        _ => Format::Text,
    };
    Ok((format, reader))
}
