//! The small graph that every model becomes: affine maps, activations and maxima over flat vectors.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::Activation;
use super::linear::{Linear, Lists};
use super::rescaling::{Operation, Rescaling, factors, images};
use crate::error::{Result, refuse};
use crate::rounding::{HUGE, Interval};

/// The most units in one layer.
pub const MAX_UNITS: usize = 1 << 24;

/// The most units in all the layers of a model. ResNet-50 has 27 million at 224×224.
pub const MAX_TOTAL_UNITS: usize = 1 << 26;

/// A node's place in [`Graph::nodes`].
pub(crate) type NodeId = usize;

/// The sum of a bias and linear maps of earlier nodes. A residual connection has two terms.
#[derive(Clone, Debug)]
pub(crate) struct Affine {
    pub terms: Vec<(NodeId, Linear)>,
    /// Holds the real bias of each unit.
    pub bias: Vec<Interval>,
    /// If folding rounded any of the terms or biases: an exact node, and the steps that make this
    /// one of it.
    unfolded: Option<(Arc<Affine>, Vec<Rescaling>)>,
}

impl Affine {
    pub fn new(terms: Vec<(NodeId, Linear)>, bias: impl IntoIterator<Item = f64>) -> Self {
        Self { terms, bias: bias.into_iter().map(Interval::exact).collect(), unfolded: None }
    }

    pub fn of(input: NodeId, map: Linear) -> Self {
        let zeros = std::iter::repeat_n(0.0, map.outputs());
        Self::new(vec![(input, map)], zeros)
    }

    /// This node followed by some steps, where the weights allow it.
    pub fn rescaled(&self, steps: &[Rescaling]) -> Option<Self> {
        let steps: Vec<_> = steps.iter().filter(|step| !step.changes_nothing()).cloned().collect();
        let terms = if steps.iter().all(|step| step.operation == Operation::Add) {
            self.terms.clone()
        } else {
            let factors = factors(&steps, self.bias.len());
            let scaled =
                self.terms.iter().map(|(input, map)| Some((*input, map.scaled(&factors)?)));
            scaled.collect::<Option<_>>()?
        };
        let mut folded = Self { terms, bias: images(&steps, self.bias.clone()), unfolded: None };
        if folded.weight_error() != 0.0 || folded.bias.iter().any(|bias| bias.lo != bias.hi) {
            let first = self.unfolded.clone();
            let (exact, earlier) = first.unwrap_or_else(|| (Arc::new(self.clone()), Vec::new()));
            folded.unfolded = Some((exact, [earlier, steps].concat()));
        }
        Some(folded)
    }

    /// A node with exact weights and biases, and the steps that make this one of it. Its terms are
    /// in the same order, but may name other inputs.
    pub fn as_stored(&self) -> (&Self, &[Rescaling]) {
        self.unfolded.as_ref().map_or((self, &[]), |(exact, steps)| (exact, steps))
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
    pub fn inputs(&self) -> SmallVec<[NodeId; 2]> {
        match self {
            Self::Input => smallvec![],
            Self::Affine(affine) => affine.terms.iter().map(|term| term.0).collect(),
            Self::Activation(input, _) | Self::Max(input, _) => smallvec![*input],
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

    /// About the work of one pass forward and back.
    pub fn pass_cost(&self) -> f64 {
        let products = self.nodes.iter().map(|node| match &node.op {
            Op::Affine(affine) => node.units * affine.fan_in(),
            _ => 0,
        });
        0.05 * products.sum::<usize>() as f64 + 3.0 * self.units() as f64 + 500.0
    }

    /// Whether it has about ten million multiplications or more, so that steps which seldom
    /// succeed cost too much to try.
    pub fn is_large(&self) -> bool {
        self.pass_cost() > 5e5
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
        if !(1..=MAX_UNITS).contains(&units) {
            refuse!("its result has {units} units, and must have from 1 to {MAX_UNITS}");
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
        if self.units() > MAX_TOTAL_UNITS {
            refuse!("the model has {} units, and the limit is {MAX_TOTAL_UNITS}", self.units());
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
