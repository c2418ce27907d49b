//! The finding and what to do about it, in a sentence.

use super::causes::is_to_blame;
use super::remedies::ERRORS;
use crate::record::{Accelerator, Audit, Conditions, Parity, failure};

/// `None` when all is well. May be asked again once parity or generation has been checked.
pub fn advice(audit: &Audit, conditions: &Conditions) -> Option<String> {
    let place = title(conditions.accelerator);
    let sentence = if let Some(parity) = audit.parity.as_ref().filter(|parity| !parity.output_match)
    {
        on_parity(parity, place)
    } else if let Some(problem) = audit
        .generation
        .as_ref()
        .and_then(|check| check.problem.as_ref())
    {
        on_error(problem).unwrap_or_else(|| {
            let next = match conditions.accelerator {
                Accelerator::Cpu => "check the bundle's chat template, tokenizer and quantisation",
                _ => "if the CPU answers well, try fp32 precision",
            };
            format!(
                "The answer to a real prompt is wrong ({}); {next}",
                problem.trim_end_matches('.')
            )
        })
    } else if let Some(class) = &audit.failure_class {
        on_failure(audit, class, place)
    } else {
        on_causes(audit, place)?
    };
    Some(sentence + ".")
}

pub fn title(accelerator: Accelerator) -> &'static str {
    match accelerator {
        Accelerator::Cpu => "CPU",
        Accelerator::Gpu => "GPU",
        Accelerator::Npu => "NPU",
        Accelerator::Nnapi => "NNAPI delegate",
        Accelerator::Hexagon => "Hexagon DSP",
        Accelerator::External => "external delegate",
    }
}

fn on_parity(parity: &Parity, place: &str) -> String {
    let from = parity
        .first_divergence
        .as_ref()
        .map_or_else(String::new, |first| {
            let module = first
                .module
                .as_ref()
                .map_or_else(String::new, |module| format!(" in {module}"));
            format!(" from node {} ({}{module}) on", first.node, first.op)
        });
    let next = match parity.fp32_cures {
        Some(true) => {
            "fp32 cures it, so run in fp32 or keep that node's values within fp16's range and precision"
        }
        Some(false) => {
            "fp32 does not cure it, so suspect the kernel: keep that op on the CPU and report it"
        }
        None => "do not ship it there before finding out why",
    };
    format!("On the {place} the output differs from the CPU's{from}; {next}")
}

fn on_error(error: &str) -> Option<String> {
    let known = ERRORS.iter().find(|(words, _)| error.contains(words));
    known.map(|(_, advice)| (*advice).to_owned())
}

fn on_failure(audit: &Audit, class: &str, place: &str) -> String {
    let error = audit.error.as_deref().unwrap_or_default();
    let causes = || on_causes(audit, place);
    match class {
        failure::OUT_OF_MEMORY => "Memory ran out; use a smaller or more quantised model, a shorter context or a disk cache".into(),
        failure::TIMEOUT => "It did not finish in time; raise --timeout, or check whether memory ran out".into(),
        failure::SILENT_CPU_FALLBACK => causes().unwrap_or_else(|| {
            format!("The CPU ran it, not the {place}, so there is no {place} speed; check that the device has one and that its libraries are in place")
        }),
        failure::PROCESS_CRASHED if error.contains("SIGKILL") || error.contains("was killed") => {
            "The run was cut short, most often for lack of memory; look for `lowmemorykiller` in logcat, or for the kernel's OOM killer".into()
        }
        _ => {
            let needs_all = (class == failure::ENGINE_CREATE_FAILED).then(causes).flatten();
            let needs_all = needs_all.map(|causes| format!("The engine starts only if the {place} takes every op. {causes}"));
            (on_error(error).or(needs_all).or_else(causes)).unwrap_or_else(|| match place {
                "CPU" => "It fails on the CPU; try another runtime version, and report the error line with the model".into(),
                _ => format!("It fails on the {place}; run it on the CPU to tell a fault of the model from one of the delegate"),
            })
        }
    }
}

/// Blames the first cause whose reason is known.
fn on_causes(audit: &Audit, place: &str) -> Option<String> {
    let known = audit.causes.iter().find(|cause| is_to_blame(cause));
    let cause = known.or(audit.causes.first())?;
    let mut what = match &cause.remedy {
        Some(_) if cause.kind == "unsupported_op" => {
            format!("{} ({})", cause.reason, some_of(&cause.ops))
        }
        Some(_) if known.is_some() => cause.reason.clone(),
        _ => format!("refusals of {} ({})", some_of(&cause.ops), cause.reason),
    };
    if !cause.modules.is_empty() {
        what += &format!(" in {}", some_of(&cause.modules));
    }
    let remedy = cause
        .remedy
        .as_deref()
        .unwrap_or("rewrite those ops in another form, and export again");
    let lines: u64 = audit
        .causes
        .iter()
        .map(|cause| u64::from(cause.count))
        .sum();
    let finding = match (
        audit.delegated_ops.zip(audit.total_ops),
        cause.nodes_won_back,
    ) {
        (Some((delegated, total)), won) if delegated < total => {
            let off = format!("{} of {total} ops stay off the {place}", total - delegated);
            match won.filter(|won| *won > 0) {
                Some(won) if audit.causes.len() > 1 => {
                    format!("{off}, chiefly for {what} (mending that alone wins back {won})")
                }
                _ if audit.causes.len() > 1 => format!(
                    "{off}; {} of the {lines} refused lines are for {what}",
                    cause.count
                ),
                _ => format!("{off}, for {what}"),
            }
        }
        _ => format!("Ops stay off the {place} for {what}"),
    };
    Some(format!("{finding}: {remedy}"))
}

/// `A, B, C and 4 more`
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
