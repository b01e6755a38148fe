//! A model and data that were made in code are told apart by their content.

use riskbound::analysis::merge;
use riskbound::report::Shard;
use riskbound::{Analysis, Dataset, Model, Norm, Report, Settings};

use crate::{dataset, svm};

/// More examples than the digest of the features covers. Only the last has this value and label.
fn data(last: f32, label: usize) -> Dataset {
    let points = (1..1100).map(|i| vec![i as f32 / 1000.0]).chain([vec![last]]);
    dataset(&points.collect::<Vec<_>>(), &[vec![1; 1099], vec![label]].concat())
}

fn analysis<'a>(model: &'a Model, data: &'a Dataset, shard: Option<usize>) -> Analysis<'a> {
    let mut settings = Settings::new(Norm::L2, [0.1005]);
    settings.shard = shard.map(|index| Shard::new(index, 2).unwrap());
    Analysis::new(model, data, settings).unwrap()
}

fn part(model: &Model, data: &Dataset, index: usize) -> (String, Report) {
    (format!("part {index}"), analysis(model, data, Some(index)).risk().unwrap())
}

#[test]
fn shards_merge_and_resume_only_with_the_same_content() {
    let folder = tempfile::tempdir().unwrap();
    let (path, first) = (folder.path().join("whole.json"), part(&svm(&[1.0]), &data(2.0, 1), 1));
    let whole = merge(vec![first.clone(), part(&svm(&[1.0]), &data(2.0, 1), 2)], None).unwrap();
    assert_eq!((whole.pointwise[0].attacked, whole.pointwise[0].certified), (100, 1000));
    whole.write_json(&path).unwrap();
    assert!(analysis(&svm(&[1.0]), &data(2.0, 1), None).resuming(&path).is_ok());

    for (model, data, cause) in [
        (svm(&[1.0f64.next_up()]), data(2.0, 1), "another model"),
        (svm(&[1.0]), data(2.0f32.next_up(), 1), "another data"),
        (svm(&[1.0]), data(2.0, 0), "another data"),
    ] {
        let merged = merge(vec![first.clone(), part(&model, &data, 2)], None);
        assert!(merged.unwrap_err().to_string().contains(cause));
        let resumed = analysis(&model, &data, None).resuming(&path);
        assert!(resumed.err().unwrap().to_string().contains(cause));
    }
}
