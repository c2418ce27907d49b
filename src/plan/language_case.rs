//! Makes the cases of a language model: one for each choice of picture and recording.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::subject::{AUDIO, AUDIO_ENCODER, Bundle, Case, IMAGE, Subject, VISION_ENCODER};
use super::workload::MAX_WORKLOADS;
use crate::audit::generation::Question;
use crate::data::{self, Scratch};
use crate::files::HostFile;
use crate::model::bundle::Contents;

pub fn all(subject: &Subject, is_compared: bool, scratch: &Arc<Scratch>) -> Result<Vec<Case>> {
    let entry = &subject.entry;
    let path = &entry.path;
    let common = common_part(subject, is_compared, scratch)?;
    let has_section = |name| common.bundle.contents.section(name).is_some();
    ensure!(
        entry.images.is_empty() || has_section(VISION_ENCODER),
        "{path} has no vision encoder, so it takes no picture: leave out --image"
    );
    ensure!(
        entry.audio.is_empty() || has_section(AUDIO_ENCODER),
        "{path} has no audio encoder, so it takes no recording: leave out --audio"
    );
    ensure!(
        entry.images.len().max(1) * entry.audio.len().max(1) <= MAX_WORKLOADS,
        "a sweep may have at most {MAX_WORKLOADS} combinations"
    );
    let images = choices(&entry.images, check_picture)?;
    let recordings = choices(&entry.audio, check_recording)?;
    let mut cases = Vec::new();
    for image in &images {
        for recording in &recordings {
            let mut case = common.clone();
            case.shape_number = cases.len();
            for (input, file) in [(IMAGE, image), (AUDIO, recording)] {
                case.inputs
                    .extend(file.clone().map(|it| (input.to_owned(), it)));
            }
            cases.push(case);
        }
    }
    Ok(cases)
}

fn common_part(subject: &Subject, is_compared: bool, scratch: &Arc<Scratch>) -> Result<Case> {
    let entry = &subject.entry;
    let mut case = Case {
        _scratch: scratch.clone(),
        ..Case::default()
    };
    let mut bundle = Bundle {
        contents: Contents::read(&subject.file.path)?,
        questions: Vec::new(),
        is_compared,
    };
    let mut sources = Vec::new();
    if let Some(path) = &entry.text {
        let text = data::read_text(path)?;
        let name = path.display();
        ensure!(!text.trim().is_empty(), "{name} holds no text to score");
        let (mut file, copy) = scratch.file()?.keep()?;
        file.write_all(text.as_bytes())?;
        case.text = Some(HostFile::named("text.txt", &copy)?);
        sources.push(("text".to_owned(), path.clone()));
    }
    if let Some(path) = &entry.data {
        let read = || Question::from_json_lines(&data::read_text(path)?);
        bundle.questions = read().with_context(|| {
            let name = path.display();
            format!(
                "a language model's --data is a JSON Lines file of questions, and {name} is not"
            )
        })?;
        sources.push(("questions".to_owned(), path.clone()));
    }
    case.digest = data::digest(&sources)?;
    case.bundle = Arc::new(bundle);
    Ok(case)
}

/// Each file, or the one choice of no file.
fn choices(paths: &[PathBuf], check: fn(&Path) -> Result<()>) -> Result<Vec<Option<HostFile>>> {
    if paths.is_empty() {
        return Ok(vec![None]);
    }
    let open = |path: &PathBuf| {
        ensure!(path.is_file(), "there is no file {}", path.display());
        check(path)?;
        Ok(Some(HostFile::of(path)?))
    };
    paths.iter().map(open).collect()
}

fn check_picture(path: &Path) -> Result<()> {
    let decode = || {
        anyhow::Ok(
            image::ImageReader::open(path)?
                .with_guessed_format()?
                .decode()?,
        )
    };
    decode().with_context(|| format!("{} is not a PNG or JPEG picture", path.display()))?;
    Ok(())
}

fn check_recording(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    std::fs::File::open(path)?
        .take(12)
        .read_to_end(&mut start)?;
    let is_wav = start.starts_with(b"RIFF") && start.ends_with(b"WAVE");
    let is_mp3 = start.starts_with(b"ID3") || matches!(start[..], [0xff, 0xe0..=0xff, ..]);
    ensure!(
        is_wav || is_mp3 || start.starts_with(b"fLaC"),
        "{} is not a WAV, FLAC or MP3 recording",
        path.display()
    );
    Ok(())
}
