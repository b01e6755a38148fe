//! `riskbound risk`, `wasserstein`, `bound` and `report`.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::arguments::{Analyse, Balls, LossChoice, Models};
use super::progress::Bar;
use super::{Memory, Outcome};
use crate::analysis::{Analysis, Probes, Settings};
use crate::data::Dataset;
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::model::Model;
use crate::numerics::loss::Loss;
use crate::report::{Comparison, Report};

pub(super) type Compute = fn(&Analysis) -> Result<Report>;

/// One model, with its name in a comparison.
struct Subject {
    name: String,
    model: Model,
    settings: Settings,
}

/// The inputs of one analysis or several, as they were read.
pub(super) struct Analyses {
    subjects: Vec<Subject>,
    compares: bool,
    data: Dataset,
    training: Option<Dataset>,
    earlier: Option<(Report, Source)>,
    given: Analyse,
    distribution: Option<PathBuf>,
    compute: Compute,
    start: Instant,
}

impl Analyses {
    pub fn read(
        inputs: Models,
        given: Analyse,
        balls: Balls,
        compute: Compute,
        memory: &Memory,
    ) -> Result<Self> {
        let start = Instant::now();
        let Some((data, paths @ [_, ..])) = inputs.files.split_last() else {
            refuse!("give one model or several, and then the data")
        };
        let compares = paths.len() > 1 || !inputs.name.is_empty();
        check(paths, &inputs.name, compares, &given, &balls)?;
        let subject = |(place, path): (usize, &PathBuf)| {
            let model = given.normalisation.apply(memory.model(path)?)?;
            let mut settings = settings(&given, &balls);
            settings.budget = given.budget.map(|budget| budget / paths.len() as u32);
            let name = inputs.name.get(place).cloned().unwrap_or_else(|| short_name(path, paths));
            Ok(Subject { name, model, settings })
        };
        let mut subjects = paths.iter().enumerate().map(subject).collect::<Result<Vec<_>>>()?;
        for (place, Subject { name, .. }) in subjects.iter().enumerate() {
            if subjects[..place].iter().any(|earlier| earlier.name == *name) {
                refuse!("two models have the name {name}");
            }
        }

        let Analyse { labelling, train_data, train_labels, candidates, resume, .. } = &given;
        let unread = [&labelling.labels, train_data, train_labels, candidates, resume];
        let unread = unread.into_iter().flatten().chain([data]).map(AsRef::as_ref);
        let read = subjects.iter().flat_map(|one| one.model.sources()).map(|file| &*file.path);
        let inputs = read.chain(unread).chain(given.domain.file());
        given.outputs.check([&given.witnesses, &balls.distribution], inputs)?;

        let features = Some(subjects[0].model.features());
        let read = |path, labels| memory.data(path, &given.reading.options(labels, features));
        let data = read(data, &labelling.labels)?;
        for Subject { model, settings, .. } in &mut subjects {
            settings.domain = given.domain.read(Some(model), &data, memory)?;
        }
        Ok(Self {
            data,
            training: train_data.as_ref().map(|path| read(path, train_labels)).transpose()?,
            earlier: resume.as_ref().map(|path| memory.report(path)).transpose()?,
            distribution: balls.distribution,
            subjects,
            compares,
            given,
            compute,
            start,
        })
    }

    pub fn probes(&self, place: usize) -> Result<Probes> {
        let Some(Subject { model, settings, .. }) = self.subjects.get(place) else {
            refuse!("there is no model {place}")
        };
        Probes::new(model, &self.data, settings)
    }

    pub fn run(mut self, stop: &AtomicBool) -> Result<Outcome> {
        let (bar, mut earlier) = (Bar::new(stop), self.earlier.take());
        // Every model is checked against the data before any work is done.
        let mut analyses = Vec::new();
        for subject in &self.subjects {
            let analysis = self.analysis(subject, earlier.take());
            analyses.push(if self.compares { analysis.at(&subject.name) } else { analysis }?);
        }
        let (mut reports, mut start) = (Vec::new(), self.start);
        for (subject, analysis) in self.subjects.iter().zip(analyses) {
            let report = (self.compute)(&analysis.with_progress(&bar).started_at(start))?;
            reports.push((subject.name.clone(), report));
            start = Instant::now();
        }
        if self.compares {
            return Comparison::new(reports).map(Outcome::Comparison);
        }
        let (_, report) = reports.remove(0);
        self.given.witnesses.iter().try_for_each(|path| report.evidence.write_witnesses(path))?;
        self.distribution
            .iter()
            .try_for_each(|path| report.evidence.write_distribution(0, path))?;
        Ok(report.into())
    }

    fn analysis<'a>(
        &'a self,
        Subject { model, settings, .. }: &'a Subject,
        earlier: Option<(Report, Source)>,
    ) -> Result<Analysis<'a>> {
        let mut analysis = Analysis::new(model, &self.data, settings.clone())?;
        if let Some(training) = &self.training {
            analysis = analysis.with_training(training)?;
        }
        if let Some(path) = &self.given.candidates {
            analysis = analysis.with_candidates(path)?;
        }
        if let Some((report, source)) = earlier {
            analysis = analysis.resuming_from(report, source)?;
        }
        Ok(analysis)
    }
}

/// Refuses options that do not go together.
fn check(
    models: &[PathBuf],
    names: &[String],
    compares: bool,
    given: &Analyse,
    balls: &Balls,
) -> Result<()> {
    let for_one = [
        ("--witnesses", given.witnesses.is_some()),
        ("--distribution", balls.distribution.is_some()),
        ("--resume", given.resume.is_some()),
        ("--shard", given.shard.is_some()),
    ];
    if !names.is_empty() && names.len() != models.len() {
        refuse!("there are {} names for {} models", names.len(), models.len());
    }
    if let Some((option, _)) = for_one.iter().find(|(_, is_given)| compares && *is_given) {
        refuse!("{option} is for one model, and not for a comparison");
    }
    if balls.distribution.is_some() && given.eps.len() * balls.order.len() != 1 {
        refuse!("--distribution needs one --eps and one --order");
    }
    Ok(())
}

/// The name of a file without the folders that it shares with all the others.
fn short_name(path: &Path, all: &[PathBuf]) -> String {
    let shared = |folder: &&Path| all.iter().all(|other| other.starts_with(folder));
    let rest = path.ancestors().skip(1).find(shared).and_then(|top| path.strip_prefix(top).ok());
    rest.unwrap_or(path).display().to_string()
}

fn settings(given: &Analyse, balls: &Balls) -> Settings {
    let mut settings = Settings::new(given.norm, &given.eps[..]);
    if !balls.order.is_empty() {
        settings.orders.clone_from(&balls.order);
    }
    settings.label_cost = balls.label_cost;
    settings.loss = match given.loss {
        LossChoice::ZeroOne => Loss::ZeroOne,
        LossChoice::Ramp => Loss::Ramp { gamma: given.gamma },
        LossChoice::Hinge => Loss::Hinge,
        LossChoice::CrossEntropy => Loss::CrossEntropy,
    };
    (settings.gamma, settings.delta) = (given.gamma, given.delta);
    (settings.rows, settings.seed) = (given.reading.rows(), given.reading.seed);
    (settings.effort, settings.side, settings.shard) = (given.effort, given.side, given.shard);
    settings.classes.clone_from(&given.labelling.classes);
    settings.keep_witnesses = given.witnesses.is_some() || balls.distribution.is_some();
    settings.risk_limit = given.gate.require_risk_below;
    settings
}
