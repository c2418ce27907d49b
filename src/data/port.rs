//! A model's inputs and outputs: the shapes that they take, and their counterparts in another model.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::encoding::Encoding;
use super::shape::{self, Shape};
use super::transposition::Transposition;
use crate::model::{self, Dim, Graph, Model, Signature};

/// The name, type and shape of one input or output of a signature.
#[derive(Clone, Debug, PartialEq)]
pub struct PortSpec {
    pub name: String,
    tensor_name: String,
    /// The names of its counterparts in the models that it is compared with.
    aliases: Vec<String>,
    pub encoding: Encoding,
    dims: Vec<Dim>,
    is_ranked: bool,
    /// One of those counterparts has its channels at the other end, as in NHWC and NCHW.
    has_transposed_twin: bool,
    /// The shape in which raw values are taken to lie, if that is a counterpart's.
    pub(super) raw_shape: Option<Vec<usize>>,
}

impl PortSpec {
    pub fn inputs(model: &Model, signature: &Signature) -> Vec<Self> {
        Self::list(model.graph_of(signature), &signature.inputs)
    }

    pub fn outputs(model: &Model, signature: &Signature) -> Vec<Self> {
        Self::list(model.graph_of(signature), &signature.outputs)
    }

    pub fn list(graph: &Graph, ports: &[model::SignaturePort]) -> Vec<Self> {
        let describe = |port: &model::SignaturePort| {
            let tensor = &graph.tensors[port.tensor];
            Self {
                name: port.name.clone(),
                tensor_name: tensor.name.clone(),
                aliases: Vec::new(),
                is_ranked: tensor.is_ranked(),
                encoding: Encoding::of(tensor),
                has_transposed_twin: false,
                raw_shape: None,
                dims: tensor.shape.clone(),
            }
        };
        ports.iter().map(describe).collect()
    }

    /// The names that a user may call it by, its own first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let aliases = self.aliases.iter();
        [&self.name].into_iter().chain(aliases).map(String::as_str)
    }

    pub fn add_alias(&mut self, alias: &str) {
        if !self.names().any(|name| name == alias) {
            self.aliases.push(alias.to_owned());
        }
    }

    /// Lets it take the data that is meant for `twin`, an input of a model that it is compared with.
    /// Raw values have no shape, so they lie as the model that `is_first` takes them.
    pub fn accept_data_of(&mut self, twin: &Self, is_first: bool) {
        self.add_alias(&twin.name);
        let shape = twin.default_shape();
        if Transposition::between(&shape, &self.default_shape()).is_some() {
            self.has_transposed_twin = true;
            if is_first {
                self.raw_shape = Some(shape);
            }
        }
    }

    /// Whether the same data gives it and `other` the same bytes.
    pub fn is_filled_like(&self, other: &Self) -> bool {
        let tensor_name = other.tensor_name.clone();
        Self {
            tensor_name,
            ..self.clone()
        } == *other
    }

    /// Its shape if nothing is resized.
    pub fn default_shape(&self) -> Vec<usize> {
        let sizes = self.dims.iter().map(|dim| dim.size().unwrap_or(1));
        sizes.map(|size| size as usize).collect()
    }

    /// Whether the file settles its size. Sizes that are computed are often stored as no shape.
    pub fn is_sized(&self) -> bool {
        !self.dims.is_empty() && !self.is_resizable()
    }

    pub fn is_resizable(&self) -> bool {
        (0..self.dims.len()).any(|axis| self.is_open(axis))
    }

    /// Whether a dimension other than the batch is open, and would have the size 1.
    pub fn lacks_a_size(&self) -> bool {
        let sizes = self.default_shape();
        (1..sizes.len()).any(|axis| self.is_open(axis) && sizes[axis] == 1)
    }

    pub fn values(&self) -> usize {
        let sizes = self.default_shape().into_iter();
        sizes.fold(1, usize::saturating_mul)
    }

    /// Whether it and `other` may hold the same number of values.
    pub fn is_as_large_as(&self, other: &Self) -> bool {
        self.values() == other.values() || !self.is_sized() || !other.is_sized()
    }

    /// The shape that the port takes for an array of `sizes`, whose batch axis of 1 may be left out.
    pub fn fit(&self, sizes: &[usize]) -> Option<Vec<usize>> {
        let with_batch = [&[1], sizes].concat();
        let without_batch = sizes.strip_prefix(&[1]).unwrap_or(sizes);
        let mut shapes = [sizes, &with_batch, without_batch].into_iter();
        shapes.find(|shape| self.takes(shape)).map(Vec::from)
    }

    /// Like [`Self::fit`], but an array in the layout of a transposed twin fits too.
    pub(super) fn fit_in_either_layout(
        &self,
        sizes: &[usize],
    ) -> Option<(Vec<usize>, Option<Transposition>)> {
        if let Some(shape) = self.fit(sizes) {
            return Some((shape, None));
        }
        let batch = self.dims.len().checked_sub(sizes.len())?;
        if !self.has_transposed_twin || batch > 1 {
            return None;
        }
        let given = [&[1][..batch], sizes].concat();
        let mut channels_last = given.clone();
        channels_last[1..].rotate_left(1);
        let mut channels_first = given.clone();
        channels_first[1..].rotate_right(1);
        let mut shapes = [channels_last, channels_first].into_iter();
        let shape = shapes.find(|shape| self.takes(shape))?;
        let transposition = Transposition::between(&given, &shape);
        Some((shape, transposition))
    }

    fn takes(&self, shape: &[usize]) -> bool {
        let fits = |(dim, &size): (&Dim, &usize)| match dim {
            Dim::Fixed(fixed) => *fixed == size as u64,
            _ => true,
        };
        !self.is_ranked || (shape.len() == self.dims.len() && self.dims.iter().zip(shape).all(fits))
    }

    /// Sets its open dimensions from a text such as `1x128`.
    pub fn resize(&mut self, text: &str) -> Result<()> {
        let sizes = shape::parse(text)?;
        if !self.takes(&sizes) {
            let name = &self.name;
            let shape = Shape(&sizes);
            ensure!(
                !self.is_sized(),
                "input {name:?} has the fixed shape {self}, so it cannot be {shape}; export the model with open dimensions"
            );
            bail!(
                "input {name:?} has the shape {self}, where only ? is open, so it cannot be {shape}; write every size, with x between them"
            );
        }
        self.is_ranked = true;
        self.dims = sizes.iter().map(|&size| Dim::Fixed(size as u64)).collect();
        Ok(())
    }

    /// Sizes the open dimensions that it shares with `leader`, another input that now has `shape`.
    /// They share those with the same name, or all if they are declared alike, as token ids and
    /// their mask are.
    pub fn follow(&mut self, leader: &Self, shape: &[usize]) {
        let is_alike = self.dims == leader.dims;
        for (axis, dim) in self.dims.iter_mut().enumerate() {
            let shared = match &*dim {
                Dim::Fixed(_) => None,
                Dim::Resizable(_) | Dim::Symbolic(_) if is_alike => Some(axis),
                Dim::Symbolic(name) if &**name != "?" => {
                    leader.dims.iter().position(|other| other == dim)
                }
                _ => None,
            };
            if let Some(&size) = shared.and_then(|axis| shape.get(axis)) {
                *dim = Dim::Fixed(size as u64);
            }
        }
    }

    /// Whether dimension `axis` may be resized.
    pub(super) fn is_open(&self, axis: usize) -> bool {
        !matches!(self.dims[axis], Dim::Fixed(_))
    }
}

