//! Ops that compute. They work in `f64`, and each result is rounded to its type.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::{Evaluation, Formula, broadcasting, convolution, locate};
use crate::rewrite::axes::{product, strides};
use crate::rewrite::graph::{FLOAT32, INT32, INT64, require};
use crate::rewrite::values::is_exact;
use crate::rewrite::{ops, shapes};

pub fn of(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let Evaluation { graph, node, .. } = task;
    for (id, values) in node.inputs.iter().zip(task.inputs) {
        require(graph.data_type(*id) != INT64 || values.iter().all(is_exact))?;
    }
    require(!node.tensors().any(|id| graph.is_quantized(id)))?;
    let formula = match node.op {
        op if ops::is_elementwise(op) => elementwise(task)?,
        op if ops::is_reduction(op) => reduction(task)?,
        "CUMSUM" | "SOFTMAX" | "ARG_MAX" => along_axis(task)?,
        "CONV_2D" => convolution::of(task)?,
        "FULLY_CONNECTED" => fully_connected(task)?,
        "BATCH_MATMUL" => batch_matmul(task)?,
        "RESIZE_BILINEAR" if graph.data_type(node.output()) == FLOAT32 => resize(task),
        _ => return None,
    };
    let Some(activation) = ops::activation(node.op, &node.options) else {
        return Some(formula);
    };
    let activation = unary(activation)?;
    Some(Box::new(move |index| activation(formula(index))))
}

fn elementwise(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let position = |input| broadcasting(task.shape_of(input), task.shape);
    let positions: Vec<_> = (0..task.inputs.len()).map(position).collect();
    let at = move |input: usize, index| task.inputs[input].get(positions[input](index));
    let op = task.node.op;
    let x = task.inputs[0];
    let types = [task.node.inputs[0], task.node.output()].map(|id| task.graph.data_type(id));
    Some(match op {
        "SELECT" | "SELECT_V2" => {
            Box::new(move |index| at(if at(0, index) != 0.0 { 1 } else { 2 }, index))
        }
        // T5 casts the logarithm of zero, and then selects another value in its place.
        "CAST" if types == [FLOAT32, INT32] => Box::new(move |index| (x.get(index) as i32).into()),
        // The quotient is rounded to a float before it is rounded down.
        "FLOOR_DIV" if types[1] == FLOAT32 => {
            Box::new(move |index| ((at(0, index) / at(1, index)) as f32).floor().into())
        }
        "ADD_N" => Box::new(move |index| task.inputs.iter().map(|x| x.get(index)).sum()),
        "GELU" if task.node.option(0) != 0 => Box::new(move |index| tanh_gelu(x.get(index))),
        op if ops::is_unary(op) => {
            let compute = unary(op)?;
            Box::new(move |index| compute(x.get(index)))
        }
        op => {
            let compute = binary(op)?;
            Box::new(move |index| compute(at(0, index), at(1, index)))
        }
    })
}

/// `DEQUANTIZE` is missing on purpose: computing it would make the weights grow.
fn unary(op: &str) -> Option<fn(f64) -> f64> {
    Some(match op {
        "ABS" => f64::abs,
        "CAST" => |x| x,
        "CEIL" => f64::ceil,
        "COS" => f64::cos,
        "EXP" => f64::exp,
        "FLOOR" => f64::floor,
        "GELU" => |x| x / 2.0 * (1.0 + statrs::function::erf::erf(x / SQRT_2)),
        "LOG" => f64::ln,
        "LOGICAL_NOT" => |x| f64::from(x == 0.0),
        "LOGISTIC" => |x| 1.0 / (1.0 + (-x).exp()),
        "NEG" => |x| -x,
        "RELU" => |x| x.max(0.0),
        "RELU6" => |x| x.clamp(0.0, 6.0),
        "RELU_0_TO_1" => |x| x.clamp(0.0, 1.0),
        "RELU_N1_TO_1" => |x| x.clamp(-1.0, 1.0),
        "ROUND" => f64::round_ties_even,
        "RSQRT" => |x| 1.0 / x.sqrt(),
        "SIGN" => |x| f64::from(x > 0.0) - f64::from(x < 0.0),
        "SIN" => f64::sin,
        "SQRT" => f64::sqrt,
        "SQUARE" => |x| x * x,
        "TANH" => f64::tanh,
        _ => return None,
    })
}

fn tanh_gelu(x: f64) -> f64 {
    x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// As LiteRT does it. Adding the divisor in every case would round a small remainder away.
fn floor_mod(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) {
        remainder + b
    } else {
        remainder
    }
}

fn binary(op: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match op {
        "ADD" | "SUM" | "MEAN" => |a, b| a + b,
        "ATAN2" => f64::atan2,
        "DIV" => |a, b| a / b,
        "EQUAL" => |a, b| f64::from(a == b),
        "FLOOR_DIV" => |a, b| (a / b).floor(),
        "FLOOR_MOD" => floor_mod,
        "GREATER" => |a, b| f64::from(a > b),
        "GREATER_EQUAL" => |a, b| f64::from(a >= b),
        "LESS" => |a, b| f64::from(a < b),
        "LESS_EQUAL" => |a, b| f64::from(a <= b),
        "MAXIMUM" | "REDUCE_MAX" | "LOGICAL_OR" | "REDUCE_ANY" => f64::max,
        "MINIMUM" | "REDUCE_MIN" | "LOGICAL_AND" | "REDUCE_ALL" => f64::min,
        "MUL" | "REDUCE_PROD" => |a, b| a * b,
        "NOT_EQUAL" => |a, b| f64::from(a != b),
        "POW" => f64::powf,
        "PRELU" => |x, slope| if x < 0.0 { x * slope } else { x },
        "SQUARED_DIFFERENCE" => |a, b| (a - b) * (a - b),
        "SUB" => |a, b| a - b,
        _ => return None,
    })
}

