//! Runs a test beside mock phones: a real adb server and real daemons, in namespaces of their own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use super::{Folder, Ran, project, say, skip};

const INSIDE: &str = "BENCH_TEST_INSIDE_RIG";

/// The software GPU's folder, installed on first use.
fn software_gpu_folder() -> Option<&'static str> {
    static FOLDER: OnceLock<Ran> = OnceLock::new();
    let ran = FOLDER.get_or_init(|| Ran::of(&mut Command::new(project("tests/rig/software-gpu"))));
    if ran.status != Some(0) {
        skip(&format!("no software GPU: {}", ran.stderr.trim()));
    }
    (ran.status == Some(0)).then(|| ran.stdout.trim())
}

/// The value of `VK_ICD_FILENAMES` that gives the host a software GPU. `None`: the test was skipped.
pub fn software_gpu() -> Option<PathBuf> {
    Some(Path::new(software_gpu_folder()?).join("share/vulkan/icd.d/lvp_icd.x86_64.json"))
}

/// A processor for which a rig phone can be given Android's own libc.
#[derive(Clone, Copy, PartialEq)]
pub enum Android {
    X86_64,
    /// Emulated, and without a GPU.
    Arm64,
}

impl Android {
    /// The variable that names its system folder, the rig's name for it, and bench's.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::X86_64 => ["BENCH_TEST_ANDROID_X86_64", "x86_64", "android-x86_64"],
            Self::Arm64 => ["BENCH_TEST_ANDROID_ARM64", "aarch64", "android-arm64"],
        }
    }

    /// Google's library, fetched if need be.
    pub fn runtime(self) -> PathBuf {
        let ran = Folder::new().bench(&["runtime", "fetch", "--target", self.names()[2]]);
        ran.exits(0).stdout.trim().into()
    }

    /// Gives the rig Android's libc and a Rust that can build for it. False: the test was skipped.
    /// No package registry has an Android system, so its absence is no failure even in CI.
    fn set_up(self, rig: &mut Command) -> bool {
        let [variable, arch, target] = self.names();
        let Some(system) = std::env::var(variable).ok().filter(|name| !name.is_empty()) else {
            say(&format!(
                "skipped: {variable} names no Android system folder"
            ));
            return false;
        };
        let rust = rig_script("toolchain", &[arch]);
        let path = format!("{rust}:{}", std::env::var("PATH").unwrap());
        let runtime = self.runtime().display().to_string();
        rig.env(
            "PHONE_RIG_ANDROID",
            rig_script("make-system", &[arch, &system, &runtime]),
        );
        // The rig has no network, so cargo must have what a build needs beforehand.
        static BUILT: [OnceLock<()>; 2] = [const { OnceLock::new() }; 2];
        BUILT[self as usize].get_or_init(|| {
            let folder = Folder::new();
            let mut build = folder.command();
            build.env("PATH", &path).env_remove("ANDROID_NDK_HOME");
            Ran::of(build.args(["runtime", "build", "--target", target])).exits(0);
        });
        rig.env("PATH", path).env("CARGO_NET_OFFLINE", "true");
        true
    }
}

/// The folder that one of the scripts in `tests/rig/android` prints.
fn rig_script(name: &str, args: &[&str]) -> String {
    let ran = Ran::of(Command::new(project("tests/rig/android").join(name)).args(args));
    ran.exits(0).stdout.trim().to_owned()
}

/// The rig that a test asks for: `Rig::of(2).with_gpu().run(|phones| …)`.
pub struct Rig {
    phones: usize,
    gpu: bool,
    android: Option<Android>,
    opencl: bool,
    host_cksum: bool,
    small_disk: &'static str,
}

impl Rig {
    pub fn of(phones: usize) -> Self {
        Self {
            phones,
            gpu: false,
            android: None,
            opencl: false,
            host_cksum: false,
            small_disk: "4m",
        }
    }

    pub fn with_gpu(self) -> Self {
        Self { gpu: true, ..self }
    }

    /// With Android's libc, its runtime and its runner. Otherwise a phone has glibc.
    pub fn android(self, android: Android) -> Self {
        Self {
            android: Some(android),
            ..self
        }
    }

