//! What can be measured of a model, as labelled numbers.

use std::borrow::Cow;
use std::path::Path;

use riskbound::train::{Device, Exponent, Learner};
use riskbound::{Analysis, Bracket, Dataset, Effort, Model, Report, Result, Settings, Side};
use serde::{Deserialize, Serialize};

use crate::data::{Data, choose};
use crate::numbers::Number;
use crate::refuse;
use crate::study::{Origin, Run};

/// The labels that measurements give their numbers, and the columns for the two ends.
pub const LABELS: [&str; 9] =
    ["measure", "quantity", "eps", "adversary", "bound", "reading", "term", "lower", "upper"];

/// A histogram of budgets has this many bins for each ε, and reaches this many ε.
const BINS: usize = 10;
const REACH: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Measure {
    /// riskbound's brackets.
    Risk(Risk),
    /// The test error under 15 steps of IFGSM, as Staib and Jegelka measure it.
    Ifgsm { norm: Exponent, eps: Vec<f64>, rows: Option<usize> },
    /// The distribution of the budgets that Algorithm 1 has learned.
    Budgets,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Risk {
    norm: Exponent,
    eps: Vec<f64>,
    rows: Option<usize>,
    /// The orders of Wasserstein balls.
    #[serde(default)]
    orders: Vec<Exponent>,
    /// Whether to compute λ⁺ and the generalization bounds, on the training rows.
    #[serde(default)]
    bounds: bool,
    gamma: Option<f64>,
    delta: Option<f64>,
    #[serde(default)]
    effort: Effort,
    #[serde(default)]
    side: Side,
}

/// A model that is ready to be measured.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub run: &'a Run,
    pub data: &'a Data,
    pub model: &'a Model,
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    pub path: &'a Path,
    pub budgets: Option<&'a [f64]>,
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    pub device: Device,
}

impl Subject<'_> {
    fn test(&self, rows: Option<usize>) -> Result<Cow<'_, Dataset>> {
        choose(&self.data.test, self.run.classes.as_deref(), rows)
    }
}

/// The radius of a model's training, if it learns budgets.
fn budget_radius(origin: &Origin) -> Option<f64> {
    let Origin::Trained(recipe) = origin else { return None };
    let Learner::Network(network) = &recipe.learner else { return None };
    network.method.order().map(|_| recipe.eps).filter(|&eps| eps > 0.0)
}

impl Measure {
    /// Refuses what would otherwise fail only after training.
    pub fn check(&self, origin: &Origin) -> Result<()> {
        match self {
            Self::Risk(risk) => risk.settings()?.validate(),
            Self::Ifgsm { .. } if !cfg!(feature = "torch") => {
                refuse("IFGSM needs the cargo feature `torch`; the kind `risk` does not")
            }
            Self::Budgets if budget_radius(origin).is_none() => {
                refuse("only FDRO and FWDRO learn budgets, with an ε above 0")
            }
            _ => Ok(()),
        }
    }

    pub fn take(&self, subject: &Subject) -> Result<Vec<Number>> {
        match (self, subject.budgets.zip(budget_radius(&subject.run.origin))) {
            (Self::Risk(risk), _) => risk.report(subject).map(|report| numbers_of(&report)),
            (Self::Budgets, Some((budgets, eps))) => Ok(histogram(budgets, eps)),
            #[cfg(feature = "torch")]
            (Self::Ifgsm { norm, eps, rows }, _) => {
                let (Subject { path, data, device, .. }, test) = (*subject, subject.test(*rows)?);
                let errors = riskbound::train::ifgsm_errors(
                    path,
                    &test,
                    (*norm, eps),
                    &data.domain,
                    device,
                )?;
                let number = |(eps, error)| Number::exact("error", error).at(eps);
                Ok(eps.iter().copied().zip(errors).map(number).collect())
            }
            _ => unreachable!("the measure was checked"),
        }
    }
}

impl Risk {
    fn settings(&self) -> Result<Settings> {
        let Some(norm) = self.norm.norm() else { return refuse("the norm must be inf, 2 or 1") };
        let mut settings = Settings::new(norm, &self.eps[..]);
        if !self.orders.is_empty() {
            settings.orders = self.orders.iter().map(|order| order.get()).collect();
        }
        settings.gamma = self.gamma.unwrap_or(settings.gamma);
        settings.delta = self.delta.unwrap_or(settings.delta);
        (settings.effort, settings.side) = (self.effort, self.side);
        Ok(settings)
    }

