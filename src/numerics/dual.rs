//! The worst-case risk over a Wasserstein ball, from both sides.
//!
//! ```text
//! sup { E_Q loss : W_p(Q, P_n) ≤ ε }  =  inf over λ ≥ 0 of  λεᵖ + mean φ_λ,     φ_λ = sup_t g(t) − λtᵖ
//! ```
//!
//! (Tu et al., Proposition 1). Any λ gives an upper end, and any affordable mixture of witnesses a
//! lower end. Costs are measured in units of εᵖ so that a large p cannot overflow, and the
//! multiplier is then the *price* μ = λεᵖ.

use rayon::prelude::*;
use smallvec::SmallVec;

use super::curve::{Attained, LossCurve, Segment};
use crate::bracket::{Bracket, Lower, Upper};
use crate::rounding::{gamma, greatest};

/// A W_p ball with 1 ≤ p < ∞ and a positive radius, for the cost ‖x − x′‖ᵖ + κᵖ·1[y ≠ y′].
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    /// ε.
    pub radius: f64,
    /// p.
    pub order: f64,
    /// κ, which is ∞ where labels are fixed.
    pub label_cost: f64,
}

/// The best move of one example at some price.
#[derive(Clone, Copy, Debug)]
pub struct Response {
    /// At least φ.
    pub value: f64,
    /// The distance that attains it.
    pub distance: f64,
    /// The cost of going there.
    pub cost: f64,
    /// The place in [`LossCurve::above`] of the segment that holds it.
    pub segment: usize,
}

/// Some of an example's mass, moved to one of its witnesses.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The example's place among the curves.
    pub example: usize,
    /// The witness's place in [`LossCurve::below`].
    pub witness: usize,
    /// The share of the example's mass.
    pub share: f64,
}

/// The worst-case risk, with the evidence for each end.
#[derive(Clone, Debug)]
pub struct WorstCase {
    /// The risk.
    pub risk: Bracket,
    /// The price μ = λεᵖ at which the dual objective is the upper end.
    pub price: f64,
    /// The loss gained for each unit of cost by the last move that the budget paid for. It is zero
    /// if the witnesses ran out first.
    pub last_gain: f64,
    /// The distribution whose risk is the lower end. It splits at most one example.
    pub moves: Vec<Move>,
}

/// A step along the concave envelope of one example's witnesses.
struct Edge {
    gain: f64,
    cost: f64,
    example: u32,
    witness: u32,
}

/// The means of two numbers over the curves, added in an order that no thread count changes.
fn means(curves: &[LossCurve], term: impl Fn(&LossCurve) -> [f64; 2] + Sync) -> [f64; 2] {
    let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    let parts: Vec<_> =
        curves.par_chunks(4096).map(|part| part.iter().map(&term).fold([0.0; 2], add)).collect();
    parts.into_iter().fold([0.0; 2], add).map(|sum| sum / curves.len() as f64)
}

impl Ball {
    /// The cost of a move in units of εᵖ, rounded to nearest.
    #[inline]
    pub fn cost(&self, distance: f64, branch: u32) -> f64 {
        let power = |length: f64| match length / self.radius {
            ratio if self.order == 1.0 => ratio,
            ratio if self.order == 2.0 => ratio * ratio,
            ratio => libm::pow(ratio, self.order),
        };
        power(distance) + if branch == 0 { 0.0 } else { power(self.label_cost) }
    }

    /// The relative error of a cost or of a maximiser. A power multiplies the error of its base by
    /// its exponent, and that of its exponent by a logarithm, which is below 750.
    fn rounding(&self) -> f64 {
        match self.order {
            1.0 | 2.0 => 16.0 * f64::EPSILON,
            p => 4e-13 * (p + 1.0 / (p - 1.0)),
        }
    }

    /// At least the largest value of `segment − price · cost`, with its distance and cost.
    #[inline]
    fn best_on(&self, segment: &Segment, price: f64) -> [f64; 3] {
        let &Segment { from, to, start, rate, branch } = segment;
        let pull = rate * self.radius;
        let distance = match self.order {
            _ if rate == 0.0 => from,
            1.0 => {
                if pull > price {
                    to
                } else {
                    from
                }
            }
            p => (self.radius * libm::pow(pull / (price * p), 1.0 / (p - 1.0))).clamp(from, to),
        };
        if distance == f64::INFINITY || start == f64::INFINITY {
            return [f64::INFINITY, distance, f64::INFINITY];
        }
        // A cost that overflows is at least the largest float.
        let cost = self.cost(distance, branch).min(f64::MAX);
        let (gain, paid) = (start + rate * (distance - from), price * cost);
        let slack = self.rounding() * (start + rate * distance);
        [gain + slack - paid * (1.0 - self.rounding()), distance, cost]
    }

    /// The move that the upper bound on a curve allows at this price.
    pub fn respond(&self, curve: &LossCurve, price: f64) -> Response {
        let mut best = Response { value: curve.clean.hi, distance: 0.0, cost: 0.0, segment: 0 };
        for (index, segment) in curve.above.iter().enumerate() {
            if segment.branch == 0 || self.label_cost.is_finite() {
                let [value, distance, cost] = self.best_on(segment, price);
                if value > best.value || value.is_nan() {
                    let value = if value.is_nan() { f64::INFINITY } else { value };
                    best = Response { value, distance, cost, segment: index };
                }
            }
        }
        best
    }

    /// At most φ, from the witnesses.
    pub fn attained(&self, curve: &LossCurve, price: f64) -> f64 {
        let net = |point: &Attained| {
            let paid = price * self.cost(point.distance, point.branch);
            point.loss * (1.0 - self.rounding()) - paid * (1.0 + self.rounding())
        };
        curve.below.iter().map(net).fold(0.0, f64::max)
    }

