//! Certificates and witnesses.

use riskbound::{Effort, Loss, Verdict};

use crate::prelude::*;

const ABOUT: About = About {
    name: "verdicts",
    statement: "A certified example has no error within ε. An attacked one has a witness that \
        lies in the ball and the domain and is an error.",
    hypotheses: "A tie is an error.",
    sides: "riskbound's verdicts and witnesses, against probes and a separate forward pass.",
};

const FARTHER: Variant = Variant::new("farther", "a certificate is claimed to reach 1.1ε");
const NEARER: Variant = Variant::new("nearer", "a witness is claimed to lie within 0.9ε");

pub fn statement() -> Statement<Scene> {
    let cases = || scene::scenes(1..=3, scene::domains(), Just(Loss::ZeroOne));
    Statement::new(ABOUT, cases, check).corners(Scene::corners).planted(FARTHER).planted(NEARER)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let Scene { norm, eps, .. } = *scene;
    let report = scene.report_at(Effort::Standard, &[1.0], |analysis| analysis.risk())?;
    let verdicts = &report.pointwise[0].points;
    trial.tolerate(1e-12);
    for (example, _) in
        scene.sample.iter().zip(verdicts).filter(|pair| *pair.1 == Verdict::Certified)
    {
        let radius = eps * trial.pick(1.0, FARTHER, 1.1);
        let probes = [radius, radius / 2.0]
            .into_iter()
            .flat_map(|radius| scene.probes(example, norm, radius));
        let margins = probes.map(|x| losses::margin(&scene.net.logits(&x), example.class));
        trial.at_most(
            "0 ≤ least margin near a certified example",
            0.0,
            margins.fold(f64::MAX, f64::min),
        );
    }
    let attacked = verdicts.iter().positions(|verdict| *verdict == Verdict::Attacked);
    let exhibits = &report.evidence.witnesses;
    trial.holds(
        "each attacked example has a witness",
        attacked.eq(exhibits.iter().map(|exhibit| exhibit.row)),
    );
    for exhibit in exhibits {
        let (example, point) = (&scene.sample[exhibit.row], exhibit.witness.point());
        trial.at_most(
            "a witness's margin ≤ 0",
            losses::margin(&scene.net.logits(point), example.class),
            0.0,
        );
        trial.at_most(
            "its distance ≤ ε",
            scene::between(point, &example.x, norm),
            eps * trial.pick(1.0, NEARER, 0.9),
        );
        // Rounding may have put the example itself just outside.
        trial.at_most(
            "it is no farther out of the domain than its example",
            scene.outside(point),
            scene.outside(&example.x),
        );
    }
    Ok(())
}
