//! The small graph that every model becomes: affine maps, activations and maxima over flat vectors.

use std::sync::Arc;

use super::Activation;
use super::linear::{Linear, Lists};
use crate::error::{Result, refuse};
use crate::rounding::{HUGE, Interval};
use crate::wide::Wide;

/// The most units that a graph may have, over all its nodes.
pub const MAX_UNITS: usize = 1 << 24;

/// A node's place in [`Graph::nodes`].
pub(crate) type NodeId = usize;

/// The sum of a bias and linear maps of earlier nodes. A residual connection has two terms.
#[derive(Clone, Debug)]
pub(crate) struct Affine {
    pub terms: Vec<(NodeId, Linear)>,
    /// Holds the real bias of each unit.
    pub bias: Vec<Interval>,
    /// What the terms and the biases were computed from, if that rounded any of them.
    pub unfolded: Option<Arc<Unfolded>>,
}

/// A factor, and a shift that is added after it.
pub(crate) type Rescaling = (Wide, Wide);

/// An affine node as a sum of maps with stored weights, of which each unit is then rescaled.
#[derive(Debug)]
pub(crate) struct Unfolded {
    pub maps: Vec<Linear>,
    pub rules: Vec<Rescaling>,
}

impl Affine {
    pub fn new(terms: Vec<(NodeId, Linear)>, bias: impl IntoIterator<Item = f64>) -> Self {
        Self { terms, bias: bias.into_iter().map(Interval::exact).collect(), unfolded: None }
    }

    pub fn of(input: NodeId, map: Linear) -> Self {
        let zeros = std::iter::repeat_n(0.0, map.outputs());
        Self::new(vec![(input, map)], zeros)
    }

    /// This node with each unit rescaled by its rule, where the weights allow it.
    pub fn rescaled(&self, rules: &[Rescaling]) -> Option<Self> {
        let terms = if rules.iter().all(|rule| rule.0 == Wide::ONE) {
            self.terms.clone()
        } else {
            let factors: Vec<_> = rules.iter().map(|rule| rule.0.range()).collect();
            let scaled =
                self.terms.iter().map(|(input, map)| Some((*input, map.scaled(&factors)?)));
            scaled.collect::<Option<_>>()?
        };
        let compose = |(unit, &(factor, shift)): (usize, &Rescaling)| match &self.unfolded {
            Some(first) => (first.rules[unit].0 * factor, first.rules[unit].1 * factor + shift),
            None => (factor, factor * self.bias[unit] + shift),
        };
        let rules: Vec<_> = rules.iter().enumerate().map(compose).collect();
        let bias = rules.iter().map(|rule| rule.1.range()).collect();
        let mut folded = Self { terms, bias, unfolded: None };
        if folded.weight_error() != 0.0 || folded.bias.iter().any(|bias| bias.lo != bias.hi) {
            let maps = match &self.unfolded {
                Some(first) => first.maps.clone(),
                None => self.terms.iter().map(|term| term.1.clone()).collect(),
            };
            folded.unfolded = Some(Arc::new(Unfolded { maps, rules }));
        }
        Some(folded)
    }

    /// The largest number of terms in one unit, the bias included.
    pub fn fan_in(&self) -> usize {
        1 + self.terms.iter().map(|(_, map)| map.fan_in()).sum::<usize>()
    }

    /// The largest relative error of a stored weight.
    pub fn weight_error(&self) -> f64 {
        self.terms.iter().map(|(_, map)| map.error).fold(0.0, f64::max)
    }
}

/// What a node computes.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Input,
    Affine(Affine),
    Activation(NodeId, Activation),
    /// Each unit is the largest of a list of the input's units. No list is empty.
    Max(NodeId, Lists<u32>),
}

impl Op {
    pub fn inputs(&self) -> Vec<NodeId> {
        match self {
            Self::Input => vec![],
            Self::Affine(affine) => affine.terms.iter().map(|term| term.0).collect(),
            Self::Activation(input, _) | Self::Max(input, _) => vec![*input],
        }
    }

