//! The Rademacher bound for linear models.

use riskbound::Norm;
use riskbound::bounds::{self, Svm};

use crate::cases::study::Outcome;
use crate::prelude::*;

const ABOUT: About = About {
    name: "linear-rademacher",
    statement: "With probability 1 − δ, the adversarial ramp risk is at most mean ramp(y·w·x − \
        ε‖w‖*) + (2/γ)(Λ√(Σ‖x_i‖²)/n + εW*/(2√n)) + 3√(ln(2/δ)/2n).",
    hypotheses: "‖w‖₂ ≤ Λ and ‖w‖* ≤ W*, fixed before the data or paid for on riskbound's grid. \
        The attack may leave X.",
    sides: "riskbound's bound on samples of 2,000, for the model that overfits most, against \
        the true risk in closed form.",
};

pub fn statement() -> Statement<Study> {
    let cases = || study::of(&[Family::Svm]).prop_map(|study| Study { n: 2000, ..study });
    Statement::new(ABOUT, cases, check)
        .corners(Study::corners)
        .planted(FAST_RATE)
        .planted(NO_ADVERSARY)
}

fn check(study: &Study, trial: &mut Trial) -> Result<()> {
    let Outcome { sample, net, space } = study.draw();
    let margin = |z: State| losses::margin(&net.logits(&space.points[z.0].x), z.1);
    // ‖w‖₂ = 1, so the worst margin is lower by ε.
    let truth = enumeration::expectation(&study.population, |z| {
        (1.0 - margin(z) + study.eps).clamp(0.0, 1.0)
    });
    let copies =
        |&(z, mass): &(State, f64)| vec![margin(z); (mass * study.n as f64).round() as usize];
    let margins = sample.iter().flat_map(copies).collect_vec();
    let mean_square =
        enumeration::expectation(&sample, |z| norms::length(&space.points[z.0].x, 2.0).powi(2));

    let svm =
        Svm { weights: net.layers[0].weights[0].iter().map(|w| w.abs()).collect(), bias: 0.0 };
    let (mut grid, threat) = (study.grid(), (Norm::L2, trial.pick(study.eps, NO_ADVERSARY, 0.0)));
    let bound = bounds::linear_rademacher(&svm, &margins, mean_square, threat, grid.fix(1.0), grid);
    study.test(trial, "adversarial ramp risk ≤ bound", truth, &bound);
    Ok(())
}
