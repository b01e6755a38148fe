//! One share of a run, and what its report must hold for the shares to be merged.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Order, SteepestPair};
use crate::bounds::{Network, Svm};
use crate::bracket::{Lower, Upper};
use crate::error::{Error, Result, refuse};
use crate::numerics::loss::Loss;

/// Every `count`-th example, from the `index`-th on. Even in a sorted file each shard then
/// resembles the whole. It is written `index/count`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 1, count: 1 };

    /// The shard `index`, from 1 to `count`. Zero stands for `count`, so counting from 0 works too.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if count == 0 || index > count {
            refuse!("a shard is I/N with I from 1 to N, such as 2/8");
        }
        Ok(Self { index: if index == 0 { count } else { index }, count })
    }

    /// Its number, from 1.
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of shards in the run.
    pub fn count(self) -> usize {
        self.count
    }

    /// Its share of some items.
    pub(crate) fn of<I: IntoIterator>(self, all: I) -> impl Iterator<Item = I::Item> {
        all.into_iter().skip(self.index - 1).step_by(self.count)
    }

    /// The size of its share of `total` items.
    pub(crate) fn size(self, total: usize) -> usize {
        total.saturating_sub(self.index - 1).div_ceil(self.count)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let whole = |text: &str| text.trim().parse().ok();
        let numbers = text.split_once('/').and_then(|(i, n)| whole(i).zip(whole(n)));
        let (index, count) = numbers.unwrap_or_default();
        Self::new(index, count)
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// What the work on a shard leaves besides verdicts and profiles. With them it is enough to finish
/// a report without the model or the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// The shard.
    pub shard: Shard,
    /// The number of examples in all the shards.
    pub total: usize,
    pub(crate) loss: Loss,
    pub(crate) gamma: f64,
    /// The orders, if Wasserstein risks were asked for.
    pub(crate) orders: Option<Vec<Order>>,
    /// What was done to the inputs.
    pub(crate) notes: Vec<String>,
    /// Whether each example also occurs in the training data.
    pub(crate) seen: Vec<bool>,
    /// How many of an outside attack's points were errors, and how many its file has.
    pub(crate) candidates: Option<[usize; 2]>,
    pub(crate) bounds: Option<Groundwork>,
}

/// What is measured for λ⁺ and the generalization bounds, besides profiles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Groundwork {
    pub family: Family,
    pub sizes: Sizes,
    /// The lower end of λ⁺, and the pair that shows it.
    pub slope: Lower,
    pub steepest: SteepestPair,
}

/// The kind of class that a model belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Svm(Svm),
    Network(Network),
    /// Neither, for this reason.
    Uncovered(String),
}

/// The sizes in a sample that bounds are printed with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sizes {
    /// The number of examples in the sample, and in all its shards.
    pub n: usize,
    pub total: usize,
    /// The largest ‖x‖.
    pub radius: f64,
    /// At least the mean of ‖x‖².
    pub mean_square: f64,
    /// The largest margin.
    pub margin: Upper,
    /// The largest margin + max H(x) − min H(x).
    pub spread: Upper,
}
