//! Error lines: which stage failed, and which line says most about why.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::Facts;
use super::message::{Level, Message};
use crate::record::Accelerator;
use crate::record::failure::{
    COMPILE_FAILED, ENGINE_CREATE_FAILED, INVOKE_FAILED, LOAD_FAILED, OUT_OF_MEMORY,
    PROCESS_CRASHED, RUN_ERROR,
};

/// How much a line says about the cause. Of equals the first wins, since effects follow causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Says {
    /// Healthy runs print it too.
    Nothing,
    ThatItFailed,
    WhichStep,
    /// An error in words that we do not know.
    Something,
    /// It carries a status and a message.
    Why,
    TheCause,
}
use Says::{Nothing, ThatItFailed, TheCause, WhichStep};

/// Where several stages are said to have failed, the earliest here names the failure.
const CLASSES: [&str; 6] = [
    LOAD_FAILED,
    ENGINE_CREATE_FAILED,
    COMPILE_FAILED,
    INVOKE_FAILED,
    PROCESS_CRASHED,
    RUN_ERROR,
];

#[rustfmt::skip]
const SIGNS: &[(&str, Option<&str>, Says)] = &[
    ("bad_alloc",                               Some(OUT_OF_MEMORY),        TheCause),
    ("Cannot allocate memory",                  Some(OUT_OF_MEMORY),        TheCause),
    ("ut of memory",                            Some(OUT_OF_MEMORY),        TheCause),
    ("ut of host memory",                       Some(OUT_OF_MEMORY),        TheCause),
    ("_OUT_OF_HOST_MEMORY",                     Some(OUT_OF_MEMORY),        TheCause),
    ("_OUT_OF_DEVICE_MEMORY",                   Some(OUT_OF_MEMORY),        TheCause),
    ("MemoryError",                             Some(OUT_OF_MEMORY),        TheCause),
    ("Failed to allocate memory",               Some(OUT_OF_MEMORY),        TheCause),
    ("memory allocation of ",                   Some(OUT_OF_MEMORY),        TheCause),
    ("Invalid magic number",                    Some(LOAD_FAILED),          TheCause),
    ("too large for file size",                 Some(LOAD_FAILED),          TheCause),
    ("Invalid flatbuffer",                      Some(LOAD_FAILED),          TheCause),
    ("not a valid Flatbuffer",                  Some(LOAD_FAILED),          TheCause),
    ("Model provided has model identifier",     Some(LOAD_FAILED),          TheCause),
    ("Didn't find op for builtin opcode",       Some(LOAD_FAILED),          TheCause),
    (" locally in ",                            Some(LOAD_FAILED),          TheCause),
    ("Failed to load model",                    Some(LOAD_FAILED),          WhichStep),
    ("Could not open '",                        Some(LOAD_FAILED),          TheCause),
    ("Failed to initialize the interpreter",    Some(LOAD_FAILED),          WhichStep),
    ("Failed to mmap model",                    Some(LOAD_FAILED),          WhichStep),
    ("Hint fully delegated to single delegate", Some(ENGINE_CREATE_FAILED), TheCause),
    ("NPU is supported only",                   Some(ENGINE_CREATE_FAILED), TheCause),
    ("Failed to create engine",                 Some(ENGINE_CREATE_FAILED), ThatItFailed),
    ("_model_executor_factory.cc",              Some(ENGINE_CREATE_FAILED), ThatItFailed),
    ("No adapters found",                       Some(COMPILE_FAILED),       TheCause),
    ("unresolved custom op",                    Some(COMPILE_FAILED),       TheCause),
    ("Select TensorFlow op(s)",                 Some(COMPILE_FAILED),       TheCause),
    ("TfLiteGpuDelegate Init:",                 Some(COMPILE_FAILED),       TheCause),
    ("Failed to create litert::ml_drift",       Some(COMPILE_FAILED),       TheCause),
    ("TfLiteMetalDelegate Prepare:",            Some(COMPILE_FAILED),       TheCause),
    ("Some ops are not accelerated",            Some(COMPILE_FAILED),       TheCause),
    ("Disallowed CPU fallback",                 Some(COMPILE_FAILED),       TheCause),
    ("Unsupported dispatch runtime version",    Some(COMPILE_FAILED),       TheCause),
    ("No usable Dispatch runtime",              Some(COMPILE_FAILED),       WhichStep),
    ("Failed to initialize Dispatch API",       Some(COMPILE_FAILED),       WhichStep),
    ("Failed to modify graph with delegate",    Some(COMPILE_FAILED),       WhichStep),
    ("Failed to apply delegate",                Some(COMPILE_FAILED),       WhichStep),
    ("Failed to initialize kernel",             Some(COMPILE_FAILED),       WhichStep),
    ("Failed to compile model",                 Some(COMPILE_FAILED),       WhichStep),
    ("Failed to create compiled model",         Some(COMPILE_FAILED),       WhichStep),
    ("Failed to allocate tensors",              Some(COMPILE_FAILED),       WhichStep),
    (") failed to prepare",                     Some(COMPILE_FAILED),       WhichStep),
    ("Restored original execution plan",        Some(COMPILE_FAILED),       WhichStep),
    (") failed to invoke",                      Some(INVOKE_FAILED),        WhichStep),
    ("Failed to invoke",                        Some(INVOKE_FAILED),        WhichStep),
    ("Failed to run on the given Interpreter",  Some(INVOKE_FAILED),        WhichStep),
    ("Delegate Invoke: ",                       Some(INVOKE_FAILED),        TheCause),
    ("Run failed: ",                            Some(INVOKE_FAILED),        WhichStep),
    ("Failed to apply template",                Some(RUN_ERROR),            TheCause),
    ("Input token ids are too long",            Some(RUN_ERROR),            TheCause),
    ("Failed to generate content",              Some(RUN_ERROR),            ThatItFailed),
    ("Failed to run litert_lm",                 Some(RUN_ERROR),            ThatItFailed),
    ("Check failed: ",                          Some(RUN_ERROR),            ThatItFailed),
    ("Benchmarking failed",                     Some(RUN_ERROR),            ThatItFailed),
    ("An error occurred",                       Some(RUN_ERROR),            ThatItFailed),
    ("Traceback (most recent call last)",       Some(RUN_ERROR),            ThatItFailed),
    ("CANNOT LINK EXECUTABLE",                  Some(RUN_ERROR),            TheCause),
    ("error while loading shared libraries",    Some(RUN_ERROR),            TheCause),
    ("terminating due to uncaught exception",   Some(PROCESS_CRASHED),      TheCause),
    ("terminating with uncaught exception",     Some(PROCESS_CRASHED),      TheCause),
    ("terminate called after throwing",         Some(PROCESS_CRASHED),      TheCause),
    (" is mismatched",                          None,                       TheCause),
    ("RuntimeError: ",                          None,                       WhichStep),
    ("Error in cpuinfo",                        None,                       Nothing),
    ("couldn't be opened for reading",          None,                       Nothing),
    ("with no current context",                 None,                       Nothing),
    ("BHWC-convertible",                        None,                       Nothing),
    ("TopK requires src tensor",                None,                       Nothing),
    ("could not be loaded and registered",      None,                       Nothing),
];

