//! Certificates against exact rational arithmetic, on weights that make rounding matter.

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use proptest::prelude::*;
use riskbound::model::{Activation, Sequential};
use riskbound::ndarray::Array2;
use riskbound::{Analysis, Effort, Model, Norm, Settings, Side};

use crate::{dataset, seeded};

const WIDTHS: [usize; 4] = [2, 4, 4, 2];

/// Each layer's weights, row by row, with the bias last in each row.
type Layers = Vec<Vec<Vec<f64>>>;

fn real(value: f64) -> BigRational {
    BigRational::from_float(value).unwrap()
}

/// Networks whose units come in nearly equal pairs with nearly opposite weights on them.
fn layers() -> impl Strategy<Value = Layers> {
    let scale = || prop::sample::select(vec![1e-30, 1.0, 1.0, 1e8, 1e30]);
    let likeness = prop::sample::select(vec![1.0, 1e-7, 1e-13, 1e-15]);
    (prop::collection::vec(-1.0..1.0f64, 64), [scale(), scale(), scale()], likeness).prop_map(
        |(noise, scales, apart)| {
            let layer = |l: usize| {
                let entry = |row: usize, column: usize| {
                    let (base, own) = (
                        noise[(l * 20 + row / 2 * 5 + column / 2) % 64],
                        noise[(l * 23 + row * 7 + column * 3 + 11) % 64],
                    );
                    let sign = if l > 0 && column % 2 == 1 { -1.0 } else { 1.0 };
                    let size: f64 =
                        if column == WIDTHS[l] { scales[..=l].iter().product() } else { scales[l] };
                    size * (sign * base + apart * own)
                };
                (0..WIDTHS[l + 1])
                    .map(|row| (0..=WIDTHS[l]).map(|column| entry(row, column)).collect())
                    .collect()
            };
            (0..3).map(layer).collect()
        },
    )
}

fn model(layers: &Layers, rectified: bool) -> Model {
    let mut chain = Sequential::new(2);
    for (l, rows) in layers.iter().enumerate() {
        let weights = Array2::from_shape_fn((rows.len(), WIDTHS[l]), |(i, j)| rows[i][j]);
        chain = chain
            .dense(weights, &rows.iter().map(|row| row[WIDTHS[l]]).collect::<Vec<_>>())
            .unwrap();
        if rectified && l < 2 {
            chain = chain.activation(Activation::Relu).unwrap();
        }
    }
    chain.finish().unwrap()
}

/// The units of the last of the `layers`, before any activation.
fn units(layers: &[Vec<Vec<f64>>], rectified: bool, point: Point) -> Vec<BigRational> {
    let mut values = point.to_vec();
    for (l, rows) in layers.iter().enumerate() {
        if rectified && l > 0 {
            values = values.into_iter().map(|z| z.max(Zero::zero())).collect();
        }
        values.push(real(1.0));
        let unit = |row: &Vec<f64>| row.iter().zip(&values).map(|(&w, v)| real(w) * v).sum();
        values = rows.iter().map(unit).collect();
    }
    values
}

/// v₀ − v₁.
fn margin(layers: &Layers, rectified: bool, point: Point) -> BigRational {
    let logits = units(layers, rectified, point);
    &logits[0] - &logits[1]
}

type Point = [BigRational; 2];

/// The corners of the pieces of a square on which the network is affine.
fn corners_of_pieces(layers: &Layers, square: Vec<Point>) -> Vec<Point> {
    let mut pieces = vec![square];
    for (l, unit) in (0..2).flat_map(|l| (0..WIDTHS[l + 1]).map(move |unit| (l, unit))) {
        let cut = |piece: &Vec<Point>, sign: f64| {
            let heights: Vec<_> = piece
                .iter()
                .map(|point| &units(&layers[..=l], true, point.clone())[unit] * real(sign))
                .collect();
            let mut kept = Vec::new();
            for (i, j) in (0..piece.len()).map(|i| (i, (i + 1) % piece.len())) {
                kept.extend((!heights[i].is_negative()).then(|| piece[i].clone()));
                if (&heights[i] * &heights[j]).is_negative() {
                    let share = &heights[i] / (&heights[i] - &heights[j]);
                    kept.push(
                        [0, 1].map(|k| &piece[i][k] + (&piece[j][k] - &piece[i][k]) * &share),
                    );
                }
            }
            (kept.len() > 2 && (sign > 0.0 || heights.iter().any(Signed::is_positive)))
                .then_some(kept)
        };
        pieces =
            pieces.iter().flat_map(|piece| [cut(piece, 1.0), cut(piece, -1.0)]).flatten().collect();
    }
    pieces.concat()
}

