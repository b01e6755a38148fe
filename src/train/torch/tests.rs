//! The tensor operations against closed forms, and against their twins in the analysis.

use proptest::prelude::*;
use tch::{Device, Kind, Tensor};

use super::adversary::{Adversary, lengths, oracle, project, steepest};
use super::lipschitz::Spectra;
use super::net::{Labels, Net, entries};
use crate::model::Model;
use crate::model::graph::Op;
use crate::model::network::{Network, signed};
use crate::model::onnx::Document;
use crate::rounding::Interval;
use crate::threat::{Domain, Neighbourhood, Norm};
use crate::train::{Architecture, Exponent, Method};

/// A tensor of this shape with irregular entries from −1 to 1.
pub fn irregular(shape: &[usize]) -> Tensor {
    let count = shape.iter().product::<usize>() as i64;
    let places = Tensor::arange(count, (Kind::Float, Device::Cpu));
    (places.square() * 0.37 + 1.0).sin().view(&signed(shape)[..])
}

fn exponents() -> impl Strategy<Value = Exponent> {
    let values = vec![1.0, 1.001, 1.1, 1.5, 2.0, 3.0, 7.0, 1000.0, f64::INFINITY];
    prop::sample::select(values).prop_map(|value| Exponent::new(value).unwrap())
}

fn norms() -> impl Strategy<Value = Norm> {
    prop::sample::select(vec![Norm::Linf, Norm::L2, Norm::L1])
}

/// Rows with ties, zeros, and rows of zeros.
fn matrices() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let entry = prop_oneof![Just(0.0), Just(1.0), Just(-1.0), -1.0..1.0];
    (1..6usize).prop_flat_map(move |width| {
        prop::collection::vec(prop::collection::vec(entry.clone(), width), 1..6)
    })
}

fn length(values: &[f64], p: f64) -> f64 {
    match values.iter().fold(0.0f64, |most, value| most.max(value.abs())) {
        0.0 => 0.0,
        most => most * values.iter().map(|v| (v.abs() / most).powf(p)).sum::<f64>().powf(1.0 / p),
    }
}

fn mixed_length(rows: &Tensor, p: f64, q: f64) -> f64 {
    let rows = Vec::<Vec<f64>>::try_from(rows.to_kind(Kind::Double)).unwrap();
    length(&rows.iter().map(|row| length(row, q)).collect::<Vec<_>>(), p)
}

fn conjugate(p: Exponent) -> f64 {
    1.0 / (1.0 - 1.0 / p.get())
}

fn largest(values: Tensor) -> f64 {
    values.max().double_value(&[])
}

proptest! {
    #![proptest_config(crate::seeded(600))]

    /// By Hölder's inequality no point of the ball gains more than the dual norm.
    #[test]
    fn the_oracle_attains_the_dual_norm(
        c in matrices(), p in exponents(), q in exponents(), scale in -25..25, single: bool,
    ) {
        let (kind, slack) = if single { (Kind::Float, 1e-5) } else { (Kind::Double, 1e-12) };
        let c = (Tensor::from_slice2(&c) * 10f64.powi(scale)).to_kind(kind);
        let (x, dual) = (oracle(&c, p, q), mixed_length(&c, conjugate(p), conjugate(q)));
        let gain = (c.to_kind(Kind::Double) * &x).sum(None).double_value(&[]);
        prop_assert!(mixed_length(&x, p.get(), q.get()) <= 1.0 + slack);
        prop_assert!((gain - dual).abs() <= slack * dual, "{gain} against {dual}");
    }

    #[test]
    fn steps_and_projections_equal_those_of_the_attacks(
        row in prop::collection::vec(-1.0..1.0f64, 1..9), norm in norms(), radius in 0.0..2.0,
    ) {
        let (ours, mut theirs) = (Tensor::from_slice2(&[&row]), row.clone());
        let agree = |ours: Tensor, theirs: &[f64]| largest((ours - Tensor::from_slice(theirs)).abs()) < 1e-9;
        norm.project(&mut theirs, radius);
        prop_assert!(agree(project(&ours, norm.into(), radius), &theirs));
        Neighbourhood::new(norm, &Domain::None, &vec![0.0; row.len()]).steepest(&row, radius, &mut theirs);
        prop_assert!(agree(steepest(&ours, norm.into()) * -radius, &theirs));
    }

    #[test]
    fn adversaries_stay_in_their_sets_and_keep_the_budget(
        c in matrices(), p in exponents(), q in exponents(), kind in 0..3usize, steps in 1..5usize,
    ) {
        let (shape, c) = ([c.len(), c[0].len()], Tensor::from_slice2(&c));
        let x = irregular(&shape).to_kind(Kind::Double).clamp_min(0.0);
        let radius = largest(lengths(&x, Exponent::TWO));
        let domain = &[Domain::None, Domain::UNIT_BOX, Domain::Ball { radius }][kind];
        let outside = |points: &Tensor| match kind {
            0 => 0.0,
            1 => largest((points - 0.5).abs()) - 0.5,
            _ => largest(lengths(points, Exponent::TWO)) - radius,
        };
        let adversary = Adversary::new(q, domain, Device::Cpu);
        let gradient = |at: &Tensor| &c * (at * 9.0).cos();

        let noise = irregular(&shape).flip(1).to_kind(Kind::Double);
        let points = adversary.ifgsm(&x, gradient, 0.4, (steps, 0.3), Some(&noise));
        prop_assert!(outside(&points) < 1e-9 && largest(lengths(&(points - &x), q)) < 0.4 + 1e-9);

        let budgets = irregular(&shape[..1]).abs().to_kind(Kind::Double);
        let (points, after) = adversary.distributional(&x, gradient, &budgets, p, steps);
        let [before, after] = [budgets, after].map(|all| length(&entries(&all), p.get()));
        prop_assert!(outside(&points) < 1e-9);
        prop_assert!(mixed_length(&(points - &x), p.get(), q.get()) < before + 1e-9);
        prop_assert!((after - before).abs() < 1e-12);
    }
}