    fn renumber(&mut self, new_id: impl Fn(NodeId) -> NodeId) {
        match self {
            Self::Input => {}
            Self::Affine(affine) => {
                affine.terms.iter_mut().for_each(|term| term.0 = new_id(term.0))
            }
            Self::Activation(input, _) | Self::Max(input, _) => *input = new_id(*input),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub units: usize,
    /// What the node stands for in the user's model, such as "Conv 3×3 + BatchNormalization".
    pub name: String,
    /// Its shape in the user's model, for one example.
    pub shape: Vec<usize>,
}

/// Nodes in an order in which each follows its inputs. The first is the input, the last the logits.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    pub const INPUT: NodeId = 0;

    pub fn new(shape: &[usize]) -> Self {
        let units = shape.iter().product();
        Self {
            nodes: vec![Node { op: Op::Input, units, name: "input".into(), shape: shape.into() }],
        }
    }

    pub fn output(&self) -> NodeId {
        self.nodes.len() - 1
    }

    pub fn features(&self) -> usize {
        self.nodes[Self::INPUT].units
    }

    pub fn classes(&self) -> usize {
        self.nodes[self.output()].units
    }

    pub fn units(&self) -> usize {
        self.nodes.iter().map(|node| node.units).sum()
    }

    pub fn is_linear(&self) -> bool {
        self.nodes.iter().all(|node| matches!(node.op, Op::Input | Op::Affine(_)))
    }

    /// Adds a node, after checking what the rounding analysis assumes of it.
    pub fn push(&mut self, op: Op, name: impl Into<String>, shape: &[usize]) -> Result<NodeId> {
        let units = match &op {
            Op::Input => unreachable!("a graph has one input"),
            Op::Affine(affine) => {
                check_magnitudes(affine)?;
                affine.bias.len()
            }
            Op::Activation(input, _) => self.nodes[*input].units,
            Op::Max(_, windows) => windows.len(),
        };
        if units == 0 {
            refuse!("its result is empty");
        }
        self.nodes.push(Node { op, units, name: name.into(), shape: shape.into() });
        Ok(self.output())
    }

    /// The part of the graph that `output` depends on.
    pub fn pruned_to(mut self, output: NodeId) -> Result<Self> {
        let mut needed = vec![false; self.nodes.len()];
        (needed[Self::INPUT], needed[output]) = (true, true);
        for id in (0..=output).rev() {
            if needed[id] {
                self.nodes[id].op.inputs().into_iter().for_each(|input| needed[input] = true);
            }
        }
        let mut keep = needed.iter();
        self.nodes.retain(|_| keep.next() == Some(&true));
        let kept: Vec<_> = (0..needed.len()).filter(|&id| needed[id]).collect();
        for node in &mut self.nodes {
            node.op.renumber(|id| kept.partition_point(|&earlier| earlier < id));
        }
        if self.units() > MAX_UNITS {
            refuse!("the model has {} units, and the limit is {MAX_UNITS}", self.units());
        }
        Ok(self)
    }

    /// This graph applied to `first`, a map of the same input.
    pub fn after(&self, first: Affine, name: &str) -> Result<Self> {
        let shape = &self.nodes[Self::INPUT].shape;
        let mut graph = Self::new(shape);
        graph.push(Op::Affine(first), name, shape)?;
        for node in &self.nodes[1..] {
            let mut node = node.clone();
            node.op.renumber(|id| id + 1);
            graph.nodes.push(node);
        }
        Ok(graph)
    }
}

fn check_magnitudes(affine: &Affine) -> Result<()> {
    let in_range = |value: f64| value.abs() <= HUGE;
    let weights = affine.terms.iter().flat_map(|(_, map)| map.weights());
    let biases = affine.bias.iter().map(|bias| bias.magnitude());
    if let Some(value) = weights.chain(biases).find(|&value| !in_range(value)) {
        refuse!("it has the weight {value:e}; weights must be finite and at most {HUGE:e} in size");
    }
    if !affine.terms.iter().all(|(_, map)| map.error < 1e-9) {
        refuse!("its weights underflow when they are scaled");
    }
    Ok(())
}
