//! Core ML text programs: the `model.mil` in a compiled `.mlmodelc` folder.

mod ops;
mod syntax;
mod tokens;

use std::collections::HashMap;

use super::{DataType, Dim, Graph, Model, Node, Problem, Quantization, Signature, Storage};
use super::{Tensor, arithmetic};
use syntax::{Argument, Block, Function, Statement, Type, Variable};

pub const FILE_IN_FOLDER: &str = "model.mil";

/// Shorter literals are settings (axes, strides, flags), as in Core ML's own tools.
const FEWEST_VALUES_IN_A_WEIGHT: u64 = 10;

pub fn is_program(text: &str) -> bool {
    let mut parser = tokens::Parser::new(text);
    parser.keyword("program").is_ok() && parser.take('(')
}

pub fn read(text: &str, model: &mut Model) -> Result<(), Problem> {
    let program = syntax::parse(text)?;
    let mut note = |key: &str, value: &str| model.metadata.push((key.into(), value.into()));
    note("program_version", program.version);
    if let Some(function) = program.functions.first() {
        note("opset", function.opset);
    }
    for [tool, version] in program.build_info.as_chunks().0 {
        note(tool, version);
    }
    let mut builder = Builder {
        text,
        ..Builder::default()
    };
    for (index, function) in program.functions.iter().enumerate() {
        let graph = builder.function(function, index)?;
        let signature = Signature::of_whole(function.name, index, &graph);
        model.signatures.push(signature);
        model.graphs.push(graph);
    }
    Ok(())
}

/// Makes a graph of each function in turn.
#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    /// The weights files of the whole program, each with the number that it was given.
    files: HashMap<&'a str, u64>,
    /// How many literals the program has had so far.
    literals: u64,
    graph: Graph,
    scope: HashMap<&'a str, usize>,
    /// The first word of each literal, by its tensor.
    settings: HashMap<usize, &'a str>,
}

/// The tensors that an op was given, under the names of its parameters.
type Operands<'a> = [(&'a str, usize)];

impl<'a> Builder<'a> {
    fn function(&mut self, function: &Function<'a>, index: usize) -> Result<Graph, Problem> {
        (self.scope, self.settings) = Default::default();
        self.graph.name = function.name.to_owned();
        self.graph.index = index;
        self.graph.inputs = self.declare(&function.parameters);
        self.block(&function.body)?;
        let last = function.body.statements.last();
        for result in &function.body.results {
            let output = self.look_up(result, last.map_or(0, |last| last.offset))?;
            self.graph.outputs.push(output);
        }
        Ok(std::mem::take(&mut self.graph))
    }