#[test]
fn iterative_adversaries_reach_known_optima() {
    let (x, target) = (irregular(&[3, 4]).flip(0), irregular(&[3, 4]));
    let two = Adversary::new(Exponent::TWO, &Domain::None, Device::Cpu);
    let near = |a: Tensor, b: Tensor, slack| largest((a - b).abs()) < slack;
    // The loss −½‖x̃ − x − target‖² is largest at the target's projection.
    let gradient = |at: &Tensor| &x + &target - at;
    let points = two.ifgsm(&x, gradient, 0.5, (50, 0.1), None);
    assert!(near(points, &x + project(&target, Exponent::TWO, 0.5), 1e-5));
    assert!(near(two.wrm(&x, gradient, 2.0, 50), &x + &target / 5.0, 1e-4));
    let budgets = Tensor::from_slice(&[0.3, 0.0, 0.4]);
    let points = two.distributional(&x, gradient, &budgets, Exponent::TWO, 50).0;
    assert!(near(points, &x + &target * 0.5 / target.norm(), 1e-5));

    // In ℓ1 the steps must pass over the steepest feature once the box stops it.
    let one = Adversary::new(Norm::L1.into(), &Domain::UNIT_BOX, Device::Cpu);
    let row = |entries: [f32; 3]| Tensor::from_slice2(&[entries]);
    let points = one.ifgsm(&row([1.0, 0.5, 0.5]), |_| row([3.0, -2.0, 1.0]), 0.4, (4, 0.1), None);
    assert!(near(points, row([1.0, 0.1, 0.5]), 1e-6));
}

const SHAPE: [usize; 3] = [2, 7, 6];

fn networks() -> impl Iterator<Item = (Network, Model)> {
    let descriptions = [
        "linear",
        "9,5:elu",
        "c3k3s2p1,7",
        "c3k2,max2,4:sigmoid",
        "c2k3p1,avg2,c4k3:tanh",
        "c3k1s3,c2k2p2:leaky-relu",
    ];
    descriptions.into_iter().map(|text| {
        let layers: Architecture = text.parse().unwrap();
        let mut network = layers.build(&SHAPE, 3, &Method::Erm, 0).unwrap();
        for weights in network.layers.iter_mut().filter_map(|layer| layer.step.weights_mut()) {
            weights.bias = entries(&irregular(&[weights.bias.len()])).into();
        }
        let model = Document::of(&network).model().unwrap();
        (network, model)
    })
}

/// One example of class 1.
fn example() -> (Tensor, Labels) {
    (irregular(&[1, SHAPE.iter().product()]), Labels(Tensor::from_slice(&[1i64])))
}

