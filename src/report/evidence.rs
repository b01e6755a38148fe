//! The points behind a report's lower ends, and the NPZ files in which anyone can replay them.

use std::io::{BufWriter, Result as IoResult};
use std::path::Path;

use crate::attack::Witness;
use crate::data::numpy::ArchiveWriter;
use crate::error::{Result, refuse};
use crate::files::write_atomically;
use crate::numerics::transport::Shipment;

/// An error near one example.
#[derive(Clone, Debug)]
pub struct Exhibit {
    /// The example's row.
    pub row: usize,
    /// Its class.
    pub label: usize,
    /// The closest error that was found.
    pub witness: Witness,
}

/// One point of a worst-case distribution.
#[derive(Clone, Debug)]
pub struct Atom {
    /// The row that its mass comes from.
    pub origin: usize,
    /// Its class.
    pub label: usize,
    /// Its mass, out of a total of 1.
    pub weight: f64,
    /// The point, in the model's layout.
    pub point: Vec<f32>,
}

/// The points behind a report.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// A witness for each example that is attacked at the largest radius. Unless
    /// `Settings::keep_witnesses` was set, only the first examples have theirs.
    pub witnesses: Vec<Exhibit>,
    /// The worst-case distribution for each entry of `Report::wasserstein`, if witnesses were kept.
    pub distributions: Vec<Vec<Atom>>,
    /// The optimal plan between two data sets, by their rows.
    pub plan: Vec<Shipment>,
    pub(crate) complete: bool,
    /// The shape of a point, and of an example in its file.
    pub(crate) shape: Vec<usize>,
    pub(crate) data_shape: Vec<usize>,
    /// A few places in `witnesses`, each with its example.
    pub(crate) pictured: Vec<(usize, Vec<f32>)>,
}

type Writer<'w, 'f> = ArchiveWriter<&'w mut BufWriter<&'f std::fs::File>>;

fn write_archive(path: &Path, fill: impl FnOnce(&mut Writer) -> IoResult<()>) -> Result<()> {
    write_atomically(path, |file| {
        let mut archive = ArchiveWriter::new(file);
        fill(&mut archive)?;
        archive.finish()
    })
}

impl Evidence {
    fn batch(&self, count: usize) -> Vec<usize> {
        [&[count], &self.shape[..]].concat()
    }

    /// Writes the arrays `index`, `x`, `y` and `distance`.
    pub fn write_witnesses(&self, path: impl AsRef<Path>) -> Result<()> {
        if !self.complete {
            refuse!("the witnesses were not kept; set `keep_witnesses` before the run");
        }
        let (all, count) = (|| self.witnesses.iter(), self.witnesses.len());
        write_archive(path.as_ref(), |archive| {
            archive.add("index", &[count], all().map(|exhibit| exhibit.row as i64))?;
            archive.add(
                "x",
                &self.batch(count),
                all().flat_map(|exhibit| exhibit.witness.point()).copied(),
            )?;
            archive.add("y", &[count], all().map(|exhibit| exhibit.label as i64))?;
            archive.add("distance", &[count], all().map(|exhibit| exhibit.witness.distance()))
        })
    }

    /// Writes the arrays `x`, `y`, `weight` and `origin` for one entry of `Report::wasserstein`.
    pub fn write_distribution(&self, entry: usize, path: impl AsRef<Path>) -> Result<()> {
        let Some(atoms) = self.distributions.get(entry) else {
            refuse!("there is no such distribution; set `keep_witnesses` before the run")
        };
        write_archive(path.as_ref(), |archive| {
            archive.add(
                "x",
                &self.batch(atoms.len()),
                atoms.iter().flat_map(|atom| &atom.point).copied(),
            )?;
            archive.add("y", &[atoms.len()], atoms.iter().map(|atom| atom.label as i64))?;
            archive.add("weight", &[atoms.len()], atoms.iter().map(|atom| atom.weight))?;
            archive.add("origin", &[atoms.len()], atoms.iter().map(|atom| atom.origin as i64))
        })
    }

    /// Writes the arrays `source`, `target` and `mass`.
    pub fn write_plan(&self, path: impl AsRef<Path>) -> Result<()> {
        let count = [self.plan.len()];
        write_archive(path.as_ref(), |archive| {
            archive.add("source", &count, self.plan.iter().map(|leg| leg.from as i64))?;
            archive.add("target", &count, self.plan.iter().map(|leg| leg.to as i64))?;
            archive.add("mass", &count, self.plan.iter().map(|leg| leg.mass))
        })
    }
}
