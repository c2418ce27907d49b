//! What an NPU needs beside the runner, from `npu.toml` and the folders that the user names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{Invocation, Need};
use crate::device::{Arch, Identity, Os, Platform};
use crate::plan::HostFile;
use crate::plan::programs::NpuSource;
use crate::record::Accelerator;
use crate::runtime::digest::fingerprint;

/// An SDK keeps its libraries three folders down.
const SEARCH_DEPTH: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    vendors: Vec<Vendor>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Vendor {
    name: String,
    sdk: String,
    libraries: Vec<String>,
    /// Needed too for a model that is compiled on the device; absent where none can be.
    compiler: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    chips: Vec<Chip>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chip {
    generation: u32,
    names: Vec<String>,
    #[serde(default)]
    libraries: Vec<String>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("npu.toml")).expect("a test reads the table"));

/// The NPU's files for one cell, all found on this computer.
pub struct Npu {
    vendor: &'static Vendor,
    generation: u32,
    pub files: Vec<HostFile>,
    pub vendor_sdk: String,
    pub compiles_on_device: bool,
}

impl Npu {
    /// `None` where there is nothing to set up; the launch then shows what the runtime does alone.
    pub fn prepare(need: &Need) -> Result<Option<Self>> {
        if need.cell.conditions.accelerator != Accelerator::Npu {
            return Ok(None);
        }
        let subject = &need.cell.subject;
        let to_compile =
            (!subject.model.is_precompiled()).then_some(subject.info.artifact.as_str());
        Self::find(&need.profile.npu, need.device, to_compile)
    }

    /// `to_compile` names the model, if the device has to compile it.
    pub fn find(
        source: &NpuSource,
        device: &Identity,
        to_compile: Option<&str>,
    ) -> Result<Option<Self>> {
        let is_configured = !source.folders.is_empty() || source.soc.is_some();
        if !is_configured && device.lacks(Accelerator::Npu).is_some() {
            return Ok(None);
        }
        let profile = format!("[npu] in devices/{}.toml", device.info.slug);
        let soc = source
            .soc
            .as_deref()
            .or(device.properties.soc_id())
            .unwrap_or_default();
        let (vendor, chip) = match chips_named(soc)[..] {
            [found] => found,
            [] if !is_configured => return Ok(None),
            [] if soc.is_empty() => {
                bail!("the device does not say which SoC it has: set `soc` under {profile}")
            }
            [] => bail!(
                "no NPU set-up is known for the SoC {soc:?}: set `soc` under {profile} to a chip with the same NPU, such as SM8650, MT6989 or Tensor G5"
            ),
            _ => bail!(
                "the device names only its platform, {soc:?}, whose chips have different NPUs: set `soc` under {profile}"
            ),
        };

        let compiler = match (to_compile, &vendor.compiler) {
            (None, _) => &[][..],
            (Some(_), Some(compiler)) => compiler,
            (Some(artifact), None) => bail!(
                "the {} NPU runs only models compiled for it ahead of time, and {artifact} is not",
                vendor.name
            ),
        };
        let names = vendor
            .libraries
            .iter()
            .chain(&chip.libraries)
            .chain(compiler);
        let names: Vec<_> = names
            .map(|name| name.replace("{n}", &chip.generation.to_string()))
            .collect();
        let found =
            search(&source.folders, &names, device.platform).with_context(|| profile.clone())?;
        let missing: Vec<_> = names
            .iter()
            .filter(|name| !found.contains_key(*name))
            .map(String::as_str)
            .collect();
        ensure!(
            missing.is_empty(),
            "the {} NPU of {soc} needs {}: add the folders of the {} and of LiteRT's NPU libraries to `folders` under {profile}",
            vendor.name,
            missing.join(", "),
            vendor.sdk,
        );
        let files: Vec<_> = found.into_values().collect();
        let digests: String = files.iter().map(|file| file.sha256.as_str()).collect();
        let version = (source.sdk_version.clone())
            .unwrap_or_else(|| format!("(libraries {})", fingerprint(&digests)));
        let vendor_sdk = format!("{} {version}", vendor.sdk);
        Ok(Some(Self {
            vendor,
            generation: chip.generation,
            files,
            vendor_sdk,
            compiles_on_device: to_compile.is_some(),
        }))
    }

    /// The NeuroPilot generation, which one program must be told.
    pub fn mediatek_generation(&self) -> Option<u32> {
        (self.vendor.name == "MediaTek").then_some(self.generation)
    }

    /// Lets the loaders find the files, staged in `folder`.
    pub fn set_environment(&self, invocation: &mut Invocation, folder: &str) {
        invocation.env.retain(|(name, _)| name != "LD_LIBRARY_PATH");
        invocation
            .env
            .push(("LD_LIBRARY_PATH".into(), folder.into()));
        let own = self.vendor.env.iter();
        invocation
            .env
            .extend(own.map(|(name, value)| (name.clone(), value.replace("{dir}", folder))));
    }
}

/// A part number may carry a suffix, as in `SM8850-AC` or `MT6983Z/CZA`; a platform's name may not.
fn chips_named(soc: &str) -> Vec<(&'static Vendor, &'static Chip)> {
    let soc = soc.trim().to_ascii_lowercase();
    let is_named = |name: &String| {
        let is_part = name.ends_with(|last: char| last.is_ascii_digit());
        let suffix = soc.strip_prefix(&name.to_ascii_lowercase());
        suffix.is_some_and(|suffix| {
            suffix.is_empty()
                || (is_part && !suffix.starts_with(|next: char| next.is_ascii_digit()))
        })
    };
    let chips = TABLE
        .vendors
        .iter()
        .flat_map(|vendor| vendor.chips.iter().map(move |chip| (vendor, chip)));
    chips
        .filter(|(_, chip)| chip.names.iter().any(is_named))
        .collect()
}

/// An SDK holds each library once for every platform, so the folder's name must choose.
fn search(
    folders: &[PathBuf],
    names: &[String],
    platform: Platform,
) -> Result<BTreeMap<String, HostFile>> {
    let mut candidates: BTreeMap<String, Vec<(PathBuf, i8)>> = BTreeMap::new();
    for folder in folders {
        ensure!(folder.is_dir(), "{} is no folder", folder.display());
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

/// Below zero, the path names another processor.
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
    fn chips_are_found_by_any_of_their_names() {
        for (soc, generations) in [
            ("SM8850", &[81][..]),
            ("sm8750-ac", &[79]),
            ("SM87501", &[]),
            ("MT6983Z/CZA", &[8]),
            ("mt6993", &[9]),
            ("zuma", &[3]),
            ("zumapro", &[4]),
            ("pineapple", &[75, 73]),
            ("", &[]),
        ] {
            let found: Vec<_> = chips_named(soc)
                .iter()
                .map(|(_, chip)| chip.generation)
                .collect();
            assert_eq!(found, generations, "{soc}");
        }
    }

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
