//! The work on λ⁺ and the generalization bounds, on the training sample where there is one.

use rayon::prelude::*;

use super::Analysis;
use super::generalization::{Losses, tu_ball};
use crate::bounds::{Network, Svm};
use crate::bracket::Upper;
use crate::certify::AffineModel;
use crate::clock::Clock;
use crate::data::Sample;
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::loss::{Loss, MarginLoss};
use crate::profile::{Keep, Steepest, Survey};
use crate::report::{Family, Groundwork, ProfileSet, Sizes, SteepestPair};
use crate::rounding::gamma;
use crate::threat::Norm;

impl Analysis<'_> {
    /// The sample that uniform bounds are about, and its name in a report.
    fn uniform_sample(&self) -> (&Sample<'_>, &'static str) {
        self.training.as_ref().map_or((&self.sample, "data"), |training| (training, "training"))
    }

    /// Returns the profiles in Tu et al.'s metric for each of the [`Losses`], and then those of any
    /// training sample under the user's threat.
    pub(super) fn survey_for_bounds<'s>(
        &'s self,
        measured: &mut Survey<'s>,
        clock: Clock<'s>,
    ) -> Result<(Groundwork, Vec<ProfileSet>)> {
        let (settings, family, sizes) = (&self.settings, self.family(), self.sizes(clock));
        let (Losses { of_class: loss, chosen }, (sample, name)) =
            (Losses::of(&family, settings), self.uniform_sample());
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
        let chosen = chosen.map(|loss| self.survey_steepness(&loss, measured, clock.share(0.5)));
        let (chosen, chosen_steepest) = chosen.transpose()?.unzip();
        let (steep, steepest) = self.survey_steepness(&loss, measured, clock)?;

        let Steepest { slope, example, label: new_label, distance, point } =
            chosen_steepest.unwrap_or(steepest);
        let (row, label) = (sample.rows()[example], sample.class(example));
        let steepest = SteepestPair { row, label, new_label, distance, point };
        let surveys = [chosen, Some(steep), training].into_iter().flatten();
        let sets = surveys.map(|mut survey| ProfileSet::taken_from(&mut survey, name));
        Ok((Groundwork { family, sizes, slope, steepest }, sets.collect()))
    }

    /// Profiles that bracket λ⁺ and the dual at each radius, and the witness of λ⁺.
    fn survey_steepness<'s>(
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
        let ball = |&eps: &f64| tu_ball(self.settings.euclidean_eps(eps, self.model.features()));
        let balls =
            self.with_leeway(self.settings.eps.iter().filter_map(ball).collect(), survey.n());
        survey.refine(loss, &balls, self.settings.effort.rounds() / 3)?;
        Ok((survey, steepest))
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
            None => Network::of(self.model, norms)
                .map_or_else(|reason| Family::Uncovered(reason.into()), Family::Network),
        }
    }

    /// Margins that a large network has no time for are unknown.
    fn sizes(&self, clock: Clock) -> Sizes {
        let sample = self.uniform_sample().0;
        let clock = if self.model.graph.is_large() { clock.share(0.3) } else { Clock::ENDLESS };
        let of_example = |evaluator: &mut crate::model::Evaluator, i| {
            let (x, label) = (sample.example(i), sample.class(i));
            let square = x.iter().map(|&v| f64::from(v).powi(2)).sum::<f64>();
            if clock.expired() {
                return [square, f64::INFINITY, f64::INFINITY];
            }
            let logits = evaluator.logits(&x);
            let others =
                logits.iter().enumerate().filter(|(class, _)| *class != label).map(|(_, &v)| v);
            let (rival, lowest) =
                others.fold((f32::MIN, logits[label]), |(high, low), v| (high.max(v), low.min(v)));
            let margin = f64::from(logits[label]) - f64::from(rival);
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
            n: each.len(),
            total: self
                .training
                .as_ref()
                .map_or(self.whole().rows().len(), |all| all.data().rows()),
            radius: largest(0).sqrt(),
            mean_square: total / each.len() as f64,
            margin: Upper(largest(1)),
            spread: Upper(largest(2)),
        }
    }
}
