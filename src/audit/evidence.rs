//! The lines behind what is published, with repeats folded.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::outcome::Failure;
use super::scope::Scope;
use super::{causes, fallback};
use crate::parse::is_composite_body;
use crate::record::Evidence;

/// This many placement lines, the largest, are kept apart. The others are folded by delegate.
const MAX_CLAIMS: usize = 40;

pub fn gather(scope: &Scope, failure: Option<&Failure>) -> Vec<Evidence> {
    let mut lines = placement_lines(scope);
    for line in single_lines(scope, failure) {
        match lines.iter_mut().find(|seen| seen.text == line.text) {
            Some(seen) if seen.line == line.line => {}
            Some(seen) => seen.count = seen.count.saturating_add(line.count),
            None => lines.push(line.clone()),
        }
    }
    lines.sort_by_key(|line| line.line.unwrap_or(u64::MAX));
    lines
}

/// The delegates' claims and refusals, of which a log may have thousands.
fn placement_lines(scope: &Scope) -> Vec<Evidence> {
    let mut lines = Vec::<Evidence>::new();
    let mut positions = HashMap::new();
    let mut fold = |key: String, line: &Evidence| {
        let position = *positions.entry(key).or_insert(lines.len());
        match lines.get_mut(position) {
            Some(first) => first.count = first.count.saturating_add(line.count),
            None => lines.push(line.clone()),
        }
    };
    let mut claims = scope.claims.clone();
    claims.extend(&scope.facts.compiled);
    claims.sort_by_cached_key(|it| (!scope.is_own(it), Reverse(it.total), it.delegated));
    for (rank, claim) in claims.into_iter().enumerate() {
        let is_body = claim.name.as_deref().is_some_and(is_composite_body);
        let key = if is_body || rank >= MAX_CLAIMS {
            &claim.delegate
        } else {
            &claim.line.text
        };
        fold(format!("{is_body} {key}"), &claim.line);
    }
    for list in &scope.refusals {
        for refusal in &list.lines {
            let key = format!("{}: {}", refusal.op, causes::key_of(refusal));
            fold(key, &refusal.line);
        }
        if let Some(split) = &list.split {
            fold(split.line.text.clone(), &split.line);
        }
    }
    for refusal in &scope.facts.npu.refusals {
        fold(refusal.key(), &refusal.line);
    }
    lines
}

fn single_lines<'a>(scope: &Scope<'a>, failure: Option<&'a Failure>) -> Vec<&'a Evidence> {
    let facts = scope.facts;
    let mut lines = Vec::from_iter(facts.providers.iter().map(|provider| &provider.line));
    lines.extend(scope.coverage.map(|summary| &summary.line));
    lines.extend(facts.all_delegated.iter().map(|(_, line)| line));
    lines.extend(facts.adapter.iter().map(|(_, line)| line));
    lines.extend(&facts.errors.skipped_gpu_work);
    lines.extend(&facts.npu.on_cpu_device);
    if scope.own.is_empty() {
        lines.extend(facts.active.get(&scope.accelerator));
    }
    if failure.is_none() || facts.figures.values().any(|figure| *figure == 0.0) {
        lines.extend(&facts.figure_lines);
    }
    if let Some(failure) = failure {
        lines.extend(&failure.line);
        lines.extend(facts.unavailable.get(&scope.accelerator));
        lines.extend(fallback::error(facts, scope.accelerator));
        lines.extend(&facts.plan_restored);
        lines.extend(&facts.errors.needed_version);
        lines.extend(&facts.no_opencl);
        lines.extend(&facts.exit_line);
    }
    lines
}
