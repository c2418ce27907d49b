//! The GPU delegate's list of ops that it refuses.

use std::collections::HashMap;

use super::errors::is_status_code;
use super::message::{Message, clipped, contains_any};
use super::numbers::{count, count_after};
use super::{Facts, Refusal, Refusals, Split};
use crate::record::Accelerator;

/// Bytes of refused lines kept whole. Past it they are still counted, but lose their tensors.
const ALLOWANCE: usize = 16 << 20;
pub const HEADING: &str = " operations are not supported by GPU delegate:";
/// The GPU delegate's reason for an op that it lacks. ONNX Runtime's refusals are given it too.
pub const NO_KERNEL: &str = "Operation is not supported";
const CUT_MARKS: [&str; 3] = ["…[trace truncated]", "…", "..."];

#[derive(Default)]
pub struct Reader {
    open: Option<Refusals>,
    /// The number of the open list's first line.
    opened_at: u64,
    open_bytes: usize,
    closed_bytes: usize,
    /// The words of an unknown prefix before the open list's heading. Its other lines have as many.
    prefix_words: usize,
    /// Positions in the open list of the lines kept without a tensor, by op and reason.
    folded: HashMap<(String, String), usize>,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = self.without_prefix(message.text);
        let message = &Message { text, ..*message };
        if let Some(before) = text.strip_suffix(HEADING) {
            self.close(None, facts);
            self.list(message);
            self.prefix_words = before.split_whitespace().count().saturating_sub(1);
            // In an app the heading ends an exception's message, which is an error line too.
            if !matches!(before, "Following" | "Next") {
                return None;
            }
        } else if let Some((on_gpu, total)) = split(text) {
            self.close_if_ended(facts);
            let line = message.evidence();
            self.list(message).split = Some(Split {
                on_gpu,
                total,
                line,
            });
        } else {
            let (op, detail) = op_and_detail(text)?;
            let listing = self.open.as_ref().is_some_and(|list| list.split.is_none());
            // Other delegates refuse ops in the same form, and name themselves.
            let is_others = || detail.contains(" by armnn") || message.is_foreign();
            if !listing && (!reads_as_refusal(detail) || is_others()) {
                return None;
            }
            self.close_if_ended(facts);
            self.add(op, detail, message);
        }
        facts.attempted = Some(Accelerator::Gpu);
        Some(())
    }

    /// A line that is known to be a refusal, in whatever words.
    pub fn add(&mut self, op: &str, detail: &str, message: &Message) {
        let (reason, tensor) = reason_and_tensor(detail);
        self.list(message);
        let lines = &mut self.open.get_or_insert_default().lines;
        let has_room = self.closed_bytes + self.open_bytes < ALLOWANCE;
        let keep_tensor = if has_room { tensor } else { None };
        if keep_tensor.is_none() {
            let key = (op.to_owned(), reason.clone());
            let position = *self.folded.entry(key).or_insert(lines.len());
            if let Some(same) = lines.get_mut(position) {
                let count = message.repeats.saturating_add(1);
                same.line.count = same.line.count.saturating_add(count);
                return;
            }
        }
        let line = message.evidence();
        self.open_bytes += size_of::<Refusal>() + line.text.len() + detail.len();
        lines.push(Refusal {
            op: op.to_owned(),
            reason,
            tensor: keep_tensor.map(str::to_owned),
            line,
        });
    }

    /// The line without the heading's prefix, if only then it reads as a part of the list.
    #[inline]
    fn without_prefix<'a>(&self, text: &'a str) -> &'a str {
        let is_in_list = |text| op_and_detail(text).is_some() || split(text).is_some();
        let is_listing = self.open.as_ref().is_some_and(|list| list.split.is_none());
        if self.prefix_words == 0 || !is_listing || is_in_list(text) {
            return text;
        }
        let mut rest = text;
        for _ in 0..self.prefix_words {
            let after_word = rest.split_once(char::is_whitespace);
            rest = after_word.map_or("", |(_, after)| after.trim_start());
        }
        if is_in_list(rest) { rest } else { text }
    }

    fn list(&mut self, message: &Message) -> &mut Refusals {
        if self.open.is_none() {
            self.opened_at = message.number;
        }
        self.open.get_or_insert_default()
    }

    /// The first line of a list that still waits for the claim that follows it.
    pub fn open_since(&self) -> Option<u64> {
        self.open.is_some().then_some(self.opened_at)
    }

    /// Distinct reasons in the open list, for the limit on them.
    pub fn distinct(&self) -> usize {
        self.folded.len()
    }

    /// Ends the open list. One that repeats an earlier list is the same model loaded again.
    pub fn close(&mut self, claim: Option<usize>, facts: &mut Facts) {
        let Some(mut list) = self.open.take() else {
            return;
        };
        self.folded.clear();
        let bytes = std::mem::take(&mut self.open_bytes);
        list.claim = claim.filter(|&position| {
            let claim = &facts.claims[position];
            claim.accelerator() == Some(Accelerator::Gpu)
                && (list.split.as_ref()).is_none_or(|split| split.on_gpu == claim.delegated)
        });
        if !(facts.refusals.iter()).any(|earlier| same_list(earlier, &list)) {
            self.closed_bytes += bytes;
            facts.refusals.push(list);
        }
    }

    fn close_if_ended(&mut self, facts: &mut Facts) {
        if self.open.as_ref().is_some_and(|list| list.split.is_some()) {
            self.close(None, facts);
        }
    }
}

