//! The bracket on the population's pointwise risk.

use riskbound::numerics::concentration::clopper_pearson;
use riskbound::numerics::population::Evidence;
use riskbound::{Bracket, Lower, Upper};

use crate::cases::sampling::frequencies;
use crate::cases::survey::{self, DELTA, POINTWISE, Survey};
use crate::prelude::*;

const ABOUT: About = About {
    name: "population-pointwise",
    statement: "Each end of the Clopper–Pearson bracket, and of the relative-entropy bracket \
        for other losses, misses the pointwise risk with probability at most δ/2.",
    hypotheses: "The model is fixed before the sample, the loss lies in [0, 1], and the true \
        risk is neither 0 nor 1.",
    sides: "riskbound's brackets on multinomial samples, against the true risk by enumeration.",
};

const WHOLE_DELTA: Variant = Variant::new("whole-delta", "each end spends δ, not δ/2");
const LARGER_SAMPLE: Variant =
    Variant::new("larger-sample", "the relative-entropy bracket counts each example 25 times");

pub fn statement() -> Statement<Survey> {
    Statement::new(ABOUT, || survey::of(&[20, 200, 2000]), check)
        .corners(Survey::corners)
        .planted(WHOLE_DELTA)
        .planted(LARGER_SAMPLE)
}

fn check(survey: &Survey, trial: &mut Trial) -> Result<()> {
    let risk = |measure| enumeration::pointwise(&survey.space, measure, survey.eps);
    let (truth, n) = (risk(&survey.population), survey.n as usize);
    if !trial.assume(1e-9 < truth && truth < 1.0 - 1e-9) {
        return Ok(());
    }
    let (sample, delta) =
        (frequencies(&survey.draw(trial)), trial.pick(DELTA, WHOLE_DELTA, 2.0 * DELTA));
    let mean = risk(&sample);
    let bracket = if survey.zero_one {
        let errors = (mean * n as f64).round() as usize;
        clopper_pearson(errors, errors, n, delta)
    } else {
        let evidence =
            Evidence { n: trial.pick(n, LARGER_SAMPLE, 25 * n), ..survey.evidence(delta) };
        evidence.mean(Bracket { lower: Lower(mean), upper: Upper(mean) })
    };
    survey::covers(trial, POINTWISE, bracket, truth);
    Ok(())
}
