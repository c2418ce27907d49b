//! The NPU that `--emulate` or `--for` names, by its chip or by a device's profile.

use anyhow::{Context, Result, bail, ensure};

use super::chips::Soc;
use super::profile::{Profile, ProfileError, Route};
use super::programs::NpuSource;
use super::spelling::nearest;
use crate::record::{Accelerator, DeviceInfo};

pub struct NpuChoice {
    pub soc: Soc,
    /// The profile's `[npu]` table. It is empty for a chip.
    pub source: NpuSource,
}

impl NpuChoice {
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim();
        match Profile::find(name) {
            Ok(profile) => Self::of_profile(profile),
            Err(ProfileError::Unknown { near, .. }) => Ok(Self {
                soc: Soc::named(name).with_context(|| unknown_chip(name, near))?,
                source: NpuSource::default(),
            }),
            Err(error) => Err(error.into()),
        }
    }

    fn of_profile(profile: Profile) -> Result<Self> {
        let name = &profile.name;
        let Some(chip) = profile.npu.soc.as_ref().or(profile.chip.as_ref()) else {
            bail!(
                "the profile {name} does not say which chip it has: set `chip` in devices/{name}.toml, or give the chip's name, such as SM8850"
            );
        };
        Ok(Self {
            soc: Soc::named(chip).with_context(|| unknown_chip(chip, None))?,
            source: profile.npu,
        })
    }

    /// This computer, posing as the NPU.
    pub fn emulator(self) -> Result<Profile> {
        let soc = self.soc;
        ensure!(
            soc.emulator_number().is_some(),
            "there is no emulator for the NPU of {soc}, though `bench compile` can show where its nodes go. These chips can be emulated: {}",
            list(Soc::all().filter(|soc| soc.emulator_number().is_some()))
        );
        let device = DeviceInfo::npu_emulator(&soc.vendor.name, soc.name);
        Ok(Profile {
            name: device.slug.clone(),
            emulator: Some(device),
            transport: Route::Local,
            accelerators: vec![Accelerator::Npu],
            npu: NpuSource {
                soc: Some(soc.name.to_owned()),
                compiler_flags: self.source.compiler_flags,
                ..NpuSource::default()
            },
            ..Profile::default()
        })
    }
}

fn unknown_chip(name: &str, near_profile: Option<String>) -> String {
    let upper = name.to_uppercase();
    let near_chip = nearest(&upper, Soc::all().map(|soc| soc.name));
    let near = near_profile.as_deref().or(near_chip);
    let near = near.map_or(String::new(), |near| format!(" (did you mean {near}?)"));
    format!(
        "{name:?} is neither a profile nor a known chip{near}. The chips are {}",
        list(Soc::all())
    )
}

fn list(chips: impl Iterator<Item = Soc>) -> String {
    Vec::from_iter(chips.map(|soc| soc.name)).join(", ")
}
