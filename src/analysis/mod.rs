//! From a model, data and settings to a report.

mod admission;
mod agreement;
mod bound_entries;
mod budget;
mod conclusion;
mod distance;
mod generalization;
mod identity;
mod merge;
mod pointwise;
mod resume;
mod settings;
mod stages;
mod steepness;
mod wasserstein;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Instant;

use rayon::prelude::*;

pub use agreement::Probes;
pub use distance::{DistanceSettings, WeightedSet, distance};
pub use merge::merge;
pub use settings::{MAX_RADII, Settings};

use crate::attack::Candidates;
use crate::clock::{Clock, Progress};
use crate::data::{Dataset, Sample};
use crate::error::{Result, refuse};
use crate::files::Source;
use crate::margin::Score;
use crate::model::{Model, Norms};
use crate::numerics::loss::MarginLoss;
use crate::profile::{Effort, Keep, Survey, Terms};
use crate::report::{ModelSummary, ProfileSet, Report, Run, Threat};
use crate::threat::{Domain, Norm};
use identity::{feature_digest, sources};
use resume::Earlier;
use stages::Extras;

/// One model on one data set under one threat.
pub struct Analysis<'a> {
    model: &'a Model,
    /// The examples to work on. In a shard they are some of the `whole`.
    sample: Sample<'a>,
    whole: Option<Sample<'a>>,
    training: Option<Sample<'a>>,
    training_sources: Option<Vec<Source>>,
    /// Whether each example also occurs in the training data.
    seen: Vec<bool>,
    domain: Domain,
    settings: Settings,
    candidates: Option<Candidates>,
    earlier: Option<Earlier>,
    started: Option<Instant>,
    norms: OnceLock<Norms>,
    progress: &'a dyn Progress,
}

impl<'a> Analysis<'a> {
    /// Checks the settings, and that the data fits the model and lies in the domain.
    pub fn new(model: &'a Model, data: &'a Dataset, settings: Settings) -> Result<Self> {
        settings.validate()?;
        let domain = settings.domain.clone().unwrap_or_else(|| data.default_domain());
        let rows = settings.rows.choose(data.rows(), settings.seed)?;
        let chosen = Sample::new(data, rows, model, settings.classes.as_deref(), &domain)?;
        let (sample, whole) = match shard_of(&chosen, model, &settings)? {
            Some(shard) => (shard, Some(chosen)),
            None => (chosen, None),
        };
        Ok(Self {
            model,
            seen: vec![false; sample.rows().len()],
            sample,
            whole,
            training: None,
            training_sources: None,
            domain,
            settings,
            candidates: None,
            earlier: None,
            started: None,
            norms: OnceLock::new(),
            progress: &(),
        })
    }

    /// Names the data that the model was trained on. Generalization bounds and λ⁺ then use it, and
    /// examples that occur in it count as undecided in claims about the population.
    pub fn with_training(mut self, data: &'a Dataset) -> Result<Self> {
        if self.model.feature_names().is_none() {
            data.check_columns(self.sample.data())?;
        }
        let rows = (0..data.rows()).collect();
        let training =
            Sample::new(data, rows, self.model, self.settings.classes.as_deref(), &self.domain)?;
        // Two different examples with one fingerprint would only widen the claim.
        let known: HashSet<_> = fingerprints(&training).into_iter().collect();
        self.seen = fingerprints(&self.sample).iter().map(|print| known.contains(print)).collect();
        self.training_sources = Some(sources(&training));
        self.training = Some(shard_of(&training, self.model, &self.settings)?.unwrap_or(training));
        Ok(self)
    }

    /// Adds the points of an outside attack: an NPZ file with `x` and, optionally, `index`.
    pub fn with_candidates(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.candidates = Some(Candidates::load(path.as_ref(), self.model, self.whole())?);
        Ok(self)
    }

    /// Tells `progress` how the work is getting on.
    pub fn with_progress(self, progress: &'a dyn Progress) -> Self {
        Self { progress, ..self }
    }

    /// Counts the budget from this moment, such as before the files were read, and not from the
    /// start of the run.
    pub fn started_at(self, start: Instant) -> Self {
        Self { started: Some(start), ..self }
    }

    /// The pointwise adversarial risk.
    pub fn risk(&self) -> Result<Report> {
        self.run(Extras { wasserstein: false, bounds: false })
    }

    /// The pointwise risk, and the worst-case risk over Wasserstein balls.
    pub fn wasserstein(&self) -> Result<Report> {
        self.run(Extras { wasserstein: true, bounds: false })
    }

    /// The pointwise risk, λ⁺ and the generalization bounds.
    pub fn bound(&self) -> Result<Report> {
        self.run(Extras { wasserstein: false, bounds: true })
    }

    /// All of these.
    pub fn report(&self) -> Result<Report> {
        self.run(Extras { wasserstein: true, bounds: true })
    }