    /// A software OpenCL GPU, for [`Android::X86_64`].
    pub fn with_opencl(self) -> Self {
        Self {
            opencl: true,
            ..self
        }
    }

    /// The size of each phone's `/data/local/small`.
    pub fn with_small_disk(self, small_disk: &'static str) -> Self {
        Self { small_disk, ..self }
    }

    /// With the default runtime in the cache. toybox would take a second to verify each copy of it,
    /// so only the tests without it use toybox's `cksum`.
    pub fn with_runtime(mut self) -> Self {
        self.host_cksum = true;
        self.after(|| drop(Folder::new().bench(&["runtime", "fetch"]).exits(0)))
    }

    /// The rig has no network, so downloads go here. Called only outside it.
    pub fn after(self, fetch: impl FnOnce()) -> Self {
        if std::env::var_os(INSIDE).is_none() {
            fetch();
        }
        self
    }

    /// Starts the calling test again inside the rig, and there runs `body`.
    pub fn run(self, body: impl FnOnce(&[Phone])) {
        if std::env::var_os(INSIDE).is_some() {
            return body(&(1..=self.phones).map(Phone).collect::<Vec<_>>());
        }
        let mut rig = Command::new(project("tests/rig/phone-rig"));
        rig.env(INSIDE, "1");
        for setting in ["PHONE_RIG_GPU", "PHONE_RIG_ANDROID", "PHONE_RIG_OPENCL"] {
            rig.env_remove(setting);
        }
        if self
            .android
            .is_some_and(|android| !android.set_up(&mut rig))
        {
            return;
        }
        if self.opencl {
            rig.env("PHONE_RIG_OPENCL", rig_script("software-opencl", &[]));
        }
        rig.env("PHONE_RIG_SMALL_DISK", self.small_disk);
        if self.host_cksum {
            rig.env("PHONE_RIG_HOST_CKSUM", "1");
        }
        if self.gpu {
            let Some(folder) = software_gpu_folder() else {
                return;
            };
            rig.env("PHONE_RIG_GPU", folder);
        }
        let test = std::thread::current().name().unwrap().to_owned();
        rig.args(["-n", &self.phones.to_string(), "--"])
            .arg(std::env::current_exe().unwrap());
        let ran = Ran::of(rig.args(["--exact", &test, "--nocapture"]));
        if !ran.stdout.contains("running ") {
            return skip(&format!("no phone rig: {}", ran.stderr.trim()));
        }
        ran.exits(0).says("1 passed");
    }
}

/// One of the rig's phones, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Phone(usize);

impl Phone {
    pub fn serial(self) -> String {
        format!("127.0.0.1:{}", 6000 + self.0)
    }

    fn path(self, path: &str) -> PathBuf {
        Path::new(&std::env::var_os("RIG").unwrap())
            .join(self.0.to_string())
            .join(path)
    }

    /// A path in its `/data/local/tmp`, as the test sees it.
    pub fn data(self, path: &str) -> PathBuf {
        self.path("data").join(path)
    }

    /// `props`, `thermal`, `battery`, `logcat` or a file under `cpufreq/`, to edit at will.
    pub fn state(self, file: &str) -> PathBuf {
        self.path("state").join(file)
    }

    pub fn set_prop(self, key: &str, value: &str) {
        let old = std::fs::read_to_string(self.state("props")).unwrap();
        let others = old
            .split_inclusive('\n')
            .filter(|line| !line.starts_with(&format!("{key}=")));
        std::fs::write(
            self.state("props"),
            format!("{}{key}={value}\n", others.collect::<String>()),
        )
        .unwrap();
    }

    /// `freeze`, `thaw`, `kill` or `start` its daemon.
    pub fn control(self, verb: &str) {
        Ran::of(Command::new("phone-ctl").args([&self.0.to_string(), verb])).exits(0);
    }

    pub fn shell(self, script: &str) -> Ran {
        Ran::of(Command::new("adb").args(["-s", &self.serial(), "shell", script]))
    }
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("waited in vain until {what}");
}
