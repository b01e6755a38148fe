//! New networks from a short description, with their first weights.

use std::fmt;
use std::str::FromStr;

use ndarray::{Array1, ArrayD, Axis};
use rand::RngExt;
use rand::distr::Open01;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::examples::{Examples, Purpose, generator};
use super::method::Method;
use super::recipe::Recipe;
use crate::error::{Place, Result, refuse};
use crate::model::network::{Network, Slide, Step, Weights};
use crate::model::{Activation, MAX_UNITS};
use crate::threat::Domain;

/// The most weights and biases of a network in training. Its checkpoint must fit in an ONNX file.
pub const MAX_PARAMETERS: usize = 1 << 26;

/// The most hidden layers in a description.
const MAX_LAYERS: usize = 256;

/// The most channels that an image is taken to have, where they could be first or last.
const COLOURS: usize = 4;

const FOR_IMAGES: &str = "c32k5s2p2,c32k4s2p1,128";
const FOR_TABLES: &str = "128,128";

const ACTIVATIONS: [(&str, Activation); 5] = [
    ("relu", Activation::Relu),
    ("elu", Activation::Elu(1.0)),
    ("leaky-relu", Activation::LeakyRelu(0.01f32 as f64)),
    ("tanh", Activation::Tanh),
    ("sigmoid", Activation::Sigmoid),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hidden {
    Dense(usize),
    Conv(usize, Slide),
    MaxPool(usize),
    AveragePool(usize),
}

/// The hidden layers of a network, as a list with commas. A dense layer to the classes follows them.
///
/// | entry | layer |
/// | --- | --- |
/// | `128` | dense, with 128 units |
/// | `c32k5s2p2` | 32 filters of 5×5, with stride 2 and padding 2. By default `k3s1p0` |
/// | `max2`, `avg2` | pooling over 2×2 |
///
/// `linear` has none. `paper` is the CNN of Staib and Jegelka, and `paper/4` has a quarter of its
/// filters. The activation is ReLU, unless `:elu`, `:leaky-relu`, `:tanh` or `:sigmoid` ends the
/// description.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Architecture {
    text: String,
    layers: Vec<Hidden>,
    activation: Activation,
}

impl Hidden {
    fn parse(text: &str) -> Option<Self> {
        let size = |digits: &str| digits.parse().ok().filter(|size| (1..=MAX_UNITS).contains(size));
        if let Some(side) = text.strip_prefix("max") {
            return size(side).map(Self::MaxPool);
        }
        if let Some(side) = text.strip_prefix("avg") {
            return size(side).map(Self::AveragePool);
        }
        let Some(text) = text.strip_prefix('c') else { return size(text).map(Self::Dense) };
        let (text, padding) = text.split_once('p').unwrap_or((text, "0"));
        let (text, stride) = text.split_once('s').unwrap_or((text, "1"));
        let (filters, side) = text.split_once('k').unwrap_or((text, "3"));
        let padding = padding.parse().ok().filter(|&padding| padding <= MAX_UNITS)?;
        Some(Self::Conv(size(filters)?, Slide::new(size(side)?, size(stride)?, padding)))
    }
}

/// The layers that `paper` or `paper/K` stands for.
fn paper_layers(name: &str) -> Option<String> {
    let divisor: usize = match name.strip_prefix("paper")? {
        "" => 1,
        rest => rest.strip_prefix('/')?.parse().ok()?,
    };
    let filters = 64usize.checked_div(divisor).filter(|filters| filters * divisor == 64)?;
    Some(format!("c{filters}k8s2p3,c{twice}k6s2,c{twice}k5", twice = 2 * filters))
}

