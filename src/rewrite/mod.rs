//! Rewrites a model so that the GPU delegate takes all of it, and computes it correctly.
//!
//! `load` makes a graph editable, `apply` offers each node to the `rules`, and `write` puts the
//! result in front of the old file's bytes. Nothing here runs a model or touches a device.

mod apply;
mod axes;
mod edited;
mod emit;
mod error;
mod evaluate;
mod expose;
mod graph;
mod load;
mod ops;
mod rank_4;
mod rules;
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
use std::time::SystemTime;

use edited::EditedFile;
pub use error::RewriteError;
use error::RewriteProblem;
pub use expose::expose;
pub use rules::{RULES, Rule, When};
use work_limit::WorkLimit;
use write::Splices;

use crate::model::Model;
use crate::model::file::Mapped;
use crate::model::flat::{Source, Span};
use crate::record::FixNote;

/// The names of the metadata entries that hold a [`FixNote`].
const ORIGINAL_KEY: &str = "bench_fix_original_sha256";
const RULES_KEY: &str = "bench_fix_rules";
const SHA256_DIGITS: usize = 64;

/// Sizes for resizable inputs, by the input's name.
pub type Shapes = BTreeMap<String, Vec<usize>>;

/// What one rule did.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub rule: &'static Rule,
    /// How many nodes of each op it rewrote, or how many ports.
    pub ops: BTreeMap<String, usize>,
}

/// A rewritten model that has not been written yet. It holds none of the old weights.
pub struct Rewritten {
    /// In the order of [`RULES`]. Empty if there is nothing to fix.
    pub changes: Vec<Change>,
    path: PathBuf,
    /// The size and modification time of the original when it was read.
    version: Option<(u64, SystemTime)>,
    splices: Splices,
}

/// Applies `rules` to the graph of every signature. Resizable inputs that `shapes` does not name
/// keep the size that the file stores.
pub fn rewrite(
    path: &Path,
    rules: &[&'static Rule],
    shapes: &Shapes,
) -> Result<Rewritten, RewriteError> {
    let version = version_of(path);
    let model = Model::open(path)?;
    with_file(&model, |file| {
        let edited = EditedFile::new(&model, file, rules, shapes, &Rc::default())?;
        Ok(Rewritten {
            changes: edited.changes(),
            path: path.to_owned(),
            version,
            splices: edited.splices()?,
        })
    })
}

/// The rules that would change a model, apart from those that have to be asked for.
pub fn applicable(model: &Model) -> Vec<&'static Rule> {
    let rules = Rule::matching(|rule| rule.when != When::OnRequest);
    let changes = |work_limit: &Rc<WorkLimit>| {
        with_file(model, |file| {
            Ok(EditedFile::new(model, file, &rules, &Shapes::new(), work_limit)?.changes())
        })
    };
    let dry_run = Rc::new(WorkLimit::for_dry_run());
    let mut found = changes(&dry_run);
    if dry_run.needs_full_run.get() {
        found = changes(&Rc::default());
    }
    let rules = found.into_iter().flatten().map(|change| change.rule);
    rules.filter(|rule| !rule.only_supports()).collect()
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
        if version_of(&self.path) != self.version {
            let path = self.path.clone();
            let problem = RewriteProblem::Changed;
            return Err(RewriteError::Refused { path, problem });
        }
        new.persist(out).map_err(|error| failed(error.error))?;
        Ok(())
    }
}

fn version_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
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

/// Like [`rewrite`], for a model in memory. `None` if there is nothing to fix.
#[cfg(any(test, fuzzing))]
pub fn rewrite_bytes(
    bytes: &[u8],
    rules: &[&'static Rule],
) -> Result<Option<Vec<u8>>, RewriteProblem> {
    let source = Source::new(bytes, &|| ());
    let model = Model::from_bytes(bytes)?;
    let file = source.whole();
    let shapes = Shapes::new();
    let edited = EditedFile::new(&model, file, rules, &shapes, &Rc::default())?;
    if edited.changes().is_empty() {
        return Ok(None);
    }
    let mut new = std::io::Cursor::new(Vec::new());
    let written = edited.splices()?.write(&mut &bytes[..], &mut new, "");
    Ok(written.ok().map(|()| new.into_inner()))
}
