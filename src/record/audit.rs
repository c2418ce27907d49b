//! The verdict on a cell, and its proof.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{
    Accelerator, Generation, OpProfile, OutputCheck, Parity, Placement, Quality, SectionCheck,
    Verdict,
};

/// Whether the model ran, where, and whether its output was right.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    /// The runtime accepted the model.
    pub loads: bool,
    /// It produced output on the requested accelerator. No speed is published otherwise.
    pub runs: bool,
    /// The name of a [`FailureClass`], or a class from a later release.
    pub failure_class: Option<String>,
    /// The line that says most about why it failed.
    pub error: Option<String>,
    /// Whether the requested accelerator's delegate took every signature whole.
    pub full_delegation: Option<bool>,
    /// The nodes that this delegate took of its largest subgraph; subgraphs are never summed.
    pub delegated_ops: Option<u32>,
    /// The nodes of that subgraph.
    pub total_ops: Option<u32>,
    pub subgraphs: Vec<Subgraph>,
    /// Why the delegate refused nodes.
    pub causes: Vec<Cause>,
    pub gpu_adapter: Option<GpuAdapter>,
    /// Known only with the model file.
    pub placement: Option<Placement>,
    /// What the checks concluded. Read it through [`Self::output_check`].
    #[serde(rename = "output_check", skip_serializing_if = "Option::is_none")]
    pub stated_check: Option<OutputCheck>,
    /// What that answer rests on, or why there is doubt, as a whole sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_check_reason: Option<String>,
    pub parity: Option<Parity>,
    pub quality: Option<Quality>,
    pub generation: Option<Generation>,
    /// For a bundle: where each signature of each of its models ran, and whether it was right.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<SectionCheck>,
    pub profile: Option<OpProfile>,
    pub evidence: Vec<Evidence>,
    /// What a reader should know before trusting the figures.
    pub caveats: Vec<String>,
    /// The finding and what to do about it.
    pub advice: Option<String>,
    /// The rules of `bench fix` that apply to what was found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fix_rules: Vec<String>,
}

/// How a run failed. [`Audit::failure_class`] stores its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FailureClass {
    LoadFailed,
    CompileFailed,
    EngineCreateFailed,
    InvokeFailed,
    RunError,
    ZeroThroughput,
    ProcessCrashed,
    OutOfMemory,
    Timeout,
    SilentCpuFallback,
    DegenerateOutput,
    /// WebGPU rejected commands, and the runtime carried on without their work.
    SkippedGpuWork,
}

impl FailureClass {
    /// The name used in records.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `None` for a class that this release does not know.
    pub fn from_name(name: &str) -> Option<Self> {
        variant_named(name)
    }
}

/// The value of one of our plain enums that has this name in JSON.
pub(crate) fn variant_named<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}

impl Audit {
    /// It failed or gave wrong output. Partial delegation is neither.
    pub fn is_failure(&self) -> bool {
        self.verdict().is_failure()
    }

    /// [`Self::failure_class`] as a type. `None` also for a class that this release does not know.
    pub fn failure(&self) -> Option<FailureClass> {
        FailureClass::from_name(self.failure_class.as_deref()?)
    }

    pub(crate) fn fail(&mut self, class: FailureClass, error: impl Into<Option<String>>) {
        self.failure_class = Some(class.name().to_owned());
        self.error = error.into();
        // The advice was about the earlier verdict.
        self.advice = None;
    }

    /// A CPU run that is partial only because XNNPACK left some ops to the CPU's other kernels.
    /// Most models have such ops, so this is no cause for a warning.
    pub fn is_usual_on_cpu(&self, accelerator: Accelerator) -> bool {
        accelerator == Accelerator::Cpu && self.verdict() == Verdict::Partial
    }

