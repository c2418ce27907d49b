//! Which result of one side is compared with which of the other.

use std::collections::BTreeMap;

use super::Pair;
use crate::result::{CellResult, Field, are_comparable, latest};

type Matches = fn(&CellResult, &CellResult) -> bool;

/// The results of each side that have no partner yet.
#[derive(Default)]
struct Unpaired<'a> {
    base: Vec<&'a CellResult>,
    new: Vec<&'a CellResult>,
}

/// From the strictest match to the loosest. The last two pair cells that differ, so that the comparison can say how.
const MATCHES: [Matches; 4] = [
    |base, new| base.key().without(&[Field::Model]) == new.key().without(&[Field::Model]),
    are_comparable,
    |base, new| base.setup.runtime == new.setup.runtime && same_work_and_device(base, new),
    same_work_and_device,
];

fn same_work_and_device(base: &CellResult, new: &CellResult) -> bool {
    base.device.slug == new.device.slug && same_work(base, new)
}

fn same_work(base: &CellResult, new: &CellResult) -> bool {
    let work = [Field::Accelerator, Field::Signature];
    base.key().only(&work) == new.key().only(&work)
}

/// Pairs the latest result of each cell.
pub fn by_key<'a>(base: &[&'a CellResult], new: &[&'a CellResult]) -> Vec<Pair<'a>> {
    // With one model on each side, the two models are what is being compared.
    let one_model = |side: &[&CellResult]| side.iter().all(|it| it.model.id == side[0].model.id);
    let across_models = one_model(base) && one_model(new);
    let model = |result: &'a CellResult| (!across_models).then_some(&result.model.id);
    let mut models = BTreeMap::<_, Unpaired>::new();
    for result in latest(base.iter().copied()) {
        models.entry(model(result)).or_default().base.push(result);
    }
    for result in latest(new.iter().copied()) {
        models.entry(model(result)).or_default().new.push(result);
    }
    let mut pairs = Vec::new();
    for sides in models.values_mut() {
        pair_off(sides, &MATCHES, &mut pairs);
    }
    // If the sides have no cell in common, pair any results, so that the comparison says what differs.
    let last_resort: &[Matches] = if pairs.is_empty() {
        &[same_work, |_, _| true]
    } else {
        &[]
    };
    finish(models.into_values(), last_resort, pairs)
}

/// The pairs that one run measured. `None` if the results are of several runs, or have no sides.
pub fn by_pairing<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Option<Vec<Pair<'a>>> {
    let mut pairs = BTreeMap::<_, Unpaired>::new();
    let mut run = None;
    for result in results {
        let pairing = result.pairing()?;
        if *run.get_or_insert(result.run_id()) != result.run_id() {
            return None;
        }
        let sides = pairs.entry(&pairing.pair).or_default();
        if result.is_base() {
            sides.base.push(result);
        } else {
            sides.new.push(result);
        }
    }
    if pairs.is_empty() {
        return None;
    }
    Some(finish(pairs.into_values(), &[|_, _| true], Vec::new()))
}

/// Adds the last pairs and then the results that have no partner, and sorts them all.
fn finish<'a>(
    groups: impl Iterator<Item = Unpaired<'a>>,
    matches: &[Matches],
    mut pairs: Vec<Pair<'a>>,
) -> Vec<Pair<'a>> {
    for mut sides in groups {
        pair_off(&mut sides, matches, &mut pairs);
        let Unpaired { base, new } = sides;
        pairs.extend(base.into_iter().map(Pair::OnlyBase));
        pairs.extend(new.into_iter().map(Pair::OnlyNew));
    }
    pairs.sort_by_cached_key(|pair| pair.shown().key());
    pairs
}

fn pair_off<'a>(
    Unpaired { base, new }: &mut Unpaired<'a>,
    matches: &[Matches],
    pairs: &mut Vec<Pair<'a>>,
) {
    for matches in matches {
        base.retain(|&base| {
            let found = new.iter().position(|new| matches(base, new));
            pairs.extend(found.map(|index| Pair::Both(base, new.remove(index))));
            found.is_none()
        });
    }
}
