//! Lemmas 1 and 2 on SVMs and networks, with riskbound's attack as the transport map.

use riskbound::numerics::loss::MarginLoss;
use riskbound::report::Atom;
use riskbound::{Domain, Norm};

use crate::engine::TOLERANCE;
use crate::prelude::*;
use crate::replay::Replay;

const ABOUT: About = About {
    name: "tu-lemmas-1-2-models",
    statement: "The plain risk of the attacked sample lies in the bracket on the adversarial \
        risk, and equals that risk for an SVM. The attacked sample is within ε_B of the \
        sample in every W_p.",
    hypotheses: "The attack stays in the domain. In the ℓ2 metric an ℓ∞ attack has ε_B = ε√d.",
    sides: "riskbound's attack and certificates, against a separate forward pass, probes around \
        each example, the closed form for an SVM and the transport solver.",
};

const NO_ROOT_D: Variant = Variant::new("no-root-d", "an ℓ∞ attack has ε_B = ε in the ℓ2 metric");
const OWN_NORM: Variant = Variant::new("own-norm", "an SVM's margin falls by ε‖w‖, not by ε‖w‖*");

pub fn statement() -> Statement<Scene> {
    Statement::new(ABOUT, scene::cases, check)
        .corners(Scene::corners)
        .planted(NO_ROOT_D)
        .planted(OWN_NORM)
}

/// Lemma 2 at one order, in the threat's norm and in Tu et al.'s.
pub fn lemma_2(
    replay: &Replay,
    moved: &[Atom],
    threat: (Norm, f64),
    order: f64,
    trial: &mut Trial,
) -> Result<()> {
    let (norm, eps) = threat;
    trial.within(order_name(order));
    replay.locate("W_p(P, T#P) ≤ ε in the threat's norm", moved, (norm, order, eps), trial)?;
    if norm != Norm::L2 {
        let radius = trial.pick(replay.euclidean(norm, eps), NO_ROOT_D, eps);
        replay.locate("W_p(P, T#P) ≤ ε_B in ℓ2", moved, (Norm::L2, order, radius), trial)?;
    }
    Ok(())
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let Scene { norm, eps, .. } = *scene;
    let report = scene.report(&[f64::INFINITY], |analysis| analysis.wasserstein())?;
    let (replay, moved) = (scene.replay(), &report.evidence.distributions[0]);
    let reported = report.pointwise[0].empirical;
    let risk = replay.confirm([moved], reported, trial);
    let outside = moved.iter().map(|atom| scene.outside(&atom.point)).fold(0.0, f64::max);
    trial.agrees("distance from the attack to the domain = 0", outside, 0.0);

    trial.tolerate(replay.rounding);
    let ceiling = scene.loss.maximum().unwrap_or(f64::INFINITY);
    trial.bounds(
        "risk of the probes ≤ reported upper end",
        scene.probed_risk(),
        reported.upper.0,
        ceiling,
    );

    if let (Some(w), Domain::None) = (scene.net.as_svm(), &scene.domain) {
        let q = numbers::exponent(norm);
        let fall = eps * norms::length(w, trial.pick(norms::conjugate(q), OWN_NORM, q));
        let exact = |slack: f64| {
            scene.mean(|e| {
                losses::of_logits(scene.loss, &scene.net.logits(&e.x), e.class, slack - fall)
            })
        };
        // A witness is a float32 point, and an error must clear the boundary by a guard.
        let reaches =
            exact(1e-4) <= risk.upper.0 + TOLERANCE && risk.lower.0 <= exact(-1e-9) + TOLERANCE;
        trial.holds("an SVM's risk under T#P = its closed form", reaches);
    }
    lemma_2(&replay, moved, (norm, eps), scene.order, trial)
}
