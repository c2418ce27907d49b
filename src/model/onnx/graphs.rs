//! Graphs and functions, whose nodes name their tensors.

use std::collections::{HashMap, HashSet};

use super::external::ExternalFiles;
use super::ops::{self, Attributes};
use super::proto::{Field, Message};
use super::{field, tensors};
use crate::model::flat::corrupt;
use crate::model::{Graph, Node, OpFamily, Problem, Storage, Tensor};

/// Branches and loops are read recursively.
const DEEPEST_NESTING: usize = 32;
/// Roughly the memory that a node, a tensor or a graph takes beside its text.
const ITEM_COST: usize = 128;

/// Reads all the graphs of one model.
pub struct GraphReader {
    pub graphs: Vec<Graph>,
    pub files: ExternalFiles,
    /// The positions of the model's functions in `graphs`, by domain and name.
    functions: HashMap<(String, String), usize>,
    families: HashMap<&'static str, OpFamily>,
    nesting: usize,
}

/// A graph that is being read.
#[derive(Default)]
struct Builder {
    graph: Graph,
    positions: HashMap<String, usize>,
    /// The tensors that a node reads or the graph returns, each with the offset of that use.
    uses: Vec<(usize, usize)>,
}

impl GraphReader {
    /// The main graph comes first in `graphs`, and the functions follow it.
    pub fn read(main: Message, functions: &[Message]) -> Result<Self, Problem> {
        main.span.spend(functions.len().saturating_mul(ITEM_COST))?;
        let mut reader = Self {
            graphs: vec![Graph::default(); 1 + functions.len()],
            files: ExternalFiles::default(),
            functions: HashMap::new(),
            families: ops::families(),
            nesting: 0,
        };
        for (function, position) in functions.iter().zip(1..) {
            let domain = function.text(field::function::DOMAIN)?;
            let name = function.text(field::function::NAME)?;
            reader.functions.insert((domain, name), position);
        }
        let main = reader.graph(main)?;
        main.check_uses()?;
        reader.graphs[0] = main.graph;
        for (function, position) in functions.iter().zip(1..) {
            reader.graphs[position] = reader.function(*function)?;
        }
        for (index, graph) in reader.graphs.iter_mut().enumerate() {
            graph.index = index;
        }
        Ok(reader)
    }

    fn graph(&mut self, message: Message) -> Result<Builder, Problem> {
        let mut builder = Builder::default();
        // The nodes come first in the file, but their work depends on the declared shapes.
        message.each(|part| {
            let files = &mut self.files;
            let tensor = match part.number {
                field::graph::INITIALIZER => tensors::stored(part.message()?, files)?,
                field::graph::SPARSE_INITIALIZER => tensors::sparse(part.message()?, files)?,
                field::graph::INPUT | field::graph::OUTPUT | field::graph::VALUE_INFO => {
                    tensors::declared(part.message()?)?
                }
                _ => return Ok(()),
            };
            let position = builder.add(tensor, message)?;
            if part.number == field::graph::INPUT {
                builder.graph.inputs.push(position);
            } else if part.number == field::graph::OUTPUT {
                builder.graph.outputs.push(position);
                builder.uses.push((position, part.message()?.span.start));
            }
            Ok(())
        })?;
        message.repeated(field::graph::NODE, |node| self.node(node, &mut builder))?;
        let graph = &mut builder.graph;
        graph.name = message.text(field::graph::NAME)?;
        // Older exporters list every weight as an input too.
        graph.inputs.retain(|at| !graph.tensors[*at].is_constant());
        Ok(builder)
    }

    fn function(&mut self, message: Message) -> Result<Graph, Problem> {
        let mut builder = Builder::default();
        message.each(|part| {
            match part.number {
                field::function::INPUT => {
                    let position = builder.named(part.text()?, message)?;
                    builder.graph.inputs.push(position);
                }
                field::function::OUTPUT => {
                    let position = builder.named(part.text()?, message)?;
                    builder.graph.outputs.push(position);
                }
                field::function::VALUE_INFO => {
                    builder.add(tensors::declared(part.message()?)?, message)?;
                }
                field::function::DEFAULT_ATTRIBUTE => {
                    self.attribute(part.message()?, &mut Attributes::default())?;
                }
                _ => {}
            }
            Ok(())
        })?;
        message.repeated(field::function::NODE, |node| self.node(node, &mut builder))?;
        builder.graph.name = message.text(field::function::NAME)?;
        Ok(builder.graph)
    }

