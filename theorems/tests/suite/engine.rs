//! The engine, on statements whose truth is plain.

#![allow(clippy::unit_arg)] // a check with one claim reads best on one line

use theorems::prelude::*;
use theorems::{Finding, Results, Verdict};

const ABOUT: About = About { name: "<b>test</b>", statement: "", hypotheses: "", sides: "" };
const WRONG: Variant = Variant::new("wrong", "");

fn on_integers(check: fn(&u32, &mut Trial) -> Result<()>) -> Statement<u32> {
    Statement::new(ABOUT, || 0..1000u32, check)
}

fn run(check: fn(&u32, &mut Trial) -> Result<()>) -> Finding {
    on_integers(check).run(Options::default())
}

fn at_most_900(&x: &u32, trial: &mut Trial) -> Result<()> {
    trial.at_most("x ≤ 900", x.into(), 900.0);
    Ok(())
}

#[test]
fn a_failure_shrinks_to_the_smallest_case_and_replays() {
    let failure = run(at_most_900).failure.unwrap();
    assert_eq!(failure.case.as_deref(), Some("901"));
    let seed = failure.replay.unwrap().strip_prefix("--replay ").unwrap().parse().ok();
    let again = on_integers(at_most_900)
        .run_one(None, Options { replay: seed, ..Options::default() })
        .unwrap();
    assert_eq!((again.verdict, again.tally.cases), (Verdict::Refuted, 1));
    assert_eq!(again.failure.unwrap().reason, failure.reason);
}

#[test]
fn inequalities_are_counted_as_tight_strict_or_vacuous() {
    let finding = run(|&x, trial| {
        if trial.assume(x % 4 != 3) {
            trial.bounds("0 ≤ x mod 4", 0.0, f64::from(x % 4), 2.0);
        }
        Ok(())
    });
    let (tally, claim) = (&finding.tally, &finding.tally.claims[0]);
    assert_eq!((tally.cases, claim.tight + claim.strict + claim.vacuous), (1000, 1000));
    for count in [claim.tight, claim.strict, claim.vacuous, tally.discarded] {
        assert!((260..410).contains(&count), "{finding}");
    }
    assert_eq!(finding.smallest_slack, Some(0.0));
}

#[test]
fn a_broken_check_neither_passes_nor_refutes() {
    let checks: [fn(&u32, &mut Trial) -> Result<()>; 6] = [
        |_, _| Ok(()),
        |_, _| Err(riskbound::Error::Internal("broken".into())),
        |_, _| panic!("on purpose"),
        |_, trial| Ok(trial.at_most("NaN ≤ 1", f64::NAN, 1.0)),
        |_, trial| Ok(trial.probably("0 ≤ NaN", 0.5, [0.0, f64::NAN], 1.0)),
        |_, trial| Ok(_ = trial.assume(false)),
    ];
    for check in checks {
        let finding = on_integers(check).planted(WRONG).run(Options::default());
        assert_eq!([finding.verdict, finding.variants[0].verdict], [Verdict::Error; 2]);
    }
}

#[test]
fn an_infinite_side_is_never_within_tolerance() {
    assert_eq!(
        run(|_, trial| Ok(trial.at_most("∞ ≤ 1", f64::INFINITY, 1.0))).verdict,
        Verdict::Refuted
    );
    assert_eq!(
        run(|_, trial| Ok(trial.agrees("∞ = −∞", f64::INFINITY, -f64::INFINITY))).verdict,
        Verdict::Refuted
    );
    assert_eq!(
        run(|_, trial| Ok(trial.at_most("1 ≤ ∞", 1.0, f64::INFINITY))).tally.claims[0].vacuous,
        1000
    );
}

#[test]
fn a_variant_that_survives_or_a_bad_example_is_unexpected() {
    let check: fn(&u32, &mut Trial) -> Result<()> = |&x, trial| {
        trial.at_most("x ≤ limit", x.into(), trial.pick(1000.0, WRONG, 500.0));
        Ok(())
    };
    let expected = |statement: Statement<u32>| statement.run(Options::default()).is_expected();
    assert!(expected(on_integers(check).erratum(WRONG, 501)));
    assert!(!expected(on_integers(check).erratum(WRONG, 500)), "the variant holds at 500");
    assert!(!expected(on_integers(check).erratum(WRONG, 1001)), "the statement fails at 1001");
    assert!(!expected(on_integers(check).planted(Variant::new("never-asked", ""))));
}

#[test]
fn failure_rates_meet_an_exact_binomial_test() {
    let rare = run(|&x, trial| Ok(trial.probably("x < 900", 0.1, [x.into(), 899.0], 1e9)));
    let (claim, n) = (&rare.tally.claims[0], 1000);
    // The binomial probabilities, each from the one before.
    let chances = (0..=n).scan(0.9f64.powi(n), |chance, k| {
        Some(std::mem::replace(chance, *chance * f64::from(n - k) / f64::from(k + 1) / 9.0))
    });
    let tail: f64 = chances.skip(claim.missed as usize).sum();
    assert!(rare.verdict == Verdict::Passed && claim.missed > 50, "{rare}");
    assert!((claim.frequency.unwrap().p_value - tail).abs() < 1e-9);

    let frequent = run(|&x, trial| Ok(trial.probably("x < 800", 0.1, [x.into(), 799.0], 1e9)));
    assert_eq!(frequent.verdict, Verdict::Refuted);
}

#[test]
fn the_page_escapes_what_users_write() {
    let page = Results::new("<script>".into(), 0, vec![run(at_most_900)]).to_html().unwrap();
    assert!(
        !page.contains("<b>test") && !page.contains("<script>") && page.contains("&lt;b&gt;test")
    );
}

#[test]
fn the_documented_conjecture_gets_a_small_counterexample() {
    let about = About { name: "at-most-twice", ..About::default() };
    let finding = Statement::new(about, finite::first_order, crate::conjecture::check)
        .run(Options::default());
    let case = finding.failure.and_then(|failure| failure.case).unwrap();
    assert_eq!(finding.verdict, Verdict::Refuted);
    assert!(case.matches("Point").count() <= 3, "{case}");
}
