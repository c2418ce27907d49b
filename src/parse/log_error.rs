//! The limits of a log, and why one is refused.

/// The longest real lines, refusals with fused tensor names, are a few kilobytes.
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// The largest real model has about a thousand distinct placement lines, and a dozen lists.
pub const MAX_DISTINCT_LINES: usize = 20_000;
pub const MAX_LISTS: usize = 2_000;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this is a model, not a log; `bench inspect` shows it and `bench run` measures it")]
    IsAModel,
    #[error("this is a {0} archive; unpack it first, since only gzip is read directly")]
    Archive(&'static str),
    #[error("this is JSON in a gzip file; unpack it first, since only logs are read from gzip")]
    PackedJson,
    #[error("line {0} is longer than {limit} MiB, so this is not a log", limit = MAX_LINE_BYTES >> 20)]
    LineTooLong(u64),
    #[error(
        "by line {0} one process has over {MAX_DISTINCT_LINES} distinct placement lines or \
         {MAX_LISTS} lists of refusals; split the log into one file a run"
    )]
    TooManyDistinctLines(u64),
    #[error(
        "nothing in it comes from a runtime that bench knows. Looked for: `Replacing … node(s) with delegate` and GPU refusal \
         lines; the results and errors of litert_lm_main, litert_lm_advanced_main, litert-lm, \
         litert-benchmark, benchmark_model, run_model and label_image; errors and stack traces of \
         LiteRT, LiteRT-LM, MediaPipe, QNN and ONNX Runtime; crash reports and low-memory kills; ONNX Runtime's node placements"
    )]
    NothingRecognised,
}
