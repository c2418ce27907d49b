//! Which measurement of one side stands against which of the other.

use std::collections::{BTreeMap, BTreeSet};

use super::Pair;
use super::likeness::{differences, key};
use crate::record::Measurement;

type Fits = fn(&Measurement, &Measurement) -> bool;

/// Ever looser matches. The last one pairs a cell with its unlike twin, to be refused by field.
const MATCHES: [Fits; 3] = [
    |base, new| key(base) == key(new),
    |base, new| differences(base, new).is_empty(),
    |base, new| base.device.slug == new.device.slug && same_work(base, new),
];

fn same_work(base: &Measurement, new: &Measurement) -> bool {
    base.conditions.accelerator == new.conditions.accelerator
        && base.conditions.signature == new.conditions.signature
}

pub fn pairs<'a>(base: &[&'a Measurement], new: &[&'a Measurement]) -> Vec<Pair<'a>> {
    let one_model = |side: &[&Measurement]| {
        BTreeSet::from_iter(side.iter().map(|one| &one.model.id)).len() == 1
    };
    // With one model on each side, the model is the thing compared.
    let across_models = one_model(base) && one_model(new);
    let mut models: BTreeMap<&str, [Vec<&Measurement>; 2]> = BTreeMap::new();
    for (index, side) in [base, new].into_iter().enumerate() {
        for measurement in latest(side) {
            let model = if across_models {
                ""
            } else {
                &measurement.model.id
            };
            models.entry(model).or_default()[index].push(measurement);
        }
    }

    let mut pairs = Vec::new();
    for fits in MATCHES {
        models
            .values_mut()
            .for_each(|sides| pair_off(sides, fits, &mut pairs));
    }
    // Sides with no cell in common were measured on other devices or accelerators: say that.
    if pairs.is_empty() {
        for fits in [same_work, |_: &_, _: &_| true] as [Fits; 2] {
            models
                .values_mut()
                .for_each(|sides| pair_off(sides, fits, &mut pairs));
        }
    }
    for [base, new] in models.into_values() {
        pairs.extend(
            base.into_iter()
                .map(Pair::OnlyBase)
                .chain(new.into_iter().map(Pair::OnlyNew)),
        );
    }
    pairs.sort_by_cached_key(
        |&(Pair::Both(_, one) | Pair::OnlyBase(one) | Pair::OnlyNew(one))| {
            (&one.model.id, key(one))
        },
    );
    pairs
}

/// The latest measurement of each cell, the most recent first.
/// Of two with the same moment, the later in `side` stands.
pub fn latest<'a>(side: &[&'a Measurement]) -> Vec<&'a Measurement> {
    let mut recent = side.to_vec();
    recent.sort_by_key(|one| one.moment());
    recent.reverse();
    let mut cells: BTreeMap<_, Vec<&Measurement>> = BTreeMap::new();
    recent.retain(|&measurement| {
        let kept = cells
            .entry((&measurement.model.id, &measurement.device.slug))
            .or_default();
        // A failed run states fewer conditions, and still supersedes the success before it.
        let is_latest = !kept
            .iter()
            .any(|later| differences(measurement, later).is_empty());
        kept.extend(is_latest.then_some(measurement));
        is_latest
    });
    recent
}

fn pair_off<'a>(
    [base, new]: &mut [Vec<&'a Measurement>; 2],
    fits: Fits,
    pairs: &mut Vec<Pair<'a>>,
) {
    base.retain(|&base| {
        let found = new.iter().position(|new| fits(base, new));
        pairs.extend(found.map(|index| Pair::Both(base, new.remove(index))));
        found.is_none()
    });
}
