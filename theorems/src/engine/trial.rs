//! What a check records about one case.

use riskbound::Bracket;

use super::{Variant, Verdict};

/// By default two numbers count as equal within this share of 1 + their size. It is set by the
/// linear programs, which are solved in floating point.
pub const TOLERANCE: f64 = 1e-7;

/// How one comparison came out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Tight,
    Strict,
    Vacuous,
    /// An equation or a condition held.
    Exact,
    Violated,
}

/// One claim, left ≤ right or left = right, on one case.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub claim: &'static str,
    pub setting: &'static str,
    pub is_inequality: bool,
    /// The left and the right side. A condition has none.
    pub sides: Option<[f64; 2]>,
    /// The chance with which the claim may be violated.
    pub delta: Option<f64>,
    pub standing: Standing,
}

impl Comparison {
    /// How far the claim is from being violated. An equation has none to spare.
    pub fn slack(&self) -> Option<f64> {
        self.sides.map(|[left, right]| match left == right {
            true => 0.0,
            false if self.is_inequality => right - left,
            false => -(right - left).abs(),
        })
    }

    pub fn describe(&self) -> String {
        let sides = self.sides.map(|[left, right]| format!(": {left:?} against {right:?}"));
        format!("{} fails{}", quoted(self.claim, self.setting), sides.unwrap_or_default())
    }
}

/// A claim as it stands in a sentence.
pub(super) fn quoted(claim: &str, setting: &str) -> String {
    if setting.is_empty() { format!("“{claim}”") } else { format!("“{claim}” ({setting})") }
}

/// The record of one case. A check computes two sides and hands them to these methods.
#[derive(Debug)]
pub struct Trial {
    variant: Option<Variant>,
    tolerance: f64,
    setting: &'static str,
    pub(super) applies: bool,
    pub(super) comparisons: Vec<Comparison>,
}

impl Trial {
    pub(crate) fn new(variant: Option<Variant>) -> Self {
        Self { variant, tolerance: TOLERANCE, setting: "", applies: true, comparisons: Vec::new() }
    }

    /// Whether the check is to test this wrong variant in place of the statement.
    pub fn is(&self, variant: Variant) -> bool {
        self.variant == Some(variant)
    }

    /// `wrong` under this variant, and otherwise `right`.
    pub fn pick<T>(&self, right: T, variant: Variant, wrong: T) -> T {
        if self.is(variant) { wrong } else { right }
    }

    /// Returns `hypothesis`. A case that fails it is discarded, and another is drawn in its place.
    pub fn assume(&mut self, hypothesis: bool) -> bool {
        self.applies &= hypothesis;
        hypothesis
    }

    /// Counts the claims that follow apart from those in other settings.
    pub fn within(&mut self, setting: &'static str) {
        self.setting = setting;
    }

    /// Replaces [`TOLERANCE`] for the claims that follow, and returns the tolerance until now.
    pub fn tolerate(&mut self, tolerance: f64) -> f64 {
        std::mem::replace(&mut self.tolerance, tolerance)
    }

    /// Claims that `left` ≤ `right`.
    pub fn at_most(&mut self, claim: &'static str, left: f64, right: f64) {
        self.bounds(claim, left, right, f64::INFINITY);
    }

    /// Claims that `left` ≤ `right`, which is vacuous if `right` reaches `ceiling`.
    pub fn bounds(&mut self, claim: &'static str, left: f64, right: f64, ceiling: f64) {
        self.inequality(claim, [left, right], ceiling, None);
    }

    /// Makes the claim of [`bounds`](Self::bounds) with probability 1 − `delta` over the cases.
    /// `delta` must be the same for every case of one claim and setting.
    pub fn probably(&mut self, claim: &'static str, delta: f64, sides: [f64; 2], ceiling: f64) {
        self.inequality(claim, sides, ceiling, Some(delta));
    }

    /// Claims that `left` = `right`.
    pub fn agrees(&mut self, claim: &'static str, left: f64, right: f64) {
        let standing = if self.close(left, right) { Standing::Exact } else { Standing::Violated };
        self.record(claim, false, Some([left, right]), None, standing);
    }

    /// Claims that both ends of `bracket` are `truth`.
    pub fn closes_on(&mut self, claim: &'static str, bracket: Bracket, truth: f64) {
        let [lower, upper] = [bracket.lower.0, bracket.upper.0];
        let farther = if (lower - truth).abs() > (upper - truth).abs() || lower.is_nan() {
            lower
        } else {
            upper
        };
        self.agrees(claim, farther, truth);
    }

    /// Claims a condition, with no tolerance.
    pub fn holds(&mut self, claim: &'static str, condition: bool) {
        let standing = if condition { Standing::Exact } else { Standing::Violated };
        self.record(claim, false, None, None, standing);
    }

    fn close(&self, a: f64, b: f64) -> bool {
        a == b || (a - b).abs() <= self.tolerance * (1.0 + a.abs().min(b.abs())).min(f64::MAX)
    }

    fn inequality(&mut self, claim: &'static str, sides: [f64; 2], top: f64, delta: Option<f64>) {
        let [left, right] = sides;
        let standing = match self.close(left, right) {
            false if left > right => Standing::Violated,
            _ if right >= top || self.close(right, top) => Standing::Vacuous,
            true => Standing::Tight,
            false => Standing::Strict,
        };
        self.record(claim, true, Some(sides), delta, standing);
    }

    fn record(
        &mut self,
        claim: &'static str,
        is_inequality: bool,
        sides: Option<[f64; 2]>,
        delta: Option<f64>,
        standing: Standing,
    ) {
        let setting = self.setting;
        self.comparisons.push(Comparison { claim, setting, is_inequality, sides, delta, standing });
    }

    /// The first violation of a claim that has no right to fail. A NaN or an empty record is an
    /// error, so that it can neither pass a statement nor refute a variant.
    pub(super) fn failure(&self) -> Option<(Verdict, String)> {
        let undefined = |c: &&Comparison| c.sides.iter().flatten().any(|side| side.is_nan());
        let violated = |c: &&Comparison| c.standing == Standing::Violated && c.delta.is_none();
        match (self.comparisons.iter().find(undefined), self.comparisons.iter().find(violated)) {
            _ if !self.applies => None,
            (Some(comparison), _) => Some((Verdict::Error, comparison.describe())),
            (_, Some(comparison)) => Some((Verdict::Refuted, comparison.describe())),
            _ if self.comparisons.is_empty() => Some((Verdict::Error, "nothing is claimed".into())),
            _ => None,
        }
    }
}
