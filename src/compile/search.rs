//! Finds libraries in the folders of a vendor's SDK.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::device::{Arch, Os, Platform};
use crate::files::HostFile;

/// An SDK keeps its libraries about three folders down.
const SEARCH_DEPTH: usize = 8;

/// The libraries among `names` that the folders have for the platform, by file name. A `*` may end a
/// name, in place of a version.
pub fn search(
    folders: &[PathBuf],
    names: &[String],
    platform: Platform,
) -> Result<BTreeMap<String, HostFile>> {
    let mut copies: BTreeMap<String, Vec<(Fit, PathBuf)>> = BTreeMap::new();
    for folder in folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        let parent = folder.parent().unwrap_or(folder);
        let walk = walkdir::WalkDir::new(folder).max_depth(SEARCH_DEPTH);
        let walk = walk.follow_links(true).sort_by_file_name();
        for file in walk.into_iter().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if !names.iter().any(|wanted| is_called(&name, wanted)) {
                continue;
            }
            let fit = fit(file.path().strip_prefix(parent)?, platform);
            if fit != Fit::OtherProcessor {
                (copies.entry(name).or_default()).push((fit, file.into_path()));
            }
        }
    }
    let choose = |(name, copies): (String, Vec<_>)| Ok((name.clone(), best_copy(&name, &copies)?));
    copies.into_iter().map(choose).collect()
}

fn is_called(name: &str, wanted: &str) -> bool {
    match wanted.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == wanted,
    }
}

/// An SDK holds each library once for every platform, so the folder's name must choose.
fn best_copy(name: &str, copies: &[(Fit, PathBuf)]) -> Result<HostFile> {
    let best_fit = copies.iter().map(|(fit, _)| fit).max();
    let best = copies.iter().filter(|(fit, _)| Some(fit) == best_fit);
    let mut files = (best.map(|(_, path)| HostFile::of(path))).collect::<Result<Vec<_>>>()?;
    let paths = files.iter().map(|file| file.path.to_string_lossy());
    ensure!(
        files.iter().all(|file| file.sha256 == files[0].sha256),
        "the folders hold several different {name} ({}): list only the folder of the right one",
        Vec::from_iter(paths).join(", ")
    );
    Ok(files.swap_remove(0))
}

/// What a path says about a platform, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    OtherProcessor,
    Unstated,
    Processor,
    ProcessorAndSystem,
}

fn fit(path: &Path, platform: Platform) -> Fit {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let is_for_android = path.contains("android") || path.contains("arm64-v8a");
    let is_arm = path.contains("aarch64") || path.contains("arm64");
    let (own, other) = match platform.arch {
        Arch::Arm64 => (is_arm, path.contains("x86")),
        Arch::X86_64 => (path.contains("x86"), is_arm),
    };
    match (own, other) {
        (false, true) => Fit::OtherProcessor,
        (false, false) => Fit::Unstated,
        (true, _) if is_for_android == (platform.os == Os::Android) => Fit::ProcessorAndSystem,
        (true, _) => Fit::Processor,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_android_phone_gets_the_sdks_android_build() {
        let folders = [
            "aarch64-android",
            "aarch64-oe-linux-gcc11.2",
            "hexagon-v81/unsigned",
            "x86_64-linux-clang",
        ];
        let fits = folders.map(|folder| fit(Path::new(folder), Platform::ANDROID_ARM64));
        use Fit::*;
        assert_eq!(
            fits,
            [ProcessorAndSystem, Processor, Unstated, OtherProcessor]
        );
    }
}
