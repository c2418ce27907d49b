//! A model's inputs and outputs: the shapes that they take, and their counterparts in another model.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::encoding::Encoding;
use crate::model::{self, DataType, Dim, Graph, Quantization};
use crate::runner::wire::Element;

/// The runtimes count a tensor's values in 32 bits.
const MAX_VALUES: usize = i32::MAX as usize;

/// Sizes as a user writes them: `1x224x224x3`.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape(pub Vec<usize>);

impl std::str::FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sizes = text.split(['x', 'X', '×']).map(|size| size.trim().parse());
        let sizes: Vec<usize> = sizes.collect::<Result<_, _>>().unwrap_or_default();
        let values = (sizes.iter()).try_fold(1_usize, |product, &size| product.checked_mul(size));
        match values {
            Some(1..=MAX_VALUES) if !sizes.is_empty() => Ok(Self(sizes)),
            Some(..=MAX_VALUES) => Err(format!(
                "{text:?} is not a shape; write sizes from 1 up, such as 1x128"
            )),
            _ => Err(format!("{text:?} has more than {MAX_VALUES} values")),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&joined(self.0.iter().map(usize::to_string)))
    }
}

fn joined(sizes: impl Iterator<Item = String>) -> String {
    let sizes = sizes.reduce(|left, right| format!("{left}x{right}"));
    sizes.unwrap_or_else(|| "()".to_owned())
}

/// One input or output of a signature.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    tensor_name: String,
    /// The names of its counterparts in the models that it is compared with.
    pub aliases: Vec<String>,
    pub encoding: Encoding,
    dims: Vec<Dim>,
    is_ranked: bool,
}

impl Port {
    pub fn list(graph: &Graph, ports: &[model::Port]) -> Vec<Self> {
        let describe = |port: &model::Port| {
            let tensor = &graph.tensors[port.tensor];
            let element = element_of(tensor.data_type);
            let quantization = match tensor.quantization {
                Some(Quantization::PerTensor { scale, zero_point })
                    if scale > 0.0 && !Encoding::plain(element).is_float() =>
                {
                    Some((scale, zero_point))
                }
                _ => None,
            };
            Self {
                name: port.name.clone(),
                tensor_name: tensor.name.clone(),
                aliases: Vec::new(),
                is_ranked: tensor.is_ranked(),
                encoding: Encoding {
                    element,
                    quantization,
                },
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

    /// Its shape if nothing is resized.
    pub fn default_shape(&self) -> Vec<usize> {
        let sizes = self.dims.iter().map(|dim| dim.size().unwrap_or(1));
        sizes.map(|size| size as usize).collect()
    }

    /// Whether the file settles its size. Sizes that are computed are often stored as no shape.
    pub fn is_sized(&self) -> bool {
        !self.dims.is_empty() && self.dims.iter().all(|dim| matches!(dim, Dim::Fixed(_)))
    }

    pub fn values(&self) -> usize {
        self.default_shape()
            .into_iter()
            .fold(1, usize::saturating_mul)
    }

    /// Whether it and `other` may hold the same number of values.
    pub fn is_as_large_as(&self, other: &Self) -> bool {
        self.values() == other.values() || !self.is_sized() || !other.is_sized()
    }

    /// The shape that the port takes for an array of `sizes`, whose batch axis of 1 may be left out.
    pub fn fit(&self, sizes: &[usize]) -> Option<Vec<usize>> {
        let fits = |shape: &Vec<usize>| {
            let takes = |(dim, &size): (&Dim, &usize)| !matches!(dim, Dim::Fixed(fixed) if *fixed != size as u64);
            !self.is_ranked
                || (shape.len() == self.dims.len() && self.dims.iter().zip(shape).all(takes))
        };
        let without_batch = sizes.strip_prefix(&[1]).unwrap_or(sizes);
        [
            sizes.to_vec(),
            [&[1], sizes].concat(),
            without_batch.to_vec(),
        ]
        .into_iter()
        .find(fits)
    }

    /// Sets its open dimensions.
    pub fn resize(&mut self, shape: &Shape) -> Result<()> {
        if self.fit(&shape.0).as_ref() != Some(&shape.0) {
            let name = &self.name;
            ensure!(
                !self.is_sized(),
                "input {name:?} has the fixed shape {self}, so it cannot be {shape}; export the model with open dimensions"
            );
            bail!(
                "input {name:?} has the shape {self}, where only ? is open, so it cannot be {shape}; write every size, with x between them"
            );
        }
        self.is_ranked = true;
        self.dims = shape
            .0
            .iter()
            .map(|&size| Dim::Fixed(size as u64))
            .collect();
        Ok(())
    }

    /// Gives its open dimensions the sizes that `leader`, another input, has at `shape`. It shares
    /// those that have the same name, or all of them if the two are declared alike, as token ids
    /// and their mask are.
    pub fn follow(&mut self, leader: &Self, shape: &[usize]) {
        let is_alike = self.dims == leader.dims;
        for (axis, dim) in self.dims.iter_mut().enumerate() {
            let shared = match &*dim {
                Dim::Fixed(_) => None,
                _ if is_alike => Some(axis),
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
impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&joined(self.dims.iter().map(|dim| match dim {
            Dim::Fixed(size) => size.to_string(),
            _ => "?".to_owned(),
        })))
    }
}

fn element_of(data_type: DataType) -> Element {
    match data_type {
        DataType::Float(64) => Element::Float64,
        DataType::Float(32) => Element::Float32,
        DataType::Float(16) => Element::Float16,
        DataType::BFLOAT16 => Element::Bfloat16,
        DataType::Int(64) => Element::Int64,
        DataType::Int(32) => Element::Int32,
        DataType::Int(16) => Element::Int16,
        DataType::Int(8) => Element::Int8,
        DataType::UInt(64) => Element::Uint64,
        DataType::UInt(32) => Element::Uint32,
        DataType::UInt(16) => Element::Uint16,
        DataType::UInt(8) => Element::Uint8,
        DataType::Bool => Element::Bool,
        DataType::STRING => Element::String,
        _ => Element::Opaque,
    }
}

/// For each of `ours`, the position of its counterpart in `theirs`. `None` if their numbers differ.
///
/// Converters rename and reorder ports, so the evidence is tried from the strongest to the weakest.
pub fn match_ports(ours: &[Port], theirs: &[Port]) -> Option<Vec<usize>> {
    let tests: [fn(&Port, &Port) -> bool; 5] = [
        |our, their| our.name == their.name,
        |our, their| our.name == their.tensor_name || our.tensor_name == their.name,
        |our, their| our.default_shape() == their.default_shape(),
        |our, their| our.values() == their.values(),
        |_, _| true,
    ];
    let mut matches = vec![None; ours.len()];
    for test in tests {
        for (position, our) in ours.iter().enumerate() {
            let is_match =
                |&other: &usize| !matches.contains(&Some(other)) && test(our, &theirs[other]);
            matches[position] = matches[position].or_else(|| (0..theirs.len()).find(is_match));
        }
    }
    (matches.into_iter().collect::<Option<_>>()).filter(|_| ours.len() == theirs.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(name: &str, tensor_name: &str, dims: &[Dim]) -> Port {
        Port {
            name: name.into(),
            tensor_name: tensor_name.into(),
            aliases: Vec::new(),
            is_ranked: true,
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
