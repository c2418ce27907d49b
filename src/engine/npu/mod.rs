//! What an NPU needs beside the runner: the vendor's libraries, from the folders that the user
//! names, and LiteRT's, which Google publishes for some vendors.

mod library;
mod versions;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::interface::Need;
use super::published::{fetch_set, litert_folder};
use crate::compile::search;
use crate::device::{Identity, Platform};
use crate::files::HostFile;
use crate::files::digest::fingerprint;
use crate::plan::chips::{self, Chip, Soc, Vendor};
use crate::plan::profile::Profile;
use crate::plan::programs::NpuSource;
use crate::plan::subject::Subject;
use crate::record::Accelerator;
use crate::runner::wire::VendorOptions;
use crate::target::{Target, intel, qualcomm};
use library::Library;

/// A needed library whose name starts otherwise is the system's.
const STAGED_FAMILIES: [&str; 5] = ["libQnn", "libLiteRt", "libopenvino", "libtbb", "libhwloc"];

/// The NPU's files for one cell.
pub struct Npu {
    pub vendor: &'static Vendor,
    pub generation: u32,
    pub files: Vec<HostFile>,
    /// LiteRT's libraries that the user's folders lack, and that are to be downloaded.
    to_download: Vec<String>,
    sdk_version: Option<String>,
    pub compiles_on_device: bool,
    pub options: Option<VendorOptions>,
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
        check_precompiled(subject, soc(source, need.device))?;
        let to_compile = (!subject.model.is_precompiled()).then_some(artifact);
        let mut npu = Self::find(source, need.device, to_compile)?;
        if let Some(npu) = npu.as_mut().filter(|npu| !npu.to_download.is_empty()) {
            let names = npu.to_download.join(" and ");
            let table = table_in_profile(need.device);
            let release = npu.download(need, engine_folder).with_context(|| {
                format!("cannot download {names}; add a folder with LiteRT's NPU libraries to `folders`, or set `litert_version`, under {table}")
            })?;
            npu.add_needed_libraries(source, need.device)?;
            npu.check_sdk(release.as_deref())?;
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
        let optional = search(&source.folders, &vendor.optional_libraries, device.platform)?;
        let mut npu = Self {
            vendor,
            generation: chip.generation,
            files: found.into_values().chain(optional.into_values()).collect(),
            to_download,
            sdk_version: source.sdk_version.clone(),
            compiles_on_device: to_compile.is_some(),
            options: vendor_options(vendor, &source.options),
        };
        npu.sdk_version = versions::qairt_version(&npu.files).or(npu.sdk_version);
        npu.check_sdk(None)?;
        npu.add_needed_libraries(source, device)?;
        Ok(Some(npu))
    }

    /// Adds what the libraries are linked with, and what those are linked with in turn.
    fn add_needed_libraries(&mut self, source: &NpuSource, device: &Identity) -> Result<()> {
        let mut position = 0;
        while let Some(file) = self.files.get(position).cloned() {
            position += 1;
            let Some(library) = Library::read(&file.path) else {
                continue;
            };
            versions::check_processor(&file, &library, device.platform)?;
            let mut names = library.needed_libraries;
            names.retain(|name| STAGED_FAMILIES.iter().any(|it| name.starts_with(it)));
            names.retain(|name| self.files.iter().all(|staged| staged.name != *name));
            if names.is_empty() {
                continue;
            }
            let found = search(&source.folders, &names, device.platform)?;
            names.retain(|name| !found.contains_key(name));
            ensure!(
                names.is_empty(),
                "{} is linked with {}: add the folder that holds it to `folders` under {}",
                file.name,
                names.join(" and "),
                table_in_profile(device)
            );
            self.files.extend(found.into_values());
        }
        Ok(())
    }

    /// `litert_version` is the release that LiteRT's libraries are downloaded from.
    fn check_sdk(&self, litert_version: Option<&str>) -> Result<()> {
        match &self.sdk_version {
            Some(version) if self.vendor.sdk == "QAIRT" => {
                versions::check_qairt(&self.files, version, litert_version)
            }
            _ => Ok(()),
        }
    }

    /// Checks that the built-in runner's runtime can load the libraries, those still to be
    /// downloaded included. `runtime` is its library, if that is on this computer.
    pub fn check_for_runner(
        &self,
        source: &NpuSource,
        runtime_version: &str,
        runtime: Option<&Path>,
    ) -> Result<()> {
        if !self.to_download.is_empty() {
            let named = source.litert_version.as_deref();
            self.check_sdk(named.or(chips::litert_version(runtime_version)))?;
        }
        versions::check_interface(self.vendor, &self.files, runtime_version, runtime)
    }

    /// The libraries must come from the same release of LiteRT as the engine. Gives that release,
    /// unless it is the engine's own.
    fn download(&mut self, need: &Need, engine_folder: Option<String>) -> Result<Option<String>> {
        let runtime = need.cell.runtime_version;
        let mut release = need.profile.npu.litert_version.as_deref();
        if engine_folder.is_none() {
            release = release.or(chips::litert_version(runtime));
        }
        let folder = (release.map(litert_folder).or(engine_folder))
            .with_context(|| format!("it is not known which LiteRT goes with runtime {runtime}"))?;
        let plugin = self.vendor.plugin.as_deref();
        let mut set = fetch_set(
            &folder,
            &self.vendor.dispatch,
            None,
            plugin.as_slice(),
            need,
        )?;
        for name in std::mem::take(&mut self.to_download) {
            let file = set.remove(&name);
            (self.files).push(file.with_context(|| format!("Google's {folder} has no {name}"))?);
        }
        Ok(release.map(str::to_owned))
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

/// What the profile's NPU takes. The rules are exact, so Qualcomm's are also worth trying on an NPU
/// that has no target of its own.
pub fn npu_target(profile: &Profile) -> &'static Target {
    let chip = profile.npu.soc.as_ref().or(profile.chip.as_ref());
    match chip.and_then(|chip| Soc::named(chip)) {
        Some(soc) if soc.vendor.name == "Intel" => &intel::INTEL,
        _ => &qualcomm::QUALCOMM,
    }
}

/// Refuses a model that was compiled for another NPU than that of `soc`.
pub fn check_precompiled(subject: &Subject, soc: &str) -> Result<()> {
    let artifact = &subject.info.artifact;
    if let Some(target) = subject.model.npu_target() {
        ensure!(
            !chips::is_mismatch(target, soc),
            "{artifact} was compiled for the NPU of {target}, but this device has {soc}; use a build of the model for {soc}, or a device with {target}"
        );
    }
    Ok(())
}

/// LiteRT's reader of TOML knows no tables, so each key is written out in full on its own line.
fn vendor_options(vendor: &Vendor, options: &toml::Table) -> Option<VendorOptions> {
    fn lines_of(table: &toml::Table, start: &str) -> String {
        let line = |(key, value): (&String, &toml::Value)| match value {
            toml::Value::Table(inner) => lines_of(inner, &format!("{start}{key}.")),
            _ => format!("{start}{key} = {value}\n"),
        };
        table.iter().map(line).collect()
    }
    (!options.is_empty()).then(|| VendorOptions {
        identifier: vendor.options_name.clone(),
        lines: lines_of(options, ""),
    })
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
