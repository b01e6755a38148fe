//! Branch and bound against the enumeration of activation patterns, and against planted errors.

use std::time::Duration;

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use riskbound::model::{Activation, Sequential};
use riskbound::ndarray::{Array1, Array2, s};
use riskbound::{Analysis, Domain, Effort, Model, Norm, Settings, Side, Verdict};

use crate::{dataset, seeded};

type Layer = (Array2<f64>, Array1<f64>);

fn random_layers(widths: &[usize], rng: &mut ChaCha8Rng) -> Vec<Layer> {
    let layer = |pair: &[usize]| {
        let weights = Array2::from_shape_fn((pair[1], pair[0]), |_| rng.random_range(-1.0..1.0));
        (weights, Array1::from_shape_fn(pair[1], |_| rng.random_range(-0.3..0.3)))
    };
    widths.windows(2).map(layer).collect()
}

fn model(layers: &[Layer], function: Activation) -> Model {
    let mut chain = Sequential::new(layers[0].0.ncols());
    for (l, (weights, bias)) in layers.iter().enumerate() {
        chain = if l == 0 { chain } else { chain.activation(function).unwrap() };
        chain = chain.dense(weights.clone(), &bias.to_vec()).unwrap();
    }
    chain.finish().unwrap()
}

/// The distance from `x` to the nearest error in [0, 1]ᵈ where each unit is on the side that its
/// bit of `pattern` names. The network is affine there, so this is a linear program.
fn nearest_in_pattern(
    layers: &[Layer],
    leak: f64,
    x: &[f32],
    norm: Norm,
    (label, rival): (usize, usize),
    mut pattern: usize,
) -> f64 {
    let mut program = Problem::new(OptimizationDirection::Minimize);
    let point: Vec<_> = x.iter().map(|_| program.add_var(0.0, (0.0, 1.0))).collect();
    let shared = program.add_var(1.0, (0.0, f64::INFINITY));
    for (&variable, &x) in point.iter().zip(x) {
        let length =
            if norm == Norm::Linf { shared } else { program.add_var(1.0, (0.0, f64::INFINITY)) };
        for sign in [1.0, -1.0] {
            program.add_constraint(
                [(variable, sign), (length, -1.0)],
                ComparisonOp::Le,
                sign * f64::from(x),
            );
        }
    }
    let mut at_most_zero = |weights: Array1<f64>, bias: f64| {
        program.add_constraint(point.iter().copied().zip(weights), ComparisonOp::Le, -bias);
    };
    let (mut map, mut shift) = (Array2::eye(x.len()), Array1::zeros(x.len()));
    for (l, (weights, bias)) in layers.iter().enumerate() {
        (map, shift) = (weights.dot(&map), weights.dot(&shift) + bias);
        for unit in (0..bias.len()).filter(|_| l + 1 < layers.len()) {
            let (sign, slope) = if pattern & 1 == 1 { (-1.0, 1.0) } else { (1.0, leak) };
            at_most_zero(&map.row(unit) * sign, shift[unit] * sign);
            map.row_mut(unit).mapv_inplace(|weight| weight * slope);
            shift[unit] *= slope;
            pattern >>= 1;
        }
    }
    at_most_zero(&map.row(label) - &map.row(rival), shift[label] - shift[rival]);
    program.solve().map_or(f64::INFINITY, |solved| solved.into_solution().unwrap().objective())
}

proptest! {
    #![proptest_config(seeded(60))]
    #[test]
    fn the_radius_of_a_tiny_network_matches_the_enumeration_of_its_patterns(
        seed: u64,
        leak in prop::sample::select(vec![0.0, 0.0, 0.2]),
        norm in prop::sample::select(vec![Norm::Linf, Norm::Linf, Norm::L1]),
    ) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (layers, x) = (random_layers(&[3, 4, 4, 3], rng), [(); 3].map(|()| rng.random::<f32>()));
        let model = model(&layers, if leak == 0.0 { Activation::Relu } else { Activation::LeakyRelu(leak) });
        let logits = model.evaluator().logits(&x).to_vec();
        let label = (0..3).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap();
        let problems = (0..3).filter(|&rival| rival != label).flat_map(|rival| (0..1 << 8).map(move |pattern| (rival, pattern)));
        let each = problems.map(|(rival, pattern)| nearest_in_pattern(&layers, leak, &x, norm, (label, rival), pattern));
        let exact = each.fold(f64::INFINITY, f64::min);

        let radii = if exact.is_finite() { [exact * (1.0 - 1e-3) - 1e-5, exact * (1.0 + 1e-3) + 1e-4] } else { [1.0, 3.0] };
        let mut settings = Settings::new(norm, radii);
        (settings.domain, settings.effort) = (Some(Domain::UNIT_BOX), Effort::Thorough);
        let report = Analysis::new(&model, &dataset(&[x.into()], &[label]), settings).unwrap().risk().unwrap();
        let beyond = if exact.is_finite() { Verdict::Attacked } else { Verdict::Certified };
        prop_assert_eq!([0, 1].map(|i| report.pointwise[i].points[0]), [Verdict::Certified, beyond], "{}", exact);
        prop_assert!(report.profiles[0].points[0].certified.unwrap() <= exact * (1.0 + 1e-7));
    }
}

