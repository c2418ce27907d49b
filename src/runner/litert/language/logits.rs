//! Compares two language models' predictions, token by token.
//!
//! The reference's launch writes them to a file on the device, and the other model's launch reads
//! that file. So the memory holds one model, and one row of logits from each side.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::decoder::{Decoder, floats};
use crate::runner::Result;
use crate::runner::journal::Journal;
use crate::runner::wire::{Element, Job, LogitFindings, LogitsTask, ScoredTokens, Stage};

const OTHER_VOCABULARY: &str = "the two models' vocabularies differ in size";

pub fn run(job: &Job, task: &LogitsTask, journal: &mut Journal) -> Result {
    let mut decoder = journal.start_up(Stage::Compile, || Decoder::open(job, task))?;
    journal.enter(Stage::Invoke)?;
    let mut findings = LogitFindings {
        known: score(&mut decoder, &task.known_tokens)?,
        ..LogitFindings::default()
    };
    if task.is_reference {
        save_rows(&mut decoder, task, &mut findings)?;
    } else {
        compare_rows(&mut decoder, task, &mut findings)?;
    }
    journal.end_measurement();
    Ok(std::fs::write(
        &task.findings,
        serde_json::to_vec(&findings)?,
    )?)
}

fn score(decoder: &mut Decoder, tokens: &[i32]) -> Result<ScoredTokens> {
    decoder.reset()?;
    let mut scores = Vec::new();
    for pair in tokens.windows(2) {
        let row = log_probabilities(decoder.step(pair[0])?).unwrap_or_default();
        let score = row.get(usize::try_from(pair[1])?);
        scores.push(score.copied().unwrap_or(f32::NAN));
    }
    Ok(ScoredTokens::new(tokens.to_vec(), scores))
}

/// Shows `visit` the prediction of each token but the first of each window. If one is not finite,
/// it returns how many came before it.
fn predict(
    decoder: &mut Decoder,
    windows: &[Vec<i32>],
    mut visit: impl FnMut(&[f32]) -> Result,
) -> Result<Option<u64>> {
    let mut count = 0;
    for window in windows {
        decoder.reset()?;
        for pair in window.windows(2) {
            let Some(row) = log_probabilities(decoder.step(pair[0])?) else {
                return Ok(Some(count));
            };
            visit(&row)?;
            count += 1;
        }
    }
    Ok(None)
}

fn save_rows(decoder: &mut Decoder, task: &LogitsTask, findings: &mut LogitFindings) -> Result {
    let path = Path::new(&task.reference_rows);
    if path.exists() {
        return Ok(());
    }
    // These files can take gigabytes, so the folder keeps only the latest.
    let folder = path.parent().ok_or("the reference's file has no folder")?;
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    std::fs::create_dir_all(folder)?;
    let partial = path.with_extension("partial");
    let mut file = File::create(&partial)?;
    findings.not_finite_after = predict(decoder, &task.windows, |row| {
        let bytes = Vec::from_iter(row.iter().map(|value| value.to_le_bytes()));
        Ok(file.write_all(bytes.as_flattened())?)
    })?;
    if findings.not_finite_after.is_none() {
        std::fs::rename(partial, path)?;
    }
    Ok(())
}

fn compare_rows(decoder: &mut Decoder, task: &LogitsTask, findings: &mut LogitFindings) -> Result {
    let mut file = File::open(&task.reference_rows)?;
    let rows: usize = task.windows.iter().map(|it| it.windows(2).len()).sum();
    let row_bytes = usize::try_from(file.metadata()?.len())? / rows.max(1);
    let mut bytes = vec![0; row_bytes];
    findings.not_finite_after = predict(decoder, &task.windows, |own| {
        if size_of_val(own) != row_bytes {
            return Err(OTHER_VOCABULARY.into());
        }
        file.read_exact(&mut bytes)?;
        let reference = floats(&bytes, Element::Float32)?;
        findings.divergences.push(kl_divergence(&reference, own));
        findings.same_top_tokens += u64::from(top(&reference) == top(own));
        Ok(())
    })?;
    Ok(())
}

/// `None` if the logits give no distribution. A token that is ruled out gets the lowest finite score.
fn log_probabilities(mut logits: Vec<f32>) -> Option<Vec<f32>> {
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let weights = logits.iter().map(|it| f64::from((it - highest).exp()));
    let offset = weights.sum::<f64>().ln() as f32;
    if !offset.is_finite() {
        return None;
    }
    for logit in &mut logits {
        *logit = (*logit - highest - offset).max(f32::MIN);
    }
    Some(logits)
}

/// Of log-probabilities, in nats. Rounding could make it negative.
fn kl_divergence(reference: &[f32], own: &[f32]) -> f64 {
    let term = |(theirs, ours): (&f32, &f32)| f64::from(theirs.exp()) * f64::from(theirs - ours);
    reference.iter().zip(own).map(term).sum::<f64>().max(0.0)
}

/// The first of the highest.
fn top(row: &[f32]) -> usize {
    let mut best = 0;
    for (token, score) in row.iter().enumerate() {
        if *score > row[best] {
            best = token;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_divergence_is_that_of_the_definition() {
        let row = |logits: &[f32]| log_probabilities(logits.to_vec());
        let even = row(&[7.0, 7.0, f32::NEG_INFINITY]).unwrap();
        let skewed = row(&[0.0, 3_f32.ln(), f32::NEG_INFINITY]).unwrap();
        let expected = 0.5 * (0.5_f64 / 0.25).ln() + 0.5 * (0.5_f64 / 0.75).ln();
        assert!((kl_divergence(&even, &skewed) - expected).abs() < 1e-6);
        assert_eq!(kl_divergence(&skewed, &skewed), 0.0);
        assert_eq!((top(&even), top(&skewed)), (0, 1));
        for broken in [f32::NAN, f32::INFINITY] {
            assert_eq!(row(&[0.0, broken]), None);
        }
    }
}
