//! Draws cases, each from a seed of its own, and shrinks the first that fails.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::strategy::{BoxedStrategy, Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Failure, Finding, Statement, Tally, Trial, Variant, Verdict};

/// The cases within which a wrong variant must be refuted.
const VARIANT_CASES: u64 = 50_000;

/// A search gives up at about this many discarded cases for each one that is kept.
const DISCARDS_PER_CASE: u64 = 100;

/// The first and the largest number of cases that are checked side by side.
const ROUNDS: [u64; 2] = [8, 4096];

const SHRINK_STEPS: u32 = 2000;

/// How long to search, and where. The result does not depend on the number of threads.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The number of cases that must meet the hypotheses.
    pub cases: u64,
    /// The seed from which each case's seed is drawn.
    pub seed: u64,
    /// The seed of a single case, to run in place of a search.
    pub replay: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { cases: 1000, seed: 0, replay: None }
    }
}

impl Options {
    pub(super) fn until_refuted(seed: u64) -> Self {
        Self { cases: VARIANT_CASES, seed, replay: None }
    }
}

/// One case after its check.
pub(super) struct Judged {
    trial: Trial,
    corners: Vec<(&'static str, bool)>,
    pub failure: Option<(Verdict, String)>,
}

impl Judged {
    pub fn passes(&self) -> bool {
        self.trial.applies && self.failure.is_none()
    }
}

fn runner(seed: u64) -> TestRunner {
    let config =
        Config { max_shrink_iters: SHRINK_STEPS, failure_persistence: None, ..Config::default() };
    let key = [seed.to_le_bytes(); 4];
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, key.as_flattened()))
}

impl<C: Debug + Sync + 'static> Statement<C> {
    pub(super) fn judge(&self, case: &C, variant: Option<Variant>) -> Judged {
        let mut trial = Trial::new(variant);
        let failure = match catch_unwind(AssertUnwindSafe(|| (self.check)(case, &mut trial))) {
            Ok(Ok(())) => trial.failure(),
            Ok(Err(error)) => Some((Verdict::Error, error.to_string())),
            Err(_) => Some((Verdict::Error, "the check panicked".into())),
        };
        Judged { trial, corners: (self.corners)(case), failure }
    }

    fn draw(&self, cases: &BoxedStrategy<C>, seed: u64, variant: Option<Variant>) -> Judged {
        match cases.new_tree(&mut runner(seed)) {
            Ok(tree) => self.judge(&tree.current(), variant),
            Err(reason) => Judged {
                trial: Trial::new(variant),
                corners: Vec::new(),
                failure: Some((Verdict::Error, format!("the generator failed: {reason}"))),
            },
        }
    }

    /// The simplest case with the same verdict that proptest reaches from this seed.
    fn shrink(&self, seed: u64, variant: Option<Variant>, verdict: Verdict) -> Option<Failure> {
        let mut runner = runner(seed);
        let tree = (self.generator)().new_tree(&mut runner).ok()?;
        let test = |case| match self.judge(&case, variant).failure {
            Some((same, reason)) if same == verdict => Err(TestCaseError::fail(reason)),
            _ => Ok(()),
        };
        let Err(TestError::Fail(reason, case)) = runner.run_one(tree, test) else { return None };
        Some(Failure { case: Some(format!("{case:?}")), ..Failure::because(reason.message()) })
    }

    pub(super) fn search(&self, variant: Option<Variant>, options: Options) -> Finding {
        let mut tally = Tally::default();
        let mut end = self.fill(&mut tally, variant, options);
        if let (Some((_, Failure { replay: Some(replay), .. })), Some(variant)) =
            (&mut end, variant)
        {
            *replay = format!("--variant {} {replay}", variant.name);
        }
        Finding { variant, ..Finding::new(self.about, tally, end) }
    }

    fn fill(
        &self,
        tally: &mut Tally,
        variant: Option<Variant>,
        Options { cases, seed, replay }: Options,
    ) -> Option<(Verdict, Failure)> {
        // Each statement has its own stream, so that two with one generator see different cases.
        let mut seeds = ChaCha8Rng::seed_from_u64(seed);
        let mix = |sum: u64, byte: u8| sum.wrapping_mul(257).wrapping_add(byte.into());
        seeds.set_stream(self.about.name.bytes().fold(0, mix));
        let (cases, mut round) = (if replay.is_some() { 1 } else { cases }, ROUNDS[0]);
        while tally.cases < cases {
            let size = round.min(cases - tally.cases);
            let batch: Vec<_> = (0..size).map(|_| replay.unwrap_or(seeds.next_u64())).collect();
            let judged: Vec<_> = batch
                .par_iter()
                .map_init(|| (self.generator)(), |cases, &seed| self.draw(cases, seed, variant))
                .collect();
            for (seed, Judged { trial, corners, failure }) in batch.into_iter().zip(judged) {
                tally.add(&trial, &corners);
                if let Some((verdict, reason)) = failure {
                    let shrunk = self.shrink(seed, variant, verdict);
                    let failure = shrunk.unwrap_or(Failure::because(reason));
                    let replay = Some(format!("--replay {seed}"));
                    return Some((verdict, Failure { replay, ..failure }));
                }
            }
            // A statement's failure rate is tested once. A variant's search stops when it can.
            if (variant.is_some() || tally.cases == cases)
                && let Some(reason) = tally.test_frequencies()
            {
                let replay = Some(format!("--seed {seed} --cases {}", tally.cases));
                return Some((Verdict::Refuted, Failure { replay, ..Failure::because(reason) }));
            }
            if tally.discarded > DISCARDS_PER_CASE * (tally.cases + 10) {
                return Some((
                    Verdict::Error,
                    Failure::because("too few cases meet the hypotheses"),
                ));
            }
            round = (2 * round).min(ROUNDS[1]);
        }
        None
    }
}
