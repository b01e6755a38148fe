//! The union bound that lets a class be chosen after the data.

use riskbound::bounds::{Grid, Reading};

use crate::oracles::classes;
use crate::prelude::*;

const ABOUT: About = About {
    name: "grid-union",
    statement: "Each value moves up to the next point 2^(k/4), and the shares of δ over all the \
        points add up to at most 1.",
    hypotheses: "The values are positive.",
    sides: "A walk along the points in their order, against riskbound's grid.",
};

const GENEROUS: Variant = Variant::new("generous", "each share is replaced by its square root");

/// A value, and the largest |k| whose share is added.
type Case = (f64, u8);

pub fn statement() -> Statement<Case> {
    let cases = || {
        let value =
            (up_to(1), -40..=40i32).prop_map(|(part, octave)| (1.0 + part) * 2f64.powi(octave));
        (value, 0..=60u8)
    };
    Statement::new(ABOUT, cases, check)
        .corners(|case| vec![("a value on the grid", case.0.log2().fract() == 0.0)])
        .planted(GENEROUS)
}

fn check(&(value, reach): &Case, trial: &mut Trial) -> Result<()> {
    let power = trial.pick(1.0, GENEROUS, 0.5);
    let fixed = |value: f64| {
        let mut grid = Grid::new(Reading::Guarantee, 1.0);
        (grid.fix(value), (-power * grid.surprise()).exp())
    };
    let cells = (-i32::from(reach)..=reach.into()).map(|k| ((f64::from(k) - 0.5) / 4.0).exp2());
    trial.at_most("sum of the shares ≤ 1", cells.map(|value| fixed(value).1).sum(), 1.0);
    let ((point, share), (due_point, due_share)) = (fixed(value), classes::grid_point(value));
    trial.holds("the point is not below the value", point >= value);
    trial.agrees("point/the walk's = 1", point / due_point, 1.0);
    trial.agrees("share/the walk's = 1", share / due_share, 1.0);
    Ok(())
}
