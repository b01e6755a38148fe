//! What the shape of a graph says about where a backward pass is worth its cost.

use crate::model::graph::{Graph, NodeId, Op};
use crate::model::linear::Form;
use crate::threat::Norm;

/// What a node's place in the graph means for its ranges.
#[derive(Clone, Default)]
pub(super) struct Role {
    /// Each unit depends on one feature.
    pointwise: bool,
    /// Intervals are exact over a box of inputs.
    pub exact: bool,
    /// Each unit depends on all the features, so many can share a backward pass without waste.
    pub global: bool,
    /// For an affine map of the input: the dual norm of each row.
    pub row_norms: Vec<f64>,
}

pub(super) fn roles(graph: &Graph, norm: Norm) -> Vec<Role> {
    let mut roles: Vec<Role> = Vec::new();
    for node in &graph.nodes {
        let global = node.op.inputs().iter().any(|&input| roles[input].global);
        roles.push(match &node.op {
            Op::Input => Role { pointwise: true, exact: true, ..Role::default() },
            Op::Activation(input, _) => {
                Role { exact: roles[*input].exact, global, ..Role::default() }
            }
            Op::Max(..) => Role { global, ..Role::default() },
            Op::Affine(affine) => {
                let (input, map) = &affine.terms[0];
                let exact = affine.terms.len() == 1 && roles[*input].pointwise;
                let direct = exact && *input == Graph::INPUT && norm != Norm::Linf;
                Role {
                    pointwise: exact && map.fan_in() <= 1,
                    exact,
                    global: global || matches!(&map.form, Form::Patches(p) if p.runs.len() == 1),
                    row_norms: if direct { map.row_norms(norm.dual()) } else { Vec::new() },
                }
            }
        });
    }
    roles
}

/// The activation after a dense first layer, if every path passes through it. The step from there
/// to the input is the costliest of a backward pass, and many units are settled without it.
pub(super) fn first_dense_layer(graph: &Graph, roles: &[Role]) -> Option<NodeId> {
    let first = graph.nodes.iter().position(|node| matches!(node.op, Op::Activation(..)))?;
    let mut later_inputs = graph.nodes[first + 1..].iter().flat_map(|node| node.op.inputs());
    let piecewise =
        matches!(graph.nodes[first].op, Op::Activation(_, f) if f.is_linear_on(1.0.into()));
    (piecewise && roles[first].global && later_inputs.all(|input| input >= first)).then_some(first)
}
