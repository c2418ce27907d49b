//! Writes an edited graph: new tables for what changed, and pointers to the old ones for the rest.

use std::collections::{BTreeSet, HashMap};

use super::layout;
use super::model::Writer;
use super::prefix::{Fields, Place, Value};
use crate::model::flat::Table;
use crate::model::tflite::{self, field};
use crate::rewrite::error::Refusal;
use crate::rewrite::graph::{Data, Graph, Id, Node, Tensor, tensors_of};
use crate::rewrite::{load, ops};

/// Where each tensor goes in the written list. Old tensors keep their numbers, since signatures,
/// quantisation parameters and users' programs refer to them.
struct Numbering {
    /// `None` is a place that a removed tensor has left, and that no new one has taken.
    slots: Vec<Option<Id>>,
    of_new: HashMap<Id, usize>,
    omitted: Id,
}

impl Numbering {
    fn new(graph: &Graph, old_nodes: &[Table]) -> Result<Self, Refusal> {
        let ports = graph.inputs.iter().chain(&graph.outputs).copied();
        let used: BTreeSet<_> = graph
            .nodes
            .iter()
            .flat_map(tensors_of)
            .chain(ports)
            .collect();
        let mut removed = BTreeSet::new();
        for node in old_nodes {
            for field in [field::node::INPUTS, field::node::OUTPUTS] {
                removed.extend(load::ids(*node, field, graph.omitted)?);
            }
        }
        removed.retain(|id| *id != graph.omitted && !used.contains(id));
        let slot = |id| (!removed.contains(&id)).then_some(id);
        let mut slots: Vec<_> = (0..graph.omitted).map(slot).collect();
        let mut of_new = HashMap::new();
        for id in used.range(graph.omitted + 1..) {
            let slot = removed.pop_first().unwrap_or(slots.len());
            slots.resize(slots.len().max(slot + 1), None);
            slots[slot] = Some(*id);
            of_new.insert(*id, slot);
        }
        let omitted = graph.omitted;
        Ok(Self {
            slots,
            of_new,
            omitted,
        })
    }

    fn of(&self, ids: &[Id]) -> Vec<i32> {
        let number = |id: &Id| match *id == self.omitted {
            true => -1,
            false => *self.of_new.get(id).unwrap_or(id) as i32,
        };
        ids.iter().map(number).collect()
    }
}

impl Writer {
    pub fn subgraph(&mut self, table: Table, edited: Option<&Graph>) -> Result<Place, Refusal> {
        let old_nodes = table.each(field::subgraph::NODES, Ok)?;
        let mut changed = Fields::new();
        let mut nodes = Vec::new();
        if let Some(graph) = edited {
            let numbering = Numbering::new(graph, &old_nodes)?;
            let old_tensors = table.each(field::subgraph::TENSORS, Ok)?;
            let mut tensors = Vec::new();
            for (slot, id) in numbering.slots.iter().enumerate() {
                tensors.push(match *id {
                    None => self.vacant_tensor(slot),
                    Some(id) => self.tensor(&graph.tensors[id], id, slot, &old_tensors)?,
                });
            }
            for node in &graph.nodes {
                nodes.push(self.node(node, &numbering, old_nodes.get(node.origin).copied())?);
            }
            self.outputs = numbering.of(&graph.outputs);
            changed.extend([
                (field::subgraph::TENSORS, self.prefix.list(&tensors)),
                (
                    field::subgraph::OUTPUTS,
                    self.prefix.integers(self.outputs.clone()),
                ),
            ]);
        } else {
            for node in &old_nodes {
                nodes.push(self.old_node(*node, Fields::new())?);
            }
            if old_nodes
                .iter()
                .map(|node| self.prefix.keep(*node))
                .eq(nodes.iter().copied())
            {
                return Ok(self.prefix.keep(table));
            }
        }
        let mut fields = self.prefix.fields(table, layout::SUBGRAPH, "subgraph")?;
        fields.extend(changed);
        fields.insert(field::subgraph::NODES, self.prefix.list(&nodes));
        Ok(self.prefix.table(fields))
    }

