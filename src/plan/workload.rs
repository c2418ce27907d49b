//! Turns the suite's workloads and the sweep flags into a cell's conditions.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};

use super::options::Options;
use super::profile::Profile;
use super::subject::Subject;
use super::suite::Workload;
use crate::record::{Accelerator, Conditions};

const PREFILL_TOKENS: u32 = 128;
const DECODE_TOKENS: u32 = 32;
/// The runtime's own choice for a model whose cache can take any size.
const RESIZABLE_CONTEXT: u32 = 4096;
/// This is more than a night's work on any device, so a larger sweep is a mistake.
pub const MAX_WORKLOADS: usize = 1000;

/// Every combination of `base` with the values that the flags give.
pub fn sweep(base: &[Workload], options: &Options) -> Result<Vec<Workload>> {
    let mut all = if base.is_empty() {
        vec![Workload::default()]
    } else {
        base.to_vec()
    };
    vary(&mut all, &options.prefill_tokens, |workload| {
        &mut workload.prefill_tokens
    })?;
    vary(&mut all, &options.decode_tokens, |workload| {
        &mut workload.decode_tokens
    })?;
    vary(&mut all, &options.context_length, |workload| {
        &mut workload.context_length
    })?;
    vary(&mut all, &options.threads, |workload| &mut workload.threads)?;
    vary(&mut all, &options.precision, |workload| {
        &mut workload.precision
    })?;
    Ok(all)
}

fn vary<T: Copy>(
    all: &mut Vec<Workload>,
    values: &[T],
    field: fn(&mut Workload) -> &mut Option<T>,
) -> Result<()> {
    ensure!(
        all.len() * values.len().max(1) <= MAX_WORKLOADS,
        "a sweep may have at most {MAX_WORKLOADS} combinations"
    );
    if !values.is_empty() {
        let with = |mut workload, value: &T| {
            *field(&mut workload) = Some(*value);
            workload
        };
        *all = all
            .iter()
            .flat_map(|&workload| values.iter().map(move |value| with(workload, value)))
            .collect();
    }
    Ok(())
}

/// Leaves out what does not apply to this model or accelerator, so that like cells are equal.
pub fn conditions(
    subject: &Subject,
    profile: &Profile,
    accelerator: Accelerator,
    workload: Workload,
) -> Result<Conditions> {
    let mut conditions = Conditions::on(accelerator);
    conditions.affinity = profile.affinity.clone();
    conditions.precision = workload
        .precision
        .filter(|_| accelerator == Accelerator::Gpu && subject.model.format().is_litert());
    // A graph may leave some nodes to the CPU on any accelerator. A language model does not.
    if accelerator == Accelerator::Cpu || !subject.is_language_model() {
        conditions.threads = workload.threads.map(NonZeroU32::get).or(profile.threads);
    }
    if subject.is_language_model() {
        set_tokens(&mut conditions, subject, workload)?;
    }
    Ok(conditions)
}

fn set_tokens(conditions: &mut Conditions, subject: &Subject, workload: Workload) -> Result<()> {
    let (path, own) = (&subject.entry.path, subject.model.context());
    let [prefill, decode, asked] = [
        workload.prefill_tokens,
        workload.decode_tokens,
        workload.context_length,
    ]
    .map(|count| count.map(NonZeroU32::get));
    let most = subject.model.context_length();
    if let (Some(asked), Some(most)) = (asked, most) {
        ensure!(
            asked <= most,
            "{path} has a context of at most {most} tokens: lower --context-length from {asked}, or export it with a longer cache"
        );
    }
    let decode = decode.unwrap_or(DECODE_TOKENS);
    let usual = match most {
        Some(most) if !own.resizable => most,
        _ => {
            let needed = prefill.unwrap_or(PREFILL_TOKENS).saturating_add(decode);
            own.declared
                .unwrap_or(RESIZABLE_CONTEXT)
                .max(needed)
                .min(most.unwrap_or(u32::MAX))
        }
    };
    let context = asked.unwrap_or(usual);
    let prefill = prefill.unwrap_or(PREFILL_TOKENS.min(context / 2).max(1));
    ensure!(
        prefill < context,
        "a prompt of {prefill} tokens leaves no room to decode in the {context}-token context of {path}: lower --prefill-tokens to {} or less",
        context.saturating_sub(decode).max(1)
    );
    conditions.prefill_tokens = Some(prefill);
    conditions.decode_tokens = Some(decode);
    conditions.context_length = Some(context);
    Ok(())
}
