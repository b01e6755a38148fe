//! Population brackets when the evaluation data repeats a training row.

use proptest::sample::select;
use riskbound::{Analysis, Error, Norm, Settings};

use crate::cases::net::{Example, Net, dataset};
use crate::cases::sampling::{counts, rng, seeds, spelled_out};
use crate::cases::survey::{self, DELTA, POINTWISE, WASSERSTEIN};
use crate::prelude::*;

const ABOUT: About = About {
    name: "population-seen-rows",
    statement: "The reported brackets keep their coverage when rows of the evaluation data also \
        occur in the training data, because those rows stay in n as undecided.",
    hypotheses: "Both samples are independent draws from a population with a heavy atom, which \
        occurs in both. The model is a threshold fitted to the training data.",
    sides: "Whole reports from riskbound, against the trained model's true risks by enumeration \
        and a linear program.",
};

const DROP_SEEN: Variant =
    Variant::new("drop-seen", "the rows that occur in the training data are dropped");

const TRAINING: u64 = 4;
const EVALUATION: u64 = 60;
const EPS: f64 = 0.04;

/// The heavy atom lies at x = 1, and the light ones at smaller multiples of ⅛.
const LIGHT_ATOMS: usize = 16;
const HEAVY_MASS: f64 = 0.3;

/// The class of the heavy atom, the order p, and the seed of both samples.
type Case = (usize, f64, u64);

pub fn statement() -> Statement<Case> {
    Statement::new(ABOUT, || (0..2usize, select(&[1.0, 2.0][..]), seeds()), check)
        .corners(|case| vec![("the heavy atom is an error", case.0 == 0)])
        .planted(DROP_SEEN)
}

fn place(point: usize) -> f64 {
    1.0 - point as f64 / 8.0
}

fn check(&(heavy_class, order, seed): &Case, trial: &mut Trial) -> Result<()> {
    let light =
        |point| ((point, usize::from(place(point) > 0.0)), (1.0 - HEAVY_MASS) / LIGHT_ATOMS as f64);
    let population = [((0, heavy_class), HEAVY_MASS)]
        .into_iter()
        .chain((1..=LIGHT_ATOMS).map(light))
        .collect_vec();
    let mut rng = rng(seed);
    let [training, mut evaluation] =
        [TRAINING, EVALUATION].map(|n| spelled_out(&counts(&population, n, &mut rng)));
    // This looks at the training data alone, so the evaluation data stays independent.
    if !trial.assume(training.contains(&population[0].0)) {
        return Ok(());
    }
    let threshold = training.iter().map(|z| place(z.0)).sum::<f64>() / TRAINING as f64 - 0.25;
    let seen = evaluation.iter().filter(|z| training.contains(z)).count();
    if trial.is(DROP_SEEN) {
        evaluation.retain(|z| !training.contains(z));
    }

    let data = |states: &[State]| {
        let example =
            |&(point, class): &State| Example { x: vec![place(point) as f32, 0.0], class };
        dataset(&states.iter().map(example).collect_vec())
    };
    let (model, training, evaluation) =
        (Net::svm([1.0, 0.0], -threshold).model()?, data(&training)?, data(&evaluation)?);
    let mut settings = Settings::new(Norm::L2, [EPS]);
    (settings.orders, settings.delta) = (vec![order], DELTA);
    let report =
        Analysis::new(&model, &evaluation, settings)?.with_training(&training)?.wasserstein()?;
    let counted = report.run.and_then(|run| run.seen_in_training);
    trial.holds("the seen rows are counted", trial.is(DROP_SEEN) || counted == Some(seen));

    // The nearest error of every atom is the threshold, so one more point makes the space exact.
    let places = (0..=LIGHT_ATOMS).map(place).chain([threshold]);
    let space = Space::on_a_line(
        &places.map(|x| (x, [x >= threshold, x <= threshold].map(f64::from))).collect_vec(),
    );
    let pointwise = enumeration::pointwise(&space, &population, EPS);
    let worst =
        programs::worst_risk(&space, &population, Ball { radius: EPS, order, label_cost: FIXED })?;
    trial.within(["the heavy atom is an error", "the heavy atom is correct"][heavy_class]);
    let claims = [
        (POINTWISE, &report.pointwise[0].population, pointwise),
        (WASSERSTEIN, &report.wasserstein[0].population, worst),
    ];
    for (claims, claim, truth) in claims {
        let bracket =
            claim.bracket.ok_or(Error::Internal("the report has no population bracket".into()))?;
        survey::covers(trial, claims, bracket, truth);
    }
    Ok(())
}
