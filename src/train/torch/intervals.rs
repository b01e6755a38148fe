//! Interval propagation that can be differentiated. It ignores rounding, so it certifies nothing.

use tch::Tensor;

use super::net::{Labels, Pass, as_classes};
use crate::model::network::Step;

/// Hears of a hidden layer's mean output over the batch, before that is taken from its bias.
pub type Centring<'a> = &'a mut dyn FnMut(usize, &Tensor);

impl Pass<'_> {
    /// Upper ends of each logit less the example's own, over the box `ranges`.
    ///
    /// With `centring`, each hidden layer's bias is first lowered by the layer's mean output at the
    /// intervals' centres. That keeps units from dying, as a batch normalisation does, without its
    /// second pass.
    pub fn interval_gaps(
        &mut self,
        ranges: [Tensor; 2],
        labels: &Labels,
        mut centring: Option<Centring>,
    ) -> Tensor {
        let layers = &self.net.network.layers;
        let last = self.weights.iter().rposition(Option::is_some);
        let [mut lows, mut highs] = ranges.map(|end| vec![self.input(&end)]);
        for (k, layer) in layers.iter().enumerate() {
            let (lo, hi) = (&lows[layer.input], &highs[layer.input]);
            let Some([matrix, bias]) = &self.weights[k] else {
                let (a, b) = (self.apply(k, lo, &lows), self.apply(k, hi, &highs));
                let may_swap = matches!(layer.step, Step::Scale(_));
                let (lo, hi) = if may_swap { (a.minimum(&b), a.maximum(&b)) } else { (a, b) };
                lows.push(lo);
                highs.push(hi);
                continue;
            };
            let centre = lo.lerp(hi, 0.5);
            let (radius, mut bias) = (hi - &centre, bias.shallow_clone());
            if let Some(listener) = centring.as_mut().filter(|_| Some(k) != last) {
                let means = self.linear(k, &centre.mean_dim(0, true, None), matrix, None);
                let means = means.reshape([bias.size()[0], -1]).mean_dim(1, false, None);
                listener(k, &means.detach());
                bias = &bias - means;
            }
            let middle = self.linear(k, &centre, matrix, Some(&bias));
            if k + 1 == layers.len() && matches!(layer.step, Step::Dense(_)) {
                // Bounding each difference of two logits at once is tighter than bounding both.
                let spread = differences(matrix, labels).abs().matmul(&radius.unsqueeze(2));
                return labels.gaps(&as_classes(middle)) + spread.squeeze_dim(2);
            }
            let spread = self.linear(k, &radius, &matrix.abs(), None);
            lows.push(&middle - &spread);
            highs.push(middle + spread);
            self.weights[k] = Some([matrix.shallow_clone(), bias]);
        }
        let [lo, hi] = [lows, highs].map(|mut ends| as_classes(ends.remove(layers.len())));
        let own = labels.0.unsqueeze(1);
        (hi - lo.gather(1, &own, false)).scatter_value(1, &own, 0.0)
    }
}

/// For each example, the rows of the last matrix less the row of its own class.
pub fn differences(matrix: &Tensor, labels: &Labels) -> Tensor {
    let rows = as_classes(matrix.tr()).tr();
    rows.unsqueeze(0) - rows.index_select(0, &labels.0).unsqueeze(1)
}
