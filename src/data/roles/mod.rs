//! Finds what each input of a graph is used for, so that its seeded values are like real ones.

mod constants;
mod flow;
mod step;
mod tables;
#[cfg(test)]
mod tests;
mod trace;
mod uses;

use super::{Encoding, PortSpec, picture};
use crate::model::{Model, Signature, SignaturePort};
use crate::runner::wire::{Role, Rows};
use trace::Tracer;
use uses::Uses;

/// Hides a token when it is added to attention scores, and fits in fp16.
const HIDING_SCORE: i64 = -10_000;

/// The role of each of `ports`, which are the inputs of `signature` at their final sizes.
pub fn of_inputs(model: &Model, signature: &Signature, ports: &[PortSpec]) -> Vec<Role> {
    let constants = constants::Constants::of(model);
    let range_of = |tensor: &_| constants.range(tensor);
    let tracer = Tracer::new(model.graphs(), &range_of);
    let is_all_pictures = ports
        .iter()
        .all(|it| picture::layout_of_input(it).is_some());
    let role = |(port, input): (&PortSpec, &SignaturePort)| {
        let uses = tracer.uses(signature.graph, input.tensor);
        let role = role_of(port, &uses);
        // Caches and feature maps may have a picture's shape too, so it counts only if every input has one.
        match picture::layout_of_input(port) {
            Some(layout) if role == Role::Plain && is_all_pictures => {
                let is_planar = layout.is_planar;
                Role::Picture { is_planar }
            }
            _ => role,
        }
    };
    ports.iter().zip(&signature.inputs).map(role).collect()
}

fn role_of(port: &PortSpec, uses: &Uses) -> Role {
    let encoding = port.encoding;
    if encoding.is_quantized() || !encoding.is_number() {
        return Role::Plain;
    }
    let name = port.name.to_lowercase();
    let is_named_mask = name.contains("mask");
    let is_named_position = (name.split(|letter: char| !letter.is_alphabetic()))
        .any(|word| matches!(word, "pos" | "position" | "positions"));

    if !uses.has_unknown_limit
        && let Some(rows) = uses.table.and_then(|rows| storable(rows, encoding))
        && !(is_named_mask && rows.last <= 1)
    {
        if uses.is_written_to || is_named_position {
            return Role::Positions { rows };
        }
        let padding = uses
            .padding
            .filter(|id| (rows.first..rows.last).contains(id));
        return Role::Ids { rows, padding };
    }
    if let Some(mask) = mask(uses, encoding.is_float(), is_named_mask) {
        return mask;
    }
    if uses.needs_positive && encoding.is_float() {
        return Role::Positive;
    }
    if encoding.is_float() || uses.has_unknown_limit {
        return Role::Plain;
    }
    match uses.telling.and_then(|rows| storable(rows, encoding)) {
        Some(rows) if is_named_position => Role::Positions { rows },
        Some(rows) => Role::Ids {
            rows,
            padding: None,
        },
        None => Role::Plain,
    }
}

fn mask(uses: &Uses, is_float: bool, is_named_mask: bool) -> Option<Role> {
    if is_float && uses.is_data && !is_named_mask {
        return None;
    }
    if let Some(hidden) = uses.hiding_flag {
        let kept = 1 - hidden;
        return Some(Role::Mask { kept, hidden });
    }
    if is_float && (uses.is_added_to_scores || (is_named_mask && uses.is_added)) {
        let hidden = HIDING_SCORE;
        return Some(Role::Mask { kept: 0, hidden });
    }
    let is_mask = is_named_mask || (uses.is_used_as_flag && !is_float);
    is_mask.then_some(Role::Mask { kept: 1, hidden: 0 })
}

/// Those of `rows` that the input's type holds exactly.
fn storable(rows: Rows, encoding: Encoding) -> Option<Rows> {
    let last = rows.last.min(encoding.largest_whole_number());
    (rows.first <= last).then_some(Rows { last, ..rows })
}

/// The role that suits both of two inputs that must get the same values. `leader` decides, but an
/// index stays within both tables.
pub fn shared(leader: Role, other: Role) -> Role {
    let within_both = |rows: Rows| match other {
        Role::Ids { rows: theirs, .. } | Role::Positions { rows: theirs } => {
            tables::common_rows(rows, theirs).unwrap_or(rows)
        }
        _ => rows,
    };
    match leader {
        Role::Ids { rows, padding } => Role::Ids {
            rows: within_both(rows),
            padding,
        },
        Role::Positions { rows } => Role::Positions {
            rows: within_both(rows),
        },
        _ => leader,
    }
}
