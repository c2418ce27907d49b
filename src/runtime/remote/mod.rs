//! Files named by `hf://` reference or URL: fetched once, resumable, and checked by sha256.

mod address;
mod http;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::http::{Response, Uri};

pub use address::public;

use super::cache::lock_folder;
use super::digest::{fingerprint, sha256_of};
use crate::transport::{Cancel, Fault};
use address::Hub;

const REDIRECTS: usize = 10;
/// Tries in a row that bring no new bytes.
const TRIES_WITHOUT_PROGRESS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("{0} is not an address; write hf://OWNER/REPOSITORY/FILE[@REVISION] or an http(s) URL")]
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
    super::cache::root().join("downloads")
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
}

impl<'a> Download<'a> {
    fn new(
        reference: &str,
        hub: Hub,
        root: &Path,
        cancel: &'a Cancel,
    ) -> Result<Self, DownloadError> {
        let uri = hub
            .address_of(reference)
            .ok_or_else(|| DownloadError::Malformed(public(reference)))?;
        let folder = root.join(fingerprint(&uri.to_string()));
        Ok(Self {
            reference: public(reference),
            uri,
            hub,
            folder,
            cancel,
            pinned: None,
            announced: None,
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
        let (part, sum) = (self.folder.join("part"), self.folder.join("sha256"));
        if let (Ok(found), Some(expected)) = (
            sha256_of(&path),
            self.pinned
                .clone()
                .or_else(|| fs::read_to_string(&sum).ok()),
        ) && found == expected
        {
            return Ok(path);
        }
        loop {
            let was_resumed = part.exists();
            self.transfer_with_retries(&part, progress)?;
            let found = sha256_of(&part)?;
            let Some(expected) = self
                .pinned
                .clone()
                .or(self.announced.take())
                .filter(|expected| *expected != found)
            else {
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
        let (mut furthest, mut stalled) = (length(), 0);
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
            self.cancel
                .sleep(Duration::from_millis(500) * stalled)
                .map_err(|fault| self.unfinished(fault))?;
        }
    }

    /// Goes on from `have` bytes if the server still has the same file, and otherwise starts again.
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
        let response = self.request(version.as_deref().map(|version| (have, version)))?;
        let header = |name| http::header(&response, name);
        let new_version = header("etag")
            .filter(|tag| !tag.starts_with("W/"))
            .or(header("last-modified"))
            .unwrap_or_default();
        let continues = header("content-range")
            .is_some_and(|range| range.starts_with(&format!("bytes {have}-")));
        let refused = |status, remedy| DownloadError::Refused {
            reference: self.reference.clone(),
            status,
            remedy,
        };
        let mut have = match response.status().as_u16() {
            200 => 0,
            206 if continues && version.as_deref() == Some(new_version) => have,
            206 | 416 if have > 0 => {
                return fs::remove_file(part)
                    .map_err(Into::into)
                    .and_then(|()| self.transfer(part, 0, progress));
            }
            status @ (401 | 403) if self.reference.starts_with("hf:") => {
                return Err(refused(
                    status,
                    "check the name; for a private or gated model, accept its licence and set HF_TOKEN",
                ));
            }
            status @ (408 | 429 | 500..) => {
                return Err(self.lost(format_args!("the server answers {status}")));
            }
            status => return Err(refused(status, "check the address")),
        };
        let mut file = File::options().create(true).append(true).open(part)?;
        file.set_len(have)?;
        fs::write(version_file, new_version)?;
        let total = response
            .body()
            .content_length()
            .map_or(0, |rest| have + rest);

        let (mut body, mut piece) = (response.into_body().into_reader(), vec![0; 1 << 18]);
        while let length @ 1.. = body.read(&mut piece).map_err(|error| self.lost(error))? {
            file.write_all(&piece[..length])?;
            have += length as u64;
            progress(have, total);
            self.cancel
                .check()
                .map_err(|fault| self.unfinished(fault))?;
        }
        Ok(())
    }

    /// Follows redirects itself: the token is for the hub alone, and the hub's redirect has the sha256.
    fn request(
        &mut self,
        resume: Option<(u64, &str)>,
    ) -> Result<Response<ureq::Body>, DownloadError> {
        let agent = http::agent();
        let mut uri = self.uri.clone();
        for _ in 0..REDIRECTS {
            let mut request = agent.get(&uri).header("accept-encoding", "identity");
            if let Some(token) = self.hub.token_for(&uri) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if let Some((have, version)) = resume {
                request = request.header("range", format!("bytes={have}-"));
                if !version.is_empty() {
                    request = request.header("if-range", version);
                }
            }
            let response = request.call().map_err(|error| self.lost(error))?;
            let header = |name| http::header(&response, name);
            // For a small file this header is git's hash, which is shorter.
            if let Some(sha256) = header("x-linked-etag")
                .map(|tag| tag.trim_matches('"'))
                .filter(|tag| tag.len() == 64)
            {
                self.announced = Some(sha256.to_owned());
            }
            match header("location")
                .filter(|_| response.status().is_redirection())
                .and_then(|location| address::follow(&uri, location))
            {
                Some(next)
                    if uri.scheme_str() == Some("https") && next.scheme_str() == Some("http") =>
                {
                    return Err(
                        self.unfinished(Fault::Unusable("it redirects from https to http".into()))
                    );
                }
                Some(next) => uri = next,
                None => return Ok(response),
            }
        }
        Err(self.unfinished(Fault::Unusable("it redirects without end".into())))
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
