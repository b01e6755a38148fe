//! The methods that train a network, and the settings of their descent.

use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::recipe::{Exponent, Recipe};
use crate::error::{Result, refuse};

/// The inner iterations of every iterative adversary in Staib and Jegelka.
pub const STEPS: usize = 15;

/// By default a run has this many epochs, or as many as make this many steps if that is more.
const EPOCHS: usize = 10;
const FEWEST_STEPS: usize = 2000;

/// The most epochs, inner iterations, and examples in a batch.
const MAX_COUNT: usize = 1_000_000;

/// What a network minimises. The loss is the cross-entropy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Method {
    /// The loss on the examples themselves.
    Erm,
    /// The loss after one steepest step of length ε.
    Fgsm,
    /// The loss after several steepest steps within ε.
    Ifgsm {
        /// Their number.
        steps: usize,
        /// The length of each. By default 2.5ε/steps, and at most ε.
        step_size: Option<f64>,
        /// Whether they start at a random point, which makes this PGD.
        #[serde(default)]
        random_start: bool,
    },
    /// The loss at the point that maximises loss − γ‖x̃ − x‖₂². It does not use ε.
    Wrm {
        /// γ, against the loss of one example.
        gamma: f64,
        /// The number of ascent steps.
        steps: usize,
    },
    /// Algorithm 1 of Staib and Jegelka, with one closed-form step.
    Fdro {
        /// The order p of the Wasserstein ball, above 1.
        order: Exponent,
    },
    /// Algorithm 1 with Frank–Wolfe steps.
    Fwdro {
        /// The order p of the Wasserstein ball, above 1.
        order: Exponent,
        /// The number of steps.
        steps: usize,
    },
    /// Section 6 of Tu, Zhang and Tao: an upper bound on the ramp loss, plus
    /// η·ε_B·max(√2·Πρ_i‖A_i‖_σ, 1). ε_B is the ℓ2 radius of the attack set.
    Tu {
        /// The values of η, of which the validation rows choose one.
        etas: Vec<f64>,
    },
    /// For ℓ∞: the loss at the worst logits that interval propagation allows.
    Ibp {
        /// The radius in training, as a multiple of ε.
        inflation: f64,
    },
    /// For ℓ∞: the loss at a mixture of those logits and the logits under PGD, as in MTL-IBP.
    MtlIbp {
        /// The radius in training, as a multiple of ε.
        inflation: f64,
        /// The share of the interval bound, from 0 to 1.
        mix: f64,
        /// The number of PGD steps.
        steps: usize,
    },
    /// For ℓ2: the loss at the worst logits that a Lipschitz bound allows.
    Lipschitz {
        /// The radius in training, as a multiple of ε.
        inflation: f64,
    },
}

impl Method {
    /// The radius in training as a multiple of ε, if the method trains on a bound.
    pub(super) fn inflation(&self) -> Option<f64> {
        match *self {
            Self::Ibp { inflation }
            | Self::MtlIbp { inflation, .. }
            | Self::Lipschitz { inflation } => Some(inflation),
            _ => None,
        }
    }

    pub(super) fn uses_intervals(&self) -> bool {
        matches!(self, Self::Ibp { .. } | Self::MtlIbp { .. })
    }

    /// The order p, if the method learns a budget for each example.
    pub fn order(&self) -> Option<Exponent> {
        match *self {
            Self::Fdro { order } | Self::Fwdro { order, .. } => Some(order),
            _ => None,
        }
    }

    /// The number of gradients that the adversary takes, where that can be chosen.
    pub(super) fn steps(&self) -> Option<usize> {
        match *self {
            Self::Ifgsm { steps, .. }
            | Self::Wrm { steps, .. }
            | Self::Fwdro { steps, .. }
            | Self::MtlIbp { steps, .. } => Some(steps),
            _ => None,
        }
    }
}

/// The rule that turns gradients into steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Optimiser {
    /// Adam, with the decays 0.9 and 0.999.
    Adam,
    /// Stochastic gradient descent.
    Sgd {
        /// The part of the velocity that is kept.
        #[serde(default)]
        momentum: f64,
    },
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// It stays
    Constant,
    /// It falls to zero along half a cosine
    Cosine,
    /// It is divided by 10 after 70% of the steps, and again after 90%
    Step,
}

impl Schedule {
    /// The factor on the learning rate when this part of the run is done.
    pub fn factor(self, done: f64) -> f64 {
        match self {
            Self::Cosine => (1.0 + libm::cos(std::f64::consts::PI * done)) / 2.0,
            Self::Step if done >= 0.9 => 0.01,
            Self::Step if done >= 0.7 => 0.1,
            _ => 1.0,
        }
    }
}

