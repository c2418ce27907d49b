//! Finds what is wrong with a chat template, from the prompts that it made.

use super::replies::Prompt;
use crate::record::{OutputCheck, TemplateFault};
use crate::runner::wire::BundleFindings;

pub fn fault(prompts: &[Prompt], findings: &BundleFindings) -> Option<TemplateFault> {
    let mut each = prompts.iter().zip(&findings.rendered);
    let of_prompt = each.find_map(|(prompt, rendered)| fault_in(&prompt.text, rendered.as_deref()));
    of_prompt.or((findings.repeats_start_token).then_some(TemplateFault::RepeatsStartToken))
}

fn fault_in(message: &str, rendered: Option<&str>) -> Option<TemplateFault> {
    let Some(rendered) = rendered else {
        return Some(TemplateFault::Fails);
    };
    let parts = |text: &str| {
        let plain = text.replace('\'', "\"").replace(' ', "");
        plain.matches(r#""type":"text""#).count()
    };
    if parts(rendered) > parts(message) {
        return Some(TemplateFault::PrintsJson);
    }
    // A template may escape or trim a message, but keeps its words.
    let words = message.split(|letter: char| !letter.is_ascii_alphanumeric());
    let longest = words.max_by_key(|word| word.len()).unwrap_or_default();
    (!rendered.contains(longest)).then_some(TemplateFault::DropsMessage)
}

/// What a fault means for the output, and the sentence that explains it.
pub fn explain(fault: TemplateFault) -> (OutputCheck, &'static str) {
    match fault {
        TemplateFault::Fails => (
            OutputCheck::Unchecked,
            "The bundle's chat template fails on this runtime, so the model can answer no prompt. The usual cause is a template that expects a message's content as a string, where this runtime gives a list of parts.",
        ),
        TemplateFault::PrintsJson => (
            OutputCheck::Wrong,
            "The chat template feeds the model JSON instead of the user's words: it expects a message's content as a string, where this runtime gives a list of parts.",
        ),
        TemplateFault::DropsMessage => (
            OutputCheck::Wrong,
            "The chat template leaves the user's message out of the prompt.",
        ),
        TemplateFault::RepeatsStartToken => (
            OutputCheck::Unsettled,
            "The model gets its start token twice, from the runtime and from the chat template, which is not how it was trained.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_may_itself_be_json() {
        let json = r#"<user>[{"text": "Hello", "type": "text"}]"#;
        assert_eq!(
            fault_in("Hello", Some(json)),
            Some(TemplateFault::PrintsJson)
        );
        assert_eq!(fault_in(&json[6..], Some(json)), None);
        assert_eq!(fault_in(" Hello <b> ", Some("<user>Hello &lt;b&gt;")), None);
        assert_eq!(
            fault_in("Hello", Some("<user>")),
            Some(TemplateFault::DropsMessage)
        );
        assert_eq!(fault_in("Hello", None), Some(TemplateFault::Fails));
    }
}
