//! The lines of an imported log that are kept beside each of its measurements.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::catalogue::without_home_folders;
use crate::parse::{self, Facts};

/// Logcat's processes interleave, so the kept file's name says which one it is about.
pub fn name_for(facts: &Facts) -> String {
    match (facts.pid, &facts.span) {
        (Some(pid), _) => format!("pid-{pid}.log"),
        (None, Some(_)) => "imported.log".to_owned(),
        (None, None) => "result.pb".to_owned(),
    }
}

/// The process that was kept in `log` under `name`.
pub fn read(log: &Path, name: &str) -> Result<Facts> {
    let pid = name.strip_prefix("pid-");
    let pid = pid.and_then(|name| name.strip_suffix(".log")?.parse().ok());
    let mut all = parse::read_processes(File::open(log)?)?;
    let found = all.find(|facts| !facts.as_ref().is_ok_and(|facts| facts.pid != pid));
    Ok(found.context("the kept log lacks the run")??)
}

/// One file for each process, so that the store grows with the log and not with its square.
/// Kept logs are published, so a user's name in a path is replaced.
pub fn write(path: &Path, spans: &[RangeInclusive<u64>], scratch: &Path) -> Result<Vec<PathBuf>> {
    let logs = Vec::from_iter((0..spans.len()).map(|number| scratch.join(number.to_string())));
    let mut appending = File::options();
    appending.create(true).append(true);
    let mut latest: Option<(usize, BufWriter<File>)> = None;
    let mut names_a_user = false;
    let whole = [1..=u64::MAX];
    let spans = if spans.len() == 1 { &whole } else { spans };
    parse::cut(File::open(path)?, spans, |number, line| {
        if let Some((_, mut file)) = latest.take_if(|(open, _)| *open != number) {
            file.flush()?;
        }
        let (_, file) = match &mut latest {
            Some(open) => open,
            None => latest.insert((number, BufWriter::new(appending.open(&logs[number])?))),
        };
        let public = without_home_folders(line);
        names_a_user |= public != line;
        anyhow::Ok(writeln!(file, "{public}")?)
    })?;
    latest.map(|(_, mut file)| file.flush()).transpose()?;
    let mut start = Vec::new();
    File::open(path)?.take(2).read_to_end(&mut start)?;
    let is_unchanged = logs.len() <= 1 && !names_a_user && !parse::is_gzip(&start);
    Ok(if is_unchanged {
        vec![path.into()]
    } else {
        logs
    })
}
