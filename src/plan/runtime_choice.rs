//! Chooses the runtime from `--runtime`, `--runtime-version` and the suite.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::programs::{ONNX_RUNTIME, ProgramSource};
use super::suite::Suite;
use crate::runtime::builds;
use crate::runtime::library::{self, LocalFileError};

/// The programs and libraries that a request asks for.
#[derive(Clone, Debug, Default)]
pub struct RuntimeChoice {
    /// One name, or several with commas between them.
    pub engine: Option<String>,
    pub version: Option<String>,
    /// A wheel or a library, in place of a download.
    pub file: Option<PathBuf>,
}

/// The version of LiteRT-LM's library.
pub fn version(choice: &RuntimeChoice, suite: &Suite) -> Result<&'static str> {
    let known = |version: &Option<String>| version.as_deref().map(builds::version).transpose();
    let asked = known(&choice.version)?;
    let Some(file) = choice.file.as_ref().filter(|it| !is_onnx_runtime(it)) else {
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
pub fn own_onnx_runtime(choice: &RuntimeChoice) -> Result<Option<ProgramSource>> {
    let Some(file) = choice.file.as_ref().filter(|it| is_onnx_runtime(it)) else {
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
