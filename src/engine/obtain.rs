//! Brings one of Google's programs to this computer: from the profile's path, or from Google.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::interface::Need;
use super::published;
use super::spec::Spec;
use crate::parse::Program;
use crate::plan::HostFile;
use crate::plan::programs::ProgramSource;
use crate::record::Accelerator;
use crate::runtime::remote;
use crate::transport::Fault;

pub struct Obtained {
    pub installed: Option<String>,
    pub files: Vec<HostFile>,
    pub sha256: String,
    pub version: Option<String>,
}

pub fn obtain(spec: &Spec, need: &Need) -> Result<Obtained> {
    let name = spec.program.name();
    let source = need.profile.programs.get(name).cloned().unwrap_or_default();
    let remedy = format!(
        "{}; then set `path` under [programs.{name}] in devices/{}.toml. Or use the built-in runner, which `bench runtime build` makes for a device",
        spec.otherwise, need.device.info.slug
    );
    if spec.program == Program::LitertLmCommand {
        return installed(&source, need, &remedy);
    }
    let mut files = Vec::new();
    let mut version = source.version.clone();
    let program = if let Some(path) = &source.path {
        local_copy(path, source.sha256.as_deref(), need)?
    } else {
        let platform = need.device.platform;
        let published = spec.published_for(need).ok_or_else(|| {
            Fault::Unusable(format!(
                "Google publishes no {name} for {platform}: {remedy}"
            ))
        })?;
        let libraries = [published.libraries, published.gpu_libraries].concat();
        let pinned = source.sha256.as_deref();
        let mut set =
            published::fetch_set(&published.folder, published.file, pinned, &libraries, need)
                .with_context(|| format!("cannot download {name}. Try again, or {remedy}"))?;
        let program = set
            .remove(published.file)
            .context("the download lacks the program")?;
        if need.cell.conditions.accelerator != Accelerator::Gpu {
            set.retain(|name, _| published.libraries.contains(&name.as_str()));
        }
        files.extend(set.into_values());
        version = published.version.or(version);
        program
    };
    for library in &source.libraries {
        for file in libraries_in(library, need)? {
            files.retain(|published: &HostFile| published.name != file.name);
            files.push(file);
        }
    }
    // On this computer a program is started where it lies, and a download is not executable.
    if program
        .path
        .starts_with(std::path::absolute(remote::folder())?)
        && program.path.metadata()?.mode() & 0o100 == 0
    {
        std::fs::set_permissions(&program.path, Permissions::from_mode(0o755))?;
    }
    let sha256 = program.sha256.clone();
    files.push(HostFile {
        name: name.to_owned(),
        executable: true,
        ..program
    });
    Ok(Obtained {
        installed: None,
        files,
        sha256,
        version,
    })
}

/// A path or a URL as a file. Without `sha256`, a download stays what it was the first time.
pub fn local_copy(reference: &str, sha256: Option<&str>, need: &Need) -> Result<HostFile> {
    let path = if reference.contains("://") {
        let what = remote::public(reference);
        remote::fetch(reference, sha256, need.cancel, &mut |received, expected| {
            (need.progress)(&what, received, expected)
        })?
    } else {
        PathBuf::from(reference)
    };
    let file = HostFile::of(&path)?;
    let as_pinned = sha256.is_none_or(|pinned| pinned.eq_ignore_ascii_case(&file.sha256));
    ensure!(
        as_pinned,
        "{} has the sha256 {}, not the one in the profile",
        path.display(),
        file.sha256
    );
    Ok(file)
}

pub fn libraries_in(reference: &str, need: &Need) -> Result<Vec<HostFile>> {
    if !Path::new(reference).is_dir() {
        return Ok(vec![local_copy(reference, None, need)?]);
    }
    let entries = walkdir::WalkDir::new(reference)
        .max_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let is_library = |path: &Path| {
        path.extension()
            .is_some_and(|ending| ending == "so" || ending == "dylib")
    };
    entries
        .filter(|entry| is_library(entry.path()))
        .map(|entry| HostFile::of(entry.path()))
        .collect()
}

/// The Python command lives in its own environment, and knows its version.
fn installed(source: &ProgramSource, need: &Need, remedy: &str) -> Result<Obtained> {
    ensure!(
        need.profile.is_host(),
        "litert-lm runs only on this computer; for a device, choose another --engine"
    );
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path = std::env::split_paths(&search_path).map(|folder| folder.join("litert-lm"));
    let path = (source.path.as_ref().map(PathBuf::from))
        .or_else(|| on_path.find(|path| path.is_file()))
        .ok_or_else(|| Fault::Unusable(format!("litert-lm is not on the PATH: {remedy}")))?;
    let script = local_copy(&path.to_string_lossy(), source.sha256.as_deref(), need)?;
    let output = Command::new(&script.path).arg("--version").output();
    let said = output
        .with_context(|| format!("cannot start {}", path.display()))?
        .stdout;
    let said = String::from_utf8_lossy(&said);
    Ok(Obtained {
        installed: Some(script.path.to_string_lossy().into_owned()),
        files: Vec::new(),
        sha256: script.sha256,
        version: said
            .trim()
            .split_once(", version ")
            .map(|(_, version)| version.to_owned()),
    })
}
