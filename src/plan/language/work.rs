//! Turns a language model's cell into the runner's task.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::probes::{self, DECODE, OWN_TEXT};
use super::sections::accelerator_of;
use crate::audit::generation;
use crate::plan::subject::{AUDIO, AUDIO_ENCODER, IMAGE, Subject, VISION_ENCODER};
use crate::plan::{Cell, Plan};
use crate::record::{Accelerator, Conditions, SectionCheck};
use crate::runner::wire::{BundleCheck, BundleFindings, LanguageTask, LogitsTask, Media, Probe};

/// The reference's predictions of this many tokens take 2 GiB on the device, with the largest vocabularies.
const MAX_COMPARED_TOKENS: usize = 2048;
const USUAL_COMPARED_TOKENS: u32 = 256;
/// Our own text goes on for this many tokens after the longest prefill and the sliding window.
const TOKENS_BEYOND: u32 = 32;
/// Enough for a first figure, where nobody asked for one.
const FEW_COMPARED_TOKENS: u32 = 64;

/// The untimed work of a launch.
#[derive(Clone, Debug, serde::Serialize)]
pub enum Work {
    /// These probes, and then the cell's text, prompts and questions.
    Check(Vec<Probe>),
    /// Scores each of these texts.
    Passages(Vec<String>),
    Logits(LogitsTask),
}

/// The probes of a cell's first launch.
pub fn probes_of(cell: &Cell) -> Vec<Probe> {
    let context = cell.conditions.context_length.unwrap_or(u32::MAX);
    probes::probes(&cell.subject.model, context, cell.case().bundle.is_compared)
}

/// `inputs` and `text` are the paths of the case's files on the device, and `findings` the path that
/// the results of `work` go to.
pub fn task(
    cell: &Cell,
    conditions: &Conditions,
    work: Option<Work>,
    inputs: &BTreeMap<&str, &String>,
    text: Option<String>,
    findings: &str,
) -> LanguageTask {
    let subject = &cell.subject;
    let bundle = &cell.case().bundle;
    let media = |input: &str, encoder: &str| {
        let encoder = bundle.contents.section(encoder)?;
        Some(Media {
            path: (*inputs.get(input)?).clone(),
            is_on_cpu: accelerator_of(encoder, conditions.accelerator) == Accelerator::Cpu,
        })
    };
    let mut task = LanguageTask {
        prefill_tokens: conditions.prefill_tokens.unwrap_or(1),
        decode_tokens: conditions.decode_tokens.unwrap_or(1),
        context_length: conditions.context_length,
        depth: conditions.depth,
        image: conditions.image.as_ref().and(media(IMAGE, VISION_ENCODER)),
        audio: conditions.audio.as_ref().and(media(AUDIO, AUDIO_ENCODER)),
        speculative: conditions.speculative,
        ..LanguageTask::default()
    };
    let findings = findings.to_owned();
    match work {
        None => {}
        Some(Work::Check(probes)) => {
            let prompts = generation::prompts(&subject.entry.prompts);
            task.prompts = prompts.into_iter().map(|prompt| prompt.text).collect();
            task.text = text;
            task.check = Some(BundleCheck {
                text: OWN_TEXT.to_owned(),
                probes,
                keeps_state: probes::keeps_state(&subject.model),
                wants_text_tokens: bundle.is_compared,
                passages: Vec::new(),
                questions: bundle.questions.iter().map(|it| it.as_asked()).collect(),
                findings,
            });
        }
        Some(Work::Passages(passages)) => {
            task.check = Some(BundleCheck {
                passages,
                findings,
                ..BundleCheck::default()
            });
        }
        Some(Work::Logits(logits)) => task.logits = Some(LogitsTask { findings, ..logits }),
    }
    task
}

/// The tokens on which the cell's predictions are compared with those of `other`, in windows that
/// fit both contexts. `is_asked` says whether the user wants the figures.
pub fn compared_windows(
    cell: &Cell,
    other: &Subject,
    findings: &BundleFindings,
    is_asked: bool,
) -> Vec<Vec<i32>> {
    let case = cell.case();
    let contexts = [cell.conditions.context_length, other.model.context_length()];
    let context = contexts.into_iter().flatten().min().unwrap_or(u32::MAX);
    let room = (context as usize).saturating_sub(findings.start_token.iter().len());
    let count = if case.text.is_some() {
        MAX_COMPARED_TOKENS
    } else if is_asked {
        let prefills = probes::prefills(&cell.subject.model);
        let longest_prefill = prefills.last().map_or(0, |(length, _)| *length);
        let window = case.bundle.contents.sliding_window.unwrap_or(0);
        let beyond = longest_prefill.max(window).saturating_add(TOKENS_BEYOND);
        room.min(USUAL_COMPARED_TOKENS.max(beyond) as usize)
    } else {
        room.min(FEW_COMPARED_TOKENS as usize)
    };
    let tokens = &findings.text_tokens[..count.min(findings.text_tokens.len())];
    let with_start = |window: &[i32]| [findings.start_token.as_slice(), window].concat();
    tokens.chunks(room.max(1)).map(with_start).collect()
}

/// The task that predicts `windows` with `subject`, or why its `decode` signature cannot run alone.
pub fn logits_task(
    subject: &Subject,
    windows: &[Vec<i32>],
    known_tokens: &[i32],
) -> Result<LogitsTask, &'static str> {
    if subject.model.is_precompiled() {
        return Err("a bundle that was compiled for an NPU gives no logits");
    }
    let contents = &subject.cases[0].bundle.contents;
    let has_decode = probes::main_signatures(&subject.model).any(|it| it.name == DECODE);
    let (true, Some(main)) = (has_decode, contents.section(SectionCheck::MAIN)) else {
        return Err("the bundle has no decode signature");
    };
    let mut embedders = Vec::new();
    for (input, name) in [
        ("embeddings", "embedder"),
        ("per_layer_embeddings", "per_layer_embedder"),
    ] {
        let section = contents.section(name);
        embedders.extend(section.map(|it| (input.to_owned(), it.bytes.clone())));
    }
    Ok(LogitsTask {
        decoder: main.bytes.clone(),
        embedders,
        sliding_window: contents.sliding_window,
        known_tokens: known_tokens.to_vec(),
        windows: windows.to_vec(),
        reference_rows: String::new(),
        is_reference: false,
        findings: String::new(),
    })
}

/// The part of a cell that only our own runner can do.
pub fn needs_builtin_runner(cell: &Cell) -> Option<&'static str> {
    let conditions = &cell.conditions;
    let has_questions = !cell.case().bundle.questions.is_empty();
    let flags = [
        ("--depth", conditions.depth.is_some()),
        ("--image", conditions.image.is_some()),
        ("--audio", conditions.audio.is_some()),
        ("--speculative", conditions.speculative.is_some()),
        ("a language model's --data", has_questions),
    ];
    let used = flags.into_iter().find(|(_, is_used)| *is_used);
    used.map(|(flag, _)| flag)
}

/// For each bundle whose context is swept, the lengths that it allows.
pub fn context_notes(plan: &Plan) -> Vec<String> {
    let mut notes = Vec::new();
    for device in &plan.devices {
        for cell in &device.cells {
            let is_another_length = |other: &Cell| {
                Arc::ptr_eq(&other.subject, &cell.subject)
                    && other.conditions.context_length != cell.conditions.context_length
            };
            if device.cells.iter().any(is_another_length)
                && let Some(allowed) = cell.subject.model.context().allowed_lengths()
            {
                let note = format!("{} allows {allowed}", cell.subject.info.id);
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
    }
    notes
}
