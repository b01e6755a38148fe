//! The exact Wasserstein distance between two data sets, as a report.

use std::collections::HashMap;

use crate::clock::{Clock, Progress};
use crate::data::{Dataset, Rows};
use crate::error::{Place, Result, refuse};
use crate::numerics::transport::{Cloud, Shipment, check_size, couple};
use crate::report::{Order, Report, Transport};
use crate::threat::Norm;

/// A data set as a distribution.
#[derive(Clone, Copy, Debug)]
pub struct WeightedSet<'a> {
    /// Its points, and their labels if a label cost is given.
    pub data: &'a Dataset,
    /// A weight for each row, up to a common factor. Equal weights if `None`.
    pub weights: Option<&'a [f64]>,
}

/// The distance to compute.
#[derive(Clone, Copy, Debug)]
pub struct DistanceSettings {
    /// The ground norm.
    pub norm: Norm,
    /// The order p, from 1 to ∞.
    pub order: f64,
    /// The cost of changing a label. Labels are ignored without one.
    pub label_cost: Option<f64>,
    /// The rows of each set to use.
    pub rows: Rows,
    /// The seed of a random choice of rows.
    pub seed: u64,
}

/// W_p between two data sets, with its plan. `progress` can interrupt it, and `&()` never does.
pub fn distance(
    sets: [WeightedSet; 2],
    settings: DistanceSettings,
    progress: &dyn Progress,
) -> Result<Report> {
    let DistanceSettings { norm, order, label_cost, rows: chosen, seed } = settings;
    let [a, b] = sets.map(|set| set.data);
    let rows = [chosen.choose(a.rows(), seed)?, chosen.choose(b.rows(), seed.wrapping_add(1))?];
    check_size(rows[0].len(), rows[1].len())?;
    b.check_columns(a)?;
    let second = b.examples_as(&rows[1], a.shape());
    let points = [
        a.examples_as(&rows[0], a.shape())?,
        second.at(format_args!("{} against {}", b.place(), a.place()))?,
    ];

    let (mut codes, mut labels, mut weights) = (HashMap::new(), Vec::new(), Vec::new());
    for (set, rows) in sets.iter().zip(&rows) {
        if let Some(given) = set.weights.filter(|weights| weights.len() != set.data.rows()) {
            refuse!(
                "{}: there are {} examples but {} weights",
                set.data.place(),
                set.data.rows(),
                given.len()
            );
        }
        weights.push(
            set.weights.map(|weights| rows.iter().map(|&row| weights[row]).collect::<Vec<_>>()),
        );
        let mut code = |name| {
            let next = codes.len() as u32;
            *codes.entry(name).or_insert(next)
        };
        labels.push(
            set.data
                .labels()
                .map(|labels| rows.iter().map(|&row| code(labels.name(row))).collect::<Vec<_>>()),
        );
    }
    let [first, second] = [0, 1].map(|i| Cloud {
        points: points[i].view(),
        weights: weights[i].as_deref(),
        labels: labels[i].as_deref(),
    });
    let coupling =
        couple(first, second, norm, order, label_cost, Clock { progress, deadline: None })?;

    let in_files =
        |leg: &Shipment| Shipment { from: rows[0][leg.from], to: rows[1][leg.to], ..*leg };
    let transport = Transport {
        order: Order(order),
        norm,
        label_cost,
        sizes: rows.each_ref().map(Vec::len),
        gap: coupling.gap,
        data: sets.map(|set| set.data.sources().to_vec()),
        rows: chosen,
        seed,
    };
    let mut report = Report {
        n: rows[0].len(),
        distance: Some(coupling.distance),
        transport: Some(transport),
        ..Report::default()
    };
    report.evidence.plan = coupling.plan.iter().map(in_files).collect();
    let scaled = [a, b].into_iter().filter(|data| data.scale() != 1.0);
    report.notes.extend(
        scaled.map(|data| {
            format!("Stored values of {} were divided by {}.", data.name(), data.scale())
        }),
    );
    Ok(report)
}
