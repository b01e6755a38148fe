//! What a model takes: one tensor, or one input for each column of a table.

use std::collections::HashSet;

use ndarray::Axis;

use super::proto;
use super::value::{Kind, Store, Value, size_within_limit, sizes};
use crate::error::{Place, Result, refuse};
use crate::model::graph::Graph;

pub struct Input<'g> {
    pub names: Vec<&'g str>,
    /// The declared batch size. It is not positive where it is left open.
    pub batch: i64,
    /// The shape of all the inputs together, for a batch of one.
    pub shape: Vec<usize>,
}

impl<'g> Input<'g> {
    pub fn of(graph: &'g proto::Graph, store: &mut Store) -> Result<Self> {
        let stored: HashSet<_> = graph.initializers.iter().map(|tensor| &tensor.name).collect();
        let inputs = graph.inputs.iter().filter(|input| !stored.contains(&input.name));
        let names: Vec<_> = inputs.clone().map(|input| input.name.as_str()).collect();
        let declared =
            inputs.map(|input| declared(input, store).at(format_args!("input {:?}", input.name)));
        let (batch, shape) = match &declared.collect::<Result<Vec<_>>>()?[..] {
            [one] => one.clone(),
            all @ [(batch, _), ..] if all.iter().all(|input| input.1 == [1, 1]) => {
                (*batch, vec![1, all.len()])
            }
            _ => refuse!(
                "a classifier has one input, or one number in each, but this model has {names:?}"
            ),
        };
        Ok(Self { names, batch, shape })
    }

    /// Each name, with the features that it stands for.
    pub fn values(&self) -> Result<Vec<(&'g str, Value)>> {
        let all = Value::of_node(Graph::INPUT, &self.shape)?;
        let each = self.names.iter().enumerate().map(|(column, &name)| match self.names.len() {
            1 => (name, all.clone()),
            _ => (name, Value::new(all.array.select(Axis(1), &[column]), all.kind)),
        });
        Ok(each.collect())
    }

    /// The name of each feature, where each is an input.
    pub fn columns(&self) -> Option<Vec<String>> {
        (self.names.len() > 1).then(|| self.names.iter().map(|&name| name.into()).collect())
    }
}

/// An input's batch size, and its shape for a batch of one.
fn declared(input: &proto::ValueInfo, store: &mut Store) -> Result<(i64, Vec<usize>)> {
    let tensor = input.kind.clone().and_then(|kind| kind.tensor).unwrap_or_default();
    if tensor.element == proto::element::STRING {
        refuse!("it takes text, and only real-valued inputs are supported");
    }
    if store.kind_of(tensor.element)? == Kind::Integer {
        refuse!("it takes integers, and only real-valued inputs are supported");
    }
    let dims: Vec<_> = tensor.shape.unwrap_or_default().dims.iter().map(|dim| dim.size).collect();
    let (batch, example) = match &dims[..] {
        [batch, example @ ..] if !example.is_empty() => (*batch, example),
        whole => (1, whole),
    };
    if example.is_empty() || example.iter().any(|&size| size < 1) {
        refuse!("it has no fixed shape; export it with only the batch size left open");
    }
    let shape = [vec![1], sizes(example)?].concat();
    size_within_limit(&shape, Kind::Units(Graph::INPUT))?;
    Ok((batch, shape))
}
