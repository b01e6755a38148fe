//! A distance has no partial result, so an interruption at any point is an error.

use std::sync::atomic::{AtomicUsize, Ordering};

use riskbound::analysis::{DistanceSettings, WeightedSet, distance};
use riskbound::data::Rows;
use riskbound::{Error, Norm, Progress};

use crate::dataset;

struct Impatient {
    asked: AtomicUsize,
    patience: usize,
}

impl Progress for Impatient {
    fn begin(&self, _: &str, _: usize) {}
    fn advance(&self, _: usize) {}

    fn interrupted(&self) -> bool {
        self.asked.fetch_add(1, Ordering::Relaxed) >= self.patience
    }
}

#[test]
fn a_distance_stops_wherever_it_is_interrupted() {
    let line = |shift| (0..40).map(|i| vec![i as f32 + shift]).collect::<Vec<_>>();
    let data = [0.0, 3.0].map(|shift| dataset(&line(shift), &[0; 40]));
    let sets = data.each_ref().map(|data| WeightedSet { data, weights: None });
    for (norm, order) in [(Norm::L2, 1.0), (Norm::L1, 9.0), (Norm::L2, f64::INFINITY)] {
        let settings = DistanceSettings { norm, order, label_cost: None, rows: Rows::All, seed: 0 };
        let run = |patience| {
            let progress = Impatient { asked: AtomicUsize::new(0), patience };
            (distance(sets, settings, &progress), progress.asked.into_inner())
        };
        let (whole, chances) = run(usize::MAX);
        assert!((whole.unwrap().distance.unwrap() - 3.0).abs() < 1e-9 && chances > 1);
        assert!((0..chances).all(|patience| matches!(run(patience).0, Err(Error::Stopped(_)))));
    }
}
