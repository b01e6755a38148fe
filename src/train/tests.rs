//! The library's promises to a caller that runs many trainings.

use serde_json::json;

use super::*;
use crate::threat::Norm;

fn digits() -> Dataset {
    Dataset::load("examples/digits/train.npz").unwrap()
}

#[test]
fn a_stored_recipe_takes_the_methods_defaults_and_refuses_unknown_settings() {
    let read = |network| {
        let recipe = json!({ "learner": { "network": network }, "norm": "inf", "eps": 0.1 });
        serde_json::from_value::<Recipe>(recipe)
    };
    let method = json!({ "name": "ibp", "inflation": 1.5 });
    let expected = NetworkRecipe { batch: 7, ..NetworkRecipe::new(Method::Ibp { inflation: 1.5 }) };
    let found = read(json!({ "method": method, "batch": 7 })).unwrap();
    assert_eq!(found, Recipe::new(expected, Norm::Linf, 0.1));
    let misspelt = read(json!({ "method": method, "bacth": 7 })).unwrap_err();
    assert!(misspelt.to_string().contains("bacth"));
}

#[test]
fn a_finished_model_is_known_by_its_recipe_and_examples() {
    let all = digits();
    let is_kept = |&row: &usize| ["1", "7"].contains(&all.labels().unwrap().name(row));
    let rows: Vec<_> = (0..all.rows()).filter(is_kept).collect();
    let training = |rows, eps| {
        let recipe = Recipe::new(SvmMethod::Robust, Norm::L2, eps);
        Training::new(&all.select(rows).unwrap(), recipe).unwrap()
    };
    let trained = training(&rows, 1.0).run().unwrap();
    let model = trained.model().unwrap();
    assert_eq!(model.class_names().unwrap(), ["1", "7"]);
    assert_eq!(Recipe::of(&model).unwrap(), Some(trained.recipe));
    assert!(training(&rows, 1.0).has_made(&model));
    assert!(!training(&rows, 2.0).has_made(&model) && !training(&rows[1..], 1.0).has_made(&model));
}

#[test]
fn the_example_keeps_a_readable_recipe() {
    let recipe = Recipe::of(&Model::load("examples/digits/model.onnx").unwrap()).unwrap().unwrap();
    assert_eq!((recipe.norm, recipe.eps), (Exponent::INFINITY, 1.0));
}

#[cfg(feature = "torch")]
mod networks {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::{Analysis, Domain, Settings};

    /// Counts steps, and ends the run at the limit as a failure inside libtorch would.
    struct Fuse(AtomicUsize, usize);

    impl Progress for Fuse {
        fn begin(&self, _: &str, _: usize) {}

        fn advance(&self, steps: usize) {
            assert!(self.0.fetch_add(steps, Ordering::Relaxed) < self.1, "the fuse blew");
        }
    }

    #[test]
    fn a_run_resumes_within_an_epoch() {
        let (folder, data) = (tempfile::tempdir().unwrap(), digits());
        let network = NetworkRecipe {
            architecture: Some("8".parse().unwrap()),
            epochs: Some(1),
            batch: 12,
            ..NetworkRecipe::new(Method::Fdro { order: Exponent::TWO })
        };
        let run = |name, limit| {
            let (recipe, fuse) =
                (Recipe::new(network.clone(), Norm::L2, 2.0), Fuse(0.into(), limit));
            let training = Training::new(&data, recipe).unwrap().on(Device::Cpu);
            let result =
                training.with_checkpoint(folder.path().join(name)).with_progress(&fuse).run();
            (result, fuse.0.into_inner())
        };
        assert!(run("cut", 70).0.unwrap_err().to_string().contains("the fuse blew"));
        let ((resumed, left), (whole, all)) = (run("cut", 999), run("whole", 999));
        let (resumed, whole) = (resumed.unwrap(), whole.unwrap());
        assert_eq!((left, all), (36, 100));
        assert_eq!(resumed.budgets, whole.budgets);
        assert_eq!(resumed.outcome.epochs[0].loss, whole.outcome.epochs[0].loss);
    }

    #[test]
    fn the_error_under_ifgsm_lies_just_below_the_risk() {
        let (path, radii) = ("examples/digits/model.onnx", [0.0, 1.5]);
        let data = Dataset::load("examples/digits/test.csv").unwrap();
        let domain = Domain::Box { lo: 0.0, hi: 16.0 };
        let errors = ifgsm_errors(path, &data, (Exponent::INFINITY, &radii), &domain, Device::Cpu);
        let mut settings = Settings::new(Norm::Linf, radii);
        settings.domain = Some(domain);
        let model = Model::load(path).unwrap();
        let report = Analysis::new(&model, &data, settings).unwrap().risk().unwrap();
        for (error, found) in errors.unwrap().into_iter().zip(&report.pointwise) {
            let risk = found.empirical;
            assert!(0.8 * risk.lower.0 <= error && error <= risk.upper.0 + 1e-9, "{error}, {risk}");
        }
    }
}
