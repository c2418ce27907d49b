//! Scores a text of any length, in windows that fit the model's context.

use super::lm_engine::Engine;
use crate::runner::Result;
use crate::runner::wire::TextScore;

/// Kept free in a window, for the tokens that the runtime puts before a text.
const SPARE_TOKENS: usize = 4;
/// The context of a model that states none.
const DEFAULT_CONTEXT: u32 = 1024;

pub fn score(engine: &Engine, text: &str, context_length: Option<u32>) -> Result<TextScore> {
    let room = (context_length.unwrap_or(DEFAULT_CONTEXT) as usize).saturating_sub(SPARE_TOKENS);
    let mut rest = text;
    let mut tokens = 0;
    let mut sum = 0.0;
    while !rest.is_empty() {
        let window = first_window(rest, room, |text| engine.count_tokens(text))?;
        rest = &rest[window.len()..];
        // A tokenizer may drop white space, and the runtime refuses to score nothing.
        if engine.count_tokens(window)? > 0 {
            let scores = engine.score(window)?;
            tokens += scores.len() as u64;
            sum += scores.into_iter().map(f64::from).sum::<f64>();
        }
    }
    Ok(TextScore {
        tokens,
        log_probability: Some(sum).filter(|sum| sum.is_finite()),
    })
}

/// A start of `text` with at most `room` tokens, which ends before white space where it can.
fn first_window(text: &str, room: usize, count: impl Fn(&str) -> Result<usize>) -> Result<&str> {
    // Few tokens are longer than this, and the bound keeps the work linear in the text.
    const BYTES_PER_TOKEN: usize = 16;
    let mut end = text.floor_char_boundary(room * BYTES_PER_TOKEN);
    loop {
        if end < text.len() {
            let space = text[..end].rfind(char::is_whitespace);
            end = space.filter(|&space| space > end / 2).unwrap_or(end);
        }
        if end == 0 {
            return Err("the context is too short to score a text".into());
        }
        match count(&text[..end])? {
            tokens if tokens <= room => return Ok(&text[..end]),
            tokens => end = text.floor_char_boundary(end * room / tokens),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_fits_and_ends_between_words() {
        let window = |text, room| first_window(text, room, |text| Ok(text.chars().count()));
        assert_eq!(window("one two", 7).unwrap(), "one two");
        assert_eq!(window("one two three four", 10).unwrap(), "one two");
        assert_eq!(window("日本語の文章です", 3).unwrap(), "日本語");
        assert!(window("one", 0).is_err());
    }
}
