//! Writes a model's new root, and the lists that hang from it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::layout;
use super::prefix::{Fields, Place, Prefix, Value};
use crate::model::flat::{Span, Table};
use crate::model::tflite::{self, field};
use crate::rewrite::error::Refusal;
use crate::rewrite::graph::Graph;

/// What is to be different in one `.tflite` model.
#[derive(Default)]
pub struct Edits<'a> {
    /// By their place in the model.
    pub graphs: BTreeMap<usize, Graph<'a>>,
    /// Entries to set. The value of the first one is the last thing in the prefix.
    pub metadata: Vec<(&'static str, String)>,
    /// To take the place of all that the model has.
    pub signature: Option<Signature>,
}

pub struct Signature {
    pub name: String,
    pub graph: usize,
    /// Names and tensors.
    pub inputs: Vec<(String, usize)>,
    /// A name for each output of the graph.
    pub outputs: Vec<String>,
}

/// The bytes that, in front of `model`, make it the edited model.
pub fn prefix(model: Span, edits: &Edits) -> Result<Vec<u8>, Refusal> {
    let root = model.root()?;
    let mut writer = Writer::new(model, root, 0)?;
    let place = writer.root(root, edits)?;
    let has_offsets = writer.has_offsets;
    let bytes = writer.prefix.finish(place);
    if !has_offsets {
        let fits = bytes.len() + model.len() < flatbuffers::FLATBUFFERS_MAX_BUFFER_SIZE;
        return fits.then_some(bytes).ok_or(Refusal::TooLarge);
    }
    // Offsets have a fixed width, so the second prefix is as long as the first.
    let mut writer = Writer::new(model, root, bytes.len() as u64)?;
    drop(bytes);
    let place = writer.root(root, edits)?;
    Ok(writer.prefix.finish(place))
}

pub(super) struct Writer {
    pub prefix: Prefix,
    /// How far the old model moves.
    shift: u64,
    /// Whether it keeps data after its FlatBuffer, at offsets from its start.
    has_offsets: bool,
    buffers: Vec<Place>,
    new_buffers: HashMap<Rc<[u8]>, u32>,
    op_codes: Vec<Place>,
    op_code_of: HashMap<(i32, i32), u32>,
    /// The numbers of the output tensors of the last edited graph.
    pub outputs: Vec<i32>,
}

impl Writer {
    fn new(model: Span, root: Table, shift: u64) -> Result<Self, Refusal> {
        let mut writer = Self {
            prefix: Prefix::new(model.start),
            shift,
            has_offsets: false,
            buffers: Vec::new(),
            new_buffers: HashMap::new(),
            op_codes: Vec::new(),
            op_code_of: HashMap::new(),
            outputs: Vec::new(),
        };
        for code in root.each(field::model::OP_CODES, Ok)? {
            let key = (
                tflite::code_in(code)?,
                code.number::<i32>(field::op_code::VERSION)?.max(1),
            );
            writer.op_code_of.insert(key, writer.op_codes.len() as u32);
            writer.op_codes.push(writer.prefix.keep(code));
        }
        Ok(writer)
    }

    fn root(&mut self, root: Table, edits: &Edits) -> Result<Place, Refusal> {
        let mut fields = self.prefix.fields(root, layout::MODEL, "model")?;
        let data = |(_, value): &(_, String)| self.prefix.data(value.as_bytes());
        let notes: Vec<_> = edits.metadata.iter().map(data).collect();
        for buffer in root.each(field::model::BUFFERS, Ok)? {
            let place = self.buffer(buffer)?;
            self.buffers.push(place);
        }
        if self.buffers.is_empty() {
            // Buffer 0 means "no data".
            self.buffers.push(self.prefix.table([]));
        }
        let mut graphs = Vec::new();
        for (index, table) in root
            .each(field::model::SUBGRAPHS, Ok)?
            .into_iter()
            .enumerate()
        {
            graphs.push(self.subgraph(table, edits.graphs.get(&index))?);
        }
        let mut metadata = Vec::new();
        for entry in root.each(field::model::METADATA, Ok)? {
            let name = entry.text(field::metadata::NAME)?;
            if edits.metadata.iter().all(|(new, _)| *new != name) {
                metadata.push(self.prefix.keep(entry));
            }
        }
        for ((name, _), data) in edits.metadata.iter().zip(notes) {
            let (name, buffer) = (self.prefix.text(name), Value::Word(self.add_buffer(data)));
            metadata.push(self.prefix.table([
                (field::metadata::NAME, name),
                (field::metadata::BUFFER, buffer),
            ]));
        }
        if let Some(signature) = &edits.signature {
            let signature = self.signature(signature);
            fields.insert(field::model::SIGNATURES, self.prefix.list(&[signature]));
        }
        fields.extend([
            (field::model::OP_CODES, self.prefix.list(&self.op_codes)),
            (field::model::SUBGRAPHS, self.prefix.list(&graphs)),
            (field::model::BUFFERS, self.prefix.list(&self.buffers)),
            (field::model::METADATA, self.prefix.list(&metadata)),
        ]);
        Ok(self.prefix.table(fields))
    }

    fn buffer(&mut self, buffer: Table) -> Result<Place, Refusal> {
        let Some(offset) = self.moved(buffer, field::buffer::OFFSET)? else {
            return Ok(self.prefix.keep(buffer));
        };
        let mut fields = self.prefix.fields(buffer, layout::BUFFER, "buffer")?;
        fields.insert(field::buffer::OFFSET, offset);
        Ok(self.prefix.table(fields))
    }

    /// The new value of a field that holds an offset into the file, if it is in use.
    pub fn moved(&mut self, table: Table, field: usize) -> Result<Option<Value>, Refusal> {
        let offset: u64 = table.number(field)?;
        self.has_offsets |= offset > 1;
        Ok((offset > 1).then(|| Value::Long(offset.saturating_add(self.shift))))
    }

    fn add_buffer(&mut self, data: Value) -> u32 {
        self.buffers
            .push(self.prefix.table([(field::buffer::DATA, data)]));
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
        let code = tflite::code_of_op(op);
        *self.op_code_of.entry((code, version)).or_insert_with(|| {
            self.op_codes.push(self.prefix.table([
                (
                    field::op_code::SMALL_CODE,
                    Value::Byte(code.min(i8::MAX.into()) as u8),
                ),
                (field::op_code::VERSION, Value::Word(version as u32)),
                (field::op_code::CODE, Value::Word(code as u32)),
            ]));
            self.op_codes.len() as u32 - 1
        })
    }

    fn signature(&mut self, signature: &Signature) -> Place {
        let outputs = signature.outputs.iter().zip(&self.outputs);
        let outputs: Vec<_> = outputs
            .map(|(name, tensor)| (name.clone(), *tensor as usize))
            .collect();
        let mut ports = |ports: &[(String, usize)]| {
            let port = |(name, tensor): &(String, usize)| {
                let (name, tensor) = (self.prefix.text(name), Value::Word(*tensor as u32));
                self.prefix
                    .table([(field::port::NAME, name), (field::port::TENSOR, tensor)])
            };
            let ports: Vec<_> = ports.iter().map(port).collect();
            self.prefix.list(&ports)
        };
        let fields = Fields::from([
            (field::signature::INPUTS, ports(&signature.inputs)),
            (field::signature::OUTPUTS, ports(&outputs)),
            (field::signature::NAME, self.prefix.text(&signature.name)),
            (
                field::signature::SUBGRAPH,
                Value::Word(signature.graph as u32),
            ),
        ]);
        self.prefix.table(fields)
    }
}
