//! Certificates: proven lower bounds on the margin near an example.
//!
//! `ranges` gives every unit an interval, `relax` replaces each nonlinear unit by two lines,
//! and `backward` substitutes those lines back to the input. This file decides which units are
//! worth a backward pass of their own. `docs/soundness.md` has the argument about rounding.

mod affine;
mod backward;
mod deep;
mod exact;
mod floor;
mod planes;
mod point;
mod quotients;
mod ranges;
mod reduced;
mod relax;
mod roles;

pub(crate) use affine::AffineModel;
pub use floor::Floor;
pub(crate) use planes::{Plane, Planes};
pub(crate) use reduced::Mission;

use crate::clock::Clock;
use crate::model::graph::{Graph, NodeId, Op};
use crate::rounding::{Interval, up};
use crate::threat::{Neighbourhood, Norm};
use backward::{Backward, Seed, better};
use ranges::Ranges;
use roles::{Role, first_dense_layer, roles};

/// The multiplications that narrowing one set of ranges may take at most: up to half a minute,
/// and enough for ResNet-20. In a larger network a pass for each unit would take hours.
pub(crate) const ALLOWANCE: f64 = 3e11;

/// How the ranges of hidden units are found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    /// By intervals.
    Intervals,
    /// By intervals, then by a backward pass for each unit that is still nonlinear. That ends
    /// at the first layer that would take more than twice its share of what is left of the allowance.
    Backward,
}

/// Proves bounds for one model, norm and domain, reusing its buffers.
pub(crate) struct Certifier<'a> {
    ranges: Ranges<'a>,
    backward: Backward,
    solver: reduced::Solver,
    /// Once this expires, ranges are no longer narrowed.
    clock: Clock<'a>,
    /// The multiplications that narrowing one set of ranges may take.
    pub allowance: f64,
    /// Whether they were too few for the last ranges.
    fell_short: bool,
    /// The work of the backward passes at which the present layer is given up.
    limit: f64,
    large: bool,
    roles: Vec<Role>,
    /// See [`first_dense_layer`].
    first_layer: Option<NodeId>,
    /// The example that the two fields below belong to.
    centre: Vec<f64>,
    /// The ranges at the example, for the nodes that have row norms.
    at_centre: Vec<Vec<Interval>>,
    /// A radius for which the ranges of the exact nodes are already there.
    kept_radius: Option<f64>,
}

impl<'a> Certifier<'a> {
    pub fn new(graph: &'a Graph, norm: Norm) -> Self {
        let roles = roles(graph, norm);
        Self {
            ranges: Ranges::new(graph),
            backward: Backward::new(graph),
            solver: Default::default(),
            clock: Clock::ENDLESS,
            allowance: ALLOWANCE,
            fell_short: false,
            limit: 0.0,
            large: graph.is_large(),
            first_layer: first_dense_layer(graph, &roles),
            roles,
            centre: Vec::new(),
            at_centre: vec![Vec::new(); graph.nodes.len()],
            kept_radius: None,
        }
    }

    pub fn with_clock(self, clock: Clock<'a>) -> Self {
        Self { clock, ..self }
    }

    /// The multiplications that the last planes took, or ∞ if their allowance was too small.
    pub fn spent(&self) -> f64 {
        if self.fell_short { f64::INFINITY } else { self.backward.work }
    }

    /// Planes below the margins within `radius`. `None` if the ranges overflow or are hopeless.
    pub fn planes(
        &mut self,
        near: &Neighbourhood,
        label: usize,
        radius: f64,
        depth: Depth,
    ) -> Option<Planes> {
        self.find_ranges(near, radius, depth, |_, _| Some(()))?;
        Some(self.output_planes(near, label, radius))
    }

    /// Planes below the margins, from the present ranges.
    fn output_planes(&mut self, near: &Neighbourhood, label: usize, radius: f64) -> Planes {
        let classes: Vec<_> = rivals(self.ranges.graph, label).collect();
        let mut planes = Vec::new();
        for classes in classes.chunks(16) {
            match classes.len() {
                ..=8 => self.add_planes::<8>(near, label, classes, &mut planes),
                _ => self.add_planes::<16>(near, label, classes, &mut planes),
            }
        }
        Planes { radius, planes }
    }

    fn add_planes<const L: usize>(
        &mut self,
        near: &Neighbourhood,
        label: usize,
        classes: &[usize],
        planes: &mut Vec<Plane>,
    ) {
        let seeds = classes.iter().enumerate().flat_map(|(lane, &class)| {
            [(label, 1.0), (class, -1.0)].map(|(unit, coefficient)| Seed {
                lane,
                unit,
                coefficient,
            })
        });
        let found =
            self.backward.run::<L>(&self.ranges, (self.ranges.graph.output(), Graph::INPUT), seeds);
        let at_centre = found.at_centre(&self.ranges, near);
        planes.extend(classes.iter().enumerate().map(|(lane, &class)| {
            let mut weights = vec![0.0; near.centre().len()];
            found.features.iter().for_each(|&i| weights[i] = found.coefficients[i][lane]);
            Plane {
                class,
                weights: weights.into(),
                at_centre: at_centre[lane],
                drift: 0.0,
                at_least: found.at_least[lane],
            }
        }));
    }

