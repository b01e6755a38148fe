//! From a sample to the population, for a loss in [0, M] and a model chosen without the sample.
//!
//! Each function spends `delta / 2` on each end. `docs/mathematics.md` has the proofs.

use super::concentration::{hoeffding, kl_lower, kl_upper};
use super::curve::LossCurve;
use super::dual::{Ball, WorstCase};
use crate::bracket::{Bracket, Lower, Upper};
use crate::rounding::{Interval, down, up};

/// The prices M·2^(−j/8) for j below this are fixed before the data is seen.
const GRID: usize = 128;

/// What a claim about the population rests on.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// The number of independent examples.
    pub n: usize,
    /// How many of them the model was trained on. Their losses count as unknown.
    pub seen: usize,
    /// The chance that the claim is wrong.
    pub delta: f64,
    /// M, the largest loss.
    pub maximum: f64,
}

impl Evidence {
    /// A mean over the sample as a share of M, widened for the examples that were seen.
    fn share(&self, mean: Bracket) -> Interval {
        let unknown = up::div(self.seen as f64, self.n as f64);
        let share = Interval::new(mean.lower.0, mean.upper.0.min(self.maximum)) / self.maximum;
        (share + Interval::new(-unknown, unknown)).max(0.0.into()).min(1.0.into())
    }

    fn scaled(&self, lower: f64, upper: f64) -> Bracket {
        let lower = Lower(down::mul(lower.max(0.0), self.maximum));
        Bracket { lower, upper: Upper(up::mul(upper.min(1.0), self.maximum)) }
    }

    /// The population's mean of a loss whose mean on the sample is in `empirical`.
    pub fn mean(&self, empirical: Bracket) -> Bracket {
        let (share, delta) = (self.share(empirical), self.delta / 2.0);
        self.scaled(kl_lower(share.lo, self.n, delta), kl_upper(share.hi, self.n, delta))
    }

    /// The population's worst-case risk over `ball`. `pointwise` is the sample's risk at the
    /// ball's radius, and `zero_one` says that the loss is the 0-1 loss.
    pub fn wasserstein(
        &self,
        ball: &Ball,
        curves: &[LossCurve],
        found: &WorstCase,
        pointwise: Bracket,
        zero_one: bool,
    ) -> Bracket {
        let (n, quarter, risk) = (self.n, self.delta / 4.0, self.share(found.risk));
        // The population's own best λ is not random, so one Hoeffding bound serves. And no
        // Wasserstein risk is below the pointwise risk (Staib and Jegelka, Proposition 3.1).
        let lower = down::sub(risk.lo, hoeffding(n, quarter)).max(kl_lower(
            self.share(pointwise).lo,
            n,
            quarter,
        ));
        // For the 0-1 loss every φ is a mixture of the indicators of r ≤ t, which the one-sided
        // Dvoretzky–Kiefer–Wolfowitz inequality bounds all at once.
        let (band, on_grid) = if zero_one {
            (up::add(risk.hi, hoeffding(n, quarter)), quarter)
        } else {
            (1.0, 2.0 * quarter)
        };
        let nearest =
            (-8.0 * (found.price / self.maximum).log2()).round().clamp(1.0, (GRID - 2) as f64);
        let bounds = [-1.0, 0.0, 1.0].map(|step| {
            let price = self.maximum * libm::exp2(-(nearest + step) / 8.0);
            let phi = self.share(ball.mean_phi(curves, price)).hi;
            up::add(up::div(price, self.maximum), kl_upper(phi, n, on_grid / GRID as f64))
        });
        self.scaled(lower, bounds.into_iter().fold(band, f64::min))
    }
}
