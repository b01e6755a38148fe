//! The checks that can run on a user's own model and data.

use std::cell::RefCell;

use riskbound::data::Sample;
use riskbound::{Analysis, Dataset, Error, Loss, Model, Result, Settings};

use crate::cases::net::Example;
use crate::cases::numbers::ORDERS;
use crate::catalogue::own::chain_on_models as chain;
use crate::catalogue::tu::lemmas_on_models::lemma_2;
use crate::replay::Replay;
use crate::{About, Finding, Measured, Results, Trial};

/// The error allowed to the float32 forward pass, as a share of 1 + the largest logit.
const ROUNDING: f64 = 1e-5;

const LEMMA_1: About = About {
    name: "tu-lemma-1",
    statement: "The plain risk of the attacked sample lies in the bracket on the adversarial risk.",
    hypotheses: "riskbound's attack is the transport map. It need not find the worst points.",
    sides: "The float32 forward pass, against riskbound's referee and certificates.",
};

const LEMMA_2: About = About {
    name: "tu-lemma-2",
    statement: "The attacked sample is within ε_B of the sample in W_p, for p = 1, 2, 3, 7 and ∞.",
    hypotheses: "Labels are fixed. In the ℓ2 metric an ℓ∞ attack has ε_B = ε√d.",
    sides: "The radius of the attack, against the transport solver.",
};

/// Checks "attack ≤ pointwise ≤ W₂ ≤ W₁ ≤ mean loss + λ⁺ε" and Tu et al.'s Lemmas 1 and 2.
///
/// `settings` must have one radius, fixed labels, and a loss other than the 0-1 loss, for which
/// riskbound reports no λ⁺. Its orders are replaced.
pub fn audit(model: &Model, data: &Dataset, mut settings: Settings) -> Result<Results> {
    let (&[eps], None, false) =
        (&settings.eps[..], settings.label_cost, settings.loss == Loss::ZeroOne)
    else {
        return Err(Error::Input(
            "the chain needs one radius, fixed labels, and a loss other than zero-one".into(),
        ));
    };
    (settings.orders, settings.keep_witnesses) = (chain::ORDERS.into(), true);
    let report = Analysis::new(model, data, settings.clone())?.report()?;

    let rows = settings.rows.choose(data.rows(), settings.seed)?;
    let domain = settings.domain.unwrap_or_else(|| data.default_domain());
    let sample = Sample::new(data, rows, model, settings.classes.as_deref(), &domain)?;
    let example = |i| Example { x: sample.example(i), class: sample.class(i) };
    let examples: Vec<_> = (0..report.n).map(example).collect();
    let evaluator = RefCell::new(model.evaluator());
    let logits = |x: &[f32]| evaluator.borrow_mut().logits(x).iter().map(|&v| v.into()).collect();
    let replay = Replay {
        examples: &examples,
        loss: settings.loss,
        logits: Box::new(logits),
        rounding: ROUNDING,
    };

    let [mut links, mut first, mut second] = [(); 3].map(|()| Trial::new(None));
    let values = chain::links(&replay, &report, &mut links)?;
    let attacked = &report.evidence.distributions[0];
    replay.confirm([attacked], report.pointwise[0].empirical, &mut first);
    for order in ORDERS {
        lemma_2(&replay, attacked, (settings.norm, eps), order, &mut second)?;
    }

    let trials = [(chain::ABOUT, links), (LEMMA_1, first), (LEMMA_2, second)];
    let findings = trials.iter().map(|(about, trial)| Finding::of_one(*about, trial)).collect();
    let files = model.sources().iter().chain(data.sources()).map(|source| &source.name[..]);
    let subject = format!(
        "{}: {} examples, {} loss, {} radius {eps}, domain: {domain}",
        files.collect::<Vec<_>>().join(", "),
        report.n,
        settings.loss,
        settings.norm,
    );
    let measured =
        chain::VALUES.into_iter().zip(values).map(|(name, bracket)| Measured { name, bracket });
    Ok(Results {
        measured: measured.collect(),
        notes: report.notes,
        ..Results::new(subject, settings.seed, findings)
    })
}
