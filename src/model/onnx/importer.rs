//! The graph under construction, and the few ways in which operators add to it.

use ndarray::{Array2, Axis, concatenate};

use super::value::{Kind, Store, Value, size_within_limit};
use crate::error::{Place, Result, refuse};
use crate::model::Activation;
use crate::model::graph::{Affine, Graph, NodeId, Op};
use crate::model::linear::{Form, Linear};
use crate::model::rescaling::Rescaling;

pub struct Importer<'a> {
    pub store: Store<'a>,
    pub graph: Graph,
    /// The batch size that the file declares. It is not positive where it is left open.
    pub batch: i64,
    /// The operator that turned logits into probabilities or a label.
    pub head: Option<String>,
    pub class_names: Option<Vec<String>>,
    /// Pairs of nodes, of which the first is −v or 1 − sigmoid(v) and the second v or sigmoid(v).
    pub complements: Vec<(NodeId, NodeId)>,
}

/// The entries of `value` in the order in which a new channels-last node would store them.
pub fn in_stored_order(value: &Value) -> Result<Vec<f64>> {
    let mut stored = vec![0.0; value.array.len()];
    for (unit, &entry) in Value::of_channels_last(0, value.shape())?.units().zip(&value.array) {
        stored[unit] = entry;
    }
    Ok(stored)
}

/// The map that copies the units in `sources` to a new channels-last node. NaN copies nothing.
pub fn copies(sources: &Value) -> Result<Linear> {
    let units = in_stored_order(sources)?.into_iter();
    Ok(Linear::gather(units.map(|unit| (!unit.is_nan()).then_some(unit as u32))))
}

/// A shape without its batch axis.
fn of_example(shape: &[usize]) -> &[usize] {
    shape.strip_prefix(&[1]).unwrap_or(shape)
}

impl<'a> Importer<'a> {
    pub fn new(store: Store<'a>, example: &[usize], batch: i64) -> Self {
        Self {
            store,
            graph: Graph::new(example),
            batch,
            head: None,
            class_names: None,
            complements: Vec::new(),
        }
    }

    /// Adds a node whose units are in row-major order.
    pub fn push(&mut self, op: Op, name: &str, shape: &[usize]) -> Result<Value> {
        Value::of_node(self.graph.push(op, name, of_example(shape))?, shape)
    }

    /// Adds a node whose units have their channels last.
    pub fn push_image(&mut self, op: Op, name: &str, shape: &[usize]) -> Result<Value> {
        Value::of_channels_last(self.graph.push(op, name, of_example(shape))?, shape)
    }

    /// Marks `logits` as turned into probabilities or a label by `head`.
    pub fn decide(&mut self, logits: &Value, head: &str) -> Result<Value> {
        self.head.get_or_insert(head.into());
        Ok(Value { array: logits.array.clone(), kind: Kind::Decided(logits.node()?) })
    }

    /// A weighted sum of values of one shape.
    pub fn sum(&mut self, parts: &[(&Value, f64)], name: &str) -> Result<Value> {
        let affine = Self::sum_of(parts)?;
        self.push_image(Op::Affine(affine), name, parts[0].0.shape())
    }

    fn sum_of(parts: &[(&Value, f64)]) -> Result<Affine> {
        let terms = parts.iter().map(|&(value, weight)| {
            let rows = in_stored_order(value)?.into_iter().map(|unit| [(unit as u32, weight)]);
            Ok((value.node()?, Linear::exact(Form::Sparse(rows.collect()))))
        });
        Ok(Affine::new(terms.collect::<Result<_>>()?, vec![0.0; parts[0].0.array.len()]))
    }

    /// The parts side by side along an axis. Some may be constants.
    pub fn join(&mut self, parts: &[&Value], axis: Axis) -> Result<Value> {
        // The joined tensor with the entries of one part, and NaN for the others.
        let only = |kept: &dyn Fn(&Value) -> bool| -> Result<Value> {
            let blanked = parts.iter().map(|part| match kept(part) {
                true => part.array.to_owned(),
                false => part.array.mapv(|_| f64::NAN),
            });
            let blanked: Vec<_> = blanked.collect();
            let views: Vec<_> = blanked.iter().map(|part| part.view()).collect();
            Ok(Value::new(concatenate(axis, &views).at("joining its inputs")?, Kind::Double))
        };
        if parts.iter().any(|part| part.is_constant() && part.array.iter().any(|c| c.is_nan())) {
            refuse!("it joins a constant that is not a number");
        }
        let (constants, mut terms) = (only(&Value::is_constant)?, Vec::<(NodeId, Linear)>::new());
        for part in parts.iter().filter(|part| !part.is_constant()) {
            let node = part.node()?;
            if terms.iter().all(|term| term.0 != node) {
                terms.push((node, copies(&only(&|other| other.kind == part.kind)?)?));
            }
        }
        let bias =
            in_stored_order(&constants)?.into_iter().map(|c| if c.is_nan() { 0.0 } else { c });
        self.push_image(Op::Affine(Affine::new(terms, bias)), "Concat", constants.shape())
    }

