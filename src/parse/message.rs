//! One line of a log, as the dialects see it.

use crate::record::Evidence;

const MAX_EVIDENCE_BYTES: usize = 480;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// A line without its prefixes, and what they said.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Message<'a> {
    pub number: u64,
    pub text: &'a str,
    pub level: Option<Level>,
    /// The file that logged it, such as `engine.cc`; `onnxruntime` for all of that library.
    pub source: Option<&'a str>,
    /// From logcat, like `tag`.
    pub pid: Option<u32>,
    pub tag: Option<&'a str>,
    /// The program gave the line a level of its own, so it does not continue the line above.
    /// Logcat's level does not count, since logcat repeats it on every line of a message.
    pub starts_record: bool,
    /// It began with `└`: the cause of the error above it.
    pub is_cause: bool,
    /// Text that starts with `YYYY-MM-DD`, or Abseil's `00:00:` and the seconds since 1970.
    pub stamp: Option<&'a str>,
    /// Lines that a record has folded into this one.
    pub repeats: u32,
}

impl<'a> Message<'a> {
    pub fn evidence(&self) -> Evidence {
        Evidence {
            text: clipped(self.text),
            count: self.repeats.saturating_add(1),
            log: None,
            line: Some(self.number),
        }
    }

    /// Logcat says that an app or a driver wrote it, rather than the runtime.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        self.source.is_none() && self.tag.is_some_and(|tag| !is_runtime_tag(tag.as_bytes()))
    }

    pub fn date(&self) -> Option<jiff::civil::Date> {
        let stamp = self.stamp?;
        match stamp.strip_prefix("00:00:") {
            Some(seconds) => {
                let seconds = super::numbers::count(seconds)?.0;
                let moment = jiff::Timestamp::from_second(seconds.into()).ok()?;
                Some(jiff::tz::Offset::UTC.to_datetime(moment).date())
            }
            None => stamp.get(..10)?.parse().ok(),
        }
        // A board without a clock starts in 1970.
        .filter(|date: &jiff::civil::Date| date.year() > 2016)
    }

    /// What follows `start`. Nearly every line differs in its first or last letter, which spares
    /// a call.
    #[inline]
    pub fn after(&self, start: &str) -> Option<&'a str> {
        let head = self.text.as_bytes().get(..start.len())?;
        let wanted = start.as_bytes();
        if head.first() != wanted.first() || head.last() != wanted.last() {
            return None;
        }
        self.text.strip_prefix(start)
    }

    #[inline]
    pub fn starts_with_any(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.after(start).is_some())
    }

    /// What follows `label`, a colon and any padding around it.
    #[inline]
    pub fn field(&self, label: &str) -> Option<&'a str> {
        let rest = self.after(label)?.trim_ascii_start();
        Some(rest.strip_prefix(':')?.trim_ascii_start())
    }
}

/// Evidence that is no [`Message`]: a result file's figure, or a finding in our own words.
pub fn evidence(text: String, line: Option<u64>) -> Evidence {
    Evidence {
        text,
        count: 1,
        log: None,
        line,
    }
}

pub fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The logcat tags of the runtime, and of the system's libraries that report its death.
#[inline]
pub fn is_runtime_tag(tag: &[u8]) -> bool {
    let starts_with =
        |name: &[u8]| (tag.get(..name.len())).is_some_and(|start| start.eq_ignore_ascii_case(name));
    match tag.first().map(u8::to_ascii_lowercase) {
        Some(b'b') => starts_with(b"benchmark"),
        Some(b'l') => starts_with(b"litert") || matches!(tag, b"libc" | b"libc++abi"),
        Some(b'm') => starts_with(b"mediapipe"),
        Some(b'n') => tag == b"native",
        Some(b'o') => starts_with(b"onnxruntime"),
        Some(b'q') => starts_with(b"qnn"),
        Some(b't') => starts_with(b"tflite"),
        _ => false,
    }
}

/// A text fit to be stored and printed. A long one loses its middle: a refusal has its reason at
/// one end or the other, and its module at the last.
pub fn clipped(text: &str) -> String {
    let short = if text.len() <= MAX_EVIDENCE_BYTES {
        text.to_owned()
    } else {
        let half = MAX_EVIDENCE_BYTES / 2;
        let head = &text[..text.floor_char_boundary(half)];
        let tail = &text[text.ceil_char_boundary(text.len() - half)..];
        [head, "…", tail].concat()
    };
    let suspect = |byte: u8| byte < b' ' || byte == 0x7f || byte == 0xc2;
    if short.bytes().fold(false, |any, byte| any | suspect(byte)) {
        short.replace(char::is_control, " ")
    } else {
        short
    }
}

/// Where the words are in a line. Their searcher is built once, since every line is searched.
macro_rules! find_words {
    ($text:expr, $words:expr) => {{
        use {memchr::memmem::Finder, std::sync::LazyLock};
        static WORDS: LazyLock<Finder> = LazyLock::new(|| Finder::new($words));
        WORDS.find($text.as_bytes())
    }};
}
pub(super) use find_words;