    /// The verdict in words, in which [`Self::is_usual_on_cpu`] does not read as a warning.
    pub fn label(&self, accelerator: Accelerator) -> &'static str {
        if self.is_usual_on_cpu(accelerator) {
            "partial, as usual"
        } else {
            self.verdict().label()
        }
    }

    /// The log's lines behind a cause: one for each op.
    pub fn evidence_of<'a>(&'a self, cause: &'a Cause) -> impl Iterator<Item = &'a Evidence> {
        (self.evidence.iter()).filter(|evidence| cause.lines.contains(&evidence.text))
    }
}

/// What one delegate took of one subgraph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subgraph {
    pub index: Option<u32>,
    pub name: Option<String>,
    /// As the runtime names it.
    pub delegate: String,
    /// The nodes that it took.
    pub delegated: u32,
    /// All the subgraph's nodes.
    pub total: Option<u32>,
    /// As the runtime counts them, which includes those left on the CPU.
    pub partitions: Option<u32>,
}

/// Refusals that share a reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cause {
    /// The name of a [`CauseKind`], or of a kind from a later release.
    pub kind: String,
    /// The reason in our words, or else in those of the first refused line.
    pub reason: String,
    /// The number of refused lines, which is no count of nodes.
    pub count: u32,
    pub ops: Vec<String>,
    /// The source modules of the refused nodes.
    pub modules: Vec<String>,
    /// What the model's author can do about it.
    pub remedy: Option<String>,
    /// Nodes that the accelerator would gain without this cause; known only with the graph.
    pub nodes_won_back: Option<u32>,
    /// The same as a share of the graph's arithmetic; negative if the delegate would then compute less.
    pub arithmetic_share_won_back: Option<f64>,
    /// It belongs to the smallest set of causes whose removal gets the whole model delegated.
    pub must_fix: bool,
    /// The graph in [`Placement::graphs`] that `nodes` refers to: the largest that has this cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    /// The numbers of the nodes that were refused for this reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<u32>,
    /// The first refused line for each op; [`Audit::evidence_of`] says where they are in the log.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
}

impl Cause {
    /// A kind that this release does not know is [`CauseKind::Other`].
    pub fn kind(&self) -> CauseKind {
        variant_named(&self.kind).unwrap_or(CauseKind::Other)
    }

    /// The same for reasons that differ only in their shapes and counts. Not for display.
    pub fn key(&self) -> String {
        without_numbers(&self.reason)
    }
}

/// Masks each number, so that lines which say the same of other sizes can be grouped.
pub(crate) fn without_numbers(text: &str) -> String {
    let mut masked = String::new();
    for letter in text.chars() {
        if !letter.is_ascii_digit() {
            masked.push(letter);
        } else if !masked.ends_with('#') {
            masked.push('#');
        }
    }
    masked
}

/// What a delegate objects to. [`Cause::kind`] stores its name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    TensorRank,
    DataType,
    UnsupportedOp,
    Other,
    /// The line was cut off before its reason.
    Unknown,
}

impl CauseKind {
    /// The name used in records.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The GPU that the runtime chose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuAdapter {
    pub name: String,
    /// True for a driver that computes on the CPU.
    pub software: bool,
    /// The driver's name and version.
    #[serde(default)]
    pub driver: Option<String>,
}

/// A line behind a published value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub text: String,
    /// How many lines were folded into this one.
    pub count: u32,
    /// The file in the measurement's folder that holds the first of them.
    pub log: Option<String>,
    /// Counted from 1.
    pub line: Option<u64>,
}

impl Evidence {
    const FOLDED: &str = " such lines]";

    /// The line as a run file has it, where there is no field for the count.
    pub(crate) fn folded(&self) -> String {
        match self.count {
            0 | 1 => self.text.clone(),
            count => format!("{} [{count}{}", self.text, Self::FOLDED),
        }
    }

    /// The text of a [`Self::folded`] line, and how often it was repeated after the first time.
    pub(crate) fn unfold(line: &str) -> (&str, u32) {
        let split = || {
            let (text, count) = line.strip_suffix(Self::FOLDED)?.rsplit_once(" [")?;
            Some((text, count.parse::<u32>().ok()?.checked_sub(1)?))
        };
        split().unwrap_or((line, 0))
    }
}
