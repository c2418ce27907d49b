//! Repairs a bundle's chat template, by putting a few lines of Jinja around it.
//!
//! From LiteRT-LM 0.18 a message's `content` is a list of parts. A template from Hugging Face that
//! expects a string then fails, or prints the list as JSON. Such a template may also begin with the
//! start token, which the runtime adds itself.

use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use super::rule::{Action, Rule, When};
use crate::model::bundle::ListedSection;

pub static RULES: &[&Rule] = &[&RULE];

static RULE: Rule = Rule {
    name: "chat_template",
    summary: "Gives the chat template each message as plain text, and leaves the start token to the runtime.",
    when: When::CpuFails,
    ..Rule::new(Action::Section(repair))
};

/// Joins the parts of each message that has only text.
const JOIN_PARTS: &str = concat!(
    "{% set bench_fix = namespace(messages=[]) %}",
    "{% for message in messages %}",
    "{% if message.content is sequence and message.content is not string",
    " and not message.content | rejectattr('type', 'eq', 'text') | list %}",
    "{% set message = dict(message, content=message.content | map(attribute='text') | join) %}",
    "{% endif %}",
    "{% set bench_fix.messages = bench_fix.messages + [message] %}",
    "{% endfor %}",
    "{% set messages = bench_fix.messages %}",
);
/// Occurs in a template that this rule has changed.
const MARK: &str = "bench_fix";
/// A template with one of these reads a message's parts itself.
const READS_PARTS: [&str; 3] = ["['text']", "[\"text\"]", ".text"];
const TEMPLATE_FIELD: u32 = 7;

/// The fields of the language model's metadata that this rule uses.
#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = "1")]
    start_token: Option<Token>,
    #[prost(string, tag = "7")]
    template: String,
}

#[derive(Message)]
struct Token {
    #[prost(string, tag = "2")]
    text: String,
}

fn repair(section: &ListedSection) -> Option<Vec<u8>> {
    if !section.is_language_metadata() {
        return None;
    }
    let stored = section.body.bytes();
    let metadata = Metadata::decode(stored).ok()?;
    let start_token = metadata.start_token.unwrap_or_default().text;
    let replacement = Metadata {
        start_token: None,
        template: repaired(&metadata.template, &start_token)?,
    };
    Some([without_template(stored)?, replacement.encode_to_vec()].concat())
}

fn repaired(template: &str, start_token: &str) -> Option<String> {
    if template.is_empty() || template.contains(MARK) {
        return None;
    }
    let mut result = template.to_owned();
    if !start_token.is_empty() && template.contains(start_token) {
        // Jinja drops a template's last line end, which would no longer be the last.
        let body = template.strip_suffix('\n').unwrap_or(template);
        let length = start_token.chars().count();
        let token = serde_json::Value::from(start_token);
        result = format!(
            "{{% set bench_fix_prompt %}}{body}{{% endset %}}\
             {{{{ bench_fix_prompt[{length}:] if bench_fix_prompt[:{length}] == {token} else bench_fix_prompt }}}}"
        );
    }
    if !READS_PARTS.iter().any(|sign| template.contains(sign)) {
        result.insert_str(0, JOIN_PARTS);
    }
    (result != template).then_some(result)
}

/// Keeps every other field as it is, including those that we do not know.
fn without_template(metadata: &[u8]) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    let mut rest = metadata;
    while !rest.is_empty() {
        let field = rest;
        let (number, wire_type) = decode_key(&mut rest).ok()?;
        skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?;
        if number != TEMPLATE_FIELD {
            kept.extend_from_slice(&field[..field.len() - rest.len()]);
        }
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_template_lacks_is_added_and_only_once() {
        let takes_text = "<s>{{ messages[0].content }}";
        let takes_parts = "<s>{{ messages[0].content[0]['text'] }}";
        assert_eq!(repaired(takes_parts, "<bos>"), None);
        assert_eq!(
            repaired(takes_text, ""),
            Some(format!("{JOIN_PARTS}{takes_text}"))
        );
        let without_start = repaired(takes_parts, "<s>").unwrap();
        assert!(without_start.contains("[3:]") && !without_start.contains(JOIN_PARTS));
        assert_eq!(repaired(&without_start, "<s>"), None);
    }
}
