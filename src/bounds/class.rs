//! What Tu et al.'s bounds need to know about a class of losses, and how a class is fixed in advance.

use crate::numerics::magnitude::Magnitude;

/// The two ways to put numbers into a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// With the model's own norms and the sample's radius. It is what papers plot, and no guarantee.
    AsPrinted,
    /// With a class that was fixed before the data. It holds with probability 1 − δ.
    Guarantee,
}

/// A class F of losses on a bounded space Z.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    /// Whether it was fixed before the data.
    pub reading: Reading,
    /// The entropy integral C(F), from a volumetric cover.
    pub entropy: Magnitude,
    /// The corollary's own value for 24·C(F).
    pub printed_covering: Magnitude,
    /// diam(Z).
    pub diameter: Magnitude,
    /// M, the largest loss.
    pub maximum: Magnitude,
    /// A Lipschitz constant of every loss in the class, changes of label included.
    pub lipschitz: Magnitude,
    /// A bound on λ⁺ that limits Λ_ε: the printed one, or for a guarantee `lipschitz`.
    pub largest_lambda: Magnitude,
    /// ln(1/δ), after any union bound.
    pub surprise: f64,
}

impl Class {
    /// Λ_ε, the length of the range in which the dual's minimiser lies (Lemma 4).
    pub fn lambda_range(&self, eps: f64) -> Magnitude {
        self.largest_lambda.min(self.maximum / eps)
    }
}

/// Moves quantities that were read off a trained model up to the grid 2^(k/4), k any integer, and
/// counts the price. The k-th point is the j-th in the order 0, 1, −1, 2, …, and gets the share
/// 1/(j(j + 1)) of δ. These shares add up to 1.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    reading: Reading,
    surprise: f64,
}

impl Grid {
    /// A grid that has spent nothing of `delta`. As printed, it leaves quantities where they are.
    pub fn new(reading: Reading, delta: f64) -> Self {
        Self { reading, surprise: -delta.ln() }
    }

    /// The first grid point that is at least `value`.
    pub fn fix(&mut self, value: f64) -> f64 {
        if self.reading == Reading::AsPrinted {
            return value;
        }
        let point = |k: f64| libm::exp2(k / 4.0);
        let near = (4.0 * value.max(1e-30).log2()).floor();
        let k = if point(near) >= value { near } else { near + 1.0 };
        let j = if k > 0.0 { 2.0 * k } else { 1.0 - 2.0 * k };
        self.surprise += (j * (j + 1.0)).ln();
        point(k).max(value)
    }

    /// How it treats quantities.
    pub fn reading(&self) -> Reading {
        self.reading
    }

    /// ln(1/δ) for the share of δ that the points chosen so far have.
    pub fn surprise(&self) -> f64 {
        self.surprise
    }
}
