//! One run of LiteRT's `apply_plugin_main`, around a vendor's compiler.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::left_on_cpu;
use super::packages::{LITERT, QAIRT_VERSION, QUALCOMM};
use super::search::search;
use crate::device::{Arch, Os, Platform};
use crate::fault::{Cancel, Fault, TICK};
use crate::plan::NpuChoice;
use crate::transport::local::Tethered;

/// What the tool says before it fails, if the plugin has selected no node.
const TOOK_NOTHING: &str = "Compile: Skipped for non partitioned model";

const THIS_COMPUTER: Platform = Platform {
    os: Os::Linux,
    arch: Arch::X86_64,
};

pub enum Outcome {
    Compiled,
    /// The NPU takes no node, so there is no compiled model.
    TookNothing,
    /// A sentence that says how.
    Failed(String),
}

/// A compiler that is set up for one chip.
#[derive(Clone, Serialize, Deserialize)]
pub struct Compiler {
    program: PathBuf,
    flags: Vec<String>,
    /// Holds the vendor's libraries.
    sdk_folder: PathBuf,
    /// For people: `QAIRT 2.50`.
    pub sdk: String,
}

impl Compiler {
    /// Uses the SDK in the choice's folders. Only for Qualcomm is there one to download instead.
    pub fn of(choice: &NpuChoice) -> Result<Self> {
        let soc = choice.soc;
        let vendor = soc.vendor;
        let plugin = &vendor.ahead_of_time;
        let library = &plugin.sdk_library;
        let names = std::slice::from_ref(library);
        let own = search(&choice.source.folders, names, THIS_COMPUTER)?.remove(library);
        let is_qualcomm = plugin.manufacturer == "Qualcomm";
        let (sdk_folder, version) = match own {
            Some(file) => (
                file.path.with_file_name(""),
                choice.source.sdk_version.as_deref(),
            ),
            None if is_qualcomm => (QUALCOMM.contents(), Some(QAIRT_VERSION)),
            None => bail!(
                "compiling for {soc} needs the {} for x86-64 Linux, which only its vendor hands out. Give the folder that holds {library} to --sdk, or add it to `folders` under [npu] in the profile",
                vendor.sdk
            ),
        };
        let plugins = format!("vendors/{}/compiler", plugin.plugin_folder);
        let mut flags = vec![
            "--cmd=apply".to_owned(),
            "--err=--".to_owned(),
            format!("--soc_manufacturer={}", plugin.manufacturer),
            format!("--soc_model={}", soc.name.replace(' ', "_")),
            format!("--libs={}", LITERT.contents().join(plugins).display()),
        ];
        if is_qualcomm {
            flags.push("--qualcomm_log_level=error".to_owned());
        }
        flags.extend_from_slice(&choice.source.compiler_flags);
        Ok(Self {
            program: LITERT.contents().join("tools/apply_plugin_main"),
            flags,
            sdk_folder,
            sdk: format!("{} {}", vendor.sdk, version.unwrap_or_default())
                .trim_end()
                .to_owned(),
        })
    }

    pub fn uses_qualcomm_wheel(&self) -> bool {
        self.sdk_folder == QUALCOMM.contents()
    }

    /// Compiles `source` into `out`, whose folder also takes the compiler's own files. Its log is
    /// added to `log`.
    pub fn run(
        &self,
        source: &Path,
        out: &Path,
        log: &mut dyn Write,
        deadline: Duration,
        cancel: &Cancel,
    ) -> Result<Outcome, Fault> {
        let on_host = |error| Fault::on_host("run the NPU's compiler", error);
        let work = tempfile::tempdir_in(out.with_file_name("")).map_err(on_host)?;
        // Standard output is written in blocks, which would cut the other stream's lines in two.
        let stderr = work.path().join("stderr");
        let stdout = work.path().join("stdout");
        let mut command = self.command(source, out, work.path()).map_err(on_host)?;
        command.stderr(File::create(&stderr).map_err(on_host)?);
        command.stdout(File::create(&stdout).map_err(on_host)?);
        let status = wait(
            Tethered::spawn(&mut command).map_err(on_host)?,
            deadline,
            cancel,
        )?;
        let said = fs::read(stderr).map_err(on_host)?;
        for stream in [&said, &fs::read(stdout).map_err(on_host)?] {
            let written = log.write_all(stream).and_then(|()| writeln!(log));
            written.map_err(on_host)?;
        }
        let took_nothing = memchr::memmem::find(&said, TOOK_NOTHING.as_bytes()).is_some();
        let ending = match status.map(|status| (status, status.signal())) {
            None => Err(format!("was still running after {} s", deadline.as_secs())),
            Some((_, Some(signal))) => Err(format!("crashed with signal {signal}")),
            Some((status, None)) => {
                if took_nothing {
                    left_on_cpu::write_lines(source, source, log).map(|()| Outcome::TookNothing)
                } else if status.success() {
                    left_on_cpu::write_lines(source, out, log).map(|()| Outcome::Compiled)
                } else {
                    Err(format!("ended with {status}"))
                }
            }
        };
        Ok(ending.unwrap_or_else(|how| Outcome::Failed(format!("the NPU's compiler {how}"))))
    }

    fn command(&self, source: &Path, out: &Path, work: &Path) -> io::Result<Command> {
        // LiteRT's x86-64 plugin links this library and calls nothing in it. The wheel lacks it.
        let unused = self.sdk_folder.join("libQnnSystem.so");
        std::os::unix::fs::symlink(unused, work.join("libQnnLpai.so"))?;
        let mut folders = vec![self.sdk_folder.clone(), std::path::absolute(work)?];
        if let Some(inherited) = std::env::var_os("LD_LIBRARY_PATH") {
            folders.extend(std::env::split_paths(&inherited));
        }
        let search_path = std::env::join_paths(folders).map_err(io::Error::other)?;
        // The tool splits its output's path at commas, so it gets a short one from its own folder.
        let out_name = Path::new("..").join(out.file_name().unwrap_or_default());
        let mut command = Command::new(&self.program);
        command.args(&self.flags);
        command.arg("--model").arg(std::path::absolute(source)?);
        command.arg("--o").arg(out_name);
        command.env("LD_LIBRARY_PATH", search_path);
        command.current_dir(work);
        Ok(command)
    }
}

/// `None` at the deadline. The child is ended when it is dropped.
fn wait(child: Tethered, deadline: Duration, cancel: &Cancel) -> Result<Option<ExitStatus>, Fault> {
    let began = Instant::now();
    loop {
        let ended = child.wait(TICK);
        let ended = ended.map_err(|error| Fault::on_host("wait for the NPU's compiler", error))?;
        cancel.check()?;
        if ended.is_some() || began.elapsed() >= deadline {
            return Ok(ended);
        }
    }
}