/// The numbers in which the adversary's gradients are computed. Weights always train in float32.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// bfloat16 for an adversary of several steps, if the CPU has it and it resolves ε
    Auto,
    /// float32
    Float32,
    /// bfloat16
    Bfloat16,
}

/// How a network is trained. In a stored recipe, settings that are left out are the method's defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct NetworkRecipe {
    /// The objective.
    pub method: Method,
    /// The layers of a new network. By default a small CNN for images, and a small MLP otherwise.
    pub architecture: Option<Architecture>,
    /// The passes over the data. By default 10, or enough for 2,000 steps if that is more.
    pub epochs: Option<usize>,
    /// The most examples in a step. An epoch's batches differ in size by at most one.
    pub batch: usize,
    /// The rule for steps.
    pub optimiser: Optimiser,
    /// The learning rate at the start.
    pub learning_rate: f64,
    /// How it changes.
    pub schedule: Schedule,
    /// Each step also shrinks the weights by this times the learning rate.
    pub weight_decay: f64,
    /// The largest ℓ2 norm of a gradient.
    pub clip: Option<f64>,
    /// The part of the run over which the radius rises from zero.
    pub ramp: f64,
    /// The adversary's numbers.
    pub precision: Precision,
}

impl Serialize for NetworkRecipe {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// The defaults depend on the method, which serde's own defaults cannot express.
impl<'de> Deserialize<'de> for NetworkRecipe {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = serde_json::Map::deserialize(deserializer)?;
        let read = || {
            let method = given.get("method").ok_or(serde::de::Error::missing_field("method"));
            let defaults = Self::new(method.and_then(Method::deserialize)?);
            let mut all: serde_json::Map<_, _> =
                serde_json::from_value(serde_json::json!(defaults))?;
            all.extend(given.clone());
            Self::deserialize(serde_json::Value::Object(all))
        };
        read().map_err(serde::de::Error::custom)
    }
}

impl NetworkRecipe {
    /// A method with the default settings.
    pub fn new(method: Method) -> Self {
        let certified = method.inflation().is_some();
        Self {
            method,
            architecture: None,
            epochs: None,
            batch: 128,
            optimiser: Optimiser::Adam,
            learning_rate: if certified { 0.003 } else { 0.001 },
            schedule: Schedule::Cosine,
            weight_decay: 0.0,
            clip: certified.then_some(10.0),
            ramp: if certified { 0.3 } else { 0.0 },
            precision: Precision::Auto,
        }
    }

    /// The number of epochs on this many examples.
    pub(super) fn epochs_on(&self, examples: usize) -> usize {
        self.epochs.unwrap_or(EPOCHS.max(FEWEST_STEPS.div_ceil(examples.div_ceil(self.batch))))
    }

    pub(super) fn validate(&self, recipe: &Recipe) -> Result<()> {
        let counts =
            [("epochs", self.epochs), ("batch", Some(self.batch)), ("steps", self.method.steps())];
        for (name, count) in counts {
            if let Some(count) = count.filter(|count| !(1..=MAX_COUNT).contains(count)) {
                refuse!("{name} must be from 1 to {MAX_COUNT}, not {count}");
            }
        }
        let mut positive = vec![
            ("the learning rate", Some(self.learning_rate)),
            ("the clip", self.clip),
            ("the inflation", self.method.inflation()),
        ];
        let mut shares = vec![("the ramp", self.ramp), ("the weight decay", self.weight_decay)];
        match self.method {
            Method::Ifgsm { step_size, .. } => positive.push(("the step size", step_size)),
            Method::Wrm { gamma, .. } => positive.push(("γ", Some(gamma))),
            Method::MtlIbp { mix, .. } => shares.push(("the mix", mix)),
            _ => {}
        }
        if let Optimiser::Sgd { momentum } = self.optimiser {
            shares.push(("the momentum", momentum));
        }
        for (name, value) in positive {
            if let Some(value) = value.filter(|value| !(1e-30..=1e30).contains(value)) {
                refuse!("{name} must be from 1e-30 to 1e30, not {value}");
            }
        }
        if let Some((name, value)) = shares.iter().find(|(_, value)| !(0.0..=1.0).contains(value)) {
            refuse!("{name} must be from 0 to 1, not {value}");
        }
        match (&self.method, recipe.norm) {
            (method, _) if method.order().is_some_and(|order| order.get() == 1.0) => {
                refuse!(
                    "the order must be above 1, since at 1 one example takes its batch's budget"
                )
            }
            (method, norm) if method.uses_intervals() && norm != Exponent::INFINITY => {
                refuse!("interval training is for the norm inf, not {norm}; for 2, use lipschitz")
            }
            (Method::Lipschitz { .. }, norm) if norm != Exponent::TWO => {
                refuse!("Lipschitz training is for the norm 2, not {norm}; for inf, use ibp")
            }
            _ => Ok(()),
        }
    }
}
