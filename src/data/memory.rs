//! Arrays that another program hands over in memory, as the bytes of NPY files.

use super::limit::Limit;
use super::{Dataset, numpy};
use crate::error::{Place, Result};
use crate::files::Source;

impl Dataset {
    /// Examples and labels that are read like NPY files. Each comes with what to call it.
    pub(crate) fn from_npy(
        (name, examples): (&str, &[u8]),
        labels: Option<(&str, &[u8])>,
        scale: Option<f64>,
    ) -> Result<Self> {
        let limit = |bytes: &[u8]| Limit::of_size(bytes.len() as u64);
        let given = [Some((name, examples)), labels].into_iter().flatten();
        let (array, sources) = rayon::join(
            || numpy::read(&mut &*examples, limit(examples)),
            || given.map(|(name, bytes)| Source::of_bytes(name, bytes)).collect(),
        );
        let labels =
            labels.map(|(name, bytes)| numpy::read_labels(&mut &*bytes, limit(bytes)).at(name));
        Ok(Self { sources, ..Self::checked(array.at(name)?, labels.transpose()?, scale).at(name)? })
    }
}
