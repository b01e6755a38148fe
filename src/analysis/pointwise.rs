//! The pointwise parts of a report: verdicts, their risk, and the witnesses behind them.

use rayon::prelude::*;

use super::Analysis;
use super::conclusion::Conclusion;
use crate::bracket::{Bracket, Lower, Upper};
use crate::numerics::concentration::clopper_pearson;
use crate::numerics::curve::{LossCurve, mean};
use crate::numerics::loss::{Loss, MarginLoss};
use crate::profile::{Survey, Verdict};
use crate::report::{Band, Clean, Exhibit, Pointwise, Population, ProfileSet, Report};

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

impl Pointwise {
    /// These verdicts and their 0-1 risk, as yet with no claim about the population.
    pub(super) fn of(eps: f64, points: Vec<Verdict>) -> Self {
        let ((attacked, possible), n) = (counts(points.iter()), points.len());
        Self {
            eps,
            loss: Loss::ZeroOne.to_string(),
            empirical: Bracket::of_counts(attacked, possible, n),
            population: Population { bracket: None, reason: None },
            certified: n - possible,
            attacked,
            undecided: possible - attacked,
            points,
        }
    }
}

impl Analysis<'_> {
    /// A report with the verdicts of a survey and their witnesses.
    pub(super) fn verdicts(&self, survey: &Survey) -> Report {
        let (cases, mut report) = (survey.own_cases(), self.blank_report());
        let at = |eps: f64| cases.iter().map(|case| case.profile.verdict(eps)).collect::<Vec<_>>();
        let (errors, possible) = counts(at(0.0).iter());
        report.clean = Some(Clean { errors, undecided: possible - errors });
        report.pointwise =
            self.settings.eps.iter().map(|&eps| Pointwise::of(eps, at(eps))).collect();
        self.add_witnesses(&mut report, survey);
        report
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
}

impl Conclusion<'_> {
    /// Gives each entry of verdicts the risk of the chosen loss, and its claim about the population.
    /// `seen` says whether each example also occurs in the training data.
    pub fn add_pointwise(&self, report: &mut Report, profiles: &ProfileSet, seen: &[bool]) {
        let loss = &self.settings.loss;
        let curves = profiles.curves(loss, false);
        for entry in &mut report.pointwise {
            if !loss.counts_errors() {
                entry.loss = loss.to_string();
                entry.empirical = risk_at(&curves, entry.eps, false);
            }
            let claim = self.evidence(loss).map(|evidence| {
                if !loss.counts_errors() {
                    return evidence.mean(entry.empirical);
                }
                let unseen = entry.points.iter().zip(seen);
                let (fewest, most) = counts(
                    unseen.map(|(verdict, &seen)| if seen { &Verdict::Undecided } else { verdict }),
                );
                clopper_pearson(fewest, most, evidence.n, evidence.delta)
            });
            entry.population = claim.into();
        }
        report.bands = vec![self.pointwise_band(&curves)];
    }

    /// The pointwise risk against ε. It never falls, so a lower end holds up to the next radius and
    /// an upper end back to the last.
    fn pointwise_band(&self, curves: &[LossCurve]) -> Band {
        let top = self.settings.largest_eps();
        let steps = (2_000_000 / curves.len()).clamp(8, 120);
        let mut radii: Vec<_> = (0..steps)
            .map(|i| top * i as f64 / steps as f64)
            .chain(self.settings.eps.iter().copied())
            .collect();
        radii.sort_by(f64::total_cmp);
        radii.dedup();
        let risks: Vec<_> = radii.iter().map(|&radius| risk_at(curves, radius, false)).collect();
        let mut points = vec![(0.0, risks[0])];
        for i in 1..radii.len() {
            let between = Bracket { lower: risks[i - 1].lower, upper: risks[i].upper };
            points.extend([(radii[i - 1], between), (radii[i], between), (radii[i], risks[i])]);
        }
        Band { name: "pointwise".into(), points }
    }
}
