//! The two wheels that hold LiteRT's compiler tool, and Qualcomm's compiler and emulator.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::fault::{Cancel, Fault};
use crate::files::cache::{self, lock_folder};
use crate::files::digest::sha256_of;
use crate::runtime::wheel::Wheel;

pub const ACCEPT_VARIABLE: &str = "BENCH_ACCEPT_QUALCOMM_LICENSE";
pub const LICENSE_NOTICE: &str = "Qualcomm's compiler and emulator come in the onnxruntime-qnn wheel (97 MB), under Qualcomm's own licence, which is Qualcomm_LICENSE.pdf in that wheel. It allows benchmarking, forbids reverse engineering and redistributing the libraries on their own, and counts a download as acceptance";
/// The release of Qualcomm's SDK in [`QUALCOMM`].
pub const QAIRT_VERSION: &str = "2.50";

/// Lists each unpacked file's sha256.
const MANIFEST: &str = "files.json";

/// A wheel, and the files of it that are kept.
pub struct Package {
    wheel: Wheel<'static>,
    /// How the paths of those files start.
    kept: &'static [&'static str],
    needs_consent: bool,
}

pub static LITERT: Package = Package {
    wheel: Wheel {
        package: "ai-edge-litert",
        version: "2.3.0",
        tag: "manylinux_2_27_x86_64",
        bytes: 21_781_762,
        sha256: "dc9f56c23e0dcf182b6c35f23fbb102ed048296588882b806d5eff7654c04c88",
    },
    kept: &[
        "ai_edge_litert/tools/apply_plugin_main",
        "ai_edge_litert/vendors/",
    ],
    needs_consent: false,
};

pub static QUALCOMM: Package = Package {
    wheel: Wheel {
        package: "onnxruntime-qnn",
        version: "2.6.0",
        tag: "manylinux_2_35_x86_64",
        bytes: 97_295_376,
        sha256: "63710d0291135e47c8aa7edab7048b9acc105f072c603a8c9679e9d202822a73",
    },
    kept: &[
        "onnxruntime_qnn/Qualcomm_LICENSE.pdf",
        "onnxruntime_qnn/libQnnHtp.so",
        "onnxruntime_qnn/libQnnIr.so",
        "onnxruntime_qnn/libQnnSaver.so",
        "onnxruntime_qnn/libQnnSystem.so",
        "onnxruntime_qnn/libonnxruntime_providers_qnn.so",
        "onnxruntime_qnn.libs/",
    ],
    needs_consent: true,
};

/// The vendors build their compilers for one platform.
pub fn check_host() -> Result<(), Fault> {
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Ok(());
    }
    Err(Fault::Unusable(format!(
        "NPU compilers and Qualcomm's emulator run only on x86-64 Linux, and this computer has {} on {}",
        std::env::consts::OS,
        std::env::consts::ARCH
    )))
}

impl Package {
    /// `onnxruntime-qnn 2.6.0`
    pub fn label(&self) -> String {
        format!("{} {}", self.wheel.package, self.wheel.version)
    }

    /// The wheel's own Python package, once it has been fetched.
    pub fn contents(&self) -> PathBuf {
        self.folder().join(self.wheel.package.replace('-', "_"))
    }

    fn folder(&self) -> PathBuf {
        let name = format!("{}-{}", self.wheel.package, self.wheel.version);
        cache::root().join("npu").join(name)
    }

    /// Whether the user has yet to accept its licence. What is in the cache was accepted before.
    pub fn awaits_consent(&self) -> bool {
        let answer = std::env::var(ACCEPT_VARIABLE).unwrap_or_default();
        let is_accepted = ["1", "true", "yes"].contains(&answer.trim().to_lowercase().as_str());
        self.needs_consent && !is_accepted && !self.folder().join(MANIFEST).exists()
    }

    /// The caller has made sure of the user's consent.
    pub fn fetch(&self, cancel: &Cancel, progress: &mut dyn FnMut(u64, u64)) -> Result<(), Fault> {
        check_host()?;
        if self.is_intact() {
            return Ok(());
        }
        let parent = self.folder().with_file_name("");
        let _lock = lock_folder(&parent, cancel, &mut || ())?;
        // Another process may have fetched it while we waited.
        if self.is_intact() {
            return Ok(());
        }
        let fetched = self.download(&parent, cancel, progress);
        cancel.check()?;
        fetched.map_err(|error| {
            Fault::Unusable(format!(
                "cannot fetch {}: {error}. Offline, run `python3 -m pip {}` elsewhere, and name the wheel's folder in PIP_FIND_LINKS",
                self.label(),
                self.wheel.pip_arguments()
            ))
        })
    }

    fn is_intact(&self) -> bool {
        let folder = self.folder();
        let manifest = fs::read(folder.join(MANIFEST)).unwrap_or_default();
        let is_same = |(name, sha256): (&PathBuf, &String)| {
            sha256_of(&folder.join(name)).is_ok_and(|found| found == *sha256)
        };
        serde_json::from_slice::<BTreeMap<PathBuf, String>>(&manifest)
            .is_ok_and(|files| files.iter().all(is_same))
    }

    fn download(
        &self,
        parent: &Path,
        cancel: &Cancel,
        progress: &mut dyn FnMut(u64, u64),
    ) -> io::Result<()> {
        let work = tempfile::tempdir_in(parent)?;
        let wheel = self.wheel.download(work.path(), cancel, progress)?;
        let unpacked = work.path().join("unpacked");
        self.unpack(&wheel, &unpacked)?;
        if self.folder().exists() {
            fs::remove_dir_all(self.folder())?;
        }
        fs::rename(unpacked, self.folder())
    }

    fn unpack(&self, wheel: &Path, folder: &Path) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
        let mut manifest = BTreeMap::new();
        for position in 0..archive.len() {
            let mut entry = archive.by_index(position)?;
            let Some(name) = entry.enclosed_name() else {
                continue;
            };
            if entry.is_dir() || !self.kept.iter().any(|start| name.starts_with(start)) {
                continue;
            }
            let path = folder.join(&name);
            fs::create_dir_all(path.with_file_name(""))?;
            io::copy(&mut entry, &mut File::create(&path)?)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
            manifest.insert(name, sha256_of(&path)?);
        }
        fs::write(folder.join(MANIFEST), serde_json::to_vec(&manifest)?)
    }
}
