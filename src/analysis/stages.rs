//! The stages of the work on profiles, in order. A [`Conclusion`] then makes a report of them.

use super::budget::Surveys;
use super::conclusion::Conclusion;
use super::{Analysis, Settings};
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::dual::Ball;
use crate::numerics::loss::MarginLoss;
use crate::profile::{Effort, Keep, Side, Survey};
use crate::report::{ModelSummary, Order, Part, ProfileSet, Report, Shard};
use crate::threat::{MAX_RADIUS, Norm};

/// The examples among which pictures of witnesses are chosen.
const PICTURED: usize = 1024;

/// What a report is to have besides the pointwise risk.
#[derive(Clone, Copy)]
pub(super) struct Extras {
    pub wasserstein: bool,
    pub bounds: bool,
}

impl Analysis<'_> {
    pub(super) fn run(&self, extras: Extras) -> Result<Report> {
        let Settings { norm, loss, ref eps, budget, .. } = self.settings;
        let keep = if self.settings.keep_witnesses { Keep::All } else { Keep::First(PICTURED) };
        let start = self.start();
        let balls = if extras.wasserstein { self.settings.balls() } else { Vec::new() };
        let clock = self.clock(start, balls.len() + if extras.bounds { 8 * eps.len() } else { 0 });
        let balls = self.with_leeway(balls, self.seen.len());
        if extras.bounds && budget.is_some() {
            // They cannot be cut short, so the stages share only the time that they leave.
            self.norms();
        }
        // Each stage may take its share of the time that is left, so that none goes without.
        let mut stages = 1
            + usize::from(!loss.counts_errors())
            + usize::from(extras.wasserstein)
            + usize::from(extras.bounds);
        let mut next_stage = || {
            stages -= 1;
            clock.share(1.0 / (1.0 + 0.5 * stages as f64))
        };

        let mut margins = self.survey(&self.sample, norm, Score::Margin, keep, next_stage());
        self.recall(&mut margins);
        let accepted = margins.decide(eps, self.candidates.as_ref())?;
        if extras.wasserstein || (0..margins.n()).any(|i| margins.is_open(i, eps)) {
            self.certify_globally(&mut margins)?;
        }
        // At a fixed effort, verdicts never depend on what other examples needed.
        let fixed = budget.is_none().then(|| self.verdicts(&margins));

        let mut surveys = Surveys { margins, soft: None };
        if loss.score() == Score::SoftMargin {
            let soft =
                surveys.soft.insert(self.survey(&self.sample, norm, loss.score(), keep, clock));
            self.recall(soft);
            soft.evaluate(&surveys.margins)?;
        }
        if !loss.counts_errors() {
            surveys.of_loss().terms.clock = next_stage();
            self.measure(surveys.of_loss(), &loss)?;
        }
        if extras.wasserstein {
            surveys.of_loss().terms.clock = next_stage();
            self.explore_balls(surveys.of_loss(), &loss, &balls)?;
        }
        let for_bounds =
            extras.bounds.then(|| self.survey_for_bounds(&mut surveys.margins, next_stage()));
        let (groundwork, more_profiles) = for_bounds.transpose()?.unzip();
        let history = budget.map(|_| self.spend(&mut surveys, &balls, start, clock)).transpose()?;

        let mut report = fixed.unwrap_or_else(|| self.verdicts(&surveys.margins));
        report.history = history.unwrap_or_default();
        report.model = Some(ModelSummary::of(self.model, self.norms.get()));
        report.run.iter_mut().for_each(|run| run.interrupted = self.progress.interrupted());
        let own = [Some(&mut surveys.margins), surveys.soft.as_mut()].into_iter().flatten();
        let own = own.map(|survey| ProfileSet::taken_from(survey, "data"));
        report.profiles = own.chain(more_profiles.into_iter().flatten()).collect();
        let orders = self.settings.orders.iter().copied().map(Order);
        let part = Part {
            shard: self.settings.shard.unwrap_or(Shard::WHOLE),
            total: self.whole().rows().len(),
            loss,
            gamma: self.settings.gamma,
            orders: extras.wasserstein.then(|| orders.collect()),
            notes: [&self.model.notes(), self.sample.notes()].concat(),
            seen: self.seen.clone(),
            candidates: self.candidates.as_ref().map(|points| [accepted, points.len()]),
            bounds: groundwork,
        };
        let witnesses = self.settings.keep_witnesses.then_some(&*surveys.of_loss());
        self.conclusion().finish(report, part, witnesses)
    }

    pub(super) fn conclusion(&self) -> Conclusion<'_> {
        Conclusion {
            settings: &self.settings,
            domain: &self.domain,
            features: self.model.features(),
            n: self.seen.len(),
            seen: self.training.as_ref().map(|_| self.seen_count()),
            progress: self.progress,
        }
    }

    /// The balls to work on. The adversary of the merged whole spends a little more or less than
    /// the average on a shard of `n` examples, so a shard also prepares for both.
    pub(super) fn with_leeway(&self, balls: Vec<Ball>, n: usize) -> Vec<Ball> {
        if self.settings.shard.is_none_or(|shard| shard.count() == 1) {
            return balls;
        }
        let factor = 1.0 + 4.0 / (n as f64).sqrt();
        let around = |ball: Ball| {
            [1.0, factor, 1.0 / factor].map(|spending: f64| Ball {
                radius: (ball.radius * spending.powf(1.0 / ball.order)).min(MAX_RADIUS),
                ..ball
            })
        };
        balls.into_iter().flat_map(around).collect()
    }

    /// Works on the profiles wherever the risks over the balls depend on them.
    pub(super) fn explore_balls(
        &self,
        survey: &mut Survey,
        loss: &dyn MarginLoss,
        balls: &[Ball],
    ) -> Result<()> {
        let settings = &self.settings;
        if settings.label_cost.is_some() && !loss.saturates() {
            survey.add_other_labels()?;
            survey.measure(loss, &settings.eps, true)?;
        }
        if loss.counts_errors() {
            survey.locate_errors(balls)?;
            self.narrow_distances(survey, balls)
        } else {
            survey.scout(loss, balls)?;
            survey.refine(loss, balls, settings.effort.rounds())
        }
    }

    /// Under ℓ2 and ℓ1, gives the examples what the global Lipschitz bounds certify.
    fn certify_globally(&self, survey: &mut Survey) -> Result<()> {
        let Settings { norm, effort, side, .. } = self.settings;
        // The norms of a large network take seconds, and cannot be interrupted.
        let affordable =
            survey.terms.clock.left().is_none_or(|left| {
                left.as_secs_f64() > 2e-3 * self.model.graph.units() as f64 + 2.0
            });
        let wanted = norm != Norm::Linf && effort != Effort::Fast && side != Side::Lower;
        if wanted && affordable && !self.model.is_linear() && !self.progress.interrupted() {
            survey.apply_lipschitz(self.norms())?;
        }
        Ok(())
    }
}
