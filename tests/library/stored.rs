//! Stored reports open whole.

use riskbound::Report;
use riskbound::report::Comparison;
use serde_json::Value;

/// Whether `new` has everything that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn reports_of_schema_1_lose_nothing() {
    for name in ["report", "distance", "part-1-of-2"] {
        let path = format!("tests/library/stored/{name}-1.json");
        let (report, mut written) = (Report::read_json(&path).unwrap(), Vec::new());
        report.to_json(&mut written).unwrap();
        let stored = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(keeps(&serde_json::from_slice(&written).unwrap(), &stored), "{path}");
        assert!(report.to_html().unwrap().contains("riskbound report"));
    }
}

#[test]
fn parts_of_schema_1_merge() {
    let part = |i| {
        let path = format!("tests/library/stored/part-{i}-of-2-1.json");
        (path.clone(), Report::read_json(path).unwrap())
    };
    let merged = riskbound::analysis::merge(vec![part(1), part(2)], None).unwrap();
    assert_eq!(merged.pointwise[0].certified, 4);
    assert!(merged.lambda_plus.is_some() && merged.wasserstein.len() == 2);
}

#[test]
fn a_comparison_of_schema_1_loses_nothing() {
    let path = "tests/library/stored/comparison-1.json";
    let stored = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut written = Vec::new();
    Comparison::read_json(path).unwrap().to_json(&mut written).unwrap();
    assert!(keeps(&serde_json::from_slice(&written).unwrap(), &stored));
}

#[test]
fn a_later_schema_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    std::fs::write(&path, r#"{"schema": 2}"#).unwrap();
    assert!(Report::read_json(&path).unwrap_err().to_string().contains("schema is 2"));
}
