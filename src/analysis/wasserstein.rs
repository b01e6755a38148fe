//! The Wasserstein parts of a report.

use super::conclusion::Conclusion;
use super::pointwise::risk_at;
use crate::bracket::{Bracket, Lower, Upper};
use crate::error::{Error, Result};
use crate::numerics::curve::{Attained, LossCurve, mean};
use crate::numerics::dual::{Ball, Move, WorstCase};
use crate::numerics::lambda::psi;
use crate::numerics::loss::MarginLoss;
use crate::profile::Survey;
use crate::report::{Atom, Band, Dual, DualPoint, Order, ProfileSet, Wasserstein};
use crate::rounding::{Interval, down, up};

pub(super) struct WorstCases {
    pub entries: Vec<Wasserstein>,
    pub bands: Vec<Band>,
    /// The worst-case distribution of each entry, if witnesses are kept.
    pub distributions: Vec<Vec<Atom>>,
}

/// Samples larger than this get fewer points on their curves.
const LARGE_SAMPLE: usize = 100_000;

impl Conclusion<'_> {
    /// The risk over each ball. Its distribution needs the survey that has the `witnesses`.
    pub fn worst_cases(
        &self,
        profiles: &ProfileSet,
        loss: &dyn MarginLoss,
        witnesses: Option<&Survey>,
    ) -> Result<WorstCases> {
        let (settings, pairs) = (self.settings, self.settings.pairs());
        let curves = profiles.curves(loss, settings.label_cost.is_some());
        let mut found =
            WorstCases { entries: Vec::new(), bands: Vec::new(), distributions: Vec::new() };
        self.progress.begin("duals", pairs.len());
        for (eps, order) in pairs {
            let (entry, moves) = self.worst_case(&curves, loss, eps, order)?;
            found.entries.push(entry);
            if let Some(survey) = witnesses {
                let atoms = moves
                    .iter()
                    .filter(|step| step.share > 0.0)
                    .map(|step| atom(survey, loss, &curves, step));
                found.distributions.push(atoms.collect::<Result<_>>()?);
            }
            self.progress.advance(1);
        }
        let orders = settings
            .orders
            .iter()
            .filter(|order| order.is_finite() && settings.largest_eps() > 0.0);
        found.bands =
            orders.map(|&order| self.band(&curves, loss, order, &found.entries)).collect();
        Ok(found)
    }

    fn worst_case(
        &self,
        curves: &[LossCurve],
        loss: &dyn MarginLoss,
        eps: f64,
        order: f64,
    ) -> Result<(Wasserstein, Vec<Move>)> {
        // Within W_∞ a label may change if its cost fits the radius.
        let flips = self.settings.flip_cost() <= eps;
        let (evidence, pointwise) = (
            self.evidence(loss),
            risk_at(curves, eps, flips && self.settings.ball(eps, order).is_none()),
        );
        let (mut empirical, population, dual, moves) = match self.settings.ball(eps, order) {
            None => (
                pointwise,
                evidence.map(|evidence| evidence.mean(pointwise)),
                None,
                farthest_moves(curves, eps, flips),
            ),
            Some(ball) => {
                let found = ball.worst_case(curves);
                let population = evidence
                    .map(|e| e.wasserstein(&ball, curves, &found, pointwise, loss.counts_errors()));
                let dual = Some(dual(&ball, curves, &found));
                // Rounding alone can leave the knapsack a hair below the pointwise risk.
                if found.risk.lower < pointwise.lower {
                    let risk = Bracket { lower: pointwise.lower, ..found.risk };
                    (risk, population, dual, farthest_moves(curves, eps, false))
                } else {
                    (found.risk, population, dual, found.moves)
                }
            }
        };
        empirical.upper.0 = empirical.upper.0.min(loss.maximum().unwrap_or(f64::INFINITY));
        if !empirical.contains(empirical.lower.0) {
            return Err(Error::Internal(format!(
                "the W_{order} bracket at ε = {eps} is {empirical:?}"
            )));
        }
        let (norm, label_cost) = (self.settings.norm, self.settings.label_cost);
        let entry = Wasserstein {
            eps,
            order: Order(order),
            norm,
            label_cost,
            loss: loss.to_string(),
            empirical,
            population: population.into(),
            dual,
        };
        Ok((entry, moves))
    }

    /// The risk against ε, from a few radii. It is concave in εᵖ, so it lies above the chords
    /// between lower ends, and below the dual objective at any λ.
    fn band(
        &self,
        curves: &[LossCurve],
        loss: &dyn MarginLoss,
        order: f64,
        entries: &[Wasserstein],
    ) -> Band {
        let top = self.settings.largest_eps();
        let known = entries.iter().filter(|entry| entry.order.0 == order);
        let mut solved: Vec<_> = known
            .filter_map(|entry| Some((entry.eps, entry.empirical, entry.dual.as_ref()?.price)))
            .collect();
        let extra = (1..24)
            .filter(|_| curves.len() <= LARGE_SAMPLE)
            .filter_map(|i| self.settings.ball(top * (f64::from(i) / 24.0).powi(2), order));
        solved.extend(
            extra
                .map(|ball| (ball.radius, ball.worst_case(curves)))
                .map(|(eps, found)| (eps, found.risk, found.price)),
        );
        solved.sort_by(|a, b| a.0.total_cmp(&b.0));
        let cap = loss.maximum().unwrap_or(f64::INFINITY);
        let at = |eps: f64| {
            let duals = solved.iter().map(|&(at, risk, price)| match risk.upper.0 < cap {
                true => risk.upper.0 + price * ((eps / at).powf(order) - 1.0),
                false => cap,
            });
            let next = solved.partition_point(|known| known.0 < eps).min(solved.len() - 1);
            let (from, low) =
                next.checked_sub(1).map_or((0.0, risk_at(curves, 0.0, false).lower.0), |i| {
                    (solved[i].0, solved[i].1.lower.0)
                });
            let (to, high) = (solved[next].0, solved[next].1.lower.0);
            let [start, here] = [from, eps].map(|radius| (radius / to).powf(order));
            let lower = low + (high - low) * (here - start) / (1.0 - start);
            (
                eps,
                Bracket { lower: Lower(lower), upper: Upper(duals.fold(cap, f64::min).max(lower)) },
            )
        };
        let steps = if curves.len() <= LARGE_SAMPLE { 100 } else { 16 };
        let points =
            (0..=steps).map(|i| at(top * (f64::from(i) / f64::from(steps)).powi(2))).collect();
        Band { name: Order(order).to_string(), points }
    }
}

