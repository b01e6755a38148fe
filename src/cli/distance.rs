//! `riskbound distance`.

use std::sync::atomic::AtomicBool;

use super::Memory;
use super::arguments::Distance;
use super::progress::Bar;
use crate::analysis::{DistanceSettings, WeightedSet, distance};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::report::Report;

/// The two data sets, as they were read.
pub(super) struct Sets {
    given: Distance,
    data: [Dataset; 2],
    weights: [Option<Vec<f64>>; 2],
}

impl Sets {
    pub fn read(given: Distance, memory: &Memory) -> Result<Self> {
        let Distance { a, b, labels_a, labels_b, weights_a, weights_b, reading, .. } = &given;
        let inputs = [labels_a, labels_b, weights_a, weights_b].into_iter().flatten().chain([a, b]);
        given.outputs.check([&given.plan], inputs.map(AsRef::as_ref))?;
        let read = |features| {
            let (a, b) = rayon::join(
                || memory.data(a, &reading.options(labels_a, features)),
                || memory.data(b, &reading.options(labels_b, features)),
            );
            Ok::<_, Error>([a?, b?])
        };
        let mut data = read(None)?;
        // LIBSVM files leave out trailing zeros, so one may seem narrower than the other.
        if let (&[a], &[b]) = (data[0].shape(), data[1].shape())
            && a != b
        {
            data = read(Some(a.max(b)))?;
        }
        let weights =
            [memory.weights(weights_a.as_deref(), a)?, memory.weights(weights_b.as_deref(), b)?];
        Ok(Self { given, data, weights })
    }

    pub fn run(self, stop: &AtomicBool) -> Result<Report> {
        let Self { given: Distance { norm, order, label_cost, reading, plan, .. }, .. } = self;
        let set =
            |i: usize| WeightedSet { data: &self.data[i], weights: self.weights[i].as_deref() };
        let (rows, seed) = (reading.rows(), reading.seed);
        let settings = DistanceSettings { norm, order, label_cost, rows, seed };
        let report = distance([0, 1].map(set), settings, &Bar::new(stop))?;
        plan.iter().try_for_each(|path| report.evidence.write_plan(path))?;
        Ok(report)
    }
}
