//! The spanning tree of the network simplex method, and its pivots.

use super::Flows;
use crate::clock::Clock;
use crate::error::Result;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Arc {
    pub source: u32,
    pub sink: u32,
    pub cost: f64,
}

/// A node of the spanning tree, with the arc to its parent. Sources come first, then sinks, then
/// the root. Arcs run from sources to sinks, from sources to the root and from the root to sinks.
#[derive(Clone, Copy)]
struct Node {
    parent: u32,
    first_child: u32,
    siblings: [u32; 2],
    /// The number of nodes in its subtree.
    size: u32,
    flow: i64,
}

pub(super) struct Tree {
    nodes: Vec<Node>,
    /// An arc's reduced cost is cost + potential(source) − potential(sink).
    pub potentials: Vec<f64>,
    /// The cost of the arc to each node's parent.
    costs: Vec<f64>,
    sources: u32,
    stack: Vec<u32>,
}

impl Tree {
    /// All the mass goes through the root, at a cost that no direct arc reaches.
    pub fn new(supply: &[i64], demand: &[i64], detour: f64) -> Self {
        let root = (supply.len() + demand.len()) as u32;
        let leaf =
            |&flow| Node { parent: NONE, first_child: NONE, siblings: [NONE; 2], size: 1, flow };
        let mut tree = Self {
            nodes: supply.iter().chain(demand).chain(&[0]).map(leaf).collect(),
            potentials: vec![0.0; root as usize + 1],
            costs: vec![detour; root as usize + 1],
            sources: supply.len() as u32,
            stack: Vec::new(),
        };
        (0..root).for_each(|node| tree.attach(node, root));
        tree.node(root).size += root;
        tree.recompute_potentials();
        tree
    }

    #[inline(always)]
    fn node(&mut self, id: u32) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    fn root(&self) -> u32 {
        self.nodes.len() as u32 - 1
    }

    fn attach(&mut self, child: u32, parent: u32) {
        let next = std::mem::replace(&mut self.node(parent).first_child, child);
        (self.node(child).parent, self.node(child).siblings) = (parent, [NONE, next]);
        if next != NONE {
            self.node(next).siblings[0] = child;
        }
    }

    fn detach(&mut self, child: u32) {
        let Node { parent, siblings: [previous, next], .. } = *self.node(child);
        if previous == NONE {
            self.node(parent).first_child = next
        } else {
            self.node(previous).siblings[1] = next
        }
        if next != NONE {
            self.node(next).siblings[0] = previous;
        }
    }

    /// Visits `top` and all below it, parents first, but not the subtree of `skipped`.
    #[inline(always)]
    fn descend(&mut self, top: u32, skipped: u32, mut visit: impl FnMut(&mut Self, usize)) {
        // Breadth first, so that the loads of one node need not wait for those of the last.
        let mut queue = std::mem::take(&mut self.stack);
        queue.clear();
        queue.push(top);
        let mut done = 0;
        while let Some(&id) = queue.get(done) {
            visit(self, id as usize);
            let mut child = self.node(id).first_child;
            while child != NONE {
                if child != skipped {
                    queue.push(child);
                }
                child = self.node(child).siblings[1];
            }
            done += 1;
        }
        self.stack = queue;
    }

    /// Removes the rounding errors that the pivots' shifts have gathered.
    fn recompute_potentials(&mut self) {
        self.descend(self.root(), NONE, |tree, id| {
            let above = tree.potentials.get(tree.nodes[id].parent as usize);
            let cost = if (id as u32) < tree.sources { -tree.costs[id] } else { tree.costs[id] };
            tree.potentials[id] = above.map_or(0.0, |above| above + cost);
        });
    }

    #[inline(always)]
    pub fn reduced(&self, arc: &Arc) -> f64 {
        arc.cost + self.potentials[arc.source as usize] - self.potentials[arc.sink as usize]
    }

