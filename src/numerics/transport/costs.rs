//! The ground distances between two sets of points.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, CowArray, Ix2, s};
use rayon::prelude::*;

use super::Cloud;
use crate::clock::Clock;
use crate::error::{Error, Result, refuse};
use crate::threat::Norm;

/// ‖a‖² + ‖b‖² − 2a·b loses digits when the result is this much smaller than its terms.
const CANCELLATION: f64 = 1e-3;

pub(super) struct Ground<'a> {
    points: [CowArray<'a, f64, Ix2>; 2],
    /// The two sets' labels, and the cost of a change.
    labels: Option<(&'a [u32], &'a [u32], f64)>,
    norm: Norm,
    order: f64,
}

impl<'a> Ground<'a> {
    pub fn new(
        a: &'a Cloud,
        b: &'a Cloud,
        norm: Norm,
        order: f64,
        label_cost: Option<f64>,
    ) -> Result<Self> {
        crate::threat::check_label_cost(label_cost)?;
        let labels = match (a.labels, b.labels, label_cost) {
            (Some(a), Some(b), Some(cost)) => Some((a, b, cost)),
            (_, _, Some(_)) => refuse!("a label cost needs labels for both sets"),
            _ => None,
        };
        Ok(Self {
            points: [a.points.as_standard_layout(), b.points.as_standard_layout()],
            labels,
            norm,
            order,
        })
    }

    fn point(&self, set: usize, row: usize) -> &[f64] {
        let width = self.points[set].ncols();
        &self.points[set].as_slice().expect("the layout is standard")[row * width..][..width]
    }

    fn apart(&self, i: usize, j: usize) -> f64 {
        self.norm.over([self.point(0, i), self.point(1, j)], |[a, b]| a - b)
    }

    #[inline]
    fn with_labels(&self, i: usize, j: usize, length: f64) -> f64 {
        match self.labels {
            Some((a, b, cost)) if a[i] != b[j] && cost > 0.0 => {
                let (large, small) = (length.max(cost), length.min(cost));
                match self.order {
                    1.0 => large + small,
                    p => large * (1.0 + (small / large).powf(p)).powf(1.0 / p),
                }
            }
            _ => length,
        }
    }

    pub fn between(&self, i: usize, j: usize) -> f64 {
        self.with_labels(i, j, self.apart(i, j))
    }

    /// All the distances, with the first set's points as rows.
    pub fn matrix(&self, clock: Clock) -> Result<Array2<f64>> {
        let (n, m) = (self.points[0].nrows(), self.points[1].nrows());
        let mut matrix = Array2::zeros((n, m));
        let squares = |points: ArrayView2<f64>| {
            points.rows().into_iter().map(|row| row.dot(&row)).collect::<Vec<_>>()
        };
        let squares = self.points.each_ref().map(|points| squares(points.view()));
        let band = n.div_ceil(rayon::current_num_threads()).min(512);
        let bands =
            matrix.as_slice_mut().expect("a new matrix is row-major").par_chunks_mut(band * m);
        bands.enumerate().try_for_each(|(index, entries)| {
            clock.go_on()?;
            let first = index * band;
            let mut out =
                ArrayViewMut2::from_shape((entries.len() / m, m), entries).expect("whole rows");
            if self.norm == Norm::L2 {
                self.euclidean(first, &squares, &mut out);
            } else {
                // A few columns at a time stay in the cache while the rows pass.
                for columns in (0..m).step_by(32).map(|j| j..m.min(j + 32)) {
                    clock.go_on()?;
                    for (i, mut row) in (first..).zip(out.rows_mut()) {
                        columns.clone().for_each(|j| row[j] = self.apart(i, j));
                    }
                }
            }
            if self.labels.is_some() {
                out.indexed_iter_mut()
                    .for_each(|((i, j), d)| *d = self.with_labels(first + i, j, *d));
            }
            Ok::<_, Error>(())
        })?;
        Ok(matrix)
    }

    fn euclidean(&self, first: usize, squares: &[Vec<f64>; 2], out: &mut ArrayViewMut2<f64>) {
        let rows = self.points[0].slice(s![first..first + out.nrows(), ..]);
        general_mat_mul(-2.0, &rows, &self.points[1].t(), 0.0, out);
        for (i, row) in (first..).zip(out.rows_mut()) {
            let row = row.into_slice().expect("rows are contiguous");
            for (entry, square) in row.iter_mut().zip(&squares[1]) {
                let terms = squares[0][i] + square;
                *entry = if terms + *entry > CANCELLATION * terms {
                    (terms + *entry).sqrt()
                } else {
                    -1.0
                };
            }
            row.iter_mut()
                .enumerate()
                .filter(|(_, entry)| **entry < 0.0)
                .for_each(|(j, entry)| *entry = self.apart(i, j));
        }
    }
}
