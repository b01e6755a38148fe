//! From verdicts and profiles to a finished report. It needs neither the model nor the data, so a
//! single run and a merge of shards share it.

use super::Settings;
use crate::clock::Progress;
use crate::data::Rows;
use crate::error::Result;
use crate::margin::Score;
use crate::numerics::loss::MarginLoss;
use crate::numerics::population::Evidence;
use crate::profile::{Side, Survey};
use crate::report::{Gate, Part, Report};
use crate::threat::Domain;

/// Why the first rows of a file support no claim about the population.
pub(super) const NOT_RANDOM: &str =
    "the first rows of a file need not be a random sample; use --sample";

/// What was asked, and about how many examples.
pub(super) struct Conclusion<'a> {
    pub settings: &'a Settings,
    pub domain: &'a Domain,
    pub features: usize,
    pub n: usize,
    /// How many of the examples occur in the training data, if that was given.
    pub seen: Option<usize>,
    pub progress: &'a dyn Progress,
}

impl Conclusion<'_> {
    /// Adds the risks to a report of verdicts and profiles. A shard gets only its own pointwise
    /// risk, and keeps `part` for the merge. Worst-case distributions need the `witnesses`.
    pub fn finish(
        &self,
        mut report: Report,
        part: Part,
        witnesses: Option<&Survey>,
    ) -> Result<Report> {
        let (loss, mut profiles) = (&self.settings.loss, std::mem::take(&mut report.profiles));
        let own_sets = 1 + usize::from(loss.score() == Score::SoftMargin);
        let of_loss = &profiles[own_sets - 1];
        self.add_notes(&mut report, &part);
        self.add_pointwise(&mut report, of_loss, &part.seen);
        if self.settings.shard.is_some() {
            return Ok(Report { profiles, part: Some(part), ..report });
        }
        if part.orders.is_some() {
            let found = self.worst_cases(of_loss, loss, witnesses)?;
            report.wasserstein = found.entries;
            report.bands.extend(found.bands);
            report.evidence.distributions = found.distributions;
        }
        if let Some(groundwork) = part.bounds {
            let more = profiles.split_off(own_sets);
            let kept = self.add_bounds(&mut report, groundwork, &profiles[0], more)?;
            profiles.extend(kept);
        }
        report.gate = self.settings.risk_limit.map(|limit| Gate::of(&report, limit));
        Ok(Report { profiles, ..report })
    }

    /// What a claim about the population rests on, or why there is none.
    pub fn evidence(&self, loss: &dyn MarginLoss) -> Result<Evidence, String> {
        match (self.settings.rows, loss.maximum()) {
            _ if self.settings.shard.is_some() => {
                Err("this is one shard, and `riskbound merge` makes the claims".into())
            }
            (Rows::First(_), _) => Err(NOT_RANDOM.into()),
            (_, None) => Err(format!("the {loss} loss is unbounded")),
            (_, Some(maximum)) => Ok(Evidence {
                n: self.n,
                seen: self.seen.unwrap_or(0),
                delta: self.settings.delta,
                maximum,
            }),
        }
    }

    fn add_notes(&self, report: &mut Report, part: &Part) {
        let Report { notes, model: Some(model), clean: Some(clean), run: Some(run), .. } = report
        else {
            return;
        };
        notes.clone_from(&part.notes);
        let chance = 1.0 - 1.0 / model.classes as f64;
        if clean.errors as f64 >= 0.8 * chance * self.n as f64 {
            notes.push(
                "The clean error is near chance or worse. Check the scale of the data, the labels, \
                 and whether the model expects normalised input (--mean, --std)."
                    .into(),
            );
        }
        if let Some(head) = &model.head {
            notes.push(format!("The analysis is of the scores beneath the final {head}."));
        }
        let unproven = report.pointwise.iter().filter(|at| at.certified == 0 && at.undecided > 0);
        if let Some(eps) = unproven.map(|at| at.eps).reduce(f64::min)
            && run.side != Side::Lower
        {
            notes.push(format!(
                "No example was certified at ε = {eps}, so from there on the error has only the \
                 trivial upper end 1. Its lower end, from attacks, stands."
            ));
        }
        if let Some([accepted, count]) = part.candidates {
            notes.push(format!("The referee found {accepted} of {count} candidates to be errors."));
        }
        if let Some(seen) = self.seen {
            notes.push(format!("{seen} examples also occur in the training data, and count as undecided for the population."));
        }
        if run.interrupted {
            notes.push("The run was interrupted, so its brackets are valid but wider.".into());
        }
    }
}
