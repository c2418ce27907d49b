//! What an NPU needs beside the runner: the vendor's libraries, from the folders that the user
//! names, and LiteRT's, which Google publishes for some vendors.

mod chips;
mod search;

use anyhow::{Context, Result, bail, ensure};

use super::interface::Need;
use super::published::{fetch_set, litert_folder};
use crate::device::{Identity, Platform};
use crate::files::HostFile;
use crate::files::digest::fingerprint;
use crate::plan::programs::NpuSource;
use crate::record::Accelerator;
use chips::{Chip, Vendor};
use search::search;

/// The NPU's files for one cell.
pub struct Npu {
    pub vendor: &'static Vendor,
    pub generation: u32,
    pub files: Vec<HostFile>,
    /// LiteRT's libraries that the user's folders lack, and that are to be downloaded.
    to_download: Vec<String>,
    sdk_version: Option<String>,
    pub compiles_on_device: bool,
}

impl Npu {
    /// `None` where there is nothing to set up; the launch then shows what the runtime does alone.
    /// `engine_folder` is where Google publishes the engine, if it is one of Google's programs.
    pub fn prepare(need: &Need, engine_folder: Option<String>) -> Result<Option<Self>> {
        if need.cell.conditions.accelerator != Accelerator::Npu {
            return Ok(None);
        }
        let subject = &need.cell.subject;
        let source = &need.profile.npu;
        let artifact = subject.info.artifact.as_str();
        let soc = soc(source, need.device);
        if let Some(target) = subject.model.npu_target() {
            ensure!(
                !chips::is_mismatch(target, soc),
                "{artifact} was compiled for the NPU of {target}, but this device has {soc}; use a build of the model for {soc}, or a device with {target}"
            );
        }
        let to_compile = (!subject.model.is_precompiled()).then_some(artifact);
        let mut npu = Self::find(source, need.device, to_compile)?;
        if let Some(npu) = npu.as_mut().filter(|npu| !npu.to_download.is_empty()) {
            let names = npu.to_download.join(" and ");
            let table = table_in_profile(need.device);
            npu.download(need, engine_folder).with_context(|| {
                format!("cannot download {names}; add a folder with LiteRT's NPU libraries to `folders`, or set `litert_version`, under {table}")
            })?;
        }
        Ok(npu)
    }

    /// Downloads nothing. `to_compile` names the model, if the device has to compile it.
    pub fn find(
        source: &NpuSource,
        device: &Identity,
        to_compile: Option<&str>,
    ) -> Result<Option<Self>> {
        let Some((vendor, chip)) = identify(source, device)? else {
            return Ok(None);
        };
        let maker = &vendor.name;
        let table = table_in_profile(device);
        let mut litert = vec![vendor.dispatch.clone()];
        let mut sdk = [&vendor.libraries[..], &chip.libraries].concat();
        if let Some(artifact) = to_compile {
            litert.push(vendor.plugin.clone().with_context(|| {
                format!("on a {maker} NPU, bench runs only models that were compiled for it ahead of time, and {artifact} was not")
            })?);
            sdk.extend_from_slice(&vendor.compiler);
        }
        let generation = chip.generation.to_string();
        let names = litert.iter().chain(&sdk);
        let mut names: Vec<_> = names.map(|name| name.replace("{n}", &generation)).collect();
        let found = search(&source.folders, &names, device.platform).context(table.clone())?;
        names.retain(|name| !found.contains_key(name));
        let is_published = vendor.is_published && device.platform == Platform::ANDROID_ARM64;
        let (to_download, missing): (Vec<_>, Vec<_>) =
            (names.into_iter()).partition(|name| is_published && litert.contains(name));
        let packages = if is_published {
            vendor.sdk.clone()
        } else {
            format!("{} and of LiteRT's NPU libraries", vendor.sdk)
        };
        ensure!(
            missing.is_empty(),
            "the {maker} NPU of {} needs {}: add the folders of the {packages} to `folders` under {table}",
            soc(source, device),
            missing.join(", ")
        );
        Ok(Some(Self {
            vendor,
            generation: chip.generation,
            files: found.into_values().collect(),
            to_download,
            sdk_version: source.sdk_version.clone(),
            compiles_on_device: to_compile.is_some(),
        }))
    }

    /// The libraries must come from the same release of LiteRT as the engine.
    fn download(&mut self, need: &Need, engine_folder: Option<String>) -> Result<()> {
        let runtime = need.cell.runtime_version;
        let named = need.profile.npu.litert_version.as_deref();
        let folder = (named.map(litert_folder).or(engine_folder))
            .or_else(|| chips::litert_version(runtime).map(litert_folder))
            .with_context(|| format!("it is not known which LiteRT goes with runtime {runtime}"))?;
        let plugin = self.vendor.plugin.as_deref();
        let mut set = fetch_set(
            &folder,
            &self.vendor.dispatch,
            None,
            plugin.as_slice(),
            need,
        )?;
        for name in &self.to_download {
            let file = set.remove(name);
            (self.files).push(file.with_context(|| format!("Google's {folder} has no {name}"))?);
        }
        Ok(())
    }

    /// The SDK and its version, or a digest of the libraries where the profile gives none.
    pub fn vendor_sdk(&self) -> String {
        let digests: String = self.files.iter().map(|file| file.sha256.as_str()).collect();
        let version = (self.sdk_version.clone())
            .unwrap_or_else(|| format!("(libraries {})", fingerprint(&digests)));
        format!("{} {version}", self.vendor.sdk)
    }

    /// The variables that let the loaders find the files, staged in `folder`.
    pub fn environment(&self, folder: &str) -> Vec<(String, String)> {
        let mut variables = vec![("LD_LIBRARY_PATH".to_owned(), folder.to_owned())];
        for (name, value) in &self.vendor.env {
            variables.push((name.clone(), value.replace("{dir}", folder)));
        }
        variables
    }
}

fn soc<'a>(source: &'a NpuSource, device: &'a Identity) -> &'a str {
    let soc = source.soc.as_deref().or(device.properties.soc_id());
    soc.unwrap_or_default()
}

fn table_in_profile(device: &Identity) -> String {
    format!("[npu] in devices/{}.toml", device.info.slug)
}

/// `None` if neither the profile nor the device gives a sign of an NPU that we know.
fn identify(
    source: &NpuSource,
    device: &Identity,
) -> Result<Option<(&'static Vendor, &'static Chip)>> {
    let is_configured = !source.folders.is_empty() || source.soc.is_some();
    if !is_configured && device.lacks(Accelerator::Npu).is_some() {
        return Ok(None);
    }
    let soc = soc(source, device);
    let profile = table_in_profile(device);
    match chips::named(soc)[..] {
        [found] => Ok(Some(found)),
        [] if !is_configured => Ok(None),
        [] if soc.is_empty() => {
            bail!("the device does not say which SoC it has: set `soc` under {profile}")
        }
        [] => bail!(
            "no NPU set-up is known for the SoC {soc:?}: set `soc` under {profile} to a chip with the same NPU, such as SM8650, MT6989 or Tensor G5"
        ),
        _ => bail!(
            "the device names only its platform, {soc:?}, whose chips have different NPUs: set `soc` under {profile}"
        ),
    }
}
