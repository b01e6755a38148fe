//! The pointwise parts of a report: verdicts, their risk, and the witnesses behind them.

use rayon::prelude::*;

use super::Analysis;
use crate::bracket::{Bracket, Lower, Upper};
use crate::numerics::concentration::clopper_pearson;
use crate::numerics::curve::{LossCurve, mean};
use crate::numerics::loss::{Loss, MarginLoss};
use crate::profile::{Survey, Verdict};
use crate::report::{Band, Clean, Exhibit, Pointwise, Population, Report};

/// The mean of the worst loss within `radius`.
pub(super) fn risk_at(curves: &[LossCurve], radius: f64, flips: bool) -> Bracket {
    let losses: Vec<_> = curves.par_iter().map(|curve| curve.at(radius, flips)).collect();
    let risk = mean(losses.into_iter());
    Bracket { lower: Lower(risk.lo), upper: Upper(risk.hi) }
}

/// The number of examples that are errors for certain, and that may be.
fn counts<'v>(verdicts: impl Iterator<Item = &'v Verdict>) -> (usize, usize) {
    verdicts.fold((0, 0), |(fewest, most), &verdict| {
        (
            fewest + usize::from(verdict == Verdict::Attacked),
            most + usize::from(verdict != Verdict::Certified),
        )
    })
}

impl Analysis<'_> {
    /// A report with the verdicts of a survey and their 0-1 risk.
    pub(super) fn verdicts(&self, survey: &Survey, accepted: usize) -> Report {
        let (cases, mut report) = (survey.own_cases(), self.blank_report());
        let at = |eps: f64| cases.iter().map(|case| case.profile.verdict(eps)).collect::<Vec<_>>();
        let (errors, possible) = counts(at(0.0).iter());
        report.clean = Some(Clean { errors, undecided: possible - errors });
        for &eps in &self.settings.eps {
            let (points, n) = (at(eps), cases.len());
            let (attacked, possible) = counts(points.iter());
            let population = self.evidence(&Loss::ZeroOne).map(|evidence| {
                let unseen = points
                    .iter()
                    .zip(&self.seen)
                    .map(|(verdict, &seen)| if seen { &Verdict::Undecided } else { verdict });
                let (fewest, most) = counts(unseen);
                clopper_pearson(fewest, most, n, evidence.delta)
            });
            report.pointwise.push(Pointwise {
                eps,
                loss: Loss::ZeroOne.to_string(),
                empirical: Bracket::of_counts(attacked, possible, n),
                population: Population::from(population),
                certified: n - possible,
                attacked,
                undecided: possible - attacked,
                points,
            });
        }
        self.add_notes(&mut report, errors, accepted);
        self.add_witnesses(&mut report, survey);
        report
    }

    fn add_notes(&self, report: &mut Report, errors: usize, accepted: usize) {
        let chance = 1.0 - 1.0 / self.model.classes() as f64;
        if errors as f64 >= 0.8 * chance * report.n as f64 {
            report.notes.push(
                "The clean error is near chance or worse. Check the scale of the data, the labels, \
                 and whether the model expects normalised input (--mean, --std)."
                    .into(),
            );
        }
        if let Some(head) = self.model.head() {
            report.notes.push(format!("The analysis is of the scores beneath the final {head}."));
        }
        if let Some(candidates) = &self.candidates {
            report.notes.push(format!(
                "The referee found {accepted} of {} candidates to be errors.",
                candidates.len()
            ));
        }
        if self.training.is_some() {
            let seen = self.seen_count();
            report.notes.push(format!("{seen} examples also occur in the training data, and count as undecided for the population."));
        }
    }

    fn add_witnesses(&self, report: &mut Report, survey: &Survey) {
        let errors =
            survey.own_cases().iter().filter_map(|case| Some((case, case.closest_error()?)));
        let within =
            errors.filter(|(_, witness)| witness.distance() <= self.settings.largest_eps());
        let exhibits = within.map(|(case, witness)| Exhibit {
            row: case.profile.row,
            label: case.profile.label,
            witness: witness.clone(),
        });
        let evidence = &mut report.evidence;
        evidence.witnesses = exhibits.collect();
        evidence.complete = self.settings.keep_witnesses;
        evidence.shape = self.model.input_shape().into();
        evidence.data_shape = self.sample.data().shape().into();
        let moved = evidence
            .witnesses
            .iter()
            .enumerate()
            .filter(|(_, exhibit)| exhibit.witness.distance() > 0.0);
        let original = |(place, exhibit): (usize, &Exhibit)| {
            (
                place,
                self.sample.example(self.sample.rows().partition_point(|&row| row < exhibit.row)),
            )
        };
        evidence.pictured = moved.take(8).map(original).collect();
    }

    /// Replaces the 0-1 risk by that of the chosen loss.
    pub(super) fn score_pointwise(&self, report: &mut Report, survey: &Survey) {
        let loss = &self.settings.loss;
        if loss.counts_errors() {
            return;
        }
        let curves = survey.curves(loss, false);
        for entry in &mut report.pointwise {
            entry.loss = loss.to_string();
            entry.empirical = risk_at(&curves, entry.eps, false);
            entry.population =
                self.evidence(loss).map(|evidence| evidence.mean(entry.empirical)).into();
        }
    }

    /// The pointwise risk against ε. It never falls, so a lower end holds up to the next radius and
    /// an upper end back to the last.
    pub(super) fn pointwise_band(&self, survey: &Survey) -> Band {
        let (curves, top) =
            (survey.curves(&self.settings.loss, false), self.settings.largest_eps());
        let steps = (2_000_000 / curves.len()).clamp(8, 120);
        let mut radii: Vec<_> = (0..steps)
            .map(|i| top * i as f64 / steps as f64)
            .chain(self.settings.eps.iter().copied())
            .collect();
        radii.sort_by(f64::total_cmp);
        radii.dedup();
        let risks: Vec<_> = radii.iter().map(|&radius| risk_at(&curves, radius, false)).collect();
        let mut points = vec![(0.0, risks[0])];
        for i in 1..radii.len() {
            let between = Bracket { lower: risks[i - 1].lower, upper: risks[i].upper };
            points.extend([(radii[i - 1], between), (radii[i], between), (radii[i], risks[i])]);
        }
        Band { name: "pointwise".into(), points }
    }
}
