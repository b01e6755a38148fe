//! Worst-case risks, λ⁺ and λ⁻.

use std::fmt;

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use proptest::prelude::*;
use riskbound::numerics::curve::{Attained, LossCurve};
use riskbound::numerics::dual::Ball;
use riskbound::numerics::lambda::{lambda_minus, lambda_plus};
use riskbound::numerics::loss::MarginLoss;
use riskbound::rounding::Interval;
use riskbound::{Analysis, Bracket, Domain, Loss, Norm, Settings};

use crate::{dataset, seeded, svm};

/// Points of a finite space: a place on a line, a label and a loss. Small integers give ties.
type Space = Vec<(f64, bool, f64)>;

fn space() -> impl Strategy<Value = Space> {
    let number = || prop_oneof![(0..5).prop_map(|i| f64::from(i) / 4.0), 0.0..1.0];
    prop::collection::vec((number(), any::<bool>(), number()), 2..9).prop_map(|mut points| {
        points.sort_by(|a, b| (a.0, a.1).partial_cmp(&(b.0, b.1)).unwrap());
        points.dedup_by_key(|point| (point.0, point.1));
        points
    })
}

fn curves(space: &Space, sample: &[usize]) -> Vec<LossCurve> {
    let curve = |&i: &usize| {
        let (place, label, loss) = space[i];
        let other = |&(to, new, loss): &(f64, bool, f64)| Attained {
            distance: (to - place).abs(),
            loss,
            branch: (new != label).into(),
        };
        LossCurve::of_points(loss, space.iter().map(other))
    };
    sample.iter().map(curve).collect()
}

/// The largest mean loss over all couplings within the budget.
fn by_linear_program(space: &Space, sample: &[usize], ball: Ball) -> f64 {
    let (mut problem, mut spending) = (Problem::new(OptimizationDirection::Maximize), Vec::new());
    for &(place, label, _) in sample.iter().map(|&i| &space[i]) {
        let mut whole = Vec::new();
        for &(to, new, loss) in
            space.iter().filter(|to| to.1 == label || ball.label_cost.is_finite())
        {
            let share = problem.add_var(loss / sample.len() as f64, (0.0, 1.0));
            let flip = if new == label { 0.0 } else { ball.label_cost.powf(ball.order) };
            spending.push((
                share,
                ((to - place).abs().powf(ball.order) + flip) / ball.radius.powf(ball.order),
            ));
            whole.push((share, 1.0));
        }
        problem.add_constraint(whole, ComparisonOp::Eq, 1.0);
    }
    problem.add_constraint(spending, ComparisonOp::Le, sample.len() as f64);
    problem.solve().unwrap().into_solution().unwrap().objective()
}

fn closes_on(bracket: Bracket, truth: f64, tolerance: f64) -> bool {
    (bracket.lower.0 - truth).abs() <= tolerance && (bracket.upper.0 - truth).abs() <= tolerance
}

proptest! {
    #![proptest_config(seeded(1000))]
    #[test]
    fn both_ends_agree_with_a_linear_program(
        space in space(),
        picks in prop::collection::vec(0..100usize, 1..6),
        radius in 0.1..0.8f64,
        order in prop::sample::select(vec![1.0, 1.5, 2.0, 3.0]),
        label_cost in prop::sample::select(vec![0.0, 0.3, 1.0, f64::INFINITY]),
    ) {
        let sample: Vec<_> = picks.iter().map(|pick| pick % space.len()).collect();
        let ball = Ball { radius, order, label_cost };
        let (found, truth) = (ball.worst_case(&curves(&space, &sample)).risk, by_linear_program(&space, &sample, ball));
        prop_assert!(closes_on(found, truth, 1e-9) && found.width() >= 0.0, "{found:?} against {truth}");
    }

    #[test]
    fn lambda_plus_and_minus_agree_with_their_definitions(space in space(), eps in 0.01..0.5f64) {
        let sample: Vec<_> = (0..space.len()).step_by(2).collect();
        let apart = |i: usize, j: usize| (space[i].0 - space[j].0).abs() + f64::from(u8::from(space[i].1 != space[j].1));
        let best = |i: usize, value: &dyn Fn(f64, f64) -> f64| {
            let others = (0..space.len()).filter(|&j| j != i);
            others.map(|j| value(space[j].2 - space[i].2, apart(i, j))).fold(0.0, f64::max)
        };
        let psi = |lambda: f64| sample.iter().map(|&i| best(i, &|rise, run| rise - lambda * run)).sum::<f64>() / sample.len() as f64;
        let steepest = sample.iter().map(|&i| best(i, &|rise, run| rise / run)).fold(0.0, f64::max);

        let curves = curves(&space, &sample);
        let plus = lambda_plus(&curves);
        prop_assert!(closes_on(plus, steepest, 1e-12 * steepest));
        let minus = lambda_minus(&curves, plus, eps);
        prop_assert!(psi(minus.upper.0) <= steepest * eps + 1e-12);
        prop_assert!(minus.lower.0 == 0.0 || psi(minus.lower.0) > steepest * eps - 1e-12);
        prop_assert!(minus.width() <= 1e-4 * steepest);
    }
}

