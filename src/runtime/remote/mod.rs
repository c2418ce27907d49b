//! Files named by `hf://` reference or URL: fetched once, resumable, and checked by sha256.

mod address;
mod http;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::http::Uri;

pub use address::public;

use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::cache::lock_folder;
use crate::files::digest::{fingerprint, sha256_of};
use address::Hub;

/// A download is given up after this many retries in a row that bring no new bytes.
const TRIES_WITHOUT_PROGRESS: u32 = 3;
/// Hugging Face counts requests over five minutes. A longer wait is left to the user.
const LONGEST_WAIT: Duration = Duration::from_secs(330);
const IF_HUB_REFUSES: &str =
    "check the name; for a private or gated model, accept its licence and set HF_TOKEN";

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(
        "{0} is not an address; write hf://[datasets/]OWNER/REPOSITORY/FILE[@REVISION] or an http(s) URL"
    )]
    Malformed(String),
    #[error("cannot fetch {reference}: the server answers {status}; {remedy}")]
    Refused {
        reference: String,
        status: u16,
        remedy: &'static str,
    },
    #[error(
        "{reference} has the sha256 {found}, not {expected}; if it changed on purpose, pin the new value"
    )]
    WrongHash {
        reference: String,
        expected: String,
        found: String,
    },
    #[error("cannot fetch {reference} (what has arrived is kept for the next try)")]
    Unfinished { reference: String, source: Fault },
    #[error("cannot keep a download in the cache; BENCH_CACHE chooses another folder")]
    Cache(#[from] io::Error),
}

/// The folder of all downloads.
pub fn folder() -> PathBuf {
    crate::files::cache::root().join("downloads")
}

