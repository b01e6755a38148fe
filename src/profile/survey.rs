//! The profiles of a whole sample, and the loop that works on them in parallel.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::probe::{Probe, Tools};
use super::{Effort, Profile, Side};
use crate::attack::{Standing, Witness};
use crate::bracket::Upper;
use crate::certify::AffineModel;
use crate::clock::Clock;
use crate::data::Sample;
use crate::error::{Error, Result, refuse};
use crate::margin::{Score, nearest_rival};
use crate::model::{Model, Norms};
use crate::numerics::loss::MarginLoss;
use crate::rounding::{down, least};
use crate::threat::{Domain, MAX_RADIUS, Norm};

/// The most pairs of an example and a label that get a profile.
const MAX_CASES: usize = 1 << 25;

/// The most gaps that are kept for each example, to spare evaluating it again.
const KEPT_GAPS: usize = 16;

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
    /// At least how fast a network's margins change with distance, or ∞.
    pub lipschitz: f64,
    /// The work of a branch and bound on the size of a margin. There is none if it is zero.
    pub work: f64,
    pub keep: Keep,
    pub clock: Clock<'a>,
}

/// One example under one label.
pub(crate) struct Case {
    /// Its place in the sample.
    pub example: usize,
    pub profile: Profile,
    /// The wrong class that is nearest to winning at the example.
    pub rival: usize,
    pub witnesses: Vec<Witness>,
    /// The radii at which a scheduler has examined it.
    pub probed: Vec<f64>,
    /// The distance up to which its nearest error has been looked for.
    pub located: f64,
    /// The smallest radius at which its ranges were hopeless, even after backward passes.
    pub hopeless: f64,
    /// The multiplications that its last backward passes took, or ∞ if they gave up.
    pub passes: f64,
    /// The model's output at the example, where it is small enough to keep.
    pub standing: Option<Standing>,
}

impl Case {
    /// A case about which nothing is known yet.
    fn new(example: usize, row: usize, label: usize) -> Self {
        let profile = Profile::unknown(row, label);
        Self {
            example,
            profile,
            rival: label,
            witnesses: Vec::new(),
            probed: Vec::new(),
            located: 0.0,
            passes: 0.0,
            hopeless: f64::INFINITY,
            standing: None,
        }
    }

    /// Records how the example stands.
    pub(super) fn stand(&mut self, standing: &Standing, score: Score, reach: Upper) {
        let (profile, margin) = (&mut self.profile, standing.score(Score::Margin));
        (profile.clean, profile.reach) = (standing.score(score), reach);
        self.rival = nearest_rival(&standing.gaps, profile.label);
        if margin.lo > 0.0 {
            profile.certified.get_or_insert(0.0);
        } else if margin.hi <= 0.0 {
            profile.attacked = Some(0.0);
        }
        if standing.gaps.len() <= KEPT_GAPS && self.standing.is_none() {
            self.standing = Some(standing.clone());
        }
    }

    /// The nearest radii examined below and above `radius`, or else 0 and ∞.
    pub(super) fn neighbours(&self, radius: f64) -> (f64, f64) {
        let probed = || self.probed.iter().copied();
        (
            probed().filter(|&r| r < radius).fold(0.0, f64::max),
            probed().filter(|&r| r > radius).fold(f64::INFINITY, f64::min),
        )
    }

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
    /// Each example under its own label. After [`add_other_labels`](Self::add_other_labels), each
    /// example's other labels follow.
    pub cases: Vec<Case>,
    pub(super) affine: Option<AffineModel<'a>>,
}

impl<'a> Survey<'a> {
    pub fn new(terms: Terms<'a>) -> Self {
        let rows = terms.sample.rows().iter().enumerate();
        Self {
            cases: rows.map(|(i, &row)| Case::new(i, row, terms.sample.class(i))).collect(),
            affine: AffineModel::new(&terms.model.graph, terms.norm),
            terms,
        }
    }

    /// The number of examples.
    pub fn n(&self) -> usize {
        self.terms.sample.rows().len()
    }

    /// The examples under their own labels.
    pub fn own_cases(&self) -> &[Case] {
        &self.cases[..self.n()]
    }

    /// The place in `cases` of an example under its own label (branch 0) or another.
    pub fn index(&self, example: usize, branch: u32) -> usize {
        place((self.n(), self.terms.model.classes()), example, branch)
    }

    /// Takes the profiles out. The cases keep their rows, labels and witnesses.
    pub fn take_profiles(&mut self) -> Vec<Profile> {
        let take = |Case { profile, .. }: &mut Case| {
            std::mem::replace(profile, Profile::unknown(profile.row, profile.label))
        };
        self.cases.par_iter_mut().map(take).collect()
    }

    /// The point with the largest loss that a case has kept at this distance.
    pub fn point_of(&self, case: &Case, distance: f64, loss: &dyn MarginLoss) -> Result<Vec<f32>> {
        let there = case
            .witnesses
            .iter()
            .filter(|w| w.distance() == distance && (w.is_error() || !loss.counts_errors()));
        match there.min_by(|a, b| a.score().total_cmp(&b.score())) {
            _ if distance == 0.0 => Ok(self.terms.sample.example(case.example)),
            Some(witness) => Ok(witness.point().into()),
            None => {
                Err(Error::Internal(format!("a witness of row {} was not kept", case.profile.row)))
            }
        }
    }

