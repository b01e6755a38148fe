//! A network on a device. All its weights are one flat vector, and its layers hold views of that.

use ndarray::{ArrayD, ArrayViewD};
use tch::{Device, Kind, Tensor};

use super::adjoint::Adjoint;
use crate::model::Activation;
use crate::model::network::{Network, Slide, Step, per_axis, signed};

/// The axes of a matrix or kernel in the order in which they are stored: input channels last, which
/// libtorch's convolutions are fastest with.
fn stored_order(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

pub fn tensor(array: ArrayViewD<f32>, device: Device) -> Tensor {
    let entries = array.as_standard_layout();
    let entries = Tensor::from_slice(entries.as_slice().expect("the layout is standard"));
    entries.view(&signed(array.shape())[..]).to(device)
}

/// A tensor's entries in row-major order.
pub fn entries<T: tch::kind::Element + Copy>(tensor: &Tensor) -> Vec<T> {
    let mut entries = vec![T::ZERO; tensor.numel()];
    tensor.copy_data(&mut entries, tensor.numel());
    entries
}

/// The shape of a batch of examples.
fn batched(shape: &[usize]) -> Vec<i64> {
    [vec![-1], signed(shape)].concat()
}

/// The parts of a network that training does not change.
pub struct Net<'a> {
    pub network: &'a Network,
    pub device: Device,
    /// For each layer, the values of a shift or a scale.
    constants: Vec<Option<Tensor>>,
}

impl<'a> Net<'a> {
    pub fn new(network: &'a Network, device: Device) -> Self {
        let constants = network.layers.iter().map(|layer| match &layer.step {
            Step::Shift(values) | Step::Scale(values) => Some(tensor(values.view(), device)),
            _ => None,
        });
        Self { network, device, constants: constants.collect() }
    }

    /// The network's own weights, as a flat vector.
    pub fn weights(&self) -> Tensor {
        let flat = Tensor::zeros(self.network.parameters() as i64, (Kind::Float, self.device));
        for ([matrix, bias], own) in
            self.bind(&flat).weights.iter_mut().flatten().zip(self.network.weights())
        {
            matrix.copy_(&tensor(own.matrix.view(), self.device));
            bias.copy_(&tensor(own.bias.view().into_dyn(), self.device));
        }
        flat
    }

    /// The network with these weights.
    pub fn with_weights(&self, flat: &Tensor) -> Network {
        let mut network = self.network.clone();
        let owned = network.layers.iter_mut().filter_map(|layer| layer.step.weights_mut());
        for (own, [matrix, bias]) in owned.zip(self.bind(flat).weights.iter().flatten()) {
            own.matrix =
                ArrayD::from_shape_vec(own.matrix.shape(), entries(matrix)).expect("its own shape");
            own.bias = entries(bias).into();
        }
        network
    }

    /// The layers over these weights, which they share and do not copy.
    pub fn bind(&self, flat: &Tensor) -> Pass<'_> {
        let mut taken = 0;
        let mut take = |count: usize| {
            taken += count;
            flat.narrow(0, (taken - count) as i64, count as i64)
        };
        let weights = self.network.layers.iter().map(|layer| {
            let own = layer.step.weights()?;
            let stored: Vec<_> = stored_order(own.matrix.ndim())
                .iter()
                .map(|&axis| own.matrix.shape()[axis])
                .collect();
            let matrix = take(own.matrix.len()).view(&signed(&stored)[..]).movedim(-1, 1);
            Some([matrix.detach(), take(own.bias.len()).detach()])
        });
        Pass { net: self, weights: weights.collect() }
    }
}

/// A network with weights, ready to run on rows of examples.
pub struct Pass<'a> {
    pub net: &'a Net<'a>,
    /// For each layer, its matrix or kernel and its bias.
    pub weights: Vec<Option<[Tensor; 2]>>,
}

impl<'a> Pass<'a> {
    /// Records what is computed from the weights. Returns them, for [`flat_gradient`].
    pub fn track(&self) -> Vec<Tensor> {
        self.weights.iter().flatten().flatten().map(|part| part.set_requires_grad(true)).collect()
    }

    /// Rows as the input of the first layer.
    pub fn input(&self, rows: &Tensor) -> Tensor {
        rows.view(&batched(&self.net.network.input)[..])
    }

    /// The logits, in float32.
    pub fn logits(&self, rows: &Tensor) -> Tensor {
        self.finish(vec![self.input(rows)])
    }

