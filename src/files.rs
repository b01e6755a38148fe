//! Identifying input files, and writing outputs so that a failure leaves nothing half written.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, Place, Result, refuse};

/// A file that a result depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The file's name, without its folder.
    pub name: String,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub sha256: String,
    /// Where it was read from. Reports do not store this.
    #[serde(skip)]
    pub path: PathBuf,
}

impl Source {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let mut file = open_regular(path)?;
        let (mut hasher, mut block) = (Sha256::new(), vec![0; 1 << 16]);
        while let read @ 1.. = file.read(&mut block).at("cannot read")? {
            hasher.update(&block[..read]);
        }
        Ok(Self { name: name_of(path), sha256: hexadecimal(hasher), path: path.into() })
    }

    /// Something in memory, which has a name and no path.
    pub(crate) fn of_bytes(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.into(), sha256: digest(bytes), path: name.into() }
    }
}

pub(crate) fn hexadecimal(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The SHA-256 of some bytes, in hexadecimal.
#[doc(hidden)]
pub fn digest(bytes: &[u8]) -> String {
    hexadecimal(Sha256::new_with_prefix(bytes))
}

/// Opens an input. It is read more than once, which a pipe or a device would not survive.
pub(crate) fn open_regular(path: &Path) -> Result<std::fs::File> {
    if !path.metadata().at("cannot read")?.is_file() {
        refuse!("it is not a regular file");
    }
    std::fs::File::open(path).at("cannot read")
}

/// The last part of a path.
pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a temporary file beside `path` and renames it into place once it is complete. An earlier
/// file there keeps its permissions, and any link to it.
#[doc(hidden)]
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&std::fs::File>) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        let path = &path.canonicalize().unwrap_or_else(|_| path.into());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)] // A temporary file is private; a result follows the user's umask.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let temporary = builder.tempfile_in(folder_of(path))?;
        if let Ok(earlier) = path.metadata() {
            if !earlier.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        let mut writer = BufWriter::new(temporary.as_file());
        fill(&mut writer)?;
        writer.flush()?;
        drop(writer);
        temporary.as_file().sync_all()?;
        temporary.persist(path)?;
        Ok(())
    };
    attempt().map_err(|source| Error::Write { path: path.into(), source })
}

/// Checks, before any work is done, that each output can be created and replaces neither an input
/// nor another output.
#[doc(hidden)]
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let mut taken: Vec<_> =
        inputs.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    for output in outputs {
        let folder =
            folder_of(output).canonicalize().at("cannot use its folder").in_file(output)?;
        let fresh = || folder.join(output.file_name().unwrap_or_default());
        let resolved = output.canonicalize().unwrap_or_else(|_| fresh());
        if resolved.exists() && !resolved.is_file() {
            return Err("an output must be a regular file").in_file(output);
        }
        if taken.contains(&resolved) {
            return Err("this output would overwrite an input or another output").in_file(output);
        }
        if folder.parent().is_some_and(|root| taken.iter().any(|input| input == root)) {
            return Err("this output would lie among the images of an input").in_file(output);
        }
        taken.push(resolved);
    }
    Ok(())
}
