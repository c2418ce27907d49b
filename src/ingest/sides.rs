//! Finds the two sides that a user names for a comparison.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::compare::{self, Comparison};
use crate::model::Format;
use crate::result::CellResult;
use crate::store::Unreadable;

/// A side is a path, or else a runtime version or an id in `records`.
/// Without `new`, `base` names one `bench run --against`, whose two sides are compared.
pub fn compare_named(
    base: &str,
    new: Option<&str>,
    records: &Path,
    mut on_unreadable: impl FnMut(&Unreadable),
) -> Result<Comparison> {
    let is_model = |name: &str| Format::of_name(name).is_some() && Path::new(name).is_file();
    ensure!(
        !is_model(base) && !new.is_some_and(is_model),
        "this compares records, not model files; `bench run NEW --against OLD` measures two models and compares them"
    );
    // Both sides may be in one folder, which is then read once.
    let mut loaded = BTreeMap::new();
    for name in [base].into_iter().chain(new) {
        let path = path_of(name, records);
        loaded.entry(path).or_insert_with(|| {
            let found = super::load(path);
            found.unreadable.iter().for_each(&mut on_unreadable);
            found.results
        });
    }
    let results_for = |name| &loaded[path_of(name, records)];
    let base_side = select(base, results_for(base), records)?;
    let Some(new) = new else {
        let hint = "name a second side to compare it with";
        return compare::sides_of_run(base_side)
            .with_context(|| format!("{base} is not one `bench run --against`; {hint}"));
    };
    let new_side = select(new, results_for(new), records)?;
    let past = Vec::from_iter(results_for(base));
    Ok(compare::compare(&base_side, &new_side, &past))
}

/// Where the results of a side are stored.
fn path_of<'a>(name: &'a str, records: &'a Path) -> &'a Path {
    let path = Path::new(name);
    if path.exists() { path } else { records }
}

fn select<'a>(name: &str, stored: &'a [CellResult], records: &Path) -> Result<Vec<&'a CellResult>> {
    if Path::new(name).exists() {
        let cause = "holds no measurement or run that can be read";
        ensure!(!stored.is_empty(), "{name} {cause}");
        return Ok(stored.iter().collect());
    }
    let version = name.split_once("+litert").map_or(name, |(plain, _)| plain);
    let of_version = Vec::from_iter(stored.iter().filter(|it| it.setup.version == version));
    if !of_version.is_empty() {
        return Ok(of_version);
    }
    let kinds_of_id: [fn(&CellResult) -> Option<&str>; 2] =
        [CellResult::run_id, |it| Some(&it.measurement()?.id)];
    let is_named = |id: &&str| !name.is_empty() && id.starts_with(name);
    for id_of in kinds_of_id {
        let matching = BTreeSet::from_iter(stored.iter().filter_map(id_of).filter(is_named));
        match Vec::from_iter(&matching)[..] {
            [] => {}
            [first, second, ..] if *first != name => bail!(
                "{name} begins {} ids, such as {first} and {second}; give more of it",
                matching.len()
            ),
            [id, ..] => return Ok(stored.iter().filter(|it| id_of(it) == Some(id)).collect()),
        }
    }
    bail!(
        "{name} is no file or folder, and no runtime version, run or measurement in {}, {}",
        records.display(),
        choices(stored)
    )
}

/// What the user could have named.
fn choices(stored: &[CellResult]) -> String {
    if stored.is_empty() {
        return "which holds no records".into();
    }
    let versions = BTreeSet::from_iter(stored.iter().map(|it| &*it.setup.version));
    let mut text = format!("whose versions are {}", Vec::from_iter(versions).join(", "));
    let mut seen = BTreeSet::new();
    let runs = stored.iter().rev().filter_map(CellResult::run_id);
    let latest = Vec::from_iter(runs.filter(|&id| seen.insert(id)).take(3));
    if !latest.is_empty() {
        text += &format!("\nruns, the latest first: {}", latest.join(", "));
    }
    text
}