/// The point and the label that a move stands for.
fn atom(survey: &Survey, loss: &dyn MarginLoss, curves: &[LossCurve], step: &Move) -> Result<Atom> {
    let Attained { distance, branch, .. } = curves[step.example].below[step.witness];
    // Where every error has the largest loss, a change of label has no case of its own.
    let to_rival = branch != 0 && loss.saturates();
    let case = &survey.cases[survey.index(step.example, if to_rival { 0 } else { branch })];
    Ok(Atom {
        origin: case.profile.row,
        label: if to_rival { case.rival } else { case.profile.label },
        weight: step.share / curves.len() as f64,
        point: survey.point_of(case, distance, loss)?,
    })
}

/// Each example moved to its worst witness within `radius`.
fn farthest_moves(curves: &[LossCurve], radius: f64, flips: bool) -> Vec<Move> {
    let worst = |(example, curve): (usize, &LossCurve)| {
        let allowed = curve
            .below
            .iter()
            .enumerate()
            .filter(|(_, point)| point.distance <= radius && (flips || point.branch == 0));
        let witness =
            allowed.rev().max_by(|a, b| a.1.loss.total_cmp(&b.1.loss)).map_or(0, |found| found.0);
        Move { example, witness, share: 1.0 }
    };
    curves.iter().enumerate().map(worst).collect()
}

/// The dual objective around its minimiser.
fn dual(ball: &Ball, curves: &[LossCurve], found: &WorstCase) -> Dual {
    let clean: Interval = mean(curves.iter().map(|curve| curve.clean));
    let point = |price: f64| {
        let phi = ball.mean_phi(curves, price);
        let objective = Bracket {
            lower: Lower(down::add(price, phi.lower.0)),
            upper: Upper(up::add(price, phi.upper.0)),
        };
        DualPoint {
            lambda: Upper(price / ball.radius.powf(ball.order)),
            price,
            objective,
            psi: psi(phi, clean),
        }
    };
    let steepest = found.price.max(found.last_gain).min(1e300);
    let (steps, top) = (
        if curves.len() <= LARGE_SAMPLE { 32 } else { 8 },
        3.0 * if steepest > 0.0 { steepest } else { 0.05 },
    );
    let DualPoint { lambda, price, psi, .. } = point(found.price);
    Dual {
        lambda,
        price,
        psi,
        curve: (0..=steps).map(|i| point(top * f64::from(i) / f64::from(steps))).collect(),
    }
}
