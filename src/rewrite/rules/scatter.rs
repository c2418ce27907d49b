//! `cache[:, :, positions] = new` is exported as a `STABLEHLO_SCATTER`, which the delegate lacks.
//!
//! Each place of the cache is compared with the positions. Where one matches, the new values are
//! selected. As in the CPU's kernel, the last match wins and a position out of range is ignored.

use super::*;
use crate::model::tflite::field::{self, scatter};

pub static RULE: Rule = Rule {
    name: "scatter",
    summary: "Replaces a STABLEHLO_SCATTER that overwrites places along one axis by SELECT_V2.",
    ..Rule::new(Action::Opaque(rewrite))
};

/// A scatter of whole slices along `axis`.
struct Scatter {
    axis: usize,
    /// The order that brings the update's axes into the places of the operand's.
    order: Vec<usize>,
}

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "STABLEHLO_SCATTER" && node.outputs.len() == 1)?;
    let [operand, positions, update] = node.inputs[..].try_into().ok()?;
    let Scatter { axis, order } = read(graph, node)?;
    let shape = graph.shape(operand);
    require(shape == graph.shape(node.output()) && graph.elements(operand) > 0)?;
    let size = shape[axis];
    let count = graph.elements(positions);
    let outer = product(&shape[..axis]);
    let inner = product(&shape[axis + 1..]);
    let update = rank_4::transpose(graph, update, &graph.shape(update), &order)?;
    let update = graph.reshape(update, &[1, outer, count, inner])?;
    let operand = graph.reshape(operand, &[1, outer, size, inner])?;

    let positions = graph.reshape(positions, &[1, count, 1, 1])?;
    require(graph.range(positions).is_within(Range::of_type(INT32)))?;
    let positions = graph.cast(positions, INT32)?;
    let places = graph.constant(INT32, &[1, 1, size, 1], (0..size).map(|at| at as f64))?;
    let mut is_written = graph.emit("EQUAL", &[positions, places], &[], Plain(BOOL))?;
    let new = if count == 1 {
        graph.broadcast(update, &[1, outer, size, inner])?
    } else {
        let matches = graph.cast(is_written, INT32)?;
        let numbers = graph.constant(INT32, &[1, count, 1, 1], (1..=count).map(|at| at as f64))?;
        let numbered = graph.apply("MUL", &[matches, numbers])?;
        let last = graph.reduce("REDUCE_MAX", numbered, &[1])?;
        let none = graph.constant(INT32, &[], [0.0])?;
        is_written = graph.emit("GREATER", &[last, none], &[], Plain(BOOL))?;
        let last = graph.apply_number("SUB", last, 1.0)?;
        let last = graph.apply_number("MAXIMUM", last, 0.0)?;
        graph.gather(update, 2, last)?
    };
    let inputs = [is_written, new, operand];
    Some(vec![graph.emit(
        "SELECT_V2",
        &inputs,
        &[],
        Like(node.output()),
    )?])
}

fn read(graph: &EditableGraph, node: &Node) -> Option<Scatter> {
    let body = graph.callees.get(node.calls.first()?)?;
    let overwrites = body.nodes.is_empty() && body.outputs == [*body.inputs.get(1)?];
    require(overwrites && graph.is_same_kind(node.inputs[0], node.inputs[2]))?;
    let options = graph.stored_nodes[node.stored?]
        .table(field::node::MORE_OPTIONS)
        .ok()??;
    let list = |field| sizes(options.numbers::<i64>(field).ok()?.collect());
    let [axis] = list(scatter::SCATTERED_AXES)?.try_into().ok()?;
    require(list(scatter::INSERTED_AXES)? == [axis])?;
    let index_axis = usize::try_from(options.number::<i64>(scatter::INDEX_AXIS).ok()?).ok()?;
    require(
        graph
            .shape(node.inputs[1])
            .get(index_axis)
            .is_none_or(|size| *size == 1),
    )?;

    let mut slice = graph.shape(node.inputs[0]);
    require(axis < slice.len())?;
    slice.remove(axis);
    let update = graph.shape(node.inputs[2]);
    let window = list(scatter::WINDOW_AXES)?;
    let window_sizes: Option<Vec<_>> = window.iter().map(|at| update.get(*at).copied()).collect();
    require(window_sizes? == slice && window.is_sorted_by(|a, b| a < b))?;
    let listed = Vec::from_iter((0..update.len()).filter(|at| !window.contains(at)));
    let order = [&window[..axis], &listed, &window[axis..]].concat();
    Some(Scatter { axis, order })
}