#[test]
fn logits_and_gradients_equal_those_of_the_analysis() {
    for (network, model) in networks() {
        let (net, (x, labels), mut evaluator) =
            (Net::new(&network, Device::Cpu), example(), model.evaluator());
        let pass = net.bind(&net.weights());
        let logits = Tensor::from_slice(evaluator.logits(&entries(&x)));
        assert!(pass.logits(&x).allclose(&logits, 1e-4, 1e-5, false));
        let seed = logits.softmax(0, None) - labels.0.onehot(3);
        let expected = Tensor::from_slice(evaluator.gradient(&entries(&seed)));
        for (kind, slack) in [(Kind::Float, 1e-5), (Kind::BFloat16, 0.3)] {
            let error = pass.input_gradient(&labels, kind)(&x) - &expected;
            assert!(largest(error.norm() / expected.norm()) < slack, "{kind:?}");
        }
    }
}

#[test]
fn a_confident_example_keeps_its_direction() {
    let (network, _) = networks().next().unwrap();
    let (net, (x, labels)) = (Net::new(&network, Device::Cpu), example());
    let mut pass = net.bind(&net.weights());
    let before = pass.input_gradient(&labels, Kind::Float)(&x);
    pass.weights
        .iter_mut()
        .flatten()
        .for_each(|[_, bias]| *bias += labels.0.onehot(3).squeeze() * 500.0);
    assert!(pass.input_gradient(&labels, Kind::Float)(&x).sign().equal(&before.sign()));
}

/// Interval arithmetic on the graph that the certificates work on, up to each logit less logit 1.
fn exact_interval_gaps(model: &Model, features: Vec<Interval>) -> Vec<f64> {
    let (last, hidden) = model.graph.nodes.split_last().unwrap();
    let mut ranges = vec![features];
    for node in &hidden[1..] {
        let range = |unit: usize| match &node.op {
            Op::Affine(affine) => {
                affine.terms.iter().fold(affine.bias[unit], |mut sum, (input, map)| {
                    map.visit_row(unit, |at, weight| sum = sum + ranges[*input][at] * weight);
                    sum
                })
            }
            Op::Activation(input, function) => function.image(ranges[*input][unit]),
            Op::Max(input, windows) => windows
                .get(unit)
                .iter()
                .map(|&at| ranges[*input][at as usize])
                .reduce(Interval::max)
                .unwrap(),
            Op::Input => unreachable!(),
        };
        ranges.push((0..node.units).map(range).collect());
    }
    let Op::Affine(affine) = &last.op else { unreachable!() };
    let (input, map) = &affine.terms[0];
    let gap = |class| {
        let mut row = vec![0.0; ranges[*input].len()];
        map.visit_row(class, |at, weight| row[at] += weight);
        map.visit_row(1, |at, weight| row[at] -= weight);
        let sum: Interval =
            ranges[*input].iter().zip(row).map(|(&range, weight)| range * weight).sum();
        sum.hi + affine.bias[class].hi - affine.bias[1].lo
    };
    (0..last.units).map(gap).collect()
}

#[test]
fn intervals_equal_those_of_the_analysis() {
    for (network, model) in networks() {
        let (net, (x, labels)) = (Net::new(&network, Device::Cpu), example());
        let x = x.clamp_min(0.0);
        let ranges =
            Adversary::new(Exponent::INFINITY, &Domain::UNIT_BOX, Device::Cpu).ranges(&x, 0.05);
        let features =
            Neighbourhood::new(Norm::Linf, &Domain::UNIT_BOX, &entries(&x)).ranges(0.05).collect();
        let gaps =
            net.bind(&net.weights()).interval_gaps(ranges, &labels, None).to_kind(Kind::Double);
        assert!(gaps.allclose(
            &Tensor::from_slice(&exact_interval_gaps(&model, features)),
            1e-4,
            1e-5,
            false
        ));
    }
}

#[test]
fn the_lipschitz_bound_is_just_above_the_proven_product_of_norms() {
    for (network, model) in networks() {
        let net = Net::new(&network, Device::Cpu);
        let ours = largest(Spectra::new(&net).margin_bound(&net.bind(&net.weights())));
        // The analysis unrolls a small convolution, which is tighter than the torus.
        let has_torus = (0..network.output()).any(|k| {
            network.layers[k].shape.len() == 3 && network.layers[k].step.weights().is_some()
        });
        let ratio = ours / model.norms().norm_product.upper().0;
        assert!((0.9999..if has_torus { 1.2 } else { 1.02 }).contains(&ratio), "{ratio}");
    }
}
