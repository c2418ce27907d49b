//! Java's and Python's exceptions, which matter only if they come from the runtime.

use super::search::is_about_the_runtime;
use crate::parse::message::{Message, contains_any};

/// The runtime's whole error report is the message of one exception.
const MAX_MESSAGE_LINES: u32 = 12;

const RUNTIME_PACKAGES: [&str; 10] = [
    "org.tensorflow.lite.",
    "com.google.ai.edge.litert",
    "com.google.mediapipe.",
    "tensorflow/lite/",
    "tensorflow\\lite\\",
    "tflite_runtime",
    "ai_edge_litert",
    "litert_lm",
    "mediapipe",
    "onnxruntime",
];

/// What a line has to do with an exception from the runtime.
pub enum Part {
    /// It shows that there is one, whose first line this is.
    Heading(Heading),
    /// A further line of its message.
    Message,
    /// A frame of any stack trace.
    Frame,
    Unrelated,
}

/// An exception's first line, which may be known for what it is only some lines later.
pub struct Heading {
    text: String,
    number: u64,
}

impl Heading {
    fn of(message: &Message) -> Self {
        Self {
            text: message.text.to_owned(),
            number: message.number,
        }
    }

    pub fn as_message(&self) -> Message<'_> {
        Message {
            text: &self.text,
            number: self.number,
            ..Message::default()
        }
    }
}

#[derive(Default)]
pub struct Reader {
    /// Java prints the frames after the heading, so they may yet tie it to the runtime.
    undecided: Option<Heading>,
    /// Python prints them before.
    after_runtime_frame: bool,
    message_lines_left: u32,
    /// Android has said that the latest exception ends the app.
    pub is_fatal: bool,
}

impl Reader {
    pub fn read(&mut self, message: &Message) -> Part {
        let text = message.text;
        if is_frame(text) {
            self.message_lines_left = 0;
            if !contains_any(text, &RUNTIME_PACKAGES) || text.contains(".examples.") {
                return Part::Frame;
            }
            self.after_runtime_frame = text.starts_with("File");
            return match self.undecided.take() {
                Some(heading) if !self.after_runtime_frame => Part::Heading(heading),
                _ => Part::Frame,
            };
        }
        self.is_fatal |= text.starts_with("FATAL EXCEPTION") || text.starts_with("Fatal Exception");
        if is_heading(text) {
            if std::mem::take(&mut self.after_runtime_frame) || is_about_the_runtime(text) {
                self.undecided = None;
                self.message_lines_left = MAX_MESSAGE_LINES;
                return Part::Heading(Heading::of(message));
            }
            self.undecided = Some(Heading::of(message));
            self.message_lines_left = 0;
        } else if self.message_lines_left > 0 {
            self.message_lines_left -= 1;
            return Part::Message;
        }
        Part::Unrelated
    }
}

/// A frame of Java, JavaScript or Python.
pub fn is_frame(text: &str) -> bool {
    text.starts_with("at ") || text.starts_with("File \"")
}

/// `java.lang.IllegalStateException: …` or `ValueError: …`, perhaps after other words.
fn is_heading(text: &str) -> bool {
    if text.ends_with("Exception") && !text.contains(' ') {
        return true;
    }
    let mut colons = memchr::memchr_iter(b':', text.as_bytes()).take(3);
    colons.any(|colon| {
        let before = &text[..colon];
        let class = (before.strip_suffix("Exception")).or(before.strip_suffix("Error"));
        class.is_some_and(|class| {
            class.ends_with(|last: char| last.is_ascii_alphabetic() || last == '.')
        })
    })
}
