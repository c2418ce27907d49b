//! Finds profiles by name: the built-in ones, and the project's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Profile;
use crate::plan::spelling::nearest;

/// Where a project keeps its own profiles. One of these replaces a built-in of the same name.
pub const FOLDER: &str = "devices";
/// The profile of this computer.
pub const HOST: &str = "host";

const BUILT_IN: [(&str, &str); 5] = [
    (
        "galaxy-s26",
        include_str!("../../../devices/galaxy-s26.toml"),
    ),
    (HOST, include_str!("../../../devices/host.toml")),
    (
        "mac-studio-m4-max",
        include_str!("../../../devices/mac-studio-m4-max.toml"),
    ),
    ("pixel-8a", include_str!("../../../devices/pixel-8a.toml")),
    (
        "raspberry-pi-5",
        include_str!("../../../devices/raspberry-pi-5.toml"),
    ),
];

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(
        "unknown device {name:?}: it is no profile and no attached adb serial{}. The profiles are {known}; `bench devices` lists the attached phones",
        near.as_ref().map_or(String::new(), |near| format!(" (did you mean {near}?)"))
    )]
    Unknown {
        name: String,
        near: Option<String>,
        known: String,
    },
    #[error("cannot read {}", .0.display())]
    Unreadable(PathBuf, #[source] std::io::Error),
    #[error("{}: {}", .0.display(), .1)]
    Invalid(PathBuf, String),
}

impl Profile {
    /// The profile called `name`, in any letter case.
    pub fn find(name: &str) -> Result<Self, ProfileError> {
        let mut files = files_by_name(FOLDER.as_ref());
        let found = files.remove_entry(&name.to_lowercase());
        load(found.ok_or_else(|| ProfileError::Unknown {
            name: name.to_owned(),
            near: nearest(name, files.keys().map(String::as_str)).map(str::to_owned),
            known: Vec::from_iter(files.into_keys()).join(", "),
        })?)
    }

    /// If no profile is called `name`, the one that was probably meant.
    pub fn misspelt_as(name: &str) -> Option<String> {
        match Self::find(name) {
            Err(ProfileError::Unknown { near, .. }) => near,
            _ => None,
        }
    }

    /// Every profile, in the order of their names.
    pub fn all() -> Vec<Result<Self, ProfileError>> {
        let files = files_by_name(FOLDER.as_ref());
        files.into_iter().map(load).collect()
    }
}

enum ProfileFile {
    BuiltIn(&'static str),
    Own(PathBuf),
}

fn load((name, file): (String, ProfileFile)) -> Result<Profile, ProfileError> {
    let (text, path) = match file {
        ProfileFile::BuiltIn(text) => (text.to_owned(), PathBuf::from(&name)),
        ProfileFile::Own(path) => match std::fs::read_to_string(&path) {
            Ok(text) => (text, path),
            Err(error) => return Err(ProfileError::Unreadable(path, error)),
        },
    };
    Profile::parse(&name, &text).map_err(|flaw| ProfileError::Invalid(path, flaw.to_string()))
}

fn files_by_name(folder: &Path) -> BTreeMap<String, ProfileFile> {
    let built_in = BUILT_IN.map(|(name, text)| (name.to_owned(), ProfileFile::BuiltIn(text)));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let own = entries.filter_map(|entry| {
        let file = entry.file_name().to_str()?.to_lowercase();
        let name = file.strip_suffix(".toml")?;
        (!name.starts_with('.')).then(|| (name.to_owned(), ProfileFile::Own(entry.path())))
    });
    built_in.into_iter().chain(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_profile_is_built_in_and_valid() {
        let shipped = files_by_name(&Path::new(env!("CARGO_MANIFEST_DIR")).join(FOLDER));
        assert_eq!(shipped.len(), BUILT_IN.len());
        for (name, file) in shipped {
            assert!(matches!(file, ProfileFile::Own(_)));
            load((name, file)).unwrap();
        }
    }
}
