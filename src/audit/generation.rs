//! Checks a language model's replies to real prompts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::{Answer, Generation};

const USUAL_PROMPT: &str = "What is the capital of France?";
/// Not every model knows this, so it is required only of one that says it on the CPU.
const USUAL_ANSWER: &str = "Paris";
/// A reply loops when it ends in this many copies of one piece, over this many characters.
const LOOP_COPIES: usize = 4;
const LOOP_CHARACTERS: usize = 48;

/// A question for a language model.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub text: String,
    /// Words that the reply must contain.
    pub expect: Option<String>,
}

/// The suite's prompts, or else our own.
pub fn prompts(given: &[Prompt]) -> Vec<Prompt> {
    match given {
        [] => vec![Prompt {
            text: USUAL_PROMPT.to_owned(),
            expect: None,
        }],
        given => given.to_vec(),
    }
}

/// A reply may differ from the CPU's and still be right, since one rounding changes every token
/// after it. A missing reply is an error of the run, and no problem of the output.
pub fn check(prompts: &[Prompt], replies: &[String], cpu_replies: &[String]) -> Generation {
    let answer = |(position, prompt): (usize, &Prompt)| {
        let mut answer = Answer {
            prompt: prompt.text.clone(),
            reply: replies.get(position).cloned(),
            expected: prompt.expect.clone(),
            cpu_reply: cpu_replies.get(position).cloned(),
            problem: None,
        };
        answer.problem = problem(&answer);
        answer
    };
    let answers: Vec<_> = prompts.iter().enumerate().map(answer).collect();
    let problem = answers.iter().find_map(|answer| answer.problem.clone());
    Generation {
        answers,
        problem,
        template_fault: None,
    }
}

fn problem(answer: &Answer) -> Option<String> {
    let prompt = &answer.prompt;
    let reply = answer.reply.as_deref()?.trim();
    let cpu_reply = answer.cpu_reply.as_deref().unwrap_or_default();
    let cpu_knows = prompt == USUAL_PROMPT && contains_words(cpu_reply, USUAL_ANSWER);
    let piece = looping_piece(reply).unwrap_or_default();
    let wrong = match &answer.expected {
        _ if reply.is_empty() => "is empty".to_owned(),
        _ if !piece.is_empty() => format!("repeats {piece:?} without end"),
        Some(expected) if !contains_words(reply, expected) => {
            format!("lacks the expected {expected:?}")
        }
        None if cpu_knows && !contains_words(reply, USUAL_ANSWER) => {
            format!("lacks {USUAL_ANSWER:?}, which the CPU's has")
        }
        _ => return None,
    };
    Some(format!("the reply to {prompt:?} {wrong}"))
}

fn looping_piece(reply: &str) -> Option<String> {
    let letters: Vec<char> = reply.chars().collect();
    let period = (1..=letters.len() / LOOP_COPIES).find(|&period| {
        let pairs = letters.iter().rev().zip(letters.iter().rev().skip(period));
        let repeated = pairs.take_while(|(later, earlier)| later == earlier);
        period + repeated.count() >= LOOP_CHARACTERS.max(period * LOOP_COPIES)
    })?;
    Some(letters[letters.len() - period..].iter().collect())
}

/// As whole words, in any case and spacing: neither 143 nor 43.5 contains 43.
fn contains_words(reply: &str, expected: &str) -> bool {
    let plain = |text: &str| Vec::from_iter(text.to_lowercase().split_whitespace()).join(" ");
    let reply = plain(reply);
    let expected = plain(expected);
    reply.match_indices(&expected).any(|(start, found)| {
        let before = &reply[..start];
        let after = &reply[start + found.len()..];
        !continues(found.chars().next(), before.chars().rev())
            && !continues(found.chars().next_back(), after.chars())
    })
}

/// Whether the word or number that has the letter `edge` goes on in the letters `beyond` it.
fn continues(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    match (edge, beyond.next(), beyond.next()) {
        (Some(edge), Some('.' | ','), Some(next)) => edge.is_ascii_digit() && next.is_ascii_digit(),
        (Some(edge), Some(next), _) => edge.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum_is_right(reply: &str) -> bool {
        let prompt = Prompt {
            text: "17 + 26?".into(),
            expect: Some("43".into()),
        };
        check(&[prompt], &[reply.into()], &[]).problem.is_none()
    }

    fn usual(reply: &str, cpu_reply: &str) -> Option<String> {
        check(&prompts(&[]), &[reply.into()], &[cpu_reply.into()]).problem
    }

    #[test]
    fn an_expected_answer_must_stand_as_a_whole_word() {
        for reply in ["43", "17 + 26 = 43.", "It is **43**, I think", "答案是43。"] {
            assert!(sum_is_right(reply), "{reply}");
        }
        for reply in ["17", "143", "43.5", "1,43", "430", ""] {
            assert!(!sum_is_right(reply), "{reply}");
        }
    }

    #[test]
    fn empty_and_looping_replies_are_problems() {
        let problem = |reply: &str| usual(reply, "").unwrap();
        assert!(problem(" \n").ends_with("is empty"));
        assert!(problem(&"<pad>".repeat(40)).contains("repeats \"<pad>\""));
        let cut_mid_loop = format!("Well, {}the ca", "the capital of ".repeat(6));
        assert!(problem(&cut_mid_loop).contains("repeats"));
        assert_eq!(usual("It is very, very, very, very old.", ""), None);
    }

    #[test]
    fn other_words_are_fine_but_a_lost_fact_is_not() {
        assert_eq!(usual("That would be paris.", "The capital is Paris."), None);
        let problem = usual("qu;ed of", "The capital is Paris.").unwrap();
        assert!(problem.contains("which the CPU's has"));
    }
}
