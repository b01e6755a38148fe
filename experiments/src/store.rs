//! Finished models and measurements, each under a digest of everything that decides it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use riskbound::files::{digest, write_atomically};
use riskbound::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Place;

pub struct Store(PathBuf);

/// A result, with the time that it took.
#[derive(Serialize, Deserialize)]
pub struct Timed<T> {
    pub value: T,
    pub seconds: f64,
    /// Whether it was made just now.
    #[serde(skip)]
    pub fresh: bool,
}

pub fn key(identity: &impl Serialize) -> String {
    digest(serde_json::json!(identity).to_string().as_bytes())[..32].into()
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|source| Error::Write { path: path.into(), source })
}

impl Store {
    pub fn open(cache: &Path) -> Result<Self> {
        let folder = cache.join("store");
        create_folder(&folder).map(|()| Self(folder))
    }

    pub fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.0.join(key).with_extension(extension)
    }

    /// The stored value if there is one and it is `usable`, or else what `make` gives. While one job
    /// or process makes it, the others wait.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        usable: impl FnOnce() -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Timed<T>> {
        let (path, lock) = (self.path(key, "json"), self.path(key, "lock"));
        let held = File::create(&lock).and_then(|file| file.lock().map(|()| file));
        let _held = held.map_err(|source| Error::Write { path: lock, source })?;
        if path.exists() && usable() {
            let bytes = std::fs::read(&path).at(path.display())?;
            return serde_json::from_slice(&bytes)
                .at(format_args!("{} is damaged", path.display()));
        }
        let start = Instant::now();
        let made = Timed { value: make()?, seconds: start.elapsed().as_secs_f64(), fresh: true };
        write_atomically(&path, |file| Ok(serde_json::to_writer(file, &made)?)).map(|()| made)
    }
}
