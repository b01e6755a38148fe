//! A linear map as a sum of maps whose products with short digits are exact in `f64`.
//!
//! In a slice, the weights of one output are multiples of one power of two, and their absolute
//! values add up to less than 2³⁰ of it. A digit is at most 2²³ of its own unit, so no partial sum
//! needs more than 53 bits, in any order.

use ndarray::{Array2, Axis};

use super::diagonals::Diagonals;
use super::linear::{Form, Linear, Lists};
use crate::kernel::Padded;
use crate::rounding::{gamma, greatest, nearest_multiple};

/// Weights in `f32` seldom need more than four. What these leave out goes into the radius.
const MAX_SLICES: usize = 12;

/// No slice is finer, so that its products with digits do not underflow.
const FINEST: f64 = 1.0 / (1u128 << 125) as f64 / (1u128 << 125) as f64;

/// Some weights in the layout of their map.
#[derive(Clone, Debug)]
pub(crate) enum Slice {
    /// Places by channels. If it has only a few of the places, they are listed in order.
    Patches(Padded<f64>, Option<Vec<usize>>),
    /// Arranged for the map's diagonals.
    Sparse(Vec<f64>),
}

#[derive(Clone, Debug)]
pub(crate) struct Slices {
    pub exact: Vec<Slice>,
    /// The absolute values of the map's weights.
    pub absolute: Slice,
    /// At least the ℓ1 norm of what the slices leave out of any row.
    pub rest: f64,
}

/// The unit of a slice, for weights with about this ℓ1 norm. Rounding them adds at most half a
/// unit for each, and no row has 2²⁹ weights.
fn unit_for(norm: f64) -> f64 {
    (f64::from_bits(norm.to_bits() >> 52 << 52) / f64::from(1 << 28)).max(FINEST)
}

/// Moves the nearest multiple of `unit` from a weight to its slice.
#[inline(always)]
fn cut(weight: &mut f64, unit: f64) -> f64 {
    let piece = nearest_multiple(*weight, unit);
    *weight -= piece;
    piece
}

impl Slices {
    pub fn of(map: &Linear) -> Self {
        let mut slices = match &map.form {
            Form::Patches(patches) => {
                Self::of_matrix(patches.weights.t().as_standard_layout().into_owned())
            }
            Form::Sparse(rows) => Self::of_lists(rows, map.diagonals(rows)),
        };
        slices.rest *= 1.0 + gamma(map.fan_in());
        slices
    }

    fn of_matrix(mut rest: Array2<f64>) -> Self {
        let count = rest.nrows();
        let slice = |weights: Array2<f64>, places: &[usize]| {
            Slice::Patches(
                Padded::new(weights.view()),
                (places.len() < count).then(|| places.into()),
            )
        };
        let mut places: Vec<_> = (0..count).collect();
        let (absolute, mut exact) = (slice(rest.mapv(f64::abs), &places), Vec::new());
        loop {
            let norms = rest.fold_axis(Axis(0), 0.0, |sum, weight| sum + weight.abs());
            if places.is_empty() || exact.len() == MAX_SLICES {
                return Self { exact, absolute, rest: norms.into_iter().fold(0.0, greatest) };
            }
            let units = norms.mapv(unit_for);
            let pieces = ndarray::Zip::from(&mut rest).and_broadcast(&units);
            exact.push(slice(pieces.map_collect(|weight, &unit| cut(weight, unit)), &places));
            let left = |&row: &usize| rest.row(row).iter().any(|&weight| weight != 0.0);
            let left: Vec<_> = (0..places.len()).filter(left).collect();
            if 2 * left.len() < places.len() {
                rest = rest.select(Axis(0), &left);
                places = left.into_iter().map(|row| places[row]).collect();
            }
        }
    }

    fn of_lists(rows: &Lists<(u32, f64)>, diagonals: &Diagonals) -> Self {
        let mut rest: Vec<_> = rows.items.iter().map(|entry| entry.1).collect();
        let absolute = Slice::Sparse(diagonals.arranged(|entry| rest[entry].abs()));
        let norm = |row: &[f64]| row.iter().map(|weight| weight.abs()).sum::<f64>();
        let mut exact = Vec::new();
        while exact.len() < MAX_SLICES && rest.iter().any(|&weight| weight != 0.0) {
            let mut pieces = Vec::with_capacity(rest.len());
            for span in rows.spans() {
                let unit = unit_for(norm(&rest[span.clone()]));
                pieces.extend(rest[span].iter_mut().map(|weight| cut(weight, unit)));
            }
            exact.push(Slice::Sparse(diagonals.arranged(|entry| pieces[entry])));
        }
        let rest = rows.spans().map(|span| norm(&rest[span])).fold(0.0, greatest);
        Self { exact, absolute, rest }
    }
}
