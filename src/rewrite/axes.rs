//! Arithmetic on shapes, and views of a tensor of any rank as one of rank 4.

use std::collections::BTreeSet;

use super::graph::{BOOL, EditableGraph, FLOAT32, Id, require};
use super::values::Values;
use crate::model::DataType;

/// The highest rank that the GPU delegate takes, and the only one at which it mistakes no axis.
pub const GPU_RANK: usize = 4;

pub fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

/// `None` if a number is negative or does not fit in 32 bits.
pub fn sizes(list: Vec<i64>) -> Option<Vec<usize>> {
    let size = |size| usize::try_from(i32::try_from(size).ok()?).ok();
    list.into_iter().map(size).collect()
}

/// Resolves an axis that may count from the end.
pub fn axis(axis: impl Into<i64>, rank: usize) -> Option<usize> {
    let axis = axis.into();
    let axis = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(axis).ok().filter(|axis| *axis < rank)
}

/// Resolves a list of axes, and sorts it without repeats.
pub fn axes(list: &[i64], rank: usize) -> Option<Vec<usize>> {
    let listed: Option<BTreeSet<_>> = list.iter().map(|at| axis(*at, rank)).collect();
    listed.map(Vec::from_iter)
}

/// Adds leading axes of size 1, as broadcasting does.
pub fn padded(shape: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank.saturating_sub(shape.len())], shape].concat()
}

pub fn broadcast_shape(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let pairs = padded(a, b.len()).into_iter().zip(padded(b, a.len()));
    let size = |pair| match pair {
        (1, size) | (size, 1) => Some(size),
        (a, b) => (a == b).then_some(a),
    };
    pairs.map(size).collect()
}

/// The distance between neighbours along each axis. It is 0 along an axis of size 1, which lets
/// that axis broadcast.
pub fn strides(shape: &[usize]) -> Vec<usize> {
    let stride = |at: usize| match shape[at] {
        1 => 0,
        _ => product(&shape[at + 1..]),
    };
    (0..shape.len()).map(stride).collect()
}

/// Turns each group of indices into one, as if the `picked` axes were merged. `None` if an index
/// is out of range.
pub fn rows(indices: Values, picked: &[usize]) -> Option<Vec<usize>> {
    let mut rows = vec![0; indices.len().checked_div(picked.len())?];
    for (at, index) in indices.iter().enumerate() {
        let row = rows.get_mut(at / picked.len())?;
        let size = picked[at % picked.len()];
        require((0.0..size as f64).contains(&index))?;
        *row = *row * size + index as usize;
    }
    Some(rows)
}

/// Which neighbouring axes are merged, to bring a shape down to rank 4.
pub struct View(Vec<Vec<usize>>);

impl View {
    /// Axes of the same class may merge, and vanish if their size is 1. An axis without a class
    /// stays. The smallest axes merge first, since a GPU limits the length of each.
    pub fn new<C: PartialEq>(shape: &[usize], class: impl Fn(usize) -> Option<C>) -> Option<Self> {
        let matters = |at: &usize| shape[*at] != 1 || class(*at).is_none();
        let mut groups = Vec::from_iter((0..shape.len()).filter(matters).map(|at| vec![at]));
        while groups.len() > GPU_RANK {
            let class = |group: usize| class(groups[group][0]);
            let size = |group: usize| groups[group].iter().map(|at| shape[*at]).product::<usize>();
            let second = (1..groups.len())
                .filter(|at| class(*at).is_some() && class(*at) == class(at - 1))
                .min_by_key(|at| size(at - 1) * size(*at))?;
            let merged = groups.remove(second);
            groups[second - 1].extend(merged);
        }
        Some(Self(groups))
    }

    /// Leaves `axes` as they are, and merges the others.
    pub fn keeping(shape: &[usize], axes: &[usize]) -> Option<Self> {
        Self::new(shape, |at| (!axes.contains(&at)).then_some(()))
    }

