//! The runtimes' npm packages: pinned in `web/package-lock.json`, installed by the user's own npm.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::files::cache;
use crate::files::digest::{fingerprint, sha256_of};
use crate::record::Runtime;
use crate::runtime::tool::{self, ToolEnd};

const MANIFEST: &str = include_str!("../../../web/package.json");
const LOCK: &str = include_str!("../../../web/package-lock.json");
/// Written when an installation is complete. It gives the sha256 of every file that may be served.
const DIGESTS: &str = "digests.json";

/// Each runtime's package, and how the paths of the files that the page may load begin.
const PACKAGES: [(Runtime, &str, &[&str]); 3] = [
    (Runtime::LitertJs, "@litertjs/core", &["@litertjs/"]),
    (
        Runtime::LitertLmJs,
        "@litert-lm/core",
        &["@litert-lm/core/", "@litertjs/wasm-utils/"],
    ),
    (
        Runtime::OnnxruntimeWeb,
        "onnxruntime-web",
        &[
            "onnxruntime-web/dist/ort.wasm.min.mjs",
            "onnxruntime-web/dist/ort.webgpu.min.mjs",
            "onnxruntime-web/dist/ort-wasm-simd-threaded.mjs",
            "onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
            "onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.",
        ],
    ),
];

/// The pinned version of a web runtime.
pub fn version(runtime: Runtime) -> String {
    let manifest: serde_json::Value = serde_json::from_str(MANIFEST).unwrap_or_default();
    let package = PACKAGES.iter().find(|(own, ..)| *own == runtime);
    let version = package.and_then(|(_, name, _)| manifest["dependencies"][name].as_str());
    version.unwrap_or_default().to_owned()
}

/// A runtime's files, each named by its path in `node_modules`. Installs the packages if they are
/// absent or damaged, and calls `on_install` first.
pub fn files(
    runtime: Runtime,
    cancel: &Cancel,
    on_install: &dyn Fn(),
) -> Result<Vec<HostFile>, Fault> {
    let folder = cache::root().join("npm").join(fingerprint(LOCK));
    let _lock = cache::lock_folder(&folder, cancel, &mut || ())?;
    let files = intact_files(&folder, runtime).or_else(|_| {
        on_install();
        install(&folder, cancel)?;
        write_digests(&folder)?;
        intact_files(&folder, runtime)
    });
    cancel.check()?;
    files.map_err(|error| Fault::on_host(format_args!("install {}", runtime.label()), error))
}

fn is_served(runtime: Runtime, name: &str) -> bool {
    let is_code =
        (name.rsplit_once('.')).is_some_and(|(_, end)| matches!(end, "js" | "mjs" | "wasm"));
    let own = PACKAGES.iter().filter(|(own, ..)| *own == runtime);
    is_code && (own.flat_map(|(.., starts)| *starts)).any(|start| name.starts_with(start))
}

fn intact_files(folder: &Path, runtime: Runtime) -> io::Result<Vec<HostFile>> {
    let digests: BTreeMap<String, String> =
        serde_json::from_slice(&std::fs::read(folder.join(DIGESTS))?)?;
    let own = (digests.into_iter()).filter(|(name, _)| is_served(runtime, name));
    own.map(|(name, sha256)| {
        let path = folder.join("node_modules").join(&name);
        match HostFile::of(&path) {
            Ok(file) if file.sha256 == sha256 => Ok(HostFile { name, ..file }),
            _ => Err(io::Error::other(format!("{} has changed", path.display()))),
        }
    })
    .collect()
}

/// `npm ci` refuses a package whose hash is not the lock file's.
fn install(folder: &Path, cancel: &Cancel) -> io::Result<()> {
    let _ = std::fs::remove_file(folder.join(DIGESTS));
    std::fs::write(folder.join("package.json"), MANIFEST)?;
    std::fs::write(folder.join("package-lock.json"), LOCK)?;
    let log = folder.join("npm.log");
    let mut npm = Command::new("npm");
    npm.args(["ci", "--omit=dev", "--ignore-scripts"]);
    npm.args(["--no-audit", "--no-fund"]).current_dir(folder);
    let reason = match tool::run(&mut npm, &log, cancel, &mut |_| ())? {
        ToolEnd::Succeeded => return Ok(()),
        ToolEnd::NotStarted(error) => format!(
            "npm cannot be started ({error}). Install Node.js with npm (Debian: apt install npm; macOS: brew install node)"
        ),
        ToolEnd::Failed(mut lines) => {
            lines.retain(|line| !line.starts_with("npm warn"));
            lines.truncate(3);
            format!(
                "npm says: {}. Check that npm can reach its registry; its full output is in {}",
                lines.join("; "),
                log.display()
            )
        }
    };
    Err(io::Error::other(reason))
}

fn write_digests(folder: &Path) -> io::Result<()> {
    let modules = folder.join("node_modules");
    let mut digests = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&modules) {
        let path = entry?.into_path();
        if let Some(name) = path.strip_prefix(&modules).ok().and_then(Path::to_str)
            && (PACKAGES.iter()).any(|(runtime, ..)| is_served(*runtime, name))
        {
            digests.insert(name.to_owned(), sha256_of(&path)?);
        }
    }
    std::fs::write(folder.join(DIGESTS), serde_json::to_vec(&digests)?)
}
