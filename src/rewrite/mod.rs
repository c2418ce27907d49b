//! Rewrites a model so that the GPU delegate takes all of it, and computes it rightly.
//!
//! `load` makes a graph editable, `apply` offers each node to the `rules`, and `write` puts the
//! result in front of the old file's bytes. Nothing here runs a model or touches a device.

mod apply;
mod axes;
mod emit;
mod error;
mod evaluate;
mod expose;
mod graph;
mod load;
mod ops;
mod plan;
mod rank_4;
mod rules;
mod shapes;
mod slices;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod values;
mod write;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use error::Refusal;
pub use error::RewriteError;
pub use expose::expose;
use plan::Plan;
pub use rules::{RULES, Rule, When};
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
    pub nodes: usize,
    /// How many nodes of each op it rewrote, or how many ports.
    pub ops: BTreeMap<String, usize>,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ops: Vec<_> = self.ops.iter().collect();
        ops.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let ops: Vec<_> = ops
            .iter()
            .map(|(op, count)| format!("{count} {op}"))
            .collect();
        formatter.write_str(&ops.join(", "))
    }
}

/// A rewritten model that has not been written yet. It holds none of the old weights.
pub struct Rewritten {
    /// In the order of [`RULES`]. Empty if there is nothing to fix.
    pub changes: Vec<Change>,
    path: PathBuf,
    stamp: Option<(u64, SystemTime)>,
    splices: Splices,
}

/// Applies `rules` to the graph of every signature. Resizable inputs that `shapes` does not name
/// keep the size that the file stores.
pub fn rewrite(
    path: &Path,
    rules: &[&'static Rule],
    shapes: &Shapes,
) -> Result<Rewritten, RewriteError> {
    let stamp = stamp_of(path);
    with_file(&Model::open(path)?, |model, file| {
        let plan = Plan::new(model, file, rules, shapes)?;
        Ok(Rewritten {
            changes: plan.changes(),
            path: path.to_owned(),
            stamp,
            splices: plan.splices()?,
        })
    })
}

/// The rules that would change a model, apart from those that have to be asked for.
pub fn applicable(model: &Model) -> Vec<&'static Rule> {
    let rules: Vec<_> = RULES
        .iter()
        .copied()
        .filter(|rule| rule.when != When::OnRequest)
        .collect();
    let changes = with_file(model, |model, file| {
        Ok(Plan::new(model, file, &rules, &Shapes::new())?.changes())
    });
    let found = changes.into_iter().flatten().map(|change| change.rule);
    found.filter(|rule| !rule.only_supports()).collect()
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
        if out
            .canonicalize()
            .is_ok_and(|out| self.path.canonicalize().is_ok_and(|path| path == out))
        {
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
        File::open(&self.path)
            .and_then(|mut old| {
                self.splices
                    .write(&mut old, new.as_file_mut(), digest.as_bytes())
            })
            .map_err(failed)?;
        if stamp_of(&self.path) != self.stamp {
            let (path, refusal) = (self.path.clone(), Refusal::Changed);
            return Err(RewriteError::Refused { path, refusal });
        }
        new.persist(out).map_err(|error| failed(error.error))?;
        Ok(())
    }
}

fn stamp_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn with_file<T>(
    model: &Model,
    work: impl FnOnce(&Model, Span) -> Result<T, Refusal>,
) -> Result<T, RewriteError> {
    let result = Mapped::open(model.path())
        .map_err(Refusal::from)
        .and_then(|file| work(model, Source::new(&file, &|| file.release()).whole()));
    result.map_err(|refusal| RewriteError::Refused {
        path: model.path().to_owned(),
        refusal,
    })
}

/// Like [`rewrite`], for a model in memory. `None` if there is nothing to fix.
#[cfg(any(test, fuzzing))]
pub fn rewrite_bytes(bytes: &[u8], rules: &[&'static Rule]) -> Result<Option<Vec<u8>>, Refusal> {
    let source = Source::new(bytes, &|| ());
    let plan = Plan::new(
        &Model::from_bytes(bytes)?,
        source.whole(),
        rules,
        &Shapes::new(),
    )?;
    if plan.changes().is_empty() {
        return Ok(None);
    }
    let mut new = std::io::Cursor::new(Vec::new());
    let written = plan.splices()?.write(&mut &bytes[..], &mut new, &[]);
    Ok(written.ok().map(|()| new.into_inner()))
}
