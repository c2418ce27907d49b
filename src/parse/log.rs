//! Reads a whole log: one live process, or whatever a user has kept.

use std::io::Read;

use super::Facts;
use super::ending::Death;
use super::lines::Lines;
use super::log_error::LogError;
use super::message::Message;
use super::pasted::Excerpt;
use super::process::Process;
use super::runs::Runs;
use crate::record::Evidence;

/// The log of one process that we launched. What is past a limit is left out.
pub fn read_launch(input: impl Read) -> Result<Facts, LogError> {
    let mut lines = Lines::new(input);
    let mut process = Process::default();
    loop {
        match lines.next() {
            Ok(Some((number, line))) => {
                if for_messages(number, line, |message| process.read(message)).is_err() {
                    break;
                }
            }
            Ok(None) => break,
            Err(LogError::LineTooLong(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Facts {
        live: true,
        ..process.finish()
    })
}

/// The `evidence` of a published run, as the log of one process.
pub fn read_evidence(lines: &[String]) -> Facts {
    let mut process = Process::default();
    for (number, line) in (1..).zip(lines.iter().flat_map(|entry| entry.lines())) {
        let (line, repeats) = Evidence::unfold(line);
        if process
            .read(&Message {
                repeats,
                ..Message::of(number, line)
            })
            .is_err()
        {
            break;
        }
    }
    process.finish()
}

/// Adds what logcat says about the death of process `pid`, and nothing else.
pub fn read_logcat(logcat: &[u8], pid: u32, facts: &mut Facts) {
    let mut lines = Lines::new(logcat);
    while let Ok(Some((number, line))) = lines.next() {
        let message = Message::of(number, line);
        // The process's own lines may quote a model's reply; only its C library tells of a crash.
        let is_believed = message.pid != Some(pid) || message.tag == Some("libc");
        if let Some(death) = Death::of(&message).filter(|death| is_believed && death.pid == pid) {
            death.add_to(facts);
        }
    }
}

/// The processes of a log, each as soon as it is over, so that memory does not grow with the file.
pub fn read_log<R: Read>(input: R) -> impl Iterator<Item = Result<Facts, LogError>> {
    let mut lines = Lines::new(input);
    let mut runs = Runs::default();
    let mut excerpt = Excerpt::default();
    let mut ended = false;
    std::iter::from_fn(move || {
        while runs.done.is_empty() && !ended {
            let outcome = lines.next().and_then(|line| {
                let Some((number, line)) = line else {
                    ended = true;
                    return runs.end(&excerpt);
                };
                excerpt.add(number, line);
                if runs.can_skip(number, line) {
                    return Ok(());
                }
                for_messages(number, line, |message| runs.read(message))
            });
            if let Err(error) = outcome {
                ended = true;
                return Some(Err(error));
            }
        }
        runs.done.pop_front().map(Ok)
    })
}

fn for_messages(
    number: u64,
    line: &str,
    mut read: impl FnMut(&Message) -> Result<(), LogError>,
) -> Result<(), LogError> {
    let mut message = Message::of(number, line);
    loop {
        let glued = message.split_glued();
        read(&message)?;
        match glued {
            Some(next) => message = next,
            None => return Ok(()),
        }
    }
}