fn reduction(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let x = task.inputs[0];
    let mut kept = task.shape_of(0).to_vec();
    task.graph.work_limit.spend(x.len())?;
    let steps = strides(&kept);
    let mut reduced = vec![1; kept.len()];
    for axis in task.graph.axes(task.node)? {
        std::mem::swap(&mut kept[axis], &mut reduced[axis]);
    }
    let combine = binary(task.node.op)?;
    let count = product(&reduced);
    let divisor = if task.node.op == "MEAN" { count } else { 1 };
    Some(Box::new(move |index| {
        let offset = |shape, index| locate(shape, index, |axis, at| at * steps[axis]);
        let first = offset(&kept, index);
        let values = (0..count).map(|at| x.get(first + offset(&reduced, at)));
        values.reduce(combine).unwrap_or_default() / divisor as f64
    }))
}

fn along_axis(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let Evaluation { graph, node, .. } = task;
    let x = task.inputs[0];
    let from = task.shape_of(0);
    let along = match node.op {
        "SOFTMAX" => from.len() - 1,
        _ => graph.axis(node)?,
    };
    let size = from[along];
    let step = product(&from[along + 1..]);
    graph
        .work_limit
        .spend(graph.elements(node.output()) * size)?;
    Some(Box::new(move |index| {
        let (row, here) = match node.op {
            "ARG_MAX" => (index / step, 0),
            _ => (index / step / size, index / step % size),
        };
        let get = |at: usize| x.get((row * size + at) * step + index % step);
        match node.op {
            "ARG_MAX" => {
                (0..size).fold(0, |best, at| if get(at) > get(best) { at } else { best }) as f64
            }
            "SOFTMAX" => {
                let beta = f64::from(f32::from_bits(node.option(0) as u32));
                let largest = (0..size).map(get).fold(f64::MIN, f64::max);
                let weight = |at| ((get(at) - largest) * beta).exp();
                weight(here) / (0..size).map(weight).sum::<f64>()
            }
            _ => {
                let is_inclusive = node.option(0) == 0;
                let forwards = node.option(1) == 0;
                let others = if forwards { 0..here } else { here + 1..size };
                others.chain(is_inclusive.then_some(here)).map(get).sum()
            }
        }
    }))
}

fn fully_connected(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let x = task.inputs[0];
    let weights = task.inputs[1];
    let columns = *task.shape.last()?;
    let depth = task.shape_of(1)[1];
    let bias = task.inputs.get(2).filter(|bias| bias.len() > 0);
    require(bias.is_none_or(|bias| bias.len() == columns))?;
    task.graph.work_limit.spend(product(task.shape) * depth)?;
    Some(Box::new(move |index| {
        let row = index / columns;
        let column = index % columns;
        let term = |at| x.get(row * depth + at) * weights.get(column * depth + at);
        (0..depth).map(term).sum::<f64>() + bias.map_or(0.0, |bias| bias.get(column))
    }))
}

fn batch_matmul(task: Evaluation<'_>) -> Option<Formula<'_>> {
    let (left_batch, [_, depth]) = shapes::matrices(task.shape_of(0), task.node.option(0))?;
    let (right_batch, _) = shapes::matrices(task.shape_of(1), task.node.option(1))?;
    let (batch, [rows, columns]) = shapes::matrices(task.shape, 0)?;
    task.graph.work_limit.spend(product(task.shape) * depth)?;
    let batches = [left_batch, right_batch].map(|from| broadcasting(from, batch));
    Some(Box::new(move |index| {
        let row = index / columns % rows;
        let column = index % columns;
        let get = |input: usize, [height, width]: [usize; 2], [y, x]: [usize; 2]| {
            let start = batches[input](index / columns / rows) * height * width;
            match task.node.option(input) {
                0 => task.inputs[input].get(start + y * width + x),
                _ => task.inputs[input].get(start + x * height + y),
            }
        };
        let term = |at| get(0, [rows, depth], [row, at]) * get(1, [depth, columns], [at, column]);
        (0..depth).map(term).sum()
    }))
}

fn resize(task: Evaluation<'_>) -> Formula<'_> {
    let from = task.shape_of(0);
    let to = task.shape;
    let aligns_corners = task.node.option(2) != 0;
    let centres = task.node.option(3) != 0;
    let shift = if centres { 0.5 } else { 0.0 };
    // The two neighbours along an axis, each with its weight.
    let neighbours = move |axis: usize, at: usize| {
        let corner = usize::from(aligns_corners && to[axis] > 1);
        let scale = (from[axis] - corner) as f64 / (to[axis] - corner) as f64;
        let place = ((at as f64 + shift) * scale - shift).clamp(0.0, (from[axis] - 1) as f64);
        let before = place as usize;
        let after = place.ceil() as usize;
        [(before, 1.0 - place.fract()), (after, place.fract())]
    };
    Box::new(move |index| {
        let pixel = index / to[3];
        let channel = index % to[3];
        let image = pixel / to[2] / to[1];
        let y = pixel / to[2] % to[1];
        let x = pixel % to[2];
        let mut sum = 0.0;
        for (y, y_weight) in neighbours(1, y) {
            for (x, x_weight) in neighbours(2, x) {
                let pixel = (image * from[1] + y) * from[2] + x;
                sum += task.inputs[0].get(pixel * from[3] + channel) * y_weight * x_weight;
            }
        }
        sum
    })
}
