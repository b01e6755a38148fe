//! Going on from a stored report.

use std::path::Path;

use super::Analysis;
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::profile::Survey;
use crate::report::{ProfileSet, Report};

/// What an earlier run proved about the same examples.
pub(super) struct Earlier {
    pub source: Source,
    sets: Vec<ProfileSet>,
}

fn hashes(files: &[Source]) -> Vec<&str> {
    files.iter().map(|file| &*file.sha256).collect()
}

impl Analysis<'_> {
    /// Goes on from a stored JSON report of the same model, data and threat, so that its brackets
    /// can only narrow. Its profiles are taken on trust.
    ///
    /// A report holds no witnesses' points. If they are to be kept, the earlier errors are looked
    /// for again; [`with_candidates`](Self::with_candidates) brings them back from their own file.
    pub fn resuming(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let report = Report::read_json(path)?;
        let sets = self.profiles_of(report).at("cannot resume").in_file(path)?;
        self.earlier = Some(Earlier { source: Source::of(path).in_file(path)?, sets });
        Ok(self)
    }

    fn profiles_of(&self, report: Report) -> Result<Vec<ProfileSet>> {
        let Report {
            run: Some(run),
            model: Some(model),
            threat: Some(threat),
            pointwise,
            mut profiles,
            ..
        } = report
        else {
            refuse!("it is not a report of a risk");
        };
        let (settings, data) = (&self.settings, self.sample.data());
        if self.model.sources().is_empty() || data.sources().is_empty() {
            refuse!("the model and the data must come from files, whose hashes can be compared");
        }
        // Later sets in Tu et al.'s metric may look alike, but the first of each score is the risk's.
        profiles.truncate(
            if profiles.get(1).is_some_and(|set| {
                set.score != profiles[0].score && set.norm == threat.norm && set.sample == "data"
            }) {
                2
            } else {
                1
            },
        );
        let (rows, n) = (self.sample.rows(), self.seen.len());
        let all = |same: &dyn Fn(usize, &crate::profile::Profile) -> bool| {
            profiles.iter().all(|set| {
                set.points.len() >= n
                    && set.points[..n].iter().enumerate().all(|(i, profile)| same(i, profile))
            })
        };
        let checks = [
            ("model file", hashes(&model.files) == hashes(self.model.sources())),
            ("mean or std", model.normalisation == self.model.normalisation),
            ("data or label file", hashes(&run.data) == hashes(data.sources())),
            ("scale", run.scale == data.scale()),
            (
                "choice of rows",
                run.rows == settings.rows && all(&|i, profile| profile.row == rows[i]),
            ),
            ("reading of the labels", all(&|i, profile| profile.label == self.sample.class(i))),
            (
                "reading of the features",
                run.features.as_ref().is_none_or(|stored| *stored == self.feature_digest()),
            ),
            (
                "norm",
                threat.norm == settings.norm
                    && profiles.iter().all(|set| set.norm == settings.norm),
            ),
            ("domain", threat.domain == self.domain),
            (
                "list of radii",
                pointwise.iter().map(|entry| entry.eps).eq(settings.eps.iter().copied()),
            ),
            ("label cost", threat.label_cost == settings.label_cost),
        ];
        if let Some((what, _)) = checks.iter().find(|check| !check.1) {
            refuse!("it was made with another {what}");
        }
        let mut stored = profiles.iter().flat_map(|set| &set.points);
        if let Some(profile) = stored.find(|profile| profile.check().is_err()) {
            refuse!("the profile of row {} contradicts itself", profile.row);
        }
        Ok(profiles)
    }

    /// A digest of the first examples' values. One file can be read in several ways, such as with
    /// another label column, and this tells them apart.
    pub(super) fn feature_digest(&self) -> String {
        let values = (0..self.seen.len().min(1024)).flat_map(|i| self.sample.example(i));
        crate::files::digest(bytemuck::cast_slice(&values.collect::<Vec<_>>()))
    }

    /// Starts a survey of the data from the earlier profiles of its score, if there are any.
    pub(super) fn recall(&self, survey: &mut Survey) {
        let mut sets = self.earlier.iter().flat_map(|earlier| &earlier.sets);
        let Some(set) = sets.find(|set| set.score == survey.terms.score) else { return };
        for (case, profile) in survey.cases.iter_mut().zip(&set.points) {
            case.profile.clone_from(profile);
            if self.settings.keep_witnesses {
                (case.profile.attacked, case.profile.reached) = (None, Vec::new());
            }
        }
    }
}
