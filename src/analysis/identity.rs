//! What makes two runs the same, so that one may take up the other's profiles.

use rayon::prelude::*;

use crate::data::{Rows, Sample};
use crate::files::{Source, digest};
use crate::report::{ModelSummary, Report, Run, Threat};

/// The examples that are hashed at once.
const BLOCK: usize = 1024;

/// The inputs and the threat of a run.
pub(super) struct Identity<'a> {
    pub model: &'a ModelSummary,
    pub run: &'a Run,
    pub threat: &'a Threat,
    pub eps: Vec<f64>,
}

impl<'a> Identity<'a> {
    /// `None` unless it is a report of a risk.
    pub fn of(report: &'a Report) -> Option<Self> {
        Some(Self {
            model: report.model.as_ref()?,
            run: report.run.as_ref()?,
            threat: report.threat.as_ref()?,
            eps: report.pointwise.iter().map(|entry| entry.eps).collect(),
        })
    }

    /// The name of each thing that profiles depend on, and whether `other` agrees on it.
    pub fn compare(&self, other: &Self) -> [(&'static str, bool); 10] {
        let (a, b) = (self.run, other.run);
        let drawn_alike = a.seed == b.seed || !matches!(a.rows, Rows::Sample(_));
        [
            ("model file", same_content(&self.model.files, &other.model.files)),
            ("mean or std", self.model.normalisation == other.model.normalisation),
            ("data or label file", same_content(&a.data, &b.data)),
            ("scale", a.scale == b.scale),
            ("choice of rows", a.rows == b.rows && drawn_alike),
            ("reading of the features", a.features == b.features),
            ("norm", self.threat.norm == other.threat.norm),
            ("domain", self.threat.domain == other.threat.domain),
            ("list of radii", self.eps == other.eps),
            ("label cost", self.threat.label_cost == other.threat.label_cost),
        ]
    }
}

pub(super) fn same_content(a: &[Source], b: &[Source]) -> bool {
    a.iter().map(|file| &file.sha256).eq(b.iter().map(|file| &file.sha256))
}

/// A digest of the values of one block of examples. One file can be read in several ways, such as
/// with another label column, and the first block tells them apart.
pub(super) fn feature_digest(sample: &Sample, block: usize) -> String {
    let examples = block * BLOCK..sample.rows().len().min((block + 1) * BLOCK);
    let values: Vec<_> = examples.flat_map(|i| sample.example(i)).collect();
    digest(bytemuck::cast_slice(&values))
}

/// The files of a sample, or for data that was made in code, a digest of its examples and classes.
pub(super) fn sources(sample: &Sample) -> Vec<Source> {
    let (files, n) = (sample.data().sources(), sample.rows().len());
    if !files.is_empty() {
        return files.into();
    }
    let blocks = (0..n.div_ceil(BLOCK)).into_par_iter().map(|block| feature_digest(sample, block));
    let mut content = blocks.collect::<String>().into_bytes();
    content.extend((0..n).flat_map(|i| (sample.class(i) as u32).to_le_bytes()));
    vec![Source::of_bytes("in memory", &content)]
}