proptest! {
    #![proptest_config(seeded(60))]
    /// The last bias is moved until the exact minimum is zero, or less by one rounding. Branch and
    /// bound then climbs as near to zero as it can, and must not pass it.
    #[test]
    fn branching_never_passes_the_exact_minimum(mut layers in layers(), x in [-1.0..1.0f32, -1.0..1.0f32]) {
        let square = [(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)].map(|(a, b)| [real(x[0].into()) + real(a), real(x[1].into()) + real(b)]);
        let margins = corners_of_pieces(&layers, square.into()).into_iter().map(|corner| margin(&layers, true, corner));
        let (lowest, old) = (margins.min().unwrap(), real(layers[2][0][4]));
        layers[2][0][4] = (&old - &lowest).to_f64().unwrap().next_down();
        let lowest = lowest - old + real(layers[2][0][4]);
        prop_assert!(!lowest.is_positive());

        let mut settings = Settings::new(Norm::Linf, [1.0]);
        (settings.side, settings.effort) = (Side::Upper, Effort::Standard);
        let (model, data) = (model(&layers, true), dataset(&[x.into()], &[0]));
        let report = Analysis::new(&model, &data, settings).unwrap().risk().unwrap();
        let profile = &report.profiles[0].points[0];
        prop_assert!(profile.certified.is_none_or(|radius| radius < 1.0));
        prop_assert!(profile.floors.iter().all(|floor| floor.to < 1.0 || real(floor.end) <= lowest));
    }
}

proptest! {
    #![proptest_config(seeded(200))]
    /// On a small ball the network is linear and its minimum is at a vertex, so the only slack
    /// in a floor is what it allows for rounding.
    #[test]
    fn profiles_hold_in_exact_arithmetic(
        layers in layers(),
        rectified in prop::bool::weighted(0.8),
        x in [-1.0..1.0f32, -1.0..1.0f32],
        eps in prop::sample::select(vec![1e-9, 1e-3, 0.3]),
        norm in prop::sample::select(vec![Norm::Linf, Norm::L2, Norm::L1]),
    ) {
        let (model, data) = (model(&layers, rectified), dataset(&[x.into(), x.into()], &[0, 1]));
        let mut settings = Settings::new(norm, [eps]);
        (settings.loss, settings.keep_witnesses) = (riskbound::Loss::Hinge, true);
        let report = Analysis::new(&model, &data, settings).unwrap().risk().unwrap();
        let corners = if norm == Norm::Linf { [(1, 1), (1, -1), (-1, 1), (-1, -1)] } else { [(1, 0), (-1, 0), (0, 1), (0, -1)] };
        for profile in &report.profiles[0].points {
            let sign = real(if profile.label == 0 { 1.0 } else { -1.0 });
            let at = |radius: f64, (a, b): (i32, i32)| {
                let moved = [(x[0], a), (x[1], b)].map(|(x, way)| real(x.into()) + real(radius * f64::from(way)));
                margin(&layers, rectified, moved) * &sign
            };
            let clean = at(0.0, (0, 0));
            prop_assert!(real(profile.clean.lo) <= clean && clean <= real(profile.clean.hi));
            for corner in corners {
                prop_assert!(profile.certified.is_none_or(|radius| at(radius, corner) > Zero::zero()));
                for floor in &profile.floors {
                    prop_assert!(real(floor.start) <= clean && real(floor.end) <= at(floor.to, corner));
                }
            }
            for exhibit in report.evidence.witnesses.iter().filter(|exhibit| exhibit.row == profile.row) {
                let point = [0, 1].map(|i| real(exhibit.witness.point()[i].into()));
                let found = margin(&layers, rectified, point) * &sign;
                prop_assert!(found <= real(exhibit.witness.score()) && found <= Zero::zero());
            }
        }
    }
}
