//! Checks a language model's replies to real prompts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::record::display::percent;
use crate::record::{Answer, Audit, Generation, OutputCheck};
use crate::runner::wire::ScoredTokens;

const USUAL_PROMPT: &str = "What is the capital of France?";
/// Not every model knows this, so it is required only of one that says it on the CPU.
const USUAL_ANSWER: &str = "Paris";
/// A reply loops when it ends in this many copies of one piece, over this many characters.
const LOOP_COPIES: usize = 4;
const LOOP_CHARACTERS: usize = 48;
/// Rounding changes a reply only at a token that has a close rival. A token with the first of these
/// probabilities is at least 4 times as likely as any other, and one with the second 19 times.
const LIKELY: f64 = 0.8;
const ALL_BUT_CERTAIN: f64 = 0.95;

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
    let about_reply = |wrong: &str| Some(format!("the reply to {prompt:?} {wrong}"));
    if reply.is_empty() {
        return about_reply("is empty");
    }
    if let Some(piece) = looping_piece(reply) {
        return about_reply(&format!("repeats {piece:?} without end"));
    }
    let cpu_reply = answer.cpu_reply.as_deref().unwrap_or_default();
    let cpu_knows = prompt == USUAL_PROMPT && contains_words(cpu_reply, USUAL_ANSWER);
    match &answer.expected {
        Some(expected) if !contains_words(reply, expected) => {
            about_reply(&format!("lacks the expected {expected:?}"))
        }
        None if cpu_knows && !contains_words(reply, USUAL_ANSWER) => {
            about_reply(&format!("lacks {USUAL_ANSWER:?}, which the CPU's has"))
        }
        _ => None,
    }
}

/// The token at which a reply leaves the CPU's.
#[derive(Clone, Copy, Debug)]
pub struct Fork {
    /// The prompt's position among the prompts.
    pub prompt: usize,
    /// How likely the CPU found its own token there. `None` if that is not known.
    pub cpu_probability: Option<f64>,
}

impl Fork {
    /// The texts whose scores [`Self::between`] needs. They end soon after the replies part.
    pub fn passages(rendered_prompt: &str, own: &str, cpu: &str) -> Vec<String> {
        const LETTERS_BEYOND: usize = 32;
        let shared = own
            .chars()
            .zip(cpu.chars())
            .take_while(|(ours, theirs)| ours == theirs);
        let length = shared.count() + LETTERS_BEYOND;
        let passage = |reply: &str| {
            rendered_prompt
                .chars()
                .chain(reply.chars().take(length))
                .collect()
        };
        vec![passage(own), passage(cpu)]
    }

    /// Each passage is the rendered prompt followed by one side's reply, as the CPU scored it.
    pub fn between(prompt: usize, own: &ScoredTokens, cpu: &ScoredTokens) -> Self {
        let pairs = own.tokens.iter().zip(&cpu.tokens);
        let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
        let probability = |side: &ScoredTokens| {
            let score = side.scores.as_ref()?.get(shared.checked_sub(1)?)?;
            Some(f64::from(*score).exp())
        };
        // The token that ends the CPU's reply has no score, but cannot have more than ours leaves.
        let cpu_probability = match probability(own) {
            Some(ours) if shared == cpu.tokens.len() => (1.0 - ours < LIKELY).then_some(1.0 - ours),
            _ => probability(cpu),
        };
        Self {
            prompt,
            cpu_probability,
        }
    }

    pub fn is_rounding(self) -> bool {
        self.cpu_probability.is_some_and(|it| it < LIKELY)
    }

    pub(super) fn judge(self, generation: &mut Generation, audit: &mut Audit) {
        let answer = &mut generation.answers[self.prompt];
        let differs = format!("reply to {:?} differs from the CPU's", answer.prompt);
        let Some(probability) = self.cpu_probability else {
            let reason =
                format!("The {differs}, and it is not known whether rounding explains that.");
            return audit.conclude(OutputCheck::Unsettled, reason);
        };
        let share = percent(probability);
        let finding = format!("{differs} at a token that the CPU gave a probability of {share}");
        if probability >= ALL_BUT_CERTAIN {
            let problem = answer.problem.get_or_insert(format!("the {finding}"));
            generation.problem.get_or_insert(problem.clone());
        } else if probability >= LIKELY {
            audit.conclude(OutputCheck::Unsettled, format!("The {finding}."));
        } else {
            audit
                .caveats
                .push(format!("the {finding}, so rounding can explain it"));
        }
    }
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
pub(super) fn contains_words(reply: &str, expected: &str) -> bool {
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
    fn a_reply_may_leave_the_cpus_only_where_that_was_unsure() {
        let answer = |cpu_probability: f32| {
            let own = ScoredTokens::new(vec![1, 2, 9], vec![-3.0, -5.0]);
            let cpu = ScoredTokens::new(vec![1, 2, 3, 4], vec![-3.0, cpu_probability.ln(), 0.0]);
            let mut generation = check(&prompts(&[]), &["a fog".into()], &["a fox".into()]);
            let mut audit = Audit::default();
            Fork::between(0, &own, &cpu).judge(&mut generation, &mut audit);
            audit.generation = Some(generation);
            audit.output_check()
        };
        assert_eq!(answer(0.4), OutputCheck::Unchecked);
        assert_eq!(answer(0.9), OutputCheck::Unsettled);
        assert_eq!(answer(0.99), OutputCheck::Wrong);
    }

    #[test]
    fn other_words_are_fine_but_a_lost_fact_is_not() {
        assert_eq!(usual("That would be paris.", "The capital is Paris."), None);
        let problem = usual("qu;ed of", "The capital is Paris.").unwrap();
        assert!(problem.contains("which the CPU's has"));
    }
}
