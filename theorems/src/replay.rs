//! Replays the distributions behind riskbound's lower ends: their risk by a plain forward pass, and
//! their distance from the sample by the transport solver.

use itertools::Itertools;
use riskbound::ndarray::Array2;
use riskbound::numerics::transport::{Cloud, wasserstein_distance};
use riskbound::report::Atom;
use riskbound::{Bracket, Loss, Lower, Norm, Result, Upper};

use crate::Trial;
use crate::cases::net::Example;
use crate::engine::TOLERANCE;
use crate::oracles::losses::of_logits;
use crate::oracles::norms::length;

/// A forward pass.
pub type Logits<'a> = Box<dyn Fn(&[f32]) -> Vec<f64> + 'a>;

/// A sample with a way to score points that does not use riskbound's referee.
pub struct Replay<'a> {
    /// The examples.
    pub examples: &'a [Example],
    /// The loss.
    pub loss: Loss,
    /// The model.
    pub logits: Logits<'a>,
    /// The error allowed to a margin, as a share of 1 + the largest logit.
    pub rounding: f64,
}

impl Replay<'_> {
    /// The loss of a point, with either sign of the rounding error.
    fn losses(&self, x: &[f32], class: usize) -> [f64; 2] {
        let logits = (self.logits)(x);
        let error = self.rounding * (1.0 + length(&logits, f64::INFINITY));
        [error, -error].map(|shift| of_logits(self.loss, &logits, class, shift))
    }

    fn mean<'x>(&self, points: impl Iterator<Item = (&'x [f32], usize, f64)>) -> Bracket {
        let weighted = points.map(|(x, class, mass)| self.losses(x, class).map(|loss| mass * loss));
        let [lower, upper] = weighted.fold([0.0; 2], |sum, new| [sum[0] + new[0], sum[1] + new[1]]);
        Bracket { lower: Lower(lower), upper: Upper(upper) }
    }

    /// ε_B, the ℓ2 radius of a ball of this norm.
    pub fn euclidean(&self, norm: Norm, eps: f64) -> f64 {
        if norm == Norm::Linf { eps * (self.examples[0].x.len() as f64).sqrt() } else { eps }
    }

    /// The mean loss of the sample.
    pub fn clean_risk(&self) -> Bracket {
        let mass = 1.0 / self.examples.len() as f64;
        self.mean(self.examples.iter().map(|example| (&example.x[..], example.class, mass)))
    }

    /// The mean loss of a distribution.
    pub fn risk(&self, atoms: &[Atom]) -> Bracket {
        self.mean(atoms.iter().map(|atom| (&atom.point[..], atom.label, atom.weight)))
    }

    /// W_p between the sample and a distribution when labels are fixed, which is at least W_p under
    /// any label cost. It is one problem for each class, and ∞ if a class's mass has changed.
    fn distance(&self, atoms: &[Atom], norm: Norm, order: f64) -> Result<f64> {
        let matrix = |rows: &[&[f32]]| {
            Array2::from_shape_fn((rows.len(), rows[0].len()), |(i, j)| f64::from(rows[i][j]))
        };
        let (mut parts, examples) = (Vec::new(), || self.examples.iter());
        let classes = examples().map(|e| e.class).chain(atoms.iter().map(|atom| atom.label));
        for class in classes.sorted().dedup() {
            let before = examples().filter(|e| e.class == class).map(|e| &e.x[..]).collect_vec();
            let moved = atoms.iter().filter(|atom| atom.label == class);
            let (after, weights): (Vec<_>, Vec<_>) =
                moved.map(|atom| (&atom.point[..], atom.weight)).unzip();
            let share = before.len() as f64 / self.examples.len() as f64;
            if before.is_empty() || (weights.iter().sum::<f64>() - share).abs() > 1e-9 * share {
                return Ok(f64::INFINITY);
            }
            let (before, after) = (matrix(&before), matrix(&after));
            let from = Cloud { points: before.view(), weights: None, labels: None };
            let to = Cloud { points: after.view(), weights: Some(&weights), labels: None };
            let distance = wasserstein_distance(from, to, norm, order, None)?.distance;
            parts.push(distance * share.powf(1.0 / order));
        }
        Ok(length(&parts, order))
    }

    /// Claims that the first of these distributions is the one behind `reported`, and that they
    /// prove its lower end and respect its upper end. Returns the risk of the first.
    ///
    /// A Wasserstein risk needs the pointwise attack as a second distribution. riskbound takes the
    /// larger of the two risks, since its worst case leaves a rounding margin of the budget unspent.
    pub fn confirm<const N: usize>(
        &self,
        evidence: [&[Atom]; N],
        reported: Bracket,
        trial: &mut Trial,
    ) -> Bracket {
        let risks = evidence.map(|atoms| self.risk(atoms));
        let best = |end: fn(&Bracket) -> f64| risks.iter().map(end).fold(0.0, f64::max);
        let usual = trial.tolerate(self.rounding);
        trial.at_most(
            "reported lower end ≤ replayed risk",
            reported.lower.0,
            best(|risk| risk.upper.0),
        );
        trial.at_most(
            "replayed risk ≤ reported upper end",
            best(|risk| risk.lower.0),
            reported.upper.0,
        );
        if N > 1 {
            trial.tolerate(TOLERANCE);
            trial.at_most(
                "reported lower end ≤ the worst case's own risk",
                reported.lower.0,
                risks[0].upper.0,
            );
        }
        trial.tolerate(usual);
        risks[0]
    }

    /// Claims that `atoms` lies within `radius` of the sample in W_p.
    pub fn locate(
        &self,
        claim: &'static str,
        atoms: &[Atom],
        (norm, order, radius): (Norm, f64, f64),
        trial: &mut Trial,
    ) -> Result<()> {
        // The solver counts mass in units of 2⁻⁶¹, and a worst case may send very little very far.
        let usual = trial.tolerate(1e-6);
        trial.at_most(claim, self.distance(atoms, norm, order)?, radius);
        trial.tolerate(usual);
        Ok(())
    }
}
