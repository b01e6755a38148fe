//! Proposition 3.1 and its proof, on SVMs and networks.

use riskbound::numerics::loss::MarginLoss;
use riskbound::{Domain, Loss};

use crate::prelude::*;

const ABOUT: About = About {
    name: "staib-proposition-3.1-models",
    statement: "The attack moves the sample to a distribution inside the W_p ball, so its risk \
        is at most the W_p risk. At p = ∞ no distribution in the ball does better than \
        the pointwise adversary.",
    hypotheses: "Labels are fixed, and both adversaries stay in the domain.",
    sides: "riskbound's attack and certificates, against a separate forward pass, the transport \
        solver and the closed form for an SVM.",
};

const ALWAYS_EQUAL: Variant = Variant::new("always-equal", "equality is claimed for every p");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, scene::cases, check).corners(Scene::corners).planted(ALWAYS_EQUAL)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let Scene { norm, eps, order, .. } = *scene;
    let report = scene.report(&[order, f64::INFINITY], |analysis| analysis.wasserstein())?;
    let (replay, reported) = (scene.replay(), report.wasserstein[0].empirical);
    let [worst, attacked] = [0, 1].map(|entry| &report.evidence.distributions[entry]);

    trial.within(order_name(order));
    trial.tolerate(replay.rounding);
    let (attack, ceiling) = (replay.risk(attacked), scene.loss.maximum().unwrap_or(f64::INFINITY));
    trial.bounds("risk of the attack ≤ W_p risk", attack.lower.0, reported.upper.0, ceiling);
    replay.locate("W_p to the attack ≤ ε", attacked, (norm, order, eps), trial)?;
    replay.locate("W_p to the worst case ≤ ε", worst, (norm, order, eps), trial)?;
    let reached = replay.confirm([worst, attacked], reported, trial);
    if order.is_infinite() || trial.is(ALWAYS_EQUAL) {
        let pointwise = report.pointwise[0].empirical.upper.0;
        trial.bounds("W_p risk ≤ pointwise risk", reached.lower.0, pointwise, ceiling);
    }
    // Far enough out, the hinge loss rises at the rate ‖w‖*, and nowhere faster.
    if let (Some(w), Loss::Hinge, Domain::None, 1.0) =
        (scene.net.as_svm(), scene.loss, &scene.domain, order)
    {
        let rate = norms::length(w, norms::conjugate(numbers::exponent(norm)));
        trial.tolerate(1e-5);
        let truth = replay.clean_risk().upper.0 + eps * rate;
        trial.closes_on("an SVM's W₁ risk = mean loss + ε‖w‖*", reported, truth);
    }
    Ok(())
}
