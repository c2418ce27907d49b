//! The table of NPU vendors and their chips.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    litert_versions: BTreeMap<String, String>,
    vendors: Vec<Vendor>,
}

/// `chips.toml` explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vendor {
    pub name: String,
    pub sdk: String,
    pub dispatch: String,
    pub plugin: Option<String>,
    pub is_published: bool,
    pub libraries: Vec<String>,
    pub compiler: Vec<String>,
    pub optional_libraries: Vec<String>,
    pub benchmark_power_mode: Option<String>,
    pub generation_flag: Option<String>,
    pub compiles_for_one_chip: bool,
    pub env: BTreeMap<String, String>,
    pub options_name: String,
    pub ahead_of_time: AheadOfTime,
    emulated: BTreeMap<String, u32>,
    chips: Vec<Chip>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AheadOfTime {
    pub manufacturer: String,
    pub plugin_folder: String,
    pub sdk_library: String,
}

/// One chip that a model can be compiled for.
#[derive(Clone, Copy)]
pub struct Soc {
    pub vendor: &'static Vendor,
    /// As the table spells it: `SM8850`, `Tensor G5`.
    pub name: &'static str,
}

impl Soc {
    /// `None` also for a platform's name that stands for several chips.
    pub fn named(text: &str) -> Option<Self> {
        let [(vendor, chip)] = named(text)[..] else {
            return None;
        };
        let name = chip.name_of(text)?;
        if chip.part_names().any(|part| part == name) {
            return Some(Self { vendor, name });
        }
        let mut parts = chip.part_names();
        let name = parts.next()?;
        parts.next().is_none().then_some(Self { vendor, name })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.vendors.iter().flat_map(|vendor| {
            let names = vendor.chips.iter().flat_map(Chip::part_names);
            names.map(move |name| Self { vendor, name })
        })
    }

    /// The number by which Qualcomm's emulator knows the chip.
    pub fn emulator_number(self) -> Option<u32> {
        self.vendor.emulated.get(self.name).copied()
    }
}

impl std::fmt::Display for Soc {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let maker = self.vendor.name.split(' ').next().unwrap_or_default();
        write!(formatter, "{maker} {}", self.name)
    }
}

/// Chips with the same generation of NPU.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    pub generation: u32,
    names: Vec<String>,
    #[serde(default)]
    pub libraries: Vec<String>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("chips.toml")).expect("a test reads the table"));

/// The release of LiteRT whose NPU libraries go with this version of the built-in runner's runtime.
pub fn litert_version(runtime_version: &str) -> Option<&'static str> {
    Some(TABLE.litert_versions.get(runtime_version)?)
}

impl Chip {
    /// Without the names of platforms and the other aliases, which have small letters.
    fn part_names(&self) -> impl Iterator<Item = &str> {
        let is_part = |name: &&str| name.starts_with("Tensor ") || name.to_uppercase() == *name;
        self.names.iter().map(String::as_str).filter(is_part)
    }

    /// The table's name for `soc`. A part number may carry a suffix, as in `SM8850-AC` or
    /// `MT6983Z/CZA`; a platform's name may not.
    fn name_of(&self, soc: &str) -> Option<&str> {
        let soc = soc.trim().to_ascii_lowercase().replace('_', " ");
        let is_digit = |letter: char| letter.is_ascii_digit();
        let mut names = self.names.iter().map(String::as_str);
        names.find(|name| {
            let suffix = soc.strip_prefix(&name.to_ascii_lowercase());
            suffix.is_some_and(|suffix| {
                suffix.is_empty() || (name.ends_with(is_digit) && !suffix.starts_with(is_digit))
            })
        })
    }
}

/// More than one where `soc` names a platform that several generations share.
pub fn named(soc: &str) -> Vec<(&'static Vendor, &'static Chip)> {
    let vendors = TABLE.vendors.iter();
    let chips = vendors.flat_map(|vendor| vendor.chips.iter().map(move |chip| (vendor, chip)));
    chips
        .filter(|(_, chip)| chip.name_of(soc).is_some())
        .collect()
}

/// Whether a model compiled for `target`, such as `Qualcomm SM8650`, is known not to run on `soc`.
pub fn is_mismatch(target: &str, soc: &str) -> bool {
    let (maker, wanted) = target.split_once(' ').unwrap_or((target, ""));
    let fits = |&(vendor, chip): &(&Vendor, &Chip)| {
        let is_same_chip = match chip.name_of(wanted) {
            Some(name) => !vendor.compiles_for_one_chip || chip.name_of(soc) == Some(name),
            None => named(wanted).is_empty(),
        };
        let names = [&vendor.name, &vendor.ahead_of_time.manufacturer];
        let is_maker = |name: &&String| name.to_lowercase().starts_with(&maker.to_lowercase());
        is_same_chip && names.iter().any(is_maker)
    };
    let candidates = named(soc);
    !candidates.is_empty() && !candidates.iter().any(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chips_are_found_by_any_of_their_names() {
        for (soc, generations) in [
            ("SM8850", &[81][..]),
            ("sm8750-ac", &[79]),
            ("SM87501", &[]),
            ("MT6983Z/CZA", &[8]),
            ("mt6993", &[9]),
            ("zuma", &[3]),
            ("zumapro", &[4]),
            ("malibu", &[6]),
            ("s5e9965", &[9965]),
            ("pineapple", &[75, 73]),
            ("", &[]),
        ] {
            let found: Vec<_> = named(soc).iter().map(|(_, chip)| chip.generation).collect();
            assert_eq!(found, generations, "{soc}");
        }
    }

    #[test]
    fn a_compiler_is_told_one_chip_and_never_a_platform() {
        for (text, name) in [
            (" sm8850-ac", Some("SM8850")),
            ("tensor_g5", Some("Tensor G5")),
            ("sun", Some("SM8750")),
            ("lunar lake", Some("LNL")),
            ("canoe", None),
            ("pineapple", None),
        ] {
            assert_eq!(Soc::named(text).map(|soc| soc.name), name, "{text}");
        }
    }

    #[test]
    fn a_precompiled_model_is_refused_only_where_it_is_known_not_to_fit() {
        for (target, soc, expected) in [
            ("Qualcomm SM8850", "SM8850-AC", false),
            ("Qualcomm SM8650", "SM8850", true),
            ("Qualcomm SM8550", "SM8635", false),
            ("Qualcomm SM8650", "pineapple", false),
            ("Qualcomm SM9999", "SM8850", false),
            ("Qualcomm SM9999", "MT6991", true),
            ("MediaTek mt6989", "MT6989", false),
            ("MediaTek mt6989", "MT6991", true),
            ("Google Tensor_G5", "laguna", false),
            ("Google Tensor_G5", "Tensor G4", true),
            ("Samsung E9965", "s5e9965", false),
            ("Qualcomm SM8850", "a chip that is not listed", false),
        ] {
            assert_eq!(is_mismatch(target, soc), expected, "{target} on {soc}");
        }
    }
}
