//! Writes the file of a cut: its nodes, the graphs that they call, and their tensors.

use std::collections::HashMap;

use super::copy::{Copier, Offset, Value};
use super::schema::{self, Field};
use super::{Cut, Weights, noise};
use crate::model::flat::{Span, Table};
use crate::model::tflite::field;
use crate::model::{Graph, Problem, Storage};

const SCHEMA_VERSION: u32 = 3;
const SIGNATURE: &str = "serving_default";
const OMITTED: i32 = -1;
/// Fields that no reader of ours needs, and that `field` therefore lacks.
const VARIANT_TENSORS: usize = 9;
const CUSTOM_QUANTIZATION_TAG: u8 = 1;

pub struct CutWriter<'a> {
    cut: &'a Cut<'a>,
    /// The old model.
    span: Span<'a>,
    root: Table<'a>,
    weights: Weights,
    copier: Copier,
    /// The old numbers of the graphs and op codes to write, in their new order.
    graphs: Numbering,
    op_codes: Numbering,
    buffers: Vec<Offset>,
}

/// Gives new numbers from 0, in the order in which the old ones are first asked for.
#[derive(Default)]
struct Numbering {
    old: Vec<usize>,
    new: HashMap<usize, u32>,
}

impl Numbering {
    fn of(&mut self, old: usize) -> u32 {
        *self.new.entry(old).or_insert_with(|| {
            self.old.push(old);
            self.old.len() as u32 - 1
        })
    }

    fn of_tensor(&mut self, stored: i32) -> i32 {
        usize::try_from(stored).map_or(OMITTED, |old| self.of(old) as i32)
    }
}

impl<'a> CutWriter<'a> {
    pub fn write(cut: &'a Cut, span: Span<'a>, weights: Weights) -> Result<Vec<u8>, Problem> {
        let mut writer = Self {
            cut,
            span,
            root: span.root()?,
            weights,
            copier: Copier::default(),
            graphs: Numbering::default(),
            op_codes: Numbering::default(),
            buffers: Vec::new(),
        };
        let root = writer.model()?;
        Ok(writer.copier.finish(root))
    }

    fn model(&mut self) -> Result<Offset, Problem> {
        use field::model::*;
        // Buffer 0 means "no data".
        self.buffers.push(self.copier.table([]));
        let own = &self.cut.model.graphs()[self.cut.graph];
        let siblings = &self.cut.model.graphs()[self.cut.graph - own.index..];
        let tables = self.root.tables(SUBGRAPHS)?;
        self.graphs.of(own.index);
        let mut graphs = Vec::new();
        // Writing a graph may add those that it calls.
        while let Some(&old) = self.graphs.old.get(graphs.len()) {
            let old = self.root.index(old as i64, tables.len(), "subgraph")?;
            graphs.push(self.graph(&siblings[old], tables[old], graphs.is_empty())?);
        }
        let old_codes = self.root.tables(OP_CODES)?;
        let mut op_codes = Vec::new();
        for &old in &self.op_codes.old {
            let values = self.copier.values(old_codes[old], schema::OP_CODE)?;
            op_codes.push(self.copier.table(values));
        }
        let signature = self.signature();
        let values = [
            (VERSION, Value::Word(SCHEMA_VERSION)),
            (OP_CODES, self.copier.list(&op_codes)),
            (SUBGRAPHS, self.copier.list(&graphs)),
            (DESCRIPTION, self.copier.text("written by bench cut")),
            (BUFFERS, self.copier.list(&self.buffers)),
            (SIGNATURES, self.copier.list(&[signature])),
        ];
        Ok(self.copier.table(values))
    }

