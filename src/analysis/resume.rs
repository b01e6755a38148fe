//! Going on from a stored report.

use std::path::Path;

use super::Analysis;
use super::identity::Identity;
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::margin::Score;
use crate::profile::{Profile, Survey};
use crate::report::{Report, Shard};

/// What an earlier run proved about the same examples.
pub(super) struct Earlier {
    pub source: Source,
    sets: Vec<(Score, Vec<Profile>)>,
}

impl Analysis<'_> {
    /// Goes on from a stored JSON report of the same model, data and threat, so that its brackets
    /// can only narrow. Its profiles are taken on trust. A shard may go on from its own part, or
    /// from a report of the whole.
    ///
    /// A report holds no witnesses' points. If they are to be kept, the earlier errors are looked
    /// for again; [`with_candidates`](Self::with_candidates) brings them back from their own file.
    pub fn resuming(self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        self.resuming_from(Report::read_json(path)?, Source::of(path).in_file(path)?)
    }

    /// The same for a report that has been read from `source`.
    pub(crate) fn resuming_from(mut self, report: Report, source: Source) -> Result<Self> {
        let sets = self.profiles_of(report).at("cannot resume").in_file(&source.path)?;
        self.earlier = Some(Earlier { source, sets });
        Ok(self)
    }

    fn profiles_of(&self, mut report: Report) -> Result<Vec<(Score, Vec<Profile>)>> {
        let (settings, blank, mut stored) =
            (&self.settings, self.blank_report(), std::mem::take(&mut report.profiles));
        let (Some(then), Some(now), false) =
            (Identity::of(&report), Identity::of(&blank), stored.is_empty())
        else {
            refuse!("it is not a report of a risk");
        };
        // Later sets in Tu et al.'s metric may look alike, but the first of each score is the risk's.
        let soft = stored.get(1).is_some_and(|set| {
            set.score != stored[0].score && set.norm == then.threat.norm && set.sample == "data"
        });
        stored.truncate(1 + usize::from(soft));
        let same_norm = stored.iter().all(|set| set.norm == settings.norm);
        let share = settings.shard.filter(|_| report.part.is_none()).unwrap_or(Shard::WHOLE);
        let sets: Vec<(_, Vec<_>)> = stored
            .into_iter()
            .map(|set| (set.score, share.of(set.points.into_iter().take(report.n)).collect()))
            .collect();
        let all = |same: &dyn Fn(usize, &Profile) -> bool| {
            sets.iter().all(|(_, points)| {
                points.len() == self.seen.len() && (0..).zip(points).all(|(i, at)| same(i, at))
            })
        };
        let checks = [
            ("shard", report.part.as_ref().is_none_or(|part| Some(part.shard) == settings.shard)),
            ("choice of rows", all(&|i, profile| profile.row == self.sample.rows()[i])),
            ("reading of the labels", all(&|i, profile| profile.label == self.sample.class(i))),
            ("norm", same_norm),
        ];
        let common = then.compare(&Identity { eps: settings.eps.clone(), ..now });
        if let Some((what, _)) = common.iter().chain(&checks).find(|check| !check.1) {
            refuse!("it was made with another {what}");
        }
        sets.iter().flat_map(|set| &set.1).try_for_each(Profile::check_stored)?;
        Ok(sets)
    }

    /// Starts a survey of the data from the earlier profiles of its score, if there are any.
    pub(super) fn recall(&self, survey: &mut Survey) {
        let mut sets = self.earlier.iter().flat_map(|earlier| &earlier.sets);
        let Some((_, points)) = sets.find(|set| set.0 == survey.terms.score) else { return };
        for (case, profile) in survey.cases.iter_mut().zip(points) {
            case.profile.clone_from(profile);
            if self.settings.keep_witnesses {
                (case.profile.attacked, case.profile.reached) = (None, Vec::new());
            }
        }
    }
}
