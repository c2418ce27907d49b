//! A `.tflite` model's nodes.

use std::ops::Range;

use super::{field, ops, tensor_indices};
use crate::model::flat::{Span, Table};
use crate::model::{Dim, Node, OpFamily, Problem, Tensor, arithmetic};

/// The ops that a model uses, and the graphs that they may call.
pub struct Ops<'a> {
    model: Span<'a>,
    codes: Vec<Table<'a>>,
    graphs: Range<usize>,
}

impl<'a> Ops<'a> {
    pub fn read(model: Span<'a>, root: Table<'a>, graphs: Range<usize>) -> Result<Self, Problem> {
        Ok(Self {
            model,
            codes: root.tables(field::model::OP_CODES)?,
            graphs,
        })
    }

    pub fn node(&self, table: Table, tensors: &[Tensor]) -> Result<Node, Problem> {
        let index: u32 = table.number(field::node::OP_CODE)?;
        let code = self.codes[table.index(index, self.codes.len(), "op code")?];
        let (number, version) = code_and_version(code)?;
        let mut node = match usize::try_from(number).map(|number| ops::OPS.get(number)) {
            Ok(Some((op, family))) => Node::new(*op, *family),
            _ => Node::new(format!("BUILTIN_{number}"), OpFamily::Other),
        };
        node.version = version;
        node.inputs = tensor_indices(table, field::node::INPUTS, tensors.len())?;
        node.outputs = tensor_indices(table, field::node::OUTPUTS, tensors.len())?;
        let options = match table.table(field::node::OPTIONS)? {
            None => table.table(field::node::MORE_OPTIONS)?,
            options => options,
        };
        if node.is_custom() {
            node.detail = Some(code.text(field::op_code::CUSTOM_NAME)?);
            self.check_custom_options(table)?;
        }
        if let Some(options) = options {
            node.calls = self.calls_of(&node.op, options)?;
            if node.is_composite() {
                let name = options.text(field::options::COMPOSITE_NAME)?;
                node.family = ops::family_of_composite(&name);
                node.detail = Some(name);
            }
        }
        if !node.is_composite() {
            node.arithmetic = arithmetic_of(&node, tensors, options);
        }
        Ok(node)
    }

    /// An NPU's compiled code may lie here, and be what a truncated file lacks.
    fn check_custom_options(&self, node: Table) -> Result<(), Problem> {
        node.vector::<u8>(field::node::CUSTOM_OPTIONS)?;
        let offset: u64 = node.number(field::node::LARGE_OPTIONS_OFFSET)?;
        if offset > 1 {
            let size = node.number(field::node::LARGE_OPTIONS_SIZE)?;
            self.model.part(offset, size)?;
        }
        Ok(())
    }

    fn calls_of(&self, op: &str, options: Table) -> Result<Vec<usize>, Problem> {
        let fields: &[usize] = match op {
            "STABLEHLO_COMPOSITE" => &[field::options::COMPOSITE_BODY],
            "IF" | "WHILE" | "STABLEHLO_WHILE" => &[0, 1],
            "STABLEHLO_SCATTER" => &[field::scatter::BODY],
            "CALL" | "CALL_ONCE" => &[0],
            _ => &[],
        };
        let call = |field: &usize| {
            let index: i32 = options.number(*field)?;
            Ok(self.graphs.start + options.index(index, self.graphs.len(), "subgraph")?)
        };
        fields.iter().map(call).collect()
    }
}

/// Reads an entry of the model's list of op codes.
pub fn code_and_version(entry: Table) -> Result<(i32, i32), Problem> {
    // Codes outgrew their first field. Old files fill only that one, and new files fill both.
    let small: i8 = entry.number(field::op_code::SMALL_CODE)?;
    let code = i32::from(small).max(entry.number(field::op_code::CODE)?);
    Ok((code, entry.number::<i32>(field::op_code::VERSION)?.max(1)))
}

fn arithmetic_of(node: &Node, tensors: &[Tensor], options: Option<Table>) -> Option<u64> {
    let input = |index: usize| Some(&tensors[*node.inputs.get(index)?]);
    let filter = |dims: Range<usize>| Dim::product(input(1)?.shape.get(dims)?);
    let option = |field| u64::try_from(options?.number::<i32>(field).ok()?).ok();
    let flag = |field| options.is_some_and(|table| matches!(table.number::<u8>(field), Ok(1..)));
    let spread = |dims| arithmetic::multiply_adds(input(2)?.elements()?, filter(dims)?);
    let depth = match node.op.as_ref() {
        "FULLY_CONNECTED" => input(1)?.shape.last()?.size(),
        "CONV_2D" => filter(1..4),
        "DEPTHWISE_CONV_2D" => filter(1..3),
        "CONV_3D" => filter(0..4),
        "BATCH_MATMUL" => {
            let is_transposed = flag(field::options::MATMUL_TRANSPOSES_LEFT);
            arithmetic::matmul_depth(&input(0)?.shape, is_transposed)
        }
        // Each input is spread over the filter, where other convolutions gather each output.
        "TRANSPOSE_CONV" => return spread(0..3),
        "CONV_3D_TRANSPOSE" => return spread(0..4),
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => {
            option(field::options::POOL_WIDTH)?.checked_mul(option(field::options::POOL_HEIGHT)?)
        }
        _ => None,
    };
    arithmetic::of_node(node, tensors, depth)
}
