//! The rules for difference quotients, which give local Lipschitz bounds.
//!
//! Within a ball, an activation's output changes by its input's change times some slope that the
//! function has there. Dividing by ‖x′ − x‖ turns the network into one without biases, on the unit
//! ball, whose activations are only known to lie between two slopes. The same backward pass then
//! bounds how fast a margin can fall.

use super::relax::{Line, Lines};
use crate::model::graph::Op;
use crate::rounding::{Interval, TINY, greatest, least};

/// The members of a window that can be its largest. A maximum changes by no less than the least of
/// their changes, and by no more than the greatest.
fn contenders(window: &[u32], ball: &[Interval]) -> impl Iterator<Item = u32> {
    let floor = window.iter().map(|&unit| ball[unit as usize].lo).fold(f64::MIN, f64::max);
    window.iter().copied().filter(move |&unit| ball[unit as usize].hi >= floor)
}

fn hull(window: &[u32], ball: &[Interval], changes: &[Interval]) -> Interval {
    let moving = contenders(window, ball).map(|unit| changes[unit as usize]);
    moving.fold(Interval::exact(0.0), |a, b| Interval::new(least(a.lo, b.lo), greatest(a.hi, b.hi)))
}

/// The quotients of a nonlinear node, from its input's ranges over the `ball` and its `changes`.
pub(super) fn ranges(op: &Op, ball: &[Interval], changes: &[Interval]) -> Vec<Interval> {
    match op {
        Op::Activation(_, function) => {
            let unit = |(&z, &change): (&Interval, &Interval)| match function.slopes(z) {
                Interval { lo: 0.0, hi: 0.0 } => 0.0.into(),
                // The change can be zero, so the largest slope alone decides the range.
                Interval { lo: 0.0.., hi: 1.0 } => {
                    Interval::new(least(change.lo, 0.0), greatest(change.hi, 0.0))
                }
                slopes => change * slopes,
            };
            ball.iter().zip(changes).map(unit).collect()
        }
        Op::Max(_, windows) => windows.iter().map(|window| hull(window, ball, changes)).collect(),
        Op::Input | Op::Affine(_) => unreachable!("only nonlinear nodes have their own rule"),
    }
}

/// The lines around those quotients.
pub(super) fn lines(op: &Op, ball: &[Interval], changes: &[Interval], rounding: f64) -> Vec<Lines> {
    let padded = |unit: u32, [lower, upper]: [(f64, f64); 2]| Lines {
        lower: Line::padded(unit, lower.0, lower.1, changes[unit as usize], -rounding),
        upper: Line::padded(unit, upper.0, upper.1, changes[unit as usize], rounding),
    };
    match op {
        Op::Activation(_, function) => {
            let unit = |((&z, &change), unit)| padded(unit, between(function.slopes(z), change));
            ball.iter().zip(changes).zip(0..).map(unit).collect()
        }
        Op::Max(_, windows) => {
            let unit = |window: &[u32]| match contenders(window, ball).collect::<Vec<_>>()[..] {
                [winner] => padded(winner, [(1.0, 0.0); 2]),
                _ => {
                    let range = hull(window, ball, changes);
                    padded(window[0], [(0.0, range.lo), (0.0, range.hi)])
                }
            };
            windows.iter().map(unit).collect()
        }
        Op::Input | Op::Affine(_) => unreachable!("only nonlinear nodes have their own rule"),
    }
}

/// Chords below the concave min(a·z, b·z) and above the convex max(a·z, b·z), for slopes [a, b].
fn between(slopes: Interval, z: Interval) -> [(f64, f64); 2] {
    if slopes.lo == slopes.hi {
        return [(slopes.lo, 0.0); 2];
    }
    [least, greatest].map(|extreme| {
        let [first, last] = [z.lo, z.hi].map(|z| extreme(slopes.lo * z, slopes.hi * z));
        let slope = (last - first) / (z.hi - z.lo).max(TINY);
        (slope, extreme(first - slope * z.lo, last - slope * z.hi))
    })
}
