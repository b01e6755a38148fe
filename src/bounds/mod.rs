//! Generalization bounds, each as a sum of named terms.
//!
//! Every bound is computed in two ways. *As printed* it takes the trained model's own norms and the
//! sample's radius, as papers plot it; that is no guarantee, since the class was chosen after the
//! data was seen. As a *guarantee* it pays for that choice with a union bound over a fixed grid.
//! `docs/bounds.md` has each formula and its proof.

mod bartlett;
mod class;
mod corollary;
mod linear_rademacher;
mod network;
mod svm;
mod theorem;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use bartlett::bartlett;
pub use class::{Class, Grid, Reading};
pub use corollary::corollary;
pub use linear_rademacher::linear_rademacher;
pub use network::{Layer, Network};
pub use svm::Svm;
pub use theorem::{
    Empirical, contraction, lee_raginsky, lemma_5, lemma_6, remark_6, theorem_1_3, theorem_1_4,
};

use crate::bracket::Upper;
use crate::numerics::magnitude::Magnitude;

/// How a term shrinks as the sample grows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay {
    /// It stays.
    None,
    /// As 1/√n.
    Root,
    /// As ln(n)/√n.
    LogRoot,
    /// As 1/n.
    Inverse,
}

/// One term of a bound: `coefficient` times its decay.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// Its key in a report.
    pub name: &'static str,
    /// The part that does not depend on n.
    pub coefficient: Magnitude,
    /// The part that does.
    pub decay: Decay,
}

impl Term {
    fn fixed(name: &'static str, value: impl Into<Magnitude>) -> Self {
        Self { name, coefficient: value.into(), decay: Decay::None }
    }

    fn over_root_n(name: &'static str, coefficient: impl Into<Magnitude>) -> Self {
        Self { name, coefficient: coefficient.into(), decay: Decay::Root }
    }

    /// Its value for a sample of size `n`.
    pub fn at(&self, n: Magnitude) -> Magnitude {
        match self.decay {
            Decay::None => self.coefficient,
            Decay::Root => self.coefficient / n.sqrt(),
            Decay::LogRoot => self.coefficient * n.ln().max(2.0) / n.sqrt(),
            Decay::Inverse => self.coefficient / n,
        }
    }
}

/// A bound, before the size of the sample is put in.
#[derive(Clone, Debug)]
pub struct Bound {
    /// Whether it is a guarantee.
    pub reading: Reading,
    /// The largest loss. A bound that is not below it says nothing.
    pub maximum: Magnitude,
    /// Its terms.
    pub terms: Vec<Term>,
}

impl Bound {
    /// The sum of the terms for a sample of size `n`.
    pub fn at(&self, n: impl Into<Magnitude>) -> Magnitude {
        let n = n.into();
        self.terms.iter().map(|term| term.at(n)).sum()
    }

    /// The size of sample from which the bound is below the largest loss, if its empirical terms
    /// stayed as they are. `None` if no size is enough.
    pub fn stops_being_vacuous(&self) -> Option<Magnitude> {
        let useful = |log10: f64| self.at(Magnitude::from_log10(log10)) < self.maximum;
        let (mut small, mut large) = (0.0, 1e7);
        for _ in 0..80 {
            let middle = 0.5 * (small + large);
            if useful(middle) { large = middle } else { small = middle }
        }
        useful(large).then_some(Magnitude::from_log10(large))
    }

    /// The bound's numbers for a sample of size `n`.
    pub fn evaluate(&self, n: usize) -> Evaluation {
        let (total, n) = (self.at(n as f64), Magnitude::from(n as f64));
        let terms = || self.terms.iter().map(|term| (term.name.to_owned(), term.at(n)));
        let enough = self.stops_being_vacuous();
        Evaluation {
            value: total.upper(),
            log10_value: Some(total),
            terms: terms().map(|(name, value)| (name, value.upper())).collect(),
            log10_terms: terms().filter(|term| term.1.log10() < f64::INFINITY).collect(),
            maximum: self.maximum.upper(),
            vacuous: total.partial_cmp(&self.maximum) != Some(std::cmp::Ordering::Less),
            nonvacuous_n: Upper(enough.map_or(f64::INFINITY, |n| n.value().ceil())),
            log10_nonvacuous_n: enough,
        }
    }
}

/// The numbers of a bound. One too large for a float is `null` in JSON, and its logarithm is there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The bound.
    pub value: Upper,
    /// The same, at any size.
    pub log10_value: Option<Magnitude>,
    /// Its terms.
    pub terms: BTreeMap<String, Upper>,
    /// The same at any size, for those that are finite.
    pub log10_terms: BTreeMap<String, Magnitude>,
    /// The largest loss.
    pub maximum: Upper,
    /// Whether the bound is at least the largest loss.
    pub vacuous: bool,
    /// The size of sample at which it would stop being so.
    pub nonvacuous_n: Upper,
    /// The same, at any size. `None` if no size is enough.
    pub log10_nonvacuous_n: Option<Magnitude>,
}

/// The numbers of a bound that does not apply.
impl Default for Evaluation {
    fn default() -> Self {
        let none = Upper(f64::INFINITY);
        Self {
            value: none,
            log10_value: None,
            terms: BTreeMap::new(),
            log10_terms: BTreeMap::new(),
            maximum: none,
            vacuous: true,
            nonvacuous_n: none,
            log10_nonvacuous_n: None,
        }
    }
}
