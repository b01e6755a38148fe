//! The Wasserstein risk of the 0-1 loss.

use crate::prelude::*;

const ABOUT: About = About {
    name: "zero-one-knapsack",
    statement: "With r_i the distance to the nearest error, φ_λ = (1 − λr_iᵖ)₊, and the W_p \
        risk is what the budget nεᵖ buys when it pays the smallest r_iᵖ first and a \
        part of the next.",
    hypotheses: "The loss is 0 or 1, labels are fixed, ε > 0 and p < ∞.",
    sides: "These formulas, against enumeration, a linear program and riskbound's bracket.",
};

const WHOLE: Variant = Variant::new("whole", "only whole examples are bought");

pub fn statement() -> Statement<(Finite, f64)> {
    Statement::new(ABOUT, || (errors(), up_to(4)), check)
        .corners(|(case, _)| case.shapes())
        .planted(WHOLE)
}

fn errors() -> impl Strategy<Value = Finite> {
    finite::with_dual().prop_map(|case| Finite { space: case.space.zero_one(), ..case })
}

fn check((case, lambda): &(Finite, f64), trial: &mut Trial) -> Result<()> {
    let (space, ball, n) = (&case.space, case.ball(FIXED), case.sample.len() as f64);
    let price = |&z: &State| {
        let errors = space.states().filter(|&to| space.loss(to) == 1.0);
        errors.map(|to| space.distance(z, to, ball).powf(case.order)).fold(f64::INFINITY, f64::min)
    };
    let prices = case.sample.iter().map(price).collect_vec();
    let formula = if prices[0].is_finite() { (1.0 - lambda * prices[0]).max(0.0) } else { 0.0 };
    trial.agrees("φ = (1 − λrᵖ)₊", enumeration::phi(space, case.sample[0], *lambda, ball), formula);

    let (mut left, mut bought) = (n * case.eps.powf(case.order), 0.0);
    for price in prices.into_iter().sorted_by(f64::total_cmp) {
        bought += if price <= left { 1.0 } else { trial.pick(left / price, WHOLE, 0.0) };
        left = (left - price).max(0.0);
    }
    trial.agrees(
        "knapsack = the program's risk",
        bought / n,
        programs::worst_risk(space, &case.measure(), ball)?,
    );
    trial.closes_on("riskbound's W_p risk = knapsack", case.bracket(ball), bought / n);
    Ok(())
}
