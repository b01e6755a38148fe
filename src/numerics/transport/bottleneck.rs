//! W_∞: the plan whose longest leg is shortest.
//!
//! Mass moves along augmenting paths whose legs are within a limit. When a search is stuck, the
//! sources that it reached hold more mass than the sinks within the limit can take. Every plan then
//! has a leg from them to another sink (Hall's condition), so the limit rises to the shortest such
//! leg. The final limit is thus both attained and necessary.

use ndarray::ArrayView2;

use super::Flows;
use crate::clock::Clock;
use crate::error::Result;

struct Search<'a> {
    lengths: ArrayView2<'a, f64>,
    /// For each sink, the sources that send to it and how much.
    incoming: Vec<Vec<(usize, i64)>>,
    wanted: Vec<i64>,
    limit: f64,
    /// Flows up to this size do not bind the limit.
    negligible: i64,
}

/// A plan, and a length that some leg of every plan reaches.
pub(super) fn solve(
    lengths: ArrayView2<f64>,
    supply: &[i64],
    demand: &[i64],
    negligible: i64,
    clock: Clock,
) -> Result<(Flows, f64)> {
    let incoming = vec![Vec::new(); demand.len()];
    let mut search = Search { lengths, incoming, wanted: demand.to_vec(), limit: 0.0, negligible };
    // Every source must reach its nearest sink, and every sink its nearest source.
    for (masses, lanes) in [(supply, lengths.rows()), (demand, lengths.columns())] {
        for (_, lane) in masses.iter().zip(lanes).filter(|(mass, _)| **mass > negligible) {
            search.limit = search.limit.max(lane.fold(f64::INFINITY, |a, &b| a.min(b)));
        }
    }
    let mut left = supply.to_vec();
    for (source, left) in left.iter_mut().enumerate() {
        while *left > negligible
            && let Some(sent) = search.augment(source, *left)
        {
            *left -= sent;
            clock.go_on()?;
        }
    }
    // What is left over is rounding, and may go anywhere.
    let mut flows = Flows::new();
    for (sink, (senders, mut wanted)) in search.incoming.into_iter().zip(search.wanted).enumerate()
    {
        flows.extend(senders.into_iter().map(|(source, mass)| (source, sink, mass)));
        while wanted > 0
            && let Some(source) = left.iter().position(|&mass| mass > 0)
        {
            let mass = wanted.min(left[source]);
            (wanted, left[source]) = (wanted - mass, left[source] - mass);
            flows.push((source, sink, mass));
        }
    }
    flows.sort_unstable();
    Ok((flows, search.limit))
}

impl Search<'_> {
    /// Sends up to `amount` from `start` to a sink that still wants mass.
    fn augment(&mut self, start: usize, amount: i64) -> Option<i64> {
        let (n, m) = self.lengths.dim();
        // The sinks not yet reached, each with its shortest leg from a reached source.
        let mut open: Vec<_> = (0..m).map(|sink| (sink, f64::INFINITY, start)).collect();
        let (mut sink_from, mut source_from) = (vec![None; m], vec![None; n]);
        let (mut queue, mut done) = (vec![start], 0);
        loop {
            if let Some(&source) = queue.get(done) {
                let row = self.lengths.row(source);
                for (sink, shortest, from) in &mut open {
                    if row[*sink] < *shortest {
                        (*shortest, *from) = (row[*sink], source);
                    }
                }
                done += 1;
            } else {
                self.limit = open.iter().map(|entry| entry.1).min_by(f64::total_cmp)?;
            }
            let mut end = None;
            for (sink, _, from) in open.extract_if(.., |entry| entry.1 <= self.limit) {
                sink_from[sink] = Some(from);
                if self.wanted[sink] > self.negligible {
                    end = Some(sink);
                    break;
                }
                for &(source, mass) in &self.incoming[sink] {
                    if mass > self.negligible && source != start && source_from[source].is_none() {
                        source_from[source] = Some(sink);
                        queue.push(source);
                    }
                }
            }
            if let Some(end) = end {
                let legs = std::iter::successors(Some((sink_from[end]?, end)), |&(source, _)| {
                    source_from[source].and_then(|sink| Some((sink_from[sink]?, sink)))
                });
                return Some(self.send(&legs.collect::<Vec<_>>(), amount));
            }
        }
    }

    /// Moves mass along `legs`, which run from the last sink back to the first source. Each source
    /// on the way takes back from the next leg's sink what it sends on.
    fn send(&mut self, legs: &[(usize, usize)], amount: i64) -> i64 {
        let returns = || legs.windows(2).map(|pair| (pair[0].0, pair[1].1));
        let held = |(source, sink): (usize, usize)| {
            self.incoming[sink].iter().find(|e| e.0 == source).map_or(0, |e| e.1)
        };
        let amount = returns().map(held).fold(amount.min(self.wanted[legs[0].1]), i64::min);
        self.wanted[legs[0].1] -= amount;
        let changes =
            legs.iter().map(|&leg| (leg, amount)).chain(returns().map(|leg| (leg, -amount)));
        for ((source, sink), change) in changes {
            let senders = &mut self.incoming[sink];
            match senders.iter_mut().find(|entry| entry.0 == source) {
                Some(entry) => entry.1 += change,
                None => senders.push((source, change)),
            }
            senders.retain(|entry| entry.1 > 0);
        }
        amount
    }
}
