//! Spends a run's time, or its effort, on the brackets that are still open.

use std::time::{Duration, Instant};

use super::Analysis;
use super::pointwise::risk_at;
use crate::clock::Clock;
use crate::error::Result;
use crate::numerics::dual::Ball;
use crate::numerics::loss::MarginLoss;
use crate::profile::{Effort, Survey};
use crate::report::{Moment, Order};

/// Each round allows this many times the work of the last.
const GROWTH: f64 = 3.0;

/// The work of the first round. See [`Mission::work`](crate::certify::Mission::work).
const FIRST_WORK: f64 = 2e7;

/// The cost of a pass through a network that counts as small.
const SMALL_NETWORK: f64 = 2.5e4;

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
        let rounds: &[f64] = match self.settings.effort {
            _ if self.model.is_linear() || self.settings.budget.is_some() => &[],
            // A small network affords a round that a large one would only begin.
            Effort::Standard if survey.terms.pass_cost() < SMALL_NETWORK => &[4e6],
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
        let mut works = [FIRST_WORK; 2];
        while !self.model.is_linear() && !clock.expired() && works[0] < 1e30 {
            let mut open = 0;
            // The distances serve every radius and order, so they get most of the time.
            for (locates, share) in [
                (false, if balls.is_empty() && loss.counts_errors() { 1.0 } else { 0.1 }),
                (true, 1.0),
            ] {
                let work = &mut works[usize::from(locates)];
                if locates && !loss.counts_errors() {
                    open += self.narrow_loss(surveys.of_loss(), balls, *work, clock)?;
                    show(surveys.of_loss());
                } else if !locates || !balls.is_empty() {
                    let survey = &mut surveys.margins;
                    survey.terms.clock = clock.share(share);
                    let plan = |work| {
                        if locates {
                            survey.wasserstein_round(balls, work)
                        } else {
                            survey.pointwise_round(&radii, work)
                        }
                    };
                    // With few examples left, small rounds would only repeat each other's work.
                    let left = survey.terms.clock.left().unwrap_or_default().as_nanos() as f64;
                    let (count, threads) = (plan(*work).open, rayon::current_num_threads());
                    *work = work.max(0.1 * left * threads as f64 / count.max(threads) as f64);
                    let tasks = plan(*work).tasks;
                    for slice in tasks.chunks(tasks.len().div_ceil(SLICES).max(16 * threads)) {
                        surveys.margins.play(slice)?;
                        show(surveys.of_loss());
                    }
                    open += count;
                }
                *work *= GROWTH;
            }
            if open == 0 {
                break;
            }
        }
        Ok(history)
    }

    /// One round for a loss that depends on the size of the margin. Returns 1 if a bracket is
    /// still open, and otherwise 0.
    fn narrow_loss<'s>(
        &self,
        survey: &mut Survey<'s>,
        balls: &[Ball],
        work: f64,
        clock: Clock<'s>,
    ) -> Result<usize> {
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
        Ok(open.into())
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
