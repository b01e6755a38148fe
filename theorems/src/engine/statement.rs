//! A statement with its generator, its check and its wrong variants.

use std::fmt::Debug;

use proptest::strategy::{BoxedStrategy, Strategy};
use riskbound::{Error, Result};
use serde::Serialize;

use super::{Failure, Finding, Options, Refutation, Tally, Trial, Verdict};

/// A statement in words.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct About {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it says. A statement that fails as printed is given here in its repaired form.
    pub statement: &'static str,
    /// What it assumes.
    pub hypotheses: &'static str,
    /// The two independent computations that the check compares.
    pub sides: &'static str,
}

/// A wrong form of a statement, which its check must refute. The check asks [`Trial::is`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Variant {
    /// Its name on the command line.
    pub name: &'static str,
    /// How it differs from the statement.
    pub change: &'static str,
}

impl Variant {
    /// The variant with this name, which makes this change.
    pub const fn new(name: &'static str, change: &'static str) -> Self {
        Self { name, change }
    }
}

/// Where a wrong variant comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It was made up to show that the check can fail.
    Planted,
    /// It is what a paper prints, or a natural reading of that.
    Erratum,
}

struct Wrong<C> {
    variant: Variant,
    kind: Kind,
    example: Option<C>,
}

/// Names the corners of a generator, and says which of them a case reaches.
type Corners<C> = fn(&C) -> Vec<(&'static str, bool)>;

/// A statement about cases of the type `C`.
pub struct Statement<C> {
    pub(super) about: About,
    /// A strategy cannot cross threads, so each thread builds its own.
    pub(super) generator: Box<dyn Fn() -> BoxedStrategy<C> + Sync>,
    pub(super) check: fn(&C, &mut Trial) -> Result<()>,
    pub(super) corners: Corners<C>,
    variants: Vec<Wrong<C>>,
    /// What this build lacks to run the check.
    lacks: Option<String>,
}

impl<C: Debug + Sync + 'static> Statement<C> {
    /// The statement that `check` holds for every case from `generator`.
    pub fn new<S: Strategy<Value = C> + 'static>(
        about: About,
        generator: fn() -> S,
        check: fn(&C, &mut Trial) -> Result<()>,
    ) -> Self {
        let generator = Box::new(move || generator().boxed());
        Self { about, generator, check, corners: |_| Vec::new(), variants: Vec::new(), lacks: None }
    }

    /// Counts how often the cases reach these corners.
    pub fn corners(self, corners: Corners<C>) -> Self {
        Self { corners, ..self }
    }

    /// Skips the statement unless `part` is there. Its error says how to get it.
    pub fn needs<T>(self, part: Result<T>) -> Self {
        Self { lacks: part.err().map(|error| error.to_string()), ..self }
    }

    /// Adds a variant that the search must refute.
    pub fn planted(self, variant: Variant) -> Self {
        self.with(Wrong { variant, kind: Kind::Planted, example: None })
    }

    /// Adds a planted variant with a counterexample, as for an [`erratum`](Self::erratum).
    pub fn planted_with(self, variant: Variant, example: C) -> Self {
        self.with(Wrong { variant, kind: Kind::Planted, example: Some(example) })
    }

    /// Adds the statement as printed. The search must refute it, and so must `example`, on which
    /// the repaired statement must pass.
    pub fn erratum(self, variant: Variant, example: C) -> Self {
        self.with(Wrong { variant, kind: Kind::Erratum, example: Some(example) })
    }

    fn with(mut self, wrong: Wrong<C>) -> Self {
        self.variants.push(wrong);
        self
    }

    fn refute(&self, wrong: &Wrong<C>, seed: u64) -> Refutation {
        let Wrong { variant, kind, .. } = *wrong;
        let found = self.search(Some(variant), Options::until_refuted(seed));
        let (mut verdict, cases, failure) = (found.verdict, found.tally.cases, found.failure);
        let example = wrong.example.as_ref().map(|case| {
            let repaired = self.judge(case, None);
            let reason = match self.judge(case, Some(variant)).failure {
                Some((Verdict::Refuted, reason)) if repaired.passes() => reason,
                _ => {
                    verdict = Verdict::Error;
                    "this case does not tell the variant from the statement".into()
                }
            };
            Failure { case: Some(format!("{case:?}")), ..Failure::because(reason) }
        });
        Refutation { variant, kind, verdict, cases, failure, example }
    }
}

/// A statement of any type of case.
pub trait Entry: Sync {
    /// The statement in words.
    fn about(&self) -> About;

    /// Searches for a counterexample to the statement, and to each of its variants.
    fn run(&self, options: Options) -> Finding;

    /// Tests the statement alone, or the variant with this name in its place.
    fn run_one(&self, variant: Option<&str>, options: Options) -> Result<Finding>;
}

impl<C: Debug + Sync + 'static> Entry for Statement<C> {
    fn about(&self) -> About {
        self.about
    }

    fn run(&self, options: Options) -> Finding {
        if let Some(reason) = &self.lacks {
            let end = (Verdict::Skipped, Failure::because(reason));
            return Finding::new(self.about, Tally::default(), Some(end));
        }
        let variants = self.variants.iter().map(|wrong| self.refute(wrong, options.seed));
        Finding { variants: variants.collect(), ..self.search(None, options) }
    }

    fn run_one(&self, variant: Option<&str>, options: Options) -> Result<Finding> {
        if let Some(reason) = &self.lacks {
            return Err(Error::Input(format!("{}: {reason}", self.about.name)));
        }
        let all = || self.variants.iter().map(|wrong| wrong.variant);
        let find = |name| {
            all().find(|variant| variant.name == name).ok_or_else(|| {
                let (statement, names) = (self.about.name, all().map(|variant| variant.name));
                let names = names.collect::<Vec<_>>().join(", ");
                Error::Input(format!("{statement} has no variant {name:?}; it has {names}"))
            })
        };
        Ok(self.search(variant.map(find).transpose()?, options))
    }
}
