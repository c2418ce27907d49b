//! Whether the runtime, LiteRT's vendor libraries and the vendor's SDK can work together.
//!
//! When they cannot, the runtime runs the model on the CPU and says little, so this is asked first.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::library::Library;
use crate::compile::QAIRT_VERSION;
use crate::device::Platform;
use crate::files::HostFile;
use crate::model::file::Mapped;
use crate::plan::chips::{self, Vendor};

/// What the built-in runner's runtimes look up. LiteRT 2.4 replaced both.
const DISPATCH_ENTRY: &str = "LiteRtDispatchGetApi";
const PLUGIN_ENTRY: &str = "LiteRtGetCompilerPluginVersion";
const ENTRY_SINCE_2_4: &str = "QueryInterface";

/// The release whose Qualcomm libraries refuse an SDK older than [`QAIRT_VERSION`].
const STRICT_LITERT: &str = "2.3.0";
/// No earlier plugin links it.
const MARK_OF_STRICT_LITERT: &str = "libQnnLpai.so";

pub fn check_processor(file: &HostFile, library: &Library, platform: Platform) -> Result<()> {
    ensure!(
        library.arch.is_none_or(|arch| arch == platform.arch),
        "{} was built for another processor than the device's, which is {platform}",
        file.path.display()
    );
    Ok(())
}

/// Checks LiteRT's dispatch library and plugin among `files` against the built-in runner's runtime.
/// `runtime` is its library, if that is on this computer.
pub fn check_interface(
    vendor: &Vendor,
    files: &[HostFile],
    runtime_version: &str,
    runtime: Option<&Path>,
) -> Result<()> {
    let fitting = match chips::litert_version(runtime_version) {
        Some(version) => format!("Runtime {runtime_version} needs that of LiteRT {version}"),
        None => format!("Runtime {runtime_version} needs that of a LiteRT before 2.4"),
    };
    for file in files {
        let entry = if file.name == vendor.dispatch {
            DISPATCH_ENTRY
        } else if Some(&file.name) == vendor.plugin.as_ref() {
            PLUGIN_ENTRY
        } else {
            continue;
        };
        let Some(library) = Library::read(&file.path) else {
            continue;
        };
        let path = file.path.display();
        if !library.exported.contains(entry) {
            let is_newer = library
                .exported
                .iter()
                .any(|it| it.ends_with(ENTRY_SINCE_2_4));
            let age = if is_newer {
                ", as it is from LiteRT 2.4 or later"
            } else {
                ""
            };
            bail!("{path} does not export {entry}{age}. {fitting}");
        }
        if let Some(symbol) = unresolved(&library, files, runtime) {
            bail!("{path} needs {symbol}, which the runtime does not export. {fitting}");
        }
    }
    Ok(())
}

/// One of LiteRT's functions that the library calls, and that nothing beside it has.
fn unresolved(library: &Library, files: &[HostFile], runtime: Option<&Path>) -> Option<String> {
    let mut needed = Vec::from_iter(&library.needed_symbols);
    needed.retain(|symbol| symbol.starts_with("LiteRt") || symbol.starts_with("Lrt"));
    let others = files.iter().map(|file| file.path.as_path());
    for path in [runtime?].into_iter().chain(others) {
        if !needed.is_empty()
            && let Some(other) = Library::read(path)
        {
            needed.retain(|symbol| !other.exported.contains(*symbol));
        }
    }
    needed.first().map(|symbol| symbol.to_string())
}

/// The release of QAIRT, as its libraries give it in a log: `2.50` of `v2.50.40.260831140417`.
pub fn qairt_version(files: &[HostFile]) -> Option<String> {
    let backend = files.iter().find(|file| file.name == "libQnnHtp.so")?;
    let bytes = Mapped::open(&backend.path).ok()?;
    let build_id = regex::bytes::Regex::new(r"(?-u)v(\d\.\d+)\.\d+\.\d{12}").ok()?;
    String::from_utf8(build_id.captures(&bytes)?[1].to_vec()).ok()
}

/// `litert_version` is the release that LiteRT's libraries were downloaded from, if they were.
pub fn check_qairt(files: &[HostFile], found: &str, litert_version: Option<&str>) -> Result<()> {
    let is_strict = |file: &HostFile| {
        let is_plugin = file.name.starts_with("libLiteRtCompilerPlugin");
        is_plugin
            && Library::read(&file.path).is_some_and(|plugin| {
                let mut needed = plugin.needed_libraries.iter();
                plugin.exported.contains(PLUGIN_ENTRY)
                    && needed.any(|it| it == MARK_OF_STRICT_LITERT)
            })
    };
    let is_older = matches!((release(found), release(QAIRT_VERSION)), (Some(a), Some(b)) if a < b);
    if is_older && (litert_version == Some(STRICT_LITERT) || files.iter().any(is_strict)) {
        bail!(
            "LiteRT {STRICT_LITERT}'s Qualcomm libraries need QAIRT {QAIRT_VERSION}, but the folders hold QAIRT {found}. Use QAIRT {QAIRT_VERSION}, or LiteRT 2.2.0's libraries, which also take QAIRT 2.48"
        );
    }
    Ok(())
}

/// (major, minor)
fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim().trim_start_matches('v').split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_sdk_that_is_known_to_be_too_old_is_refused() {
        for (qairt, litert, is_refused) in [
            ("2.47.0", Some("2.3.0"), true),
            ("2.9", Some("2.3.0"), true),
            ("2.50", Some("2.3.0"), false),
            ("2.48", Some("2.2.0"), false),
            ("2.47", None, false),
            ("mine", Some("2.3.0"), false),
        ] {
            let checked = check_qairt(&[], qairt, litert);
            assert_eq!(checked.is_err(), is_refused, "{qairt} with {litert:?}");
        }
    }
}
