//! Peels off the prefixes that loggers, logcat and CI systems stack in front of a message.

use super::message::{Level, Message, find_words};

impl<'a> Message<'a> {
    pub fn of(number: u64, line: &'a str) -> Self {
        let mut message = Self {
            number,
            ..Self::default()
        };
        let mut rest = line.trim_ascii();
        while let Some(shorter) = message.peel(rest).or_else(|| message.peel_console(rest)) {
            rest = shorter.trim_ascii_start();
        }
        message.text = rest;
        message
    }

    /// Threads interleave: a record of Abseil's may start in the middle of another's line.
    #[inline]
    pub fn split_glued(&mut self) -> Option<Self> {
        let start = find_words!(self.text, "0000 00:00:")?.checked_sub(1)?;
        if start == 0 || level_of_letter(self.text.as_bytes()[start]).is_none() {
            return None;
        }
        let (own, glued) = self.text.split_at(start);
        self.text = own.trim_ascii_end();
        Some(Self {
            pid: self.pid,
            tag: self.tag,
            ..Self::of(self.number, glued)
        })
    }

    fn peel(&mut self, text: &'a str) -> Option<&'a str> {
        match *text.as_bytes().first()? {
            b'0'..=b'9' => self.peel_time(text).or_else(|| peel_milliseconds(text)),
            b'[' => self.peel_brackets(text),
            b'#' | b'>' => text[1..].strip_prefix(' '),
            b'V' | b'D' | b'I' | b'W' | b'E' | b'F' | b'A' => self
                .peel_level_word(text)
                .or_else(|| self.peel_abseil(text))
                .or_else(|| self.peel_level_letter(text))
                .or_else(|| self.peel_tag(text)),
            b'a'..=b'z' => self.peel_place(text),
            _ => {
                // The second form comes from text that was copied out of a screenshot.
                let Some(rest) = text.strip_prefix(['└', '∟']) else {
                    // Files that were joined keep their byte-order marks.
                    return text.strip_prefix('\u{feff}');
                };
                self.is_cause = true;
                Some(rest)
            }
        }
    }

    fn peel_level_word(&mut self, text: &'a str) -> Option<&'a str> {
        let length = text
            .bytes()
            .take(8)
            .take_while(u8::is_ascii_uppercase)
            .count();
        let level = level_of_word(&text[..length])?;
        let rest = text[length..].strip_prefix(':')?;
        self.level = Some(level);
        self.starts_record = true;
        Some(rest)
    }

    /// Android Studio's `I  ` with the other columns hidden, or TensorFlow's `I file.cc:6] `.
    fn peel_level_letter(&mut self, text: &'a str) -> Option<&'a str> {
        let rest = text.get(1..)?.strip_prefix(' ')?;
        let rest = (rest.strip_prefix(' ')).or_else(|| self.peel_place(rest))?;
        self.level = level_of_letter(text.as_bytes()[0]);
        Some(rest)
    }

    /// `I0000 00:00:1.2 345 file.cc:6] `, or glog's with a date in place of the zeros.
    fn peel_abseil(&mut self, text: &'a str) -> Option<&'a str> {
        let head = text.as_bytes();
        let digits = head[1..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        if !matches!(digits, 4 | 8) || head.get(digits + 1) != Some(&b' ') {
            return None;
        }
        let end = memchr::memchr(b']', text.as_bytes())?;
        self.level = level_of_letter(head[0]);
        self.starts_record = true;
        self.stamp = self.stamp.or(Some(&text[digits + 2..]));
        self.source = source_of(&text[..end]);
        Some(&text[end + 1..])
    }

    /// `I/tag ( 123): `, `I/tag: ` or `I tag : `
    fn peel_tag(&mut self, text: &'a str) -> Option<&'a str> {
        let [letter, separator @ (b'/' | b' '), ..] = *text.as_bytes() else {
            return None;
        };
        let level = level_of_letter(letter)?;
        let (head, rest) =
            (text[2..].split_once(": ")).or(text[2..].strip_suffix(':').zip(Some("")))?;
        let (tag, pid) = match head
            .strip_suffix(')')
            .and_then(|head| head.rsplit_once('('))
        {
            Some((tag, pid)) => (tag, pid.trim_ascii().parse().ok()),
            None => (head, None),
        };
        let tag = tag.trim_ascii();
        if separator == b' ' && tag.contains(' ') {
            return None;
        }
        self.level = Some(level);
        self.tag = Some(tag);
        self.pid = pid.or(self.pid);
        Some(rest)
    }

    /// A date or a time, and the ids or the logger's name that may follow it.
    fn peel_time(&mut self, text: &'a str) -> Option<&'a str> {
        let (stamp, rest) = word(text);
        if !is_time(stamp) {
            return None;
        }
        if stamp.as_bytes()[4] == b'-' {
            self.stamp = self.stamp.or(Some(stamp));
        }
        let headed = (self.peel_thread_ids(rest))
            .or_else(|| self.peel_studio(rest))
            .or_else(|| self.peel_logger(rest))
            .or_else(|| peel_program(rest));
        Some(headed.unwrap_or(rest))
    }

    /// `[uid] pid tid I tag : `. One number alone may be either id, so it is not used.
    fn peel_thread_ids(&mut self, mut text: &'a str) -> Option<&'a str> {
        let mut pid = None;
        let mut last = None;
        while let (id, rest) = word(text)
            && let Ok(id) = id.parse()
        {
            pid = last;
            last = Some(id);
            text = rest;
        }
        last?;
        let rest = self.peel_tag(text)?;
        self.pid = pid;
        Some(rest)
    }

    /// Android Studio's `pid-tid tag [package] I `, formerly `pid-tid/package I/tag: `.
    fn peel_studio(&mut self, text: &'a str) -> Option<&'a str> {
        let (ids, rest) = word(text);
        let pid = ids.split_once('-')?.0.parse().ok()?;
        let rest = if ids.contains('/') {
            self.peel_tag(rest)?
        } else {
            let (tag, rest) = word(rest);
            let (mut letter, mut rest) = word(rest);
            if letter.len() > 1 {
                (letter, rest) = word(rest);
            }
            let &[letter] = letter.as_bytes() else {
                return None;
            };
            self.level = Some(level_of_letter(letter)?);
            self.tag = Some(tag);
            rest
        };
        self.pid = Some(pid);
        Some(rest)
    }

    /// Python's `INFO name: `
    fn peel_logger(&mut self, text: &'a str) -> Option<&'a str> {
        let (level, rest) = word(text);
        let (name, rest) = word(rest);
        let (level, name) = level_of_word(level).zip(name.strip_suffix(':'))?;
        self.level = Some(level);
        self.source = Some(name);
        Some(rest)
    }

    /// `[file.cc:12]`, `[V:onnxruntime:…]`, a level, or a label that says nothing.
    fn peel_brackets(&mut self, text: &'a str) -> Option<&'a str> {
        let end = memchr::memchr(b']', text.as_bytes())?;
        let inner = text[1..end].trim_ascii();
        let rest = &text[end + 1..];
        if inner.get(1..14) == Some(":onnxruntime:") {
            self.level = level_of_letter(inner.as_bytes()[0]);
            self.source = Some("onnxruntime");
            self.starts_record = true;
        } else if let Some(source) = source_of(inner) {
            self.source = Some(source);
        } else if let Some(level) = inner.split(':').next().and_then(level_of_word) {
            self.level = Some(level);
            self.starts_record = true;
        } else if !is_label(inner) && !rest.starts_with(" [") {
            // A message may start with brackets too, but not with two pairs of them.
            return None;
        }
        Some(rest)
    }

    /// Whatever a browser or its driver puts before one of ONNX Runtime's lines.
    fn peel_console(&mut self, text: &'a str) -> Option<&'a str> {
        if self.source.is_some() {
            return None;
        }
        let name = find_words!(text, ":onnxruntime:")?;
        let prefix = text.get(name.checked_sub(2)?..)?;
        if !prefix.starts_with('[') {
            return None;
        }
        self.peel_brackets(prefix)
    }

    /// `file.cc:12] `
    fn peel_place(&mut self, text: &'a str) -> Option<&'a str> {
        let (place, rest) = word(text);
        self.source = Some(source_of(place.strip_suffix(']')?)?);
        Some(rest)
    }
}

/// Parts a line at a logger's prefix that stands behind words of no known form, such as a
/// container's name. Gives those words and the message. It is too slow for every line of a log.
pub fn past_unknown_prefix(text: &str) -> Option<(&str, Message<'_>)> {
    const LONGEST_PREFIX: usize = 160;
    let head = &text[..text.floor_char_boundary(LONGEST_PREFIX)];
    head.match_indices(' ').find_map(|(space, _)| {
        let (before, rest) = text.split_at(space + 1);
        // After a colon, the prefix belongs to an error that another error quotes.
        if rest.starts_with(' ') || before.trim_end().ends_with(':') {
            return None;
        }
        let message = Message::of(0, rest);
        let is_studio_level = before.ends_with("  ") && rest.get(1..3) == Some("  ");
        let is_prefix = message.starts_record || message.pid.is_some() || is_studio_level;
        let has_message = message.level.is_some() && !message.text.is_empty();
        (is_prefix && has_message).then_some((before, message))
    })
}

/// The name of a stream or of a runtime, or a time.
fn is_label(inner: &str) -> bool {
    const NAMES: [&str; 6] = [
        "stdout",
        "stderr",
        "tflite",
        "litert",
        "mediapipe",
        "onnxruntime",
    ];
    is_time(word(inner).0) || NAMES.iter().any(|name| inner.eq_ignore_ascii_case(name))
}

/// QNN's `12.5ms `, before its level in brackets.
fn peel_milliseconds(text: &str) -> Option<&str> {
    let (time, rest) = word(text);
    let is_time = time.strip_suffix("ms")?.parse::<f32>().is_ok();
    (is_time && rest.starts_with('[')).then_some(rest)
}

/// Apple's `App[12:345] ` or a system journal's `app[12]: `.
fn peel_program(text: &str) -> Option<&str> {
    let (program, rest) = word(text);
    let (name, ids) = program
        .trim_end_matches(':')
        .strip_suffix(']')?
        .split_once('[')?;
    let are_ids = ids.split(':').all(|id| id.parse::<u64>().is_ok());
    (are_ids && !name.is_empty()).then_some(rest)
}

/// The first word, and what follows the spaces after it.
fn word(text: &str) -> (&str, &str) {
    let length = memchr::memchr2(b' ', b'\t', text.as_bytes()).unwrap_or(text.len());
    (&text[..length], text[length..].trim_ascii_start())
}

fn is_time(word: &str) -> bool {
    let in_time = |byte: u8| byte.is_ascii_digit() || b"-:./,+TZ".contains(&byte);
    let separated = || word.bytes().any(|byte| b"-:./".contains(&byte));
    word.len() >= 5 && word.bytes().all(in_time) && separated()
}

/// The file's name in `… folder/file.cc:12`.
pub fn source_of(place: &str) -> Option<&str> {
    let digits = place.bytes().rev().take_while(u8::is_ascii_digit).count();
    if digits == 0 {
        return None;
    }
    let path = place[..place.len() - digits].strip_suffix(':')?;
    let start = memchr::memrchr2(b' ', b'/', path.as_bytes()).map_or(0, |at| at + 1);
    let has_extension = path[start..].bytes().rev().any(|byte| byte == b'.');
    has_extension.then_some(&path[start..])
}

pub fn level_of_letter(letter: u8) -> Option<Level> {
    match letter {
        b'V' | b'D' | b'I' => Some(Level::Info),
        b'W' => Some(Level::Warning),
        b'E' | b'F' | b'A' => Some(Level::Error),
        _ => None,
    }
}

fn level_of_word(word: &str) -> Option<Level> {
    match word {
        "VERBOSE" | "DEBUG" | "INFO" => Some(Level::Info),
        "WARN" | "WARNING" => Some(Level::Warning),
        "ERROR" | "FATAL" => Some(Level::Error),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logcat_forms_give_the_pid_and_the_tag() {
        for prefix in [
            "10-06 08:54:06.462  8993  9001 E tflite  : ",
            "2026-10-06 08:54:06.462 2000 8993 9001 E tflite: ",
            "10-06 08:54:06.462 E/tflite  ( 8993): ",
            "E/tflite(8993): ",
            "2026-10-06 08:54:06.462  8993-9001  tflite   com.example.app   E  ",
            "2026-10-06 08:54:06.462 8993-9001/com.example.app E/tflite: ",
        ] {
            let line = format!("{prefix}[a/b.cc:1] 3 operations");
            let message = Message::of(1, &line);
            assert_eq!(
                (
                    message.text,
                    message.pid,
                    message.tag,
                    message.level,
                    message.source
                ),
                (
                    "3 operations",
                    Some(8993),
                    Some("tflite"),
                    Some(Level::Error),
                    Some("b.cc")
                ),
                "{prefix}"
            );
        }
    }

    #[test]
    fn a_programs_name_after_the_time_is_a_prefix() {
        for prefix in [
            "2026-01-02 10:11:12.5+0900 Runner[12:345]",
            "10:11:12 app[12]:",
        ] {
            assert_eq!(
                Message::of(1, &format!("{prefix} STARTING!")).text,
                "STARTING!"
            );
        }
    }

    #[test]
    fn a_record_glued_to_another_is_parted_from_it() {
        let mut first = Message::of(1, "INFO: halfE0000 00:00:1.5 7 engine.cc:8] Failed");
        let second = first.split_glued().unwrap();
        assert_eq!((first.text, first.level), ("half", Some(Level::Info)));
        assert_eq!((second.text, second.level), ("Failed", Some(Level::Error)));
    }
}
