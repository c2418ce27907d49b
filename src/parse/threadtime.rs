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
    let (time, rest) = line.as_bytes()[year_bytes..].split_first_chunk::<TIME_BYTES>()?;
    if [time[2], time[5], time[8], time[11], time[14]] != *b"- ::." {
        return None;
    }
    let (pid, rest) = usual_ids(rest).or_else(|| any_ids(rest))?;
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
        pid: Some(Some(pid).filter(|pid| *pid != 0)?),
        tag: Some(tag.trim_ascii_end()),
        ..Message::default()
    })
}

/// The process id and what follows the thread's, where each has the usual five columns.
/// It has no branch that depends on an id's length, which a processor could not predict.
#[inline]
fn usual_ids(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (ids, rest) = bytes.split_first_chunk::<13>()?;
    let is_usual = [ids[0], ids[6], ids[12]] == *b"   "
        && ids[5].is_ascii_digit()
        && ids[11].is_ascii_digit()
        && rest.first()?.is_ascii_uppercase();
    // The low four bits of a space are zero.
    let pid = (ids[1..6].iter()).fold(0, |pid, byte| pid * 10 + u32::from(byte & 0x0f));
    is_usual.then_some((pid, rest))
}

/// The same for ids of any width. A bug report has the user's id before the other two.
fn any_ids(mut rest: &[u8]) -> Option<(u32, &[u8])> {
    let mut pid = None;
    let mut thread = None;
    while let digits @ [b'0'..=b'9', ..] = rest.trim_ascii_start() {
        let mut id = 0_u32;
        rest = digits;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            id = id.wrapping_mul(10).wrapping_add((digit - b'0').into());
            rest = after;
        }
        pid = thread;
        thread = Some(id);
    }
    Some((pid?, rest.trim_ascii_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_full_reader_or_declines() {
        for line in [
            "05-01 10:00:00.001  4001  4002 I Camera  : opened: [3] ",
            "05-01 10:00:00.001    17 32768 W Camera  : opened",
            "05-01 10:00:00.001  1000 12345  4002 D Camera  : opened",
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
