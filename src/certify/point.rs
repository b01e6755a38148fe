//! Enclosing the model's output at a single point, for the referee.

use std::ops::Range;

use super::{Certifier, deep, exact, narrow, rivals};
use crate::margin::{Gaps, Score};
use crate::model::graph::{Graph, Node, NodeId, Op};
use crate::rounding::Interval;

/// The logits at one point, enclosed.
pub(crate) struct Enclosure {
    /// Holds v_label − v_class for each wrong class.
    pub gaps: Gaps,
    /// Holds each logit.
    pub logits: Vec<Interval>,
    /// About the largest sum of absolute terms in the last linear layers.
    pub scale: f64,
}

impl Enclosure {
    /// Whether the logits are known about as well as `f32` knows them.
    fn is_sharp(&self) -> bool {
        self.gaps.iter().all(|gap| gap.hi - gap.lo < 1e-6 * self.scale) || self.scale < 1e-100
    }
}

impl Certifier<'_> {
    /// Encloses the model's output at a point with `f32` coordinates. `None` if it overflows.
    pub fn enclose(&mut self, point: &[f64], label: usize) -> Option<Enclosure> {
        let graph = self.ranges.graph;
        let (shallow, precisions) = deep::precisions(graph);
        let mut found = None;
        if shallow && self.propagate_point(point, graph.output()).is_some() {
            found = Some(self.enclosure(label));
        }
        for precision in precisions {
            if found.as_ref().is_some_and(Enclosure::is_sharp) {
                break;
            }
            found =
                self.propagate_digits(point, precision).map(|()| self.enclosure(label)).or(found);
        }
        let mut found = found?;
        let margin = Score::Margin.of(found.gaps.iter().copied());
        if margin.lo <= 0.0 && margin.hi > 0.0 && found.is_sharp() {
            let mut exact = exact::gaps(graph, point, label);
            exact.remove(label);
            found.gaps.iter_mut().zip(exact).for_each(|(gap, exact)| narrow(gap, exact));
        }
        Some(found)
    }

    pub(super) fn propagate_point(&mut self, point: &[f64], last: NodeId) -> Option<()> {
        self.kept_radius = None;
        self.ranges.assume(Graph::INPUT, point.iter().map(|&x| x.into()))?;
        (1..=last).try_for_each(|id| self.ranges.propagate(id))
    }

    /// Gives the last linear layers their ranges at a point, from a pass with this many digits.
    fn propagate_digits(&mut self, point: &[f64], precision: usize) -> Option<()> {
        let (graph, first) = (self.ranges.graph, last_linear_layers(self.ranges.graph).start);
        self.kept_radius = None;
        let known = deep::ranges(graph, point, first, precision)?;
        for (id, ranges) in known.into_iter().enumerate() {
            if id >= first && matches!(graph.nodes[id].op, Op::Affine(_)) {
                // For the scales of its terms.
                self.ranges.propagate(id)?;
            }
            ranges.into_iter().try_for_each(|ranges| self.ranges.assume(id, ranges))?;
        }
        Some(())
    }

    fn enclosure(&self, label: usize) -> Enclosure {
        let graph = self.ranges.graph;
        let logits = self.ranges.of(graph.output()).to_vec();
        let gaps = rivals(graph, label).map(|class| logits[label] - logits[class]).collect();
        let scales = last_linear_layers(graph).flat_map(|id| &self.ranges.nodes[id].scales);
        let sizes = scales.copied().chain(logits.iter().map(|logit| logit.magnitude()));
        Enclosure { gaps, scale: sizes.fold(0.0, f64::max), logits }
    }
}

/// The last affine nodes that follow each other.
fn last_linear_layers(graph: &Graph) -> Range<NodeId> {
    let affine = |node: &Node| matches!(node.op, Op::Affine(_));
    let end = graph.nodes.iter().rposition(affine).unwrap_or(graph.output()) + 1;
    graph.nodes[..end]
        .iter()
        .rposition(|node| !affine(node))
        .map_or(end, |last| last + 1)
        .min(graph.output())..end
}
