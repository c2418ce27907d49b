//! Makes the case of a language model.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::subject::{Case, Subject};
use super::suite::ModelEntry;
use crate::data::{self, Scratch};
use crate::files::HostFile;

pub fn all(subject: &Subject, scratch: &Arc<Scratch>) -> Result<Vec<Case>> {
    Ok(vec![of(&subject.entry, scratch)?])
}

pub fn of(entry: &ModelEntry, scratch: &Arc<Scratch>) -> Result<Case> {
    let mut case = Case {
        _scratch: scratch.clone(),
        ..Case::default()
    };
    if let Some(path) = &entry.text {
        let text = data::read_text(path)?;
        let name = path.display();
        ensure!(!text.trim().is_empty(), "{name} holds no text to score");
        let (mut file, copy) = scratch.file()?.keep()?;
        file.write_all(text.as_bytes())?;
        case.text = Some(HostFile::named("text.txt", &copy)?);
        case.digest = data::digest(&[(String::new(), path.clone())])?;
    }
    Ok(case)
}
