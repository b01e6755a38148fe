//! PNG and JPEG images of one size, stacked with their channels first.

use std::io::Cursor;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::array::{Array, Values};
use super::limit::{Limit, room_for};
use crate::error::{Place, Result, refuse};

/// The images so far. They are grey until one has colour.
pub(super) struct Stack {
    /// How many there will be.
    count: usize,
    limit: Limit,
    /// Channels, height and width.
    shape: Option<[usize; 3]>,
    values: Vec<u8>,
}

impl Stack {
    pub fn new(count: usize, limit: Limit) -> Self {
        Self { count, limit, shape: None, values: Vec::new() }
    }

    /// Adds the image in a file's bytes.
    pub fn push(&mut self, file: &[u8]) -> Result<()> {
        let (samples, pixels) = match file {
            [0x89, b'P', b'N', b'G', ..] => self.png(file)?,
            [0xff, 0xd8, ..] => self.jpeg(file)?,
            _ => refuse!("this is not a PNG or JPEG image"),
        };
        let has_alpha = samples % 2 == 0;
        if has_alpha && pixels.chunks(samples).any(|pixel| pixel[samples - 1] != u8::MAX) {
            refuse!("it is partly transparent, so its pixels depend on a background; flatten it");
        }
        for channel in 0..self.shape.map_or(0, |shape| shape[0]) {
            let sample = if samples < 3 { 0 } else { channel };
            self.values.extend(pixels.chunks(samples).map(|pixel| pixel[sample]));
        }
        Ok(())
    }

    /// Makes room for an image, before it is decoded.
    fn expect(&mut self, colour: bool, height: usize, width: usize) -> Result<()> {
        let shape = [if colour { 3 } else { 1 }, height, width];
        match self.shape {
            _ if height * width == 0 => refuse!("it declares no size"),
            Some([_, h, w]) if (h, w) != (height, width) => refuse!(
                "it has {width}×{height} pixels, but the first image has {w}×{h}; resize them all \
                 as the model expects"
            ),
            Some([channels, ..]) if channels >= shape[0] => return Ok(()),
            _ => {}
        }
        let room = room_for(self.limit.admit(&[self.count, shape[0], height, width], 1)?)?;
        for grey in std::mem::replace(&mut self.values, room).chunks(height * width) {
            self.values.extend(grey.repeat(3));
        }
        self.shape = Some(shape);
        Ok(())
    }

    /// The number of samples in a pixel, and the pixels.
    fn png(&mut self, file: &[u8]) -> Result<(usize, Vec<u8>)> {
        const DAMAGED: &str = "the PNG image is damaged";
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().at(DAMAGED)?;
        let (colour, png::BitDepth::Eight) = reader.output_color_type() else {
            refuse!("it has 16 bits for each sample; save it with 8, or save the data as NPY")
        };
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        self.expect(colour.samples() >= 3, height, width)?;
        let mut pixels = vec![0; height * width * colour.samples()];
        if reader.next_frame(&mut pixels).at(DAMAGED)?.buffer_size() != pixels.len() {
            refuse!("{DAMAGED}");
        }
        Ok((colour.samples(), pixels))
    }

    fn jpeg(&mut self, file: &[u8]) -> Result<(usize, Vec<u8>)> {
        const DAMAGED: &str = "the JPEG image is damaged";
        let options = DecoderOptions::default().set_strict_mode(true);
        let mut header = JpegDecoder::new_with_options(ZCursor::new(file), options);
        header.decode_headers().at(DAMAGED)?;
        let (width, height) = header.output_dimensions().unwrap_or_default();
        let colour = header.input_colorspace() != Some(ColorSpace::Luma);
        self.expect(colour, height, width)?;
        let space = if colour { ColorSpace::RGB } else { ColorSpace::Luma };
        let options = options.jpeg_set_out_colorspace(space);
        let pixels =
            JpegDecoder::new_with_options(ZCursor::new(file), options).decode().at(DAMAGED)?;
        if pixels.len() != height * width * space.num_components() {
            refuse!("{DAMAGED}");
        }
        Ok((space.num_components(), pixels))
    }

    pub fn finish(self) -> Array {
        let shape = self.shape.unwrap_or([1; 3]);
        let rows = self.values.len() / shape.iter().product::<usize>();
        Array { shape: [&[rows], &shape[..]].concat(), values: Values::Bytes(self.values) }
    }
}
