//! Writes an edited graph: new tables for what changed, and pointers to the old ones for the rest.

use super::model::ModelWriter;
use super::numbering::Numbering;
use super::prefix::{Fields, Place, Value};
use crate::model::flat::Table;
use crate::model::tflite::{self, field, layout};
use crate::rewrite::error::RewriteProblem;
use crate::rewrite::graph::{Composite, Data, EditableGraph, Id, Node, Scales};
use crate::rewrite::ops::{self, OptionField};

impl ModelWriter {
    pub fn edited_subgraph(
        &mut self,
        table: Table,
        graph: &EditableGraph,
        is_extract: bool,
    ) -> Result<Place, RewriteProblem> {
        use field::subgraph::*;
        let old_nodes = table.tables(NODES)?;
        let old_tensors = table.tables(TENSORS)?;
        let mut tensors = Vec::new();
        let mut nodes = Vec::new();
        // An extract keeps the tensors of the nodes that it lacks, which costs less than blanking them.
        let replaced = if is_extract { &[] } else { &old_nodes[..] };
        let (numbering, slots) = Numbering::new(graph, replaced)?;
        self.numbering = numbering;
        for (slot, id) in slots.into_iter().enumerate() {
            tensors.push(match id {
                Some(id) => self.tensor(graph, id, &old_tensors)?,
                None => self.unused_tensor(slot),
            });
        }
        for node in &graph.nodes {
            nodes.push(self.node(graph, node)?);
        }
        let outputs = self.numbering.of_all(&graph.outputs);
        let mut fields = self.prefix.fields(table, layout::SUBGRAPH)?;
        fields.insert(TENSORS, self.prefix.list(&tensors));
        fields.insert(
            INPUTS,
            self.prefix.integers(self.numbering.of_all(&graph.inputs)),
        );
        fields.insert(OUTPUTS, self.prefix.integers(outputs));
        fields.insert(NODES, self.prefix.list(&nodes));
        Ok(self.prefix.table(fields))
    }

    pub fn empty_subgraph(&mut self) -> Place {
        use field::subgraph::*;
        let nothing = self.prefix.list(&[]);
        self.prefix
            .table([TENSORS, INPUTS, OUTPUTS, NODES].map(|field| (field, nothing)))
    }

    /// It is copied only if a node holds an offset into the file.
    pub fn old_subgraph(&mut self, table: Table) -> Result<Place, RewriteProblem> {
        let mut nodes = Vec::new();
        let mut is_same = true;
        for node in table.tables(field::subgraph::NODES)? {
            let place = self.old_node(node, Fields::new())?;
            is_same &= place == self.prefix.keep(node);
            nodes.push(place);
        }
        if is_same {
            return Ok(self.prefix.keep(table));
        }
        let mut fields = self.prefix.fields(table, layout::SUBGRAPH)?;
        fields.insert(field::subgraph::NODES, self.prefix.list(&nodes));
        Ok(self.prefix.table(fields))
    }

    /// Writes a new composite's body, and gives the composite's options.
    fn composite(&mut self, composite: &Composite) -> Result<Value, RewriteProblem> {
        use field::options::{COMPOSITE_ATTRIBUTES, COMPOSITE_BODY, COMPOSITE_NAME};
        use field::subgraph::*;
        let body = &composite.body;
        let (numbering, slots) = Numbering::new(body, &[])?;
        let outer = std::mem::replace(&mut self.numbering, numbering);
        let tensors = slots
            .into_iter()
            .flatten()
            .map(|id| self.tensor(body, id, &[]));
        let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
        let nodes = body.nodes.iter().map(|node| self.node(body, node));
        let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
        let index = self.old_graph_count + self.new_graphs.len();
        let fields = [
            (TENSORS, self.prefix.list(&tensors)),
            (
                INPUTS,
                self.prefix.integers(self.numbering.of_all(&body.inputs)),
            ),
            (
                OUTPUTS,
                self.prefix.integers(self.numbering.of_all(&body.outputs)),
            ),
            (NODES, self.prefix.list(&nodes)),
            (
                NAME,
                self.prefix
                    .text(&format!("{}.impl_{index}", composite.name)),
            ),
        ];
        self.new_graphs.push(self.prefix.table(fields));
        self.numbering = outer;
        let options = [
            (COMPOSITE_NAME, self.prefix.text(composite.name)),
            (COMPOSITE_BODY, Value::Word(index as u32)),
            (
                COMPOSITE_ATTRIBUTES,
                self.prefix.data(&composite.attributes),
            ),
        ];
        Ok(Value::To(self.prefix.table(options)))
    }

    fn scales(&mut self, scales: &Scales) -> Result<Option<Place>, RewriteProblem> {
        use field::quantization::{AXIS, SCALES, ZERO_POINTS};
        let fields = match scales {
            Scales::None => return Ok(None),
            Scales::Stored {
                table,
                axis: Some(axis),
            } if table.number::<u32>(AXIS)? != *axis as u32 => {
                let mut fields = self.prefix.fields(*table, layout::QUANTIZATION)?;
                fields.insert(AXIS, Value::Word(*axis as u32));
                fields
            }
            Scales::Stored { table, .. } => return Ok(Some(self.prefix.keep(*table))),
            Scales::Made { scales, axis } => Fields::from([
                (AXIS, Value::Word(*axis as u32)),
                (SCALES, self.prefix.numbers(scales)),
                (ZERO_POINTS, self.prefix.numbers(&vec![0_i64; scales.len()])),
            ]),
        };
        Ok(Some(self.prefix.table(fields)))
    }