    pub fn of(&self, shape: &[usize]) -> Vec<usize> {
        let size = |group: &Vec<usize>| group.iter().map(|at| shape[*at]).product();
        padded(&self.0.iter().map(size).collect::<Vec<_>>(), GPU_RANK)
    }

    /// Where a kept axis ends up.
    pub fn place(&self, axis: usize) -> usize {
        GPU_RANK - self.0.iter().filter(|group| group[0] >= axis).count()
    }
}

impl EditableGraph<'_> {
    /// Does an op along `axes` of `x` at rank 4, in as few steps as possible. `step` emits the op
    /// for some of the axes, each given with its place in the view. The result has the rank of `x`.
    pub fn along(
        &mut self,
        mut x: Id,
        mut axes: &[usize],
        mut step: impl FnMut(&mut Self, Id, &[(usize, usize)]) -> Option<Id>,
    ) -> Option<Id> {
        let mut shape = self.shape(x);
        while !axes.is_empty() {
            let fit = |count| Some((count, View::keeping(&shape, &axes[..count])?));
            let (count, view) = (1..=axes.len().min(GPU_RANK)).rev().find_map(fit)?;
            let placed = axes[..count].iter().map(|at| (*at, view.place(*at)));
            let placed: Vec<_> = placed.collect();
            x = self.reshape(x, &view.of(&shape))?;
            x = step(self, x, &placed)?;
            for (axis, place) in placed {
                shape[axis] = *self.tensors[x].shape.get(place)?;
            }
            axes = &axes[count..];
        }
        self.reshape(x, &shape)
    }

    /// Repeats `x` so many times along each axis.
    pub fn tile(&mut self, x: Id, times: &[usize]) -> Option<Id> {
        let axes: Vec<_> = (0..times.len()).filter(|at| times[*at] != 1).collect();
        let data_type = self.data_type(x);
        if axes.is_empty() {
            return Some(x);
        }
        let tiled_as = match data_type {
            // The GPU does not tile BOOL.
            BOOL => FLOAT32,
            FLOAT32 | DataType::Int(8 | 32 | 64) | DataType::UInt(8) => data_type,
            _ => return None,
        };
        self.along(x, &axes, |graph, x, placed| {
            let mut multiples = [1; GPU_RANK];
            for (axis, place) in placed {
                multiples[*place] = times[*axis];
            }
            let x = graph.cast(x, tiled_as)?;
            let tiled = graph.apply_list("TILE", x, &multiples)?;
            graph.cast(tiled, data_type)
        })
    }

    /// Picks the positions that `indices` lists along one axis of `x`.
    pub fn gather(&mut self, x: Id, axis: usize, indices: Id) -> Option<Id> {
        let indices = self.reshape(indices, &[self.elements(indices)])?;
        self.along(x, &[axis], |graph, x, placed| {
            graph.apply_with("GATHER", &[x, indices], &[placed[0].1 as i32])
        })
    }

    /// Adds so many zeros before and after each axis.
    pub fn pad(&mut self, x: Id, margins: &[[usize; 2]]) -> Option<Id> {
        let sizes = margins.as_flattened().iter().map(|size| *size as f64);
        let margins = self.constant(DataType::Int(32), &[margins.len(), 2], sizes)?;
        self.apply("PAD", &[x, margins])
    }

    /// Joins the parts that are not empty.
    pub fn concatenate(&mut self, parts: &[Id], axis: usize) -> Option<Id> {
        let mut parts = parts.to_vec();
        parts.retain(|part| self.elements(*part) > 0);
        match parts[..] {
            [] => None,
            [only] => Some(only),
            _ => self.apply_with("CONCATENATION", &parts, &[axis as i32]),
        }
    }

    pub fn broadcast(&mut self, x: Id, shape: &[usize]) -> Option<Id> {
        let from = padded(&self.shape(x), shape.len());
        let times = shape.iter().zip(&from).map(|(to, from)| to / from);
        let x = self.reshape(x, &from)?;
        self.tile(x, &times.collect::<Vec<_>>())
    }
}
