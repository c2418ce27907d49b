//! `bench import --reparse`: reads every imported measurement's log again, with today's parser.

use std::io::Write;

use anyhow::Context;

use super::excerpts;
use crate::audit::{imported, kept};
use crate::cli::Status;
use crate::cli::output::{Stdout, say};
use crate::record::display::counted;
use crate::record::{Measurement, Origin};
use crate::store::Store;

pub fn run(store: &Store) -> anyhow::Result<Status> {
    let found = store.measurements();
    let mut problems: Vec<_> = found.unreadable.iter().map(ToString::to_string).collect();
    let imported: Vec<_> = found
        .items
        .iter()
        .filter(|old| old.origin == Origin::ImportedLog)
        .collect();
    let mut changed = Vec::new();
    for &old in &imported {
        match read_again(store, old) {
            Ok(new) if new == *old => {}
            Ok(new) => changed.push(new),
            Err(error) => problems.push(format!(
                "{}: {error:#}; left as it was",
                store.folder(&old.id).display()
            )),
        }
    }
    if !found.items.is_empty() {
        store.replace(&changed)?;
    }
    let (logs, changed) = (
        counted(imported.len(), "kept log"),
        counted(changed.len(), "measurement"),
    );
    writeln!(Stdout, "read {logs} again; {changed} changed").ok();
    problems.iter().for_each(|problem| say!("{problem}"));
    Ok(if problems.is_empty() {
        Status::AllWell
    } else {
        Status::Finding
    })
}

fn read_again(store: &Store, old: &Measurement) -> anyhow::Result<Measurement> {
    let name = old
        .samples
        .first()
        .and_then(|sample| sample.log.as_deref())
        .context("it keeps no log")?;
    let facts = excerpts::read(&store.folder(&old.id).join(name), name)?;
    let reading = kept::of_process(&facts, Some(old.conditions.accelerator), None)?;
    let mut new = old.clone();
    imported::fill(&mut new, &facts, reading, name);
    Ok(new)
}
