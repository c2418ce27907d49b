//! Chooses the runtime from `--runtime`, `--runtime-version` and the suite.

use std::path::Path;

use anyhow::{Result, ensure};

use super::options::Options;
use super::programs::{ONNX_RUNTIME, ProgramSource};
use super::suite::Suite;
use crate::runtime::builds;
use crate::runtime::library::{self, LocalFileError};

/// The version of LiteRT-LM's library.
pub fn version(options: &Options, suite: &Suite) -> Result<&'static str> {
    let known = |version: &Option<String>| version.as_deref().map(builds::version).transpose();
    let asked = known(&options.runtime_version)?;
    let Some(file) = options.runtime.as_ref().filter(|it| !is_onnx_runtime(it)) else {
        let chosen = asked.or(known(&suite.runtime_version)?);
        return Ok(chosen.unwrap_or(builds::versions()[0]));
    };
    let version = library::add(file)?.version.as_str();
    ensure!(
        asked.is_none_or(|asked| asked == version),
        "{} is runtime {version}, not the one that --runtime-version asks for",
        file.display()
    );
    Ok(version)
}

/// ONNX Runtime's interface is stable, so `--runtime` may name any build of its library.
pub fn own_onnx_runtime(options: &Options) -> Result<Option<ProgramSource>> {
    let Some(file) = options.runtime.as_ref().filter(|it| is_onnx_runtime(it)) else {
        return Ok(None);
    };
    match library::add(file) {
        Ok(_) => Ok(None),
        Err(LocalFileError::Unknown(_)) => Ok(Some(ProgramSource {
            path: Some(file.display().to_string()),
            ..ProgramSource::default()
        })),
        Err(error) => Err(error.into()),
    }
}

fn is_onnx_runtime(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    name.to_string_lossy().contains(ONNX_RUNTIME)
}
