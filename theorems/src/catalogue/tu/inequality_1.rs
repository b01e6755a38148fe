//! Inequality (1), for the hinge loss on an interval.

use riskbound::{Analysis, Domain, Loss, Norm, Settings};

use crate::cases::net::{Net, dataset};
use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-inequality-1",
    statement: "The adversarial risk is at most the W₁ risk at the radius ε_B.",
    hypotheses: "The attack stays inside X.",
    sides: "The attack's closed form, against a linear program. riskbound's bracket for the \
        continuous SVM must close on the latter.",
};

const LEAVES_X: Variant = Variant::new("leaves-x", "the attack set is x + B, which may leave X");
const HALF_RADIUS: Variant = Variant::new("half-radius", "the Wasserstein ball has radius ε_B/2");

pub fn statement() -> Statement<Toy> {
    Statement::new(ABOUT, toy::cases, check)
        .corners(Toy::corners)
        .erratum(LEAVES_X, Toy::single(1.0, 0, 0.5))
        .planted(HALF_RADIUS)
}

fn check(toy: &Toy, trial: &mut Trial) -> Result<()> {
    let reach = trial.pick(toy.radius, LEAVES_X, f64::INFINITY);
    let attacked = toy.sample.iter().map(|&(x, class)| {
        let [left, right] =
            [x - toy.eps, x + toy.eps].map(|x| toy.loss(x.clamp(-reach, reach), class));
        left.max(right) / toy.sample.len() as f64
    });
    let (case, radius) = (toy.finite(), trial.pick(toy.eps, HALF_RADIUS, toy.eps / 2.0));
    let worst =
        programs::worst_risk(&case.space, &case.measure(), Ball { radius, ..enumeration::TU })?;
    trial.bounds("adversarial risk ≤ W₁ risk", attacked.sum(), worst, case.space.maximum());

    let mut settings = Settings::new(Norm::L2, [radius]);
    settings.domain = Some(Domain::Box { lo: -toy.radius, hi: toy.radius });
    (settings.orders, settings.label_cost) = (vec![1.0], Some(LABEL_COST));
    let (model, data) = (Net::svm([toy.w, 0.0], 0.0).model()?, dataset(&toy.examples())?);
    let reported = Analysis::new(&model, &data, settings)?.wasserstein_with(&Loss::Hinge)?;
    // riskbound holds examples and witnesses in float32.
    trial.tolerate(1e-5);
    trial.closes_on("riskbound's W₁ risk = the program's", reported[0].empirical, worst);
    Ok(())
}
