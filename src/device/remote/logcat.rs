//! The lines of Android's log that concern one process.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Prints the log from `$since`, in seconds since 1970 by the phone's own clock.
pub const SCRIPT: &str =
    "logcat -d -v threadtime -b main,system,crash -T \"$since.000\" 2>/dev/null";

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^\S+ \S+ +(?:(?<pid>\d+) +\d+ )?[VDIWEFA][ /](?<tag>[^:(]*?) *(?:\( *(?<brief_pid>\d+)\))?:")
        .expect("a test uses it")
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\((\d+)\)|\bpid:? ?(\d+)\b").expect("a test uses it"));

/// The process's own lines, the report of its crash, and the note that it was killed for memory.
pub fn about(pid: u32, logcat: &[u8]) -> Vec<u8> {
    let ours = pid.to_string();
    let lines = logcat.split_inclusive(|byte| *byte == b'\n');
    let lines = Vec::from_iter(lines.filter_map(|text| Line::read(text, ours.as_bytes())));
    // A crash is reported by a process of its own, which names ours in one line only.
    let reports = (lines.iter()).filter(|line| line.tag == b"DEBUG" && line.names_us);
    let reporters = Vec::from_iter(reports.map(|line| line.writer));
    let concerns_us = |line: &&Line| {
        line.writer == Some(ours.as_bytes())
            || (line.tag == b"DEBUG" && reporters.contains(&line.writer))
            || (matches!(line.tag, b"lowmemorykiller" | b"lmkd") && line.names_us)
    };
    let lines = lines.iter().filter(concerns_us);
    lines.flat_map(|line| line.text).copied().collect()
}

struct Line<'a> {
    text: &'a [u8],
    writer: Option<&'a [u8]>,
    tag: &'a [u8],
    names_us: bool,
}

impl<'a> Line<'a> {
    fn read(text: &'a [u8], our_pid: &[u8]) -> Option<Self> {
        let parts = HEADER.captures(text)?;
        let writer = parts.name("pid").or(parts.name("brief_pid"));
        let mut mentions = MENTION.captures_iter(&text[parts.get(0)?.end()..]);
        Some(Self {
            text,
            writer: writer.map(|writer| writer.as_bytes()),
            tag: parts.name("tag")?.as_bytes(),
            names_us: mentions.any(|mention| mention.extract::<1>().1 == [our_pid]),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_concerns_the_process_is_kept() {
        // Invented. Lines that must be kept end in "+".
        let log = "--------- beginning of main
03-04 10:00:00.100  4242  4250 I tflite  : Initialized +
03-04 10:00:00.110   900  4242 I other   : a thread with our number, pid 4242
03-04 10:00:00.120 14242 14242 I tflite  : another process
03-04 10:00:00.200  5000  5000 F DEBUG   : *** *** *** +
03-04 10:00:00.201  5000  5000 F DEBUG   : pid: 4242, tid: 4250, name: runner +
03-04 10:00:00.202  5000  5000 F DEBUG   : signal 11 (SIGSEGV) +
03-04 10:00:00.300  5001  5001 F DEBUG   : pid: 42420, tid: 42420, name: app
03-04 10:00:00.400   500   500 I lowmemorykiller: Kill 'app' (777), uid 4242
03-04 10:00:00.401   500   500 I lowmemorykiller: Kill 'runner' (4242), uid 2000 +
03-04 10:00:00.402 I/lowmemorykiller: Kill 'runner' (4242), uid 2000 +
03-04 10:00:00.403 I/native  ( 4242): in the brief form +
";
        let expected: String = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with("+\n"))
            .collect();
        assert_eq!(
            String::from_utf8(super::about(4242, log.as_bytes())).unwrap(),
            expected
        );
    }
}
