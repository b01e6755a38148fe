//! The training loop: candidates, epochs and steps.

use std::time::{Duration, Instant};

use rand::RngExt;
use rand::seq::SliceRandom;
use tch::{Kind, Tensor};

use super::adversary::lengths;
use super::net::{Net, entries, flat_gradient};
use super::objective::{Batch, Moment, Objective};
use super::optimiser::descend;
use super::state::{Position, State};
use crate::error::{Result, refuse};
use crate::train::examples::{Purpose, generator};
use crate::train::{Candidate, Epoch, NetworkRecipe, Recipe, Training};

/// The host waits for the device once in this many steps, to see whether training has diverged.
const STEPS_BETWEEN_CHECKS: usize = 64;

/// A mean loss this many times the first step's, or than 1, counts as divergence.
const BLOW_UP: f64 = 1e6;

/// The least time between checkpoints, at the end of an epoch and within one.
const AFTER_EPOCH: Duration = Duration::from_secs(1);
const WITHIN_EPOCH: Duration = Duration::from_secs(if cfg!(test) { 0 } else { 60 });

/// Random starts are windows, at random places, of a list with this many more entries than features.
const NOISE: usize = 1 << 16;

/// Centring needs batches of this size, and its running means follow each by this much.
const CENTRED_BATCH: usize = 16;
const FOLLOWING: f64 = 0.05;

/// An epoch's random choices, on the device. They depend only on the seed and the epoch.
struct Draws {
    batches: Vec<Tensor>,
    /// For each example, the place of its window of `noise`.
    places: Tensor,
    noise: Tensor,
}

pub struct Run<'a> {
    training: &'a Training<'a>,
    recipe: &'a Recipe,
    settings: &'a NetworkRecipe,
    net: &'a Net<'a>,
    objective: Objective<'a>,
    data: Batch,
    validation: Option<Batch>,
    examples: usize,
    /// The steps in an epoch, and the epochs of a candidate.
    steps: usize,
    epochs: usize,
    saved: Option<Instant>,
}

impl<'a> Run<'a> {
    /// A run whose adversary computes in `kind`.
    pub fn new(
        training: &'a Training,
        settings: &'a NetworkRecipe,
        net: &'a Net,
        kind: Kind,
    ) -> Self {
        let (recipe, split) = (&training.origin.recipe, &training.split);
        let examples = split.training.len();
        Self {
            training,
            recipe,
            settings,
            net,
            objective: Objective::new(
                net,
                &settings.method,
                (recipe.norm, recipe.eps),
                &split.domain,
                kind,
            ),
            data: Batch::of(&split.training, net.device),
            validation: split.validation.as_ref().map(|rows| Batch::of(rows, net.device)),
            examples,
            steps: examples.div_ceil(settings.batch),
            epochs: settings.epochs_on(examples),
            saved: None,
        }
    }

    /// Trains every candidate that the checkpoint has not finished.
    pub fn finish(&mut self) -> Result<State> {
        let (net, examples, eps) = (self.net, self.examples, self.recipe.eps);
        let mut state = State::new(net, examples, eps);
        if let Some(path) = self.training.checkpoint.as_ref().filter(|path| path.exists())
            && let Err(cause) = state.restore(path, &self.training.origin)
        {
            refuse!("{}: cannot resume: {cause}; remove it or give --restart", path.display());
        }
        let etas = self.recipe.learner.etas();
        for &eta in etas.iter().skip(state.position.outcome.candidates.len()) {
            if state.position.step >= self.steps * self.epochs {
                let position = Position { outcome: state.position.outcome, ..Position::default() };
                state = State { position, best: state.best, ..State::new(net, examples, eps) };
            }
            for epoch in state.position.step / self.steps..self.epochs {
                let record = self.epoch(&mut state, epoch, eta)?;
                let (Epoch { clean_error, attacked_error, .. }, is_last) =
                    (record, epoch + 1 == self.epochs);
                state.position.outcome.epochs.push(record);
                let candidate =
                    Candidate { eta, clean_error, attacked_error, solutions: Vec::new() };
                if is_last && state.position.outcome.consider(candidate) {
                    state.best = state.settled();
                }
                if is_last || self.saved.is_none_or(|time| time.elapsed() >= AFTER_EPOCH) {
                    self.save(&state)?;
                }
            }
        }
        Ok(state)
    }

    fn draws(&self, epoch: usize) -> Draws {
        let (mut random, device) =
            (generator(self.recipe.seed, Purpose::Epoch(epoch)), self.net.device);
        let mut order: Vec<i64> = (0..self.examples as i64).collect();
        order.shuffle(&mut random);
        let features = self.data.x.size()[1];
        let places: Vec<i64> =
            order.iter().map(|_| random.random_range(0..=NOISE as i64)).collect();
        let noise: Vec<f32> =
            (0..NOISE + features as usize).map(|_| random.random_range(-1.0..1.0)).collect();
        Draws {
            batches: Tensor::from_slice(&order).to(device).tensor_split(self.steps as i64, 0),
            places: Tensor::from_slice(&places).to(device),
            noise: Tensor::from_slice(&noise).to(device).unfold(0, features, 1),
        }
    }

    /// The learning rate of a step, and the part of the radius that it uses.
    fn schedules(&self, step: usize) -> (f64, f64) {
        let total = (self.steps * self.epochs) as f64;
        let risen = ((step + 1) as f64 / (self.settings.ramp * total)).min(1.0);
        let rate = self.settings.learning_rate * self.settings.schedule.factor(step as f64 / total);
        (rate, risen * risen * (3.0 - 2.0 * risen))
    }

