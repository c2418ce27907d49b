//! All slicing ops in one form: for each result, a cut along each axis.

use super::axes::{GPU_RANK, axis};
use super::graph::{EditableGraph, Id, Node, require};

/// The positions `start`, `start + step`, … along one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Cut {
    pub start: usize,
    pub step: i64,
    pub count: usize,
}

impl Cut {
    pub fn new(start: usize, count: usize) -> Self {
        let step = 1;
        Self { start, step, count }
    }

    /// NumPy's `begin:end:step` along an axis, or only its first position if `is_single`.
    fn strided(size: usize, bounds: [Option<i64>; 2], step: i64, is_single: bool) -> Option<Self> {
        let size = size as i64;
        let step = i64::from(i32::try_from(step).ok()?);
        let (first, last) = if step > 0 { (0, size) } else { (size - 1, -1) };
        let resolve =
            |at: i64| (if at < 0 { at + size } else { at }).clamp(first.min(last), first.max(last));
        let start = bounds[0].map_or(first, resolve);
        let end = bounds[1].map_or(last, resolve);
        let count = (end - start + step - step.signum()).checked_div(step)?;
        let count = if is_single { 1 } else { count.max(0) as usize };
        require(count == 0 || (0..size).contains(&start))?;
        let start = start.max(0) as usize;
        let step = if count > 1 { step } else { 1 };
        Some(Self { start, step, count })
    }

    pub fn position(&self, index: usize) -> usize {
        (self.start as i64 + self.step * index as i64) as usize
    }
}

/// One result of a slicing op.
pub struct Slice {
    /// One for each axis of the input.
    pub cuts: Vec<Cut>,
    /// The result's, which may drop or add axes of size 1.
    pub shape: Vec<usize>,
}

impl Slice {
    fn of(cuts: Vec<Cut>) -> Self {
        let shape = cuts.iter().map(|cut| cut.count).collect();
        Self { cuts, shape }
    }
}

pub fn is_slicing(op: &str) -> bool {
    ["SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK"].contains(&op)
}

pub fn whole(shape: &[usize]) -> Vec<Cut> {
    shape.iter().map(|size| Cut::new(0, *size)).collect()
}

/// The tensor that a slicing node cuts, and the slices.
pub fn of(graph: &EditableGraph, node: &Node) -> Option<(Id, Vec<Slice>)> {
    let x = *node.inputs.get(usize::from(node.op == "SPLIT"))?;
    let shape = graph.shape(x);
    let slices = match node.op {
        "SLICE" => vec![plain(&shape, &graph.list(node, 1)?, &graph.list(node, 2)?)?],
        "STRIDED_SLICE" => vec![strided(graph, node, &shape)?],
        _ => split(graph, node, &shape)?,
    };
    Some((x, slices))
}

fn plain(shape: &[usize], starts: &[i64], counts: &[i64]) -> Option<Slice> {
    let cut = |(at, size): (usize, &usize)| {
        let start = usize::try_from(*starts.get(at)?).ok()?;
        let rest = size.checked_sub(start)?;
        let count = usize::try_from(*counts.get(at)?).unwrap_or(rest);
        (count <= rest).then_some(Cut::new(start, count))
    };
    let cuts: Option<_> = shape.iter().enumerate().map(cut).collect();
    cuts.map(Slice::of)
}

fn split(graph: &EditableGraph, node: &Node, shape: &[usize]) -> Option<Vec<Slice>> {
    let along = match node.op {
        "SPLIT" => *graph.list(node, 0)?.first()?,
        "SPLIT_V" => *graph.list(node, 2)?.first()?,
        _ => node.option(1).into(),
    };
    let along = axis(along, shape.len())?;
    let parts = node.outputs.len();
    let mut counts = vec![shape[along].checked_div(parts)?; parts];
    if node.op == "SPLIT_V" {
        let given = graph.list(node, 1)?.into_iter().map(usize::try_from);
        let taken = given.clone().flatten().try_fold(0, usize::checked_add)?;
        let rest = shape[along].checked_sub(taken)?;
        counts = given.map(|count| count.unwrap_or(rest)).collect();
    }
    let is_unpack = node.op == "UNPACK";
    require(counts.iter().sum::<usize>() == shape[along] && (!is_unpack || parts == shape[along]))?;
    let mut start = 0;
    let slice = |count| {
        let mut cuts = whole(shape);
        cuts[along] = Cut::new(start, count);
        start += count;
        let mut slice = Slice::of(cuts);
        if is_unpack {
            slice.shape.remove(along);
        }
        slice
    };
    Some(counts.into_iter().map(slice).collect())
}