    fn node(&mut self, field: Field, builder: &mut Builder) -> Result<(), Problem> {
        let message = field.message()?;
        message.span.spend(ITEM_COST)?;
        let op = message.text(field::node::OP)?;
        if op.is_empty() {
            return Err(message.span.corrupt("a node names no op"));
        }
        let function = (message.text(field::node::DOMAIN)?, op.clone());
        let family = self.families.get(op.as_str()).copied().unwrap_or_default();
        let mut node = Node::new(op, family);
        let mut attributes = Attributes::default();
        message.each(|part| {
            let list = match part.number {
                field::node::INPUT => &mut node.inputs,
                field::node::OUTPUT => &mut node.outputs,
                field::node::ATTRIBUTE => return self.attribute(part.message()?, &mut attributes),
                _ => return Ok(()),
            };
            // An omitted optional tensor has an empty name.
            let name = part.text()?;
            if !name.is_empty() {
                list.push(builder.named(name, message)?);
            }
            Ok(())
        })?;
        if let ("Constant", &[output]) = (&*node.op, node.outputs.as_slice()) {
            builder.define_constant(output, attributes.tensor);
            return Ok(());
        }
        node.calls.extend(self.functions.get(&function));
        node.calls.extend(&attributes.graphs);
        (builder.uses).extend(node.inputs.iter().map(|input| (*input, message.span.start)));
        node.axis = attributes
            .integers
            .get("axis")
            .and_then(|axis| axis.first().copied());
        node.arithmetic = ops::arithmetic(&node, &builder.graph.tensors, &attributes);
        ops::mark_quantized_weight(&node, &mut builder.graph.tensors, &attributes);
        builder.graph.nodes.push(node);
        Ok(())
    }

    /// Adds one attribute to `all`.
    fn attribute(&mut self, message: Message, all: &mut Attributes) -> Result<(), Problem> {
        use field::attribute::*;
        let mut integers = Vec::new();
        message.each(|part| {
            let files = &mut self.files;
            match part.number {
                INTEGER | INTEGERS => part.add_integers(&mut integers, Tensor::HIGHEST_RANK)?,
                TENSOR | TENSORS => all.tensor = Some(tensors::stored(part.message()?, files)?),
                SPARSE_TENSOR | SPARSE_TENSORS => {
                    all.tensor = Some(tensors::sparse(part.message()?, files)?);
                }
                GRAPH | GRAPHS => all.graphs.push(self.nested_graph(part.message()?)?),
                _ => {}
            }
            Ok(())
        })?;
        let name = message.text(NAME)?;
        if !integers.is_empty() {
            all.integers.insert(name, integers);
        }
        Ok(())
    }

    fn nested_graph(&mut self, message: Message) -> Result<usize, Problem> {
        if self.nesting == DEEPEST_NESTING {
            return Err(message.span.corrupt("its graphs are nested too deeply"));
        }
        message.span.spend(ITEM_COST)?;
        self.nesting += 1;
        let graph = self.graph(message)?.graph;
        self.nesting -= 1;
        self.graphs.push(graph);
        Ok(self.graphs.len() - 1)
    }
}

impl Builder {
    /// The position of the tensor with this name, which is added if it is new.
    fn named(&mut self, name: String, owner: Message) -> Result<usize, Problem> {
        if let Some(position) = self.positions.get(&name) {
            return Ok(*position);
        }
        owner.span.spend(ITEM_COST)?;
        let position = self.graph.tensors.len();
        self.positions.insert(name.clone(), position);
        self.graph.tensors.push(tensors::undeclared(name));
        Ok(position)
    }

    /// A tensor may be described several times. Its stored value counts, or else its first shape.
    fn add(&mut self, tensor: Tensor, owner: Message) -> Result<usize, Problem> {
        let position = self.named(tensor.name.clone(), owner)?;
        let known = &mut self.graph.tensors[position];
        if tensor.is_constant() || !known.is_ranked() {
            *known = tensor;
        }
        Ok(position)
    }

    /// `value` is absent where a `Constant` node holds plain numbers in place of a tensor.
    fn define_constant(&mut self, position: usize, value: Option<Tensor>) {
        let graph = &mut self.graph;
        *graph.constant_ops.entry("Constant".into()).or_default() += 1;
        let tensor = &mut graph.tensors[position];
        tensor.storage = Storage::NOT_STORED;
        if let Some(value) = value {
            let name = std::mem::take(&mut tensor.name);
            *tensor = Tensor { name, ..value };
        }
    }

    /// Only for the main graph: the others may use the tensors of the graph around them.
    fn check_uses(&self) -> Result<(), Problem> {
        let graph = &self.graph;
        let results = graph.nodes.iter().flat_map(|node| &node.outputs);
        let defined: HashSet<_> = results.chain(&graph.inputs).collect();
        for (position, offset) in &self.uses {
            let tensor = &graph.tensors[*position];
            if !tensor.is_constant() && !defined.contains(position) {
                let what = format!("nothing defines the tensor {:?}", tensor.name);
                return Err(corrupt(*offset, what));
            }
        }
        Ok(())
    }
}
