//! Writes a model's new root, and the lists that hang from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::numbering::Numbering;
use super::prefix::{Place, Prefix, Value};
use crate::model::flat::{Span, Table};
use crate::model::tflite::{code_and_version, code_of_op, field, layout};
use crate::model::{Signature, SignaturePort};
use crate::rewrite::error::RewriteProblem;
use crate::rewrite::graph::EditableGraph;

/// What is to be different in one `.tflite` model.
#[derive(Default)]
pub struct Edits<'a> {
    /// By their place in the model.
    pub graphs: BTreeMap<usize, EditableGraph<'a>>,
    /// Entries to set. The value of the first one is the last thing in the prefix.
    pub metadata: Vec<(&'static str, String)>,
    pub extract: Option<Extract>,
}

/// Leaves nothing to run but the one graph in [`Edits::graphs`].
pub struct Extract {
    /// It replaces all of the model's signatures.
    pub signature: Signature,
    /// The graphs that this one calls. All others lose their nodes, since a delegate takes every graph.
    pub called: BTreeSet<usize>,
    /// The prefix is padded to this many bytes.
    pub length: usize,
}

/// The bytes that, in front of `model`, make it the edited model.
pub fn prefix(model: Span, edits: &Edits) -> Result<Vec<u8>, RewriteProblem> {
    let (bytes, has_offsets) = ModelWriter::write(model, edits, 0)?;
    if !has_offsets {
        let fits = bytes.len() + model.len() < flatbuffers::FLATBUFFERS_MAX_BUFFER_SIZE;
        return fits.then_some(bytes).ok_or(RewriteProblem::TooLarge);
    }
    // Offsets have a fixed width, so the second prefix is as long as the first.
    let shift = bytes.len() as u64;
    drop(bytes);
    Ok(ModelWriter::write(model, edits, shift)?.0)
}

#[derive(Default)]
pub(super) struct ModelWriter {
    pub prefix: Prefix,
    /// How far the old model moves.
    shift: u64,
    /// Whether it keeps data after its FlatBuffer, at offsets from its start.
    has_offsets: bool,
    buffers: Vec<Place>,
    new_buffers: HashMap<Rc<[u8]>, u32>,
    op_codes: Vec<Place>,
    op_code_of: HashMap<(i32, i32), u32>,
    /// Of the edited graph that was written last.
    pub numbering: Numbering,
    pub old_graph_count: usize,
    /// The bodies of new composites, which follow the old graphs.
    pub new_graphs: Vec<Place>,
}

impl ModelWriter {
    /// Gives the prefix, and whether it holds offsets that depend on `shift`.
    fn write(model: Span, edits: &Edits, shift: u64) -> Result<(Vec<u8>, bool), RewriteProblem> {
        let mut writer = Self {
            prefix: Prefix::new(model.start),
            shift,
            ..Self::default()
        };
        let root = writer.root(model.root()?, edits)?;
        Ok((
            writer.prefix.finish(
                root,
                edits.extract.as_ref().map_or(0, |extract| extract.length),
            ),
            writer.has_offsets,
        ))
    }