    fn report(&self, subject: &Subject) -> Result<Report> {
        let Subject { run, data, model, .. } = *subject;
        let (test, mut settings) = (subject.test(self.rows)?, self.settings()?);
        settings.domain = Some(data.domain.clone());
        let training = data.train.as_ref().map(|all| choose(all, run.classes.as_deref(), run.n));
        let training = training.transpose()?;
        let mut analysis = Analysis::new(model, &test, settings)?;
        if let Some(training) = &training {
            analysis = analysis.with_training(training)?;
        }
        match (!self.orders.is_empty(), self.bounds) {
            (false, false) => analysis.risk(),
            (true, false) => analysis.wasserstein(),
            (false, true) => analysis.bound(),
            (true, true) => analysis.report(),
        }
    }
}

fn numbers_of(report: &Report) -> Vec<Number> {
    let mut numbers = Vec::new();
    if let Some(clean) = report.clean {
        let risk = Bracket::of_counts(clean.errors, clean.errors + clean.undecided, report.n);
        numbers.push(Number::new("clean", risk));
    }
    for risk in report.risks() {
        let population = risk.population.bracket.map(|bracket| Number::new("population", bracket));
        let (bracket, adversary) = (risk.empirical, &risk.adversary);
        let all = [Number::new("risk", bracket), Number::exact("attack", bracket.lower.0)];
        let all = all.into_iter().chain(population);
        numbers.extend(all.map(|number| number.at(risk.eps).with("adversary", adversary)));
    }
    if let Some(entry) = &report.lambda_plus {
        numbers.push(Number::new("lambda-plus", entry.bracket));
        let printed = entry.log10_published.map(|_| entry.published.0);
        numbers.extend(printed.map(|bound| Number::exact("lambda-plus-printed", bound)));
    }
    for entry in report.bounds.iter().filter(|entry| entry.reason.is_none()) {
        let found = &entry.numbers;
        let terms = found.terms.iter();
        let terms = terms.map(|(name, term)| Number::exact("term", term.0).with("term", name));
        let own = [
            Number::exact("bound", found.value.0),
            Number::exact("largest-loss", found.maximum.0),
            Number::exact("useful-from", found.nonvacuous_n.0),
        ];
        let measured = entry.measured.map(|risk| Number::new("measured", risk));
        let reading = if entry.guarantee { "guarantee" } else { "as printed" };
        numbers.extend(own.into_iter().chain(measured).chain(terms).map(|number| {
            number.at(entry.eps).with("bound", &entry.title).with("reading", reading)
        }));
    }
    numbers
}

/// The share of budgets nearest to each multiple of ε/10, and their mean distance from ε in units
/// of ε. The last bin has all larger budgets too.
fn histogram(budgets: &[f64], eps: f64) -> Vec<Number> {
    let (width, n, mut counts) = (eps / BINS as f64, budgets.len() as f64, [0; BINS * REACH + 1]);
    for budget in budgets {
        counts[((budget / width).round() as usize).min(BINS * REACH)] += 1;
    }
    let share = |(bin, &count): (usize, &u32)| {
        Number::exact("share", f64::from(count) / n).at(bin as f64 * width)
    };
    let spread = budgets.iter().map(|budget| (budget / eps - 1.0).abs()).sum::<f64>() / n;
    counts.iter().enumerate().map(share).chain([Number::exact("spread", spread)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_counts_every_budget_once() {
        let numbers = histogram(&[0.0, 0.098, 0.102, 7.0], 0.1);
        let filled = numbers.iter().filter(|number| number.value.upper.0 > 0.0);
        let found: Vec<_> =
            filled.map(|number| (number.label("eps"), number.value.upper.0)).collect();
        assert_eq!(found[..3], [(Some("0"), 0.25), (Some("0.1"), 0.5), (Some("0.3"), 0.25)]);
        assert!((found[3].1 - (1.0 + 0.04 + 69.0) / 4.0).abs() < 1e-12);
    }
}
