//! The runtimes' npm packages: pinned in `web/package-lock.json`, installed by the user's own npm.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::plan::HostFile;
use crate::record::Runtime;
use crate::runtime::cache;
use crate::runtime::digest::{fingerprint, sha256_of};
use crate::transport::local::Tethered;
use crate::transport::{Cancel, Fault, TICK};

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
    let get = || {
        std::fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        intact_files(&folder, runtime).or_else(|_| {
            on_install();
            install(&folder, cancel)?;
            intact_files(&folder, runtime)
        })
    };
    let files = get();
    cancel.check()?;
    files.map_err(|error| Fault::on_host(format_args!("install {}", runtime.label()), error))
}

fn is_served(runtime: Option<Runtime>, name: &str) -> bool {
    let packages = PACKAGES.iter();
    let mut starts = packages
        .filter(|(own, ..)| runtime.is_none_or(|runtime| runtime == *own))
        .flat_map(|(.., starts)| *starts);
    starts.any(|start| name.starts_with(start))
        && [".js", ".mjs", ".wasm"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

fn intact_files(folder: &Path, runtime: Runtime) -> io::Result<Vec<HostFile>> {
    let digests: BTreeMap<String, String> =
        serde_json::from_slice(&std::fs::read(folder.join(DIGESTS))?)?;
    let own = (digests.into_iter()).filter(|(name, _)| is_served(Some(runtime), name));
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
    let output = File::create(&log)?;
    let mut npm = Command::new("npm");
    npm.args([
        "ci",
        "--omit=dev",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
    ])
    .current_dir(folder)
    .stdout(output.try_clone()?)
    .stderr(output);
    let npm = Tethered::spawn(&mut npm).map_err(|error| {
        io::Error::other(format!(
            "npm cannot be started ({error}). Install Node.js with npm (Debian: apt install npm; macOS: brew install node)"
        ))
    })?;
    let status = loop {
        cancel.check().map_err(io::Error::other)?;
        if let Some(status) = npm.wait(TICK)? {
            break status;
        }
    };
    if !status.success() {
        let said = String::from_utf8_lossy(&std::fs::read(&log)?).into_owned();
        let errors = said.lines().filter(|line| !line.starts_with("npm warn"));
        return Err(io::Error::other(format!(
            "npm says: {}. Check that npm can reach its registry; its full output is in {}",
            errors.take(3).collect::<Vec<_>>().join("; "),
            log.display()
        )));
    }
    let (modules, mut digests) = (folder.join("node_modules"), BTreeMap::new());
    for entry in walkdir::WalkDir::new(&modules) {
        let entry = entry?;
        let name = entry
            .path()
            .strip_prefix(&modules)
            .map_err(io::Error::other)?;
        if let Some(name) = name.to_str().filter(|name| is_served(None, name)) {
            digests.insert(name.to_owned(), sha256_of(entry.path())?);
        }
    }
    std::fs::write(folder.join(DIGESTS), serde_json::to_vec(&digests)?)
}
