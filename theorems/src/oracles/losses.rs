//! Losses from their definitions.

use riskbound::Loss;

/// v_y − max_{j≠y} v_j.
pub fn margin(logits: &[f64], class: usize) -> f64 {
    let others = logits.iter().enumerate().filter(|other| other.0 != class);
    others.map(|(_, other)| logits[class] - other).fold(f64::INFINITY, f64::min)
}

/// The loss when the logit of `class` is raised by `shift`.
pub fn of_logits(loss: Loss, logits: &[f64], class: usize, shift: f64) -> f64 {
    let margin = margin(logits, class) + shift;
    match loss {
        Loss::ZeroOne => f64::from(margin <= 0.0),
        Loss::Ramp { gamma } => (1.0 - margin / gamma).clamp(0.0, 1.0),
        Loss::Hinge => (1.0 - margin).max(0.0),
        Loss::CrossEntropy => {
            // No exponent is positive once the largest is taken out.
            let (own, largest) = (logits[class] + shift, (-margin).max(0.0));
            let excess = |other: usize| if other == class { 0.0 } else { logits[other] - own };
            largest + (0..logits.len()).map(|j| (excess(j) - largest).exp()).sum::<f64>().ln()
        }
    }
}
