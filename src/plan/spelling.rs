//! What a mistyped name was meant to be.

/// The candidate that `word` most likely was meant to be.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    let (score, candidate) = scored.max_by(|left, right| left.0.total_cmp(&right.0))?;
    (score > 0.8).then_some(candidate)
}

/// TOML's own message, and for a mistyped key or value the nearest right one.
pub fn explain(error: &toml::de::Error) -> String {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let near = quoted
        .next()
        .filter(|_| error.message().starts_with("unknown"))
        .and_then(|typed| nearest(typed, quoted));
    let hint = near
        .map(|near| format!("did you mean `{near}`?"))
        .unwrap_or_default();
    format!("{error}{hint}").trim_end().to_owned()
}
