//! What a log says about one process, before anything is concluded from it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::delegates;
use super::message::Message;
use super::qualcomm_facts::NpuFacts;
use crate::record::{
    Accelerator, CacheState, Evidence, Exit, GpuAdapter, GpuApi, Metric, OpProfile, Precision,
    Runtime,
};

/// A log of many iterations needs no more lines than this to back its medians.
const MAX_FIGURE_LINES: usize = 48;

/// One process. A runner's own result file may be laid over any field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// We launched the process, so the log is whole and a result was due.
    pub live: bool,
    /// The lines of a kept log that the process spans, and its id where logcat gives one.
    pub span: Option<RangeInclusive<u64>>,
    pub pid: Option<u32>,
    pub program: Option<Program>,
    pub runtime: Option<Runtime>,
    /// Some line is certainly the runtime's, even if it does not say which runtime.
    pub runtime_seen: bool,
    pub stated: Stated,
    /// The accelerator whose set-up the log shows, whatever came of it.
    pub attempted: Option<Accelerator>,

    pub figures: BTreeMap<Metric, f64>,
    pub figure_lines: Vec<Evidence>,
    pub profile: Option<OpProfile>,

    pub loaded: Option<bool>,
    /// Some line shows a language model's engine being created, whatever came of it.
    pub began_engine: bool,
    /// The program announced its first inference.
    pub began_running: bool,
    pub produced_output: Option<bool>,
    /// The step that failed and a message, as the runner itself reports them.
    pub failed: Option<(RunnerStep, String)>,
    pub exit: Option<Exit>,
    /// The line that tells how the process ended.
    pub exit_line: Option<Evidence>,
    pub errors: Errors,

    pub signatures: Vec<String>,
    /// Distinct lines, in order of first appearance.
    pub claims: Vec<Claim>,
    /// Distinct lists, in order of first appearance.
    pub refusals: Vec<Refusals>,
    /// What an NPU's compiler selected, in the model's own ops.
    pub compiled: Vec<Claim>,
    pub npu: NpuFacts,
    pub coverage: Vec<Coverage>,
    pub providers: Vec<Provider>,
    /// The runtime's `IsNonCpuFullyAccelerated`.
    pub all_off_cpu: Option<bool>,
    /// The runtime's `IsFullyAccelerated`, which counts XNNPACK.
    pub all_delegated: Option<(bool, Evidence)>,
    /// A delegate failed after claiming its nodes, and the CPU got them back.
    pub plan_restored: Option<Evidence>,
    /// Why an accelerator could not be used at all.
    pub unavailable: BTreeMap<Accelerator, Evidence>,
    /// A line from an accelerator's own driver or kernels.
    pub active: BTreeMap<Accelerator, Evidence>,
    pub adapter: Option<(GpuAdapter, Evidence)>,
    /// The interface through which the runtime reached the GPU.
    pub gpu_api: Option<GpuApi>,
    /// The line that says that the OpenCL library could not be loaded.
    pub no_opencl: Option<Evidence>,
    /// Flags that the program said it did not know.
    pub ignored_flags: Option<Evidence>,
}

impl Facts {
    /// Sets a figure and keeps the line behind it.
    pub fn set_figure(&mut self, metric: Metric, value: f64, line: Evidence) {
        self.figures.insert(metric, value);
        self.cite(line);
    }

    /// Keeps a line that backs a figure.
    pub fn cite(&mut self, line: Evidence) {
        if self.figure_lines.len() < MAX_FIGURE_LINES && !self.figure_lines.contains(&line) {
            self.figure_lines.push(line);
        }
    }

    /// Notes a line from an accelerator's own driver or kernels.
    pub fn note_active(&mut self, accelerator: Accelerator, message: &Message) {
        if accelerator != Accelerator::Cpu {
            self.attempted = Some(accelerator);
        }
        let first = self.active.entry(accelerator);
        first.or_insert_with(|| message.evidence());
    }

    /// Whether some inference or generation was timed, be it at zero.
    pub fn has_timings(&self) -> bool {
        use Metric::{DecodeTokensPerS, LatencyAvgMs, LatencyP50Ms, PrefillTokensPerS};
        let has = |metric| self.figures.contains_key(&metric);
        has(LatencyP50Ms) || has(LatencyAvgMs) || has(PrefillTokensPerS) || has(DecodeTokensPerS)
    }

    pub fn gave_output(&self) -> bool {
        self.produced_output.unwrap_or_else(|| self.has_timings())
    }

    /// The signal that ended the process, which a shell reports as a status above 128.
    pub fn signal(&self) -> Option<i32> {
        match self.exit? {
            Exit::Signal(signal) => Some(signal),
            Exit::Code(code @ 129..=159) => Some(code - 128),
            _ => None,
        }
    }

    pub fn subgraph_names(&self) -> impl Iterator<Item = &str> {
        self.claims.iter().filter_map(|claim| claim.name.as_deref())
    }

    /// The line that followed a list of refused ops, and names its subgraph.
    pub fn claim_of(&self, list: &Refusals) -> Option<&Claim> {
        self.claims.get(list.claim?)
    }

    pub fn first_line(&self) -> Option<u64> {
        self.span.as_ref().map(|span| *span.start())
    }
}

/// The program that wrote a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Program {
    LitertLmMain,
    LitertLmAdvancedMain,
    /// The Python command.
    #[strum(serialize = "litert-lm")]
    LitertLmCommand,
    LitertBenchmarkModel,
    /// The Python command.
    #[strum(serialize = "litert-benchmark")]
    LitertBenchmarkCommand,
    TfliteBenchmarkModel,
    RunModel,
    LabelImage,
    #[strum(serialize = "onnxruntime")]
    OnnxRuntime,
}

