//! Files that Google publishes. Those that belong together are downloaded as one set.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::interface::Need;
use crate::files::HostFile;
use crate::files::cache::lock_folder;
use crate::files::digest::fingerprint;
use crate::runtime::remote::{self, DownloadError};

const GOOGLE: &str = "https://storage.googleapis.com";
/// Replaces [`GOOGLE`] where a lab keeps a copy.
const MIRROR: &str = "BENCH_PROGRAMS_MIRROR";
/// What a bucket answers for a file that it does not have. It is 403 if it may not be listed.
const ABSENT: [u16; 3] = [403, 404, 410];

/// The folder of a LiteRT release's files for Android.
pub fn litert_folder(version: &str) -> String {
    format!("litert/binaries/{version}/android_arm64")
}

/// The file `main` and those of `others` that exist, by name. `sha256` pins `main`.
///
/// A set is used only once the server has answered for every file. Its list is then kept, so
/// later runs ask the server nothing.
pub fn fetch_set(
    folder: &str,
    main: &str,
    sha256: Option<&str>,
    others: &[&str],
    need: &Need,
) -> Result<BTreeMap<String, HostFile>> {
    let base = std::env::var(MIRROR).unwrap_or_else(|_| GOOGLE.into());
    let address = format!("{}/{folder}", base.trim_end_matches('/'));
    let description = format!("{address} {main} {sha256:?} {others:?}");
    let set = remote::folder().join(fingerprint(&description));
    let _lock = lock_folder(&set, need.cancel, &mut || ())?;
    let list = set.join("list.json");
    let downloads = set.join("files");
    let listed: Option<BTreeMap<String, String>> =
        (fs::read(&list).ok()).and_then(|text| serde_json::from_slice(&text).ok());
    if listed.is_none() && folder.contains("/latest") && downloads.exists() {
        // Files from an unfinished download may belong to an older build.
        fs::remove_dir_all(&downloads)?;
    }

    let mut files = BTreeMap::new();
    for name in [main].into_iter().chain(others.iter().copied()) {
        let pinned = match &listed {
            Some(listed) if !listed.contains_key(name) => continue,
            Some(listed) => Some(listed[name].as_str()),
            None => sha256.filter(|_| name == main),
        };
        let is_optional = name != main && pinned.is_none();
        let mut progress = |received, expected| (need.progress)(name, received, expected);
        let url = format!("{address}/{name}");
        match remote::fetch_into(&downloads, &url, pinned, need.cancel, &mut progress) {
            Err(DownloadError::Refused { status, .. })
                if is_optional && ABSENT.contains(&status) => {}
            fetched => drop(files.insert(name.to_owned(), HostFile::of(&fetched?)?)),
        }
    }
    if listed.is_none() {
        let hashes = files.iter().map(|(name, file)| (name, &file.sha256));
        fs::write(list, serde_json::to_vec(&BTreeMap::from_iter(hashes))?)?;
    }
    Ok(files)
}
