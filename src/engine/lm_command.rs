//! The Python command `litert-lm benchmark`.

use super::flags::Flags;
use super::spec::{Job, Spec, read_log};
use crate::parse::Program;
use crate::record::Precision;

pub const SPEC: Spec = Spec {
    program: Program::LitertLmCommand,
    help: &["benchmark", "--help"],
    published: |_, _| None,
    otherwise: "run `pip install litert-lm`",
    conditions: |asked| match asked.precision {
        Some(Precision::Fp32) => Err("cannot be set to fp32"),
        _ => Ok(asked),
    },
    flags,
    read: read_log,
    caches_beside_model: true,
    prints_replies: false,
};

fn flags(job: &Job, flags: &mut Flags) -> Option<String> {
    let conditions = job.request.conditions;
    flags.args.extend(["benchmark".into(), job.model.into()]);
    flags.need("--backend", conditions.accelerator);
    flags.need_some("--prefill-tokens", conditions.prefill_tokens);
    flags.need_some("--decode-tokens", conditions.decode_tokens);
    flags.need_some("--max-num-tokens", conditions.context_length);
    flags.need_some("--cpu-thread-count", conditions.threads);
    flags.need(
        "--cache",
        if job.request.cache_dir.is_some() {
            "disk"
        } else {
            "no"
        },
    );
    flags.switch("--verbose");
    None
}
