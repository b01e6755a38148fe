//! Samples from a population whose risks are known, for a model that was chosen on the sample.
//!
//! X is nine points of the unit disc, so true risks come from enumeration and linear programs. The
//! bounds hold on any part of the disc. A sample is its counts, which lets n reach 10¹².

use std::f64::consts::TAU;
use std::sync::OnceLock;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::select;
use riskbound::bounds::{Bound, Class, Empirical, Grid, Reading, Svm};
use riskbound::model::Activation;
use riskbound::numerics::dual::Ball;
use riskbound::numerics::lambda::LABEL_COST;
use riskbound::{Loss, Norm, Result, Upper};

use super::finite::{Measure, Point, Space};
use super::net::{Layer, Net};
use super::sampling::{counts, frequencies, populations, rng, seeds};
use crate::oracles::{enumeration, losses, programs};
use crate::{Trial, Variant};

/// The δ of the generalization bounds.
pub const DELTA: f64 = 0.05;

/// A planted variant of every bound that [`Study::test`] is given.
pub const FAST_RATE: Variant = Variant::new("fast-rate", "the deviations fall as 1/n, not as 1/√n");

/// A planted variant of every bound with an adversary.
pub const NO_ADVERSARY: Variant = Variant::new("no-adversary", "the bound is computed for ε = 0");

const SIZES: [(u64, &str); 4] = [
    (100, "n = 1e02"),
    (1_000_000, "n = 1e06"),
    (1_000_000_000, "n = 1e09"),
    (1_000_000_000_000, "n = 1e12"),
];

const READINGS: [Reading; 2] = [Reading::AsPrinted, Reading::Guarantee];

const DIRECTIONS: usize = 8;

/// One of riskbound's bounds for any class.
pub type Formula = fn(&Class, &Empirical) -> Bound;

/// A kind of model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// SVMs with ‖w‖ = 1, under the hinge loss.
    Svm,
    /// Networks with two hidden units, under the ramp loss with γ = 1.
    Network,
}

/// A population, a threat and the size of a sample.
#[derive(Clone, Debug)]
pub struct Study {
    /// The models.
    pub family: Family,
    /// Whether the class is riskbound's guarantee, and not the paper's with its norms fixed.
    pub on_grid: bool,
    /// The population.
    pub population: Measure,
    /// The size of the sample.
    pub n: u64,
    /// The ℓ2 radius of the attack set.
    pub eps: f64,
    /// The seed of the sample.
    pub seed: u64,
}

/// Eight rotations of one model. They share their norms, and so their class.
#[derive(Debug)]
pub struct Models {
    /// Each model, with its loss on Z.
    pub members: Vec<(Net, Space)>,
    /// The class with the paper's constants, and riskbound's guarantee.
    classes: [Class; 2],
}

/// A sample, and the model that fits it best beyond its merit.
#[derive(Debug)]
pub struct Outcome {
    /// P_n.
    pub sample: Measure,
    /// The model.
    pub net: &'static Net,
    /// Its loss.
    pub space: &'static Space,
}

/// Studies of these families.
pub fn of(families: &'static [Family]) -> impl Strategy<Value = Study> {
    let (sizes, radii) = (SIZES.map(|size| size.0).to_vec(), &[0.0, 0.05, 0.3, 0.5, 0.75][..]);
    let parts = (select(families), any::<bool>(), populations(9), select(sizes), select(radii));
    (parts, seeds()).prop_map(|((family, on_grid, population, n, eps), seed)| Study {
        family,
        on_grid,
        population,
        n,
        eps,
        seed,
    })
}

/// Studies of both families.
pub fn cases() -> impl Strategy<Value = Study> {
    of(&[Family::Svm, Family::Network])
}

/// An as-printed class whose norms were fixed before the data, so that Λ_ε covers all its members.
pub fn fixed_beforehand(class: Class) -> Class {
    Class { reading: Reading::Guarantee, largest_lambda: class.lipschitz, ..class }
}

impl Models {
    fn new(family: Family) -> Result<Self> {
        let member = |turn: usize| {
            let (sin, cos) = (TAU * turn as f64 / DIRECTIONS as f64).sin_cos();
            let layers = [[[cos, sin], [-sin, cos]], [[1.0, -0.5], [-0.5, 1.0]]];
            let layers = layers.map(|rows| Layer::linear(rows.map(Vec::from).into())).into();
            let (net, loss) = match family {
                Family::Svm => (Net::svm([cos, sin], 0.0), Loss::Hinge),
                Family::Network => {
                    (Net { layers, activation: Activation::Relu }, Loss::Ramp { gamma: 1.0 })
                }
            };
            let point = |x: [f64; 2]| Point {
                x,
                loss: [0, 1].map(|class| losses::of_logits(loss, &net.logits(&x), class, 0.0)),
            };
            let grid = [-0.7, 0.0, 0.7].into_iter().cartesian_product([-0.5, 0.0, 0.5]);
            let space = Space { points: grid.map(|x| point(x.into())).collect(), norm: Norm::L2 };
            (net, space)
        };
        let members = (0..DIRECTIONS).map(member).collect_vec();
        let chain = (family == Family::Network).then(|| members[0].0.chain()).transpose()?;
        let classes = READINGS.map(|reading| {
            let mut grid = Grid::new(reading, DELTA);
            fixed_beforehand(match &chain {
                Some(chain) => chain.class(1.0, grid.fix(1.0), 0.0, grid),
                None => Svm { weights: vec![1.0, 0.0], bias: 0.0 }.class(1.0, 0.0, grid),
            })
        });
        Ok(Self { members, classes })
    }
}

