//! The IDX format of MNIST: a type code, big-endian sizes, then big-endian values.

use std::io::Read;

use super::array::{Array, Values, read_words};
use super::limit::Limit;
use crate::error::{Place, Result, refuse};

pub(super) fn read(reader: &mut dyn Read, limit: Limit) -> Result<Array> {
    let mut word = || {
        let mut word = [0; 4];
        reader.read_exact(&mut word).at("the IDX header is cut short").map(|()| word)
    };
    let [_, _, code, rank] = word()?;
    let shape =
        (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Result<Vec<_>>>()?;
    let size = (&shape[..], limit);
    let values = match code {
        0x08 => Values::Bytes(read_words(reader, size, u8::from_be_bytes)?),
        0x09 => Values::Singles(read_words(reader, size, |w| i8::from_be_bytes(w).into())?),
        0x0b => Values::Singles(read_words(reader, size, |w| i16::from_be_bytes(w).into())?),
        0x0c => Values::Doubles(read_words(reader, size, |w| i32::from_be_bytes(w).into())?),
        0x0d => Values::Singles(read_words(reader, size, f32::from_be_bytes)?),
        0x0e => Values::Doubles(read_words(reader, size, f64::from_be_bytes)?),
        _ => refuse!("{code:#04x} is not an IDX type code"),
    };
    Ok(Array { shape, values })
}
