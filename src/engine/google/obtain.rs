//! Brings one of Google's programs to this computer: from the profile's path, or from Google.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::spec::{Origin, Spec};
use crate::engine::binary::{Binary, libraries_of, local_copy};
use crate::engine::interface::Need;
use crate::engine::published::fetch_set;
use crate::fault::Fault;
use crate::plan::programs::ProgramSource;
use crate::record::Accelerator;
use crate::runtime::remote;

pub fn obtain(spec: &Spec, need: &Need) -> Result<Binary> {
    let name = spec.name();
    let source = need.profile.programs.get(name).cloned().unwrap_or_default();
    let mut program = match (&spec.origin, &source.path) {
        (Origin::Installed, _) => return installed(spec, &source, need),
        (_, None) => download(spec, source.sha256.as_deref(), need)?,
        (_, Some(path)) => Binary {
            file: local_copy(path, source.sha256.as_deref(), need)?,
            libraries: Vec::new(),
            version: source.version.clone(),
        },
    };
    program.libraries.extend(libraries_of(&source, need)?);
    // This computer starts a program where it is, and a download is not executable yet.
    let path = &program.file.path;
    let is_download = path.starts_with(std::path::absolute(remote::folder())?);
    if is_download && path.metadata()?.mode() & 0o100 == 0 {
        std::fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    program.file.name = name.to_owned();
    program.file.executable = true;
    Ok(program)
}

fn download(spec: &Spec, sha256: Option<&str>, need: &Need) -> Result<Binary> {
    let name = spec.name();
    let platform = need.device.platform;
    let remedy = remedy(spec, need);
    let unpublished = format!("Google publishes no {name} for {platform}: {remedy}");
    let build = (spec.published_for(need)).ok_or(Fault::Unusable(unpublished))?;
    let libraries = [build.libraries, build.gpu_libraries].concat();
    let mut set = fetch_set(&build.folder, build.file, sha256, &libraries, need)
        .with_context(|| format!("cannot download {name}. Try again, or {remedy}"))?;
    let file = (set.remove(build.file)).context("the download lacks the program")?;
    if need.cell.conditions.accelerator != Accelerator::Gpu {
        set.retain(|name, _| build.libraries.contains(&name.as_str()));
    }
    Ok(Binary {
        file,
        libraries: set.into_values().collect(),
        version: build.version,
    })
}

/// A Python command lives in its own environment, and knows its version.
fn installed(spec: &Spec, source: &ProgramSource, need: &Need) -> Result<Binary> {
    let name = spec.name();
    let remedy = remedy(spec, need);
    ensure!(
        need.profile.is_host(),
        "{name} runs only on this computer; for a device, choose another --engine"
    );
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path = std::env::split_paths(&search_path).map(|folder| folder.join(name));
    let path = (source.path.as_ref().map(PathBuf::from))
        .or_else(|| on_path.find(|path| path.is_file()))
        .ok_or_else(|| Fault::Unusable(format!("{name} is not on the PATH: {remedy}")))?;
    let file = local_copy(&path.to_string_lossy(), source.sha256.as_deref(), need)?;
    let output = Command::new(&file.path).arg("--version").output();
    let output = output.with_context(|| format!("cannot start {}", path.display()))?;
    let said = String::from_utf8_lossy(&output.stdout);
    let version = said.trim().split_once(", version ");
    Ok(Binary {
        file,
        libraries: Vec::new(),
        version: version.map(|(_, version)| version.to_owned()),
    })
}

fn remedy(spec: &Spec, need: &Need) -> String {
    let how_to_get = spec.how_to_get;
    let name = spec.name();
    let device = &need.device.info.slug;
    format!(
        "{how_to_get}; then set `path` under [programs.{name}] in devices/{device}.toml. Or use the built-in runner, which `bench runtime build` makes for a device"
    )
}