/// A random network that gives class 0 a wide margin, plus a spike that makes an error of the
/// points within ℓ1 distance `width / 2` of `needle`, and is exactly zero beyond `width`. A
/// heavier unit that is never on draws away the attacks that look past a kink.
fn with_needle(needle: &[f64], width: f64, rng: &mut ChaCha8Rng) -> Model {
    let d = needle.len();
    let mut layers = random_layers(&[d, 12 + 2 * d, 10, 2], rng);
    layers[0].0.slice_mut(s![12.., ..]).fill(0.0);
    for (i, sign) in (0..d).flat_map(|i| [(i, 1.0), (i, -1.0)]) {
        let unit = 12 + 2 * i + usize::from(sign < 0.0);
        (layers[0].0[[unit, i]], layers[0].1[unit]) = (sign, -sign * needle[i]);
    }
    layers[1].0.slice_mut(s![.., 12..]).fill(0.0);
    layers[1]
        .0
        .row_mut(8)
        .assign(&(0..12 + 2 * d).map(|unit| -f64::from(unit >= 12)).collect::<Array1<_>>());
    layers[1].1[8] = width;
    layers[2].0.column_mut(8).assign(&Array1::from(vec![0.0, 200.0 / width]));
    layers[1].0.row_mut(9).fill(0.0);
    layers[1].0.slice_mut(s![9, 12..;2]).fill(-1.0);
    layers[1].1[9] = -1e-9;
    layers[2].0[[1, 9]] = 1e9;
    layers[2].1[0] = 100.0;
    model(&layers, Activation::Relu)
}

#[test]
fn a_planted_error_that_attacks_miss_is_never_certified() {
    let mut found = 0;
    for (seed, norm) in
        (0..6).flat_map(|seed| [Norm::Linf, Norm::L2, Norm::L1].map(|norm| (seed, norm)))
    {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let step: Vec<f64> = (0..6).map(|_| rng.random_range(-0.1..0.1)).collect();
        let needle: Vec<_> = step.iter().map(|step| f64::from((0.5 + step) as f32)).collect();
        let (model, data) = (with_needle(&needle, 1e-3, rng), dataset(&[vec![0.5; 6]], &[0]));
        let logits = model
            .evaluator()
            .logits(&needle.iter().map(|&x| x as f32).collect::<Vec<_>>())
            .to_vec();
        assert!(logits[1] > logits[0]);
        let verdicts = |change: &dyn Fn(&mut Settings)| {
            let mut settings = Settings::new(norm, [0.9 * norm.of(&step), 1.2 * norm.of(&step)]);
            change(&mut settings);
            let report = Analysis::new(&model, &data, settings).unwrap().risk().unwrap();
            [0, 1].map(|i| report.pointwise[i].points[0])
        };
        assert_eq!(verdicts(&|settings| settings.side = Side::Lower)[1], Verdict::Undecided);
        for effort in [Effort::Fast, Effort::Standard, Effort::Thorough] {
            assert_eq!(
                verdicts(&|settings| (settings.side, settings.effort) = (Side::Upper, effort))[1],
                Verdict::Undecided
            );
        }
        assert_ne!(
            verdicts(&|settings| settings.budget = Some(Duration::from_millis(30)))[1],
            Verdict::Certified
        );
        let [short, long] = verdicts(&|settings| settings.effort = Effort::Thorough);
        assert_eq!(short, Verdict::Certified, "{seed} {norm}");
        assert_ne!(long, Verdict::Certified);
        found += usize::from(long == Verdict::Attacked);
    }
    assert_eq!(found, 18, "the open branches lead the attack to the needle");
}
