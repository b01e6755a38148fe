//! Measures what the generalization bounds need, and what they are compared with.

use rayon::prelude::*;

use super::Analysis;
use super::bound_entries::{Facts, Family, Sizes};
use crate::bounds::{Network, Svm};
use crate::certify::AffineModel;
use crate::clock::Clock;
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::loss::{Loss, MarginLoss};
use crate::profile::{Keep, Steepest, Survey};
use crate::report::{ProfileSet, Report};
use crate::rounding::gamma;
use crate::threat::Norm;

/// What is measured for the generalization bounds, besides the risk itself.
pub(super) struct Groundwork<'s> {
    family: Family,
    sizes: Sizes,
    /// The loss that the bounds are about.
    loss: Loss,
    training: Option<Survey<'s>>,
    steep: (Survey<'s>, Steepest),
    /// The same for the loss that was asked for, where that is another.
    chosen: Option<(Survey<'s>, Steepest)>,
}

impl Analysis<'_> {
    pub(super) fn survey_for_bounds<'s>(
        &'s self,
        measured: &mut Survey<'s>,
        clock: Clock<'s>,
    ) -> Result<Groundwork<'s>> {
        let (settings, family, sizes) = (&self.settings, self.family(), self.sizes());
        let ramp = Loss::Ramp { gamma: settings.gamma };
        let loss = if matches!(family, Family::Svm(_)) { Loss::Hinge } else { ramp };
        // The hinge loss of an SVM is worst where the ramp loss is, so one measurement serves both.
        let measure = |survey: &mut Survey<'s>| {
            survey.terms.clock = clock.share(0.4);
            survey.measure(&loss, &settings.eps, false)
        };
        if loss != settings.loss {
            measure(measured)?;
        }
        let mut training = self
            .training
            .as_ref()
            .map(|sample| self.survey(sample, settings.norm, Score::Margin, Keep::First(0), clock));
        training.as_mut().map(measure).transpose()?;
        let another = !settings.loss.counts_errors() && settings.loss != loss;
        let chosen = another
            .then(|| self.survey_steepness(&settings.loss, measured, clock.share(0.5)))
            .transpose()?;
        let steep = self.survey_steepness(&loss, measured, clock)?;
        Ok(Groundwork { family, sizes, loss, training, steep, chosen })
    }

    pub(super) fn generalization(
        &self,
        report: &mut Report,
        measured: &Survey,
        groundwork: Groundwork,
    ) -> Result<()> {
        let Groundwork { family, sizes, loss, training, steep: (steep, steepest), chosen } =
            groundwork;
        let attacked = training.as_ref().unwrap_or(measured);
        let facts =
            Facts { analysis: self, family, sizes, loss, measured, attacked, steep: &steep };

        self.progress.begin("bounds", 1);
        let curves = steep.curves(&loss, true);
        report.bounds = facts.entries(&curves);
        let name = self.uniform_sample().1;
        if let Some((survey, steepest)) = chosen {
            let (chosen, unprinted) =
                (&self.settings.loss, format!("the paper bounds it only for the {loss} loss"));
            let curves = survey.curves(chosen, true);
            report.lambda_plus =
                Some(self.lambda_entry(steepest, chosen, &curves, Err(unprinted))?);
            report.profiles.push(ProfileSet::of(survey, name));
        } else {
            report.lambda_plus =
                Some(self.lambda_entry(steepest, &loss, &curves, facts.printed_lambda_plus())?);
        }
        // A linear model's profiles follow from its weights, and would triple a large report.
        let stored =
            [Some(steep), training].into_iter().flatten().filter(|_| !self.model.is_linear());
        report.profiles.extend(stored.map(|survey| ProfileSet::of(survey, name)));
        Ok(())
    }

    fn family(&self) -> Family {
        let norms = self.norms();
        match AffineModel::new(&self.model.graph, Norm::L2).filter(|_| self.model.classes() == 2) {
            Some(affine) => {
                let (weights, bias) = affine.difference(1, 0);
                Family::Svm(Svm {
                    weights: weights.iter().map(|w| w.magnitude()).collect(),
                    bias: bias.magnitude(),
                })
            }
            None => Network::of(self.model, norms).map_or_else(Family::Uncovered, Family::Network),
        }
    }

    fn sizes(&self) -> Sizes {
        let sample = self.uniform_sample().0;
        let of_example = |evaluator: &mut crate::model::Evaluator, i| {
            let (x, label) = (sample.example(i), sample.class(i));
            let logits = evaluator.logits(&x);
            let others =
                logits.iter().enumerate().filter(|(class, _)| *class != label).map(|(_, &v)| v);
            let (rival, lowest) =
                others.fold((f32::MIN, logits[label]), |(high, low), v| (high.max(v), low.min(v)));
            let margin = f64::from(logits[label]) - f64::from(rival);
            let square = x.iter().map(|&v| f64::from(v).powi(2)).sum::<f64>();
            [square, margin, margin + f64::from(rival.max(logits[label])) - f64::from(lowest)]
        };
        let each: Vec<_> = (0..sample.rows().len())
            .into_par_iter()
            .map_init(|| self.model.evaluator(), of_example)
            .collect();
        let largest = |column: usize| each.iter().map(|row| row[column]).fold(f64::MIN, f64::max);
        let total = each.iter().map(|row| row[0]).sum::<f64>()
            * (1.0 + gamma(each.len() + self.model.features()));
        Sizes {
            radius: largest(0).sqrt(),
            mean_square: total / each.len() as f64,
            margin: largest(1),
            spread: largest(2),
        }
    }
}