    /// The main graph numbers its inputs first, and then its outputs.
    fn signature(&mut self) -> Offset {
        let mut number = 0;
        let mut lists = Vec::new();
        for tensors in [&self.cut.inputs, &self.cut.outputs] {
            let mut ports = Vec::new();
            for &tensor in tensors {
                let name = self.copier.text(&Cut::port_name(tensor));
                let values = [
                    (field::port::NAME, name),
                    (field::port::TENSOR, Value::Word(number)),
                ];
                ports.push(self.copier.table(values));
                number += 1;
            }
            lists.push(self.copier.list(&ports));
        }
        let values = [
            (field::signature::INPUTS, lists[0]),
            (field::signature::OUTPUTS, lists[1]),
            (field::signature::NAME, self.copier.text(SIGNATURE)),
        ];
        self.copier.table(values)
    }

    fn graph(&mut self, graph: &Graph, table: Table, is_main: bool) -> Result<Offset, Problem> {
        use field::subgraph::*;
        let all_nodes = Vec::from_iter(0..graph.nodes.len());
        let (chosen, inputs, outputs) = if is_main {
            (&self.cut.nodes, &self.cut.inputs, &self.cut.outputs)
        } else {
            (&all_nodes, &graph.inputs, &graph.outputs)
        };
        let mut numbering = Numbering::default();
        let inputs = Vec::from_iter(inputs.iter().map(|tensor| numbering.of(*tensor)));
        let outputs = Vec::from_iter(outputs.iter().map(|tensor| numbering.of(*tensor)));
        let old_nodes = table.tables(NODES)?;
        let mut nodes = Vec::new();
        for &node in chosen {
            nodes.push(self.node(&graph.nodes[node].op, old_nodes[node], &mut numbering)?);
        }
        let old_tensors = table.tables(TENSORS)?;
        let mut tensors = Vec::new();
        // Writing a tensor may add those that hold its scales.
        while let Some(&old) = numbering.old.get(tensors.len()) {
            let old = table.index(old as i64, old_tensors.len(), "tensor")?;
            tensors.push(self.tensor(graph, old, old_tensors[old], &mut numbering)?);
        }
        let name = match self.weights {
            Weights::Original if !is_main => &graph.name,
            _ => "main",
        };
        let values = [
            (TENSORS, self.copier.list(&tensors)),
            (INPUTS, self.copier.numbers(inputs)),
            (OUTPUTS, self.copier.numbers(outputs)),
            (NODES, self.copier.list(&nodes)),
            (NAME, self.copier.text(name)),
        ];
        Ok(self.copier.table(values))
    }

    fn node(&mut self, op: &str, table: Table, tensors: &mut Numbering) -> Result<Offset, Problem> {
        use field::node::*;
        let mut values = self.copier.values(table, schema::NODE)?;
        let op_code = self.op_codes.of(table.number::<u32>(OP_CODE)? as usize);
        values.insert(OP_CODE, Value::Word(op_code));
        for list in [INPUTS, OUTPUTS, INTERMEDIATES] {
            let numbers = table
                .numbers::<i32>(list)?
                .map(|old| tensors.of_tensor(old));
            values.insert(list, self.copier.numbers(numbers));
        }
        for field in [OPTIONS, MORE_OPTIONS] {
            if let Some(options) = table.table(field)? {
                values.insert(field, Value::To(self.options(op, options)?));
            }
        }
        let offset: u64 = table.number(LARGE_OPTIONS_OFFSET)?;
        if offset > 1 {
            let large = self.span.part(offset, table.number(LARGE_OPTIONS_SIZE)?)?;
            values.insert(CUSTOM_OPTIONS, self.copier.data(large.bytes()));
        }
        values.retain(|field, _| {
            *field < DEBUG_METADATA && ![LARGE_OPTIONS_OFFSET, LARGE_OPTIONS_SIZE].contains(field)
        });
        Ok(self.copier.table(values))
    }

