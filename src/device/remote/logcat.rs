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
    let lines: Vec<_> = logcat
        .split_inclusive(|byte| *byte == b'\n')
        .filter_map(|line| {
            let parts = HEADER.captures(line)?;
            let writer = parts
                .name("pid")
                .or(parts.name("brief_pid"))
                .map(|writer| writer.as_bytes());
            let mut mentions = MENTION.captures_iter(&line[parts.get(0)?.end()..]);
            let names_us = mentions.any(|mention| mention.extract::<1>().1 == [ours.as_bytes()]);
            Some((line, writer, parts.name("tag")?.as_bytes(), names_us))
        })
        .collect();
    // A crash is reported by a process of its own, which names ours in one line only.
    let reporters: Vec<_> = lines
        .iter()
        .filter(|(_, _, tag, names_us)| *tag == b"DEBUG" && *names_us)
        .map(|(_, writer, ..)| *writer)
        .collect();
    let kept = lines
        .iter()
        .filter(|(_, writer, tag, names_us)| match *tag {
            _ if *writer == Some(ours.as_bytes()) => true,
            b"DEBUG" => reporters.contains(writer),
            b"lowmemorykiller" | b"lmkd" => *names_us,
            _ => false,
        });
    kept.flat_map(|(line, ..)| line.iter().copied()).collect()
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
