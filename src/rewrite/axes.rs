//! Arithmetic on shapes, and views of a tensor of any rank as one of rank 4.

use std::collections::BTreeSet;

use super::values::Values;

/// The highest rank that the GPU delegate takes, and the only one at which it mistakes no axis.
pub const GPU_RANK: usize = 4;

/// With `?`, gives up unless the condition holds.
pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Whether the runtime could hold a tensor of this shape. Products of its sizes cannot overflow.
pub fn is_plausible(shape: &[usize]) -> bool {
    let mut sizes = shape.iter().map(|size| (*size).max(1));
    let elements = sizes.try_fold(1, usize::checked_mul);
    shape.len() <= crate::model::Tensor::HIGHEST_RANK
        && elements.is_some_and(|elements| elements <= i32::MAX as usize)
}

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