    /// `function` of each entry.
    pub fn activate(&mut self, value: &Value, function: Activation) -> Result<Value> {
        function.validate()?;
        let (op, shape) = (Op::Activation(value.node()?, function), value.shape());
        let node = self.graph.push(op, function.to_string(), &shape[shape.len().min(1)..])?;
        Ok(Value { array: value.array.clone(), kind: Kind::Units(node) })
    }

    fn has_repeats(&self, value: &Value) -> Result<bool> {
        let mut seen = vec![false; self.graph.nodes[value.node()?].units];
        Ok(value.units().any(|unit| std::mem::replace(&mut seen[unit], true)))
    }

    /// The same tensor with a unit of its own for each entry, which a linear map's rows require.
    pub fn without_repeats(&mut self, value: &Value) -> Result<Value> {
        if self.has_repeats(value)? { self.sum(&[(value, 1.0)], "copy") } else { Ok(value.clone()) }
    }

    /// `weights` (outputs by inputs) applied along the last axis.
    pub fn dense(&mut self, value: &Value, weights: Array2<f64>) -> Result<Value> {
        let (outputs, inputs) = weights.dim();
        if value.shape().last() != Some(&inputs) || value.array.is_empty() {
            refuse!("weights for {inputs} inputs do not fit the shape {:?}", value.shape());
        }
        let value = self.without_repeats(value)?;
        let shape = [&value.shape()[..value.shape().len() - 1], &[outputs]].concat();
        size_within_limit(&shape, value.kind)?;
        // Order the columns as the input is stored, so that they form one run.
        let units: Vec<_> = value.units().collect();
        let mut order: Vec<_> = (0..inputs).collect();
        order.sort_by_key(|&column| units[column]);
        let weights = if order.is_sorted() { weights } else { weights.select(Axis(1), &order) };
        let source = |row: usize, place: usize| Some(units[row * inputs + order[place]]);
        let map = Linear::patches(weights, units.len() / inputs, None, source);
        self.push(Op::Affine(Affine::of(value.node()?, map)), "dense", &shape)
    }

    /// Applies some steps, in which each constant serves `run` entries in row-major order. Where
    /// the value comes straight from an affine node, a changed copy of that node takes its place.
    pub fn rescale(
        &mut self,
        value: &Value,
        name: Option<&str>,
        steps: &[Rescaling],
        run: usize,
    ) -> Result<Value> {
        let by_unit = |layout: &Value| {
            let mut places = vec![0; layout.array.len()];
            layout.units().enumerate().for_each(|(i, unit)| places[unit] = i / run);
            let rearranged = |step: &Rescaling| match step.constants.len() {
                1 => step.clone(),
                _ => Rescaling::new(step.operation, places.iter().map(|&i| step.constant(i))),
            };
            steps.iter().map(rearranged).collect::<Vec<_>>()
        };
        let node = &self.graph.nodes[value.node()?];
        if let Op::Affine(affine) = &node.op
            && node.units == value.array.len()
            && !self.has_repeats(value)?
            && let Some(folded) = affine.rescaled(&by_unit(value))
        {
            let name = name.map_or(node.name.clone(), |name| format!("{} + {name}", node.name));
            let shape = node.shape.clone();
            let kind = Kind::Units(self.graph.push(Op::Affine(folded), name, &shape)?);
            return Ok(Value { array: value.array.clone(), kind });
        }
        let steps = by_unit(&Value::of_channels_last(0, value.shape())?);
        let affine = Self::sum_of(&[(value, 1.0)])?.rescaled(&steps);
        let op = Op::Affine(affine.expect("a sparse map takes any factors"));
        self.push_image(op, name.unwrap_or("scale"), value.shape())
    }
}
