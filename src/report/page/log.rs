//! The logs that a measurement's evidence cites, with an anchor on every line.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use askama::Template;

use super::{Frame, Reach};
use crate::record::Evidence;
use crate::record::display::counted;
use crate::result::CellResult;
use crate::store::Store;

/// Of a longer log the page keeps this many lines at the start, and those around its evidence.
const OPENING_LINES: u64 = 500;
const CLOSING_LINES: usize = 50;
const LINES_AROUND: u64 = 15;
const LONGEST_LINE: u64 = 2000;

#[derive(Template)]
#[template(path = "log.html", whitespace = "minimize")]
pub struct LogPage<'a> {
    pub frame: Frame<'a>,
    pub result: &'a CellResult,
    pub logs: &'a [Log],
}

/// The part of one log that the page shows.
pub struct Log {
    name: String,
    anchor: String,
    lines: Vec<Line>,
}

struct Line {
    number: u64,
    text: String,
    is_cited: bool,
    skipped_before: usize,
}

/// The logs that the evidence cites, or else the first launch's. One that cannot be read is left out.
pub fn logs_of(result: &CellResult, store: &Store) -> Vec<Log> {
    let Some(measurement) = result.measurement() else {
        return Vec::new();
    };
    let mut cited = BTreeMap::<&str, BTreeSet<u64>>::new();
    for evidence in &measurement.audit.evidence {
        if let Some(name) = &evidence.log {
            cited.entry(name).or_default().extend(evidence.line);
        }
    }
    if cited.is_empty() {
        let first = measurement.samples.iter().find_map(|it| it.log.as_deref());
        cited.extend(first.map(|name| (name, BTreeSet::new())));
    }
    // `launch-2.log` comes before `launch-10.log`.
    let mut cited = Vec::from_iter(cited);
    cited.sort_by_key(|(name, _)| (name.replace(char::is_numeric, ""), name.len()));
    let folder = store.folder(&measurement.id);
    let logs = (1..).zip(cited).filter_map(|(position, (name, cited))| {
        Some(Log {
            name: name.to_owned(),
            anchor: format!("log{position}"),
            lines: excerpt(BufReader::new(open_within(&folder, name)?), &cited).ok()?,
        })
    });
    logs.collect()
}

/// Records come from others too, and must not bring a file from elsewhere into a published page.
fn open_within(folder: &Path, name: &str) -> Option<File> {
    let path = folder.join(Path::new(name).file_name().filter(|&plain| plain == name)?);
    path.symlink_metadata().ok().filter(|file| file.is_file())?;
    File::open(path).ok()
}

/// The anchor of the line that `evidence` cites, if the page has it.
pub fn anchor_of(logs: &[Log], evidence: &Evidence) -> Option<String> {
    let name = evidence.log.as_ref()?;
    let number = evidence.line?;
    let log = logs.iter().find(|log| log.name == *name)?;
    let line = log.lines.binary_search_by_key(&number, |line| line.number);
    line.is_ok().then(|| format!("{}-{number}", log.anchor))
}

fn excerpt(mut log: impl BufRead, cited: &BTreeSet<u64>) -> io::Result<Vec<Line>> {
    let mut kept = Vec::new();
    let mut closing = std::collections::VecDeque::new();
    for number in 1_u64.. {
        let mut bytes = Vec::new();
        if (log.by_ref().take(LONGEST_LINE)).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if !bytes.ends_with(b"\n") && log.skip_until(b'\n')? > 1 {
            bytes.extend(" …".bytes());
        }
        let mut near = cited.range(number.saturating_sub(LINES_AROUND)..=number + LINES_AROUND);
        if number <= OPENING_LINES || near.next().is_some() {
            closing.clear();
            kept.push((number, bytes));
        } else {
            closing.push_back((number, bytes));
            closing.drain(..closing.len().saturating_sub(CLOSING_LINES));
        }
    }
    let mut previous = 0;
    let lines = kept.into_iter().chain(closing).map(|(number, bytes)| Line {
        number,
        text: String::from_utf8_lossy(&bytes).trim_end().to_owned(),
        is_cited: cited.contains(&number),
        skipped_before: (number - std::mem::replace(&mut previous, number) - 1) as usize,
    });
    Ok(lines.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_ends_and_its_evidence_under_their_own_numbers() {
        let mut log = "x".repeat(5000) + "\r\n";
        log.extend((2..=9000).map(|number| format!("line {number}\r\n")));
        let lines = excerpt(log.as_bytes(), &[4000].into()).unwrap();
        assert!(lines[0].text.ends_with("x …"));
        assert!(
            lines[1..]
                .iter()
                .all(|line| line.text == format!("line {}", line.number))
        );
        let gaps = lines.iter().filter(|line| line.skipped_before > 0);
        assert_eq!(
            gaps.map(|line| line.number).collect::<Vec<_>>(),
            [3985, 8951]
        );
        assert_eq!(
            lines
                .iter()
                .map(|line| line.skipped_before + 1)
                .sum::<usize>(),
            9000
        );
        assert_eq!(
            lines.iter().find(|line| line.is_cited).unwrap().number,
            4000
        );
    }

    #[test]
    fn a_record_cannot_name_a_log_outside_its_folder() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("measurement");
        let secret = top.path().join("secret");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(&secret, "").unwrap();
        std::fs::write(folder.join("own.log"), "").unwrap();
        std::os::unix::fs::symlink(&secret, folder.join("link.log")).unwrap();
        assert!(open_within(&folder, "own.log").is_some());
        for name in ["../secret", "link.log", secret.to_str().unwrap()] {
            assert!(open_within(&folder, name).is_none(), "{name}");
        }
    }
}
