//! The one definition of "the same cell", and of whether two results may be compared.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use self::FieldValue::{Count, File, Flag, Kind, Shapes, Text, Unknown};
use super::CellResult;
use crate::record::shapes_in_words;
use crate::record::{Accelerator, Attachment, CacheState, Provenance, UnknownFields};

/// Everything that tells one cell from another. Keys sort in the order of a table's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellKey<'a>([Option<FieldValue<'a>>; FIELDS.len()]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum FieldValue<'a> {
    Text(&'a str),
    Count(u32),
    Flag(bool),
    Kind(Accelerator),
    File(&'a Attachment),
    Shapes(&'a BTreeMap<String, Vec<usize>>),
    Unknown(&'a UnknownFields),
}

/// What a field means for a comparison.
#[derive(Clone, Copy, PartialEq)]
enum KeyRule {
    /// It tells cells apart, and may differ between the two sides of a comparison.
    Label,
    /// Both sides must agree. If a live run that worked has no value, it used the default.
    Chosen,
    /// Both sides must agree if both have a value. Older records and some runtimes have none.
    Observed,
}

macro_rules! fields {
    (|$result:ident| $($field:ident: $name:literal, $rule:ident, $value:expr;)*) => {
        /// A part of a [`CellKey`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field),* }

        const FIELDS: &[(Field, &str, KeyRule)] = &[$((Field::$field, $name, KeyRule::$rule)),*];

        impl CellResult {
            pub fn key(&self) -> CellKey<'_> {
                let $result = self;
                CellKey([$($value),*])
            }
        }
    };
}

fields! { |it|
    Model: "model", Label, Some(Text(&it.model.id));
    Device: "device", Chosen, Some(Text(&it.device.slug));
    Accelerator: "accelerator", Chosen, Some(Kind(it.conditions.accelerator));
    Signature: "signature", Chosen, text(&it.conditions.signature);
    PrefillTokens: "prefill_tokens", Chosen, it.conditions.prefill_tokens.map(Count);
    DecodeTokens: "decode_tokens", Chosen, it.conditions.decode_tokens.map(Count);
    ContextLength: "context_length", Chosen, it.conditions.context_length.map(Count);
    Depth: "depth", Chosen, it.conditions.depth.map(Count);
    Image: "image", Chosen, it.conditions.image.as_ref().map(File);
    Audio: "audio", Chosen, it.conditions.audio.as_ref().map(File);
    Speculative: "speculative", Chosen, it.conditions.speculative.map(Flag);
    Shapes: "shapes", Chosen, (!it.conditions.shapes.is_empty()).then_some(Shapes(&it.conditions.shapes));
    Threads: "threads", Chosen, it.conditions.threads.map(Count);
    Affinity: "affinity", Chosen, text(&it.conditions.affinity);
    Precision: "precision", Chosen, it.conditions.precision.map(|precision| Text(precision.name()));
    Cache: "cache", Chosen, it.conditions.cache.map(|cache| Text(if cache == CacheState::Warm { "warm" } else { "disabled" }));
    OtherConditions: "other_conditions", Chosen, (!it.conditions.unknown.is_empty()).then_some(Unknown(&it.conditions.unknown));
    Runtime: "runtime", Chosen, Some(Text(&it.setup.runtime));
    Engine: "engine", Chosen, text(&it.setup.engine);
    Browser: "browser", Chosen, text(&it.setup.browser);
    Backend: "backend", Observed, it.specific_backend().map(|name| Text(name));
    GpuApi: "gpu_api", Observed, it.conditions.gpu_api.map(|api| Text(api.label()));
    NpuPowerMode: "npu_power_mode", Observed, text(&it.conditions.npu_power_mode);
    // Every computer is `host`, so the chip tells them apart. Other sources spell one chip in several ways.
    Soc: "soc", Observed, if it.is_live() { text(&it.device.soc) } else { None };
    StandIn: "stand_in", Chosen, Some(Flag(it.device.is_mock));
    SoftwareGpu: "software_gpu", Observed, it.audit.gpu_adapter.as_ref().map(|gpu| Flag(gpu.software));
    // A software GPU's name changes with its compiler's version.
    Gpu: "gpu", Observed, it.audit.gpu_adapter.as_ref().filter(|gpu| it.is_live() && !gpu.software).map(|gpu| Text(&gpu.name));
    MachineLabel: "machine_label", Label, text(&it.setup.machine_label);
    // In a live run, a new SDK continues the history of the cell, as a new runtime version does.
    VendorSdk: "vendor_sdk", Label, if it.is_live() { None } else { text(&it.setup.vendor_sdk) };
    Example: "example", Label, Some(Flag(it.provenance == Provenance::Example));
}

fn text(text: &Option<String>) -> Option<FieldValue<'_>> {
    text.as_deref().map(Text)
}

impl CellKey<'_> {
    /// A coarser key, which ignores these fields.
    pub fn without(self, fields: &[Field]) -> Self {
        self.keeping(|field, _| !fields.contains(&field))
    }

    /// A coarser key, which has only these fields.
    pub fn only(self, fields: &[Field]) -> Self {
        self.keeping(|field, _| fields.contains(&field))
    }

    /// The key without what a record may simply not have observed.
    pub(super) fn as_requested(self) -> Self {
        self.keeping(|_, rule| rule != KeyRule::Observed)
    }

    fn keeping(mut self, keeps: impl Fn(Field, KeyRule) -> bool) -> Self {
        for (value, &(field, _, rule)) in self.0.iter_mut().zip(FIELDS) {
            if !keeps(field, rule) {
                *value = None;
            }
        }
        self
    }

    /// What tells this cell from `others`, in words: `soc Tensor G3`.
    pub fn distinctions(self, others: &[Self]) -> Vec<String> {
        let varies = |&index: &usize| others.iter().any(|other| other.0[index] != self.0[index]);
        let phrase = |index: usize| Some(format!("{} {}", FIELDS[index].1, self.0[index]?.words()));
        let varying = (0..FIELDS.len()).filter(varies);
        varying.filter_map(phrase).collect()
    }
}

