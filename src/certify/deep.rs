//! A forward pass with twice the digits, for networks so deep that intervals around one point
//! grow as wide as the values.

use crate::kernel::vectorised;
use crate::model::graph::{Affine, Graph, Op};
use crate::model::linear::{By, Form, Linear};
use crate::rounding::{Interval, TINY, gamma, greatest, two_sum, up};
use crate::wide::Wide;

/// Holds every unit at `point`.
pub(super) fn ranges(graph: &Graph, point: &[f64]) -> Vec<Vec<Interval>> {
    let narrowed = |node: Vec<Wide>| node.into_iter().map(Wide::range).collect();
    values(graph, point).into_iter().map(narrowed).collect()
}

fn values(graph: &Graph, point: &[f64]) -> Vec<Vec<Wide>> {
    let mut values: Vec<Vec<Wide>> = Vec::new();
    for node in &graph.nodes {
        values.push(match &node.op {
            Op::Input => point.iter().map(|&x| x.into()).collect(),
            Op::Affine(affine) => through_affine(affine, &values),
            Op::Activation(input, function) => {
                values[*input].iter().map(|&z| function.wide_image(z)).collect()
            }
            Op::Max(input, windows) => {
                let largest = |window: &[u32]| {
                    let members = window.iter().map(|&unit| values[*input][unit as usize]);
                    let head = members.clone().map(|z| z.head).fold(f64::MIN, greatest);
                    let leads = members.map(|z| z.tail + (Interval::exact(z.head) - head));
                    Wide::new(head, leads.reduce(Interval::max).expect("no window is empty"))
                };
                windows.iter().map(largest).collect()
            }
        });
    }
    values
}

/// Folded weights are good to one float only, so this takes them as they were stored.
fn through_affine(affine: &Affine, values: &[Vec<Wide>]) -> Vec<Wide> {
    let (units, terms) = (affine.bias.len(), affine.fan_in());
    let mut sums =
        Sums { heads: vec![0.0; units], tails: vec![0.0; units], radii: vec![0.0; units] };
    for (term, (input, folded)) in affine.terms.iter().enumerate() {
        let map = affine.unfolded.as_ref().map_or(folded, |unfolded| &unfolded.maps[term]);
        let inputs: Vec<_> = values[*input].iter().map(|&x| spread(x, terms, map.error)).collect();
        vectorised(
            #[inline(always)]
            || sums.add(map, &inputs),
        );
    }
    let unit = |unit: usize| {
        let radius = sums.radii[unit] * (1.0 + gamma(2 * terms)) + TINY;
        let sum = Wide::new(sums.heads[unit], sums.tails[unit].into()).give_or_take(radius);
        match &affine.unfolded {
            Some(unfolded) => sum * unfolded.rules[unit].0 + unfolded.rules[unit].1,
            None => sum + affine.bias[unit],
        }
    };
    (0..units).map(unit).collect()
}

/// A head, a tail and a radius, for an input to sums of this many `terms`.
///
/// The heads' products and sums lose at most γ(terms)·Σ|weight·head|, and all of that is recovered.
/// It is added up with the tails in plain arithmetic, whose error the radius pays for in advance.
fn spread(x: Wide, terms: usize, weight_error: f64) -> [f64; 3] {
    let tail = x.tail.middle();
    let rounding = gamma(3 * terms) * (gamma(terms) * x.head.abs() + tail.abs());
    let weights = 2.0 * weight_error * x.range().magnitude();
    [x.head, tail, up::add(x.tail.radius(), rounding + weights)]
}

struct Sums {
    heads: Vec<f64>,
    tails: Vec<f64>,
    radii: Vec<f64>,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, map: &Linear, inputs: &[[f64; 3]]) {
        match &map.form {
            Form::Patches(patches) => {
                let (weights, channels) = (patches.double(By::Place), patches.channels());
                for (position, runs) in patches.runs.iter().enumerate() {
                    for run in runs {
                        for (&input, place) in
                            inputs[run.input..][..run.len].iter().zip(run.place..)
                        {
                            if input != [0.0; 3] {
                                let row = &weights.entries[place * weights.stride..][..channels];
                                self.add_multiples(position * channels, row, input);
                            }
                        }
                    }
                }
            }
            Form::Sparse(rows) => {
                for (unit, row) in rows.iter().enumerate() {
                    for &(source, weight) in row {
                        self.add_multiples(unit, &[weight], inputs[source as usize]);
                    }
                }
            }
        }
    }

    /// Adds each weight times the input, to the units from `first` on.
    #[inline(always)]
    fn add_multiples(&mut self, first: usize, weights: &[f64], [head, tail, radius]: [f64; 3]) {
        let sums = self.heads[first..].iter_mut().zip(&mut self.tails[first..]);
        for (((heads, tails), radii), &weight) in sums.zip(&mut self.radii[first..]).zip(weights) {
            let product = weight * head;
            let (sum, lost) = two_sum(*heads, product);
            *heads = sum;
            *tails += weight.mul_add(head, -product) + lost + weight * tail;
            *radii += weight.abs() * radius;
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use num_rational::BigRational;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::Activation;

    const WIDTH: usize = 12;

    fn real(value: f64) -> BigRational {
        BigRational::from_float(value).unwrap()
    }

    /// Each block is a dense layer with two scales folded into it, a leaky ReLU and a maximum.
    #[test]
    fn every_block_holds_its_rational_value() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut draw = || random.random_range(-1.0..1.0f64);
        let point: Vec<_> = (0..WIDTH).map(|_| draw()).collect();
        let mut exact: Vec<_> = point.iter().map(|&x| real(x)).collect();
        let (mut graph, mut expected) = (Graph::new(&[WIDTH]), Vec::new());
        for _ in 0..6 {
            let (weights, shift) =
                (Array2::from_shape_simple_fn((WIDTH, WIDTH), &mut draw), draw());
            let rows = weights.rows().into_iter().map(|row| {
                let sum: BigRational = row.iter().zip(&exact).map(|(&w, x)| real(w) * x).sum();
                let z = (sum / real(3.0) + real(shift)) * real(1.7);
                z.clone().max(z * real(0.3))
            });
            let units: Vec<_> = rows.collect();
            exact = (0..WIDTH).map(|i| units[i].clone().max(units[i / 2].clone())).collect();

            let mut dense =
                Affine::of(graph.output(), Linear::patches(weights, 1, None, |_, i| Some(i)));
            for rule in [(Wide::ONE / 3.0, shift.into()), (1.7.into(), Wide::ZERO)] {
                dense = dense.rescaled(&[rule; WIDTH]).unwrap();
            }
            let mut push = |op| graph.push(op, "", &[WIDTH]).unwrap();
            let dense = push(Op::Affine(dense));
            let leaky = push(Op::Activation(dense, Activation::LeakyRelu(0.3)));
            let windows = (0..WIDTH as u32).map(|i| [i, i / 2]).collect();
            expected.push((push(Op::Max(leaky, windows)), exact.clone()));
        }
        let found = values(&graph, &point);
        for (node, exact) in expected {
            for (Wide { head, tail }, exact) in found[node].iter().zip(exact) {
                let rest = exact - real(*head);
                assert!(real(tail.lo) <= rest && rest <= real(tail.hi), "node {node}");
                assert!(tail.hi - tail.lo < 1e-24, "node {node}: {tail:?}");
            }
        }
    }
}
