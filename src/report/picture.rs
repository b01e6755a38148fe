//! Witnesses as pictures, or for a table as their largest changes.

use base64::Engine;
use serde::Serialize;

use super::short;
use super::{Evidence, ModelSummary};
use crate::error::{Error, Result};

#[derive(Serialize)]
pub(super) struct Picture {
    caption: String,
    /// The example, the witness and their difference, as data URIs.
    images: Vec<String>,
    /// For data that is no image: a feature, its value in the example, and in the witness.
    changes: Vec<(String, String, String)>,
}

/// Where the pixels of an image lie in a flat point.
#[derive(Clone, Copy)]
struct Raster {
    height: usize,
    width: usize,
    channels: usize,
    channels_first: bool,
}

impl Raster {
    fn of(shape: &[usize]) -> Option<Self> {
        let raster = |height, width, channels, channels_first| {
            Some(Self { height, width, channels, channels_first })
        };
        match shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>()[..] {
            [height, width] => raster(height, width, 1, false),
            [3, height, width] => raster(height, width, 3, true),
            [height, width, 3] => raster(height, width, 3, false),
            _ => None,
        }
    }

    /// A PNG in which `lo` is black and `hi` white.
    fn encode(self, values: &[f32], lo: f32, hi: f32) -> Result<String, png::EncodingError> {
        let pixels = self.height * self.width;
        let place = |i: usize| {
            if self.channels_first { i % self.channels * pixels + i / self.channels } else { i }
        };
        let bytes: Vec<_> = (0..values.len())
            .map(|i| (255.0 * (values[place(i)] - lo) / (hi - lo)).round() as u8)
            .collect();
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_color(if self.channels == 3 {
            png::ColorType::Rgb
        } else {
            png::ColorType::Grayscale
        });
        encoder.write_header()?.write_image_data(&bytes)?;
        Ok(format!(
            "data:image/png;base64,{}",
            base64::engine::general_purpose::STANDARD.encode(file)
        ))
    }
}

pub(super) fn pictures(evidence: &Evidence, model: &ModelSummary) -> Result<Vec<Picture>> {
    let raster = Raster::of(&evidence.shape).or(Raster::of(&evidence.data_shape));
    let picture = |(place, example): &(usize, Vec<f32>)| {
        let exhibit = &evidence.witnesses[*place];
        let (witness, point) = (&exhibit.witness, exhibit.witness.point());
        let (label, rival) = (model.class_name(exhibit.label), model.class_name(witness.rival()));
        let caption = format!(
            "Row {}: {label} becomes {rival} at distance {}",
            exhibit.row,
            crate::bracket::Upper(witness.distance())
        );
        let change: Vec<_> = point.iter().zip(example).map(|(new, old)| new - old).collect();
        let Some(raster) = raster else {
            let mut features: Vec<_> = (0..change.len()).filter(|&i| change[i] != 0.0).collect();
            features.sort_by(|&a, &b| change[b].abs().total_cmp(&change[a].abs()));
            let changes = features
                .into_iter()
                .take(4)
                .map(|i| (model.feature_name(i), short(example[i].into()), short(point[i].into())));
            return Ok(Picture { caption, images: Vec::new(), changes: changes.collect() });
        };
        let (lo, hi) = example
            .iter()
            .chain(point)
            .fold((f32::MAX, f32::MIN), |(lo, hi), &v| (lo.min(v), hi.max(v)));
        let largest = change.iter().fold(0.0f32, |largest, step| largest.max(step.abs()));
        let images = [(&example[..], lo, hi), (point, lo, hi), (&change, -largest, largest)];
        let images = images
            .into_iter()
            .map(|(values, lo, hi)| raster.encode(values, lo, hi))
            .collect::<Result<_, _>>();
        Ok(Picture {
            caption,
            images: images.map_err(|cause| Error::Internal(cause.to_string()))?,
            changes: Vec::new(),
        })
    };
    evidence.pictured.iter().map(picture).collect()
}
