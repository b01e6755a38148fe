//! Several models on one page.

use riskbound::model::Sequential;
use riskbound::ndarray::array;
use riskbound::report::Comparison;
use riskbound::{Analysis, Norm, Report, Settings};

/// The rule "x > threshold" on the points −3, −1, 1 and 3, whose labels are their signs.
fn report(threshold: f64, eps: f64) -> Report {
    let model = Sequential::new(1).dense(array![[1.0]], &[-threshold]).unwrap().finish().unwrap();
    let data = crate::dataset(&[-3.0, -1.0, 1.0, 3.0].map(|x| vec![x]), &[0, 0, 1, 1]);
    Analysis::new(&model, &data, Settings::new(Norm::L2, [eps])).unwrap().report().unwrap()
}

fn compare(models: &[(&str, f64, f64)]) -> riskbound::Result<Comparison> {
    Comparison::new(models.iter().map(|&(name, at, eps)| (name.into(), report(at, eps))).collect())
}

#[test]
fn a_model_is_called_best_only_where_the_brackets_separate() {
    let text = compare(&[("off", 0.8, 0.5), ("centred", 0.0, 0.5)]).unwrap().to_string();
    assert!(text.contains("centred has the lowest error: 0%"), "{text}");
    let text = compare(&[("left", -0.8, 0.5), ("right", 0.8, 0.5)]).unwrap().to_string();
    assert!(text.contains("Its error is 25%, and right may be as good"), "{text}");
}

#[test]
fn other_threats_and_repeated_names_are_refused() {
    let cause = |models| compare(models).unwrap_err().to_string();
    assert!(cause(&[("a", 0.0, 0.5), ("b", 0.0, 0.6)]).contains("a and b cannot be compared"));
    assert!(cause(&[("a", 0.0, 0.5), ("a", 1.0, 0.5)]).contains("two models have the name a"));
}

#[test]
fn names_stay_text_and_the_json_opens_again() {
    let comparison = compare(&[("<script>", 0.0, 0.5), ("b", 0.8, 0.5)]).unwrap();
    let page = comparison.to_html().unwrap();
    assert!(page.contains("<svg") && page.contains("&lt;script&gt;") && !page.contains("<script"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("comparison.json");
    comparison.write_json(&path).unwrap();
    assert_eq!(Comparison::read_json(&path).unwrap().to_html().unwrap(), page);
}