/// The file, under its own name, in the cache. A cached file is used without asking the server.
/// `progress` gets the bytes received and the bytes expected, 0 if unknown.
pub fn fetch(
    reference: &str,
    sha256: Option<&str>,
    cancel: &Cancel,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<PathBuf, DownloadError> {
    fetch_into(&folder(), reference, sha256, cancel, progress)
}

/// As [`fetch`], with `root` in place of the folder of all downloads.
pub fn fetch_into(
    root: &Path,
    reference: &str,
    sha256: Option<&str>,
    cancel: &Cancel,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<PathBuf, DownloadError> {
    Download::new(reference, Hub::from_environment(), root, cancel)?.complete(sha256, progress)
}

struct Download<'a> {
    reference: String,
    uri: Uri,
    hub: Hub,
    folder: PathBuf,
    cancel: &'a Cancel,
    pinned: Option<String>,
    /// The sha256 that the hub states for a large file.
    announced: Option<String>,
    /// The wait that the latest answer asked for.
    retry_after: Option<Duration>,
}

impl<'a> Download<'a> {
    fn new(
        reference: &str,
        hub: Hub,
        root: &Path,
        cancel: &'a Cancel,
    ) -> Result<Self, DownloadError> {
        let malformed = || DownloadError::Malformed(public(reference));
        let uri = hub.address_of(reference).ok_or_else(malformed)?;
        Ok(Self {
            reference: public(reference),
            folder: root.join(fingerprint(&uri.to_string())),
            uri,
            hub,
            cancel,
            pinned: None,
            announced: None,
            retry_after: None,
        })
    }

    fn complete(
        &mut self,
        pinned: Option<&str>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<PathBuf, DownloadError> {
        self.pinned = pinned.map(str::to_lowercase);
        let path = self.folder.join("file").join(address::file_name(&self.uri));
        fs::create_dir_all(self.folder.join("file"))?;
        let _lock = lock_folder(&self.folder, self.cancel, &mut || ())
            .map_err(|fault| self.unfinished(fault))?;
        let part = self.folder.join("part");
        let sum = self.folder.join("sha256");
        let expected = (self.pinned.clone()).or_else(|| fs::read_to_string(&sum).ok());
        if expected.is_some() && expected == sha256_of(&path).ok() {
            return Ok(path);
        }
        loop {
            let was_resumed = part.exists();
            self.transfer_with_retries(&part, progress)?;
            let found = sha256_of(&part)?;
            let expected = self.pinned.clone().or(self.announced.take());
            let Some(expected) = expected.filter(|expected| *expected != found) else {
                fs::write(&sum, found)?;
                fs::rename(&part, &path)?;
                return Ok(path);
            };
            fs::remove_file(&part)?;
            // What an earlier run left may have been damaged since.
            if !was_resumed {
                return Err(DownloadError::WrongHash {
                    reference: self.reference.clone(),
                    expected,
                    found,
                });
            }
        }
    }

    fn transfer_with_retries(
        &mut self,
        part: &Path,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(), DownloadError> {
        let length = || part.metadata().map_or(0, |about| about.len());
        let mut furthest = length();
        let mut stalled = 0;
        loop {
            match self.transfer(part, length(), progress) {
                Err(DownloadError::Unfinished {
                    source: Fault::Lost(_),
                    ..
                }) if stalled < TRIES_WITHOUT_PROGRESS => {}
                ended => return ended,
            }
            stalled = if length() > furthest { 0 } else { stalled + 1 };
            furthest = furthest.max(length());
            let pause = Duration::from_millis(500) * stalled;
            let pause = pause.max(self.retry_after.take().unwrap_or_default());
            if pause > LONGEST_WAIT {
                let seconds = pause.as_secs();
                return Err(self.lost(format_args!(
                    "the server limits requests, and asks for a wait of {seconds} s; try again then"
                )));
            }
            (self.cancel.sleep(pause)).map_err(|fault| self.unfinished(fault))?;
        }
    }

    /// Continues from `have` bytes if the server still has the same file, and otherwise starts again.
    fn transfer(
        &mut self,
        part: &Path,
        have: u64,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(), DownloadError> {
        let version_file = self.folder.join("version");
        // Without a version to ask for, only a sha256 would show that the parts do not belong together.
        let is_checked = self.pinned.is_some() || self.announced.is_some();
        let version = fs::read_to_string(&version_file)
            .ok()
            .filter(|version| have > 0 && (is_checked || !version.is_empty()));
        let resume = version.as_deref().map(|version| (have, version));
        let response = http::get(self.uri.clone(), &self.hub, resume, &mut self.announced)
            .map_err(|fault| self.unfinished(fault))?;
        self.retry_after = http::retry_after(&response);
        let header = |name| http::header(&response, name);
        let strong_tag = header("etag").filter(|tag| !tag.starts_with("W/"));
        let new_version = strong_tag.or(header("last-modified")).unwrap_or_default();
        let continues = header("content-range")
            .is_some_and(|range| range.starts_with(&format!("bytes {have}-")));
        let mut have = match response.status().as_u16() {
            200 => 0,
            206 if continues && version.as_deref() == Some(new_version) => have,
            206 | 416 if have > 0 => {
                fs::remove_file(part)?;
                return self.transfer(part, 0, progress);
            }
            status => return Err(self.refused(status)),
        };
        let mut file = File::options().create(true).append(true).open(part)?;
        file.set_len(have)?;
        fs::write(version_file, new_version)?;

        let body = response.into_body();
        let total = body.content_length().map_or(0, |rest| have + rest);
        let mut body = body.into_reader();
        let mut piece = vec![0; 1 << 18];
        while let length @ 1.. = body.read(&mut piece).map_err(|error| self.lost(error))? {
            file.write_all(&piece[..length])?;
            have += length as u64;
            progress(have, total);
            (self.cancel.check()).map_err(|fault| self.unfinished(fault))?;
        }
        Ok(())
    }

    fn refused(&self, status: u16) -> DownloadError {
        let remedy = match status {
            408 | 429 | 500.. => return self.lost(format_args!("the server answers {status}")),
            401 | 403 if self.reference.starts_with("hf:") => IF_HUB_REFUSES,
            _ => "check the address",
        };
        DownloadError::Refused {
            reference: self.reference.clone(),
            status,
            remedy,
        }
    }

    fn lost(&self, reason: impl std::fmt::Display) -> DownloadError {
        self.unfinished(Fault::Lost(reason.to_string()))
    }

    fn unfinished(&self, source: Fault) -> DownloadError {
        DownloadError::Unfinished {
            reference: self.reference.clone(),
            source,
        }
    }
}
