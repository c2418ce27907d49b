//! Android's report of a native crash: in logcat, in a tombstone file or from the Play Console.

use super::errors::{self, runtime_names};
use super::message::{Message, clipped};
use super::numbers::count;
use super::{Facts, RunnerStep};
use crate::record::Exit;

/// Libraries that are on top of the stack of any abort or bad copy.
const SYSTEM_LIBRARIES: [&str; 5] = ["libc.so", "libc++", "libart.so", "libbase.so", "liblog.so"];

/// The process that a report is about: `pid: 12, tid: 13, name: thread  >>> program <<<`.
pub fn victim<'a>(message: &Message<'a>) -> Option<(u32, &'a str)> {
    let (pid, rest) = count(message.after("pid: ")?)?;
    Some((pid, rest.split_once(">>> ")?.1.trim_end_matches(['<', ' '])))
}

pub fn read(message: &Message, errors: &mut errors::Reader, facts: &mut Facts) -> Option<()> {
    if let Some(rest) = message.after("signal ").or(message.after("Fatal signal ")) {
        let (signal, _) = count(rest).filter(|(_, name)| name.starts_with(" (SIG"))?;
        facts.exit = Some(Exit::Signal(signal.try_into().ok()?));
        facts.exit_line.get_or_insert_with(|| message.evidence());
    } else if let Some(quoted) = message.after("Abort message: ") {
        let text = quoted.trim_matches('\'');
        let reason = Message::of(message.number, text);
        errors.read_last_words(&reason, facts);
        facts.runtime_seen |= errors::is_about_the_runtime(text);
    } else {
        let library = library_of_frame(message.text)?;
        facts.errors.crashed = true;
        facts.errors.step.get_or_insert(RunnerStep::Unnamed);
        let is_system = SYSTEM_LIBRARIES.iter().any(|it| library.starts_with(it));
        if library.contains(".so") && !is_system {
            (facts.errors.crashed_in).get_or_insert_with(|| clipped(library));
        }
        for accelerator in runtime_names(library) {
            facts.runtime_seen = true;
            facts.attempted = facts.attempted.or(accelerator);
        }
    }
    Some(())
}

/// The file's name in `#00 pc 000258ac  /folder/base.apk!libname.so (offset …)`.
fn library_of_frame(text: &str) -> Option<&str> {
    let (_, rest) = count(text.strip_prefix('#')?)?;
    let mut address_and_path = rest
        .trim_ascii_start()
        .strip_prefix("pc ")?
        .split_whitespace();
    address_and_path.nth(1)?.rsplit(['/', '!']).next()
}
