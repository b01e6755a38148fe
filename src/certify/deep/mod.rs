//! A forward pass with many digits, for networks so deep that intervals around one point grow as
//! wide as the values.

mod affine;
mod digits;
mod functions;

use std::ops::Range;

use crate::model::Activation;
use crate::model::graph::{Graph, NodeId, Op};
use crate::model::linear::Lists;
use crate::rounding::{HUGE, Interval, greatest};
use digits::{BITS, Digits};

/// About the units that are worked on together, so that their digits stay in the cache.
const CHUNK: usize = 512;

/// The most digits that a pass starts with.
const MAX_PRECISION: usize = 28;

/// Intervals are worth a try if errors grow by fewer bits than this.
const SHALLOW: f64 = 30.0;

/// A guess at the bits by which a radius grows from the input to the logits, beside the values. A
/// sum of n terms grows by about √n less than the sum of their sizes.
fn growth(graph: &Graph) -> f64 {
    let mut bits: Vec<f64> = Vec::new();
    for node in &graph.nodes {
        bits.push(match &node.op {
            Op::Input => 0.0,
            Op::Affine(affine) => {
                let each = affine.terms.iter().map(|(input, map)| {
                    bits[*input] + (0.8 * (map.fan_in() as f64).sqrt()).max(1.0).log2()
                });
                each.fold(0.0, f64::max)
            }
            Op::Activation(input, Activation::Relu | Activation::Clip(0.0, _)) => {
                bits[*input] - 1.0
            }
            Op::Activation(input, _) | Op::Max(input, _) => bits[*input],
        });
    }
    bits[graph.output()]
}

/// Whether plain intervals may be sharp, and the numbers of digits to try after them.
pub(super) fn precisions(graph: &Graph) -> (bool, impl Iterator<Item = usize>) {
    let bits = growth(graph);
    let first = 1 + ((bits.max(SHALLOW) + 24.0) / f64::from(BITS)).ceil() as usize;
    let more = |&last: &usize| (last < MAX_PRECISION).then(|| (last * 3 / 2).min(MAX_PRECISION));
    (bits < SHALLOW, std::iter::successors(Some(first.min(MAX_PRECISION)), more))
}

/// Holds the units at `point`, for the nodes from `first` on and those that they read. `None` if
/// they overflow.
pub(super) fn ranges(
    graph: &Graph,
    point: &[f64],
    first: NodeId,
    precision: usize,
) -> Option<Vec<Option<Vec<Interval>>>> {
    let values = values(graph, point, first, precision)?.into_iter();
    Some(values.map(|node| node.map(|node| node.ranges().collect())).collect())
}

fn values(
    graph: &Graph,
    point: &[f64],
    first: NodeId,
    precision: usize,
) -> Option<Vec<Option<Digits>>> {
    let mut last_reader: Vec<_> = (0..graph.nodes.len()).collect();
    for (id, node) in graph.nodes.iter().enumerate() {
        node.op.inputs().into_iter().for_each(|input| last_reader[input] = id);
    }
    let mut values: Vec<Option<Digits>> = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let of = |input: NodeId| values[input].as_ref().expect("it is kept for its readers");
        let value = match &node.op {
            Op::Input => Digits::exact(point.iter().copied(), precision),
            Op::Affine(affine) => affine::apply(affine, of),
            Op::Activation(input, function) => {
                in_chunks(node.units, CHUNK, |units| of(*input).part(units).activated(*function))
            }
            Op::Max(input, windows) => {
                in_chunks(node.units, CHUNK, |units| maxima(of(*input), windows, units))
            }
        };
        (value.size() <= HUGE).then_some(())?;
        values.push(Some(value.significant()));
        for input in node.op.inputs().into_iter().filter(|_| id < first) {
            values[input].take_if(|_| last_reader[input] == id);
        }
    }
    Some(values)
}

fn in_chunks(units: usize, size: usize, work: impl FnMut(Range<usize>) -> Digits) -> Digits {
    let chunks = (0..units).step_by(size).map(|start| start..units.min(start + size));
    Digits::joined(chunks.map(work).collect())
}

