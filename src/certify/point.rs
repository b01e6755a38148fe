//! Enclosing the model's output at a single point, for the referee.

use super::{ALLOWANCE, Certifier, Depth, deep, exact, narrow, rivals};
use crate::margin::{Gaps, Score};
use crate::model::graph::{Graph, NodeId, Op};
use crate::rounding::Interval;
use crate::threat::{Domain, Neighbourhood, Norm};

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
    /// Whether the gaps are known to this share of the scale.
    fn is_within(&self, share: f64) -> bool {
        self.gaps.iter().all(|gap| gap.hi - gap.lo < share * self.scale) || self.scale < 1e-100
    }

    /// Whether the logits are known about as well as `f32` knows them.
    fn is_sharp(&self) -> bool {
        self.is_within(1e-6)
    }
}

impl Certifier<'_> {
    /// Encloses the model's output at a point with `f32` coordinates. `None` if it overflows.
    pub fn enclose(&mut self, point: &[f64], label: usize) -> Option<Enclosure> {
        let graph = self.ranges.graph;
        let mut found = self.propagate_point(point, graph.output()).map(|()| self.enclosure(label));
        let blurred = |found: &Option<Enclosure>| !found.as_ref().is_some_and(Enclosure::is_sharp);
        if blurred(&found) && found.as_ref().is_some_and(|found| found.is_within(1e-2)) {
            found = self.enclose_by_relaxation(point, label, Depth::Intervals, &[]).or(found);
        }
        let known = if blurred(&found) { deep::ranges(graph, point) } else { Vec::new() };
        for depth in [Depth::Intervals, Depth::Backward] {
            if blurred(&found) {
                found = self.enclose_by_relaxation(point, label, depth, &known).or(found);
            }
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
        self.ranges.start(point.iter().map(|&x| x.into()))?;
        (1..=last).try_for_each(|id| self.ranges.propagate(id))
    }

    fn enclosure(&self, label: usize) -> Enclosure {
        let graph = self.ranges.graph;
        let logits = self.ranges.of(graph.output()).to_vec();
        let gaps = rivals(graph, label).map(|class| logits[label] - logits[class]).collect();
        let affine = |id: &NodeId| matches!(graph.nodes[*id].op, Op::Affine(_));
        let last = (0..graph.nodes.len()).rev().skip_while(|id| !affine(id)).take_while(affine);
        let scales = last.flat_map(|id| &self.ranges.nodes[id].scales);
        let sizes = scales.copied().chain(logits.iter().map(|logit| logit.magnitude()));
        Enclosure { gaps, scale: sizes.fold(0.0, f64::max), logits }
    }

    /// In a deep network even the intervals around one point grow too wide, since they cannot see
    /// errors cancel. A relaxation of radius zero can. It also uses any `known` ranges of the nodes.
    fn enclose_by_relaxation(
        &mut self,
        point: &[f64],
        label: usize,
        depth: Depth,
        known: &[Vec<Interval>],
    ) -> Option<Enclosure> {
        let single: Vec<_> = point.iter().map(|&x| x as f32).collect();
        let near = Neighbourhood::new(Norm::Linf, &Domain::None, &single);
        self.kept_radius = None;
        let found = self.find_ranges_with(&near, 0.0, depth, |certifier, id| {
            for input in certifier.ranges.graph.nodes[id].op.inputs() {
                let ranges = certifier.ranges.nodes[input].ranges.iter_mut();
                ranges.zip(known.get(input).into_iter().flatten()).for_each(|(a, &b)| narrow(a, b));
            }
            Some(())
        });
        self.kept_radius = None;
        found?;
        self.allowance = self.backward.work + ALLOWANCE;
        let output = self.ranges.graph.output();
        for sign in [1.0, -1.0] {
            if self.enclosure(label).is_sharp() {
                break;
            }
            let sides: Vec<_> = (0..self.ranges.graph.classes()).map(|unit| (unit, sign)).collect();
            self.tighten((output, Graph::INPUT), &sides, &near, 0.0);
        }
        Some(self.enclosure(label))
    }
}