    /// Gives every node its ranges and lines within `radius`. `before` may narrow the inputs of each
    /// node further, or give up.
    fn find_ranges(
        &mut self,
        near: &Neighbourhood,
        radius: f64,
        mut depth: Depth,
        mut before: impl FnMut(&mut Self, NodeId) -> Option<()>,
    ) -> Option<()> {
        let graph = self.ranges.graph;
        if self.centre != near.centre() {
            near.centre().clone_into(&mut self.centre);
            self.at_centre.iter_mut().for_each(Vec::clear);
            self.kept_radius = None;
        }
        let boxed = near.norm() == Norm::Linf;
        if !boxed {
            self.visit_centre(near)?;
        }
        (self.backward.work, self.fell_short) = (0.0, false);
        let kept = self.kept_radius.take() == Some(radius);
        if !kept {
            self.ranges.assume(Graph::INPUT, near.ranges(radius))?;
        }
        for (id, node) in graph.nodes.iter().enumerate().skip(1) {
            if kept && self.roles[id].exact && (boxed || matches!(node.op, Op::Affine(_))) {
                continue;
            }
            if let Op::Activation(input, _) | Op::Max(input, _) = node.op
                && depth == Depth::Backward
                && !(boxed && self.roles[input].exact)
            {
                let spent = self.backward.work;
                self.limit = spent
                    + (self.allowance - spent) * (2.0 / self.nonlinear_from(id) as f64).min(1.0);
                if self.refine(&node.op, input, near, radius).is_none() {
                    (depth, self.fell_short) = (Depth::Intervals, true);
                }
            }
            before(self, id)?;
            (!self.is_hopeless(id)).then_some(())?;
            self.ranges.propagate(id)?;
            if !boxed {
                self.apply_row_norms(id, radius);
            }
            self.ranges.relax(id);
        }
        self.kept_radius = Some(radius);
        Some(())
    }

    /// Whether a wide layer of a large network has lost the signs of so many units that each later
    /// layer would widen the ranges many times, and leave no margin.
    fn is_hopeless(&self, id: NodeId) -> bool {
        let Op::Activation(input, _) = self.ranges.graph.nodes[id].op else { return false };
        let share = if self.nonlinear_from(id) > 3 { 0.4 } else { 0.9 };
        let ranges = self.ranges.of(input);
        let unsigned = || ranges.iter().filter(|z| z.lo < 0.0 && z.hi > 0.0).count();
        self.large
            && self.ranges.ball.is_empty()
            && ranges.len() >= 1024
            && unsigned() as f64 > share * ranges.len() as f64
    }

    /// The number of nonlinear nodes from this one on.
    fn nonlinear_from(&self, id: NodeId) -> usize {
        let nodes = self.ranges.graph.nodes[id..].iter();
        nodes.filter(|node| !matches!(node.op, Op::Affine(_))).count()
    }

    fn visit_centre(&mut self, near: &Neighbourhood) -> Option<()> {
        let direct = |id: &NodeId| !self.roles[*id].row_norms.is_empty();
        let direct: Vec<_> = (0..self.roles.len()).filter(direct).collect();
        if let Some(&last) = direct.last().filter(|&&last| self.at_centre[last].is_empty()) {
            self.propagate_point(near.centre(), last)?;
            direct.into_iter().for_each(|id| self.at_centre[id].extend(self.ranges.of(id)));
        }
        Some(())
    }

    /// An affine map of the input moves by at most its row's dual norm times the radius.
    fn apply_row_norms(&mut self, id: NodeId, radius: f64) {
        let known = self.at_centre[id].iter().zip(&self.roles[id].row_norms);
        for (range, (&centre, &norm)) in self.ranges.nodes[id].ranges.iter_mut().zip(known) {
            let reach = up::mul(norm, radius);
            narrow(range, centre + Interval::new(-reach, reach));
        }
    }

