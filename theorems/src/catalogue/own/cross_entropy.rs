//! Cross-entropy as a loss of a margin.

use proptest::collection::vec;
use proptest::sample::select;
use riskbound::margin::Score;
use riskbound::numerics::loss::MarginLoss;
use riskbound::rounding::Interval;
use riskbound::{Bracket, Loss, Lower, Upper};

use crate::prelude::*;

const ABOUT: About = About {
    name: "cross-entropy",
    statement: "The cross-entropy is ln(1 + e⁻ˢ) for the soft margin s. For the margin m and k \
        classes it lies between ln(1 + e⁻ᵐ) and ln(1 + (k − 1)e⁻ᵐ).",
    hypotheses: "The logits are finite, and k ≥ 2.",
    sides: "The log-sum-exp, against riskbound's enclosures.",
};

const TWO_CLASSES: Variant = Variant::new("two-classes", "the factor k − 1 is dropped");

pub fn statement() -> Statement<Vec<f64>> {
    let cases = || {
        let scaled = |(logits, scale): (Vec<f64>, f64)| logits.iter().map(|v| v * scale).collect();
        (vec(within(2), 2..=5), select(&[1.0, 10.0, 1000.0][..])).prop_map(scaled)
    };
    Statement::new(ABOUT, cases, |logits: &Vec<f64>, trial| check(logits, trial))
        .corners(|logits| vec![("a tie between classes", losses::margin(logits, 0) == 0.0)])
        .planted(TWO_CLASSES)
}

fn check(logits: &[f64], trial: &mut Trial) -> Result<()> {
    let (loss, margin) = (Loss::CrossEntropy, losses::margin(logits, 0));
    let truth = losses::of_logits(loss, logits, 0, 0.0);
    let soft = Score::SoftMargin.of(logits[1..].iter().map(|&v| Interval::exact(logits[0]) - v));
    let enclosed = Bracket { lower: Lower(loss.at(soft.hi).lo), upper: Upper(loss.at(soft.lo).hi) };
    trial.tolerate(1e-11);
    trial.closes_on("ln(1 + e⁻ˢ) = cross-entropy", enclosed, truth);
    trial.at_most("ln(1 + e⁻ᵐ) ≤ cross-entropy", loss.at(margin).lo, truth);
    let rivals = trial.pick(logits.len() as f64 - 1.0, TWO_CLASSES, 1.0);
    trial.at_most("cross-entropy ≤ ln(1 + (k − 1)e⁻ᵐ)", truth, loss.at(margin - rivals.ln()).hi);
    Ok(())
}
