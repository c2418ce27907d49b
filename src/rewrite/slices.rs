//! The four ways to cut a tensor, as one: a span along each axis for each result.

use super::axes::{GPU_RANK, axis};
use super::emit::Kind;
use super::graph::{Graph, Id, Node};

/// The positions `start`, `start + step`, … along one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub start: usize,
    pub step: i64,
    pub count: usize,
}

impl Span {
    pub fn new(start: usize, count: usize) -> Self {
        let step = 1;
        Self { start, step, count }
    }

    pub fn position(&self, index: usize) -> usize {
        (self.start as i64 + self.step * index as i64) as usize
    }
}

/// One result of a slicing op.
pub struct Slice {
    /// One for each axis of the input.
    pub spans: Vec<Span>,
    /// The result's, which may drop or add axes of size 1.
    pub shape: Vec<usize>,
}

impl Slice {
    fn of(spans: Vec<Span>) -> Self {
        let shape = spans.iter().map(|span| span.count).collect();
        Self { spans, shape }
    }
}

pub fn is_slicing(op: &str) -> bool {
    matches!(
        op,
        "SLICE" | "STRIDED_SLICE" | "SPLIT" | "SPLIT_V" | "UNPACK"
    )
}

pub fn whole(shape: &[usize]) -> Vec<Span> {
    shape.iter().map(|size| Span::new(0, *size)).collect()
}

/// The tensor that a slicing node cuts, and the slices.
pub fn of(graph: &Graph, node: &Node) -> Option<(Id, Vec<Slice>)> {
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
    let span = |(at, size): (usize, &usize)| {
        let start = usize::try_from(*starts.get(at)?).ok()?;
        let rest = size.checked_sub(start)?;
        let count = usize::try_from(*counts.get(at)?).unwrap_or(rest);
        (count <= rest).then_some(Span::new(start, count))
    };
    let spans: Option<_> = shape.iter().enumerate().map(span).collect();
    spans.map(Slice::of)
}

fn split(graph: &Graph, node: &Node, shape: &[usize]) -> Option<Vec<Slice>> {
    let along = match node.op {
        "SPLIT" => *graph.list(node, 0)?.first()?,
        "SPLIT_V" => *graph.list(node, 2)?.first()?,
        _ => node.option(1).into(),
    };
    let (along, parts) = (axis(along, shape.len())?, node.outputs.len());
    let mut counts = vec![shape[along].checked_div(parts)?; parts];
    if node.op == "SPLIT_V" {
        let given = graph.list(node, 1)?.into_iter().map(usize::try_from);
        let taken = given.clone().flatten().try_fold(0, usize::checked_add)?;
        let rest = shape[along].checked_sub(taken)?;
        counts = given.map(|count| count.unwrap_or(rest)).collect();
    }
    let is_unpack = node.op == "UNPACK";
    if counts.iter().sum::<usize>() != shape[along] || is_unpack && parts != shape[along] {
        return None;
    }
    let mut start = 0;
    let slice = |count| {
        let mut spans = whole(shape);
        spans[along] = Span::new(start, count);
        start += count;
        let mut slice = Slice::of(spans);
        if is_unpack {
            slice.shape.remove(along);
        }
        slice
    };
    Some(counts.into_iter().map(slice).collect())
}

/// Follows NumPy's `x[a:b:c, ..., None, d]`, whose parts the options mark with one bit each.
fn strided(graph: &Graph, node: &Node, shape: &[usize]) -> Option<Slice> {
    let [begins, ends, steps] = [1, 2, 3].map(|input| graph.list(node, input));
    let (begins, ends, steps) = (begins?, ends?, steps?);
    let [no_begin, no_end, ellipsis, new_axis, shrink] =
        [0, 1, 2, 3, 4].map(|mask| move |part: usize| node.option(mask) >> part & 1 == 1);
    let (parts, ends_are_offsets) = (begins.len(), node.option(5) != 0);
    if parts >= i32::BITS as usize || ends_are_offsets {
        return None;
    }
    let mut slice = Slice::of(Vec::new());
    let take_whole = |slice: &mut Slice, until: usize| {
        let sizes = shape.get(slice.spans.len()..until)?;
        slice.spans.extend(whole(sizes));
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
        let size = *shape.get(slice.spans.len())? as i64;
        let step = i64::from(i32::try_from(*steps.get(part)?).ok()?);
        let (first, last) = if step > 0 { (0, size) } else { (size - 1, -1) };
        let resolve =
            |at: i64| (if at < 0 { at + size } else { at }).clamp(first.min(last), first.max(last));
        let start = if no_begin(part) {
            first
        } else {
            resolve(*begin)
        };
        let end = if no_end(part) {
            last
        } else {
            resolve(*ends.get(part)?)
        };
        let count = (end - start + step - step.signum()).checked_div(step)?;
        let count = if shrink(part) {
            1
        } else {
            count.max(0) as usize
        };
        if count > 0 && !(0..size).contains(&start) {
            return None;
        }
        let step = if count > 1 { step } else { 1 };
        let start = start.max(0) as usize;
        slice.spans.push(Span { start, step, count });
        slice.shape.extend((!shrink(part)).then_some(count));
    }
    take_whole(&mut slice, shape.len())?;
    Some(slice)
}

impl Graph<'_> {
    /// Cuts `x` with ops of rank 4 that the GPU takes.
    pub fn slice(&mut self, x: Id, spans: &[Span]) -> Option<Id> {
        let all = whole(&self.shape(x));
        let cut: Vec<_> = (0..all.len()).filter(|at| spans[*at] != all[*at]).collect();
        self.along(x, &cut, |graph, x, placed| {
            let mut viewed = whole(&graph.shape(x));
            for (axis, place) in placed {
                viewed[*place] = spans[*axis];
            }
            let x = graph.slice_forwards(x, &viewed)?;
            let reverse = |x, axis| {
                let axis = graph.integers(&[axis])?;
                graph.apply("REVERSE_V2", &[x, axis])
            };
            let mut backwards = (0..GPU_RANK).filter(|at| viewed[*at].step < 0);
            backwards.try_fold(x, reverse)
        })
    }

    fn slice_forwards(&mut self, x: Id, spans: &[Span]) -> Option<Id> {
        let mut list =
            |part: fn(&Span) -> usize| self.integers(&spans.iter().map(part).collect::<Vec<_>>());
        let starts = list(|span| span.start.min(span.position(span.count - 1)))?;
        if spans.iter().all(|span| span.step.abs() == 1) {
            let counts = list(|span| span.count)?;
            return self.apply("SLICE", &[x, starts, counts]);
        }
        let ends = list(|span| span.start.max(span.position(span.count - 1)) + 1)?;
        let steps = list(|span| span.step.unsigned_abs() as usize)?;
        let inputs = [x, starts, ends, steps];
        self.emit("STRIDED_SLICE", &inputs, &[0], Kind::Like(x))
    }

    /// Replaces a slicing node by [`Self::slice`].
    pub fn slice_like(&mut self, node: &Node) -> Option<Vec<Id>> {
        let (x, slices) = of(self, node)?;
        let results = slices.iter().map(|slice| self.slice(x, &slice.spans));
        results.collect()
    }
}