    /// Adds a case for each example and each other label. An unbounded loss needs them where labels
    /// may change, since it then matters how wrong the new label can be made.
    pub fn add_other_labels(&mut self) -> Result<()> {
        let (n, classes) = (self.n(), self.terms.model.classes());
        if self.cases.len() > n {
            return Ok(());
        }
        if n * classes > MAX_CASES {
            refuse!(
                "an unbounded loss with changes of label needs a profile for each of {n} examples and \
                 {classes} classes, and the limit is {MAX_CASES}; use --sample"
            );
        }
        self.cases.reserve_exact(n * (classes - 1));
        for example in 0..n {
            let Profile { row, label, reach, .. } = self.cases[example].profile;
            for other in (0..classes).filter(|&other| other != label) {
                let mut case = Case::new(example, row, other);
                // With two classes, the other label's gap is the opposite.
                if let Some(Standing { gaps, guard }) =
                    self.cases[example].standing.as_ref().filter(|_| classes == 2)
                {
                    case.stand(
                        &Standing { gaps: [-gaps[0]].into(), guard: *guard },
                        self.terms.score,
                        reach,
                    );
                }
                self.cases.push(case);
            }
        }
        self.sweep(
            "other labels",
            |i, case| (i >= n && case.standing.is_none()).then_some(()),
            |_, ()| {},
        )
        .map(drop)
    }

    /// Evaluates every example, and nothing more. An `earlier` survey of the same sample has done
    /// most of that.
    pub fn evaluate(&mut self, earlier: &Survey) -> Result<()> {
        if std::ptr::eq(self.terms.sample, earlier.terms.sample) {
            self.cases
                .iter_mut()
                .zip(earlier.own_cases())
                .for_each(|(case, known)| case.standing.clone_from(&known.standing));
        }
        self.sweep("examples", |_, _| Some(()), |_, ()| {}).map(drop)
    }

    /// Does `work` on each case for which `wanted` gives a task. The work on a case sees only
    /// that case and its task, so the result does not depend on the threads.
    pub(super) fn sweep<T: Send>(
        &mut self,
        stage: &str,
        wanted: impl Fn(usize, &Case) -> Option<T> + Sync,
        work: impl Fn(&mut Probe, T) + Sync,
    ) -> Result<usize> {
        let cases = self.cases.par_iter_mut().enumerate();
        let chosen = cases.filter_map(|(i, case)| Some((wanted(i, case)?, case))).collect();
        work_on(chosen, stage, (&self.terms, self.affine.as_ref()), work)
    }

    /// The same for a list of cases, by their places, which are begun in that order.
    pub(super) fn sweep_in_order<T: Send>(
        &mut self,
        stage: &str,
        tasks: Vec<(usize, T)>,
        work: impl Fn(&mut Probe, T) + Sync,
    ) -> Result<()> {
        let mut cases: Vec<_> = self.cases.iter_mut().map(Some).collect();
        let chosen =
            tasks.into_iter().filter_map(|(i, task)| Some((task, cases[i].take()?))).collect();
        work_on(chosen, stage, (&self.terms, self.affine.as_ref()), work).map(drop)
    }

    /// Certifies the radius that the network's global Lipschitz bounds give each example. They are
    /// for ℓ2 distance, which no ℓ1 distance falls below.
    pub fn apply_lipschitz(&mut self, norms: &Norms) -> Result<()> {
        assert!(self.terms.norm != Norm::Linf && self.terms.score == Score::Margin);
        for Case { profile, standing, .. } in &mut self.cases {
            let by_pairs = standing.as_ref().map(|standing| {
                let rivals = (0..).filter(|&class| class != profile.label);
                let each = standing.gaps.iter().zip(rivals).map(|(gap, rival)| {
                    down::div(gap.lo, norms.gap_lipschitz(profile.label, rival).0)
                });
                each.fold(MAX_RADIUS, least)
            });
            let radius = by_pairs
                .unwrap_or_else(|| {
                    least(MAX_RADIUS, down::div(profile.clean.lo, norms.margin_lipschitz.0))
                })
                .next_down();
            if profile.certified.is_some_and(|known| radius > known) {
                profile.certified = Some(radius);
                profile.check()?;
            }
        }
        Ok(())
    }
}

/// The place of an example's profile under its own label (branch 0) or another, among those of `n`
/// examples.
pub(super) fn place((n, classes): (usize, usize), example: usize, branch: u32) -> usize {
    match branch as usize {
        0 => example,
        other => n + example * (classes - 1) + other - 1,
    }
}

/// Does the work until the clock expires. Returns the number of tasks, or 0 if it has expired.
fn work_on<'a, T: Send>(
    chosen: Vec<(T, &mut Case)>,
    stage: &str,
    (terms, affine): (&Terms<'a>, Option<&AffineModel>),
    work: impl Fn(&mut Probe, T) + Sync,
) -> Result<usize> {
    let (total, batch, clock) =
        (chosen.len(), if affine.is_some() { 1024 } else { 1 }, terms.clock);
    clock.progress.begin(stage, total);
    let queue = Mutex::new(chosen.into_iter());
    let take = || {
        queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .by_ref()
            .take(batch)
            .collect::<Vec<_>>()
    };
    (0..rayon::current_num_threads().min(total.div_ceil(batch)))
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|_| {
            let mut tools = Tools::new(terms);
            for tasks in std::iter::repeat_with(take)
                .take_while(|tasks| !tasks.is_empty() && !clock.expired())
            {
                let steps = tasks.len();
                for (task, case) in tasks {
                    if let Some(mut probe) = Probe::new(&mut tools, case, terms, affine) {
                        work(&mut probe, task);
                    }
                    case.profile.check()?;
                }
                clock.progress.advance(steps);
            }
            Ok(())
        })?;
    Ok(if clock.expired() { 0 } else { total })
}