    /// The mean of φ at this price.
    pub fn mean_phi(&self, curves: &[LossCurve], price: f64) -> Bracket {
        let [lower, upper] =
            means(curves, |curve| [self.attained(curve, price), self.respond(curve, price).value]);
        let error = gamma(curves.len());
        Bracket { lower: Lower(lower * (1.0 - error)), upper: Upper(upper * (1.0 + error)) }
    }

    /// The smallest price at which no example gains without limit.
    pub fn least_price(&self, curves: &[LossCurve]) -> f64 {
        let rays = curves
            .iter()
            .flat_map(|curve| &curve.above)
            .filter(|s| self.order == 1.0 && s.to.is_infinite());
        let steepest = rays.map(|ray| ray.rate).fold(0.0, greatest);
        steepest * self.radius * (1.0 + 4.0 * f64::EPSILON)
    }

    /// Brackets the worst-case risk of at least one curve.
    pub fn worst_case(&self, curves: &[LossCurve]) -> WorstCase {
        let (lower, last_gain, moves) = self.knapsack(curves);
        let (upper, price) = self.minimise(curves, last_gain);
        WorstCase { risk: Bracket { lower, upper }, price, last_gain, moves }
    }

    /// The concave envelope of a curve's witnesses against their cost.
    fn envelope(&self, example: usize, curve: &LossCurve) -> SmallVec<[Edge; 2]> {
        let (mut edges, mut cost, mut loss) =
            (SmallVec::<[Edge; 2]>::new(), 0.0, curve.below[0].loss);
        loop {
            let onward = curve.below.iter().zip(0..).filter(|(point, _)| point.loss > loss);
            let steps = onward.map(|(point, witness)| {
                let extra = (self.cost(point.distance, point.branch) - cost).max(0.0);
                Edge {
                    gain: (point.loss - loss) / extra,
                    cost: extra,
                    example: example as u32,
                    witness,
                }
            });
            let affordable = steps.filter(|edge| edge.cost.is_finite());
            let Some(mut edge) = affordable.max_by(|a, b| a.gain.total_cmp(&b.gain)) else {
                return edges;
            };
            // Rounding must not put an example's edges out of order.
            edge.gain = edges.last().map_or(edge.gain, |last: &Edge| edge.gain.min(last.gain));
            (cost, loss) = (cost + edge.cost, curve.below[edge.witness as usize].loss);
            edges.push(edge);
        }
    }

    /// Spends the budget on the steepest edges first. Returns the risk, the last price, the moves.
    fn knapsack(&self, curves: &[LossCurve]) -> (Lower, f64, Vec<Move>) {
        let n = curves.len();
        let edges =
            curves.par_iter().enumerate().flat_map_iter(|(i, curve)| self.envelope(i, curve));
        let mut edges: Vec<_> = edges.collect();
        edges.par_sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let mut moves: Vec<_> =
            (0..n).map(|example| Move { example, witness: 0, share: 1.0 }).collect();
        let (mut left, mut price) =
            (n as f64 * (1.0 - self.rounding() - gamma(2 * edges.len())).max(0.0), 0.0);
        for edge in edges {
            let (example, witness) = (edge.example as usize, edge.witness as usize);
            if edge.cost > left {
                let share = left / edge.cost;
                moves[example].share -= share;
                moves.push(Move { example, witness, share });
                price = edge.gain;
                break;
            }
            left -= edge.cost;
            moves[example].witness = witness;
        }
        let total: f64 =
            moves.iter().map(|m| m.share * curves[m.example].below[m.witness].loss).sum();
        (Lower(total / n as f64 * (1.0 - gamma(n))), price, moves)
    }

    /// Minimises the convex dual objective, by turns at the crossing of two tangents and halfway.
    fn minimise(&self, curves: &[LossCurve], guess: f64) -> (Upper, f64) {
        let mut best = (f64::INFINITY, 0.0);
        let mut tangent = |price: f64| {
            let [phi, cost] = means(curves, |curve| {
                let response = self.respond(curve, price);
                [response.value, response.cost]
            });
            let value = (price + phi) * (1.0 + gamma(curves.len()));
            if value < best.0 {
                best = (value, price);
            }
            Tangent { price, value, slope: 1.0 - cost }
        };
        let mut low = tangent(self.least_price(curves));
        let mut high = low;
        // The knapsack's last price is near the best one when the bracket is narrow.
        let (mut next, mut growth) = ((0.999 * guess).max(1.001 * low.price).max(1e-9), 1.002f64);
        while high.slope < 0.0 && next < 1e300 {
            (low, high) = (high, tangent(next));
            (next, growth) = (next * growth, growth.powi(4).min(1e10));
        }
        for round in 0..if high.price > low.price { 200 } else { 0 } {
            let crossing = (high.value - low.value + low.slope * low.price
                - high.slope * high.price)
                / (low.slope - high.slope);
            let bottom = high.value + high.slope * (crossing - high.price);
            if low.value.min(high.value) - bottom <= 1e-12 * high.value
                || high.price - low.price <= 1e-14 * high.price
            {
                break;
            }
            let trusted = round % 3 != 2 && low.price < crossing && crossing < high.price;
            let middle = tangent(if trusted { crossing } else { 0.5 * (low.price + high.price) });
            if middle.slope < 0.0 { low = middle } else { high = middle }
        }
        (Upper(best.0), best.1)
    }
}

#[derive(Clone, Copy)]
struct Tangent {
    price: f64,
    value: f64,
    slope: f64,
}
