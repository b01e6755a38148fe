//! The one error type of the library.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a run stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file, array or setting cannot be used. The message names the place and the cause.
    #[error("{0}")]
    Input(String),
    /// An output could not be written. An earlier file at that path is untouched.
    #[error("{}: cannot write: {source}", path.display())]
    Write {
        /// The output's path.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// Training diverged, a solver could not reach its tolerance, or a distance was interrupted.
    #[error("{0}")]
    Stopped(String),
    /// Two results contradict each other, or a solver failed its own check. No number is reported.
    #[error("internal error, so no result is reported: {0}")]
    Internal(String),
}

/// The result of anything in this library that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Says where a failure to read some input happened.
pub trait Place<T>: Sized {
    /// Turns the failure into an [`Error::Input`] that starts with `place`.
    fn at(self, place: impl Display) -> Result<T>;

    /// The same for a file.
    fn in_file(self, path: &Path) -> Result<T> {
        self.at(path.display())
    }
}

impl<T, E: Display> Place<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Input(format!("{place}: {}", cause.to_string().trim_end())))
    }
}