impl Study {
    /// The models of this study's family.
    pub fn models(&self) -> &'static Models {
        static BUILT: [OnceLock<Models>; 2] = [const { OnceLock::new() }; 2];
        let (known, family) = (&BUILT[self.family as usize], self.family);
        // Norms run on the thread pool, which could take up another case while it held the lock.
        known.get().unwrap_or_else(|| {
            let models = Models::new(family).expect("the models are well formed");
            known.get_or_init(|| models)
        })
    }

    /// Their class.
    pub fn class(&self) -> Class {
        self.models().classes[usize::from(self.on_grid)]
    }

    /// A grid for the same reading as [`class`](Self::class).
    pub fn grid(&self) -> Grid {
        Grid::new(READINGS[usize::from(self.on_grid)], DELTA)
    }

    /// Tu et al.'s ball.
    pub fn ball(&self) -> Ball {
        Ball { radius: self.eps, order: 1.0, label_cost: LABEL_COST }
    }

    /// Draws the sample, and chooses the model whose adversarial risk it understates most.
    pub fn draw(&self) -> Outcome {
        let sample = frequencies(&counts(&self.population, self.n, &mut rng(self.seed)));
        let gap = |space: &Space| {
            let risk = |measure| enumeration::pointwise(space, measure, self.eps);
            risk(&self.population) - risk(&sample)
        };
        let scored = self.models().members.iter().map(|member| (gap(&member.1), member));
        let (_, (net, space)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are eight");
        Outcome { sample, net, space }
    }

    /// The true adversarial risk of the chosen model.
    pub fn risk(&self, outcome: &Outcome) -> f64 {
        enumeration::pointwise(outcome.space, &self.population, self.eps)
    }

    /// The exact empirical terms of the chosen model.
    pub fn empirical(&self, outcome: &Outcome, trial: &Trial) -> Result<Empirical> {
        let (Outcome { sample, space, .. }, eps) =
            (outcome, trial.pick(self.eps, NO_ADVERSARY, 0.0));
        let loss = enumeration::mean_loss(space, sample);
        let worst = programs::worst_risk(space, sample, Ball { radius: eps, ..self.ball() })?;
        Ok(Empirical {
            eps,
            loss: Upper(loss),
            lambda_plus: Upper(enumeration::lambda_plus(space, sample)),
            dual_minimum: Upper((worst - loss).max(0.0)),
            adversarial: Upper(enumeration::pointwise(space, sample, eps)),
        })
    }

    /// The value of `bound` for this study's n, whose name becomes the trial's setting.
    pub fn evaluate(&self, bound: &Bound, trial: &mut Trial) -> f64 {
        trial.within(SIZES.iter().find(|size| size.0 == self.n).map_or("", |size| size.1));
        // Deviations at the largest n are near the usual tolerance.
        trial.tolerate(1e-10);
        let n = self.n as f64;
        bound.at(trial.pick(n, FAST_RATE, n * n)).value()
    }

    /// Claims that `bound` is at least `truth` with probability 1 − δ.
    pub fn test(&self, trial: &mut Trial, claim: &'static str, truth: f64, bound: &Bound) {
        let value = self.evaluate(bound, trial);
        trial.probably(claim, DELTA, [truth, value], self.ceiling().min(bound.maximum.value()));
    }

    /// The largest loss that every model reaches on Z. A bound is vacuous from there on, which is
    /// sooner than from the class's M.
    pub fn ceiling(&self) -> f64 {
        self.models().members.iter().map(|member| member.1.maximum()).fold(f64::MAX, f64::min)
    }

    /// Tests one of riskbound's bounds on the adversarial risk.
    pub fn test_risk(&self, trial: &mut Trial, bounds: &[(&'static str, Formula)]) -> Result<()> {
        let outcome = self.draw();
        let (risk, sample) = (self.risk(&outcome), self.empirical(&outcome, trial)?);
        for (claim, formula) in bounds {
            self.test(trial, claim, risk, &formula(&self.class(), &sample));
        }
        Ok(())
    }

    /// This study without an adversary.
    pub fn unattacked(self) -> Self {
        Self { eps: 0.0, ..self }
    }

    /// The awkward features of this case.
    pub fn corners(&self) -> Vec<(&'static str, bool)> {
        vec![("ε = 0", self.eps == 0.0), ("a heavy atom", self.population[0].1 >= 0.5)]
    }
}