impl Program {
    /// The engine's name in a record.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn runtime(self) -> Option<Runtime> {
        match self {
            Self::LitertLmMain | Self::LitertLmAdvancedMain | Self::LitertLmCommand => {
                Some(Runtime::LitertLm)
            }
            Self::OnnxRuntime => None,
            _ => Some(Runtime::Litert),
        }
    }
}

/// The settings that the program printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stated {
    pub accelerator: Option<Accelerator>,
    pub model_path: Option<String>,
    pub runtime_version: Option<String>,
    /// From the first time stamp that has a year.
    pub date: Option<jiff::civil::Date>,
    pub signature: Option<String>,
    pub threads: Option<u32>,
    pub prefill_tokens: Option<u32>,
    pub decode_tokens: Option<u32>,
    pub context_length: Option<u32>,
    pub cache: Option<CacheState>,
    pub precision: Option<Precision>,
    /// The name of the run, where it is one row of a summary of several.
    pub summary_row: Option<String>,
}

impl Stated {
    /// The name of the model's file, in a path from any system.
    pub fn artifact(&self) -> Option<&str> {
        self.model_path.as_deref()?.rsplit(['/', '\\']).next()
    }
}

/// The log's error lines, reduced as they pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    /// The earliest step that some line says has failed.
    pub step: Option<RunnerStep>,
    /// The line that says most about why.
    pub best_line: Option<Evidence>,
    /// The second half of a version mismatch, where it is on a line of its own.
    pub needed_version: Option<Evidence>,
    pub out_of_memory: Option<Evidence>,
    /// WebGPU rejected commands and ran none of them, and the runtime carried on. The line is
    /// WebGPU's first error, of which the later ones are effects.
    pub skipped_gpu_work: Option<Evidence>,
    /// A shader did not compile, so the same work is skipped in every launch.
    pub shader_failed: bool,
    /// The first line that shows that an NPU's compiler failed.
    pub npu_compile_failed: Option<Evidence>,
    /// The line that says most about why an NPU did not work, even if the run carried on.
    pub npu_error: Option<Evidence>,
    /// An error was raised in this part of a language model.
    pub failed_encoder: Option<Encoder>,
    /// A failed check, an uncaught exception or a backtrace shows that the process crashed.
    pub crashed: bool,
    /// The library on top of the backtrace.
    pub crashed_in: Option<String>,
    /// The browser engine's line for a tab that crashed or was closed.
    pub tab_crash: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Encoder {
    Vision,
    Audio,
}

/// A step of a run, in the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunnerStep {
    Load,
    CreateEngine,
    Compile,
    Invoke,
    /// The line says that something failed, but not what.
    Unnamed,
}

/// A delegate took nodes of one subgraph. It proves no success: kernels are made afterwards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub index: Option<u32>,
    pub name: Option<String>,
    pub delegate: String,
    pub delegated: u32,
    /// The size of the plan at that moment, which an earlier delegate has shrunk.
    pub total: Option<u32>,
    pub partitions: Option<u32>,
    pub line: Evidence,
}

impl Claim {
    /// `None` for the Flex delegate, which supplies missing ops and accelerates nothing.
    pub fn accelerator(&self) -> Option<Accelerator> {
        delegates::accelerator_of(&self.delegate)
    }

    pub fn is_on_cpu(&self) -> bool {
        self.accelerator() == Some(Accelerator::Cpu)
    }

    /// Whether its nodes are partitions that were compiled beforehand, each of many ops.
    pub fn counts_partitions(&self) -> bool {
        // The delegates of boards can also compile a plain model, and then have more nodes than
        // partitions.
        let has_few_nodes = self.partitions.is_none_or(|count| self.delegated <= count);
        self.delegate.starts_with(delegates::DISPATCH)
            || (has_few_nodes && delegates::is_of_a_board(&self.delegate))
    }

    /// Another thread's words after a line make it distinct without changing what it says.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        (self.index, &self.name, &self.delegate) == (other.index, &other.name, &other.delegate)
            && (self.delegated, self.total) == (other.delegated, other.total)
    }
}

/// The GPU delegate's list of what it would not take of one subgraph.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Refusals {
    pub lines: Vec<Refusal>,
    pub split: Option<Split>,
    /// The position in [`Facts::claims`] of the line that followed, which names the subgraph.
    pub claim: Option<usize>,
}

/// `<on_gpu> operations will run on the GPU, and the remaining … on the CPU.`
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Split {
    pub on_gpu: u32,
    pub total: u32,
    pub line: Evidence,
}

/// One refused line; `line.count` says how often its list holds it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Refusal {
    pub op: String,
    /// Without the tensor's name. Empty where the line was cut off before its reason.
    pub reason: String,
    /// Cut short where the line was; absent too once a huge log has used up its allowance.
    pub tensor: Option<String>,
    pub line: Evidence,
}

/// How much of the graph `benchmark_model` says that a delegate runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    pub accelerator: Accelerator,
    pub extent: Extent,
    pub line: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Part,
    Nothing,
}

/// The nodes that ONNX Runtime gave to one execution provider.
#[derive(Clone, Debug, PartialEq)]
pub struct Provider {
    pub name: String,
    pub accelerator: Accelerator,
    pub nodes: u32,
    /// The provider compiles each partition into one node, so its nodes are not ops.
    pub fuses: bool,
    /// Inserted `Memcpy…Host` nodes among `nodes`.
    pub transfers: u32,
    pub line: Evidence,
}

impl Provider {
    /// Transfers are not ops.
    pub fn ops(&self) -> u32 {
        self.nodes - self.transfers
    }
}