    fn unused_tensor(&mut self, slot: usize) -> Place {
        use field::tensor::*;
        let shape = self.prefix.integers([]);
        let name = self.prefix.text(&format!("unused_{slot}"));
        self.prefix.table([(SHAPE, shape), (NAME, name)])
    }

    fn tensor(
        &mut self,
        graph: &EditableGraph,
        id: Id,
        old: &[Table],
    ) -> Result<Place, RewriteProblem> {
        use field::tensor::*;
        let tensor = &graph.tensors[id];
        let slot = self.numbering.of(id);
        let mut fields = match old.get(id) {
            Some(old) if !tensor.is_edited => return Ok(self.prefix.keep(*old)),
            Some(old) => self.prefix.fields(*old, layout::TENSOR)?,
            None => {
                let name = match old.get(tensor.named_after) {
                    Some(like) => format!("{}_{slot}", like.text(NAME)?),
                    None => format!("tensor_{slot}"),
                };
                Fields::from([(NAME, self.prefix.text(&name))])
            }
        };
        let sizes = tensor.shape.iter().map(|size| *size as i32);
        fields.insert(SHAPE, self.prefix.integers(sizes));
        fields.insert(TYPE, Value::Byte(tflite::code_of_type(tensor.data_type)));
        fields.insert(HAS_RANK, Value::Byte(1));
        fields.remove(&QUANTIZATION);
        if tensor.quantization.is_some()
            && let Some(parameters) = self.scales(&tensor.scales)?
        {
            fields.insert(QUANTIZATION, Value::To(parameters));
        }
        if tensor.is_static {
            fields.remove(&SHAPE_SIGNATURE);
        } else if let (None, Some(like)) = (old.get(id), old.get(tensor.named_after)) {
            let like = self.prefix.fields(*like, layout::TENSOR)?;
            fields.extend(like.get_key_value(&SHAPE_SIGNATURE));
        }
        let buffer = match &tensor.data {
            Data::Stored(buffer, _) => *buffer,
            Data::Made(bytes) => self.buffer_for(bytes),
            _ => return Ok(self.prefix.table(fields)),
        };
        fields.insert(BUFFER, Value::Word(buffer));
        fields.remove(&SPARSITY);
        Ok(self.prefix.table(fields))
    }

    fn node(&mut self, graph: &EditableGraph, node: &Node) -> Result<Place, RewriteProblem> {
        use field::node::*;
        let origin = graph.stored_nodes.get(node.origin);
        let old = node.stored.map(|at| graph.stored_nodes[at]);
        let mut fields = Fields::new();
        for (field, ids) in [(INPUTS, &node.inputs), (OUTPUTS, &node.outputs)] {
            let numbers = self.numbering.of_all(ids);
            let stored = old.map(|old| old.numbers::<i32>(field)).transpose()?;
            if !stored.is_some_and(|stored| stored.eq(numbers.iter().copied())) {
                fields.insert(field, self.prefix.integers(numbers));
            }
        }
        if let Some(old) = old {
            return self.old_node(old, fields);
        }
        let op_code = self.op_code_for(node.op, node.version);
        fields.insert(OP_CODE, Value::Word(op_code));
        if let Some(at) = node.composite {
            const COMPOSITE_OPTIONS: u8 = 21;
            fields.insert(MORE_OPTIONS_TAG, Value::Byte(COMPOSITE_OPTIONS));
            fields.insert(MORE_OPTIONS, self.composite(&graph.composites[at])?);
        }
        // A `RESHAPE` or `CAST` needs no options, and is given none.
        let (tag, known) = ops::options_of(node.op);
        if !known.is_empty() && !matches!(node.op, "RESHAPE" | "CAST") {
            let value = |(field, option): (&OptionField, &i32)| match field {
                OptionField::Byte(_) => Value::Byte(*option as u8),
                _ => Value::Word(*option as u32),
            };
            let options = known.iter().zip(&node.options).map(value).enumerate();
            fields.insert(OPTIONS_TAG, Value::Byte(tag));
            fields.insert(OPTIONS, Value::To(self.prefix.table(options)));
        }
        if let Some(origin) = origin.filter(|origin| origin.position(DEBUG_METADATA).is_some()) {
            fields.insert(DEBUG_METADATA, Value::Word(origin.number(DEBUG_METADATA)?));
        }
        Ok(self.prefix.table(fields))
    }

    fn old_node(&mut self, node: Table, mut changed: Fields) -> Result<Place, RewriteProblem> {
        let offset = field::node::LARGE_OPTIONS_OFFSET;
        changed.extend(self.moved(node, offset)?.map(|moved| (offset, moved)));
        if changed.is_empty() {
            return Ok(self.prefix.keep(node));
        }
        let mut fields = self.prefix.fields(node, layout::NODE)?;
        fields.extend(changed);
        Ok(self.prefix.table(fields))
    }
}
