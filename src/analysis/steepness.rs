//! λ⁺ and the dual in Tu et al.'s metric, on the training sample where there is one.

use super::Analysis;
use crate::bracket::{Bracket, Lower, Upper};
use crate::clock::Clock;
use crate::data::Sample;
use crate::error::{Error, Result};
use crate::numerics::curve::LossCurve;
use crate::numerics::dual::Ball;
use crate::numerics::lambda::{LABEL_COST, lambda_minus, lambda_plus};
use crate::numerics::loss::{Loss, MarginLoss};
use crate::numerics::magnitude::Magnitude;
use crate::profile::{Keep, Steepest, Survey};
use crate::report::{LambdaMinus, LambdaPlus, SteepestPair};
use crate::rounding::up;
use crate::threat::Norm;

/// The ball of Tu et al.'s inequality (1) for an attack set of ℓ2 radius `radius`.
pub(super) fn tu_ball(radius: f64) -> Option<Ball> {
    (radius > 0.0).then_some(Ball { radius, order: 1.0, label_cost: LABEL_COST })
}

impl Analysis<'_> {
    /// The sample that uniform bounds are about, and its name in a report.
    pub(super) fn uniform_sample(&self) -> (&Sample<'_>, &'static str) {
        self.training.as_ref().map_or((&self.sample, "data"), |training| (training, "training"))
    }

    /// ε_B, the ℓ2 radius of the attack set.
    pub(super) fn euclidean_eps(&self, eps: f64) -> f64 {
        up::mul(eps, self.settings.norm.euclidean_radius(self.model.features()))
    }

    /// Profiles that bracket λ⁺ and the dual at each radius, and the witness of λ⁺.
    pub(super) fn survey_steepness<'s>(
        &'s self,
        loss: &Loss,
        earlier: &Survey,
        clock: Clock<'s>,
    ) -> Result<(Survey<'s>, Steepest)> {
        let mut survey =
            self.survey(self.uniform_sample().0, Norm::L2, loss.score(), Keep::First(0), clock);
        self.bound_globally(&mut survey);
        survey.evaluate(earlier)?;
        let steepest = survey.bound_steepness(loss)?;
        let balls: Vec<_> =
            self.settings.eps.iter().filter_map(|&eps| tu_ball(self.euclidean_eps(eps))).collect();
        survey.refine(loss, &balls, self.settings.effort.rounds() / 3)?;
        Ok((survey, steepest))
    }

    /// λ⁺ with its witness, λ⁻, and the bound that the paper prints.
    pub(super) fn lambda_entry(
        &self,
        steepest: Steepest,
        loss: &Loss,
        curves: &[LossCurve],
        published: Result<Magnitude, String>,
    ) -> Result<LambdaPlus> {
        let Steepest { slope, example, label: new_label, distance, point } = steepest;
        let (bracket, sample) =
            (Bracket { lower: slope, ..lambda_plus(curves) }, self.uniform_sample().0);
        let pair = SteepestPair {
            row: sample.rows()[example],
            label: sample.class(example),
            new_label,
            distance,
            point,
        };
        if !bracket.contains(bracket.lower.0) {
            return Err(Error::Internal(format!("the bracket on λ⁺ is {bracket:?}")));
        }
        let minus = |&eps: &f64| LambdaMinus {
            eps,
            bracket: lambda_minus(curves, bracket, self.euclidean_eps(eps)),
        };
        Ok(LambdaPlus {
            bracket,
            published: published.as_ref().map_or(Upper(f64::INFINITY), |bound| bound.upper()),
            log10_published: published.as_ref().ok().copied(),
            published_reason: published.err(),
            norm: Norm::L2,
            label_cost: LABEL_COST,
            loss: loss.to_string(),
            gamma: if let Loss::Ramp { gamma } = *loss { Some(gamma) } else { None },
            sample: self.uniform_sample().1.into(),
            witness: (slope > Lower(0.0)).then_some(pair),
            lambda_minus: self.settings.eps.iter().map(minus).collect(),
        })
    }
}
