//! The ONNX Runtime library that the user names, in place of the one in Microsoft's wheel.

use anyhow::{Result, ensure};

use super::binary::{Binary, libraries_of, local_copy};
use super::interface::Need;
use crate::device::Os;
use crate::fault::Fault;
use crate::plan::profile::Profile;
use crate::plan::programs::{ONNX_RUNTIME, ProgramSource};

/// The library's path and its table, if the profile names one.
pub fn in_profile(profile: &Profile) -> Option<(&str, &ProgramSource)> {
    let source = profile.programs.get(ONNX_RUNTIME)?;
    Some((source.path.as_deref()?, source))
}

/// `None` where the wheel's library is to be used.
pub fn own_library(need: &Need) -> Result<Option<Binary>> {
    let Some((path, source)) = in_profile(need.profile) else {
        ensure!(
            need.device.platform.os != Os::Android,
            Fault::Unusable(format!(
                "Microsoft publishes no ONNX Runtime wheel for Android. Unzip libonnxruntime.so from the onnxruntime-android AAR, and give it to --runtime, or as `path` under [programs.{ONNX_RUNTIME}] in the device's profile"
            ))
        );
        return Ok(None);
    };
    let file = local_copy(path, source.sha256.as_deref(), need)?;
    let bytes = std::fs::read(&file.path)?;
    ensure!(
        !bytes.starts_with(b"PK") && memchr::memmem::find(&bytes, b"OrtGetApiBase").is_some(),
        "{path} is not ONNX Runtime's library; give libonnxruntime.so itself, unzipped from its AAR or wheel"
    );
    Ok(Some(Binary {
        file,
        libraries: libraries_of(source, need)?,
        version: source.version.clone().or_else(|| symbol_version(&bytes)),
    }))
}

/// An ELF build exports its functions under its release's number: `VERS_1.22.0`.
fn symbol_version(library: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r"(?-u)\x00VERS_(\d+\.\d+\.\d+)\x00").ok()?;
    String::from_utf8(pattern.captures(library)?[1].to_vec()).ok()
}
