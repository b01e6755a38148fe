//! Puts the shards of a run together.

use std::mem::take;

use super::admission::{Piece, admit};
use super::conclusion::Conclusion;
use crate::bracket::Upper;
use crate::error::Result;
use crate::report::{Clean, Groundwork, Part, Pointwise, ProfileSet, Report, Run, Sizes};
use crate::rounding::up;

/// The report of a whole run, from the report of each of its [shards](super::Settings::shard) and
/// a name for messages. Parts that are missing, repeated or from another run are refused. Their
/// profiles are taken on trust. `risk_limit` is as in [`Settings`](super::Settings::risk_limit).
pub fn merge(parts: Vec<(String, Report)>, risk_limit: Option<f64>) -> Result<Report> {
    let (mut pieces, mut settings) = admit(parts)?;
    settings.risk_limit = risk_limit;
    settings.validate()?;

    let (first, identity) = (&pieces[0], pieces[0].identity());
    let (domain, features) = (identity.threat.domain.clone(), first.features());
    let sum = |count: &dyn Fn(&Piece) -> Option<usize>| {
        pieces.iter().filter_map(count).fold(0, usize::saturating_add)
    };
    let part = Part {
        seen: interleave(pieces.iter().map(|piece| piece.part.seen.clone()), 1),
        candidates: first.part.candidates.map(|[_, count]| {
            [sum(&|piece| piece.part.candidates.map(|[accepted, _]| accepted)), count]
        }),
        bounds: pieces.iter().filter_map(|piece| piece.part.bounds.clone()).reduce(join_groundwork),
        ..first.part.clone()
    };
    let seen = identity.run.training.as_ref().map(|_| part.seen.iter().filter(|&&is| is).count());
    let run = Run {
        interrupted: pieces.iter().any(|piece| piece.identity().run.interrupted),
        resumed: None,
        shards: Some(pieces.len()),
        seen_in_training: seen,
        ..identity.run.clone()
    };
    let verdicts = |(place, &eps): (usize, &f64)| {
        let shares = pieces.iter().map(|piece| piece.report.pointwise[place].points.clone());
        Pointwise::of(eps, interleave(shares, 1))
    };
    // A shard computes the model's norms only if it needs them.
    let models = pieces.iter().map(|piece| piece.identity().model);
    let mut report = Report {
        n: part.total,
        run: Some(run),
        model: models.max_by_key(|model| model.log10_norm_product.is_some()).cloned(),
        threat: first.report.threat.clone(),
        clean: Some(Clean {
            errors: sum(&|piece| Some(piece.report.clean?.errors)),
            undecided: sum(&|piece| Some(piece.report.clean?.undecided)),
        }),
        pointwise: settings.eps.iter().enumerate().map(verdicts).collect(),
        ..Report::default()
    };
    let mut sets: Vec<_> =
        pieces.iter_mut().map(|piece| take(&mut piece.report.profiles).into_iter()).collect();
    let next_set = || sets.iter_mut().map(Iterator::next).collect::<Option<_>>().map(join_profiles);
    report.profiles = std::iter::from_fn(next_set).collect();

    let (settings, domain) = (&settings, &domain);
    let conclusion = Conclusion { settings, domain, features, n: report.n, seen, progress: &() };
    conclusion.finish(report, part, None)
}

/// Undoes the dealing of examples to shards, where each example has `each` items in a row.
fn interleave<T>(shares: impl IntoIterator<Item = Vec<T>>, each: usize) -> Vec<T> {
    let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
    let mut all = Vec::with_capacity(shares.iter().map(ExactSizeIterator::len).sum());
    while shares.iter().any(|share| share.len() > 0) {
        shares.iter_mut().for_each(|share| all.extend(share.take(each)));
    }
    all
}

fn join_profiles(mut sets: Vec<ProfileSet>) -> ProfileSet {
    let other_labels: Vec<_> =
        sets.iter_mut().map(|set| set.points.split_off(set.examples)).collect();
    let mut points = interleave(sets.iter_mut().map(|set| take(&mut set.points)), 1);
    let (examples, classes) = (points.len(), sets[0].lipschitz.len());
    points.extend(interleave(other_labels, classes - 1));
    // Each shard's bound is about the model and holds everywhere, so the least serves them all.
    let least = |label: usize| {
        Upper(sets.iter().map(|set| set.lipschitz[label].0).fold(f64::INFINITY, f64::min))
    };
    let lipschitz = (0..classes).map(least).collect();
    ProfileSet { examples, lipschitz, points, ..sets.swap_remove(0) }
}

/// λ⁺ and the sizes are maxima over the examples, apart from one mean.
fn join_groundwork(first: Groundwork, second: Groundwork) -> Groundwork {
    let (a, b) = (first.sizes, second.sizes);
    let squares = up::add(up::mul(a.mean_square, a.n as f64), up::mul(b.mean_square, b.n as f64));
    let sizes = Sizes {
        n: a.n + b.n,
        total: a.total,
        radius: a.radius.max(b.radius),
        mean_square: up::div(squares, (a.n + b.n) as f64),
        margin: Upper(a.margin.0.max(b.margin.0)),
        spread: Upper(a.spread.0.max(b.spread.0)),
    };
    Groundwork { sizes, ..if second.slope > first.slope { second } else { first } }
}
