//! Puts what was measured into each generalization bound, as printed and as a guarantee.

use super::conclusion::{Conclusion, NOT_RANDOM};
use super::generalization::tu_ball;
use super::pointwise::risk_at;
use crate::bounds::{self, Bound, Class, Empirical, Grid, Reading};
use crate::bracket::{Bracket, Upper};
use crate::data::Rows;
use crate::numerics::curve::LossCurve;
use crate::numerics::lambda::lambda_plus;
use crate::numerics::loss::{Loss, MarginLoss};
use crate::numerics::magnitude::Magnitude;
use crate::report::{BoundEntry, Family, ProfileSet, Sizes};
use crate::rounding::up;

/// What a bound is a bound on.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Adversarial,
    Clean,
    Wasserstein,
    Complexity,
}

/// A bound's key in a report, its title and its subject.
#[derive(Clone, Copy)]
struct Name(&'static str, &'static str, Subject);

type Formula = fn(&Class, &Empirical) -> Bound;

const READINGS: [Reading; 2] = [Reading::AsPrinted, Reading::Guarantee];

const COROLLARY_1: Name = Name("tu-corollary-1", "Corollary 1", Subject::Adversarial);
const COROLLARY_2: Name = Name("tu-corollary-2", "Corollary 2", Subject::Adversarial);
const REMARK_6: Name = Name("tu-remark-6", "Remark 6", Subject::Clean);
const BARTLETT: Name =
    Name("bartlett-foster-telgarsky", "Bartlett, Foster and Telgarsky", Subject::Clean);
const LINEAR: Name = Name("linear-rademacher", "Linear Rademacher", Subject::Adversarial);
const FOR_ANY_CLASS: [(Name, Formula); 6] = [
    (Name("tu-theorem-1-3", "Theorem 1 (3)", Subject::Adversarial), bounds::theorem_1_3),
    (Name("tu-theorem-1-4", "Theorem 1 (4)", Subject::Adversarial), bounds::theorem_1_4),
    (Name("tu-lemma-6", "Lemma 6", Subject::Wasserstein), bounds::lemma_6),
    (Name("tu-lemma-5", "Lemma 5", Subject::Complexity), |class, sample| {
        bounds::lemma_5(class, sample.eps)
    }),
    (Name("lee-raginsky", "Lee and Raginsky", Subject::Adversarial), bounds::lee_raginsky),
    (Name("contraction", "Theorem 1 without Λ", Subject::Adversarial), bounds::contraction),
];

/// Everything that the bounds of one report are computed from.
pub(super) struct Facts<'f> {
    pub run: &'f Conclusion<'f>,
    pub family: &'f Family,
    pub sizes: &'f Sizes,
    /// The class's loss, with the user's γ.
    pub loss: Loss,
    /// The data under the user's threat.
    pub measured: &'f ProfileSet,
    /// The bounds' sample under the user's threat.
    pub attacked: &'f ProfileSet,
    /// The bounds' sample in Tu et al.'s metric.
    pub steep: &'f ProfileSet,
}

/// What the samples show about one loss at one radius.
#[derive(Clone, Copy)]
struct Observed {
    eps: f64,
    sample: Empirical,
    adversarial: Bracket,
    clean: Bracket,
    wasserstein: Bracket,
}

