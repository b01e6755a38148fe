//! SGD and Adam on one flat vector. libtorch's own keep their state out of a checkpoint's reach.

use tch::Tensor;

use crate::train::{NetworkRecipe, Optimiser};

/// How fast Adam's two moments forget, and what it adds to the root of the second.
const DECAYS: [f64; 2] = [0.9, 0.999];
const FLOOR: f64 = 1e-8;

/// Moves `weights` by step number `step`, from 0. SGD keeps its velocity in the first moment.
pub fn descend(
    recipe: &NetworkRecipe,
    (step, rate): (usize, f64),
    mut gradient: Tensor,
    weights: &mut Tensor,
    [first, second]: &mut [Tensor; 2],
) {
    if let Some(limit) = recipe.clip {
        gradient *= (gradient.norm() / limit).clamp_min(1.0).reciprocal();
    }
    if recipe.weight_decay > 0.0 {
        *weights *= 1.0 - rate * recipe.weight_decay;
    }
    let (mut change, factor) = match recipe.optimiser {
        Optimiser::Sgd { momentum: 0.0 } => (gradient, rate),
        Optimiser::Sgd { momentum } => {
            *first *= momentum;
            *first += gradient;
            (first.copy(), rate)
        }
        Optimiser::Adam => {
            let _ = first.lerp_(&gradient, 1.0 - DECAYS[0]);
            let _ = second.lerp_(&gradient.square_(), 1.0 - DECAYS[1]);
            let [early, late] = DECAYS.map(|decay| 1.0 - decay.powf(step as f64 + 1.0));
            let mut spread = second.sqrt();
            spread += FLOOR * late.sqrt();
            (&*first / spread, rate * late.sqrt() / early)
        }
    };
    change *= factor;
    if recipe.method.uses_intervals() && recipe.optimiser == Optimiser::Adam {
        // Intervals widen with |w|, so most weights belong at its kink. Adam would swing them
        // around zero, and a weight that would cross it stops there instead.
        let stays = (&*weights * (&*weights - &change)).sign_().clamp_max_(0.0) + 1.0;
        *weights -= change;
        *weights *= &stays;
        *first *= stays;
    } else {
        *weights -= change;
    }
}

#[cfg(test)]
mod tests {
    use tch::nn::{AdamW, OptimizerConfig, Sgd, VarStore};

    use super::*;
    use crate::train::Method;
    use crate::train::torch::tests::irregular;

    #[test]
    fn the_steps_are_those_of_libtorch() {
        let loss = |weights: &Tensor| (weights * 3.0).cos().square().sum(None);
        for optimiser in
            [Optimiser::Sgd { momentum: 0.0 }, Optimiser::Sgd { momentum: 0.9 }, Optimiser::Adam]
        {
            let mut recipe =
                NetworkRecipe { optimiser, clip: Some(5.0), ..NetworkRecipe::new(Method::Erm) };
            let (store, mut ours) = (VarStore::new(tch::Device::Cpu), irregular(&[20]));
            let theirs = store.root().var_copy("weights", &ours);
            let mut peer = match optimiser {
                Optimiser::Sgd { momentum } => {
                    Sgd { momentum, ..Sgd::default() }.build(&store, 0.01)
                }
                Optimiser::Adam => {
                    recipe.weight_decay = 0.5;
                    AdamW { wd: 0.5, ..AdamW::default() }.build(&store, 0.01)
                }
            }
            .unwrap();
            let mut moments = [ours.zeros_like(), ours.zeros_like()];
            for step in 0..30 {
                peer.backward_step_clip_norm(&loss(&theirs), 5.0);
                let leaf = ours.detach().set_requires_grad(true);
                let gradient =
                    Tensor::run_backward(&[loss(&leaf)], &[&leaf], false, false).remove(0);
                descend(&recipe, (step, 0.01), gradient, &mut ours, &mut moments);
            }
            assert!(ours.allclose(&theirs, 1e-4, 1e-5, false), "{optimiser:?}");
            assert!(!ours.allclose(&irregular(&[20]), 0.0, 0.1, false));
        }
    }
}