    /// Sends as much as possible around the cycle that `arc` closes, and swaps it into the tree.
    fn pivot(&mut self, arc: Arc) {
        // On the source's side the cycle runs down the tree, against the sources' arcs; on the
        // sink's side it runs up, against the sinks'. Of the arcs that run dry, the last from the
        // apex leaves. That keeps the tree strongly feasible, so that pivots cannot cycle.
        let (mut ends, mut tightest) = ([arc.source, arc.sink], [(i64::MAX, NONE); 2]);
        while ends[0] != ends[1] {
            let side = usize::from(self.node(ends[0]).size > self.node(ends[1]).size);
            let (id, Node { flow, parent, .. }) = (ends[side], *self.node(ends[side]));
            if (id < self.sources) == (side == 0) && flow - (side as i64) < tightest[side].0 {
                tightest[side] = (flow, id);
            }
            ends[side] = parent;
        }
        let (apex, side) = (ends[0], usize::from(tightest[1].0 <= tightest[0].0));
        let (amount, leaving) = tightest[side];
        let (ends, moved) = ([arc.source, arc.sink], self.node(leaving).size);
        for (this, mut id) in ends.into_iter().enumerate() {
            let mut above_cut = false;
            while id != apex {
                let against = (id < self.sources) == (this == 0);
                let node = self.node(id);
                node.flow += if against { -amount } else { amount };
                node.size = if this != side {
                    node.size + moved
                } else if above_cut {
                    node.size - moved
                } else {
                    node.size
                };
                above_cut |= id == leaving;
                id = node.parent;
            }
        }
        let shift = if side == 0 { -self.reduced(&arc) } else { self.reduced(&arc) };
        // The path from the new arc to the old one turns over.
        let (mut id, mut parent, mut link, mut size) =
            (ends[side], ends[1 - side], (amount, arc.cost), moved);
        loop {
            let old = *self.node(id);
            self.detach(id);
            self.attach(id, parent);
            (self.node(id).flow, self.node(id).size) = (link.0, size);
            link = (old.flow, std::mem::replace(&mut self.costs[id as usize], link.1));
            if id == leaving {
                break;
            }
            (parent, id, size) = (id, old.parent, moved - old.size);
        }
        // Only differences of potentials matter, so shift the smaller part of the tree.
        if 2 * moved as usize <= self.nodes.len() {
            self.descend(ends[side], NONE, |tree, id| tree.potentials[id] += shift);
        } else {
            self.descend(self.root(), ends[side], |tree, id| tree.potentials[id] -= shift);
        }
    }

    /// The mass on the arcs from sources to sinks.
    pub fn flows(&self) -> Flows {
        let used = self
            .nodes
            .iter()
            .zip(0..)
            .filter(|(node, _)| node.flow > 0 && node.parent < self.root());
        let flow = |(node, id): (&Node, u32)| {
            (id.min(node.parent) as usize, (id.max(node.parent) - self.sources) as usize, node.flow)
        };
        let mut flows: Flows = used.map(flow).collect();
        flows.sort_unstable();
        flows
    }

    /// Pivots until no listed arc improves the plan, taking the best of each block of arcs.
    pub fn optimise(&mut self, arcs: &[Arc], tolerance: f64, clock: Clock) -> Result<()> {
        let blocks: Vec<_> = arcs.chunks(arcs.len().isqrt().max(16)).collect();
        let (mut idle, mut pivots) = (0, 0usize);
        for block in blocks.iter().cycle() {
            let mut best = (-tolerance, None);
            for arc in *block {
                let reduced = self.reduced(arc);
                if reduced < best.0 {
                    best = (reduced, Some(arc));
                }
            }
            idle += 1;
            if let Some(&arc) = best.1 {
                self.pivot(arc);
                (idle, pivots) = (0, pivots + 1);
                if pivots.is_multiple_of(1024) {
                    clock.go_on()?;
                    self.recompute_potentials();
                }
            }
            if idle >= blocks.len() {
                break;
            }
        }
        self.recompute_potentials();
        clock.go_on()
    }
}
