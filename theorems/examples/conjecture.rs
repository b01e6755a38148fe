//! Is a W₁ adversary ever more than twice as harmful as a pointwise one?

use theorems::prelude::*;

/// Both risks on one finite space, by enumeration and by a linear program.
pub fn check(case: &Finite, trial: &mut Trial) -> Result<()> {
    let (space, sample) = (&case.space, case.measure());
    let pointwise = enumeration::pointwise(space, &sample, case.eps);
    let wasserstein = programs::worst_risk(space, &sample, case.ball(FIXED))?;
    if trial.assume(pointwise > 0.0) {
        trial.at_most("W₁ risk ≤ 2 · pointwise risk", wasserstein, 2.0 * pointwise);
    }
    Ok(())
}

fn main() {
    let about = About { name: "at-most-twice", ..About::default() };
    let finding = Statement::new(about, finite::first_order, check).run(Options::default());
    println!("{finding}");
}
