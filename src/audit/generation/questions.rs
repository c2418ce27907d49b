//! A task for a language model: questions from a JSON Lines file, and the marking of its answers.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::replies::contains_words;

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

#[derive(Clone, Debug)]
pub struct Question {
    prompt: String,
    key: Key,
}

#[derive(Clone, Debug)]
enum Key {
    /// The reply must contain one of these.
    Words(Vec<String>),
    Choice {
        choices: Vec<String>,
        right: usize,
    },
}

/// One line of the file. Other keys, such as an id, are ignored.
#[derive(Deserialize)]
struct Line {
    #[serde(alias = "question", alias = "text")]
    prompt: String,
    #[serde(alias = "expect", alias = "expected")]
    answer: Value,
    #[serde(default)]
    choices: Vec<Value>,
}

impl Question {
    pub fn from_json_lines(text: &str) -> Result<Vec<Self>> {
        let mut questions = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            if !line.trim().is_empty() {
                questions.push(Self::from_line(line).with_context(|| format!("line {number}"))?);
            }
        }
        ensure!(!questions.is_empty(), "it holds no question");
        Ok(questions)
    }

    fn from_line(line: &str) -> Result<Self> {
        const FORM: &str = r#"each line is an object such as {"prompt": "2 + 2?", "answer": "4"}"#;
        let object: Value = serde_json::from_str(line).map_err(|_| anyhow!(FORM))?;
        ensure!(object.is_object(), FORM);
        let line = Line::deserialize(object)?;
        ensure!(!line.prompt.trim().is_empty(), "the prompt is empty");
        let key = if line.choices.is_empty() {
            match &line.answer {
                Value::Array(answers) if !answers.is_empty() => Key::Words(texts(answers)?),
                answer => Key::Words(vec![text_of(answer)?]),
            }
        } else {
            let choices = texts(&line.choices)?;
            ensure!(
                (2..=LETTERS.len()).contains(&choices.len()),
                "a question has from 2 to {} choices",
                LETTERS.len()
            );
            let right = position_of(&line.answer, &choices).context(
                "the answer must be one of the choices, its letter, or its position counted from 0",
            )?;
            Key::Choice { choices, right }
        };
        let prompt = line.prompt;
        Ok(Self { prompt, key })
    }

    /// The message that the model gets.
    pub fn as_asked(&self) -> String {
        let mut message = self.prompt.clone();
        if let Key::Choice { choices, .. } = &self.key {
            for (letter, choice) in LETTERS.chars().zip(choices) {
                message += &format!("\n{letter}. {choice}");
            }
            message += "\nAnswer with the letter of the right choice.";
        }
        message
    }

    pub fn is_answered_by(&self, reply: &str) -> bool {
        match &self.key {
            Key::Words(answers) => answers.iter().any(|answer| contains_words(reply, answer)),
            Key::Choice { choices, right } => chosen(reply, choices) == Some(*right),
        }
    }
}

fn text_of(value: &Value) -> Result<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("an answer or a choice is a text or a number, and {value} is neither"),
    }
}

fn texts(values: &[Value]) -> Result<Vec<String>> {
    values.iter().map(text_of).collect()
}

/// A number is a position, even where the choices are numbers too.
fn position_of(answer: &Value, choices: &[String]) -> Option<usize> {
    if let Some(position) = answer.as_u64() {
        return usize::try_from(position)
            .ok()
            .filter(|it| *it < choices.len());
    }
    let answer = text_of(answer).ok()?;
    let by_text = choices.iter().position(|choice| *choice == answer);
    by_text.or_else(|| position_of_letter(&answer.to_uppercase(), choices))
}

fn position_of_letter(word: &str, choices: &[String]) -> Option<usize> {
    let position = LETTERS[..choices.len()].find(word);
    if word.len() == 1 { position } else { None }
}

/// The choice whose letter the reply gives, or else the only one that it quotes. A reply that gives
/// several letters has chosen none.
fn chosen(reply: &str, choices: &[String]) -> Option<usize> {
    let mut letters = Vec::new();
    let mut words = reply.split_whitespace().peekable();
    while let Some(word) = words.next() {
        // In "A dog barks" and "I think", the capital is a word.
        let goes_on = words
            .peek()
            .is_some_and(|next| next.starts_with(char::is_lowercase));
        if !(["A", "I"].contains(&word) && goes_on) {
            let bare = word.trim_matches(|letter: char| !letter.is_alphanumeric());
            letters.extend(position_of_letter(bare, choices));
        }
    }
    letters.dedup();
    if letters.is_empty() {
        let is_quoted = |position: &usize| contains_words(reply, &choices[*position]);
        letters.extend((0..choices.len()).filter(is_quoted));
    }
    match letters[..] {
        [only] => Some(only),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_given_by_its_letter_or_its_words() {
        for answer in ["1", r#""b""#, r#""Paris""#] {
            let line =
                format!(r#"{{"prompt": "?", "choices": ["Rome", "Paris"], "answer": {answer}}}"#);
            let question = Question::from_line(&line).unwrap();
            for reply in ["B", "**B.** Paris", "The answer is (B).", "A city: paris"] {
                assert!(question.is_answered_by(reply), "{reply}");
            }
            for reply in ["A", "A. Rome\nB. Paris", "Rome or Paris", "Berlin", ""] {
                assert!(!question.is_answered_by(reply), "{reply}");
            }
        }
    }

    #[test]
    fn a_malformed_line_is_named() {
        for (line, cause) in [
            ("[1]", "each line is an object"),
            (r#"{"prompt": "?"}"#, "missing field `answer`"),
            (r#"{"prompt": "?", "answer": ""}"#, "is neither"),
            (
                r#"{"prompt": "?", "choices": [1, 2], "answer": 2}"#,
                "counted from 0",
            ),
        ] {
            let text = format!("{{\"prompt\": \"?\", \"answer\": 4}}\n\n{line}");
            let error = format!("{:#}", Question::from_json_lines(&text).unwrap_err());
            assert!(
                error.starts_with("line 3") && error.contains(cause),
                "{error}"
            );
        }
    }
}
