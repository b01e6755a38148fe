//! The stages of a run, in order: first all the work on profiles, then the report.

use super::budget::Surveys;
use super::{Analysis, Settings};
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::loss::MarginLoss;
use crate::profile::{Effort, Keep, Side, Survey};
use crate::report::{ModelSummary, ProfileSet, Report};
use crate::threat::Norm;

/// The examples among which pictures of witnesses are chosen.
const PICTURED: usize = 1024;

/// The optional parts of a report.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub wasserstein: bool,
    pub bounds: bool,
}

impl Analysis<'_> {
    pub(super) fn run(&self, parts: Parts) -> Result<Report> {
        let Settings { norm, loss, ref eps, budget, .. } = self.settings;
        let keep = if self.settings.keep_witnesses { Keep::All } else { Keep::First(PICTURED) };
        let (start, balls) =
            (self.start(), if parts.wasserstein { self.balls() } else { Vec::new() });
        let clock = self.clock(start, balls.len() + if parts.bounds { 8 * eps.len() } else { 0 });
        // Each stage may take its share of the time that is left, so that none goes without.
        let mut stages = 1
            + usize::from(!loss.counts_errors())
            + usize::from(parts.wasserstein)
            + usize::from(parts.bounds);
        let mut next_stage = || {
            stages -= 1;
            clock.share(1.0 / (1.0 + 0.5 * stages as f64))
        };

        let mut margins = self.survey(&self.sample, norm, Score::Margin, keep, next_stage());
        self.recall(&mut margins);
        let accepted = margins.decide(eps, self.candidates.as_ref())?;
        if parts.wasserstein || (0..margins.n()).any(|i| margins.is_open(i, eps)) {
            self.certify_globally(&mut margins)?;
        }
        // At a fixed effort, verdicts never depend on what other examples needed.
        let fixed = budget.is_none().then(|| self.verdicts(&margins, accepted));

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
        if parts.wasserstein {
            surveys.of_loss().terms.clock = next_stage();
            self.explore_balls(surveys.of_loss(), &loss)?;
        }
        let groundwork = parts
            .bounds
            .then(|| self.survey_for_bounds(&mut surveys.margins, next_stage()))
            .transpose()?;
        let history = budget.map(|_| self.spend(&mut surveys, &balls, start, clock)).transpose()?;

        let mut report = fixed.unwrap_or_else(|| self.verdicts(&surveys.margins, accepted));
        report.history = history.unwrap_or_default();
        let survey = surveys.of_loss();
        self.score_pointwise(&mut report, survey);
        if parts.wasserstein {
            let found = self.worst_cases(survey, &loss)?;
            report.wasserstein = found.entries;
            report.bands = found.bands;
            report.evidence.distributions = found.distributions;
        }
        report.bands.insert(0, self.pointwise_band(survey));
        if let Some(groundwork) = groundwork {
            self.generalization(&mut report, &surveys.margins, groundwork)?;
        }
        report.model = Some(ModelSummary::of(self.model, self.norms.get()));
        let surveys = [Some(surveys.margins), surveys.soft].into_iter().flatten();
        report.profiles.splice(0..0, surveys.map(|survey| ProfileSet::of(survey, "data")));
        if let Some(run) = report.run.as_mut().filter(|_| self.progress.interrupted()) {
            run.interrupted = true;
            report
                .notes
                .push("The run was interrupted, so its brackets are valid but wider.".into());
        }
        Ok(report)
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
