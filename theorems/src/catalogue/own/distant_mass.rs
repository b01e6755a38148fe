//! The exact distance when a little mass has gone very far, as in a worst-case distribution.

use proptest::collection::vec;

use crate::prelude::*;

const ABOUT: About = About {
    name: "transport-distant-mass",
    statement: "If a share s of the rightmost point of a sample on a line moves t further \
        right, then W_p = (s/n)^(1/p)·t, in either direction.",
    hypotheses: "The points are distinct, and the mass that moves is from 1e-11 to ½.",
    sides: "riskbound's solver, against the monotone coupling, which is optimal on a line.",
};

const LINEAR: Variant = Variant::new("linear", "the share is not raised to the power 1/p");

/// The gaps between the points, −log₂ s, log₂ t, and p.
type Case = (Vec<f64>, i32, i32, f64);

pub fn statement() -> Statement<Case> {
    Statement::new(ABOUT, || (vec(up_to(1), 1..=4), 1..=34, 0..=10, numbers::order()), check)
        .corners(|case| vec![("costs that span 20 digits", case.2 == 10 && case.3 == 7.0)])
        .planted(LINEAR)
}

fn check((gaps, rarity, octave, order): &Case, trial: &mut Trial) -> Result<()> {
    let (n, share, length) = (gaps.len(), 0.5f64.powi(*rarity), 2f64.powi(*octave));
    let mut places =
        gaps.iter().scan(0.0, |x, gap| Some(std::mem::replace(x, *x + gap + 0.25))).collect_vec();
    places.push(places[n - 1] + length);
    let space = Space::on_a_line(&places.iter().map(|&x| (x, [0.0; 2])).collect_vec());
    let before = (0..n).map(|point| ((point, 0), 1.0 / n as f64)).collect_vec();
    let mut after = before.clone();
    after[n - 1].1 *= 1.0 - share;
    after.insert(0, ((n, 0), share / n as f64));

    let truth = (share / n as f64).powf(trial.pick(1.0 / order, LINEAR, 1.0)) * length;
    trial.within(order_name(*order));
    // Each weight is rounded, by a few parts in 1e16 of the whole mass.
    trial.tolerate(1e-9 + 4.0 * f64::EPSILON * n as f64 / share);
    for measures in [[&before, &after], [&after, &before]] {
        let found = space.solve_distance(measures, Ball { order: *order, ..enumeration::TU })?;
        trial.agrees("riskbound's distance/(s/n)^(1/p)·t = 1", found / truth, 1.0);
    }
    Ok(())
}