/// φ_λ of one example on the unit ball, as the largest value of the concave R(ε) − λε.
fn hinge_phi(weights: &[f64], x: [f32; 2], lambda: f64) -> [f64; 2] {
    let (model, data) = (svm(weights), dataset(&[x.into()], &[1]));
    let net = |eps: f64| {
        let mut settings = Settings::new(Norm::L2, [eps]);
        (settings.domain, settings.label_cost) = (Some(Domain::Ball { radius: 1.0 }), Some(1.0));
        settings.orders = vec![1.0];
        let risk =
            Analysis::new(&model, &data, settings).unwrap().wasserstein_with(&Loss::Hinge).unwrap()
                [0]
            .empirical;
        [risk.lower.0 - lambda * eps, risk.upper.0 - lambda * eps]
    };
    let (mut near, mut far) = (1e-9, 3.0);
    for _ in 0..36 {
        let (a, b) = (near + (far - near) * 0.38, near + (far - near) * 0.62);
        if net(a)[1] < net(b)[1] { near = a } else { far = b }
    }
    net(far)
}

#[test]
fn the_hinge_svm_matches_values_from_brute_force() {
    let cases = [
        ([2.0, 0.0], [0.6, 0.6], 0.0, 3.0),
        ([2.0, 0.0], [0.6, 0.6], 0.5, 2.18394906),
        ([2.0, 0.0], [0.6, 0.6], 1.0, 1.45880287),
        ([2.0, 0.0], [0.6, 0.6], 2.0, 0.2),
        ([1.0, 0.0], [0.0, 0.8], 0.5, 1.41720237),
    ];
    for (weights, x, lambda, phi) in cases {
        let ends = hinge_phi(&weights, x, lambda);
        assert!(ends.iter().all(|end| (end - phi).abs() < 3e-6), "{ends:?} against {phi}");
    }
}

/// A loss that states nothing about itself but that it falls: 1/(1 + m²) for a positive margin m.
struct Bell;

impl MarginLoss for Bell {
    fn at(&self, margin: f64) -> Interval {
        let margin = Interval::exact(margin.clamp(0.0, 1e100));
        Interval::exact(1.0) / (margin * margin + 1.0)
    }

    fn maximum(&self) -> Option<f64> {
        Some(1.0)
    }
}

impl fmt::Display for Bell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("bell")
    }
}

#[test]
fn any_falling_loss_can_be_bracketed() {
    let (model, data) = (svm(&[1.0]), dataset(&[vec![2.0]], &[1]));
    let mut settings = Settings::new(Norm::L2, [0.5]);
    settings.orders = vec![1.0, f64::INFINITY];
    let found = Analysis::new(&model, &data, settings).unwrap().wasserstein_with(&Bell).unwrap();
    // W₁ spends its budget on the move with the best rise for its length.
    let loss = |t: f64| 1.0 / (1.0 + (2.0 - t).powi(2));
    let best = (1..=20_000)
        .map(|i| f64::from(i) / 1e4)
        .map(|t| (loss(t) - loss(0.0)) / t)
        .fold(0.0, f64::max);
    assert!(
        found[0].empirical.contains(loss(0.0) + 0.5 * best) && found[0].empirical.width() < 1e-3,
        "{}",
        found[0].empirical
    );
    assert!(closes_on(found[1].empirical, loss(0.5), 1e-6));
}

#[test]
fn a_loss_that_is_not_a_number_leaves_no_finite_upper_end() {
    let point = Attained { distance: 0.5, loss: 0.25, branch: 0 };
    let mut broken = LossCurve::of_points(0.0, [point]);
    broken.above[1].start = f64::NAN;
    assert!(!broken.at(1.0, false).hi.is_finite());
    let curves = [LossCurve::of_points(0.0, [point]), broken];
    for order in [1.0, 2.0, 3.5] {
        let risk = Ball { radius: 0.3, order, label_cost: 1.0 }.worst_case(&curves).risk;
        assert!(risk.upper.0 == f64::INFINITY && risk.lower.0 <= 0.25, "{risk:?}");
    }
    assert_eq!(lambda_plus(&curves).upper.0, f64::INFINITY);
}
