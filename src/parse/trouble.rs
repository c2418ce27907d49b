//! Error lines: which stage failed, and which line says most about why.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::message::{Level, Message};
use super::{Facts, Step};
use crate::record::Accelerator;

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

#[rustfmt::skip]
const SIGNS: &[(&str, Option<Step>, Says)] = &[
    ("bad_alloc",                               None,        TheCause),
    ("Cannot allocate memory",                  None,        TheCause),
    ("ut of memory",                            None,        TheCause),
    ("ut of host memory",                       None,        TheCause),
    ("_OUT_OF_HOST_MEMORY",                     None,        TheCause),
    ("_OUT_OF_DEVICE_MEMORY",                   None,        TheCause),
    ("MemoryError",                             None,        TheCause),
    ("Failed to allocate memory",               None,        TheCause),
    ("memory allocation of ",                   None,        TheCause),
    ("Invalid magic number",                    Some(Step::Load),          TheCause),
    ("too large for file size",                 Some(Step::Load),          TheCause),
    ("Invalid flatbuffer",                      Some(Step::Load),          TheCause),
    ("not a valid Flatbuffer",                  Some(Step::Load),          TheCause),
    ("Model provided has model identifier",     Some(Step::Load),          TheCause),
    ("Didn't find op for builtin opcode",       Some(Step::Load),          TheCause),
    (" locally in ",                            Some(Step::Load),          TheCause),
    ("Failed to load model",                    Some(Step::Load),          WhichStep),
    ("Could not open '",                        Some(Step::Load),          TheCause),
    ("Failed to initialize the interpreter",    Some(Step::Load),          WhichStep),
    ("Failed to mmap model",                    Some(Step::Load),          WhichStep),
    ("Hint fully delegated to single delegate", Some(Step::CreateEngine), TheCause),
    ("NPU is supported only",                   Some(Step::CreateEngine), TheCause),
    ("Failed to create engine",                 Some(Step::CreateEngine), ThatItFailed),
    ("_model_executor_factory.cc",              Some(Step::CreateEngine), ThatItFailed),
    ("No adapters found",                       Some(Step::Compile),       TheCause),
    ("unresolved custom op",                    Some(Step::Compile),       TheCause),
    ("Select TensorFlow op(s)",                 Some(Step::Compile),       TheCause),
    ("TfLiteGpuDelegate Init:",                 Some(Step::Compile),       TheCause),
    ("Failed to create litert::ml_drift",       Some(Step::Compile),       TheCause),
    ("TfLiteMetalDelegate Prepare:",            Some(Step::Compile),       TheCause),
    ("Some ops are not accelerated",            Some(Step::Compile),       TheCause),
    ("Disallowed CPU fallback",                 Some(Step::Compile),       TheCause),
    ("Unsupported dispatch runtime version",    Some(Step::Compile),       TheCause),
    ("No usable Dispatch runtime",              Some(Step::Compile),       WhichStep),
    ("Failed to initialize Dispatch API",       Some(Step::Compile),       WhichStep),
    ("Failed to modify graph with delegate",    Some(Step::Compile),       WhichStep),
    ("Failed to apply delegate",                Some(Step::Compile),       WhichStep),
    ("Failed to initialize kernel",             Some(Step::Compile),       WhichStep),
    ("Failed to compile model",                 Some(Step::Compile),       WhichStep),
    ("Failed to create compiled model",         Some(Step::Compile),       WhichStep),
    ("Failed to allocate tensors",              Some(Step::Compile),       WhichStep),
    (") failed to prepare",                     Some(Step::Compile),       WhichStep),
    ("Restored original execution plan",        Some(Step::Compile),       WhichStep),
    (") failed to invoke",                      Some(Step::Invoke),        WhichStep),
    ("Failed to invoke",                        Some(Step::Invoke),        WhichStep),
    ("Failed to run on the given Interpreter",  Some(Step::Invoke),        WhichStep),
    ("Delegate Invoke: ",                       Some(Step::Invoke),        TheCause),
    ("Run failed: ",                            Some(Step::Invoke),        WhichStep),
    ("Failed to apply template",                Some(Step::Unnamed),            TheCause),
    ("Input token ids are too long",            Some(Step::Unnamed),            TheCause),
    ("Failed to generate content",              Some(Step::Unnamed),            ThatItFailed),
    ("Failed to run litert_lm",                 Some(Step::Unnamed),            ThatItFailed),
    ("Check failed: ",                          Some(Step::Unnamed),            ThatItFailed),
    ("Benchmarking failed",                     Some(Step::Unnamed),            ThatItFailed),
    ("An error occurred",                       Some(Step::Unnamed),            ThatItFailed),
    ("Traceback (most recent call last)",       Some(Step::Unnamed),            ThatItFailed),
    ("CANNOT LINK EXECUTABLE",                  Some(Step::Unnamed),            TheCause),
    ("error while loading shared libraries",    Some(Step::Unnamed),            TheCause),
    ("terminating due to uncaught exception",   Some(Step::Unnamed),      TheCause),
    ("terminating with uncaught exception",     Some(Step::Unnamed),      TheCause),
    ("terminate called after throwing",         Some(Step::Unnamed),      TheCause),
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
            if found.pattern().as_usize() < 9 {
                (facts.trouble.out_of_memory).get_or_insert_with(|| message.evidence());
            }
            facts.trouble.uncaught |= SIGNS[found.pattern()].0.starts_with("terminat");
            self.note_class(class, facts);
        }
        if text.starts_with("Failed to apply ") && text.ends_with(" delegate.") {
            says = says.max(Some(WhichStep));
            self.note_class(Some(Step::Compile), facts);
        }
        if text.strip_prefix("Error: ").is_some_and(carries_status) {
            says = says.max(Some(ThatItFailed));
            self.note_class(Some(Step::Unnamed), facts);
        }
        // This program's one error line is the status with which it exits, in any words.
        let is_last_word =
            message.source == Some("run_model.cc") && message.level == Some(Level::Error);
        if is_last_word {
            says = says.max(Some(Says::Something));
            let class = if facts.has_timings() {
                Step::Invoke
            } else {
                Step::Unnamed
            };
            self.note_class(Some(class), facts);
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

    fn note_class(&mut self, step: Option<Step>, facts: &mut Facts) {
        self.run_failed |= step >= Some(Step::Invoke);
        facts.trouble.step = step.into_iter().chain(facts.trouble.step).min();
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
