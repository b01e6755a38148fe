//! A classifier as layers with float32 weights: the form that is trained, and written as ONNX.
//!
//! A [`Model`](super::Model) is lowered for analysis and no longer knows its layers' geometry.

use ndarray::{Array1, ArrayD};

use super::Activation;

/// How a kernel moves along one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slide {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding at each end.
    pub before: usize,
    pub after: usize,
}

impl Slide {
    pub fn new(size: usize, stride: usize, padding: usize) -> Self {
        Self { size, stride, dilation: 1, before: padding, after: padding }
    }

    /// The length that one window covers.
    pub fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// The number of windows on an axis of this length.
    pub fn count(&self, len: usize) -> usize {
        (self.before + len + self.after).checked_sub(self.span()).map_or(0, |t| t / self.stride + 1)
    }
}

/// Sizes as ONNX and libtorch list them.
pub(crate) fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// One setting of each slide.
pub(crate) fn per_axis(slides: &[Slide], setting: impl Fn(&Slide) -> usize) -> Vec<i64> {
    slides.iter().map(|slide| setting(slide) as i64).collect()
}

/// What a layer learns. The first axis of the matrix or kernel counts its outputs.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    pub matrix: ArrayD<f32>,
    pub bias: Array1<f32>,
}

/// What a layer computes. Images have their channels first.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// Adds fixed values. They have the rank of an example, with size 1 where they repeat.
    Shift(ArrayD<f32>),
    /// Multiplies by fixed values, which repeat likewise.
    Scale(ArrayD<f32>),
    Dense(Weights),
    Conv {
        weights: Weights,
        slides: Vec<Slide>,
        groups: usize,
    },
    /// Over two axes.
    MaxPool(Vec<Slide>),
    /// Over two axes, with equal padding at both ends and no dilation.
    AveragePool {
        slides: Vec<Slide>,
        counts_padding: bool,
    },
    /// The number of zeros before and after each axis.
    Pad(Vec<[usize; 2]>),
    Activation(Activation),
    /// To the layer's shape.
    Reshape,
    Transpose(Vec<usize>),
    /// Adds another value of the same shape.
    Add(usize),
}

impl Step {
    pub fn weights(&self) -> Option<&Weights> {
        match self {
            Self::Dense(weights) | Self::Conv { weights, .. } => Some(weights),
            _ => None,
        }
    }

    pub fn weights_mut(&mut self) -> Option<&mut Weights> {
        match self {
            Self::Dense(weights) | Self::Conv { weights, .. } => Some(weights),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// The value that it reads: 0 is the example, and k + 1 is the result of layer k.
    pub input: usize,
    pub step: Step,
    /// The shape of its result, for one example.
    pub shape: Vec<usize>,
}

/// Layers in an order in which each follows its inputs. The last gives the logits.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub input: Vec<usize>,
    pub layers: Vec<Layer>,
    /// The label of each class, unless labels are class numbers.
    pub class_names: Option<Vec<String>>,
    pub feature_names: Option<Vec<String>>,
}

impl Network {
    pub fn new(input: &[usize]) -> Self {
        Self { input: input.into(), layers: Vec::new(), class_names: None, feature_names: None }
    }

    /// The last value.
    pub fn output(&self) -> usize {
        self.layers.len()
    }

    pub fn shape(&self, value: usize) -> &[usize] {
        value.checked_sub(1).map_or(&self.input, |layer| &self.layers[layer].shape)
    }

    /// Adds a layer, and returns its value.
    pub fn push(&mut self, input: usize, step: Step, shape: &[usize]) -> usize {
        self.layers.push(Layer { input, step, shape: shape.into() });
        self.output()
    }

    /// `value` in another shape.
    pub fn reshaped(&mut self, value: usize, shape: &[usize]) -> usize {
        if self.shape(value) == shape { value } else { self.push(value, Step::Reshape, shape) }
    }

    /// `value` as one row.
    pub fn flattened(&mut self, value: usize) -> usize {
        self.reshaped(value, &[self.shape(value).iter().product()])
    }

    pub fn weights(&self) -> impl Iterator<Item = &Weights> {
        self.layers.iter().filter_map(|layer| layer.step.weights())
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        self.weights().map(|weights| weights.matrix.len() + weights.bias.len()).sum()
    }

    /// Whether layer k is dense, or a convolution whose one window is all of its input.
    #[cfg(feature = "torch")]
    pub fn is_dense(&self, k: usize) -> bool {
        let layer = &self.layers[k];
        layer.step.weights().is_some_and(|weights| {
            weights.matrix.shape()[1..] == *self.shape(layer.input)
                && match &layer.step {
                    Step::Conv { slides, .. } => slides.iter().all(|s| s.before + s.after == 0),
                    _ => true,
                }
        })
    }

    /// Drops the layers that `output` does not depend on.
    pub fn prune_to(&mut self, output: usize) {
        let mut needed = vec![false; self.output() + 1];
        (needed[0], needed[output]) = (true, true);
        for (k, layer) in self.layers.iter().enumerate().rev() {
            needed[layer.input] |= needed[k + 1];
            if let Step::Add(other) = layer.step {
                needed[other] |= needed[k + 1];
            }
        }
        let mut keep = needed[1..].iter();
        self.layers.retain(|_| keep.next() == Some(&true));
        let renumber = |value: &mut usize| *value = needed[..*value].iter().filter(|&&n| n).count();
        for layer in &mut self.layers {
            renumber(&mut layer.input);
            if let Step::Add(other) = &mut layer.step {
                renumber(other);
            }
        }
    }
}