/// Follows NumPy's `x[a:b:c, ..., None, d]`, whose parts the options mark with one bit each.
fn strided(graph: &EditableGraph, node: &Node, shape: &[usize]) -> Option<Slice> {
    let [begins, ends, steps] = [1, 2, 3].map(|input| graph.list(node, input));
    let begins = begins?;
    let ends = ends?;
    let steps = steps?;
    let [no_begin, no_end, ellipsis, new_axis, shrink] =
        [0, 1, 2, 3, 4].map(|mask| move |part: usize| node.option(mask) >> part & 1 == 1);
    let parts = begins.len();
    let ends_are_offsets = node.option(5) != 0;
    require(parts < i32::BITS as usize && !ends_are_offsets)?;
    let mut slice = Slice::of(Vec::new());
    let take_whole = |slice: &mut Slice, until: usize| {
        let sizes = shape.get(slice.cuts.len()..until)?;
        slice.cuts.extend(whole(sizes));
        slice.shape.extend(sizes);
        Some(())
    };
    for (part, begin) in begins.iter().enumerate() {
        if ellipsis(part) {
            let later = (part + 1..parts).filter(|part| !new_axis(*part)).count();
            take_whole(&mut slice, shape.len().checked_sub(later)?)?;
            continue;
        }
        if new_axis(part) {
            slice.shape.push(1);
            continue;
        }
        let begin = (!no_begin(part)).then_some(*begin);
        let end = if no_end(part) {
            None
        } else {
            Some(*ends.get(part)?)
        };
        let size = *shape.get(slice.cuts.len())?;
        let step = *steps.get(part)?;
        let cut = Cut::strided(size, [begin, end], step, shrink(part))?;
        slice.cuts.push(cut);
        slice.shape.extend((!shrink(part)).then_some(cut.count));
    }
    take_whole(&mut slice, shape.len())?;
    Some(slice)
}

impl EditableGraph<'_> {
    /// Cuts `x` with ops of rank 4 that the GPU takes.
    pub fn slice(&mut self, x: Id, cuts: &[Cut]) -> Option<Id> {
        let all = whole(&self.shape(x));
        let axes: Vec<_> = (0..all.len()).filter(|at| cuts[*at] != all[*at]).collect();
        self.along(x, &axes, |graph, x, placed| {
            let mut viewed = whole(&graph.shape(x));
            for (axis, place) in placed {
                viewed[*place] = cuts[*axis];
            }
            let x = graph.slice_forwards(x, &viewed)?;
            let mut backwards = (0..GPU_RANK).filter(|at| viewed[*at].step < 0);
            backwards.try_fold(x, |x, axis| graph.apply_list("REVERSE_V2", x, &[axis]))
        })
    }

    /// Like [`Self::slice`], along one axis.
    pub fn slice_along(&mut self, x: Id, axis: usize, cut: Cut) -> Option<Id> {
        let mut cuts = whole(&self.shape(x));
        cuts[axis] = cut;
        self.slice(x, &cuts)
    }

    fn slice_forwards(&mut self, x: Id, cuts: &[Cut]) -> Option<Id> {
        let mut list =
            |part: fn(&Cut) -> usize| self.integers(&Vec::from_iter(cuts.iter().map(part)));
        let starts = list(|cut| cut.start.min(cut.position(cut.count - 1)))?;
        if cuts.iter().all(|cut| cut.step.abs() == 1) {
            let counts = list(|cut| cut.count)?;
            return self.apply("SLICE", &[x, starts, counts]);
        }
        let ends = list(|cut| cut.start.max(cut.position(cut.count - 1)) + 1)?;
        let steps = list(|cut| cut.step.unsigned_abs() as usize)?;
        self.apply_with("STRIDED_SLICE", &[x, starts, ends, steps], &[0])
    }

    /// Replaces a slicing node by [`Self::slice`].
    pub fn slice_like(&mut self, node: &Node) -> Option<Vec<Id>> {
        let (x, slices) = of(self, node)?;
        let results = slices.iter().map(|slice| self.slice(x, &slice.cuts));
        results.collect()
    }
}
