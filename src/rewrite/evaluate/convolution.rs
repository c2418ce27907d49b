//! `CONV_2D`, with any groups, strides and dilations.

use super::{Evaluation, Formula};
use crate::rewrite::axes::product;
use crate::rewrite::graph::require;
use crate::rewrite::ops::SAME_PADDING;

pub fn of(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let Evaluation { node, shape, .. } = task;
    let &[x, weights, bias] = task.inputs else {
        return None;
    };
    let from = task.shape_of(0);
    let filter = task.shape_of(1);
    let [units, rows, columns, depth] = filter.try_into().ok()?;
    let groups = from[3] / depth;
    require(from[3].is_multiple_of(depth) && units.is_multiple_of(groups))?;
    require(bias.len() == units)?;
    task.graph
        .work_limit
        .spend(product(shape).checked_mul(rows * columns * depth)?)?;
    // The place in the input that a tap of the filter reads, unless that is padding.
    let source = move |axis: usize, at: usize, tap: usize| {
        // The options give the width before the height.
        let stride = node.option(3 - axis) as usize;
        let dilation = node.option(6 - axis) as usize;
        let reach = (shape[axis] - 1) * stride + (filter[axis] - 1) * dilation + 1;
        let margin = if node.option(0) == SAME_PADDING {
            reach.saturating_sub(from[axis]) / 2
        } else {
            0
        };
        let place = (at * stride + tap * dilation).checked_sub(margin)?;
        (place < from[axis]).then_some(place)
    };
    Some(Box::new(move |index| {
        let unit = index % units;
        let column = index / units % shape[2];
        let row = index / units / shape[2] % shape[1];
        let image = index / units / shape[2] / shape[1];
        let first_channel = unit / (units / groups) * depth;
        let mut sum = bias.get(unit);
        for tap in 0..rows * columns {
            if let Some(y) = source(1, row, tap / columns)
                && let Some(across) = source(2, column, tap % columns)
            {
                let pixel = ((image * from[1] + y) * from[2] + across) * from[3] + first_channel;
                let taps = (unit * rows * columns + tap) * depth;
                sum += (0..depth)
                    .map(|at| x.get(pixel + at) * weights.get(taps + at))
                    .sum::<f64>();
            }
        }
        sum
    }))
}
