//! Files with a checksum: finding them in folders, or downloading them.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use riskbound::files::{digest, write_atomically};
use riskbound::{Error, Result};

use crate::{Place, refuse, say};

/// The most bytes of a file with a checksum, before and after gunzip.
const MAX_BYTES: u64 = 1 << 31;

/// The SHA-256 of a file's content. Copies of one data set are often compressed differently.
fn checksum(name: &Path, bytes: &[u8]) -> io::Result<String> {
    if name.extension().is_none_or(|extension| extension != "gz") {
        return Ok(digest(bytes));
    }
    let mut content = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(MAX_BYTES).read_to_end(&mut content)?;
    Ok(digest(&content))
}

/// A file that is known by its content.
pub struct Wanted<'a> {
    pub name: &'a Path,
    pub sha256: &'a str,
    /// The address of its folder.
    pub url: Option<&'a str>,
}

impl Wanted<'_> {
    fn is(&self, name: &Path, bytes: &[u8]) -> bool {
        checksum(name, bytes).is_ok_and(|found| found.eq_ignore_ascii_case(self.sha256))
    }

    /// The first copy in `folders`, gzipped or not, or else a download that is kept in `cache`.
    pub fn find(&self, folders: &[PathBuf], cache: &Path) -> Result<PathBuf> {
        let kept = cache.join(digest(self.sha256.as_bytes())).with_extension(self.extension());
        let plain = self.name.with_extension("");
        let names = [Some(self.name), (self.extension() == "gz").then_some(&plain)];
        let copies = folders.iter().flat_map(|at| names.iter().flatten().map(|name| at.join(name)));
        let mut others = String::new();
        for path in copies.chain([kept.clone()]).filter(|path| path.is_file()) {
            if self.is(&path, &std::fs::read(&path).at(path.display())?) {
                return Ok(path);
            }
            others += &format!(" ({} has another checksum)", path.display());
        }
        let missing = format!("{} was not found{others}", self.name.display());
        let Some(url) = self.url else { return refuse(missing) };
        let url = format!("{}/{}", url.trim_end_matches('/'), self.name.display());
        say(format_args!("Downloading {url}"));
        let bytes = download(&url).map_err(|cause| {
            Error::Stopped(format!(
                "{missing}, and {url} failed: {cause}. Give its folder with --data"
            ))
        })?;
        if !self.is(self.name, &bytes) {
            return refuse(format!("{url} does not have the checksum {}", self.sha256));
        }
        crate::store::create_folder(cache)?;
        write_atomically(&kept, |file| file.write_all(&bytes)).map(|()| kept)
    }

    fn extension(&self) -> &std::ffi::OsStr {
        self.name.extension().unwrap_or_default()
    }
}

fn download(url: &str) -> Result<Vec<u8>, ureq::Error> {
    let patience = Some(Duration::from_secs(60));
    let request = ureq::get(url).config().timeout_connect(patience).timeout_recv_response(patience);
    let request = request.timeout_recv_body(Some(Duration::from_secs(3600))).build();
    request.call()?.body_mut().with_config().limit(MAX_BYTES).read_to_vec()
}
