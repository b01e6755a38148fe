//! The profiles of a whole sample, and the loop that works on them in parallel.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::probe::{Probe, Tools};
use super::{Effort, Profile, Side};
use crate::attack::Witness;
use crate::certify::AffineModel;
use crate::data::Sample;
use crate::error::Result;
use crate::margin::Score;
use crate::model::Model;
use crate::threat::{Domain, Norm};

/// Hears how a run is getting on. Several threads call it.
pub trait Progress: Sync {
    /// A stage of `total` steps begins.
    fn begin(&self, stage: &str, total: usize);
    /// Some steps of the present stage are done.
    fn advance(&self, steps: usize);
}

/// Silence.
impl Progress for () {
    fn begin(&self, _: &str, _: usize) {}
    fn advance(&self, _: usize) {}
}

/// The examples whose witnesses' points are kept. Their numbers are kept in any case.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    First(usize),
    All,
}

/// Everything that a profile depends on.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub model: &'a Model,
    pub sample: &'a Sample<'a>,
    pub norm: Norm,
    pub domain: &'a Domain,
    pub score: Score,
    pub effort: Effort,
    pub side: Side,
    pub seed: u64,
    /// Whether points that are not errors are of no use, as under the 0-1 loss.
    pub errors_only: bool,
    pub keep: Keep,
    pub progress: &'a dyn Progress,
}

/// One example under one label.
pub(crate) struct Case {
    /// Its place in the sample.
    pub example: usize,
    pub profile: Profile,
    /// The wrong class that is nearest to winning at the example.
    pub rival: usize,
    pub witnesses: Vec<Witness>,
}

impl Case {
    /// The error that is closest to the example, if its point was kept.
    pub fn closest_error(&self) -> Option<&Witness> {
        let closest = |witness: &&Witness| {
            witness.is_error() && Some(witness.distance()) == self.profile.attacked
        };
        self.witnesses.iter().find(closest)
    }
}

pub(crate) struct Survey<'a> {
    pub terms: Terms<'a>,
    pub cases: Vec<Case>,
    affine: Option<AffineModel<'a>>,
    tools: Vec<Mutex<Option<Tools<'a>>>>,
}

impl<'a> Survey<'a> {
    pub fn new(terms: Terms<'a>) -> Self {
        let rows = terms.sample.rows().iter().enumerate();
        Self {
            cases: rows.map(|(i, &row)| Case::new(i, row, terms.sample.class(i))).collect(),
            affine: AffineModel::new(&terms.model.graph, terms.norm),
            tools: (0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect(),
            terms,
        }
    }

    /// Does `work` on each case for which `wanted` gives a task. The work on a case sees only
    /// that case and its task, so the result does not depend on the threads.
    pub(super) fn sweep<T: Send>(
        &mut self,
        stage: &str,
        wanted: impl Fn(usize, &Case) -> Option<T> + Sync,
        work: impl Fn(&mut Probe, T) + Sync,
    ) -> Result<usize> {
        let Self { terms, cases, affine, tools } = self;
        let chosen =
            cases.par_iter_mut().enumerate().filter_map(|(i, case)| Some((wanted(i, case)?, case)));
        let chosen: Vec<_> = chosen.collect();
        let (total, batch) = (chosen.len(), if affine.is_some() { 1024 } else { 4 });
        terms.progress.begin(stage, total);
        chosen.into_par_iter().chunks(batch).with_max_len(1).try_for_each(|batch| {
            let slot = &tools[rayon::current_thread_index().unwrap_or(0) % tools.len()];
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            let tools = slot.get_or_insert_with(|| Tools::new(terms.model, terms.norm));
            let steps = batch.len();
            for (task, case) in batch {
                if let Some(mut probe) = Probe::new(tools, case, terms, affine.as_ref()) {
                    work(&mut probe, task);
                }
                case.profile.check()?;
            }
            terms.progress.advance(steps);
            Ok(())
        })?;
        Ok(total)
    }
}
