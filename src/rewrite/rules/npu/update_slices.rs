//! LiteRT's plugin builds `DYNAMIC_UPDATE_SLICE` for one use: one place along the second of four
//! axes. It refuses some other uses, and accepts the rest with a wrong result.

use super::*;
use crate::rewrite::slices::Cut;

pub static RULE: Rule = Rule {
    name: "npu_update_slices",
    summary: "Replaces a DYNAMIC_UPDATE_SLICE at a computed place by GATHER and SELECT_V2.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "DYNAMIC_UPDATE_SLICE" && graph.is_live(node.inputs[2]))?;
    let [old, mut new, starts] = node.inputs[..].try_into().ok()?;
    let shape = graph.shape(old);
    let part = graph.shape(new);
    require(part.len() == shape.len() && graph.data_type(starts) == INT32)?;
    let starts = graph.reshape(starts, &[shape.len()])?;
    let mut is_written = None;
    for axis in (0..shape.len()).filter(|axis| part[*axis] != shape[*axis]) {
        let size = shape[axis];
        let room = size.checked_sub(part[axis])?;
        // The op moves a part that would stick out back inside.
        let start = graph.slice_along(starts, 0, Cut::new(axis, 1))?;
        let start = clamp(graph, start, room)?;
        let places = graph.constant(INT32, &[size], (0..size).map(|at| at as f64))?;
        let within_part = graph.apply("SUB", &[places, start])?;
        let nearest = clamp(graph, within_part, part[axis] - 1)?;
        if part[axis] > 1 {
            new = graph.gather(new, axis, nearest)?;
        }
        let is_inside = graph.emit("EQUAL", &[within_part, nearest], &[], Plain(BOOL))?;
        let mut along_axis = vec![1; shape.len()];
        along_axis[axis] = size;
        let is_inside = graph.reshape(is_inside, &along_axis)?;
        is_written = Some(match is_written {
            Some(so_far) => graph.apply("LOGICAL_AND", &[so_far, is_inside])?,
            None => is_inside,
        });
    }
    let Some(is_written) = is_written else {
        return Some(vec![new]);
    };
    let inputs = [is_written, new, old];
    Some(vec![graph.emit("SELECT_V2", &inputs, &[], Like(old))?])
}

fn clamp(graph: &mut EditableGraph, x: Id, highest: usize) -> Option<Id> {
    let above = graph.apply_number("MAXIMUM", x, 0.0)?;
    graph.apply_number("MINIMUM", above, highest as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_is_written_at_its_place_or_the_nearest_that_fits() {
        for part in [[1, 1, 4], [2, 2, 3], [3, 5, 1]] {
            for shift in [-3, 0, 1, 9] {
                let (mut graph, old) = with_input(FLOAT32, &[3, 5, 4]);
                let new = graph.input(FLOAT32, &part);
                let starts = graph.input(INT32, &[3]);
                let starts = graph.apply_number("ADD", starts, shift.into()).unwrap();
                let mut expected = graph.run(old);
                let corner = graph.run(starts);
                let corner =
                    |axis: usize| (corner[axis] as usize).min([3, 5, 4][axis] - part[axis]);
                for (at, value) in graph.run(new).into_iter().enumerate() {
                    let row = corner(0) + at / (part[1] * part[2]);
                    let column = corner(1) + at / part[2] % part[1];
                    expected[(row * 5 + column) * 4 + corner(2) + at % part[2]] = value;
                }
                let y = graph.op("DYNAMIC_UPDATE_SLICE", &[old, new, starts], &[]);
                assert_eq!(graph.after(&RULE, y).unwrap().run(y), expected);
            }
        }
    }
}
