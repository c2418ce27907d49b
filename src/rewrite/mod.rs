//! Rewrites a model so that an accelerator takes all of it, and computes it correctly.
//!
//! `load` makes a graph editable, `apply` offers each node to the `rules`, and `write` puts the
//! result in front of the old file's bytes. Nothing here runs a model or touches a device.

mod apply;
mod axes;
mod calls;
mod change;
mod chat_template;
mod composite;
pub mod cut;
mod edited;
mod emit;
mod error;
mod evaluate;
mod graph;
mod load;
mod moves;
mod on_cpu;
mod ops;
pub mod pieces;
mod quantization;
mod ranges;
mod rank_4;
mod recipe;
mod rule;
pub mod rules;
mod shapes;
mod slices;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod values;
mod work_limit;
mod write;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use change::{Change, NodeAt};
use edited::{EditedFile, ORIGINAL_KEY, RULES_KEY, SHA256_DIGITS};
pub use error::RewriteError;
use error::RewriteProblem;
pub use ops::OpVersions;
pub use recipe::{Recipe, Shapes};
pub use rule::{Holds, Rule, When};
pub use rules::RULES;
use work_limit::WorkLimit;
use write::Splices;

use crate::files::digest::FileStamp;
use crate::model::Model;
use crate::model::file::Mapped;
use crate::model::flat::{Source, Span};
use crate::record::FixNote;

/// A rewritten model that has not been written yet. It holds none of the old weights.
pub struct Rewritten {
    /// In the order of [`RULES`]. Empty if there is nothing to fix.
    pub changes: Vec<Change>,
    /// What the rules would also do, if the recipe assumed the values that they hold for.
    pub withheld: Vec<Change>,
    path: PathBuf,
    /// The original as it was when it was read.
    version: Option<FileStamp>,
    splices: Splices,
    /// For each changed graph, the original's node behind each of its nodes.
    origins: BTreeMap<usize, Vec<usize>>,
}

/// Applies a recipe to the graph of every signature.
pub fn rewrite_with(path: &Path, recipe: &Recipe) -> Result<Rewritten, RewriteError> {
    let version = FileStamp::of(path).ok();
    let model = Model::open(path)?;
    with_file(&model, |file| {
        let edited = EditedFile::new(&model, file, recipe, &Rc::default())?;
        Ok(Rewritten {
            changes: edited.changes(),
            withheld: edited.withheld(),
            path: path.to_owned(),
            version,
            origins: edited.origins(),
            splices: edited.splices()?,
        })
    })
}

/// What a recipe would change if it assumed all values, with the rules that cure an accelerator.
pub fn possible_changes(model: &Model, recipe: &Recipe) -> Vec<Change> {
    let mut recipe = recipe.clone();
    recipe
        .rules
        .retain(|rule| !matches!(rule.when, When::CpuFails | When::Faster | When::OnRequest));
    recipe.assumed = recipe.rules.clone();
    let changes = |work_limit: &Rc<WorkLimit>| {
        with_file(model, |file| {
            Ok(EditedFile::new(model, file, &recipe, work_limit)?.changes())
        })
    };
    let dry_run = Rc::new(WorkLimit::for_dry_run());
    let mut found = changes(&dry_run);
    if dry_run.needs_full_run.get() {
        found = changes(&Rc::default());
    }
    let mut changes = found.unwrap_or_default();
    changes.retain(|change| !change.rule.only_supports());
    changes
}

/// Bytes that, in front of the unchanged `.tflite` file, add one metadata entry to it.
pub fn note_prefix(model: &Model, key: &'static str, value: &str) -> Result<Vec<u8>, RewriteError> {
    let edits = write::Edits {
        metadata: vec![(key, value.to_owned())],
        ..write::Edits::default()
    };
    with_file(model, |file| write::prefix(file, &edits))
}

/// What [`Rewritten::write`] noted in a model.
pub fn note(model: &Model) -> Option<FixNote> {
    let value = |key| Some(&model.metadata().iter().find(|(name, _)| name == key)?.1);
    Some(FixNote {
        original_sha256: value(ORIGINAL_KEY)?.clone(),
        rules: value(RULES_KEY)?.split(' ').map(str::to_owned).collect(),
    })
}

impl Rewritten {
    /// The original's node that a node of the written model is, or helps to replace.
    pub fn origin(&self, written: NodeAt) -> Option<NodeAt> {
        let Some(origins) = self.origins.get(&written.graph) else {
            return Some(written);
        };
        let node = *origins.get(written.node)?;
        (node != usize::MAX).then_some(NodeAt { node, ..written })
    }

    /// Writes the model, with a note of its original and its rules. `out` appears by one rename.
    pub fn write(&self, out: &Path, original_sha256: &str) -> Result<(), RewriteError> {
        let real = |path: &Path| path.canonicalize().ok();
        if real(out).is_some() && real(out) == real(&self.path) {
            return Err(RewriteError::SameFile(out.to_owned()));
        }
        let failed = |source| RewriteError::Write {
            path: out.to_owned(),
            source,
        };
        let folder = out.parent().unwrap_or(out);
        // Not `tempfile_in`, whose files only their owner may read.
        let new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let mut new = new.map_err(failed)?;
        let digest = format!("{original_sha256:0<SHA256_DIGITS$.SHA256_DIGITS$}");
        let mut old = File::open(&self.path).map_err(failed)?;
        let written = self.splices.write(&mut old, new.as_file_mut(), &digest);
        written.map_err(failed)?;
        if FileStamp::of(&self.path).ok() != self.version {
            let path = self.path.clone();
            let problem = RewriteProblem::Changed;
            return Err(RewriteError::Refused { path, problem });
        }
        new.persist(out).map_err(|error| failed(error.error))?;
        Ok(())
    }
}

fn with_file<T>(
    model: &Model,
    work: impl FnOnce(Span) -> Result<T, RewriteProblem>,
) -> Result<T, RewriteError> {
    let result = Mapped::open(model.path())
        .map_err(RewriteProblem::from)
        .and_then(|file| work(Source::new(&file, &|| file.release()).whole()));
    result.map_err(|problem| RewriteError::Refused {
        path: model.path().to_owned(),
        problem,
    })
}

/// Like [`rewrite_with`], for a model in memory. `None` if there is nothing to fix.
#[cfg(any(test, fuzzing))]
pub fn rewrite_bytes(
    bytes: &[u8],
    rules: &[&'static Rule],
) -> Result<Option<Vec<u8>>, RewriteProblem> {
    let source = Source::new(bytes, &|| ());
    let model = Model::from_bytes(bytes)?;
    let file = source.whole();
    let recipe = Recipe {
        rules: rules.to_vec(),
        assumed: rules.to_vec(),
        ..Recipe::default()
    };
    let edited = EditedFile::new(&model, file, &recipe, &Rc::default())?;
    if edited.changes().is_empty() {
        return Ok(None);
    }
    let mut new = std::io::Cursor::new(Vec::new());
    let written = edited.splices()?.write(&mut &bytes[..], &mut new, "");
    Ok(written.ok().map(|()| new.into_inner()))
}