    /// The logits from the first values.
    fn finish(&self, mut values: Vec<Tensor>) -> Tensor {
        for (k, layer) in self.net.network.layers.iter().enumerate().skip(values.len() - 1) {
            values.push(self.apply(k, &values[layer.input], &values));
        }
        as_classes(values[values.len() - 1].to_kind(Kind::Float))
    }

    /// Layer k at `x`. A sum takes its other term from `values`.
    pub fn apply(&self, k: usize, x: &Tensor, values: &[Tensor]) -> Tensor {
        let layer = &self.net.network.layers[k];
        let constant = || self.net.constants[k].as_ref().expect("it was uploaded");
        match &layer.step {
            Step::Shift(_) => x + constant(),
            Step::Scale(_) => x * constant(),
            Step::Dense(_) | Step::Conv { .. } => {
                let [matrix, bias] = self.weights[k].as_ref().expect("it was bound");
                self.linear(k, &x.to_kind(matrix.kind()), matrix, Some(bias))
            }
            Step::MaxPool(slides) => {
                let [size, stride, dilation] = geometry(slides);
                padded(x, slides, f64::NEG_INFINITY).max_pool2d(size, stride, 0, dilation, false)
            }
            Step::AveragePool { slides, counts_padding } => {
                let ([size, stride, _], padding) =
                    (geometry(slides), per_axis(slides, |s| s.before));
                x.avg_pool2d(size, stride, padding, false, *counts_padding, None)
            }
            Step::Pad(zeros) => x.constant_pad_nd(signed(
                &zeros.iter().rev().flatten().copied().collect::<Vec<_>>(),
            )),
            Step::Activation(function) => activate(x, *function),
            Step::Reshape => x.reshape(batched(&layer.shape)),
            Step::Transpose(order) => x.permute(
                [0].into_iter()
                    .chain(order.iter().map(|&axis| axis as i64 + 1))
                    .collect::<Vec<_>>(),
            ),
            Step::Add(other) => x + &values[*other],
        }
    }

    /// The linear map of layer k, with any matrix or kernel of its shape.
    pub fn linear(&self, k: usize, x: &Tensor, matrix: &Tensor, bias: Option<&Tensor>) -> Tensor {
        let network = self.net.network;
        match &network.layers[k].step {
            Step::Conv { slides, groups, .. } if !network.is_dense(k) => {
                convolve(x, matrix, bias, slides, *groups)
            }
            _ => as_rows(x)
                .linear(&as_rows(matrix), bias)
                .view(&batched(&network.layers[k].shape)[..]),
        }
    }

    /// The gradient of each example's cross-entropy with respect to the example. The weights are
    /// rounded to `kind` and laid out once, for all the steps of an adversary.
    pub fn input_gradient<'b>(
        &self,
        labels: &'b Labels,
        kind: Kind,
    ) -> impl Fn(&Tensor) -> Tensor + use<'a, 'b> {
        let freeze = |pair: &[Tensor; 2]| pair.each_ref().map(|part| part.detach().to_kind(kind));
        let weights = self.weights.iter().map(|pair| pair.as_ref().map(freeze)).collect();
        let pass = Pass { net: self.net, weights };
        let shortcut = pass.first_adjoint();
        move |rows| {
            let rows = rows.detach().set_requires_grad(true);
            let mut values = vec![pass.input(&rows)];
            let cut = shortcut.as_ref().map(|(k, adjoint)| {
                (0..*k).for_each(|k| values.push(pass.apply(k, &values[k], &values)));
                values.push(pass.apply(*k, &values[*k].detach(), &values).set_requires_grad(true));
                (values[*k].shallow_clone(), values[*k + 1].shallow_clone(), adjoint)
            });
            let excess = labels.excess(&pass.finish(values));
            let slope = match cut {
                Some((before, after, adjoint)) => {
                    derivative(&(before * adjoint.apply(&derivative(&excess, &after))), &rows)
                }
                None => derivative(&excess, &rows),
            };
            // The loss is softplus(excess). Its own gradient vanishes in float32 on an example that
            // is classified with confidence, and would take the direction with it.
            slope * excess.detach().sigmoid().clamp_min(1e-20).unsqueeze(1)
        }
    }

    /// The first layer with weights, if all of the network depends on the input through it, and its
    /// gradient is better computed by an [`Adjoint`].
    fn first_adjoint(&self) -> Option<(usize, Adjoint)> {
        let (network, k) = (self.net.network, self.weights.iter().position(Option::is_some)?);
        let Step::Conv { slides, groups: 1, .. } = &network.layers[k].step else { return None };
        let is_bypassed = network.layers.iter().enumerate().any(|(place, layer)| {
            layer.input < place.min(k + 1) || matches!(layer.step, Step::Add(other) if other <= k)
        });
        if is_bypassed || network.is_dense(k) || self.net.device != Device::Cpu {
            return None;
        }
        Some((k, Adjoint::new(&self.weights[k].as_ref()?[0], slides, network.shape(k))?))
    }
}

