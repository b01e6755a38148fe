//! A slow evaluation that rounds only where it must, to tell a tie from a near tie.

use crate::model::graph::{Graph, NodeId, Op};
use crate::rounding::Interval;

const ZERO: Interval = Interval::exact(0.0);

/// Holds v_label − v_class at `point`, for each class.
pub(super) fn gaps(graph: &Graph, point: &[f64], label: usize) -> Vec<Interval> {
    let mut values: Vec<Vec<Interval>> = vec![point.iter().map(|&x| x.into()).collect()];
    for id in 1..graph.nodes.len() {
        let unit = |unit| match &graph.nodes[id].op {
            Op::Input | Op::Affine(_) => combination(graph, &values, id, &[(unit, 1.0)]),
            Op::Activation(input, function) => function.image(values[*input][unit]),
            Op::Max(input, windows) => {
                let members =
                    windows.get(unit).iter().map(|&member| values[*input][member as usize]);
                members.reduce(Interval::max).expect("no window is empty")
            }
        };
        values.push((0..graph.nodes[id].units).map(unit).collect());
    }
    let gap = |class| combination(graph, &values, graph.output(), &[(label, 1.0), (class, -1.0)]);
    (0..graph.classes()).map(gap).collect()
}

/// A signed sum of units of one node. The rows of an affine node are combined first, so that two
/// equal rows cancel exactly.
fn combination(
    graph: &Graph,
    values: &[Vec<Interval>],
    id: NodeId,
    units: &[(usize, f64)],
) -> Interval {
    let Op::Affine(affine) = &graph.nodes[id].op else {
        return units.iter().map(|&(unit, sign)| values[id][unit] * sign).sum();
    };
    let mut total = units.iter().map(|&(unit, sign)| affine.bias[unit] * sign).sum::<Interval>();
    for (input, map) in &affine.terms {
        let spread = Interval::new(-map.error, map.error) + 1.0;
        let mut weights = Vec::new();
        for &(unit, sign) in units {
            map.visit_row(unit, |source, weight| {
                if values[*input][source] != ZERO {
                    weights.push((source, spread * (sign * weight)));
                }
            });
        }
        weights.sort_by_key(|weight| weight.0);
        for same in weights.chunk_by(|a, b| a.0 == b.0) {
            total = total
                + same.iter().map(|weight| weight.1).sum::<Interval>() * values[*input][same[0].0];
        }
    }
    total
}
