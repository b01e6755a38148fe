//! The gradient of a convolution with few input channels, as a convolution with many outputs.
//!
//! On the CPU, libtorch puts channels in vector lanes, so the gradient with respect to a grey or
//! colour image uses few of them and takes ten times as long as the convolution. Here each output
//! channel is one pixel of a small block of the image.

use tch::{Kind, Tensor};

use crate::model::network::Slide;

/// A block is large enough when it has this many entries.
const LANES: usize = 12;

/// One axis. Entry r of block t receives `gradient[windows·t + u] · kernel[r + before − stride·u]`.
struct Axis {
    /// For each r and u the kernel's entry, or its size where there is none.
    entries: Tensor,
    block: i64,
    windows: i64,
    padding: i64,
    /// Where the image starts among the blocks, and its length.
    start: i64,
    len: i64,
}

impl Axis {
    fn new(slide: &Slide, len: usize, windows: usize) -> Self {
        let [size, stride, before, windows, count, len] =
            [slide.size, slide.stride, slide.before, windows, slide.count(len), len]
                .map(|v| v as i64);
        let block = stride * windows;
        let (first, last) = (-((size - 1 - before).max(0) / stride), (block - 1 + before) / stride);
        let entry = |r, u| Some(r + before - stride * u).filter(|entry| (0..size).contains(entry));
        let entries: Vec<_> = (0..block)
            .flat_map(|r| (first..=last).map(move |u| entry(r, u).unwrap_or(size)))
            .collect();
        // Padding is the same at both ends, so what the far end needs adds blocks at the near one.
        let missing = windows * ((len - 1) / block) + last + 1 - count + first;
        let extra = (missing.max(0) + windows - 1) / windows;
        let (padding, start) = (extra * windows - first, extra * block);
        Self { entries: Tensor::from_slice(&entries), block, windows, padding, start, len }
    }
}

pub struct Adjoint {
    kernel: Tensor,
    axes: [Axis; 2],
}

impl Adjoint {
    /// For a kernel in one group on an input of this shape, where it pays.
    pub fn new(kernel: &Tensor, slides: &[Slide], input: &[usize]) -> Option<Self> {
        let (&[channels @ ..=4, height, width], [down, across]) = (input, slides) else {
            return None;
        };
        if down.dilation * across.dilation > 1 {
            return None;
        }
        let windows = (1..).find(|m| channels * down.stride * across.stride * m * m >= LANES)?;
        let axes = [Axis::new(down, height, windows), Axis::new(across, width, windows)];
        let spread = (kernel.constant_pad_nd([0, 1, 0, 1]))
            .index_select(2, &axes[0].entries)
            .index_select(3, &axes[1].entries)
            .unflatten(3, [axes[1].block, -1])
            .unflatten(2, [axes[0].block, -1]);
        let channels_last = spread.permute([1, 2, 4, 3, 5, 0]).contiguous().flatten(0, 2);
        Some(Self { kernel: channels_last.permute([0, 3, 1, 2]), axes })
    }

    /// The gradient with respect to the input, from that with respect to the output.
    pub fn apply(&self, gradient: &Tensor) -> Tensor {
        let [down, across] = &self.axes;
        let (stride, padding) = ([down.windows, across.windows], [down.padding, across.padding]);
        let blocks = gradient.conv2d(&self.kernel, None::<Tensor>, stride, padding, 1, 1);
        let image = blocks.unflatten(1, [-1, down.block, across.block]).permute([0, 1, 4, 2, 5, 3]);
        let image = image.flatten(4, 5).flatten(2, 3).to_kind(Kind::Float);
        image.narrow(2, down.start, down.len).narrow(3, across.start, across.len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::train::torch::{net::convolve, tests::irregular};

    fn axis() -> impl Strategy<Value = (Slide, usize)> {
        (1..6usize, 1..4usize, 0..6usize, 0..6usize, 5..12usize).prop_map(
            |(size, stride, before, after, len)| {
                (Slide { size, stride, dilation: 1, before, after }, len)
            },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded(150))]
        #[test]
        fn it_is_the_gradient_that_autograd_gives(down in axis(), across in axis(), channels in 1..=4usize) {
            let (slides, input) = ([down.0, across.0], [channels, down.1, across.1]);
            let kernel = irregular(&[3, channels, down.0.size, across.0.size]);
            let x = irregular(&[2, channels, down.1, across.1]).set_requires_grad(true);
            let y = convolve(&x, &kernel, None, &slides, 1);
            let seed = (y.detach() * 7.0).cos();
            let expected = &Tensor::run_backward(&[(y * &seed).sum(None)], &[&x], false, false)[0];
            let found = Adjoint::new(&kernel, &slides, &input).unwrap().apply(&seed);
            prop_assert_eq!(found.size(), expected.size());
            prop_assert!(found.allclose(expected, 1e-4, 1e-4, false));
        }
    }
}
