//! The parts of a report on λ⁺ and the generalization bounds.

use super::Settings;
use super::bound_entries::Facts;
use super::conclusion::Conclusion;
use crate::bracket::{Bracket, Lower, Upper};
use crate::error::{Error, Result};
use crate::numerics::curve::LossCurve;
use crate::numerics::dual::Ball;
use crate::numerics::lambda::{LABEL_COST, lambda_minus, lambda_plus};
use crate::numerics::loss::{Loss, MarginLoss};
use crate::numerics::magnitude::Magnitude;
use crate::report::{Family, Groundwork, LambdaMinus, LambdaPlus, ProfileSet, Report};
use crate::threat::Norm;

/// The ball of Tu et al.'s inequality (1) for an attack set of ℓ2 radius `radius`.
pub(super) fn tu_ball(radius: f64) -> Option<Ball> {
    (radius > 0.0).then_some(Ball { radius, order: 1.0, label_cost: LABEL_COST })
}

/// The losses that get profiles in Tu et al.'s metric, in order.
pub(super) struct Losses {
    /// The loss that was asked for, if it has a λ⁺ and is not the next. λ⁺ is then about it.
    pub chosen: Option<Loss>,
    /// The loss that the bounds are about.
    pub of_class: Loss,
}

impl Losses {
    pub fn of(family: &Family, &Settings { loss, gamma, .. }: &Settings) -> Self {
        let of_class = if let Family::Svm(_) = family { Loss::Hinge } else { Loss::Ramp { gamma } };
        Self { chosen: (!loss.counts_errors() && loss != of_class).then_some(loss), of_class }
    }
}

impl Conclusion<'_> {
    /// Adds λ⁺ and the bounds, from the `sets` of profiles that were made for them. Returns those
    /// that the report should keep.
    pub fn add_bounds(
        &self,
        report: &mut Report,
        groundwork: Groundwork,
        measured: &ProfileSet,
        mut sets: Vec<ProfileSet>,
    ) -> Result<Vec<ProfileSet>> {
        let Groundwork { family, sizes, .. } = &groundwork;
        let Losses { chosen, of_class: loss } = Losses::of(family, self.settings);
        let first = usize::from(chosen.is_some());
        let (steep, attacked) = (&sets[first], sets.get(first + 1).unwrap_or(measured));
        let facts = Facts { run: self, family, sizes, loss, measured, attacked, steep };

        self.progress.begin("bounds", 1);
        let curves = steep.curves(&loss, true);
        report.bounds = facts.entries(&curves);
        let (loss, curves, printed) = match chosen {
            Some(chosen) => {
                let unprinted = format!("the paper bounds it only for the {loss} loss");
                (chosen, sets[0].curves(&chosen, true), Err(unprinted))
            }
            None => (loss, curves, facts.printed_lambda_plus()),
        };
        report.lambda_plus =
            Some(self.lambda_entry(groundwork, &steep.sample, loss, &curves, printed)?);
        // A linear model's profiles follow from its weights, and would triple a large report.
        if report.model.as_ref().is_some_and(|model| model.linear) {
            sets.truncate(first);
        }
        Ok(sets)
    }

    /// λ⁺ with its witness, λ⁻, and the bound that the paper prints.
    fn lambda_entry(
        &self,
        Groundwork { slope, steepest, .. }: Groundwork,
        sample: &str,
        loss: Loss,
        curves: &[LossCurve],
        published: Result<Magnitude, String>,
    ) -> Result<LambdaPlus> {
        let bracket = Bracket { lower: slope, ..lambda_plus(curves) };
        if !bracket.contains(bracket.lower.0) {
            return Err(Error::Internal(format!("the bracket on λ⁺ is {bracket:?}")));
        }
        let minus = |&eps: &f64| LambdaMinus {
            eps,
            bracket: lambda_minus(curves, bracket, self.settings.euclidean_eps(eps, self.features)),
        };
        Ok(LambdaPlus {
            bracket,
            published: published.as_ref().map_or(Upper(f64::INFINITY), |bound| bound.upper()),
            log10_published: published.as_ref().ok().copied(),
            published_reason: published.err(),
            norm: Norm::L2,
            label_cost: LABEL_COST,
            loss: loss.to_string(),
            gamma: if let Loss::Ramp { gamma } = loss { Some(gamma) } else { None },
            sample: sample.into(),
            witness: (slope > Lower(0.0)).then_some(steepest),
            lambda_minus: self.settings.eps.iter().map(minus).collect(),
        })
    }
}