/// Its shape, with `?` for an open dimension.
impl fmt::Display for PortSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.dims.iter().map(|dim| match dim {
            Dim::Fixed(size) => size.to_string(),
            _ => "?".to_owned(),
        });
        Shape(&Vec::from_iter(sizes)).fmt(formatter)
    }
}

/// For each of `ours`, the position of its counterpart in `theirs`. `None` if their numbers differ.
///
/// Converters rename and reorder ports, so the evidence is tried from the strongest to the weakest.
pub fn match_ports(ours: &[PortSpec], theirs: &[PortSpec]) -> Option<Vec<usize>> {
    let tests: [fn(&PortSpec, &PortSpec) -> bool; 5] = [
        |our, their| our.name == their.name,
        |our, their| our.name == their.tensor_name || our.tensor_name == their.name,
        |our, their| our.default_shape() == their.default_shape(),
        |our, their| our.values() == their.values(),
        |_, _| true,
    ];
    let mut matches = vec![None; ours.len()];
    let mut free = Vec::from_iter(0..theirs.len());
    for test in tests {
        for (our, found) in ours.iter().zip(&mut matches).filter(|(_, it)| it.is_none()) {
            *found = free
                .extract_if(.., |other| test(our, &theirs[*other]))
                .next();
        }
    }
    if !free.is_empty() {
        return None;
    }
    matches.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::wire::Element;

    fn port(name: &str, tensor_name: &str, dims: &[Dim]) -> PortSpec {
        PortSpec {
            name: name.into(),
            tensor_name: tensor_name.into(),
            aliases: Vec::new(),
            is_ranked: true,
            has_transposed_twin: false,
            raw_shape: None,
            encoding: Encoding::plain(Element::Float32),
            dims: dims.to_vec(),
        }
    }

    #[test]
    fn an_array_fits_with_or_without_its_batch_axis() {
        let ids = port("ids", "", &[Dim::Fixed(1), Dim::Resizable(1)]);
        assert_eq!(ids.fit(&[7]), Some(vec![1, 7]));
        assert_eq!(ids.fit(&[1, 7]), Some(vec![1, 7]));
        assert_eq!(ids.fit(&[2, 7]), None);
    }

    #[test]
    fn an_input_follows_the_dimensions_that_it_shares_with_another() {
        let followed = |leader: &[Dim], own: &[Dim]| {
            let mut own = port("mask", "", own);
            own.follow(&port("ids", "", leader), &[2, 16]);
            own.default_shape()
        };
        let [batch, length, unnamed] =
            ["batch", "length", "?"].map(|name| Dim::Symbolic(name.into()));
        let open = [Dim::Resizable(1), Dim::Resizable(1)];
        assert_eq!(followed(&open, &open), [2, 16]);
        assert_eq!(followed(&open, &open[..1]), [1]);
        assert_eq!(
            followed(
                &[batch, length.clone()],
                &[length.clone(), Dim::Fixed(3), length.clone()]
            ),
            [16, 3, 16]
        );
        assert_eq!(followed(&[unnamed.clone(), length], &[unnamed]), [1]);
    }

    #[test]
    fn ports_are_matched_by_name_then_by_tensor_then_by_size() {
        let [small, large] = [[Dim::Fixed(2)], [Dim::Fixed(9)]];
        let ours = [
            port("note", "call:1", &small),
            port("onset", "call:2", &small),
            port("contour", "a", &large),
        ];
        let theirs = [
            port("b", "b", &large),
            port("call:2", "call:2", &small),
            port("call:1", "call:1", &small),
        ];
        assert_eq!(match_ports(&ours, &theirs), Some(vec![2, 1, 0]));
        assert_eq!(match_ports(&ours[..2], &theirs), None);
    }
}