    fn options(&mut self, op: &str, table: Table) -> Result<Offset, Problem> {
        let fields = schema::options_of(op);
        let fields = fields.ok_or_else(|| table.corrupt("a called graph has an unknown op"))?;
        let mut values = self.copier.values(table, fields)?;
        for (field, kind) in fields {
            if let Field::Graph = kind {
                let graph = self.graphs.of(table.number::<u32>(*field)? as usize);
                values.insert(*field, Value::Word(graph));
            }
        }
        Ok(self.copier.table(values))
    }

    fn tensor(
        &mut self,
        graph: &Graph,
        number: usize,
        table: Table,
        tensors: &mut Numbering,
    ) -> Result<Offset, Problem> {
        use field::tensor::*;
        let tensor = &graph.tensors[number];
        let mut values = self.copier.values(table, schema::TENSOR)?;
        values.retain(|field, _| *field < VARIANT_TENSORS && *field != BUFFER);
        let name = match self.weights {
            Weights::Original => tensor.name.clone(),
            Weights::Noise => Cut::port_name(number),
        };
        values.insert(NAME, self.copier.text(&name));
        if let Some(parameters) = table.table(QUANTIZATION)? {
            values.insert(
                QUANTIZATION,
                Value::To(self.quantization(parameters, tensors)?),
            );
        }
        if let Some(sparsity) = table.table(SPARSITY)? {
            values.insert(SPARSITY, Value::To(self.sparsity(sparsity)?));
        }
        if let Storage::Constant(weight) = tensor.storage {
            let (store, start) = weight.place;
            let start = start.checked_sub(self.span.start as u64);
            let Some(start) = start.filter(|_| store == 0) else {
                return Err(table.corrupt("a tensor's values are outside the model"));
            };
            let bytes = self.span.part(start, weight.bytes.unwrap_or(0))?.bytes();
            let noise = match self.weights {
                Weights::Original => None,
                Weights::Noise => noise::in_place_of(tensor, bytes, self.buffers.len() as u64),
            };
            let data = self.copier.data(noise.as_deref().unwrap_or(bytes));
            values.insert(BUFFER, Value::Word(self.buffers.len() as u32));
            self.buffers
                .push(self.copier.table([(field::buffer::DATA, data)]));
        }
        Ok(self.copier.table(values))
    }

    fn quantization(&mut self, table: Table, tensors: &mut Numbering) -> Result<Offset, Problem> {
        use field::quantization::*;
        let mut values = self.copier.values(table, schema::QUANTIZATION)?;
        if let Some(old) = table.table(DETAILS)? {
            let mut details;
            if table.number::<u8>(DETAILS_TAG)? == CUSTOM_QUANTIZATION_TAG {
                details = self.copier.values(old, schema::CUSTOM_QUANTIZATION)?;
            } else {
                details = self.copier.values(old, schema::QUANTIZATION_BY_TENSORS)?;
                for field in [0, 1] {
                    let tensor = tensors.of_tensor(old.number(field)?);
                    details.insert(field, Value::Word(tensor.cast_unsigned()));
                }
            }
            values.insert(DETAILS, Value::To(self.copier.table(details)));
        }
        Ok(self.copier.table(values))
    }

    fn sparsity(&mut self, table: Table) -> Result<Offset, Problem> {
        use field::sparse_level::{INDICES_TAG, SEGMENTS_TAG};
        let mut levels = Vec::new();
        for level in table.tables(field::sparsity::LEVELS)? {
            let mut values = self.copier.values(level, &[])?;
            for tag in [SEGMENTS_TAG, INDICES_TAG] {
                if let Some(old) = level.table(tag + 1)? {
                    let fields = schema::sparse_positions(level.number(tag)?);
                    let positions = self.copier.values(old, fields)?;
                    values.insert(tag + 1, Value::To(self.copier.table(positions)));
                }
            }
            levels.push(self.copier.table(values));
        }
        let mut values = self.copier.values(table, schema::SPARSITY)?;
        values.insert(field::sparsity::LEVELS, self.copier.list(&levels));
        Ok(self.copier.table(values))
    }
}
