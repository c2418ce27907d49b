//! The ONNX Runtime library that the user names, in place of the one in Microsoft's wheel.

use anyhow::{Result, ensure};

use super::Need;
use super::obtain::{libraries_in, local_copy};
use crate::device::Os;
use crate::plan::HostFile;
use crate::plan::profile::Profile;
use crate::plan::programs::ONNX_RUNTIME;
use crate::transport::Fault;

/// A library, and the files that it loads.
pub struct Library {
    pub file: HostFile,
    pub beside: Vec<HostFile>,
    pub version: String,
}

pub fn is_named(profile: &Profile) -> bool {
    (profile.programs.get(ONNX_RUNTIME)).is_some_and(|source| source.path.is_some())
}

/// `None` where the wheel's library is to be used.
pub fn own_library(need: &Need) -> Result<Option<Library>> {
    let source = need.profile.programs.get(ONNX_RUNTIME);
    let Some((source, path)) = source.and_then(|source| Some((source, source.path.as_ref()?)))
    else {
        ensure!(
            need.device.platform.os != Os::Android,
            Fault::Unusable(format!(
                "Microsoft publishes no ONNX Runtime wheel for Android. Unzip libonnxruntime.so from the onnxruntime-android AAR, and give it to --runtime, or as `path` under [programs.{ONNX_RUNTIME}] in the device's profile"
            ))
        );
        return Ok(None);
    };
    let library = local_copy(path, source.sha256.as_deref(), need)?;
    let bytes = std::fs::read(&library.path)?;
    ensure!(
        !bytes.starts_with(b"PK") && memchr::memmem::find(&bytes, b"OrtGetApiBase").is_some(),
        "{path} is not ONNX Runtime's library; give libonnxruntime.so itself, unzipped from its AAR or wheel"
    );
    let version = source.version.clone().or_else(|| symbol_version(&bytes));
    let beside = source.libraries.iter().map(|path| libraries_in(path, need));
    let mut beside = beside.collect::<Result<Vec<_>>>()?.concat();
    beside.retain(|file| file.name != library.name);
    Ok(Some(Library {
        file: library,
        beside,
        version: version.unwrap_or_else(|| "unknown".to_owned()),
    }))
}

/// An ELF build exports its functions under its release's number: `VERS_1.22.0`.
fn symbol_version(library: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r"(?-u)\x00VERS_(\d+\.\d+\.\d+)\x00").ok()?;
    String::from_utf8(pattern.captures(library)?[1].to_vec()).ok()
}