    /// Narrows the units of `input` on which `reader` is not linear. The end that is nearer to
    /// zero goes first, since it often settles a ReLU and spares the other.
    fn refine(
        &mut self,
        reader: &Op,
        input: NodeId,
        near: &Neighbourhood,
        radius: f64,
    ) -> Option<()> {
        let first_side = |z: Interval| if z.lo + z.hi > 0.0 { 1.0 } else { -1.0 };
        let ranges = self.ranges.of(input);
        let open = self.open_units(reader, input).into_iter();
        let mut sides: Vec<_> = open.map(|unit| (unit, first_side(ranges[unit]))).collect();
        let shortcut = self.first_layer.filter(|&first| first + 1 < input);
        for end in shortcut.into_iter().chain([Graph::INPUT]) {
            self.tighten((input, end), &sides, near, radius)?;
            let still_open = self.open_units(reader, input);
            sides.retain(|(unit, _)| still_open.binary_search(unit).is_ok());
        }
        sides.iter_mut().for_each(|(_, sign)| *sign = -*sign);
        self.tighten((input, Graph::INPUT), &sides, near, radius)
    }

    fn open_units(&self, reader: &Op, input: NodeId) -> Vec<usize> {
        nonlinear_units(
            reader,
            self.ranges.ball.get(input).map_or(self.ranges.of(input), Vec::as_slice),
        )
    }

    /// For each wrong class, at least how fast its gap can fall from the example within the ball
    /// that `around` last bounded. `None` unless that ball is around this example and this wide.
    pub fn falls(
        &mut self,
        around: &Self,
        near: &Neighbourhood,
        label: usize,
        radius: f64,
    ) -> Option<Vec<f64>> {
        around.kept_radius.filter(|&kept| kept >= radius && around.centre == near.centre())?;
        self.ranges.ball = around.ranges.nodes.iter().map(|node| node.ranges.clone()).collect();
        self.kept_radius = None;
        let (cone, origin) = (near.directions(), vec![0.0; near.centre().len()]);
        let directions = Neighbourhood::new(near.norm(), &cone, &origin);
        let planes = self.planes(&directions, label, 1.0, Depth::Backward)?.planes;
        Some(planes.iter().map(|plane| -plane.lowest(&directions, 1.0)).collect())
    }

    /// Bounds `sign · unit` from below, for each of the `sides` of the first node of `span`, by
    /// the ranges of its second node. `None` if it stops early.
    fn tighten(
        &mut self,
        span: (NodeId, NodeId),
        sides: &[(usize, f64)],
        near: &Neighbourhood,
        radius: f64,
    ) -> Option<()> {
        let chunks = sides.chunks(if self.roles[span.0].global || self.large { 32 } else { 16 });
        let (count, start) = (chunks.len() as f64, self.backward.work);
        for (done, sides) in chunks.enumerate() {
            let projected = start + (self.backward.work - start) * count / done.max(1) as f64;
            (projected <= self.limit && !self.clock.expired()).then_some(())?;
            match sides.len() {
                ..=8 => self.tighten_lanes::<8>(span, sides, near, radius),
                9..=16 => self.tighten_lanes::<16>(span, sides, near, radius),
                _ => self.tighten_lanes::<32>(span, sides, near, radius),
            }
        }
        Some(())
    }

    fn tighten_lanes<const L: usize>(
        &mut self,
        span: (NodeId, NodeId),
        sides: &[(usize, f64)],
        near: &Neighbourhood,
        radius: f64,
    ) {
        let seeds = sides.iter().enumerate().map(|(lane, &(unit, coefficient))| Seed {
            lane,
            unit,
            coefficient,
        });
        let bounds =
            self.backward.run::<L>(&self.ranges, span, seeds).minimum(&self.ranges, near, radius);
        for (&(unit, sign), bound) in sides.iter().zip(bounds) {
            let found = Interval::new(bound, f64::INFINITY);
            narrow(
                &mut self.ranges.nodes[span.0].ranges[unit],
                if sign > 0.0 { found } else { -found },
            );
        }
    }
}

/// The classes other than `label`.
fn rivals(graph: &Graph, label: usize) -> impl Iterator<Item = usize> {
    (0..graph.classes()).filter(move |&class| class != label)
}

/// Intersects two ranges of one number, ignoring any end of `found` that is not finite.
fn narrow(range: &mut Interval, found: Interval) {
    *range = Interval::new(better(range.lo, found.lo), -better(-range.hi, -found.hi));
}

/// The units, in order, whose `ranges` leave `reader` nonlinear.
fn nonlinear_units(reader: &Op, ranges: &[Interval]) -> Vec<usize> {
    match reader {
        Op::Input | Op::Affine(_) => Vec::new(),
        Op::Activation(_, function) => {
            (0..ranges.len()).filter(|&unit| !function.is_linear_on(ranges[unit])).collect()
        }
        Op::Max(_, windows) => {
            let mut units = Vec::new();
            for window in windows.iter() {
                let members = || window.iter().map(|&unit| unit as usize);
                let floor = members().map(|unit| ranges[unit].lo).fold(f64::MIN, f64::max);
                let contenders = || members().filter(|&unit| ranges[unit].hi > floor);
                if contenders().count() > 1 {
                    units.extend(contenders());
                }
            }
            units.sort_unstable();
            units.dedup();
            units
        }
    }
}
