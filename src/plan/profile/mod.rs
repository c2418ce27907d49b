//! Device profiles: how to find a device, and how to measure on it.

mod files;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::home;
use super::programs::{NpuSource, ProgramSource};
use super::spelling::explain;
use crate::record::{Accelerator, DeviceInfo};
pub use files::{FOLDER, HOST, ProfileError};

/// The skin temperature that a phone without a profile of its own must cool to.
pub const COOL_SKIN_C: f64 = 37.0;

/// How a device is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    #[default]
    Adb,
    Ssh,
    Local,
}

fn in_any_case<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Route, D::Error> {
    let name = String::deserialize(text)?.to_lowercase();
    Route::deserialize(serde::de::value::StringDeserializer::new(name))
}

/// A file in `devices/`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The file's stem, or the serial that was given in place of a name.
    #[serde(skip)]
    pub name: String,
    /// True when `name` is a serial, which must not be published.
    #[serde(skip)]
    pub is_bare_serial: bool,
    /// Set if the device is the emulator of an NPU, on this computer.
    #[serde(skip)]
    pub emulator: Option<DeviceInfo>,
    #[serde(deserialize_with = "in_any_case")]
    pub transport: Route,
    /// The product model; `*` stands for any text.
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The chip that `bench compile` and `--emulate` take for this device, which is not asked.
    pub chip: Option<String>,
    /// With the ssh transport, the device; with adb, the machine whose adb server has the phone.
    pub ssh: Option<String>,
    pub adb_server: Option<String>,
    /// What is run when the command names no accelerator.
    pub accelerators: Vec<Accelerator>,
    pub threads: Option<u32>,
    /// A CPU mask in hexadecimal.
    pub affinity: Option<String>,
    pub cool_skin_c: Option<f64>,
    pub cool_cpu_c: Option<f64>,
    pub engine: Option<String>,
    /// By the engine's name.
    pub programs: BTreeMap<String, ProgramSource>,
    pub npu: NpuSource,
    /// The folder on the device in which we make our own.
    pub work_dir: Option<String>,
    pub cache_limit_gb: f64,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: String::new(),
            is_bare_serial: false,
            emulator: None,
            transport: Route::default(),
            model: None,
            serial: None,
            chip: None,
            ssh: None,
            adb_server: None,
            accelerators: vec![Accelerator::Cpu, Accelerator::Gpu],
            threads: None,
            affinity: None,
            cool_skin_c: None,
            cool_cpu_c: None,
            engine: None,
            programs: BTreeMap::new(),
            npu: NpuSource::default(),
            work_dir: None,
            cache_limit_gb: 16.0,
        }
    }
}

impl Profile {
    pub fn of_serial(serial: &str) -> Self {
        Self {
            name: serial.to_owned(),
            is_bare_serial: true,
            serial: Some(serial.to_owned()),
            cool_skin_c: Some(COOL_SKIN_C),
            ..Self::default()
        }
    }

    pub fn is_host(&self) -> bool {
        self.transport == Route::Local
    }