    fn root(&mut self, root: Table, edits: &Edits) -> Result<Place, RewriteProblem> {
        use field::model::*;
        let mut fields = self.prefix.fields(root, layout::MODEL)?;
        for (entry, index) in root.tables(OP_CODES)?.into_iter().zip(0..) {
            self.op_code_of.insert(code_and_version(entry)?, index);
            self.op_codes.push(self.prefix.keep(entry));
        }
        let data = |(_, value): &(_, String)| self.prefix.data(value.as_bytes());
        let notes: Vec<_> = edits.metadata.iter().map(data).collect();
        for buffer in root.tables(BUFFERS)? {
            let place = self.buffer(buffer)?;
            self.buffers.push(place);
        }
        if self.buffers.is_empty() {
            // Buffer 0 means "no data".
            self.buffers.push(self.prefix.table([]));
        }
        let mut graphs = Vec::new();
        let mut tables = root.tables(SUBGRAPHS)?;
        // Nothing calls these any more, and LiteRT's NPU compiler crashes on a graph without nodes.
        let is_emptied = |at: usize| {
            edits
                .graphs
                .get(&at)
                .is_some_and(|graph| graph.nodes.is_empty() && graph.outputs.is_empty())
        };
        while tables.len() > 1 && is_emptied(tables.len() - 1) {
            tables.pop();
        }
        let mut tables = Vec::from_iter(tables.into_iter().enumerate());
        let mut signature = edits.extract.as_ref().map(|it| it.signature.clone());
        // For the same reason an extract keeps only the graphs that hold a callee's place.
        if let (Some(extract), Some(signature)) = (&edits.extract, &mut signature) {
            let own = signature.graph;
            match extract.called.last() {
                Some(last) => tables.truncate(own.max(*last) + 1),
                None => {
                    tables.retain(|(index, _)| *index == own);
                    signature.graph = 0;
                }
            }
        }
        self.old_graph_count = tables.len();
        for (index, table) in tables {
            graphs.push(match edits.graphs.get(&index) {
                Some(graph) => self.edited_subgraph(table, graph, edits.extract.is_some())?,
                None if edits
                    .extract
                    .as_ref()
                    .is_some_and(|extract| !extract.called.contains(&index)) =>
                {
                    self.empty_subgraph()
                }
                None => self.old_subgraph(table)?,
            });
        }
        graphs.append(&mut self.new_graphs);
        let mut metadata = Vec::new();
        for entry in root.tables(METADATA)? {
            let name = entry.text(field::metadata::NAME)?;
            // It names nodes by their numbers. Without it, nodes with side effects keep their order.
            let is_stale = name == "model_control_dependencies" && !edits.graphs.is_empty();
            if !is_stale && edits.metadata.iter().all(|(new, _)| *new != name) {
                metadata.push(self.prefix.keep(entry));
            }
        }
        for ((name, _), data) in edits.metadata.iter().zip(notes) {
            use field::metadata::*;
            let name = self.prefix.text(name);
            let buffer = Value::Word(self.add_buffer(data));
            metadata.push(self.prefix.table([(NAME, name), (BUFFER, buffer)]));
        }
        if let Some(signature) = &signature {
            let signature = self.signature(signature);
            fields.insert(SIGNATURES, self.prefix.list(&[signature]));
        }
        fields.insert(OP_CODES, self.prefix.list(&self.op_codes));
        fields.insert(SUBGRAPHS, self.prefix.list(&graphs));
        fields.insert(BUFFERS, self.prefix.list(&self.buffers));
        fields.insert(METADATA, self.prefix.list(&metadata));
        Ok(self.prefix.table(fields))
    }

    fn buffer(&mut self, buffer: Table) -> Result<Place, RewriteProblem> {
        let Some(offset) = self.moved(buffer, field::buffer::OFFSET)? else {
            return Ok(self.prefix.keep(buffer));
        };
        let mut fields = self.prefix.fields(buffer, layout::BUFFER)?;
        fields.insert(field::buffer::OFFSET, offset);
        Ok(self.prefix.table(fields))
    }

    /// The new value of a field that holds an offset into the file, if it is in use.
    pub fn moved(&mut self, table: Table, field: usize) -> Result<Option<Value>, RewriteProblem> {
        let offset: u64 = table.number(field)?;
        self.has_offsets |= offset > 1;
        Ok((offset > 1).then(|| Value::Long(offset.saturating_add(self.shift))))
    }

    fn add_buffer(&mut self, data: Value) -> u32 {
        let buffer = self.prefix.table([(field::buffer::DATA, data)]);
        self.buffers.push(buffer);
        self.buffers.len() as u32 - 1
    }

    /// The buffer that holds these bytes. Equal constants share one.
    pub fn buffer_for(&mut self, bytes: &Rc<[u8]>) -> u32 {
        if let Some(buffer) = self.new_buffers.get(bytes) {
            return *buffer;
        }
        let data = self.prefix.data(bytes);
        let buffer = self.add_buffer(data);
        self.new_buffers.insert(bytes.clone(), buffer);
        buffer
    }

    pub fn op_code_for(&mut self, op: &str, version: i32) -> u32 {
        use field::op_code::*;
        let code = code_of_op(op);
        *self.op_code_of.entry((code, version)).or_insert_with(|| {
            self.op_codes.push(self.prefix.table([
                (SMALL_CODE, Value::Byte(code.min(i8::MAX.into()) as u8)),
                (VERSION, Value::Word(version as u32)),
                (CODE, Value::Word(code as u32)),
            ]));
            self.op_codes.len() as u32 - 1
        })
    }

    fn signature(&mut self, signature: &Signature) -> Place {
        use field::signature::*;
        let fields = [
            (INPUTS, self.ports(&signature.inputs)),
            (OUTPUTS, self.ports(&signature.outputs)),
            (NAME, self.prefix.text(&signature.name)),
            (SUBGRAPH, Value::Word(signature.graph as u32)),
        ];
        self.prefix.table(fields)
    }

    fn ports(&mut self, ports: &[SignaturePort]) -> Value {
        use field::port::*;
        let table = |port: &SignaturePort| {
            let name = self.prefix.text(&port.name);
            let tensor = Value::Word(self.numbering.of(port.tensor) as u32);
            self.prefix.table([(NAME, name), (TENSOR, tensor)])
        };
        let tables: Vec<_> = ports.iter().map(table).collect();
        self.prefix.list(&tables)
    }
}