/// The gradient of the sum of `values`.
fn derivative(values: &Tensor, at: &Tensor) -> Tensor {
    Tensor::run_backward(&[values.sum(None)], &[at], false, false).remove(0)
}

/// The gradient with respect to the flat vector whose parts [`Pass::track`] gave.
pub fn flat_gradient(loss: &Tensor, parts: &[Tensor]) -> Tensor {
    let gradients = Tensor::run_backward(&[loss], parts, false, false);
    let stored = |part: &Tensor| {
        if part.dim() > 1 { as_rows(part) } else { part.shallow_clone() }.flatten(0, -1)
    };
    Tensor::cat(&gradients.iter().map(stored).collect::<Vec<_>>(), 0)
}

/// Images or filters as rows, with their channels last.
pub fn as_rows(images: &Tensor) -> Tensor {
    images.movedim(1, -1).flatten(1, -1)
}

/// One logit v as the two classes (0, v).
pub fn as_classes(logits: Tensor) -> Tensor {
    if logits.size()[1] == 1 { logits.constant_pad_nd([1, 0]) } else { logits }
}

fn geometry(slides: &[Slide]) -> [Vec<i64>; 3] {
    [per_axis(slides, |s| s.size), per_axis(slides, |s| s.stride), per_axis(slides, |s| s.dilation)]
}

fn padded(x: &Tensor, slides: &[Slide], fill: f64) -> Tensor {
    let ends: Vec<_> = slides.iter().rev().flat_map(|slide| [slide.before, slide.after]).collect();
    if ends.iter().all(|&end| end == 0) {
        x.shallow_clone()
    } else {
        x.pad(signed(&ends), "constant", fill)
    }
}

pub fn convolve(
    x: &Tensor,
    kernel: &Tensor,
    bias: Option<&Tensor>,
    slides: &[Slide],
    groups: usize,
) -> Tensor {
    let ([_, stride, dilation], none) = (geometry(slides), vec![0; slides.len()]);
    let (x, padding) = match slides.iter().all(|slide| slide.before == slide.after) {
        true => (x.shallow_clone(), per_axis(slides, |slide| slide.before)),
        false => (padded(x, slides, 0.0), none.clone()),
    };
    x.convolution(kernel, bias, stride, padding, dilation, false, none, groups as i64)
}

fn activate(x: &Tensor, function: Activation) -> Tensor {
    match function {
        Activation::Relu => x.relu(),
        Activation::LeakyRelu(leak) => x.where_self(&x.gt(0.0), &(x * leak)),
        Activation::Elu(1.0) => x.elu(),
        Activation::Elu(scale) => x.where_self(&x.gt(0.0), &(x.elu() * scale)),
        Activation::Sigmoid => x.sigmoid(),
        Activation::Tanh => x.tanh(),
        Activation::Clip(..) | Activation::Gated(_) => unreachable!("`lift` refuses these"),
    }
}

/// The classes of a batch.
pub struct Labels(pub Tensor);

impl Labels {
    /// Each logit less the example's own, with −∞ in place of that one.
    fn rivals(&self, logits: &Tensor) -> Tensor {
        self.gaps(logits).scatter_value(1, &self.0.unsqueeze(1), f64::NEG_INFINITY)
    }

    /// Each logit less the example's own.
    pub fn gaps(&self, logits: &Tensor) -> Tensor {
        logits - logits.gather(1, &self.0.unsqueeze(1), false)
    }

    /// ln Σ exp(v_j − v_y) over the other classes j. The cross-entropy is its softplus.
    pub fn excess(&self, logits: &Tensor) -> Tensor {
        self.rivals(logits).logsumexp(1, false)
    }

    /// Which examples are errors. A tie is one, and so is a NaN.
    pub fn errors(&self, logits: &Tensor) -> Tensor {
        self.rivals(&logits.detach()).amax(1, false).lt(0.0).logical_not()
    }
}
