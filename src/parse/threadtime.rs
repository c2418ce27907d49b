//! A quick look at a line in logcat's default form, to skip other apps' lines without parsing them.

use super::message::Message;
use super::prefix::{level_of_letter, source_of};

/// `05-01 10:00:00.001`
const TIME_BYTES: usize = 18;

/// Reads `05-01 10:00:00.001  4001  4002 I tag  : text`. `None` for any other form, and where the
/// text may start with a prefix of the runtime's, which only [`Message::of`] can read.
#[inline]
pub fn plain_message(number: u64, line: &str) -> Option<Message<'_>> {
    let year_bytes = if *line.as_bytes().get(4)? == b'-' {
        5
    } else {
        0
    };
    let (time, mut rest) = line.as_bytes()[year_bytes..].split_first_chunk::<TIME_BYTES>()?;
    if [time[2], time[5], time[8], time[11], time[14]] != *b"- ::." {
        return None;
    }
    // A bug report has the user's id before the other two.
    let (mut pid, mut thread) = (None, None);
    rest = without_spaces(rest);
    while let Some((id, after)) = id(rest) {
        (pid, thread, rest) = (thread, Some(id), without_spaces(after));
    }
    let [letter, b' ', rest @ ..] = rest else {
        return None;
    };
    let rest = line.get(line.len() - rest.len()..)?;
    let (tag, text) = rest.split_at(memchr::memchr(b':', rest.as_bytes())?);
    let text = text.strip_prefix(": ")?.trim_ascii();
    if let Some(end) = memchr::memchr(b']', text.as_bytes())
        && (source_of(&text[..end]).is_some() || text.contains(":onnxruntime:"))
    {
        return None;
    }
    Some(Message {
        number,
        text,
        level: Some(level_of_letter(*letter)?),
        // The kernel's lines have further prefixes.
        pid: Some(pid.filter(|pid| *pid != 0)?),
        tag: Some(tag.trim_ascii_end()),
        ..Message::default()
    })
}

#[inline]
fn id(mut bytes: &[u8]) -> Option<(u32, &[u8])> {
    bytes.first().filter(|byte| byte.is_ascii_digit())?;
    let mut id = 0_u32;
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (id, bytes) = (
            id.wrapping_mul(10).wrapping_add((digit - b'0').into()),
            rest,
        );
    }
    Some((id, bytes))
}

#[inline]
fn without_spaces(mut bytes: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] = bytes {
        bytes = rest;
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_full_reader_or_declines() {
        for line in [
            "05-01 10:00:00.001  4001  4002 I Camera  : opened: [3] ",
            "2026-05-01 10:00:00.001 1000 1234567 1234568 E Camera: opened",
        ] {
            let full = Message {
                stamp: None,
                ..Message::of(1, line)
            };
            assert_eq!(plain_message(1, line), Some(full));
        }
        for line in [
            "05-01 10:00:00.001  4001  4002 I MyApp   : [engine.cc:12] Failed",
            "05-01 10:00:00.001  4001 I MyApp   : one id",
            "05-01 10:00:00.001 I/MyApp( 4001): another form",
            "05-01 10:00:00.001",
        ] {
            assert_eq!(plain_message(1, line), None, "{line}");
        }
    }
}
