//! A sparse map as stretches in which consecutive outputs read consecutive inputs. With the channels
//! last, sums, pools and grouped convolutions consist of long ones, whose products vectorise.

use std::ops::Range;

use num_traits::Float;

use super::linear::Lists;
use crate::kernel::vectorised;

/// No diagonal goes on past a multiple of this many outputs.
const BLOCK: usize = 512;

#[derive(Clone, Debug)]
pub(crate) struct Diagonals {
    /// The first output and the first input of each, in order.
    starts: Vec<[u32; 2]>,
    /// For each, the places of its weights among the entries of the map.
    entries: Lists<u32>,
    /// The map's own weights, [arranged](Self::arranged).
    pub single: Vec<f32>,
}

impl Diagonals {
    pub fn of(rows: &Lists<(u32, f64)>) -> Self {
        let (mut starts, mut entries) = (Vec::<[u32; 2]>::new(), Vec::<Vec<u32>>::new());
        // For each place in a row, the diagonal that last took an entry from there.
        let mut open = vec![None; rows.longest()];
        for (span, output) in rows.spans().zip(0..) {
            for (entry, open) in span.zip(&mut open) {
                let here = [output, rows.items[entry].0];
                let goes_on = |&last: &usize| {
                    starts[last].map(|start| start + entries[last].len() as u32) == here
                        && !(output as usize).is_multiple_of(BLOCK)
                };
                let diagonal = open.filter(goes_on).unwrap_or_else(|| {
                    starts.push(here);
                    entries.push(Vec::new());
                    starts.len() - 1
                });
                entries[diagonal].push(entry as u32);
                *open = Some(diagonal);
            }
        }
        let own = Self { starts, entries: entries.into_iter().collect(), single: Vec::new() };
        Self { single: own.arranged(|entry| rows.items[entry].1 as f32), ..own }
    }

    /// The weight of each entry of the map, in the order that the products take.
    pub fn arranged<T>(&self, weight: impl Fn(usize) -> T) -> Vec<T> {
        self.entries.items.iter().map(|&entry| weight(entry as usize)).collect()
    }

    /// `out += map · values` for the map with these weights, where `out` has some `outputs`.
    pub fn add_to<T: Float>(
        &self,
        weights: &[T],
        values: &[T],
        outputs: Range<usize>,
        out: &mut [T],
    ) {
        let place = |output: usize| self.starts.partition_point(|at| (at[0] as usize) < output);
        vectorised(
            #[inline(always)]
            || {
                for diagonal in place(outputs.start / BLOCK * BLOCK)..place(outputs.end) {
                    let [output, input] = self.starts[diagonal].map(|start| start as usize);
                    let (weights, skipped) = (
                        &weights[self.entries.span(diagonal)],
                        outputs.start.saturating_sub(output),
                    );
                    if skipped < weights.len() {
                        let sums = &mut out[output + skipped - outputs.start..];
                        add_products(sums, &weights[skipped..], &values[input + skipped..]);
                    }
                }
            },
        );
    }

    /// `out += mapᵀ · values`.
    pub fn add_transposed_to(&self, values: &[f32], out: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || {
                for (&[output, input], span) in self.starts.iter().zip(self.entries.spans()) {
                    let values = &values[output as usize..];
                    add_products(&mut out[input as usize..], &self.single[span], values);
                }
            },
        );
    }
}

#[inline(always)]
fn add_products<T: Float>(sums: &mut [T], weights: &[T], values: &[T]) {
    for (sum, (&weight, &value)) in sums.iter_mut().zip(weights.iter().zip(values)) {
        *sum = *sum + weight * value;
    }
}
