//! The phrases of error lines that we know, and what each of them shows.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::parse::RunnerStep::{self, Compile, CreateEngine, Invoke, Load, Unnamed};
use crate::record::Accelerator::{self, External, Gpu, Hexagon, Nnapi, Npu};
use Detail::{Harmless, OnlyThatItFailed, SomeReason, TheCause, WhichStep};
use Note::*;

/// How much a line says about why a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Healthy runs print it too.
    Harmless,
    OnlyThatItFailed,
    WhichStep,
    /// An error in words that we do not know.
    SomeReason,
    /// It carries a status code and a message.
    Status,
    TheCause,
}

/// What else a phrase shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    /// Any program may print these words, so they count only in the runtime's own lines.
    Generic,
    OutOfMemory,
    Aborts,
    /// The program ends after this line.
    GivesUp,
    ModelLoaded,
    LanguageModel,
    OnnxModel,
    PlanRestored,
    NoOpenCl,
    SkippedGpuWork,
    Unavailable(Accelerator),
}

/// The words, the step that they say has failed, and what else they show.
pub struct Phrase(
    pub &'static str,
    pub Option<RunnerStep>,
    pub Detail,
    pub &'static [Note],
);

/// Of two phrases that start alike, the longer must come first.
#[rustfmt::skip]
const PHRASES: &[Phrase] = &[
    Phrase("bad_alloc",                               None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("Cannot allocate memory",                  None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("ut of memory",                            None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("ut of host memory",                       None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("_OUT_OF_HOST_MEMORY",                     None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("_OUT_OF_DEVICE_MEMORY",                   None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("MemoryError",                             None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("Failed to allocate memory",               None,               TheCause,         &[Generic, OutOfMemory]),
    Phrase("memory allocation of ",                   None,               TheCause,         &[Generic, OutOfMemory]),

    Phrase("Invalid magic number",                    Some(Load),         TheCause,         &[Generic]),
    Phrase("too large for file size",                 Some(Load),         TheCause,         &[]),
    Phrase("Invalid flatbuffer",                      Some(Load),         TheCause,         &[]),
    Phrase("not a valid Flatbuffer",                  Some(Load),         TheCause,         &[]),
    Phrase("not a valid flatbuffer",                  Some(Load),         TheCause,         &[]),
    Phrase("not a valid TensorFlow Lite model",       Some(Load),         TheCause,         &[]),
    Phrase("does not encode a valid",                 Some(Load),         TheCause,         &[]),
    Phrase("Model provided has model identifier",     Some(Load),         TheCause,         &[]),
    Phrase("Model provided is schema version",        Some(Load),         TheCause,         &[]),
    Phrase("Didn't find op for builtin opcode",       Some(Load),         TheCause,         &[]),
    Phrase("Op builtin_code out of range",            Some(Load),         TheCause,         &[]),
    Phrase("Didn't find custom op for name",          Some(Load),         TheCause,         &[]),
    Phrase(" locally in ",                            Some(Load),         TheCause,         &[Generic, GivesUp]),
    Phrase("Could not open '",                        Some(Load),         TheCause,         &[Generic]),
    Phrase("Failed to load model",                    Some(Load),         WhichStep,        &[Generic]),
    Phrase("Failed to mmap model",                    Some(Load),         WhichStep,        &[]),
    Phrase("Failed to initialize the interpreter",    Some(Load),         WhichStep,        &[]),
    Phrase("Failed to construct interpreter",         Some(Load),         WhichStep,        &[]),
    Phrase("Cannot create interpreter",               Some(Load),         WhichStep,        &[]),

    Phrase("Hint fully delegated to single delegate", Some(CreateEngine), TheCause,         &[]),
    Phrase("NPU is supported only",                   Some(CreateEngine), TheCause,         &[Unavailable(Npu)]),
    Phrase("Failed to create engine",                 Some(CreateEngine), OnlyThatItFailed, &[GivesUp]),
    Phrase("_model_executor_factory.cc",              Some(CreateEngine), OnlyThatItFailed, &[]),
    Phrase("Failed to initialize engine",             Some(CreateEngine), OnlyThatItFailed, &[Generic]),
    Phrase("Failed to initialize session",            Some(CreateEngine), OnlyThatItFailed, &[Generic]),

    Phrase("No adapters found",                       Some(Compile),      TheCause,         &[Unavailable(Gpu)]),
    Phrase("unresolved custom op",                    Some(Compile),      TheCause,         &[]),
    Phrase("Select TensorFlow op(s)",                 Some(Compile),      TheCause,         &[]),
    Phrase("Regular TensorFlow ops are not",          Some(Compile),      TheCause,         &[]),
    Phrase("Delegate Prepare: delegate is not init",  Some(Compile),      WhichStep,        &[]),
    Phrase("Delegate Prepare: ",                      Some(Compile),      TheCause,         &[]),
    Phrase("TfLiteGpuDelegate Init:",                 Some(Compile),      TheCause,         &[]),
    Phrase("Failed to create litert::ml_drift",       Some(Compile),      TheCause,         &[]),
    Phrase("disallowed when graph is immutable",      Some(Compile),      TheCause,         &[]),
    Phrase("Some ops are not accelerated",            Some(Compile),      TheCause,         &[]),
    Phrase("Disallowed CPU fallback",                 Some(Compile),      TheCause,         &[]),
    Phrase("Unsupported dispatch runtime version",    Some(Compile),      SomeReason,       &[]),
    Phrase("Dispatch API with an unsupported",        Some(Compile),      TheCause,         &[]),
    Phrase("Incompatible dispatch version",           Some(Compile),      TheCause,         &[]),
    Phrase("Incompatible Neuron SDK",                 Some(Compile),      TheCause,         &[]),
    Phrase("is newer than the current SDK",           Some(Compile),      TheCause,         &[]),
    Phrase("create context from context binary",      Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to set up QNN manager",            Some(Compile),      WhichStep,        &[]),
    Phrase("No usable Dispatch runtime",              Some(Compile),      WhichStep,        &[Unavailable(Npu)]),
    Phrase("Failed to initialize Dispatch API",       Some(Compile),      WhichStep,        &[Unavailable(Npu)]),
    Phrase("Failed to load delegate from",            Some(Compile),      TheCause,         &[]),
    Phrase("Package requires runtime version",        Some(Compile),      TheCause,         &[]),
    Phrase("Failed to create ethos_u driver",         Some(Compile),      TheCause,         &[]),
    Phrase("Unsupported vela compiled model",         Some(Compile),      TheCause,         &[]),
    Phrase("Calculator::Open() for node",             Some(Compile),      SomeReason,       &[]),
    Phrase("Failed to modify graph with delegate",    Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to apply delegate",                Some(Compile),      WhichStep,        &[]),
    Phrase("Error applying delegate",                 Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to initialize kernel",             Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to compile model",                 Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to create compiled model",         Some(Compile),      WhichStep,        &[]),
    Phrase("Failed to allocate tensors",              Some(Compile),      WhichStep,        &[]),
    Phrase("when preparing tensor allocations",       Some(Compile),      WhichStep,        &[]),
    Phrase(") failed to prepare",                     Some(Compile),      WhichStep,        &[]),
    Phrase("execution plan after delegate",           Some(Compile),      WhichStep,        &[PlanRestored]),
    Phrase("Restored original execution plan",        Some(Compile),      WhichStep,        &[PlanRestored]),

    Phrase("Delegate Invoke: ",                       Some(Invoke),       TheCause,         &[]),
    Phrase("set custom allocation for output tensor", Some(Invoke),       TheCause,         &[]),
    Phrase("Cannot copy to a TensorFlowLite tensor",  Some(Invoke),       TheCause,         &[]),
    Phrase("Cannot copy from a TensorFlowLite",       Some(Invoke),       TheCause,         &[]),
    Phrase("Cannot set tensor: ",                     Some(Invoke),       TheCause,         &[]),
    Phrase("Ethos_u inference failed",                Some(Invoke),       SomeReason,       &[]),
    Phrase("Failed to verify graph",                  Some(Invoke),       SomeReason,       &[]),
    Phrase("Calculator::Process() for node",          Some(Invoke),       SomeReason,       &[]),
    Phrase(") failed to invoke",                      Some(Invoke),       WhichStep,        &[]),
    Phrase("Failed to invoke",                        Some(Invoke),       WhichStep,        &[Generic]),
    Phrase("Failed to run on the given Interpreter",  Some(Invoke),       WhichStep,        &[]),
    Phrase("Run failed: ",                            Some(Invoke),       WhichStep,        &[Generic]),

    Phrase("Failed to apply template",                Some(Unnamed),      TheCause,         &[ModelLoaded]),
    Phrase("Input token ids are too long",            Some(Unnamed),      TheCause,         &[ModelLoaded]),
    Phrase("[ONNXRuntimeError] : ",                   Some(Unnamed),      TheCause,         &[OnnxModel]),
    Phrase("Failed to clEnqueue",                     Some(Unnamed),      TheCause,         &[]),
    Phrase("CANNOT LINK EXECUTABLE",                  Some(Unnamed),      TheCause,         &[Generic]),
    Phrase("error while loading shared libraries",    Some(Unnamed),      TheCause,         &[Generic]),
    Phrase("terminating due to uncaught exception",   Some(Unnamed),      TheCause,         &[Generic, Aborts]),
    Phrase("terminating with uncaught exception",     Some(Unnamed),      TheCause,         &[Generic, Aborts]),
    Phrase("terminate called after throwing",         Some(Unnamed),      TheCause,         &[Generic, Aborts]),
    Phrase("Check failed: ",                          Some(Unnamed),      OnlyThatItFailed, &[Generic, Aborts, GivesUp]),
    Phrase("Failed to generate content",              Some(Unnamed),      OnlyThatItFailed, &[Generic, ModelLoaded]),
    Phrase("Failed to run litert_lm",                 Some(Unnamed),      OnlyThatItFailed, &[GivesUp]),
    Phrase("CalculatorGraph::Run() failed",           Some(Unnamed),      OnlyThatItFailed, &[]),
    Phrase("Benchmarking failed",                     Some(Unnamed),      OnlyThatItFailed, &[Generic, GivesUp]),
    Phrase("An error occurred",                       Some(Unnamed),      OnlyThatItFailed, &[Generic, GivesUp]),
    Phrase("Traceback (most recent call last)",       Some(Unnamed),      OnlyThatItFailed, &[Generic, GivesUp]),

    // A run may carry on after these.
    Phrase(" is mismatched",                          None,               TheCause,         &[Generic]),
    Phrase(" not found in the model",                 None,               WhichStep,        &[]),
    Phrase("NN API returned error",                   None,               SomeReason,       &[]),
    Phrase("only supports static-sized tensors",      None,               WhichStep,        &[]),
    Phrase("Can not open OpenCL library",             None,               WhichStep,        &[NoOpenCl]),
    Phrase("Can not find OpenCL library",             None,               WhichStep,        &[NoOpenCl]),
    Phrase("OpenCL library not loaded",               None,               WhichStep,        &[NoOpenCl]),
    Phrase("[Invalid CommandBuffer",                  None,               OnlyThatItFailed, &[Generic, SkippedGpuWork]),
    Phrase("LiteRtLmJniException",                    None,               OnlyThatItFailed, &[LanguageModel]),

    Phrase("Falling back to OpenGL",                  None,               Harmless,         &[]),
    Phrase("Error in cpuinfo",                        None,               Harmless,         &[Generic]),
    Phrase("couldn't be opened for reading",          None,               Harmless,         &[Generic]),
    Phrase("with no current context",                 None,               Harmless,         &[Generic]),
    Phrase("BHWC-convertible",                        None,               Harmless,         &[]),
    Phrase("TopK requires src tensor",                None,               Harmless,         &[]),
    Phrase("could not be loaded and registered",      None,               Harmless,         &[]),
];

/// Names that belong to the runtime, in any case, with the accelerator that they point to.
const NAMES: &[(&str, Option<Accelerator>)] = &[
    ("tensorflow.lite", None),
    ("tensorflow/lite", None),
    ("tensorflowlite", None),
    ("tflite", None),
    ("litert", None),
    ("mediapipe", None),
    ("odml", None),
    ("GpuDelegate", Some(Gpu)),
    ("MetalDelegate", Some(Gpu)),
    ("GPU delegate", Some(Gpu)),
    ("GpuCalculator", Some(Gpu)),
    ("inference_calculator_gl", Some(Gpu)),
    ("inference_calculator_metal", Some(Gpu)),
    ("gpu_jni", Some(Gpu)),
    ("ml_drift", Some(Gpu)),
    ("OpenCL", Some(Gpu)),
    ("clEnqueue", Some(Gpu)),
    ("Dispatch API", Some(Npu)),
    ("Dispatch runtime", Some(Npu)),
    ("dispatch version", Some(Npu)),
    ("DispatchDelegate", Some(Npu)),
    ("DISPATCH_OP", Some(Npu)),
    ("context binary", Some(Npu)),
    ("Qnn", Some(Npu)),
    ("Neuron SDK", Some(Npu)),
    ("edgetpu", Some(Npu)),
    ("ethos-u", Some(Npu)),
    ("ethos_u", Some(Npu)),
    ("ethosu", Some(Npu)),
    ("NeutronGraph", Some(Npu)),
    ("NeutronDelegate", Some(Npu)),
    ("Vx Delegate", Some(Npu)),
    ("vsi-npu", Some(Npu)),
    ("NN API", Some(Nnapi)),
    ("NnapiDelegate", Some(Nnapi)),
    ("NNAPI delegate", Some(Nnapi)),
    ("HexagonDelegate", Some(Hexagon)),
    ("EXTERNAL delegate", Some(External)),
];

/// The known phrases in a line, each with the text that follows it.
pub fn find(text: &str) -> impl Iterator<Item = (&'static Phrase, &str)> {
    static SEARCH: LazyLock<AhoCorasick> =
        LazyLock::new(|| searcher(PHRASES.iter().map(|phrase| phrase.0), false));
    (SEARCH.find_iter(text))
        .map(|found| (&PHRASES[found.pattern().as_usize()], &text[found.end()..]))
}

/// One item for each name of the runtime in a line: the accelerator that it points to, if any.
pub fn runtime_names(text: &str) -> impl Iterator<Item = Option<Accelerator>> {
    static SEARCH: LazyLock<AhoCorasick> =
        LazyLock::new(|| searcher(NAMES.iter().map(|name| name.0), true));
    (SEARCH.find_iter(text)).map(|found| NAMES[found.pattern().as_usize()].1)
}

fn searcher(patterns: impl Iterator<Item = &'static str>, any_case: bool) -> AhoCorasick {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        // A DFA would take longer to build than most logs take to read.
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .ascii_case_insensitive(any_case)
        .build(patterns)
        .expect("a few short patterns")
}
