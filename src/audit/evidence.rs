//! The lines behind what is published, with repeats folded.

use std::collections::HashMap;

use super::outcome::Failure;
use super::scope::Scope;
use super::{causes, share};
use crate::parse::{Claim, is_composite_body};
use crate::record::Evidence;

/// Placement lines beyond this many are folded by delegate, the largest first kept apart.
const MAX_CLAIMS: usize = 40;

pub fn gather(scope: &Scope, failure: Option<&Failure>) -> Vec<Evidence> {
    let facts = scope.facts;
    let mut folded = Folded::default();
    let mut claims: Vec<&Claim> = scope.all().chain(&facts.compiled).collect();
    claims.sort_by_key(|claim| {
        (
            !scope.is_own(claim),
            std::cmp::Reverse(claim.total),
            claim.delegated,
        )
    });
    for (rank, claim) in claims.into_iter().enumerate() {
        let is_body = claim.name.as_deref().is_some_and(is_composite_body);
        let key = if is_body || rank >= MAX_CLAIMS {
            &claim.delegate
        } else {
            &claim.line.text
        };
        folded.add(format!("{is_body} {key}"), &claim.line);
    }
    for list in scope.refusals() {
        for refusal in &list.lines {
            folded.add(
                format!("{}: {}", refusal.op, causes::key_of(refusal)),
                &refusal.line,
            );
        }
        if let Some(split) = &list.split {
            folded.add(split.line.text.clone(), &split.line);
        }
    }
    let mut lines = folded.lines;
    let active = facts.active.get(&scope.accelerator);
    let shows_figures = failure.is_none() || facts.figures.values().any(|figure| *figure == 0.0);
    let of_failure = failure.map(|failure| {
        [
            failure.line.as_ref(),
            facts.unavailable.get(&scope.accelerator),
            facts.plan_restored.as_ref(),
            facts.errors.needed_version.as_ref(),
            facts.no_opencl.as_ref(),
            facts.exit_line.as_ref(),
        ]
    });
    let singles = (facts.providers.iter().map(|provider| &provider.line))
        .chain(share::coverage(scope).map(|coverage| &coverage.line))
        .chain(facts.all_delegated.iter().map(|(_, line)| line))
        .chain(facts.adapter.iter().map(|(_, line)| line))
        .chain(active.filter(|_| scope.own().next().is_none()))
        .chain(facts.figure_lines.iter().filter(|_| shows_figures))
        .chain(of_failure.unwrap_or_default().into_iter().flatten());
    for line in singles {
        match lines.iter_mut().find(|seen| seen.text == line.text) {
            Some(seen) if seen.line != line.line => {
                seen.count = seen.count.saturating_add(line.count)
            }
            Some(_) => {}
            None => lines.push(line.clone()),
        }
    }
    lines.sort_by_key(|line| line.line.unwrap_or(u64::MAX));
    lines
}

#[derive(Default)]
struct Folded {
    lines: Vec<Evidence>,
    positions: HashMap<String, usize>,
}

impl Folded {
    fn add(&mut self, key: String, line: &Evidence) {
        let position = *self.positions.entry(key).or_insert(self.lines.len());
        match self.lines.get_mut(position) {
            Some(first) => first.count = first.count.saturating_add(line.count),
            None => self.lines.push(line.clone()),
        }
    }
}
