//! Removes folders, serials and user names from a log before it is read or kept.

use std::borrow::Cow;
use std::path::Path;

use regex::bytes::{NoExpand, Regex};

/// Replaces each folder with its label, and each of `words`, where it stands alone, with `<private>`.
pub fn scrub(file: &Path, folders: &[(&str, &str)], words: &[String]) -> anyhow::Result<()> {
    let original = std::fs::read(file)?;
    let mut folders: Vec<_> = folders
        .iter()
        .filter(|(folder, _)| folder.len() > 1)
        .collect();
    // A folder inside another goes first.
    folders.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
    let folders = folders.into_iter().map(|(folder, label)| (*folder, *label));
    let mut text = Cow::from(&original);
    for (secret, label) in folders.chain(words.iter().map(|word| (word.as_str(), "<private>"))) {
        if memchr::memmem::find(&text, secret.as_bytes()).is_some() {
            // A user called `ai` or `decode` must not change the runtime's own words.
            let pattern = match secret.contains('/')
                || secret.contains(|letter: char| letter.is_ascii_digit())
            {
                true => format!(
                    r"(?-u:\b{{start-half}}){}(?-u:\b{{end-half}})",
                    regex::escape(secret)
                ),
                false => format!(r"(?-u:\b){}@", regex::escape(secret)),
            };
            text = Regex::new(&pattern)?
                .replace_all(&text, NoExpand(label.as_bytes()))
                .into_owned()
                .into();
        }
    }
    if let Cow::Owned(text) = text {
        std::fs::write(file, text)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_serials_go_and_the_runtimes_words_stay() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            b"/home/decode/m/a.tflite /home/decode/x R5CX00AB (decode) \xff\n",
        )
        .unwrap();
        let words = ["/home/decode", "decode", "R5CX00AB"].map(String::from);
        scrub(file.path(), &[("/home/decode/m", "<models>")], &words).unwrap();
        assert_eq!(
            std::fs::read(&file).unwrap(),
            b"<models>/a.tflite <private>/x <private> (decode) \xff\n"
        );
    }
}
