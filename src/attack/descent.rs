//! One descent on one class's margin.
//!
//! Each step moves part of the way to the minimiser of the averaged gradient over the ball and the
//! domain (a Frank–Wolfe step). Every iterate is then feasible with no projection, the same loop
//! serves every norm and domain, and the first step solves a linear model exactly.

use rand::{Rng, RngExt};

use super::referee::Target;
use crate::kernel::vectorised;
use crate::margin::Score;
use crate::model::{Evaluator, Model};

/// The weight of the earlier gradients.
const MEMORY: f64 = 0.3;

/// What a step that did not help does to the stride.
const STRIDE_DECAY: f64 = 0.6;

/// What every step does to the blur, so that a run ends on the true gradient.
const BLUR_DECAY: f32 = 0.7;

/// A step from the example, and the score there in `f32`.
#[derive(Clone, Debug)]
pub(crate) struct Proposal {
    pub step: Vec<f64>,
    pub score: f64,
}

/// The state of one descent, which can be paused and taken up again.
pub(super) struct Run {
    /// The class to push up, or `None` for whatever lowers the score.
    pub class: Option<usize>,
    step: Vec<f64>,
    momentum: Vec<f64>,
    /// The share of the way to the next vertex that a step covers.
    stride: f64,
    blur: f32,
    /// The lowest value of this run's own objective, and the last.
    pub lowest: f64,
    last: f64,
}

impl Run {
    pub fn new(class: Option<usize>, step: Vec<f64>, stride: f64, blur: f32) -> Self {
        let momentum = vec![0.0; step.len()];
        Self { class, step, momentum, stride, blur, lowest: f64::INFINITY, last: f64::INFINITY }
    }
}

pub(super) struct Descender<'a> {
    evaluator: Evaluator<'a>,
    /// The gaps v_label − v_class at the last point, with +∞ for the label.
    pub gaps: Vec<f64>,
    weights: Vec<f32>,
    vertex: Vec<f64>,
    /// Whether the last point evaluated was the example itself.
    at_centre: bool,
}

impl<'a> Descender<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            evaluator: model.evaluator(),
            gaps: vec![0.0; model.classes()],
            weights: vec![0.0; model.classes()],
            vertex: vec![0.0; model.features()],
            at_centre: false,
        }
    }

    /// Evaluates the example itself, and returns its score.
    pub fn visit(&mut self, target: &Target) -> f64 {
        let score = self.evaluate(target, target.near.centre(), 0.0);
        self.evaluator.drop_anchor();
        self.at_centre = true;
        score
    }

    /// The score at `x + scale · step`. It is +∞ where the model's output is not finite.
    pub fn evaluate(&mut self, target: &Target, step: &[f64], scale: f64) -> f64 {
        self.at_centre = false;
        let input = self.evaluator.input().iter_mut().zip(target.near.centre().iter().zip(step));
        vectorised(
            #[inline(always)]
            || input.for_each(|(input, (x, step))| *input = (x + scale * step) as f32),
        );
        let logits = self.evaluator.forward();
        for (class, (gap, &logit)) in self.gaps.iter_mut().zip(logits).enumerate() {
            let value = f64::from(logits[target.label]) - f64::from(logit);
            *gap = if class != target.label && value.is_finite() { value } else { f64::INFINITY };
        }
        let margin = self.gaps.iter().copied().fold(f64::INFINITY, f64::min);
        match target.score {
            Score::SoftMargin if margin.is_finite() => {
                margin - self.gaps.iter().map(|gap| (margin - gap).exp()).sum::<f64>().ln()
            }
            _ => margin,
        }
    }

    /// Makes the first step of a run that starts at the example, reusing the forward pass there.
    pub fn leave_centre(&mut self, target: &Target, run: &mut Run, radius: f64) {
        let score = if self.at_centre {
            self.gaps.iter().copied().fold(f64::INFINITY, f64::min)
        } else {
            self.visit(target)
        };
        self.advance(target, run, radius, score, 1.0);
    }

    /// Evaluates the run's point, keeps it if it is the best so far, and moves on unless the
    /// score is below `goal`.
    pub fn iterate(
        &mut self,
        target: &Target,
        run: &mut Run,
        radius: f64,
        goal: f64,
        best: &mut Proposal,
    ) {
        let score = self.evaluate(target, &run.step, 1.0);
        if score < best.score {
            best.score = score;
            best.step.clone_from(&run.step);
        }
        let objective = run.class.map_or(score, |class| self.gaps[class]);
        if objective >= run.last {
            run.stride *= STRIDE_DECAY;
        }
        (run.lowest, run.last) = (run.lowest.min(objective), objective);
        if score >= goal {
            self.advance(target, run, radius, score, run.stride);
            run.blur *= BLUR_DECAY;
        }
    }

    fn advance(&mut self, target: &Target, run: &mut Run, radius: f64, score: f64, stride: f64) {
        let rival = (0..self.gaps.len()).min_by(|&a, &b| self.gaps[a].total_cmp(&self.gaps[b]));
        for (class, weight) in self.weights.iter_mut().enumerate() {
            *weight = match (run.class, target.score) {
                (None, Score::SoftMargin) => -(score - self.gaps[class]).exp() as f32,
                (chosen, _) => -f32::from(chosen.or(rival) == Some(class)),
            };
        }
        self.weights[target.label] = -self.weights.iter().sum::<f32>();
        let gradient = self.evaluator.blurred_gradient(&self.weights, run.blur);
        vectorised(
            #[inline(always)]
            || {
                for (momentum, &slope) in run.momentum.iter_mut().zip(gradient) {
                    *momentum =
                        MEMORY * *momentum + if slope.is_finite() { slope.into() } else { 0.0 };
                }
            },
        );
        target.near.steepest(&run.momentum, radius, &mut self.vertex);
        vectorised(
            #[inline(always)]
            || {
                run.step
                    .iter_mut()
                    .zip(&self.vertex)
                    .for_each(|(step, v)| *step += stride * (v - *step))
            },
        );
    }
}

/// A random step to the edge of the ball.
pub(super) fn random_step(target: &Target, radius: f64, rng: &mut impl Rng) -> Vec<f64> {
    let mut noise = vec![0u8; target.near.centre().len()];
    rng.fill(&mut noise[..]);
    let direction: Vec<f64> = noise.into_iter().map(|byte| f64::from(byte) - 127.5).collect();
    let mut step = vec![0.0; direction.len()];
    target.near.steepest(&direction, radius, &mut step);
    step
}
