//! The last step of every certificate: a linear function over a ball cut to the domain.

use riskbound::Loss;
use riskbound::threat::{Descent, Neighbourhood};

use crate::prelude::*;

const ABOUT: About = About {
    name: "ball-and-domain",
    statement: "The line that weak duality gives for the radius ε lies above the fall of a·δ at \
        every distance t.",
    hypotheses: "The domain is all of space, a box or an ℓ2 ball.",
    sides: "riskbound's line, against probes at four distances.",
};

const NO_OFFSET: Variant = Variant::new("no-offset", "the part that the domain limits is dropped");

pub fn statement() -> Statement<Scene> {
    let cases = || scene::scenes(1..=1, scene::domains(), Just(Loss::Hinge));
    Statement::new(ABOUT, cases, check).corners(Scene::corners).planted(NO_OFFSET)
}

/// The SVM's weights serve as a.
fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let (a, example) = (&scene.net.layers[0].weights[0], &scene.sample[0]);
    let near = Neighbourhood::new(scene.norm, &scene.domain, &example.x);
    let Descent { offset, rate } = near.descent(a, scene.eps);
    let offset = trial.pick(offset, NO_OFFSET, 0.0);
    trial.tolerate(1e-12);
    for distance in [0.25 * scene.eps, scene.eps, 2.0 * scene.eps, 3.0] {
        let probes = scene.probes(example, scene.norm, distance);
        let lowest = probes.iter().map(|x| norms::dot(a, x)).fold(f64::MAX, f64::min);
        trial.at_most(
            "fall to a probe ≤ offset + rate·t",
            norms::dot(a, near.centre()) - lowest,
            offset + rate * distance,
        );
    }
    Ok(())
}
