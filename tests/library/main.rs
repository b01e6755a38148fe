//! The library against independent oracles: linear programs, rational arithmetic and simulation.

mod branching;
mod comparison;
mod duals;
mod fuzz;
mod in_memory;
mod interruption;
mod population;
mod rational;
mod stored;

use proptest::test_runner::{Config, RngSeed};
use riskbound::ndarray::Array2;
use riskbound::{Dataset, Model};

/// Property tests that draw the same cases in every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

fn dataset(points: &[Vec<f32>], labels: &[usize]) -> Dataset {
    let examples =
        Array2::from_shape_vec((points.len(), points[0].len()), points.concat()).unwrap();
    Dataset::from_arrays(examples.view(), Some(labels.iter().collect())).unwrap()
}

/// The classifier x ↦ sign(w·x).
fn svm(weights: &[f64]) -> Model {
    let row = Array2::from_shape_vec((1, weights.len()), weights.into()).unwrap();
    riskbound::model::Sequential::new(weights.len()).dense(row, &[0.0]).unwrap().finish().unwrap()
}
