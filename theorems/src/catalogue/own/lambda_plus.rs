//! The bracket on λ⁺ for SVMs and networks.

use riskbound::{Error, Norm};

use crate::prelude::*;

const ABOUT: About = About {
    name: "lambda-plus-bracket",
    statement: "The reported bracket holds λ⁺. For an SVM with margins m_i, λ⁺ = max { ‖w‖, \
        min(2m_i, 1 + m_i) } if some example inside the domain has m_i ≤ 1.",
    hypotheses: "The domain is the unit disc, and the metric is ‖x − x′‖₂ + 1[y ≠ y′].",
    sides: "riskbound's bracket, against probes, its witness under a separate forward pass, and \
        the closed form.",
};

const TWICE_THE_MARGIN: Variant =
    Variant::new("twice-the-margin", "a change of label always gains 2m");
const HALF_UPPER: Variant = Variant::new("half-upper", "the upper end is halved");

pub fn statement() -> Statement<Scene> {
    let cases = || scene::on_the_disc(1..=2).prop_map(|scene| Scene { eps: 0.0, ..scene });
    Statement::new(ABOUT, cases, check)
        .corners(Scene::corners)
        .planted(TWICE_THE_MARGIN)
        .planted(HALF_UPPER)
}

fn check(scene: &Scene, trial: &mut Trial) -> Result<()> {
    let report = scene.report(&[1.0], |analysis| analysis.bound())?;
    let entry = report.lambda_plus.ok_or(Error::Internal("the report lacks λ⁺".into()))?;
    let upper = entry.bracket.upper.0 * trial.pick(1.0, HALF_UPPER, 0.5);
    trial.at_most("steepest probe ≤ upper end", scene.steepest_probe(), upper);
    let shown = entry.witness.map_or(0.0, |pair| {
        let from = &scene.sample[pair.row];
        let rise = scene.loss_at(&pair.point, pair.new_label) - scene.loss_at(&from.x, from.class);
        rise / (scene::between(&pair.point, &from.x, Norm::L2)
            + f64::from(pair.new_label != from.class))
    });
    trial.at_most("lower end ≤ the witness's slope", entry.bracket.lower.0, shown);

    let inside =
        scene.sample.iter().map(|example| scene::between(&example.x, &[0.0; 2], Norm::L2) < 0.99);
    if let Some(w) = scene.net.as_svm()
        && inside.zip(scene.margins()).any(|(inside, margin)| inside && margin <= 1.0)
    {
        let flips =
            scene.margins().map(|m| trial.pick((2.0 * m).min(1.0 + m), TWICE_THE_MARGIN, 2.0 * m));
        let exact = flips.fold(norms::length(w, 2.0), f64::max);
        // A witness is a float32 point.
        trial.tolerate(1e-5);
        trial.closes_on("an SVM's λ⁺ = its closed form", entry.bracket, exact);
    }
    Ok(())
}
