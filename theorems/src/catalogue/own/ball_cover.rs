//! The covering number of a ball.

use itertools::iproduct;
use riskbound::Norm;
use riskbound::numerics::covering::ln_cover_of_ball;

use crate::prelude::*;

const ABOUT: About = About {
    name: "ball-cover",
    statement: "Points of a ball of radius R in P dimensions that lie more than η apart number \
        at most (1 + 2R/η)^P. A largest such set is an η-cover.",
    hypotheses: "One norm measures R and η.",
    sides: "A greedy packing on a lattice, against riskbound's formula.",
};

const RADIUS: Variant = Variant::new("radius", "the bound is (1 + R/η)^P");

/// P, the norm, and η for R = 1.
type Case = (u8, Norm, f64);

pub fn statement() -> Statement<Case> {
    Statement::new(ABOUT, || (1..=3u8, numbers::norm(), up_to(2).prop_map(|eta| eta + 0.1)), check)
        .corners(|case| vec![("one ball covers", case.2 >= 2.0)])
        .planted(RADIUS)
}

fn check(&(dimension, norm, eta): &Case, trial: &mut Trial) -> Result<()> {
    let (q, steps) = (numbers::exponent(norm), [100, 10, 4][usize::from(dimension) - 1]);
    let axis = |axis: u8| {
        let (count, first) = if axis < dimension { (steps, -1.0) } else { (0, 0.0) };
        (0..=count).map(move |i| first + 2.0 * f64::from(i) / f64::from(steps))
    };
    let mut packed: Vec<[f64; 3]> = Vec::new();
    for x in iproduct!(axis(0), axis(1), axis(2)).map(<[f64; 3]>::from) {
        let apart = |y: &[f64; 3]| norms::length(&[0, 1, 2].map(|i| x[i] - y[i]), q) > eta;
        if norms::length(&x, q) <= 1.0 && packed.iter().rev().all(apart) {
            packed.push(x);
        }
    }
    let bound = ln_cover_of_ball(dimension.into(), (trial.pick(1.0, RADIUS, 0.5) / eta).into());
    trial.at_most("ln(size of the packing) ≤ bound", (packed.len() as f64).ln(), bound);
    Ok(())
}