impl FromStr for Architecture {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.replace(' ', "").to_lowercase();
        let (list, name) = text.split_once(':').unwrap_or((&text, "relu"));
        let Some(&(_, activation)) = ACTIVATIONS.iter().find(|known| known.0 == name) else {
            refuse!(
                "{name:?} is not one of the activations {:?}; a description looks like \
                 256,128 or c32k5s2p2,max2,128:elu",
                ACTIVATIONS.map(|known| known.0)
            )
        };
        let paper = paper_layers(list);
        let entries = paper.as_deref().unwrap_or(list).split(',').filter(|_| list != "linear");
        let layers = entries.map(|entry| match Hidden::parse(entry) {
            Some(layer) => Ok(layer),
            None => refuse!(
                "{entry:?} is not a layer; give `paper`, `linear`, or a list of entries such as \
                 128 (dense), c32k5s2p2 (filters, kernel, stride, padding), max2 and avg2"
            ),
        });
        let layers = layers.collect::<Result<Vec<_>>>()?;
        if layers.len() > MAX_LAYERS {
            refuse!("a description has at most {MAX_LAYERS} layers");
        }
        Ok(Self { text, layers, activation })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<Architecture> for String {
    fn from(architecture: Architecture) -> Self {
        architecture.text
    }
}

impl TryFrom<String> for Architecture {
    type Error = crate::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// Whether examples of this shape are images with their channels last.
fn has_channels_last(shape: &[usize]) -> bool {
    matches!(*shape, [first, _, last] if first > COLOURS && last <= COLOURS)
}

/// The size of a network's first weights.
#[derive(Clone, Copy)]
enum Start {
    /// Variance 2/fan-in, which keeps the size of the signal.
    He,
    /// Σ|w| is 2 on average, which keeps the width of intervals (Shi et al., 2021).
    Intervals,
    /// Each filter has the ℓ2 norm 1, as in the paper's CNN.
    UnitFilters,
}

struct Builder {
    network: Network,
    random: ChaCha8Rng,
    start: Start,
    parameters: usize,
}

impl Architecture {
    /// The default for examples of this shape. WRM asks for a smooth activation.
    pub(super) fn usual(shape: &[usize], method: &Method) -> Self {
        let is_image = shape.len() == 3 && shape.iter().filter(|&&size| size >= 8).count() >= 2;
        let layers = if is_image { FOR_IMAGES } else { FOR_TABLES };
        let activation = if matches!(method, Method::Wrm { .. }) { ":elu" } else { "" };
        format!("{layers}{activation}").parse().expect("the defaults are valid")
    }

    fn is_paper(&self) -> bool {
        self.text.starts_with("paper")
    }

    /// A network with random weights. Except in the paper's CNN, its first two layers are a shift
    /// and a scale that [`standardise`] sets.
    pub(super) fn build(
        &self,
        shape: &[usize],
        classes: usize,
        method: &Method,
        seed: u64,
    ) -> Result<Network> {
        let start = match method.uses_intervals() {
            true => Start::Intervals,
            false if self.is_paper() => Start::UnitFilters,
            false => Start::He,
        };
        let (mut network, random) = (Network::new(shape), generator(seed, Purpose::Weights));
        if !self.is_paper() {
            let everywhere = |value| ArrayD::from_elem(vec![1; shape.len()], value);
            let shifted = network.push(0, Step::Shift(everywhere(0.0)), shape);
            network.push(shifted, Step::Scale(everywhere(1.0)), shape);
        }
        let mut builder = Builder { network, random, start, parameters: 0 };
        for (place, &layer) in self.layers.iter().enumerate() {
            builder
                .add(layer, self.activation)
                .at(format_args!("layer {} of {self}", place + 1))?;
        }
        if let Start::Intervals = start {
            builder.start = Start::UnitFilters;
        }
        builder.dense(classes).at(format_args!("the last layer of {self}"))?;
        Ok(builder.network)
    }

    /// Sets the first two layers of a network that this built, so that its inputs have mean 0 and
    /// variance about 1. An image has one mean for each channel, and a table one for each feature.
    /// Features share one scale if they share their units, or if the method bounds a Lipschitz
    /// constant, in which the largest scale would count for all.
    pub(super) fn standardise(
        &self,
        network: &mut Network,
        examples: &Examples,
        recipe: &Recipe,
        method: &Method,
    ) {
        if self.is_paper() {
            return;
        }
        let shape = &network.input;
        let axis = if has_channels_last(shape) { 2 } else { 0 };
        let (groups, run) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let mean_of = |term: &dyn Fn(usize, f64) -> f64| {
            let mut sums = Array1::<f64>::zeros(groups);
            for (group, run) in (0..groups).cycle().zip(examples.entries().chunks(run)) {
                sums[group] += run.iter().map(|&value| term(group, value.into())).sum::<f64>();
            }
            sums / (examples.x.len() / groups) as f64
        };
        let means = mean_of(&|_, value| value);
        let mut variances = mean_of(&|group, value| (value - means[group]).powi(2));
        let shared = matches!(recipe.domain, Some(Domain::Box { .. }) | Some(Domain::Ball { .. }))
            || matches!(method, Method::Tu { .. } | Method::Lipschitz { .. });
        if shared || shape.len() > 1 {
            variances = Array1::from_elem(1, variances.sum() / groups as f64);
        } else {
            // A feature that hardly varies in the data still varies under attack.
            variances += recipe.eps.powi(2);
        }
        let along_axis = |values: Array1<f64>| {
            let mut array = values.mapv(|value| value as f32).into_dyn();
            (0..shape.len())
                .filter(|&other| other != axis)
                .for_each(|other| array.insert_axis_inplace(Axis(other)));
            array
        };
        let factors =
            variances.mapv(|variance| if variance > 1e-60 { variance.sqrt().recip() } else { 1.0 });
        let (shift, scale) = (along_axis(-means), along_axis(factors));
        (network.layers[0].step, network.layers[1].step) = (Step::Shift(shift), Step::Scale(scale));
    }
}

impl Builder {
    fn push(&mut self, step: Step, shape: &[usize]) {
        self.network.push(self.network.output(), step, shape);
    }

