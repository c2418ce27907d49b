//! Finds libraries in the folders of a vendor's SDK.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::device::{Arch, Os, Platform};
use crate::plan::HostFile;

/// An SDK keeps its libraries about three folders down.
const SEARCH_DEPTH: usize = 8;

/// An SDK holds each library once for every platform, so the folder's name must choose.
pub fn search(
    folders: &[PathBuf],
    names: &[String],
    platform: Platform,
) -> Result<BTreeMap<String, HostFile>> {
    let mut candidates: BTreeMap<String, Vec<(PathBuf, i8)>> = BTreeMap::new();
    for folder in folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        let walk = walkdir::WalkDir::new(folder)
            .max_depth(SEARCH_DEPTH)
            .follow_links(true);
        for file in walk.sort_by_file_name().into_iter().flatten() {
            if let Some(name) = names.iter().find(|name| file.file_name() == name.as_str()) {
                let fit = fit(
                    file.path()
                        .strip_prefix(folder.parent().unwrap_or(folder))?,
                    platform,
                );
                candidates
                    .entry(name.clone())
                    .or_default()
                    .push((file.into_path(), fit));
            }
        }
    }
    let mut found = BTreeMap::new();
    for (name, paths) in candidates {
        let best = paths
            .iter()
            .map(|(_, fit)| *fit)
            .max()
            .filter(|fit| *fit >= 0);
        let fitting = paths.iter().filter(|(_, fit)| Some(*fit) == best);
        let files = fitting
            .map(|(path, _)| HostFile::of(path))
            .collect::<Result<Vec<_>>>()?;
        if files
            .iter()
            .map(|file| &file.sha256)
            .collect::<BTreeSet<_>>()
            .len()
            > 1
        {
            let paths: Vec<_> = files
                .iter()
                .map(|file| file.path.display().to_string())
                .collect();
            bail!(
                "the folders hold several different {name} ({}): name only the ones meant",
                paths.join(", ")
            );
        }
        found.extend(files.into_iter().next().map(|file| (name, file)));
    }
    Ok(found)
}

/// How well a path suits the platform. Below zero, it names another processor.
fn fit(path: &Path, platform: Platform) -> i8 {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let is_arm = ["aarch64", "arm64"].iter().any(|word| path.contains(word));
    let (own, other) = match platform.arch {
        Arch::Arm64 => (is_arm, path.contains("x86")),
        Arch::X86_64 => (path.contains("x86"), is_arm),
    };
    let is_for_android = ["android", "arm64-v8a"]
        .iter()
        .any(|word| path.contains(word));
    match (own, other) {
        (false, true) => -1,
        (false, false) => 0,
        (true, _) => 1 + i8::from(is_for_android == (platform.os == Os::Android)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_android_phone_gets_the_sdks_android_build() {
        let phone = Platform {
            os: Os::Android,
            arch: Arch::Arm64,
        };
        let folders = [
            "aarch64-android",
            "aarch64-oe-linux-gcc11.2",
            "hexagon-v81/unsigned",
            "x86_64-linux-clang",
        ];
        assert_eq!(
            folders.map(|folder| fit(Path::new(folder), phone)),
            [2, 1, 0, -1]
        );
    }
}
