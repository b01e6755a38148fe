//! Checks that some reports are exactly the shards of one run, and that each is whole.

use std::mem::discriminant;

use super::Settings;
use super::generalization::Losses;
use super::identity::{Identity, same_content};
use crate::error::{Place, Result, refuse};
use crate::files::Source;
use crate::margin::Score;
use crate::model::MAX_UNITS;
use crate::numerics::loss::MarginLoss;
use crate::profile::Profile;
use crate::report::{Part, Report};

/// The most missing shards that a message lists.
const LISTED: usize = 10;

/// The report of one shard.
pub(super) struct Piece {
    /// What messages call it.
    pub name: String,
    pub report: Report,
    pub part: Part,
}

/// The pieces in the order of their shards, and the settings of the whole run.
pub(super) fn admit(reports: Vec<(String, Report)>) -> Result<(Vec<Piece>, Settings)> {
    let piece = |(name, mut report): (String, Report)| match report.part.take() {
        Some(part) if Identity::of(&report).is_some() => Ok(Piece { name, report, part }),
        _ => refuse!("{name}: it is not a part; make each part with --shard I/N and --json"),
    };
    let mut pieces = reports.into_iter().map(piece).collect::<Result<Vec<_>>>()?;
    let Some(first) = pieces.first() else { refuse!("there are no parts to merge") };
    let settings = first.settings();
    settings.validate().at(&first.name)?;
    for piece in &pieces {
        if let Some(what) = piece.difference(first) {
            let (name, first) = (&piece.name, &first.name);
            refuse!("{name}: it is from another run than {first}, with another {what}");
        }
        piece.check(&settings).at(&piece.name)?;
    }

    let count = first.part.shard.count();
    pieces.sort_by_key(|piece| piece.part.shard.index());
    if let Some([a, b]) = pieces.array_windows().find(|[a, b]| a.part.shard == b.part.shard) {
        refuse!("{}: shard {} is repeated, since {} is that too", b.name, b.part.shard, a.name);
    }
    if pieces.len() < count {
        let absent = |index: &usize| {
            pieces.binary_search_by_key(index, |piece| piece.part.shard.index()).is_err()
        };
        let missing = (1..=count).filter(absent).take(LISTED);
        let mut list: Vec<_> = missing.map(|index| format!("{index}/{count}")).collect();
        let more = count - pieces.len() - list.len();
        list.extend((more > 0).then(|| format!("and {more} more")));
        refuse!("these shards are missing: {}", list.join(", "));
    }
    Ok((pieces, settings))
}

impl Piece {
    pub fn identity(&self) -> Identity<'_> {
        Identity::of(&self.report).expect("only a report of a risk becomes a piece")
    }

    pub fn features(&self) -> usize {
        self.identity().model.input_shape.iter().fold(1, |count, &size| size.saturating_mul(count))
    }

    /// Those of the run's settings that finishing its report depends on.
    fn settings(&self) -> Settings {
        let (Identity { run, threat, eps, .. }, part) = (self.identity(), &self.part);
        let mut settings = Settings::new(threat.norm, eps);
        if let Some(orders) = &part.orders {
            settings.orders = orders.iter().map(|order| order.0).collect();
        }
        (settings.label_cost, settings.rows) = (threat.label_cost, run.rows);
        (settings.loss, settings.gamma, settings.delta) = (part.loss, part.gamma, run.delta);
        settings
    }

    /// The first thing in which the two were not made alike.
    fn difference(&self, other: &Self) -> Option<&'static str> {
        let (this, that) = (self.identity(), other.identity());
        let ([a, b], [p, q]) = ([this.run, that.run], [&self.part, &other.part]);
        let same = |a: Option<&[Source]>, b: Option<&[Source]>| {
            same_content(a.unwrap_or_default(), b.unwrap_or_default())
        };
        let command = |part: &Part| {
            (part.orders.is_some(), part.bounds.as_ref().map(|of| discriminant(&of.family)))
        };
        let totals = |part: &Part| (part.total, part.bounds.as_ref().map(|of| of.sizes.total));
        let checks = [
            ("version of riskbound", self.report.version == other.report.version),
            ("command", command(p) == command(q)),
            ("number of shards", p.shard.count() == q.shard.count()),
            ("training data", same(a.training.as_deref(), b.training.as_deref())),
            ("file of candidates", same_content(a.candidates.as_slice(), b.candidates.as_slice())),
            ("list of classes", a.classes == b.classes && this.model.classes == that.model.classes),
            ("number of examples", totals(p) == totals(q)),
            ("list of orders", p.orders == q.orders),
            ("γ", p.gamma == q.gamma),
            ("loss", p.loss == q.loss),
            ("δ", a.delta == b.delta),
            ("effort", a.effort == b.effort),
            ("budget", a.budget == b.budget),
            ("side", a.side == b.side),
            ("seed", a.seed == b.seed),
        ];
        this.compare(&that).into_iter().chain(checks).find(|check| !check.1).map(|check| check.0)
    }

    /// Checks that it has a verdict and a profile wherever a run with these settings leaves one.
    fn check(&self, settings: &Settings) -> Result<()> {
        let (Self { report, part, .. }, Identity { model, run, threat, .. }) =
            (self, self.identity());
        let (n, classes, loss) = (report.n, model.classes, settings.loss);
        let flips = part.orders.is_some() && settings.label_cost.is_some() && !loss.saturates();
        // For each set of profiles: its score, its examples, and whether it has their other labels.
        let mut sets = vec![(Score::Margin, n, flips && loss.score() == Score::Margin)];
        sets.extend((loss.score() != Score::Margin).then_some((loss.score(), n, flips)));
        let mut sizes = vec![(n, part.total)];
        if let Some(groundwork) = &part.bounds {
            let (losses, m) = (Losses::of(&groundwork.family, settings), groundwork.sizes.n);
            let steep = losses.chosen.into_iter().chain([losses.of_class]);
            sets.extend(steep.map(|loss| (loss.score(), m, !loss.saturates())));
            sets.extend(run.training.as_ref().map(|_| (Score::Margin, m, false)));
            sizes.push((m, groundwork.sizes.total));
        }
        let sets_fit = report.profiles.iter().zip(&sets).all(|(set, &(score, n, others))| {
            let points = n.checked_mul(if others { classes } else { 1 });
            (set.score, set.examples, Some(set.points.len())) == (score, n, points)
                && set.lipschitz.len() == classes
                && set.points.iter().all(|profile| profile.label < classes)
        });
        let whole = sets_fit
            && report.profiles.len() == sets.len()
            && sizes.iter().all(|&(n, total)| n > 0 && n == part.shard.size(total))
            && report.clean.is_some_and(|clean| clean.errors.saturating_add(clean.undecided) <= n)
            && report.pointwise.iter().all(|entry| entry.points.len() == n)
            && part.seen.len() == n
            && self.features() <= MAX_UNITS
            && threat.domain.validate(self.features()).is_ok();
        if !whole {
            refuse!(
                "it is damaged: its verdicts and profiles are not those of shard {}",
                part.shard
            );
        }
        report.profiles.iter().flat_map(|set| &set.points).try_for_each(Profile::check_stored)
    }
}