    fn last_shape(&self) -> Vec<usize> {
        self.network.shape(self.network.output()).into()
    }

    fn add(&mut self, layer: Hidden, activation: Activation) -> Result<()> {
        match layer {
            Hidden::Dense(units) => self.dense(units)?,
            Hidden::Conv(filters, slide) => {
                let (channels, [height, width]) = self.windows(slide)?;
                let weights = self.weights(&[filters, channels, slide.size, slide.size])?;
                let step = Step::Conv { weights, slides: vec![slide; 2], groups: 1 };
                self.push(step, &[filters, height, width]);
            }
            Hidden::MaxPool(side) | Hidden::AveragePool(side) => {
                let slides = vec![Slide::new(side, side, 0); 2];
                let (channels, [height, width]) = self.windows(slides[0])?;
                let step = match layer {
                    Hidden::MaxPool(_) => Step::MaxPool(slides),
                    _ => Step::AveragePool { slides, counts_padding: false },
                };
                self.push(step, &[channels, height, width]);
                return Ok(());
            }
        }
        let shape = self.last_shape();
        if shape.iter().fold(1usize, |units, &size| units.saturating_mul(size)) > MAX_UNITS {
            refuse!("it has the shape {shape:?}, and the limit is {MAX_UNITS} units");
        }
        self.push(Step::Activation(activation), &shape);
        Ok(())
    }

    fn dense(&mut self, units: usize) -> Result<()> {
        self.network.flattened(self.network.output());
        let weights = self.weights(&[units, self.last_shape()[0]])?;
        self.push(Step::Dense(weights), &[units]);
        Ok(())
    }

    /// Makes the last value an image with its channels first. Returns its channels, and the number
    /// of windows along each side.
    fn windows(&mut self, slide: Slide) -> Result<(usize, [usize; 2])> {
        let is_input = self
            .network
            .layers
            .iter()
            .all(|layer| matches!(layer.step, Step::Shift(_) | Step::Scale(_)));
        match self.last_shape()[..] {
            [h, w, c] if is_input && has_channels_last(&[h, w, c]) => {
                self.push(Step::Transpose(vec![2, 0, 1]), &[c, h, w])
            }
            [flat] if is_input && flat.isqrt().pow(2) == flat => {
                self.push(Step::Reshape, &[1, flat.isqrt(), flat.isqrt()])
            }
            _ => {}
        }
        let shape = self.last_shape();
        let &[channels, height, width] = &shape[..] else {
            refuse!("it needs an image, but its input has the shape {shape:?}")
        };
        match [height, width].map(|len| slide.count(len)) {
            [0, _] | [_, 0] => refuse!("its kernel is larger than its input of {height}×{width}"),
            counts => Ok((channels, counts)),
        }
    }

    fn weights(&mut self, shape: &[usize]) -> Result<Weights> {
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        self.parameters = self.parameters.saturating_add(count);
        check_parameters(self.parameters)?;
        let (normal, fan_in) = (Normal::standard(), (count / shape[0]) as f32);
        let mut matrix = ArrayD::from_shape_simple_fn(shape, || {
            normal.inverse_cdf(self.random.sample(Open01)) as f32
        });
        for mut filter in matrix.outer_iter_mut() {
            filter *= match self.start {
                Start::He => (2.0 / fan_in).sqrt(),
                Start::Intervals => std::f32::consts::TAU.sqrt() / fan_in,
                Start::UnitFilters => filter.iter().map(|w| w * w).sum::<f32>().sqrt().recip(),
            };
        }
        Ok(Weights { matrix, bias: Array1::zeros(shape[0]) })
    }
}

pub(super) fn check_parameters(count: usize) -> Result<()> {
    if count > MAX_PARAMETERS {
        refuse!("the network has more than the limit of {MAX_PARAMETERS} parameters");
    }
    Ok(())
}
