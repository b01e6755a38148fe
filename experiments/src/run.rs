//! Trains and measures every run of a study, several at a time.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use riskbound::data::Labels;
use riskbound::train::{Device, Recipe, Training};
use riskbound::{Error, Model, Result};

use crate::data::{Data, Sets, choose};
use crate::measure::Subject;
use crate::numbers::Number;
use crate::store::{Store, Timed, key};
use crate::study::{Origin, Run, Study};
use crate::{refuse, say, within};

/// Another version may fill in a recipe differently, and would refuse this one's checkpoint.
const CHECKPOINT: &str = concat!("checkpoint-", env!("CARGO_PKG_VERSION"), ".onnx");

pub struct Machine {
    pub jobs: usize,
    /// The threads of each job.
    pub threads: usize,
    pub device: Device,
}

/// What one run gave.
#[derive(Default)]
pub struct Outcome {
    pub numbers: Vec<Number>,
    /// Why its training stopped, if it did. It then has no numbers.
    pub stopped: Option<String>,
    /// The key and the seconds of each piece of work, whether it was done now or before.
    pub work: Vec<(String, f64)>,
    fresh: f64,
}

impl Outcome {
    fn count<T>(&mut self, key: String, done: Timed<T>) -> T {
        self.fresh += if done.fresh { done.seconds } else { 0.0 };
        self.work.push((key, done.seconds));
        done.value
    }
}

/// One run at work.
struct Job<'a> {
    run: &'a Run,
    data: &'a Data,
    store: &'a Store,
    device: Device,
    outcome: Outcome,
}

impl Job<'_> {
    /// What decides the rows that this run takes of some data, with the domain.
    fn rows_of(&self, identity: &serde_json::Value, count: Option<usize>) -> serde_json::Value {
        serde_json::json!((identity, &self.run.classes, count, &self.data.domain))
    }

    /// The model's file and its learned budgets.
    fn train(&mut self, recipe: &Recipe) -> Result<(PathBuf, Option<Vec<f64>>)> {
        let Some(all) = &self.data.train else { return refuse("the data has no `train` file") };
        let key = key(&(recipe, self.rows_of(&self.data.identities[0], self.run.n)));
        let [path, checkpoint] = ["onnx", CHECKPOINT].map(|end| self.store.path(&key, end));
        let train = || {
            let rows = choose(all, self.run.classes.as_deref(), self.run.n)?;
            // A small sample may miss a class that the test rows have.
            let chosen = self.run.classes.as_ref().map(|names| names.iter().collect::<Labels>());
            let classes = chosen.as_ref().or(all.labels()).map(Labels::distinct);
            let recipe =
                Recipe { domain: Some(self.data.domain.clone()), classes, ..recipe.clone() };
            let training = Training::new(&rows, recipe)?.on(self.device);
            let trained = training.with_checkpoint(&checkpoint).run()?;
            trained.write_onnx(&path).map(|()| trained.budgets)
        };
        let done = self.store.remember(&key, || path.exists(), train)?;
        // There is none after an SVM, or after an earlier study.
        let _ = std::fs::remove_file(checkpoint);
        Ok((path, self.outcome.count(key, done)))
    }

    fn finish(mut self) -> Result<Outcome> {
        let (run, data) = (self.run, self.data);
        let (path, budgets) = match &run.origin {
            Origin::File(path) => (path.clone(), None),
            Origin::Trained(recipe) => match self.train(recipe) {
                Err(Error::Stopped(cause)) => {
                    // What follows is advice for the command line, and a path of this machine.
                    let cause = cause.split(';').next().unwrap_or_default().to_owned();
                    return Ok(Outcome { stopped: Some(cause), ..self.outcome });
                }
                trained => trained?,
            },
        };
        let model = Model::load(&path)?;
        let weights: Vec<_> = model.sources().iter().map(|file| &file.sha256).collect();
        let [train, test] = &data.identities;
        let rows =
            (self.rows_of(test, None), data.train.as_ref().map(|_| self.rows_of(train, run.n)));
        let (budgets, device) = (budgets.as_deref(), self.device);
        let subject = Subject { run, data, model: &model, path: &path, budgets, device };
        for (name, measure) in &run.measures {
            let key = key(&(env!("CARGO_PKG_VERSION"), &weights, &rows, measure));
            let done = self.store.remember(&key, || true, || measure.take(&subject));
            let numbers = self.outcome.count(key, within(done, format_args!("measure {name}"))?);
            self.outcome.numbers.extend(numbers.into_iter().map(|number| {
                let own = run.labels.clone().into_iter().chain([("measure".into(), name.clone())]);
                Number { labels: own.chain(number.labels).collect(), ..number }
            }));
        }
        Ok(self.outcome)
    }
}

impl Machine {
    /// The outcome of each run, in the study's order. After a failure no further run starts.
    pub fn run(&self, study: &Study, data: &Sets, store: &Store) -> Result<Vec<Outcome>> {
        let (next, total, finished) =
            (AtomicUsize::new(0), study.runs.len(), Mutex::new(Vec::new()));
        let work = || loop {
            let place = next.fetch_add(1, Ordering::Relaxed);
            let Some(run) = study.runs.get(place) else { break };
            let (data, outcome) = (&data[&run.data], Outcome::default());
            let outcome =
                within(Job { run, data, store, device: self.device, outcome }.finish(), run);
            let mut finished = finished.lock().expect("no job panics while it holds the list");
            let count = finished.len() + 1;
            match &outcome {
                Ok(Outcome { stopped: Some(cause), .. }) => {
                    say(format_args!("[{count}/{total}] {run}: {cause}"))
                }
                Ok(Outcome { fresh: 0.0, .. }) => {
                    say(format_args!("[{count}/{total}] {run}: reused"))
                }
                Ok(Outcome { fresh, .. }) => {
                    say(format_args!("[{count}/{total}] {run}: {fresh:.1} s"))
                }
                Err(_) => next.store(total, Ordering::Relaxed),
            }
            finished.push((place, outcome));
        };
        let pool = |_| rayon::ThreadPoolBuilder::new().num_threads(self.threads).build();
        let pools = (0..self.jobs).map(pool).collect::<Result<Vec<_>, _>>();
        let pools =
            pools.map_err(|cause| Error::Internal(format!("cannot start threads: {cause}")))?;
        std::thread::scope(|scope| {
            for pool in &pools {
                scope.spawn(|| pool.install(work));
            }
        });
        let mut finished = finished.into_inner().expect("all jobs have ended");
        finished.sort_by_key(|run| run.0);
        finished.into_iter().map(|run| run.1).collect()
    }
}