const STATUSES: [&str; 10] = [
    "INTERNAL: ",
    "UNKNOWN: ",
    "INVALID_ARGUMENT: ",
    "NOT_FOUND: ",
    "UNIMPLEMENTED: ",
    "UNAVAILABLE: ",
    "FAILED_PRECONDITION: ",
    "RESOURCE_EXHAUSTED: ",
    "OUT_OF_RANGE: ",
    "DEADLINE_EXCEEDED: ",
];

static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    let builder = builder.match_kind(MatchKind::LeftmostFirst);
    builder
        .build(SIGNS.iter().map(|sign| sign.0))
        .expect("a few short patterns")
});

#[derive(Default)]
pub struct Reader {
    best: Option<Says>,
    /// Whether the line above was an error, so that a `└` line gives its cause.
    after_error: bool,
    /// The program said that it gave up, or that an inference failed.
    pub run_failed: bool,
    /// The program printed the line with which it ends after a failure.
    pub gave_up: bool,
}

impl Reader {
    /// Gives `Some` for a line that we know; other errors are kept in case the run proves to fail.
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        // Python and logcat may carry errors at any level, but the runtime's own levels hold.
        let calm = message.level.is_some_and(|level| level < Level::Error);
        if calm && message.source.is_some() {
            self.after_error = false;
            return None;
        }
        if self.gave_up {
            facts.began_engine |= is_in_engine_creation(text);
        }
        // A trace's heading and the bare places under it follow harmless statuses too.
        let is_place = text.ends_with(|last: char| last.is_ascii_digit())
            && memchr::memchr(b' ', text.as_bytes()).is_none();
        if is_place || text.starts_with("=== Source Location Trace") {
            return None;
        }
        let mut says = None;
        for found in SEARCH.find_iter(text) {
            let (_, class, weight) = SIGNS[found.pattern()];
            says = says.max(Some(weight));
            self.note_class(class, message, facts);
        }
        if text.starts_with("Failed to apply ") && text.ends_with(" delegate.") {
            says = says.max(Some(WhichStep));
            self.note_class(Some(COMPILE_FAILED), message, facts);
        }
        if text.strip_prefix("Error: ").is_some_and(carries_status) {
            says = says.max(Some(ThatItFailed));
            self.note_class(Some(RUN_ERROR), message, facts);
        }
        // This program's one error line is the status with which it exits, in any words.
        let is_last_word =
            message.source == Some("run_model.cc") && message.level == Some(Level::Error);
        if is_last_word {
            says = says.max(Some(Says::Something));
            let class = if facts.has_timings() {
                INVOKE_FAILED
            } else {
                RUN_ERROR
            };
            self.note_class(Some(class), message, facts);
            self.gave_up = true;
        }
        let known = says.filter(|says| *says != Nothing).map(|_| ());
        let gives_cause = message.is_cause && self.after_error;
        let is_error = message.level == Some(Level::Error) || gives_cause || known.is_some();
        self.after_error = is_error;
        if !is_error || says == Some(Nothing) || (known.is_none() && !is_prose(text)) {
            return known;
        }
        if known.is_some() {
            self.note_known(message, facts);
        }
        let says = if carries_status(text) || (gives_cause && says.is_none()) {
            says.max(Some(Says::Why))
        } else if text.ends_with(']') {
            says.min(Some(ThatItFailed)).or(Some(ThatItFailed))
        } else {
            says.or(Some(Says::Something))
        };
        // The runtime's own words beat those of a script that looked at the file first.
        if says > self.best && !text.starts_with("Failed to inspect model metadata") {
            self.best = says;
            facts.trouble.telling = Some(message.evidence());
        }
        known
    }

    fn note_class(&mut self, class: Option<&'static str>, message: &Message, facts: &mut Facts) {
        let Some(class) = class else { return };
        if class == OUT_OF_MEMORY {
            facts
                .trouble
                .out_of_memory
                .get_or_insert_with(|| message.evidence());
            return;
        }
        self.run_failed |= [INVOKE_FAILED, RUN_ERROR, PROCESS_CRASHED].contains(&class);
        let earliest = |known: &&str| *known == class || Some(*known) == facts.trouble.class;
        facts.trouble.class = CLASSES.into_iter().find(earliest);
    }

    fn note_known(&mut self, message: &Message, facts: &mut Facts) {
        let says = |words: &[&str]| words.iter().any(|word| message.text.contains(word));
        if says(&[
            "Failed to create engine",
            "Failed to run litert_lm",
            "Check failed",
            "Benchmarking failed",
            "An error occurred",
            "Traceback",
            " locally in ",
        ]) {
            self.gave_up = true;
            facts.began_engine |= is_in_engine_creation(message.text);
        }
        if says(&["Restored original execution plan"]) {
            facts.plan_restored = Some(message.evidence());
        }
        if says(&[
            "Failed to apply template",
            "Input token ids",
            "Failed to generate content",
        ]) {
            facts.loaded = Some(true);
        }
        if says(&["TfLiteGpuDelegate", "ml_drift::", "No adapters found"]) {
            facts.attempted = Some(Accelerator::Gpu);
        }
        if says(&["Dispatch", "dispatch runtime", "NPU is supported only"]) {
            facts.attempted = Some(Accelerator::Npu);
        }
        if says(&["No adapters found"]) {
            facts
                .unavailable
                .insert(Accelerator::Gpu, message.evidence());
        }
        if says(&[
            "No usable Dispatch runtime",
            "Failed to initialize Dispatch API",
        ]) {
            facts.active.remove(&Accelerator::Npu);
            facts
                .unavailable
                .insert(Accelerator::Npu, message.evidence());
        }
    }
}

/// A place, in the trace of the error that ended the program, where an engine is put together.
fn is_in_engine_creation(text: &str) -> bool {
    let files = [
        "engine_impl.cc:",
        "engine_advanced_impl.cc:",
        "_executor_factory.cc:",
    ];
    files.iter().any(|file| text.contains(file))
}

/// A status with a message, not just the place where it was raised.
fn carries_status(text: &str) -> bool {
    let message = STATUSES.iter().find_map(|status| text.split_once(status));
    message.is_some_and(|(_, message)| !message.starts_with("ERROR: ["))
}

/// Not a frame of a trace, a rule or a stray bracket.
fn is_prose(text: &str) -> bool {
    text.contains(' ')
        && !text.starts_with(['=', '@', '*', '#'])
        && !text.starts_with("Stack trace")
}
