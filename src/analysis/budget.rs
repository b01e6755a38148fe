//! Spends a run's time, or its effort, on the brackets that are still open.

use std::time::{Duration, Instant};

use super::Analysis;
use super::pointwise::risk_at;
use crate::clock::Clock;
use crate::error::Result;
use crate::numerics::dual::Ball;
use crate::numerics::loss::MarginLoss;
use crate::profile::{Effort, Round, Survey};
use crate::report::{Moment, Order};

/// Each round allows this many times the work of the last.
const GROWTH: f64 = 3.0;

/// The work of the first round. See [`Mission::work`](crate::certify::Mission::work).
const FIRST_WORK: f64 = 2e7;

/// An example that is still open at this much work cannot be decided.
const LAST_WORK: f64 = 1e30;

/// The cost of a pass through a network, and the size of a sample, that count as small.
const SMALL_NETWORK: f64 = 2.5e4;
const SMALL_SAMPLE: usize = 2000;

/// The most times that one round stops to show its brackets.
const SLICES: usize = 8;

/// The surveys that a report's risks come from.
pub(super) struct Surveys<'a> {
    pub margins: Survey<'a>,
    /// For a loss that is not a function of the margin.
    pub soft: Option<Survey<'a>>,
}

impl<'a> Surveys<'a> {
    /// The survey for the loss that was asked for.
    pub fn of_loss(&mut self) -> &mut Survey<'a> {
        self.soft.as_mut().unwrap_or(&mut self.margins)
    }

    /// Plays the round that `plan` makes for this much work, and says whether anything was open.
    fn round(
        &mut self,
        work: &mut f64,
        plan: impl Fn(&Survey, f64) -> Round,
        mut show: impl FnMut(&Survey),
    ) -> Result<bool> {
        // With few examples left, small rounds would only repeat each other's work.
        let left = self.margins.terms.clock.left().unwrap_or_default().as_nanos() as f64;
        let (Round { mut tasks, open }, threads) =
            (plan(&self.margins, *work), rayon::current_num_threads());
        let worthwhile = 0.1 * left * threads as f64 / open.max(threads) as f64;
        if worthwhile > *work {
            (*work, tasks) = (worthwhile, plan(&self.margins, worthwhile).tasks);
        }
        for slice in tasks.chunks(tasks.len().div_ceil(SLICES).max(16 * threads)) {
            self.margins.play(slice)?;
            show(self.of_loss());
        }
        Ok(open > 0)
    }
}

impl Analysis<'_> {
    /// The clock for a run that began at `start`. It keeps back the time to assemble and write a
    /// report with this many Wasserstein balls.
    pub(super) fn clock(&self, start: Instant, balls: usize) -> Clock<'_> {
        let assembly = Duration::from_micros(3 * (self.seen.len() * (4 + balls)) as u64);
        let deadline = self
            .settings
            .budget
            .map(|budget| start + budget.mul_f64(0.985).saturating_sub(assembly));
        Clock { progress: self.progress, deadline }
    }

    /// The rounds that a fixed effort spends on the distances to errors.
    pub(super) fn narrow_distances(&self, survey: &mut Survey, balls: &[Ball]) -> Result<()> {
        let small = survey.terms.model.graph.pass_cost() < SMALL_NETWORK
            && self.whole().rows().len() <= SMALL_SAMPLE;
        let rounds: &[f64] = match self.settings.effort {
            _ if self.model.is_linear() || self.settings.budget.is_some() => &[],
            // A large network would only begin this round, and a large sample would double the time.
            Effort::Standard if small => &[4e6],
            Effort::Fast | Effort::Standard => &[],
            Effort::Thorough => &[2e7, 6e7, 2e8, 2e8],
        };
        rounds
            .iter()
            .try_for_each(|&work| survey.play(&survey.wasserstein_round(balls, work).tasks))
    }

    /// Narrows the brackets until the clock expires or nothing is open, and returns their history.
    pub(super) fn spend<'s>(
        &self,
        surveys: &mut Surveys<'s>,
        balls: &[Ball],
        start: Instant,
        clock: Clock<'s>,
    ) -> Result<Vec<Moment>> {
        let (loss, mut history) = (&self.settings.loss, Vec::new());
        let mut radii = self.settings.eps.clone();
        radii.sort_by(f64::total_cmp);
        let mut show = |survey: &Survey| self.show(survey, balls, start, &mut history);
        show(surveys.of_loss());
        let only_verdicts = balls.is_empty() && loss.counts_errors();
        let (mut for_verdicts, mut for_risks, mut open) =
            (FIRST_WORK, FIRST_WORK, !self.model.is_linear());
        while open && !clock.expired() && for_verdicts < LAST_WORK {
            // The other work also decides examples, and serves every radius and order.
            surveys.margins.terms.clock = clock.share(if only_verdicts { 1.0 } else { 0.1 });
            open = surveys.round(
                &mut for_verdicts,
                |survey, work| survey.pointwise_round(&radii, work),
                &mut show,
            )?;
            surveys.margins.terms.clock = clock;
            if !loss.counts_errors() {
                open |= self.narrow_loss(surveys.of_loss(), balls, for_risks, clock)?;
                show(surveys.of_loss());
            } else if !only_verdicts {
                open |= surveys.round(
                    &mut for_risks,
                    |survey, work| survey.wasserstein_round(balls, work),
                    &mut show,
                )?;
            }
            (for_verdicts, for_risks) = (GROWTH * for_verdicts, GROWTH * for_risks);
        }
        Ok(history)
    }

    /// One round for a loss that depends on the size of the margin. Says whether a bracket is
    /// still open.
    fn narrow_loss<'s>(
        &self,
        survey: &mut Survey<'s>,
        balls: &[Ball],
        work: f64,
        clock: Clock<'s>,
    ) -> Result<bool> {
        let loss = &self.settings.loss;
        survey.terms.work = work / GROWTH.powi(2);
        survey.terms.clock = clock.share(if balls.is_empty() { 1.0 } else { 0.3 });
        survey.measure(loss, &self.settings.eps, false)?;
        survey.terms.clock = clock;
        survey.refine(loss, balls, 2)?;
        let open = self
            .brackets(survey, balls)
            .iter()
            .any(|(_, bracket)| bracket.width() > 1e-4 * bracket.lower.0.max(1.0));
        Ok(open)
    }

    /// The name and the bracket of each risk at the largest radius.
    fn brackets(&self, survey: &Survey, balls: &[Ball]) -> Vec<(String, crate::Bracket)> {
        let (settings, eps) = (&self.settings, self.settings.largest_eps());
        let curves =
            survey.curves(&settings.loss, settings.label_cost.is_some() && !balls.is_empty());
        let over_balls = balls
            .iter()
            .filter(|ball| ball.radius == eps)
            .take(4)
            .map(|ball| (Order(ball.order).to_string(), ball.worst_case(&curves).risk));
        [("pointwise".into(), risk_at(&curves, eps, false))].into_iter().chain(over_balls).collect()
    }

    /// Adds the brackets that have changed to the history, and tells the user.
    fn show(&self, survey: &Survey, balls: &[Ball], start: Instant, history: &mut Vec<Moment>) {
        for (risk, bracket) in self.brackets(survey, balls) {
            if history
                .iter()
                .rfind(|moment| moment.risk == risk)
                .is_none_or(|last| last.bracket != bracket)
            {
                let seconds = start.elapsed().as_secs_f64();
                self.progress.narrowed(seconds, &risk, bracket);
                history.push(Moment { seconds, risk, bracket });
            }
        }
    }
}
