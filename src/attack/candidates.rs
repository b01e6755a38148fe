//! Points that an outside attack found. They are only proposals: the referee judges each.

use std::path::Path;

use crate::data::array::Array;
use crate::data::numpy::Archive;
use crate::data::{Arrangement, Sample};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::Model;

/// The contents of an NPZ file with the points `x` and, optionally, the `index` of each one's row.
#[derive(Clone, Debug)]
pub(crate) struct Candidates {
    points: Array,
    arrangement: Arrangement,
    /// Pairs of a row of the data and a point, in order.
    by_row: Vec<(usize, usize)>,
    pub source: Source,
}

impl Candidates {
    pub fn load(path: &Path, model: &Model, sample: &Sample) -> Result<Self> {
        Self::read(path, model, sample).in_file(path)
    }

    fn read(path: &Path, model: &Model, sample: &Sample) -> Result<Self> {
        let mut archive = Archive::open(path)?;
        let (points, total) = (archive.array("x")?, sample.data().rows());
        let arrangement = Arrangement::between(points.row_shape().into(), model.layout())?;
        let rows: Vec<usize> = match points.rows() {
            _ if archive.has("index") => {
                let index = archive.array("index")?.to_vec();
                if let Some(bad) =
                    index.iter().find(|&&i| i.fract() != 0.0 || i < 0.0 || i >= total as f64)
                {
                    refuse!("the index {bad} is not one of the data's {total} rows");
                }
                index.into_iter().map(|row| row as usize).collect()
            }
            count if count == total => (0..total).collect(),
            count if count == sample.rows().len() => sample.rows().to_vec(),
            count => refuse!(
                "it has {count} points for {total} rows; add an array `index` with each point's row"
            ),
        };
        if rows.len() != points.rows() {
            refuse!("it has {} points but {} indices", points.rows(), rows.len());
        }
        let mut by_row: Vec<_> = rows.into_iter().zip(0..).collect();
        by_row.sort_unstable();
        Ok(Self { points, arrangement, by_row, source: Source::of(path)? })
    }

    pub fn len(&self) -> usize {
        self.by_row.len()
    }

    /// The points for one row of the data, in the model's layout.
    pub fn for_row(&self, row: usize) -> Vec<Vec<f32>> {
        let from_row = &self.by_row[self.by_row.partition_point(|pair| pair.0 < row)..];
        let points = from_row.iter().take_while(|pair| pair.0 == row);
        points
            .map(|pair| self.arrangement.row(&self.points, pair.1, |value| value as f32))
            .collect()
    }
}
