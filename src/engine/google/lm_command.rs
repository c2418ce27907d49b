//! The Python command `litert-lm benchmark`.

use super::flags::Flags;
use super::spec::{Origin, Spec};
use crate::engine::{interface::LaunchRequest, npu::Npu};
use crate::parse::Program;
use crate::record::Precision;

pub const SPEC: Spec = Spec {
    program: Program::LitertLmCommand,
    help: &["benchmark", "--help"],
    origin: Origin::Installed,
    how_to_get: "run `pip install litert-lm`",
    conditions: |asked| match asked.precision {
        Some(Precision::Fp32) => Err("cannot be set to fp32"),
        _ => Ok(asked),
    },
    flags,
    replies: None,
};

fn flags(request: &LaunchRequest, _: Option<&Npu>, flags: &mut Flags) {
    let conditions = request.conditions;
    flags.args = vec!["benchmark".into(), request.model.into()];
    flags.need("--backend", conditions.accelerator);
    flags.need_some("--prefill-tokens", conditions.prefill_tokens);
    flags.need_some("--decode-tokens", conditions.decode_tokens);
    flags.need_some("--max-num-tokens", conditions.context_length);
    flags.need_some("--cpu-thread-count", conditions.threads);
    flags.need("--cache", request.cache_dir.map_or("no", |_| "disk"));
    flags.switch("--verbose");
}
