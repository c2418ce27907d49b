//! Scores a text of any length, in windows that fit the model's context.

use std::cmp::Ordering;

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
        // A tokenizer may drop white space, and the first token of a window has no score.
        if engine.count_tokens(window)? < 2 {
            continue;
        }
        let scored = engine.score(None, window)?;
        tokens += scored.tokens.len() as u64 - 1;
        let Some(scores) = scored.scores else {
            return Ok(TextScore {
                tokens,
                log_probability: None,
            });
        };
        sum += scores.into_iter().map(f64::from).sum::<f64>();
    }
    Ok(TextScore {
        tokens,
        log_probability: Some(sum),
    })
}

/// A start of `text` with `room` tokens, or else the longest that has fewer. It may end within a word.
pub fn start_of(text: &str, room: usize, count: impl Fn(&str) -> Result<usize>) -> Result<&str> {
    const USUAL_BYTES_PER_TOKEN: usize = 4;
    let up_to = |end| &text[..text.floor_char_boundary(end)];
    let mut fits = 0;
    let mut too_long = text.len() + 1;
    let mut end = room * USUAL_BYTES_PER_TOKEN;
    while fits + 1 < too_long {
        end = end.clamp(fits + 1, too_long - 1);
        let tokens = count(up_to(end))?;
        match tokens.cmp(&room) {
            Ordering::Equal => return Ok(up_to(end)),
            Ordering::Less => fits = end,
            Ordering::Greater => too_long = end,
        }
        // Tokens are of similar length, so this needs far fewer counts than halving does.
        end = end * room / tokens.max(1);
    }
    Ok(up_to(fits))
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

    #[test]
    fn a_start_fills_its_room() {
        let start = |text, room| start_of(text, room, |text| Ok(text.chars().count())).unwrap();
        assert_eq!(start("one two", 5), "one t");
        assert_eq!(start("one two", 9), "one two");
        assert_eq!(start("日本語の文章です", 3), "日本語");
        assert_eq!(start("one", 0), "");
    }
}
