//! ℓ2 Lipschitz bounds that can be differentiated. They ignore rounding, so they certify nothing.

use std::f64::consts::{SQRT_2, TAU};

use ndarray::{Array3, Dimension, indices};
use tch::{Kind, Tensor};

use super::intervals::differences;
use super::net::{Labels, Net, Pass, as_rows, tensor};
use crate::model::network::{Slide, Step};

/// After this many squarings, r equal singular values are overestimated by the factor r^(1/128).
const SQUARINGS: i32 = 5;

/// At least the largest singular value of any of a batch of matrices, real or complex. This is Gram
/// iteration (Delattre et al., 2023), which converges from above and never waits for the device.
fn spectral_bound(matrices: &Tensor) -> Tensor {
    let size = matrices.size();
    let mut power = if size[1] <= size[2] { matrices.shallow_clone() } else { matrices.mh() };
    let mut logarithm = Tensor::zeros([], (Kind::Float, matrices.device()));
    let frobenius = |of: &Tensor| of.norm_scalaropt_dim(2.0, [1, 2], true) + 1e-20;
    for squaring in 0..=SQUARINGS {
        // The scale cancels in the result, so it needs no gradient.
        let scale = frobenius(&power.detach());
        logarithm = &logarithm + scale.log() * 0.5f64.powi(squaring);
        let unit = power / scale;
        power = unit.matmul(&unit.mh());
    }
    (logarithm + frobenius(&power).log() * 0.5f64.powi(SQUARINGS + 1)).max().exp()
}

/// For each entry of a kernel, frequency and remainder by the stride, the entry's phase. With them a
/// convolution becomes one small matrix for each frequency, on a torus so large that no window wraps.
fn phases(slides: &[Slide], output: &[usize]) -> [Array3<f32>; 2] {
    let of = |setting: &dyn Fn(usize, &Slide) -> usize| -> Vec<usize> {
        slides.iter().enumerate().map(|(axis, slide)| setting(axis, slide)).collect()
    };
    let torus = of(&|axis, slide| output[axis] + (slide.span() - 1) / slide.stride);
    // Opposite frequencies give conjugate matrices.
    let frequencies: Vec<_> =
        indices(&torus[..]).into_iter().filter(|f| 2 * f[0] <= torus[0]).collect();
    let (entries, remainders) =
        (of(&|_, slide| slide.size), of(&|_, slide| slide.stride.min(slide.span())));
    let shape = (entries.iter().product(), frequencies.len(), remainders.iter().product());
    let [mut cosines, mut sines] = [(); 2].map(|()| Array3::zeros(shape));
    for (e, entry) in indices(&entries[..]).into_iter().enumerate() {
        let reach = of(&|axis, slide| entry.slice()[axis] * slide.dilation);
        let axes = || 0..slides.len();
        let r = axes().fold(0, |r, axis| r * remainders[axis] + reach[axis] % slides[axis].stride);
        for (f, frequency) in frequencies.iter().enumerate() {
            let turns =
                |a: usize| (frequency[a] * (reach[a] / slides[a].stride)) as f64 / torus[a] as f64;
            let (sin, cos) = libm::sincos(TAU * axes().map(turns).sum::<f64>());
            (cosines[[e, f, r]], sines[[e, f, r]]) = (cos as f32, sin as f32);
        }
    }
    [cosines, sines]
}

/// What the bounds need of a network's convolutions, whatever their weights.
pub struct Spectra(Vec<Option<[Tensor; 2]>>);

impl Spectra {
    pub fn new(net: &Net) -> Self {
        let layers = net.network.layers.iter().enumerate().map(|(k, layer)| match &layer.step {
            Step::Conv { slides, .. } if !net.network.is_dense(k) => Some(
                phases(slides, &layer.shape[1..])
                    .map(|part| tensor(part.view().into_dyn(), net.device)),
            ),
            _ => None,
        });
        Self(layers.collect())
    }

    /// At least the Lipschitz constant of the linear map of layer k.
    fn norm(&self, pass: &Pass, k: usize, matrix: &Tensor) -> Tensor {
        let (Some(phases), Step::Conv { groups, .. }) =
            (&self.0[k], &pass.net.network.layers[k].step)
        else {
            return spectral_bound(&as_rows(matrix).unsqueeze(0));
        };
        let [real, imaginary] = phases.each_ref().map(|part| {
            let blocks =
                matrix.flatten(2, -1).tensordot(part, 2, 0).permute([2, 0, 1, 3]).flatten(2, 3);
            blocks.unflatten(1, [*groups as i64, -1]).flatten(0, 1)
        });
        spectral_bound(&Tensor::complex(&real, &imaginary))
    }

    /// At least the Lipschitz constant of one of the network's values.
    fn stretch(&self, pass: &Pass, value: usize) -> Tensor {
        let mut stretches = vec![Tensor::ones([], (Kind::Float, pass.net.device))];
        let count = |slides: &[Slide], of: fn(&Slide) -> usize| {
            slides.iter().map(of).product::<usize>() as f64
        };
        let overlap = |slides| count(slides, |slide| slide.span().div_ceil(slide.stride));
        for (k, layer) in pass.net.network.layers.iter().enumerate().take(value) {
            let before = &stretches[layer.input];
            stretches.push(match (&layer.step, &pass.weights[k]) {
                (_, Some([matrix, _])) => before * self.norm(pass, k, matrix),
                (Step::Scale(factors), _) => {
                    before * f64::from(factors.fold(0.0f32, |most, f| most.max(f.abs())))
                }
                (Step::Activation(function), _) => before * function.lipschitz(),
                (Step::MaxPool(slides), _) => before * overlap(slides).sqrt(),
                (Step::AveragePool { slides, .. }, _) => {
                    before
                        * (overlap(slides) / count(slides, |slide| slide.size - slide.before))
                            .sqrt()
                }
                (Step::Add(other), _) => before + &stretches[*other],
                _ => before.shallow_clone(),
            });
        }
        stretches.remove(value)
    }

    /// √2·Πρ_i‖A_i‖_σ, at least the Lipschitz constant of every margin. One logit needs no √2.
    pub fn margin_bound(&self, pass: &Pass) -> Tensor {
        let (network, output) = (pass.net.network, pass.net.network.output());
        self.stretch(pass, output) * if network.shape(output) == [1] { 1.0 } else { SQRT_2 }
    }

    /// At least the Lipschitz constant of each logit less the example's own.
    pub fn gap_bounds(&self, pass: &Pass, labels: &Labels) -> Tensor {
        match (pass.net.network.layers.last(), pass.weights.last()) {
            (Some(layer), Some(Some([matrix, _]))) if matches!(layer.step, Step::Dense(_)) => {
                differences(matrix, labels).norm_scalaropt_dim(2.0, 2, false)
                    * self.stretch(pass, layer.input)
            }
            _ => self.margin_bound(pass),
        }
    }
}