    /// Whether a device of this product model is the kind that the profile describes.
    pub fn describes(&self, model: &str) -> bool {
        self.model.as_ref().is_none_or(|pattern| {
            let pattern = format!("(?i)^{}$", regex::escape(pattern).replace(r"\*", ".*"));
            regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(model))
        })
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let mut profile: Self = toml::from_str(text).map_err(|error| anyhow!(explain(&error)))?;
        profile.name = name.to_owned();
        if let Some(mask) = &mut profile.affinity {
            *mask = mask.to_lowercase().trim_start_matches("0x").to_owned();
        }
        profile.expand_home();
        profile.check_route()?;
        profile.check_values()?;
        Ok(profile)
    }

    /// `work_dir` is left alone: its `~` is the home folder on the device.
    fn expand_home(&mut self) {
        for folder in &mut self.npu.folders {
            *folder = home::expand(folder);
        }
        for source in self.programs.values_mut() {
            let references = source.path.iter_mut().chain(&mut source.libraries);
            for path in references.filter(|path| path.starts_with('~')) {
                *path = home::expand(Path::new(path)).display().to_string();
            }
        }
    }

    fn check_route(&self) -> Result<()> {
        let is_adb = self.transport == Route::Adb;
        ensure!(
            slug(&self.name) == self.name,
            "a profile's file name may hold only letters, digits, `.` and `-`; rename it"
        );
        ensure!(
            self.transport != Route::Ssh || self.ssh.is_some(),
            "the ssh transport needs `ssh = \"user@host\"`"
        );
        ensure!(
            is_adb || (self.serial.is_none() && self.adb_server.is_none()),
            "`serial` and `adb_server` need `transport = \"adb\"`"
        );
        ensure!(
            !self.is_host() || (self.ssh.is_none() && self.work_dir.is_none()),
            "`ssh` and `work_dir` do not go with `transport = \"local\"`"
        );
        ensure!(
            !is_adb || self.model.is_some() || self.serial.is_some(),
            "a phone is found by `model` or `serial`: give one, or set `transport` to \"ssh\" or \"local\""
        );
        Ok(())
    }

    fn check_values(&self) -> Result<()> {
        let can_run = |kind: &Accelerator| *kind <= Accelerator::Npu;
        ensure!(
            !self.accelerators.is_empty() && self.accelerators.iter().all(can_run),
            "`accelerators` must list some of \"cpu\", \"gpu\" and \"npu\""
        );
        ensure!(self.threads != Some(0), "`threads` must be at least 1");
        let is_mask = |mask: &String| u128::from_str_radix(mask, 16).is_ok_and(|cores| cores != 0);
        ensure!(
            self.affinity.iter().all(is_mask),
            "`affinity` must be a CPU mask in hexadecimal, such as \"f0\" for cores 4 to 7"
        );
        let mut limits = self.cool_skin_c.iter().chain(&self.cool_cpu_c);
        ensure!(
            limits.all(|degrees| (1.0..150.0).contains(degrees)),
            "`cool_skin_c` and `cool_cpu_c` must be degrees Celsius, from 1 to 150"
        );
        let is_absolute = |folder: &String| folder.starts_with('/') || folder.starts_with("~/");
        ensure!(
            self.work_dir.iter().all(is_absolute),
            "`work_dir` must be an absolute path on the device, or start with ~/"
        );
        ensure!(
            (0.0..).contains(&self.cache_limit_gb),
            "`cache_limit_gb` must not be negative"
        );
        Ok(())
    }
}

/// `text` as a name in the records: lower-case letters, digits, `.` and `-`.
pub fn slug(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    words
        .map(|word| word.trim_matches('.'))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special_in_a_model() {
        let matches = |pattern: &str, model| {
            Profile {
                model: Some(pattern.into()),
                ..Profile::default()
            }
            .describes(model)
        };
        assert!(
            matches("SM-S942*", "SM-S942Q") && matches("pixel 8a", "Pixel 8a") && matches("*", "x")
        );
        assert!(matches("Phone [2]*", "Phone [2] Pro") && matches("*8a", "Pixel 8a"));
        assert!(!matches("SM-S942*", "SM-S947B") && !matches("Pixel 8", "Pixel 8a"));
    }

    #[test]
    fn a_tilde_is_the_home_folder_of_the_machine_that_has_the_path() {
        let text = "model = 'x'\nwork_dir = '~/w'\nnpu.folders = ['~/sdk']\nprograms.p = { path = '~/p', libraries = ['~x/~'] }";
        let profile = Profile::parse("p", text).unwrap();
        let home = dirs::home_dir().unwrap();
        assert_eq!(profile.npu.folders, [home.join("sdk")]);
        let program = &profile.programs["p"];
        assert_eq!(program.path.as_deref(), home.join("p").to_str());
        assert_eq!(program.libraries, ["~x/~"]);
        assert_eq!(profile.work_dir.unwrap(), "~/w");
    }

    #[test]
    fn a_flaw_is_named() {
        for (text, expected) in [
            ("modle = 'x'", "did you mean `model`?"),
            ("model = 'x'\naffinity = '4-7'", "hexadecimal"),
            ("model = 'x'\ncache_limit_gb = nan", "cache_limit_gb"),
            ("transport = 'SSH'", "user@host"),
            ("ssh = 'pi'", "set `transport`"),
        ] {
            let flaw = Profile::parse("phone", text).unwrap_err().to_string();
            assert!(flaw.contains(expected), "{flaw}");
        }
    }
}