impl FieldValue<'_> {
    fn words(self) -> String {
        match self {
            Text(text) => text.to_owned(),
            Count(count) => count.to_string(),
            Flag(flag) => flag.to_string(),
            Kind(accelerator) => accelerator.to_string(),
            File(file) => format!("{} ({:.8})", file.name, file.sha256),
            Shapes(shapes) => shapes_in_words(shapes).unwrap_or_default(),
            Unknown(fields) => fields.in_words().unwrap_or_default(),
        }
    }
}

/// A condition on which two results disagree. `None` is the default.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    pub field: &'static str,
    pub base: Option<String>,
    pub new: Option<String>,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [base, new] = [&self.base, &self.new].map(|side| side.as_deref().unwrap_or("not set"));
        write!(formatter, "{} differs: {base} against {new}", self.field)
    }
}

/// Why the figures of two results may not be compared. An unknown condition is no reason.
pub fn differences(base: &CellResult, new: &CellResult) -> Vec<Difference> {
    each_difference(base, new).collect()
}

/// Whether two results have no [`differences`].
pub fn are_comparable(base: &CellResult, new: &CellResult) -> bool {
    each_difference(base, new).next().is_none()
}

fn each_difference(base: &CellResult, new: &CellResult) -> impl Iterator<Item = Difference> {
    let fields = FIELDS.iter().zip(base.key().0).zip(new.key().0);
    fields.filter_map(|((&(part, field, rule), before), now)| {
        let is_known = |value: Option<FieldValue>, side: &CellResult| {
            value.is_some() || (rule == KeyRule::Chosen && side.is_live() && side.audit.runs)
        };
        let differs = before != now && is_known(before, base) && is_known(now, new);
        // A pair gets the same inputs, but a record states only the shapes that differ from its file's.
        let is_shared = || part == Field::Shapes && base.is_paired_with(new);
        (differs && rule != KeyRule::Label && !is_shared()).then(|| Difference {
            field,
            base: before.map(FieldValue::words),
            new: now.map(FieldValue::words),
        })
    })
}