fn same_list(one: &Refusals, other: &Refusals) -> bool {
    let counts = |list: &Refusals| {
        let split = list.split.as_ref().map(|split| (split.on_gpu, split.total));
        (list.claim, split, list.lines.len())
    };
    let same_line = |(a, b): (&Refusal, &Refusal)| {
        (&a.op, &a.reason, &a.tensor, a.line.count) == (&b.op, &b.reason, &b.tensor, b.line.count)
    };
    counts(one) == counts(other) && one.lines.iter().zip(&other.lines).all(same_line)
}

/// The ops that run on the GPU, and all ops.
fn split(text: &str) -> Option<(u32, u32)> {
    if let Some(rest) = text.strip_prefix("No operations will run on the GPU, and all ") {
        return Some((0, count(rest).filter(|(_, rest)| !rest.is_empty())?.0));
    }
    let (on_gpu, rest) = count(text.strip_prefix("First ").unwrap_or(text))?;
    let rest = rest.strip_prefix(" operations will run on the GPU")?;
    // A line that was cut before its last word may have lost digits too.
    if !rest.contains("CPU") {
        return None;
    }
    let on_cpu = count_after(rest, "remaining ")?;
    Some((on_gpu, on_gpu.checked_add(on_cpu)?))
}

/// `OP: detail`, or `CUSTOM name: detail`.
fn op_and_detail(text: &str) -> Option<(&str, &str)> {
    let in_name = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_';
    let mut length = text.bytes().take_while(in_name).count();
    if length < 2 || !text.as_bytes()[0].is_ascii_uppercase() {
        return None;
    }
    if matches!(&text[..length], "CUSTOM" | "DELEGATE") {
        length = text.find(':')?;
    }
    let op = &text[..length];
    let detail = text[length..].strip_prefix(':')?;
    (length < 200 && op != "NOTE" && !is_status_code(op)).then_some((op, detail.trim_ascii_start()))
}

/// For an excerpt that lacks the list's heading.
fn reads_as_refusal(detail: &str) -> bool {
    let start = &detail[..detail.floor_char_boundary(120)];
    let openings = ["Tensor ", "Can't parse", "odml."];
    openings.iter().any(|words| start.starts_with(words))
        || contains_any(start, &["not supported", "unsupported"])
}

fn reason_and_tensor(detail: &str) -> (String, Option<&str>) {
    let uncut = CUT_MARKS.iter().find_map(|mark| detail.strip_suffix(mark));
    let detail = uncut.unwrap_or(detail).trim_ascii_end();
    if let Some(quoted) = detail.strip_prefix("Tensor \"") {
        return match quoted.rsplit_once('"') {
            Some((name, rest)) if rest.ends_with('.') => {
                (clipped(&format!("Tensor{rest}")), Some(name))
            }
            Some((name, _)) => (String::new(), Some(name)),
            None => (String::new(), Some(quoted)),
        };
    }
    if detail.starts_with("Tensor ")
        && let Some(end) = detail.find(". ")
        && (detail.starts_with("Tensor dimensions") || detail.starts_with("Tensor type("))
    {
        return (clipped(&detail[..=end]), Some(&detail[end + 2..]));
    }
    let cut_in_reason = (uncut.is_some() || detail.starts_with("Tensor ")) && !detail.contains('.');
    (clipped(if cut_in_reason { "" } else { detail }), None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_status_code_is_taken_for_an_op() {
        for code in ["INTERNAL", "OUT_OF_RANGE", "DEADLINE_EXCEEDED"] {
            assert_eq!(op_and_detail(&format!("{code}: not supported")), None);
        }
    }

    #[test]
    fn a_reason_is_parted_from_its_tensor_and_never_guessed() {
        for (detail, reason, tensor) in [
            (
                "Tensor type(INT64) is not supported. a.b/c",
                "Tensor type(INT64) is not supported.",
                Some("a.b/c"),
            ),
            (
                "Tensor \"a/b\" has bad input dims size: 5.",
                "Tensor has bad input dims size: 5.",
                Some("a/b"),
            ),
            ("Tensor \"a/b …[trace truncated]", "", Some("a/b")),
            ("Tensor \"a/b\" has bad", "", Some("a/b")),
            ("Tensor dimensions mu", "", None),
            ("Unknown layout.", "Unknown layout.", None),
        ] {
            assert_eq!(reason_and_tensor(detail), (reason.to_owned(), tensor));
        }
    }
}