    fn vacant_tensor(&mut self, slot: usize) -> Place {
        let (shape, name) = (
            self.prefix.integers([]),
            self.prefix.text(&format!("unused_{slot}")),
        );
        self.prefix
            .table([(field::tensor::SHAPE, shape), (field::tensor::NAME, name)])
    }

    fn tensor(
        &mut self,
        tensor: &Tensor,
        id: Id,
        slot: usize,
        old: &[Table],
    ) -> Result<Place, Refusal> {
        use field::tensor::*;
        let mut fields = match old.get(id) {
            Some(old) if !tensor.is_edited => return Ok(self.prefix.keep(*old)),
            Some(old) => self.prefix.fields(*old, layout::TENSOR, "tensor")?,
            None => {
                let name = format!("{}_{slot}", old[tensor.named_after].text(NAME)?);
                Fields::from([(NAME, self.prefix.text(&name))])
            }
        };
        let sizes = tensor.shape.iter().map(|size| *size as i32);
        fields.extend([
            (SHAPE, self.prefix.integers(sizes)),
            (TYPE, Value::Byte(tflite::code_of_type(tensor.data_type))),
            (HAS_RANK, Value::Byte(1)),
        ]);
        fields.remove(&QUANTIZATION);
        if let Some((_, holder)) = tensor.quantization {
            let parameters = old[holder].table(QUANTIZATION)?;
            fields
                .extend(parameters.map(|table| (QUANTIZATION, Value::To(self.prefix.keep(table)))));
        }
        if tensor.is_static {
            fields.remove(&SHAPE_SIGNATURE);
        } else if old.get(id).is_none() {
            let like = self
                .prefix
                .fields(old[tensor.named_after], layout::TENSOR, "tensor")?;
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

    fn node(
        &mut self,
        node: &Node,
        numbering: &Numbering,
        origin: Option<Table>,
    ) -> Result<Place, Refusal> {
        use field::node::*;
        let old = origin.filter(|_| !node.is_new);
        let mut fields = Fields::new();
        for (field, ids) in [(INPUTS, &node.inputs), (OUTPUTS, &node.outputs)] {
            let numbers = numbering.of(ids);
            let stored = old.map(|old| old.numbers::<i32>(field)).transpose()?;
            if !stored.is_some_and(|stored| stored.eq(numbers.iter().copied())) {
                fields.insert(field, self.prefix.integers(numbers));
            }
        }
        if let Some(old) = old {
            return self.old_node(old, fields);
        }
        fields.insert(
            OP_CODE,
            Value::Word(self.op_code_for(node.op, node.version)),
        );
        // A `RESHAPE` or `CAST` needs no options, and is given none.
        let (tag, known) = ops::options_of(node.op);
        if !known.is_empty() && !matches!(node.op, "RESHAPE" | "CAST") {
            let value = |(field, option): (&ops::Field, &i32)| match field {
                ops::Field::Byte(_) => Value::Byte(*option as u8),
                _ => Value::Word(*option as u32),
            };
            let options = self
                .prefix
                .table(known.iter().zip(&node.options).map(value).enumerate());
            fields.extend([
                (OPTIONS_TAG, Value::Byte(tag)),
                (OPTIONS, Value::To(options)),
            ]);
        }
        if let Some(origin) = origin.filter(|origin| origin.position(DEBUG_METADATA).is_some()) {
            fields.insert(DEBUG_METADATA, Value::Word(origin.number(DEBUG_METADATA)?));
        }
        Ok(self.prefix.table(fields))
    }

    fn old_node(&mut self, node: Table, mut changed: Fields) -> Result<Place, Refusal> {
        let offset = field::node::LARGE_OPTIONS_OFFSET;
        changed.extend(self.moved(node, offset)?.map(|moved| (offset, moved)));
        if changed.is_empty() {
            return Ok(self.prefix.keep(node));
        }
        let mut fields = self.prefix.fields(node, layout::NODE, "node")?;
        fields.extend(changed);
        Ok(self.prefix.table(fields))
    }
}
