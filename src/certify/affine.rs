//! A linear model as one matrix. Its planes are exact and hold at every radius.

use std::sync::{Arc, OnceLock};

use super::{Plane, Planes, rivals};
use crate::model::graph::{Graph, Op};
use crate::rounding::{Interval, greatest, up};
use crate::threat::Norm;

/// One row for each wrong class: its weights, and a bound on their error in the dual norm.
type Differences = Vec<(usize, Arc<[f64]>, f64)>;

pub(crate) struct AffineModel<'a> {
    graph: &'a Graph,
    norm: Norm,
    by_label: Vec<OnceLock<Differences>>,
}

impl<'a> AffineModel<'a> {
    /// `None` unless the graph is linear.
    pub fn new(graph: &'a Graph, norm: Norm) -> Option<Self> {
        let by_label = vec![OnceLock::new(); graph.classes()];
        graph.is_linear().then_some(Self { graph, norm, by_label })
    }

    /// Holds the weights and the bias of v_label − v_class.
    pub fn difference(&self, label: usize, class: usize) -> (Vec<Interval>, Interval) {
        let (nodes, zero) = (&self.graph.nodes, Interval::exact(0.0));
        let mut rows: Vec<_> = nodes.iter().map(|node| vec![zero; node.units]).collect();
        let output = &mut rows[self.graph.output()];
        (output[label], output[class]) = (1.0.into(), (-1.0).into());
        let mut bias = zero;
        for node in nodes[1..].iter().rev() {
            let (Op::Affine(affine), Some(row)) = (&node.op, rows.pop()) else { unreachable!() };
            for (unit, &factor) in row.iter().enumerate().filter(|(_, factor)| **factor != zero) {
                bias = bias + factor * affine.bias[unit];
                for (input, map) in &affine.terms {
                    let factor = factor * (Interval::new(-map.error, map.error) + 1.0);
                    let sums = &mut rows[*input];
                    map.visit_row(unit, |source, weight| {
                        sums[source] = sums[source] + factor * weight
                    });
                }
            }
        }
        (rows.swap_remove(Graph::INPUT), bias)
    }

    fn differences(&self, label: usize) -> &Differences {
        self.by_label[label].get_or_init(|| {
            let row = |class| {
                let weights = self.difference(label, class).0;
                let errors: Vec<_> = weights.iter().map(|weight| weight.radius()).collect();
                (
                    class,
                    weights.iter().map(|weight| weight.middle()).collect(),
                    self.norm.dual().above(&errors),
                )
            };
            rivals(self.graph, label).map(row).collect()
        })
    }

    /// At least how fast the margin of this label changes with distance.
    pub fn lipschitz(&self, label: usize) -> f64 {
        let rates = self
            .differences(label)
            .iter()
            .map(|(_, weights, drift)| up::add(self.norm.dual().above(weights), *drift));
        rates.fold(0.0, greatest)
    }

    /// The planes at an example whose `gaps` to the wrong classes are known.
    pub fn planes(&self, label: usize, gaps: &[Interval]) -> Planes {
        let planes =
            self.differences(label).iter().zip(gaps).map(|((class, weights, drift), gap)| Plane {
                class: *class,
                weights: weights.clone(),
                at_centre: gap.lo,
                drift: *drift,
                at_least: f64::NEG_INFINITY,
            });
        Planes { radius: f64::INFINITY, planes: planes.collect() }
    }
}
