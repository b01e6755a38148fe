//! λ⁺ and the dual in Tu et al.'s metric, on the training sample where there is one.

use super::Analysis;
use crate::bracket::{Lower, Upper};
use crate::data::Sample;
use crate::error::{Error, Result};
use crate::numerics::curve::LossCurve;
use crate::numerics::dual::Ball;
use crate::numerics::lambda::{LABEL_COST, lambda_minus, lambda_plus, steepest_witness};
use crate::numerics::loss::{Loss, MarginLoss};
use crate::numerics::magnitude::Magnitude;
use crate::profile::{Keep, Survey};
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

    /// Profiles that bracket λ⁺ and the dual at each radius.
    pub(super) fn survey_steepness(&self, loss: &Loss, earlier: &Survey) -> Result<Survey<'_>> {
        let mut survey =
            self.survey(self.uniform_sample().0, Norm::L2, loss.score(), Keep::First(0));
        self.bound_globally(&mut survey);
        survey.evaluate(earlier)?;
        survey.bound_steepness(loss)?;
        let balls: Vec<_> =
            self.settings.eps.iter().filter_map(|&eps| tu_ball(self.euclidean_eps(eps))).collect();
        survey.refine(loss, &balls, self.settings.effort.rounds() / 3)?;
        Ok(survey)
    }

    /// λ⁺ with its witness, λ⁻, and the bound that the paper prints.
    pub(super) fn lambda_entry(
        &self,
        survey: &Survey,
        loss: &Loss,
        curves: &[LossCurve],
        published: Result<Magnitude, String>,
    ) -> Result<LambdaPlus> {
        let bracket = lambda_plus(curves);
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
            witness: steepest_pair(survey, loss, curves),
            lambda_minus: self.settings.eps.iter().map(minus).collect(),
        })
    }
}

/// The steepest rise whose two points are at hand.
fn steepest_pair(survey: &Survey, loss: &Loss, curves: &[LossCurve]) -> Option<SteepestPair> {
    let slopes =
        curves.iter().enumerate().map(|(example, curve)| (example, steepest_witness(curve)));
    let (example, (slope, place)) =
        slopes.reduce(|best, new| if new.1.0 > best.1.0 { new } else { best })?;
    let (attained, own) = (curves[example].below[place], &survey.cases[example]);
    let (case, new_label) = survey.behind(example, attained.branch, loss);
    let point = case.point_at(attained.distance, loss).map(<[f32]>::to_vec);
    let point = point
        .or_else(|| (attained.distance == 0.0).then(|| survey.terms.sample.example(example)))?;
    (slope > Lower(0.0)).then_some(SteepestPair {
        row: own.profile.row,
        label: own.profile.label,
        new_label,
        distance: attained.distance,
        point,
    })
}