impl Facts<'_> {
    /// The radius of the domain, which examples may exceed by a rounding error.
    fn domain_radius(&self) -> Result<f64, &'static str> {
        let radius = self.run.domain.euclidean_radius(self.run.features);
        radius
            .map(|radius| radius * (1.0 + 2e-6))
            .ok_or("a guarantee needs a bounded domain; give one with --domain")
    }

    pub fn printed_lambda_plus(&self) -> Result<Magnitude, String> {
        match self.family {
            Family::Svm(svm) => Ok(svm.printed_lambda_plus(self.sizes.margin.0)),
            Family::Network(network) => {
                Ok(network.printed_lambda_plus(self.run.settings.gamma, self.sizes.spread.0))
            }
            Family::Uncovered(reason) => Err(reason.clone()),
        }
    }

    /// What the samples show at each radius. `steep` has the curves of `loss` in Tu's metric.
    fn observe(&self, loss: &Loss, steep: &[LossCurve]) -> Vec<Observed> {
        let measured = self.measured.curves(&self.loss, false);
        let same = *loss == self.loss && self.run.seen.is_none();
        let attacked = (!same).then(|| self.attacked.curves(loss, false));
        let (lambda_plus, mean_loss, clean) =
            (lambda_plus(steep).upper, risk_at(steep, 0.0, false), risk_at(&measured, 0.0, false));
        let at = |&eps: &f64| {
            let radius = self.run.settings.euclidean_eps(eps, self.run.features);
            let mut wasserstein =
                tu_ball(radius).map_or(mean_loss, |ball| ball.worst_case(steep).risk);
            let steepest = up::add(mean_loss.upper.0, up::mul(lambda_plus.0, radius));
            wasserstein.upper.0 =
                wasserstein.upper.0.min(steepest).min(loss.maximum().unwrap_or(f64::INFINITY));
            let adversarial = risk_at(&measured, eps, false);
            let on_sample =
                attacked.as_ref().map_or(adversarial, |curves| risk_at(curves, eps, false));
            let sample = Empirical {
                eps: radius,
                loss: mean_loss.upper,
                lambda_plus,
                dual_minimum: Upper(up::sub(wasserstein.upper.0, mean_loss.lower.0).max(0.0)),
                adversarial: Upper(on_sample.upper.0.min(wasserstein.upper.0)),
            };
            Observed { eps, sample, adversarial, clean, wasserstein }
        };
        self.run.settings.eps.iter().map(at).collect()
    }

    /// A grid that has fixed γ, and that γ. A larger γ only raises the ramp loss.
    fn grid(&self, reading: Reading, uses_gamma: bool) -> Result<(Grid, f64), &'static str> {
        let settings = self.run.settings;
        if reading == Reading::Guarantee
            && self.run.seen.is_none()
            && matches!(settings.rows, Rows::First(_))
        {
            return Err(NOT_RANDOM);
        }
        let mut grid = Grid::new(reading, settings.delta);
        let gamma = if uses_gamma { grid.fix(settings.gamma) } else { settings.gamma };
        Ok((grid, gamma))
    }

    fn class(&self, reading: Reading) -> Result<(Class, Loss), &str> {
        let radius = || match reading {
            Reading::AsPrinted => Ok(self.sizes.radius),
            Reading::Guarantee => self.domain_radius(),
        };
        match self.family {
            Family::Uncovered(reason) => Err(reason),
            Family::Svm(svm) => Ok((
                svm.class(radius()?, self.sizes.margin.0, self.grid(reading, false)?.0),
                Loss::Hinge,
            )),
            Family::Network(network) => {
                let (grid, gamma) = self.grid(reading, true)?;
                Ok((
                    network.class(radius()?, gamma, self.sizes.spread.0, grid),
                    Loss::Ramp { gamma },
                ))
            }
        }
    }

    pub fn entries(&self, steep: &[LossCurve]) -> Vec<BoundEntry> {
        let (printed, mut entries) = (self.observe(&self.loss, steep), Vec::new());
        let svm = matches!(self.family, Family::Svm(_));
        let corollary = (if svm { COROLLARY_1 } else { COROLLARY_2 }, bounds::corollary as Formula);
        for reading in READINGS {
            let class = self.class(reading);
            let loss = class.map_or(self.loss, |class| class.1);
            let regridded =
                (loss != self.loss).then(|| self.observe(&loss, &self.steep.curves(&loss, true)));
            let observed = regridded.as_ref().unwrap_or(&printed);
            let mut add = |(name, formula): (Name, Formula), at: &Observed| {
                let bound = class.map(|(class, _)| formula(&class, &at.sample));
                entries.push(self.entry(name, reading, loss, at, bound));
            };
            for at in observed {
                [corollary].into_iter().chain(FOR_ANY_CLASS).for_each(|bound| add(bound, at));
            }
            add((REMARK_6, bounds::remark_6), &observed[0]);
            entries.push(self.bartlett(reading, &printed[0]));
            let (other, reason) = match svm {
                true => (COROLLARY_2, "it is for networks, and Corollary 1 covers this model"),
                false => (COROLLARY_1, "it is for linear models with two classes"),
            };
            entries
                .extend(printed.iter().map(|at| self.entry(other, reading, loss, at, Err(reason))));
        }
        entries.extend(self.linear(&printed));
        entries
    }

    fn bartlett(&self, reading: Reading, at: &Observed) -> BoundEntry {
        let found: Result<_, &str> = match self.family {
            Family::Network(network) => self.grid(reading, true).and_then(|(grid, gamma)| {
                let radius = match reading {
                    Reading::AsPrinted => self.sizes.mean_square.sqrt(),
                    Reading::Guarantee => self.domain_radius()?,
                };
                let loss = Loss::Ramp { gamma };
                let mean = risk_at(&self.steep.curves(&loss, false), 0.0, false).upper;
                Ok((bounds::bartlett(network, radius, gamma, mean, grid), loss))
            }),
            Family::Svm(_) => Err("it is for networks"),
            Family::Uncovered(reason) => Err(reason),
        };
        let loss = found.as_ref().map_or(self.loss, |found| found.1);
        self.entry(BARTLETT, reading, loss, at, found.map(|found| found.0))
    }

    fn linear(&self, observed: &[Observed]) -> Vec<BoundEntry> {
        let (settings, pairs) = (
            self.run.settings,
            observed.iter().flat_map(|at| READINGS.map(|reading| (reading, at))),
        );
        let (Family::Svm(svm), ramp) = (self.family, Loss::Ramp { gamma: settings.gamma }) else {
            let reason = Err("it is for linear models with two classes");
            return pairs
                .map(|(reading, at)| self.entry(LINEAR, reading, self.loss, at, reason.clone()))
                .collect();
        };
        let margins: Vec<_> = self.steep.points[..self.steep.examples]
            .iter()
            .map(|profile| profile.clean.lo)
            .collect();
        let measured = self.measured.curves(&ramp, false);
        let entry = |(reading, at): (Reading, &Observed)| {
            let (grid, threat) = (self.grid(reading, true), (settings.norm, at.eps));
            let bound = grid.map(|(grid, gamma)| {
                bounds::linear_rademacher(
                    svm,
                    &margins,
                    self.sizes.mean_square,
                    threat,
                    gamma,
                    grid,
                )
            });
            let at = Observed { adversarial: risk_at(&measured, at.eps, false), ..*at };
            self.entry(
                LINEAR,
                reading,
                grid.map_or(ramp, |(_, gamma)| Loss::Ramp { gamma }),
                &at,
                bound,
            )
        };
        pairs.map(entry).collect()
    }

    fn entry(
        &self,
        Name(name, title, subject): Name,
        reading: Reading,
        loss: Loss,
        at: &Observed,
        bound: Result<Bound, &str>,
    ) -> BoundEntry {
        let (n, sample) = (self.steep.examples, &self.steep.sample);
        let (of, measured) = match subject {
            Subject::Adversarial => ("adversarial risk", Some(at.adversarial)),
            Subject::Clean => ("risk without an adversary", Some(at.clean)),
            Subject::Wasserstein => ("W₁ risk in Tu et al.'s metric", Some(at.wasserstein)),
            Subject::Complexity => ("Rademacher complexity", None),
        };
        let assumptions = match reading {
            Reading::AsPrinted => "The class is read off this model and this sample, and biases are left out, so this is no guarantee.".into(),
            Reading::Guarantee => format!(
                "The {n} examples are independent draws from the population, and the attack stays in the domain. \
                 Norms and γ lie on a grid fixed beforehand. It holds for this ε with probability {}.",
                1.0 - self.run.settings.delta
            ),
        };
        BoundEntry {
            name: name.into(),
            title: title.into(),
            eps: if subject == Subject::Clean { 0.0 } else { at.eps },
            guarantee: reading == Reading::Guarantee && bound.is_ok(),
            as_printed: reading == Reading::AsPrinted,
            of: of.into(),
            loss: loss.to_string(),
            gamma: if let Loss::Ramp { gamma } = loss { Some(gamma) } else { None },
            n,
            sample: sample.clone(),
            assumptions,
            measured: measured.filter(|_| bound.is_ok()),
            numbers: bound.as_ref().map(|bound| bound.evaluate(n)).unwrap_or_default(),
            reason: bound.err().map(Into::into),
        }
    }
}
