//! The chain of risks in a whole report.

use riskbound::numerics::loss::MarginLoss;
use riskbound::{Bracket, Error, Lower, Report, Upper};

use super::chain::LINKS;
use crate::prelude::*;
use crate::replay::Replay;

pub const ABOUT: About = About {
    name: "chain-on-models",
    statement: "Attack ≤ pointwise risk ≤ W₂ risk ≤ W₁ risk ≤ mean loss + λ⁺ε_B: no lower end \
        exceeds a later upper end.",
    hypotheses: "Labels are fixed, the loss is not the 0-1 loss, and ε_B is the ℓ2 radius of \
        the attack set.",
    sides: "Each lower end is replayed by a separate forward pass and checked by the transport \
        solver. Each upper end is riskbound's certificate.",
};

const NO_SLOPE: Variant = Variant::new("no-slope", "the last link drops λ⁺ε_B");
const SWAPPED: Variant = Variant::new("swapped", "W₁ and W₂ change places");

/// The orders that [`links`] needs in a report, in the order of the chain.
pub const ORDERS: [f64; 3] = [f64::INFINITY, 2.0, 1.0];

/// The names of the values that [`links`] returns.
pub const VALUES: [&str; 5] = ["attack", "pointwise risk", "W₂ risk", "W₁ risk", "mean loss + λ⁺ε"];

pub fn statement() -> Statement<Scene> {
    let cases =
        || scene::cases().prop_filter("another loss", |scene| scene.loss.is_piecewise_linear());
    Statement::new(ABOUT, cases, check).corners(Scene::corners).planted(NO_SLOPE).planted(SWAPPED)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let orders = trial.pick(ORDERS, SWAPPED, [f64::INFINITY, 1.0, 2.0]);
    links(&scene.replay(), &scene.report(&orders, |analysis| analysis.report())?, trial).map(drop)
}

/// Checks the chain in a report with one radius and its witnesses, and returns the five brackets.
pub fn links(replay: &Replay, report: &Report, trial: &mut Trial) -> Result<[Bracket; 5]> {
    let missing = || Error::Internal("the report lacks λ⁺".into());
    let slope = report.lambda_plus.as_ref().ok_or_else(missing)?.bracket;
    let (entries, distributions) = (&report.wasserstein, &report.evidence.distributions);
    let mut reached = Vec::new();
    for (entry, atoms) in entries.iter().zip(distributions) {
        trial.within(order_name(entry.order.0));
        replay.locate(
            "W_p to the worst case ≤ ε",
            atoms,
            (entry.norm, entry.order.0, entry.eps),
            trial,
        )?;
        reached.push(replay.confirm([atoms, &distributions[0]], entry.empirical, trial));
    }
    let (clean, radius) = (replay.clean_risk(), replay.euclidean(entries[0].norm, entries[0].eps));
    let radius = trial.pick(radius, NO_SLOPE, 0.0);
    // With no room to move, even an unbounded slope adds nothing.
    let end = |clean: f64, slope: f64| clean + if radius == 0.0 { 0.0 } else { slope * radius };
    let last = Bracket {
        lower: Lower(end(clean.lower.0, slope.lower.0)),
        upper: Upper(end(clean.upper.0, slope.upper.0)),
    };
    let values = [
        reached[0],
        report.pointwise[0].empirical,
        entries[1].empirical,
        entries[2].empirical,
        last,
    ];

    trial.within("");
    trial.tolerate(replay.rounding);
    let (mut shown, ceiling) = (0.0f64, replay.loss.maximum().unwrap_or(f64::INFINITY));
    for (link, (left, right)) in LINKS.into_iter().zip(values.iter().tuple_windows()) {
        shown = shown.max(left.lower.0);
        trial.bounds(link, shown, right.upper.0, ceiling);
    }
    Ok(values)
}
