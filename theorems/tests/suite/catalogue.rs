//! The default run, and what it must show.

use std::sync::LazyLock;

use itertools::Itertools;
use theorems::engine::Kind;
use theorems::{Finding, Options, Verdict, catalogue};

static FINDINGS: LazyLock<Vec<Finding>> =
    LazyLock::new(|| catalogue().iter().map(|entry| entry.run(Options::default())).collect());

fn checked() -> impl Iterator<Item = &'static Finding> {
    FINDINGS.iter().filter(|finding| finding.verdict != Verdict::Skipped)
}

#[test]
fn every_statement_passes_a_thousand_cases() {
    for finding in checked() {
        assert!(finding.verdict == Verdict::Passed && finding.tally.cases == 1000, "{finding}");
    }
}

#[test]
fn only_a_build_without_libtorch_skips_statements_and_says_how_to_run_them() {
    let skipped =
        FINDINGS.iter().filter(|finding| finding.verdict == Verdict::Skipped).collect_vec();
    assert_eq!(skipped.len(), if cfg!(feature = "torch") { 0 } else { 4 });
    assert!(skipped.iter().all(|finding| finding.to_string().contains("--features torch")));
}

#[test]
fn every_check_refutes_a_planted_variant_and_all_its_others() {
    for finding in checked() {
        assert!(finding.variants.iter().any(|variant| variant.kind == Kind::Planted), "{finding}");
        assert!(
            finding.variants.iter().all(|variant| variant.verdict == Verdict::Refuted),
            "{finding}"
        );
    }
}

#[test]
fn the_search_finds_a_case_against_every_erratum() {
    for finding in checked() {
        for erratum in finding.variants.iter().filter(|variant| variant.kind == Kind::Erratum) {
            assert!(
                erratum.failure.as_ref().is_some_and(|found| found.case.is_some()),
                "{finding}"
            );
        }
    }
}

#[test]
fn generators_reach_their_corners() {
    for finding in checked() {
        let corners = &finding.tally.corners;
        assert!(!corners.is_empty() && corners.values().all(|&count| count > 0), "{finding}");
    }
}

#[test]
fn every_inequality_says_something_in_many_cases() {
    for finding in checked() {
        let inequalities = finding.tally.claims.iter().filter(|claim| claim.is_inequality);
        for (_, settings) in &inequalities.chunk_by(|claim| claim.claim) {
            let (useful, tested) = settings.fold((0, 0), |(useful, tested), claim| {
                (useful + claim.tight + claim.strict, tested + claim.tested)
            });
            assert!(10 * useful >= tested, "{finding}");
        }
    }
}

#[test]
fn the_transport_statements_meet_every_order() {
    for name in [
        "staib-proposition-3.1",
        "staib-proposition-3.1-models",
        "tu-lemma-2",
        "tu-lemmas-1-2-models",
    ] {
        let finding = checked().find(|finding| finding.about.name == name).unwrap();
        for order in ["p = 1", "p = 2", "p = 3", "p = 7", "p = ∞"] {
            let met = finding
                .tally
                .claims
                .iter()
                .any(|claim| claim.setting == order && claim.tested > 100);
            assert!(met, "{order} in {finding}");
        }
    }
}

#[test]
fn the_manual_has_every_statement_and_erratum() {
    let (map, errata) =
        (include_str!("../../../docs/theorems.md"), include_str!("../../../docs/errata.md"));
    assert!(FINDINGS.iter().map(|finding| finding.about.name).all_unique());
    for Finding { about, variants, .. } in FINDINGS.iter() {
        assert!(map.contains(&format!("`{}`", about.name)), "{}", about.name);
        assert!(
            [about.statement, about.hypotheses, about.sides].iter().all(|text| !text.is_empty())
        );
        for erratum in variants.iter().filter(|variant| variant.kind == Kind::Erratum) {
            let command = format!("`{} --variant {}`", about.name, erratum.variant.name);
            assert!(errata.contains(&command), "{command}");
        }
    }
    assert!(map.contains(include_str!("../../examples/conjecture.rs")));
}