    /// The ops of a loop or branch are counted with those of their function.
    fn block(&mut self, block: &Block<'a>) -> Result<(), Problem> {
        for statement in &block.statements {
            for (parameters, inner) in &statement.blocks {
                self.declare(parameters);
                self.block(inner)?;
            }
            self.statement(statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<(), Problem> {
        let mut operands = Vec::new();
        for (name, value) in &statement.arguments {
            if *name != "name" {
                operands.push((*name, self.operand(value, statement.offset)?));
            }
        }
        let op = statement.op;
        if op != "const" && !op.starts_with("constexpr_") {
            let outputs = self.declare(&statement.results);
            let node = self.node(op, &operands, outputs);
            self.graph.nodes.push(node);
            return Ok(());
        }
        *self.graph.constant_ops.entry(op.to_owned()).or_default() += 1;
        match (statement.results.as_slice(), find(&operands, "val")) {
            ([result], Some(value)) if op == "const" => {
                self.graph.tensors[value].name = result.name.to_owned();
                self.scope.insert(result.name, value);
            }
            (results, _) => {
                for result in self.declare(results) {
                    self.graph.tensors[result].storage = Storage::NOT_STORED;
                    self.mark_compressed(op, &operands, result);
                }
            }
        }
        Ok(())
    }

    fn node(&self, op: &str, operands: &Operands, outputs: Vec<usize>) -> Node {
        let mut inputs = operands.to_vec();
        inputs.sort_by_key(|(name, _)| *name != "x");
        let mut node = Node::new(op.to_owned(), ops::family_of(op));
        node.inputs = inputs.into_iter().map(|(_, tensor)| tensor).collect();
        node.outputs = outputs;
        node.arithmetic = self.arithmetic_of(&node, operands);
        node
    }

    fn arithmetic_of(&self, node: &Node, operands: &Operands) -> Option<u64> {
        let shape = |name| Some(self.graph.tensors[find(operands, name)?].shape.as_slice());
        let setting = |name| self.settings.get(&find(operands, name)?).copied();
        let per_filter = || Dim::product(shape("weight")?.get(1..)?);
        let count = |depth| arithmetic::of_node(node, &self.graph.tensors, depth);
        match node.name() {
            "linear" | "conv" => count(per_filter()),
            "conv_transpose" => {
                arithmetic::multiply_adds(Dim::product(shape("x")?)?, per_filter()?)
            }
            "matmul" => {
                let is_transposed = setting("transpose_x") == Some("true");
                count(arithmetic::matmul_depth(shape("x")?, is_transposed))
            }
            "scaled_dot_product_attention" => {
                let keys = shape("key")?.iter().nth_back(1)?.size()?;
                let results = self.graph.tensors[*node.outputs.first()?].elements()?;
                let queries = Dim::product(shape("query")?)?;
                arithmetic::multiply_adds(queries.checked_add(results)?, keys)
            }
            _ => count(None),
        }
    }

    /// Notes on the stored operand of a `constexpr_` op how it stands for `dense`.
    fn mark_compressed(&mut self, op: &str, operands: &Operands, dense: usize) -> Option<()> {
        let (quantization, parameter) = ops::compression_of(op)?;
        let stored = find(operands, parameter)?;
        let tensors = &mut self.graph.tensors;
        tensors[stored].quantization = Some(quantization);
        // Before iOS 18, a table's indices are packed into bytes and their shape is given apart.
        let entries = tensors[find(operands, "lut")?].elements()?;
        let is_packed = find(operands, "shape").is_some() && entries >= 2;
        if quantization == Quantization::LookupTable && is_packed {
            tensors[stored].data_type = DataType::UInt(entries.ilog2() as u8);
            tensors[stored].shape = tensors[dense].shape.clone();
        }
        Some(())
    }

    fn operand(&mut self, value: &Argument<'a>, offset: usize) -> Result<usize, Problem> {
        let (kind, place) = match value {
            Argument::Name(name) => return self.look_up(name, offset),
            Argument::Blob(kind, path, offset) => {
                let next = self.files.len() as u64 + 1;
                let file = *self.files.entry(path).or_insert(next);
                (kind, Some((file, *offset)))
            }
            Argument::Inline(kind, first) => {
                self.settings.insert(self.graph.tensors.len(), first);
                self.literals += 1;
                let is_weight = Dim::product(&kind.shape) >= Some(FEWEST_VALUES_IN_A_WEIGHT)
                    && kind.element != "string";
                (kind, is_weight.then_some((0, self.literals)))
            }
        };
        let mut tensor = tensor("", kind);
        let stored = place.map(|place| Storage::constant(place, tensor.bytes()));
        tensor.storage = stored.unwrap_or(Storage::NOT_STORED);
        self.graph.tensors.push(tensor);
        Ok(self.graph.tensors.len() - 1)
    }

    fn declare(&mut self, variables: &[Variable<'a>]) -> Vec<usize> {
        let first = self.graph.tensors.len();
        for Variable { name, kind } in variables {
            self.scope.insert(name, self.graph.tensors.len());
            self.graph.tensors.push(tensor(name, kind));
        }
        (first..self.graph.tensors.len()).collect()
    }

    fn look_up(&self, name: &str, offset: usize) -> Result<usize, Problem> {
        let undefined = || Problem::in_text(self.text, offset, format!("{name:?} is not defined"));
        self.scope.get(name).copied().ok_or_else(undefined)
    }
}

fn find(operands: &Operands, wanted: &str) -> Option<usize> {
    let operand = operands.iter().find(|(name, _)| *name == wanted);
    operand.map(|(_, tensor)| *tensor)
}

fn tensor(name: &str, kind: &Type) -> Tensor {
    let data_type = DataType::from_short_name(kind.element);
    let mut tensor = Tensor::new(name.to_owned(), data_type, kind.shape.clone());
    if kind.is_state {
        tensor.storage = Storage::State;
    }
    tensor
}
