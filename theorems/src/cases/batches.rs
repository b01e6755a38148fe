//! A few batches of Algorithm 1 for a fixed model, whose loss is a quadratic at each example.

use proptest::array::uniform2;
use proptest::collection::vec;
use proptest::prelude::*;
use riskbound::Domain;

use super::numbers::{any_exponent, sparse, up_to, within};
use super::scene::{domains, into_domain};

/// An example with the loss slope·x + curvature·‖x‖²/2.
#[derive(Clone, Copy, Debug)]
pub struct Quadratic {
    /// Its place, which is a float32 point.
    pub x: [f64; 2],
    /// The loss's gradient at the origin.
    pub slope: [f64; 2],
    /// Its second derivative in any direction.
    pub curvature: f64,
}

/// The data and the settings of a short run.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The examples.
    pub examples: Vec<Quadratic>,
    /// The numbers of the examples in each batch. None is empty.
    pub batches: Vec<Vec<usize>>,
    /// The set that the adversary cannot leave.
    pub domain: Domain,
    /// The order of the Wasserstein ball.
    pub p: f64,
    /// The exponent of the norm within an example.
    pub q: f64,
    /// The radius ε.
    pub eps: f64,
    /// The Frank–Wolfe steps in each batch. One is FDRO, and more are FWDRO.
    pub steps: usize,
}

/// Up to four examples in up to three batches.
pub fn cases() -> impl Strategy<Value = Schedule> {
    let example =
        (any::<[bool; 3]>(), uniform2(within(1)), uniform2(sparse()), any::<bool>(), within(2));
    let settings = (any_exponent(), any_exponent(), domains(), 1..=3usize, 1..=3usize);
    (settings, vec(example, 1..=4), up_to(1)).prop_map(
        |((p, q, domain, steps, rounds), drawn, eps)| {
            let members =
                |round: usize| (0..drawn.len()).filter(|&i| !drawn[i].0[round]).collect::<Vec<_>>();
            let batches = (0..rounds)
                .map(members)
                .map(|batch| if batch.is_empty() { vec![0] } else { batch })
                .collect();
            let examples = drawn.iter().map(|&(_, x, slope, curved, curvature)| Quadratic {
                x: into_domain(&domain, x).map(|value| f64::from(value as f32)),
                slope,
                curvature: if curved { 4.0 * curvature } else { 0.0 },
            });
            Schedule { examples: examples.collect(), batches, domain, p, q, eps, steps }
        },
    )
}

impl Quadratic {
    /// The loss at `x`.
    pub fn loss(&self, x: &[f64]) -> f64 {
        x.iter().zip(self.slope).map(|(x, slope)| x * (slope + self.curvature * x / 2.0)).sum()
    }

    /// The step from the example to `point`.
    pub fn step_to(&self, point: &[f64]) -> [f64; 2] {
        [0, 1].map(|axis| point[axis] - self.x[axis])
    }
}

impl Schedule {
    /// One FDRO step with p = q = 2, on one example that lies on a line.
    pub fn single(x: f64, slope: f64, curvature: f64, eps: f64) -> Self {
        let examples = vec![Quadratic { x: [x, 0.0], slope: [slope, 0.0], curvature }];
        Self {
            examples,
            batches: vec![vec![0]],
            domain: Domain::None,
            p: 2.0,
            q: 2.0,
            eps,
            steps: 1,
        }
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        let flat = |example: &Quadratic| example.slope == [0.0; 2] && example.curvature == 0.0;
        vec![
            ("ε = 0", self.eps == 0.0),
            ("a zero gradient", self.examples.iter().any(flat)),
            ("an exponent of 1.001", self.p == 1.001 || self.q == 1.001),
        ]
    }
}
