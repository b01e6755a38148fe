//! Tu et al.'s λ⁺ and λ⁻, in their metric ‖x − x′‖ + 1[y ≠ y′].
//!
//! λ⁺ = max_i sup (loss(z) − loss(z_i)) / d(z, z_i) is the steepest rise of the loss from any
//! example (their Lemma 3), so it can be read off the loss curves.

use super::curve::{LossCurve, Segment, mean};
use super::dual::Ball;
use crate::bracket::{Bracket, Lower, Upper};
use crate::rounding::{down, up};

/// The cost of changing a label.
pub const LABEL_COST: f64 = 1.0;

fn offset(branch: u32) -> f64 {
    if branch == 0 { 0.0 } else { LABEL_COST }
}

/// The steepest rise that a witness shows, and that witness's place in [`LossCurve::below`].
pub fn steepest_witness(curve: &LossCurve) -> (Lower, usize) {
    let rises = curve.below.iter().enumerate().filter_map(|(index, point)| {
        let (rise, run) =
            (down::sub(point.loss, curve.clean.hi), up::add(point.distance, offset(point.branch)));
        (rise > 0.0 && run > 0.0).then(|| (Lower(down::div(rise, run)), index))
    });
    rises.fold((Lower(0.0), 0), |best, new| if new.0 > best.0 { new } else { best })
}

/// At least the steepest rise on the part of a segment from `from` on. The ratio of two linear
/// functions is monotone, so its largest value is at an end.
fn steepest_on(segment: &Segment, clean: f64, from: f64) -> f64 {
    let ratio = |distance: f64| match up::sub(segment.at(distance), clean) {
        _ if distance == f64::INFINITY => segment.rate,
        rise if rise <= 0.0 => 0.0,
        rise => up::div(rise, down::add(distance, offset(segment.branch))),
    };
    crate::rounding::greatest(ratio(segment.from.max(from)), ratio(segment.to))
}

/// At least the steepest rise from one example. Near the example a segment cannot show it unless
/// the loss is flat there, so a local Lipschitz bound covers the first shell.
pub fn steepest_possible(curve: &LossCurve) -> Upper {
    let bounds = curve.steepness.iter().chain(&[(0.0, 0.0)]).map(|&(radius, constant)| {
        let rest = curve.above.iter().filter(|segment| segment.branch != 0 || segment.to > radius);
        let from = |segment: &Segment| if segment.branch == 0 { radius } else { 0.0 };
        rest.map(|s| steepest_on(s, curve.clean.lo, from(s)))
            .fold(constant, crate::rounding::greatest)
    });
    Upper(bounds.fold(f64::INFINITY, f64::min))
}

/// Roughly the largest distance at which the curve may rise more steeply than `slope`.
pub fn last_steeper(curve: &LossCurve, slope: f64) -> f64 {
    let last = |segment: &Segment| {
        let excess = |t: f64| segment.at(t) - curve.clean.lo - slope * (t + offset(segment.branch));
        let crossing = segment.from + excess(segment.from) / (slope - segment.rate);
        match excess(segment.from) > 0.0 {
            _ if segment.rate >= slope
                && (segment.to.is_infinite() || excess(segment.to) > 0.0) =>
            {
                segment.to
            }
            true => crossing.min(segment.to),
            false => 0.0,
        }
    };
    curve.above.iter().map(last).fold(0.0, f64::max)
}

/// λ⁺.
pub fn lambda_plus(curves: &[LossCurve]) -> Bracket {
    Bracket {
        lower: Lower(curves.iter().map(|curve| steepest_witness(curve).0.0).fold(0.0, f64::max)),
        upper: Upper(curves.iter().map(|curve| steepest_possible(curve).0).fold(0.0, f64::max)),
    }
}

/// ψ(λ) = mean φ_λ − mean loss, from the brackets on those two.
pub fn psi(mean_phi: Bracket, mean_loss: crate::rounding::Interval) -> Bracket {
    Bracket {
        lower: Lower(down::sub(mean_phi.lower.0, mean_loss.hi).max(0.0)),
        upper: Upper(up::sub(mean_phi.upper.0, mean_loss.lo)),
    }
}

/// λ⁻ = inf { λ ≥ 0 : ψ(λ) ≤ λ⁺ε }, which is at most λ⁺.
pub fn lambda_minus(curves: &[LossCurve], lambda_plus: Bracket, eps: f64) -> Bracket {
    let (ball, mean_loss) = (
        Ball { radius: 1.0, order: 1.0, label_cost: LABEL_COST },
        mean(curves.iter().map(|c| c.clean)),
    );
    let (surely, at_most) =
        (down::mul(lambda_plus.lower.0, eps), up::mul(lambda_plus.upper.0, eps));
    let mut known = Bracket { lower: Lower(0.0), upper: lambda_plus.upper };
    // ψ falls, so each evaluation settles one side or shows that λ lies in the undecided band.
    let mut band: Option<(f64, f64)> = None;
    // Each evaluation is a pass over the sample, so a large one gets fewer digits.
    let (mut lambda, tolerance) = (0.0, (1e-9 * curves.len() as f64).max(1e-6));
    for round in 0..24 {
        let psi = psi(ball.mean_phi(curves, lambda), mean_loss);
        if psi.upper.0 <= surely {
            known.upper = Upper(lambda);
        } else if psi.lower.0 > at_most {
            known.lower = Lower(lambda);
        } else {
            band = Some(
                band.map_or((lambda, lambda), |(from, to)| (from.min(lambda), to.max(lambda))),
            );
        }
        let top = known.upper.0.min(4.0 * lambda_plus.lower.0.max(lambda));
        let settled = |(from, to): (f64, f64)| {
            (from - known.lower.0).max(known.upper.0 - to) <= tolerance * top
        };
        if known.width() <= tolerance * top || band.is_some_and(settled) {
            break;
        }
        lambda = 0.5
            * match band {
                None => known.lower.0 + top,
                Some((from, _)) if round % 2 == 0 && from > 0.0 => known.lower.0 + from,
                Some((_, to)) => to + top,
            };
    }
    known
}
