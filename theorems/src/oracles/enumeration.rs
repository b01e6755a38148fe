//! Quantities on a finite space, by trying every state.

use itertools::Itertools;
use riskbound::numerics::dual::Ball;

use crate::cases::finite::{Measure, Space, State};

/// The order and the label cost of Tu et al.'s metric d_X + 1[y ≠ y′].
pub const TU: Ball = Ball { radius: 1.0, order: 1.0, label_cost: 1.0 };

/// The mean of `value` under a measure.
pub fn expectation(measure: &Measure, value: impl Fn(State) -> f64) -> f64 {
    measure.iter().map(|&(z, mass)| mass * value(z)).sum()
}

/// The risk without an adversary.
pub fn mean_loss(space: &Space, measure: &Measure) -> f64 {
    expectation(measure, |z| space.loss(z))
}

/// T(z): a state of the largest loss within `eps`, under the same label.
pub fn worst_neighbour(space: &Space, z: State, eps: f64) -> State {
    let near = space.states().filter(|&to| to.1 == z.1 && space.apart(z, to) <= eps);
    near.max_by(|&a, &b| space.loss(a).total_cmp(&space.loss(b))).unwrap_or(z)
}

/// T#P, with the masses that arrive at one state added up.
pub fn pushforward(space: &Space, measure: &Measure, eps: f64) -> Measure {
    let arriving = |to| expectation(measure, |z| f64::from(worst_neighbour(space, z, eps) == to));
    space.states().map(|to| (to, arriving(to))).filter(|atom| atom.1 > 0.0).collect()
}

/// The pointwise adversarial risk.
pub fn pointwise(space: &Space, measure: &Measure, eps: f64) -> f64 {
    expectation(measure, |z| space.loss(worst_neighbour(space, z, eps)))
}

/// φ_λ(z) = max f(z′) − λ·d_Z(z, z′)ᵖ, in the metric of `ball`.
pub fn phi(space: &Space, z: State, lambda: f64, ball: Ball) -> f64 {
    let moves = space.states().map(|to| (space.loss(to), space.distance(z, to, ball)));
    let net = |(loss, distance): (f64, f64)| loss - lambda * distance.powf(ball.order);
    moves.filter(|step| step.1.is_finite()).map(net).fold(0.0, f64::max)
}

/// ψ(λ) in Tu et al.'s metric.
pub fn psi(space: &Space, measure: &Measure, lambda: f64) -> f64 {
    expectation(measure, |z| phi(space, z, lambda, TU) - space.loss(z))
}

/// The steepest rise of the loss from any of these states, in the metric of `ball`.
pub fn steepest(space: &Space, from: impl Iterator<Item = State>, ball: Ball) -> f64 {
    let pairs = from.cartesian_product(space.states()).filter(|(a, b)| a != b);
    let slopes = pairs.map(|(a, b)| (space.loss(b) - space.loss(a)) / space.distance(a, b, ball));
    slopes.fold(0.0, f64::max)
}

/// λ⁺, as the steepest rise from an example.
pub fn lambda_plus(space: &Space, measure: &Measure) -> f64 {
    steepest(space, measure.iter().map(|atom| atom.0), TU)
}

/// Every way to move each example as a whole under its own label: the mean loss, and the distances.
pub fn joint_moves(space: &Space, sample: &[State]) -> impl Iterator<Item = (f64, Vec<f64>)> {
    let moves = |&z: &State| {
        let same = space.states().filter(|to| to.1 == z.1);
        same.map(|to| (space.loss(to), space.apart(z, to))).collect_vec()
    };
    sample.iter().map(moves).multi_cartesian_product().map(|moves| {
        let loss = moves.iter().map(|step| step.0).sum::<f64>() / moves.len() as f64;
        (loss, moves.into_iter().map(|step| step.1).collect())
    })
}
