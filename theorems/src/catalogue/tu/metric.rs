//! Section 4.1: the metric on Z.

use proptest::array::uniform3;

use crate::prelude::*;

const ABOUT: About = About {
    name: "tu-metric",
    statement: "d_Z = (d_Xᵖ + d_Yᵖ)^(1/p) obeys the triangle inequality, for d_Y = 1[y ≠ y′] \
        and for d_Y = |y − y′|.",
    hypotheses: "d_X and d_Y are metrics, and 1 ≤ p ≤ ∞.",
    sides: "The definition, against riskbound's distance between point masses.",
};

const SQUARED: Variant = Variant::new("squared", "real labels have d_Y = (y − y′)²");
const SMALL_ORDER: Variant = Variant::new("small-order", "p = ½ is allowed");

/// Three points (x, y), and p.
type Triangle = ([[f64; 2]; 3], f64);

pub fn statement() -> Statement<Triangle> {
    Statement::new(ABOUT, || (uniform3([up_to(1), up_to(2)]), numbers::order()), check)
        .corners(|(points, _)| vec![("a repeated point", points[0] == points[1])])
        .erratum(SQUARED, ([[0.0, 0.0], [0.0, 1.0], [0.0, 2.0]], 1.0))
        .planted(SMALL_ORDER)
}

fn check(&(points, order): &Triangle, trial: &mut Trial) -> Result<()> {
    let (power, p) = (trial.pick(1, SQUARED, 2), trial.pick(order, SMALL_ORDER, 0.5));
    let real = |a: usize, b: usize| {
        let [dx, dy] = [0, 1].map(|axis| points[a][axis] - points[b][axis]);
        norms::length(&[dx, dy.powi(power)], p)
    };
    trial.at_most("triangle inequality, real labels", real(0, 2), real(0, 1) + real(1, 2));

    let space = Space::on_a_line(&points.map(|point| (point[0], [0.0; 2])));
    let ball = Ball { order, ..enumeration::TU };
    let [a, b, c] = [0, 1, 2].map(|i| (i, usize::from(points[i][1] > 1.0)));
    let direct = space.solve_distance([&vec![(a, 1.0)], &vec![(c, 1.0)]], ball)?;
    trial.agrees("riskbound's distance = d_Z", direct, space.distance(a, c, ball));
    let detour = space.distance(a, b, ball) + space.distance(b, c, ball);
    trial.at_most("triangle inequality, two labels", direct, detour);
    Ok(())
}
