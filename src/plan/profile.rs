//! Device profiles: how to find a device, and how to measure on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::home;
use super::programs::{NpuSource, ProgramSource};
use super::spelling::{explain, nearest};
use crate::record::Accelerator;

/// Where a project keeps its own profiles. One of these replaces a built-in of the same name.
pub const FOLDER: &str = "devices";

const BUILT_IN: [(&str, &str); 5] = [
    ("galaxy-s26", include_str!("../../devices/galaxy-s26.toml")),
    ("host", include_str!("../../devices/host.toml")),
    (
        "mac-studio-m4-max",
        include_str!("../../devices/mac-studio-m4-max.toml"),
    ),
    ("pixel-8a", include_str!("../../devices/pixel-8a.toml")),
    (
        "raspberry-pi-5",
        include_str!("../../devices/raspberry-pi-5.toml"),
    ),
];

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
    use serde::de::IntoDeserializer;
    Route::deserialize(
        String::deserialize(text)?
            .to_lowercase()
            .into_deserializer(),
    )
}

/// A file in `devices/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The file's stem, or the serial that was given in place of a name.
    #[serde(skip)]
    pub name: String,
    /// True when `name` is a serial, which must not be published.
    #[serde(skip)]
    pub is_bare_serial: bool,
    #[serde(deserialize_with = "in_any_case")]
    pub transport: Route,
    /// The product model; `*` stands for any text.
    pub model: Option<String>,
    pub serial: Option<String>,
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
            transport: Route::default(),
            model: None,
            serial: None,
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

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(
        "unknown device {name:?}: it is no profile and no attached adb serial{}. The profiles are {known}; `bench devices` lists the attached phones",
        suggest(near)
    )]
    Unknown {
        name: String,
        near: Option<String>,
        known: String,
    },
    #[error("cannot read {}", path.display())]
    Unreadable {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{}: {reason}", path.display())]
    Invalid { path: PathBuf, reason: String },
}

fn suggest(near: &Option<String>) -> String {
    near.as_ref()
        .map(|near| format!(" (did you mean {near}?)"))
        .unwrap_or_default()
}

impl Profile {
    /// The profile called `name`, in any letter case.
    pub fn find(name: &str) -> Result<Self, ProfileError> {
        let mut sources = sources(Path::new(FOLDER));
        if let Some((name, source)) = sources.remove_entry(&name.to_lowercase()) {
            return source.load(&name);
        }
        Err(ProfileError::Unknown {
            name: name.to_owned(),
            near: nearest(name, sources.keys().map(String::as_str)).map(str::to_owned),
            known: sources.into_keys().collect::<Vec<_>>().join(", "),
        })
    }

    /// The profile whose name `name` narrowly misses, if it is none's.
    pub fn misspelt_as(name: &str) -> Option<String> {
        match Self::find(name) {
            Err(ProfileError::Unknown { near, .. }) => near,
            _ => None,
        }
    }

    /// Every profile, by name.
    pub fn all() -> Vec<Result<Self, ProfileError>> {
        let sources = sources(Path::new(FOLDER));
        sources
            .into_iter()
            .map(|(name, source)| source.load(&name))
            .collect()
    }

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

    fn parse(name: &str, text: &str) -> Result<Self, String> {
        let mut profile: Self = toml::from_str(text).map_err(|error| explain(&error))?;
        profile.name = name.to_owned();
        profile.affinity = profile
            .affinity
            .map(|mask| mask.to_lowercase().trim_start_matches("0x").to_owned());
        profile.expand_home();
        match profile.flaw() {
            Some(flaw) => Err(flaw.to_owned()),
            None => Ok(profile),
        }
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

    fn flaw(&self) -> Option<&'static str> {
        let is_mask = |mask: &String| u128::from_str_radix(mask, 16).is_ok_and(|cores| cores != 0);
        let is_adb = self.transport == Route::Adb;
        let flaws = [
            (
                slug(&self.name) != self.name,
                "a profile's file name may hold only letters, digits, `.` and `-`; rename it",
            ),
            (
                self.transport == Route::Ssh && self.ssh.is_none(),
                "the ssh transport needs `ssh = \"user@host\"`",
            ),
            (
                !is_adb && (self.serial.is_some() || self.adb_server.is_some()),
                "`serial` and `adb_server` need `transport = \"adb\"`",
            ),
            (
                self.is_host() && (self.ssh.is_some() || self.work_dir.is_some()),
                "`ssh` and `work_dir` do not go with `transport = \"local\"`",
            ),
            (
                is_adb && self.model.is_none() && self.serial.is_none(),
                "a phone is found by `model` or `serial`: give one, or set `transport` to \"ssh\" or \"local\"",
            ),
            (
                self.accelerators.is_empty()
                    || self
                        .accelerators
                        .iter()
                        .any(|kind| *kind > Accelerator::Npu),
                "`accelerators` must list some of \"cpu\", \"gpu\" and \"npu\"",
            ),
            (self.threads == Some(0), "`threads` must be at least 1"),
            (
                !self.affinity.iter().all(is_mask),
                "`affinity` must be a CPU mask in hexadecimal, such as \"f0\" for cores 4 to 7",
            ),
            (
                !self
                    .cool_skin_c
                    .iter()
                    .chain(&self.cool_cpu_c)
                    .all(|degrees| (1.0..150.0).contains(degrees)),
                "`cool_skin_c` and `cool_cpu_c` must be degrees Celsius, from 1 to 150",
            ),
            (
                !self
                    .work_dir
                    .iter()
                    .all(|folder| folder.starts_with('/') || folder.starts_with("~/")),
                "`work_dir` must be an absolute path on the device, or start with ~/",
            ),
            (
                !(0.0..).contains(&self.cache_limit_gb),
                "`cache_limit_gb` must not be negative",
            ),
        ];
        flaws
            .into_iter()
            .find_map(|(found, flaw)| found.then_some(flaw))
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

enum Source {
    BuiltIn(&'static str),
    File(PathBuf),
}

impl Source {
    fn load(self, name: &str) -> Result<Profile, ProfileError> {
        let (parsed, path) = match self {
            Self::BuiltIn(text) => (Profile::parse(name, text), PathBuf::from(name)),
            Self::File(path) => match std::fs::read_to_string(&path) {
                Ok(text) => (Profile::parse(name, &text), path),
                Err(source) => return Err(ProfileError::Unreadable { path, source }),
            },
        };
        parsed.map_err(|reason| ProfileError::Invalid { path, reason })
    }
}

fn sources(folder: &Path) -> BTreeMap<String, Source> {
    let built_in = BUILT_IN.map(|(name, text)| (name.to_owned(), Source::BuiltIn(text)));
    let files = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| {
            let file = entry.file_name().to_str()?.to_lowercase();
            let name = file
                .strip_suffix(".toml")
                .filter(|name| !name.starts_with('.'))?;
            Some((name.to_owned(), Source::File(entry.path())))
        });
    built_in.into_iter().chain(files).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_profile_is_built_in_and_valid() {
        let shipped = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(FOLDER));
        assert_eq!(shipped.len(), BUILT_IN.len());
        for (name, source) in shipped {
            assert!(matches!(source, Source::File(_)));
            source.load(&name).unwrap();
        }
    }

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
        let (profile, home) = (
            Profile::parse("p", text).unwrap(),
            dirs::home_dir().unwrap(),
        );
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
            let flaw = Profile::parse("phone", text).unwrap_err();
            assert!(flaw.contains(expected), "{flaw}");
        }
    }
}
