//! Turns the suite's workloads and the sweep flags into a cell's conditions.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::profile::Profile;
use super::sides::Sides;
use super::subject::{DRAFTER, Subject};
use super::suite::Workload;
use crate::record::{Accelerator, Conditions, Precision};

const PREFILL_TOKENS: u32 = 128;
const DECODE_TOKENS: u32 = 32;
/// The runtime's own choice for a model whose cache can take any size.
const RESIZABLE_CONTEXT: u32 = 4096;
/// This is more than a night's work on any device, so a larger sweep is a mistake.
pub const MAX_WORKLOADS: usize = 1000;

/// The values that a request gives for each condition. Every combination of them is a cell.
#[derive(Clone, Debug, Default)]
pub struct Sweep {
    pub prefill_tokens: Vec<NonZeroU32>,
    pub decode_tokens: Vec<NonZeroU32>,
    pub context_length: Vec<NonZeroU32>,
    pub depth: Vec<u32>,
    pub speculative: Vec<bool>,
    /// These two replace the lists in a model's entry.
    pub images: Vec<PathBuf>,
    pub audio: Vec<PathBuf>,
    pub threads: Vec<NonZeroU32>,
    pub precision: Vec<Precision>,
}

/// Every combination of `base` with the values that the flags give.
pub fn sweep(base: &[Workload], requested: &Sweep) -> Result<Vec<Workload>> {
    let mut sweep = match base {
        [] => vec![Workload::default()],
        _ => base.to_vec(),
    };
    let all = &mut sweep;
    vary(all, &requested.prefill_tokens, |it| &mut it.prefill_tokens)?;
    vary(all, &requested.decode_tokens, |it| &mut it.decode_tokens)?;
    vary(all, &requested.context_length, |it| &mut it.context_length)?;
    vary(all, &requested.depth, |it| &mut it.depth)?;
    vary(all, &requested.speculative, |it| &mut it.speculative)?;
    vary(all, &requested.threads, |it| &mut it.threads)?;
    vary(all, &requested.precision, |it| &mut it.precision)?;
    Ok(sweep)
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
        for mut workload in std::mem::take(all) {
            for &value in values {
                *field(&mut workload) = Some(value);
                all.push(workload);
            }
        }
    }
    Ok(())
}

/// Speeds are comparable only in contexts of one length. So unless one is asked for, the two bundles
/// of `--against` both get the shorter of their usual ones.
pub fn for_both_sides(mut workload: Workload, sides: &Sides) -> Result<Workload> {
    if let Some(base) = &sides.base
        && base.is_language_model()
    {
        let shorter = context_of(base, workload)?.min(context_of(&sides.new, workload)?);
        workload.context_length = NonZeroU32::new(shorter);
    }
    Ok(workload)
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
    if accelerator == Accelerator::Gpu && subject.model.format().is_litert() {
        conditions.precision = workload.precision;
    }
    // A graph may leave some nodes to the CPU on any accelerator. A language model does not.
    if accelerator == Accelerator::Cpu || !subject.is_language_model() {
        conditions.threads = workload.threads.map(u32::from).or(profile.threads);
    }
    if subject.is_language_model() {
        set_tokens(&mut conditions, subject, workload)?;
        let contents = &subject.cases[0].bundle.contents;
        ensure!(
            workload.speculative != Some(true) || contents.section(DRAFTER).is_some(),
            "{} has no drafter, so it cannot decode speculatively: leave out --speculative on",
            subject.entry.path
        );
        conditions.speculative = workload.speculative;
    }
    Ok(conditions)
}

/// The context that is asked for, or else the bundle's usual one.
fn context_of(subject: &Subject, workload: Workload) -> Result<u32> {
    let own = subject.model.context();
    let most = own.length().unwrap_or(u32::MAX);
    if let Some(asked) = workload.context_length.map(u32::from) {
        ensure!(
            asked <= most,
            "{} has a context of at most {most} tokens: lower --context-length from {asked}, or export it with a longer cache",
            subject.entry.path
        );
        return Ok(asked);
    }
    if own.length().is_some() && !own.resizable {
        return Ok(most);
    }
    let needed = (workload.prefill_tokens.map_or(PREFILL_TOKENS, u32::from))
        .saturating_add(workload.decode_tokens.map_or(DECODE_TOKENS, u32::from))
        .saturating_add(workload.depth.unwrap_or(0));
    let wanted = own.declared.unwrap_or(RESIZABLE_CONTEXT).max(needed);
    Ok(wanted.min(most))
}

fn set_tokens(conditions: &mut Conditions, subject: &Subject, workload: Workload) -> Result<()> {
    let path = &subject.entry.path;
    let context = context_of(subject, workload)?;
    let decode = workload.decode_tokens.map_or(DECODE_TOKENS, u32::from);
    let depth = workload.depth.unwrap_or(0);
    let prefill = workload.prefill_tokens.map(u32::from);
    let prefill = prefill.unwrap_or(PREFILL_TOKENS.min(context / 2).max(1));
    ensure!(
        prefill < context,
        "a prompt of {prefill} tokens leaves no room to decode in the {context}-token context of {path}: lower --prefill-tokens to {} or less",
        context.saturating_sub(decode).max(1)
    );
    if depth > 0 {
        let entry = &subject.entry;
        let deepest = context.saturating_sub(prefill).saturating_sub(decode);
        ensure!(
            depth <= deepest,
            "a depth of {depth} tokens, a prompt of {prefill} and a reply of {decode} do not fit in the {context}-token context of {path}: lower --depth to {deepest} or less"
        );
        ensure!(
            entry.images.is_empty() && entry.audio.is_empty(),
            "the runtime reads a picture or a recording only in a new conversation, so --depth cannot go with --image or --audio"
        );
        conditions.depth = Some(depth);
    }
    conditions.prefill_tokens = Some(prefill);
    conditions.decode_tokens = Some(decode);
    conditions.context_length = Some(context);
    Ok(())
}