    /// Makes the steps that are left of an epoch.
    fn epoch(&mut self, state: &mut State, epoch: usize, eta: Option<f64>) -> Result<Epoch> {
        let (progress, made) = (self.training.progress, state.position.step % self.steps);
        progress.begin(&self.stage(state, epoch, eta), self.steps - made);
        let (mut started, draws) = (Instant::now(), self.draws(epoch));
        let mut unsaved = started;
        for (place, rows) in draws.batches.iter().enumerate().skip(made) {
            self.step(state, &draws, rows, eta.unwrap_or(0.0));
            progress.advance(1);
            let is_last = place + 1 == self.steps;
            if is_last || state.position.step.is_multiple_of(STEPS_BETWEEN_CHECKS) {
                self.check(state, epoch, (place + 1) * self.examples / self.steps)?;
                state.position.seconds += started.elapsed().as_secs_f64();
                if !is_last && unsaved.elapsed() >= WITHIN_EPOCH {
                    self.save(state)?;
                    unsaved = Instant::now();
                }
                started = Instant::now();
            }
        }
        Ok(self.measure(state, epoch, eta))
    }

    fn stage(&self, state: &State, epoch: usize, eta: Option<f64>) -> String {
        let before = state.position.outcome.epochs.last().filter(|_| epoch > 0);
        let loss = before.map_or(String::new(), |before| format!(", loss {:.3}", before.loss));
        let eta = eta.map_or(String::new(), |eta| format!("η {eta}, "));
        format!("{eta}epoch {}/{}{loss}", epoch + 1, self.epochs)
    }

    fn step(&self, state: &mut State, draws: &Draws, rows: &Tensor, eta: f64) {
        let (step, batch) = (state.position.step, self.data.select(rows));
        let (rate, ramp) = self.schedules(step);
        let mut pass = self.net.bind(&state.weights);
        let parts = pass.track();
        let mut follow = |layer: usize, means: &Tensor| {
            if let Some([_, offset]) = &mut self.net.bind(&state.offsets).weights[layer] {
                let _ = offset.lerp_(means, if step == 0 { 1.0 } else { FOLLOWING });
            }
        };
        // Centring would throw away the biases of a network that is fine-tuned.
        let centres =
            self.settings.architecture.is_some() && self.examples / self.steps >= CENTRED_BATCH;
        let mut budgets = state.budgets.index_select(0, rows);
        let moment = Moment {
            ramp,
            eta,
            noise: &|| draws.noise.index_select(0, &draws.places.index_select(0, rows)),
            budgets: &mut budgets,
            centring: if centres { Some(&mut follow) } else { None },
        };
        let (loss, logits) = self.objective.at(&mut pass, &batch, moment);
        descend(
            self.settings,
            (step, rate),
            flat_gradient(&loss, &parts),
            &mut state.weights,
            &mut state.moments,
        );

        let _ = state.budgets.index_copy_(0, rows, &budgets);
        let errors = batch.labels.errors(&logits).sum(Kind::Float);
        state.sums += Tensor::stack(&[loss.detach() * rows.size()[0], errors], 0);
        if step == 0 {
            state.position.first_loss = loss.double_value(&[]);
        }
        state.position.step += 1;
    }

    /// Stops a run that has diverged within the first `seen` examples of an epoch.
    fn check(&self, state: &State, epoch: usize, seen: usize) -> Result<()> {
        let loss = state.sums.double_value(&[0]) / seen as f64;
        if loss <= BLOW_UP * state.position.first_loss.max(1.0) && state.is_finite() {
            return Ok(());
        }
        self.training.write_metrics(&state.position.outcome)?;
        let kept = self.training.checkpoint.as_ref().filter(|path| path.exists());
        let kept = kept.map(|path| format!(". The last good checkpoint is {}", path.display()));
        Err(crate::Error::Stopped(format!(
            "training diverged in epoch {}, with a mean loss of {loss:.3e}; lower --lr or give --clip{}",
            epoch + 1,
            kept.unwrap_or_default()
        )))
    }

    /// Closes an epoch's sums, and runs the model on the validation rows.
    fn measure(&self, state: &mut State, epoch: usize, eta: Option<f64>) -> Epoch {
        let (weights, eps, objective) = (state.settled(), self.recipe.eps, &self.objective);
        let share = |errors: &dyn Fn(&Batch) -> Tensor| {
            self.validation.as_ref().map(|rows| rows.share(self.settings.batch, errors))
        };
        let attacked = |radius| {
            share(&|batch| batch.attacked(&self.net.bind(&weights), &objective.adversary, radius))
        };
        let open = |batch: &Batch| {
            let bounds = objective.bounds(&mut self.net.bind(&weights), batch, eps, None);
            batch.labels.errors(&bounds.expect("the method is certified"))
        };
        let means = entries::<f64>(&(&state.sums / self.examples as f64));
        let _ = state.sums.zero_();
        let (learning_rate, ramp) = self.schedules(state.position.step - 1);
        let mean_budget = |order| {
            lengths(&state.budgets, order).double_value(&[0])
                / (self.examples as f64).powf(1.0 / order.get())
        };
        Epoch {
            eta,
            epoch: epoch + 1,
            loss: means[0],
            error: means[1],
            learning_rate,
            radius: ramp * objective.radius,
            budget: self.settings.method.order().map(mean_budget),
            clean_error: attacked(0.0),
            attacked_error: attacked(eps),
            bound_error: self.settings.method.inflation().and_then(|_| share(&open)),
            seconds: std::mem::take(&mut state.position.seconds),
        }
    }

    fn save(&mut self, state: &State) -> Result<()> {
        if let Some(path) = &self.training.checkpoint {
            state.save(path, self.net, &self.training.origin)?;
        }
        self.saved = Some(Instant::now());
        self.training.write_metrics(&state.position.outcome)
    }
}