/// max(a, b) = a + max(b − a, 0). A maximum moves by no more than its members do.
fn maxima(input: &Digits, windows: &Lists<u32>, units: Range<usize>) -> Digits {
    let windows: Vec<_> = units.map(|unit| windows.get(unit)).collect();
    let mut radii = vec![0.0; windows.len()];
    let members = (0..windows.iter().map(|window| window.len()).fold(0, usize::max)).map(|turn| {
        let places = windows.iter().map(|window| window[turn.min(window.len() - 1)] as usize);
        let (member, own) = input.gather(&places.collect::<Vec<_>>()).split();
        radii.iter_mut().zip(own).for_each(|(radius, own)| *radius = greatest(*radius, own));
        member
    });
    let largest = members.reduce(|largest, member| (member - &largest).positive_part() + &largest);
    largest.expect("no window is empty").give_or_take(radii)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use num_rational::BigRational;
    use rand::{RngExt, SeedableRng};

    use super::digits::tests::real;
    use super::*;
    use crate::model::graph::Affine;
    use crate::model::linear::{Form, Linear};
    use crate::model::rescaling::{Operation, Rescaling};

    const WIDTH: usize = 12;

    type Block = (NodeId, Vec<BigRational>);

    /// Six blocks, each a rescaled dense or sparse layer, a leaky ReLU and a maximum, with the exact
    /// values after each. The weights range over this many bits.
    fn network(bits: i32) -> (Graph, Vec<f64>, Vec<Block>) {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut draw =
            || random.random_range(-1.0..1.0f64) * 0.5f64.powi(random.random_range(0..=bits));
        let point: Vec<_> = (0..WIDTH).map(|_| draw()).collect();
        let mut exact: Vec<_> = point.iter().map(|&x| real(x)).collect();
        let (mut graph, mut expected) = (Graph::new(&[WIDTH]), Vec::new());
        for block in 0..6 {
            let weights = Array2::from_shape_simple_fn((WIDTH, WIDTH), &mut draw);
            let shifts = [draw(), draw(), draw()];
            let rows = weights.rows().into_iter().enumerate().map(|(unit, row)| {
                let sum: BigRational = row.iter().zip(&exact).map(|(&w, x)| real(w) * x).sum();
                let z = (sum / real(3.0) + real(shifts[unit % 3])) * real(1.7) / real(1.5);
                z.clone().max(z * real(0.3))
            });
            let units: Vec<_> = rows.collect();
            exact = (0..WIDTH).map(|i| units[i].clone().max(units[i / 2].clone())).collect();

            let lists = weights.rows().into_iter().map(|row| (0..).zip(row.to_vec())).collect();
            let map = match block % 2 {
                0 => Linear::patches(weights, 1, None, |_, i| Some(i)),
                _ => Linear::exact(Form::Sparse(lists)),
            };
            let first = [Rescaling::new(Operation::Divide, [3.0])];
            let rest = [
                Rescaling::new(Operation::Add, shifts),
                Rescaling::new(Operation::Multiply, [1.7]),
                Rescaling::new(Operation::DivideByRoot(0.25), [2.0]),
            ];
            let dense = Affine::of(graph.output(), map).rescaled(&first).unwrap();
            let mut push = |op| graph.push(op, "", &[WIDTH]).unwrap();
            let dense = push(Op::Affine(dense.rescaled(&rest).unwrap()));
            let leaky = push(Op::Activation(dense, Activation::LeakyRelu(0.3)));
            let windows = (0..WIDTH as u32).map(|i| [i, i / 2]).collect();
            expected.push((push(Op::Max(leaky, windows)), exact.clone()));
        }
        (graph, point, expected)
    }

    #[test]
    fn every_block_holds_its_rational_value() {
        // The last weights are too varied for the slices.
        for (bits, precision, width) in
            [(0, 3, 1e-9), (0, 12, 1e-70), (30, 9, 1e-50), (400, 20, 1e-60)]
        {
            let (graph, point, expected) = network(bits);
            let found = values(&graph, &point, 0, precision).unwrap();
            for (node, exact) in expected {
                let found = found[node].as_ref().unwrap();
                for (unit, (exact, &radius)) in exact.iter().zip(&found.radii).enumerate() {
                    assert!(found.error(unit, exact) <= real(radius), "node {node} of {bits}");
                    assert!(radius < width, "node {node} of {bits}: {radius:e}");
                }
            }
        }
    }

    #[test]
    fn a_point_that_is_not_a_number_or_too_large_has_no_ranges() {
        let (graph, mut point, _) = network(0);
        for bad in [f64::NAN, f64::INFINITY, 1e101] {
            point[3] = bad;
            assert!(ranges(&graph, &point, 0, 6).is_none(), "{bad}");
        }
    }
}