    /// The worst-case risk of any loss that falls with the margin, for each radius and order.
    pub fn wasserstein_with(
        &self,
        loss: &dyn MarginLoss,
    ) -> Result<Vec<crate::report::Wasserstein>> {
        let (norm, balls) = (self.settings.norm, self.settings.balls());
        let mut survey = self.survey(
            &self.sample,
            norm,
            loss.score(),
            Keep::First(0),
            self.clock(self.start(), balls.len()),
        );
        survey.decide(&self.settings.eps, self.candidates.as_ref())?;
        self.measure(&mut survey, loss)?;
        self.explore_balls(&mut survey, loss, &balls)?;
        let profiles = ProfileSet::taken_from(&mut survey, "data");
        Ok(self.conclusion().worst_cases(&profiles, loss, None)?.entries)
    }

    fn start(&self) -> Instant {
        self.started.unwrap_or_else(Instant::now)
    }

    fn norms(&self) -> &Norms {
        self.norms.get_or_init(|| {
            self.progress.begin("norms", 1);
            self.model.norms()
        })
    }

    fn survey<'s>(
        &'s self,
        sample: &'s Sample,
        norm: Norm,
        score: Score,
        keep: Keep,
        clock: Clock<'s>,
    ) -> Survey<'s> {
        let Settings { effort, side, seed, .. } = self.settings;
        let (model, domain) = (self.model, &self.domain);
        Survey::new(Terms {
            model,
            sample,
            norm,
            domain,
            score,
            effort,
            side,
            seed,
            lipschitz: f64::INFINITY,
            work: 0.0,
            keep,
            clock,
        })
    }

    /// Gives a survey the network's global Lipschitz bound, in the survey's norm.
    fn bound_globally(&self, survey: &mut Survey) {
        if !self.model.is_linear() {
            let stretch = survey.terms.norm.euclidean_radius(self.model.features());
            survey.terms.lipschitz =
                crate::rounding::up::mul(self.norms().margin_lipschitz.0, stretch);
        }
    }

    /// Brackets each example's worst loss at each radius.
    fn measure(&self, survey: &mut Survey, loss: &dyn MarginLoss) -> Result<()> {
        if loss.maximum().is_none() {
            self.bound_globally(survey);
        }
        if loss.counts_errors() {
            return Ok(());
        }
        if self.settings.effort == Effort::Thorough && self.settings.budget.is_none() {
            survey.terms.work = Effort::Standard.work(survey.terms.model.graph.pass_cost());
        }
        survey.measure(loss, &self.settings.eps, false)
    }

    /// The chosen rows of all the shards.
    fn whole(&self) -> &Sample<'a> {
        self.whole.as_ref().unwrap_or(&self.sample)
    }

    fn seen_count(&self) -> usize {
        self.seen.iter().filter(|&&seen| seen).count()
    }

    /// A report that says what was run, and nothing yet of the results.
    fn blank_report(&self) -> Report {
        let Settings { norm, label_cost, rows, effort, side, seed, delta, .. } = self.settings;
        let run = Run {
            data: sources(self.whole()),
            training: self.training_sources.clone(),
            candidates: self.candidates.as_ref().map(|candidates| candidates.source.clone()),
            scale: self.sample.data().scale(),
            classes: self.settings.classes.clone(),
            features: Some(feature_digest(self.whole(), 0)),
            rows,
            effort,
            budget: self.settings.budget.map(|budget| budget.as_secs_f64()),
            interrupted: false,
            resumed: self.earlier.as_ref().map(|earlier| earlier.source.clone()),
            shards: None,
            side,
            seed,
            delta,
            seen_in_training: self.training.as_ref().map(|_| self.seen_count()),
        };
        let threat = Threat { norm, domain: self.domain.clone(), label_cost };
        Report {
            n: self.seen.len(),
            run: Some(run),
            threat: Some(threat),
            model: Some(ModelSummary::of(self.model, None)),
            ..Report::default()
        }
    }
}

/// The share of a sample that the settings ask for, if they name a shard.
fn shard_of<'a>(
    all: &Sample<'a>,
    model: &Model,
    settings: &Settings,
) -> Result<Option<Sample<'a>>> {
    let Some(shard) = settings.shard else { return Ok(None) };
    let (data, n, count) = (all.data(), all.rows().len(), shard.count());
    if n < count {
        refuse!("{}: its {n} examples are too few for {count} shards", data.place());
    }
    let rows = shard.of(all.rows()).copied().collect();
    // Every example has already been checked against the domain.
    Sample::new(data, rows, model, settings.classes.as_deref(), &Domain::None).map(Some)
}

fn fingerprints(sample: &Sample) -> Vec<u64> {
    let print = |i| {
        let mut hasher = DefaultHasher::new();
        // Adding zero makes −0 and +0 agree.
        sample.example(i).iter().map(|x| (x + 0.0).to_bits()).collect::<Vec<_>>().hash(&mut hasher);
        hasher.finish()
    };
    (0..sample.rows().len()).into_par_iter().map(print).collect()
}
