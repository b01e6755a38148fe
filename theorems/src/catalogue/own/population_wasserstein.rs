//! The bracket on the population's Wasserstein risk.

use riskbound::{Bracket, Lower, Upper};

use crate::cases::sampling::{frequencies, spelled_out};
use crate::cases::survey::{self, DELTA, Survey, WASSERSTEIN};
use crate::engine::TOLERANCE;
use crate::prelude::*;

const ABOUT: About = About {
    name: "population-wasserstein",
    statement: "Each end misses the W_p risk with probability at most δ/2. Each is also \
        justified, in every sample, by one of the tail bounds in docs/mathematics.md at \
        that bound's share of δ.",
    hypotheses: "The model is fixed before the sample, the loss lies in [0, 1], ε > 0 and p < ∞.",
    sides: "riskbound's brackets on multinomial samples, against the true risk by a linear \
        program and the tail bounds with φ by enumeration.",
};

const LARGER_SAMPLE: Variant =
    Variant::new("larger-sample", "each example counts 100 times, and only the misses are tested");
const DOUBLE_DELTA: Variant = Variant::new("double-delta", "the bracket spends 2δ");

/// The number of prices 2^(−j/8) that share a level.
const PRICES: u8 = 128;

pub fn statement() -> Statement<Survey> {
    Statement::new(ABOUT, || survey::of(&[25, 25, 200]), check)
        .corners(Survey::corners)
        .planted(LARGER_SAMPLE)
        .planted(DOUBLE_DELTA)
}

/// Whether n values in [0, 1] with the true mean `mean` reach `observed` with a chance of at most
/// `level`, by Hoeffding's bound exp(−n·kl(observed ‖ mean)).
fn unlikely(observed: f64, mean: f64, n: f64, level: f64) -> bool {
    let term = |a: f64, b: f64| if a <= 0.0 { 0.0 } else { a * (a / b.max(0.0)).ln() };
    n * (term(observed, mean) + term(1.0 - observed, 1.0 - mean)) >= -level.ln() - 1e-6
}

fn check(survey: &Survey, trial: &mut Trial) -> Result<()> {
    let Survey { ref space, zero_one, eps, order, .. } = *survey;
    let (drawn, n) = (survey.draw(trial), survey.n as f64);
    let case = Finite { space: space.clone(), sample: spelled_out(&drawn), eps, order };
    let ball = case.ball(if survey.seed.is_multiple_of(2) { FIXED } else { LABEL_COST });
    let (curves, sample) = (case.curves(), frequencies(&drawn));
    let pointwise = enumeration::pointwise(space, &sample, eps);
    let mut evidence = survey.evidence(trial.pick(DELTA, DOUBLE_DELTA, 2.0 * DELTA));
    evidence.n *= trial.pick(1, LARGER_SAMPLE, 100);
    let exact = Bracket { lower: Lower(pointwise), upper: Upper(pointwise) };
    let bracket = evidence.wasserstein(&ball, &curves, &ball.worst_case(&curves), exact, zero_one);
    survey::covers(
        trial,
        WASSERSTEIN,
        bracket,
        programs::worst_risk(space, &survey.population, ball)?,
    );
    if trial.is(LARGER_SAMPLE) {
        return Ok(());
    }

    let (lower, upper) = (bracket.lower.0, bracket.upper.0);
    let risk = programs::worst_risk(space, &sample, ball)?;
    let band = ((4.0 / DELTA).ln() / (2.0 * n)).sqrt() - TOLERANCE;
    let by_pointwise = lower <= pointwise && unlikely(pointwise, lower, n, DELTA / 4.0);
    trial.holds(
        "a tail bound justifies the lower end",
        lower <= (risk - band).max(0.0) || by_pointwise,
    );
    let level = DELTA / if zero_one { 4.0 } else { 2.0 } / f64::from(PRICES);
    let by_price = |j: u8| {
        let price = (-f64::from(j) / 8.0).exp2();
        let phi = |z| enumeration::phi(space, z, price / eps.powf(order), ball);
        let (mean, room) = (enumeration::expectation(&sample, phi), upper - price);
        mean <= room && unlikely(mean, room, n, level)
    };
    let by_band = zero_one && upper >= risk + band;
    trial.holds(
        "a tail bound justifies the upper end",
        upper >= 1.0 || by_band || (0..PRICES).any(by_price),
    );
    Ok(())
}
