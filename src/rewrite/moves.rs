//! Steps that move values around, built from ops of rank 4.

use super::axes::{GPU_RANK, View, padded};
use super::graph::{BOOL, EditableGraph, FLOAT32, Id};
use crate::model::DataType;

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
