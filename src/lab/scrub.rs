//! Removes folders, serials and user names from a log before it is read or kept.

use std::path::Path;

/// Replaces each folder with its label, and each of `words`, where it stands alone, with `<private>`.
pub fn scrub(file: &Path, folders: &[(&str, &str)], words: &[String]) -> std::io::Result<()> {
    let mut secrets = folders.to_vec();
    secrets.retain(|(folder, _)| folder.len() > 1);
    // A folder inside another goes first.
    secrets.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
    secrets.extend(words.iter().map(|word| (word.as_str(), "<private>")));
    let mut text = std::fs::read(file)?;
    let mut is_changed = false;
    for (secret, label) in secrets {
        if let Some(scrubbed) = replaced(&text, secret, label) {
            text = scrubbed;
            is_changed = true;
        }
    }
    if is_changed {
        std::fs::write(file, text)?;
    }
    Ok(())
}

/// `None` if `secret` nowhere stands alone in `text`.
fn replaced(text: &[u8], secret: &str, label: &str) -> Option<Vec<u8>> {
    // A user called `ai` or `decode` must not change the runtime's own words, so a plain name is
    // replaced only in `name@host`.
    let is_plain = !secret.contains(|letter: char| letter == '/' || letter.is_ascii_digit());
    let secret = format!("{secret}{}", if is_plain { "@" } else { "" });
    let is_word =
        |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    let mut result = Vec::new();
    let mut copied = 0;
    for start in memchr::memmem::find_iter(text, &secret) {
        let end = start + secret.len();
        if !is_word(text[..start].last()) && (is_plain || !is_word(text.get(end))) {
            result.extend_from_slice(&text[copied..start]);
            result.extend_from_slice(label.as_bytes());
            copied = end;
        }
    }
    (copied > 0).then(|| [&result, &text[copied..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_serials_go_and_the_runtimes_words_stay() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = b"/home/decode/m/a.tflite /home/decode/x R5CX00AB (decode) \xff\n";
        std::fs::write(&file, log).unwrap();
        let words = ["/home/decode", "decode", "R5CX00AB"].map(String::from);
        scrub(file.path(), &[("/home/decode/m", "<models>")], &words).unwrap();
        assert_eq!(
            std::fs::read(&file).unwrap(),
            b"<models>/a.tflite <private>/x <private> (decode) \xff\n"
        );
    }

    #[test]
    fn a_secret_inside_a_longer_word_stays_and_any_name_before_a_host_goes() {
        assert_eq!(replaced(b"xR5C R5C_ undecode@", "R5C", "-"), None);
        assert_eq!(replaced(b"undecode@pi", "decode", "-"), None);
        assert_eq!(
            replaced("as émile@pi".as_bytes(), "émile", "-").unwrap(),
            b"as -pi"
        );
    }
}
