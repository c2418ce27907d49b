//! Follows an input through the nodes that move, convert, shift or test it, and notes its uses.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashMap};

use super::constants::Range;
use super::flow::{Flow, Linear};
use super::tables::{self, Limit, common_rows};
use crate::model::{DataType, Graph, Node, OpFamily, Tensor};
use crate::runner::wire::Rows;

/// A score below this leaves nothing of a token after a softmax.
const HIDES_BELOW: f64 = -100.0;
/// Tokenizers put their padding among the first few ids.
const HIGHEST_PADDING_ID: f64 = 3.0;
/// Hashed ids have no upper limit. These are enough to cover a table, and to carry past 32 bits.
const HASHED_IDS: f64 = 1e6;
/// How far the scores, and then the softmax, are looked for from the node that adds a mask.
const NODES_AROUND_SCORES: usize = 6;
/// Composites may call each other in circles, or many times over.
const DEEPEST_CALL: usize = 4;
const MAX_VISITS: usize = 2_000_000;

/// What a graph does with one input.
#[derive(Debug, Default)]
pub struct Uses {
    /// The values that stay within every table that it indexes.
    pub table: Option<Rows>,
    /// It is also an index or a size whose valid values are not known.
    pub has_unknown_limit: bool,
    pub is_written_to: bool,
    /// Any value is valid, and these give different results.
    pub telling: Option<Rows>,
    /// The id that it is compared with, to find the padding.
    pub padding: Option<i64>,
    /// Which of 0 and 1 is turned into a score that hides a token.
    pub hiding_flag: Option<i64>,
    /// It is read as true or false, or it multiplies activations.
    pub is_used_as_flag: bool,
    /// It is added to activations as it is.
    pub is_added: bool,
    /// Those are attention scores, on their way to a softmax.
    pub is_added_to_scores: bool,
    pub needs_positive: bool,
}

pub struct Tracer<'a> {
    graphs: &'a [Graph],
    range_of: &'a dyn Fn(&Tensor) -> Option<Range>,
    /// For each graph.
    links: Vec<OnceCell<Links>>,
    visits: Cell<usize>,
}

/// By tensor, the positions of the nodes that read it and of the one that writes it.
#[derive(Default)]
struct Links {
    readers: HashMap<usize, Vec<usize>>,
    writer: HashMap<usize, usize>,
}

/// By tensor.
type Flows = HashMap<usize, Flow>;

impl<'a> Tracer<'a> {
    pub fn new(graphs: &'a [Graph], range_of: &'a dyn Fn(&Tensor) -> Option<Range>) -> Self {
        Self {
            graphs,
            range_of,
            links: graphs.iter().map(|_| OnceCell::new()).collect(),
            visits: Cell::new(0),
        }
    }

    pub fn uses(&self, graph: usize, input: usize) -> Uses {
        let mut uses = Uses::default();
        let flows = Flows::from([(input, Flow::Linear(Linear::INPUT))]);
        let is_float = is_float(&self.graphs[graph].tensors[input]);
        let mut walk = Walk {
            tracer: self,
            is_float,
            uses: &mut uses,
        };
        walk.through(graph, flows, 0);
        uses
    }

    fn links(&self, graph: usize) -> &Links {
        self.links[graph].get_or_init(|| {
            let mut links = Links::default();
            for (position, node) in self.graphs[graph].nodes.iter().enumerate() {
                for &input in &node.inputs {
                    links.readers.entry(input).or_default().push(position);
                }
                (links.writer).extend(node.outputs.iter().map(|&output| (output, position)));
            }
            links
        })
    }
}

/// The search for the uses of one input.
struct Walk<'a> {
    tracer: &'a Tracer<'a>,
    is_float: bool,
    uses: &'a mut Uses,
}

/// One operand of a node that depends on the input.
#[derive(Clone, Copy)]
struct Step<'a> {
    graph: &'a Graph,
    links: &'a Links,
    node: &'a Node,
    operand: usize,
    flow: Flow,
    flows: &'a Flows,
}

impl Walk<'_> {
    /// Extends `flows` to the other tensors of a graph.
    fn through(&mut self, position: usize, mut flows: Flows, depth: usize) -> Flows {
        let tracer = self.tracer;
        let graph = &tracer.graphs[position];
        let links = tracer.links(position);
        let readers = |tensor: &usize| links.readers.get(tensor).into_iter().flatten().copied();
        let mut pending = BTreeSet::from_iter(flows.keys().flat_map(readers));
        while let Some(index) = pending.pop_first() {
            let node = &graph.nodes[index];
            tracer.visits.set(tracer.visits.get() + node.inputs.len());
            if tracer.visits.get() > MAX_VISITS {
                self.uses.has_unknown_limit = true;
                break;
            }
            let results = match node.calls[..] {
                [body] if depth < DEEPEST_CALL => self.through_call(node, body, &flows, depth),
                _ => {
                    let flow = self.through_node(graph, links, node, &flows);
                    vec![flow; node.outputs.len()]
                }
            };
            for (output, flow) in node.outputs.iter().zip(results) {
                if let Some(flow) = flow {
                    flows.insert(*output, flow);
                    pending.extend(readers(output).filter(|&reader| reader > index));
                }
            }
        }
        flows
    }

    /// The flow of each result of a composite or a function.
    fn through_call(
        &mut self,
        node: &Node,
        body: usize,
        flows: &Flows,
        depth: usize,
    ) -> Vec<Option<Flow>> {
        let called = &self.tracer.graphs[body];
        let arguments = called.inputs.iter().zip(&node.inputs);
        let inner = arguments.filter_map(|(inner, outer)| Some((*inner, *flows.get(outer)?)));
        let inner = self.through(body, inner.collect(), depth + 1);
        Vec::from_iter(called.outputs.iter().map(|it| inner.get(it).copied()))
    }

    fn through_node(
        &mut self,
        graph: &Graph,
        links: &Links,
        node: &Node,
        flows: &Flows,
    ) -> Option<Flow> {
        let results = node.inputs.iter().enumerate().filter_map(|(operand, it)| {
            self.through_operand(Step {
                graph,
                links,
                node,
                operand,
                flow: *flows.get(it)?,
                flows,
            })
        });
        let flow = results.reduce(Flow::joined)?;
        // Nearly every tensor derives from a float input, and no limit on it is looked for.
        if self.is_float && flow == Flow::Derived {
            return None;
        }
        Some(flow)
    }

    fn through_operand(&mut self, step: Step) -> Option<Flow> {
        let Step { node, flow, .. } = step;
        let column = match flow {
            Flow::Linear(linear) => linear.column,
            _ => None,
        };
        if let Some(limit) = tables::limit(step.graph, node, step.operand, column) {
            self.note_index(flow, limit);
            return None;
        }
        match (node.name(), step.operand) {
            ("SHAPE" | "Shape" | "Size" | "RANK" | "ZEROS_LIKE" | "ARG_MAX" | "ArgMax", _) => None,
            ("CONCATENATION" | "PACK" | "Concat", _) => Some(joined_with_others(step)),
            ("CAST" | "Cast", _) if step.result_type() == Some(DataType::Bool) => {
                self.uses.is_used_as_flag |= matches!(flow, Flow::Linear(_));
                flow.tested(|value| value != 0.0)
            }
            ("LOGICAL_NOT" | "Not", _) => flow.tested(|value| value == 0.0),
            ("SELECT" | "SELECT_V2" | "Where", 0) => self.choice(step),
            // The other branch is for a negative index, and no seeded index is.
            ("SELECT" | "SELECT_V2" | "Where", 1)
                if step.flows.get(&node.inputs[0]) == Some(&Flow::IsNegative) =>
            {
                None
            }
            ("SELECT" | "SELECT_V2" | "Where" | "LOGICAL_AND" | "And" | "LOGICAL_OR" | "Or", _)
            | ("FLOOR" | "Floor" | "ROUND" | "Round", _) => Some(flow),
            ("MINIMUM" | "Min" | "MAXIMUM" | "Max" | "Clip" | "RELU" | "Relu", _) => {
                // A float that is clamped needs no particular sign afterwards.
                if self.is_float { None } else { Some(flow) }
            }
            ("LOG" | "Log" | "SQRT" | "Sqrt" | "RSQRT" | "Reciprocal", _) | ("DIV" | "Div", 1) => {
                self.uses.needs_positive |= matches!(flow, Flow::Linear(it) if it.scale > 0.0);
                flow.derived()
            }
            _ => match node.family {
                OpFamily::Layout | OpFamily::Conversion | OpFamily::Lookup => Some(moved(step)),
                OpFamily::Elementwise => self.arithmetic(step),
                OpFamily::Reduction => flow.derived(),
                _ => None,
            },
        }
    }

    fn note_index(&mut self, flow: Flow, limit: Limit) {
        let uses = &mut *self.uses;
        let rows = match (flow, &limit) {
            (Flow::Test { .. } | Flow::IsNegative, _) => return,
            // A float that is scaled into an index is a coordinate or a colour.
            (Flow::Linear(linear), _) if self.is_float && !linear.is_unchanged() => None,
            (Flow::Linear(linear), Limit::Reads(rows) | Limit::Writes(rows)) => {
                linear.inputs_below(*rows as f64)
            }
            _ => None,
        };
        let rows = rows.and_then(|rows| common_rows(rows, uses.table.unwrap_or(rows)));
        uses.has_unknown_limit |= rows.is_none();
        uses.is_written_to |= matches!(limit, Limit::Writes(_));
        uses.table = rows.or(uses.table);
    }

    /// The input decides between the other two operands.
    fn choice(&mut self, step: Step) -> Option<Flow> {
        let (at_0, at_1) = step.flow.at_0_and_1().filter(|(at_0, at_1)| at_0 != at_1)?;
        self.uses.is_used_as_flag |= matches!(step.flow, Flow::Linear(_));
        let chosen = |condition: f64| self.constant(step, if condition != 0.0 { 1 } else { 2 });
        let hides = |condition| chosen(condition).is_some_and(|it| it.high < HIDES_BELOW);
        self.note_hiding(hides(at_0), hides(at_1));
        None
    }

    fn note_hiding(&mut self, hides_at_0: bool, hides_at_1: bool) {
        if hides_at_0 != hides_at_1 {
            self.uses.hiding_flag.get_or_insert(hides_at_1.into());
        }
    }

    /// An op of one operand or two.
    fn arithmetic(&mut self, step: Step) -> Option<Flow> {
        let flow = step.flow;
        let is_first = step.operand == 0;
        let Some(constant) = self.constant(step, usize::from(is_first)) else {
            self.with_activations(step);
            return flow.derived();
        };
        let zero = Range::only(0.0);
        match (step.node.name(), constant.single()) {
            ("ADD" | "Add", _) => flow.scaled(1.0, constant),
            ("SUB" | "Sub", _) if is_first => {
                flow.scaled(1.0, Range::between(-constant.low, -constant.high))
            }
            ("SUB" | "Sub", _) => flow.scaled(-1.0, constant),
            ("MUL" | "Mul", Some(factor)) => flow.scaled(factor, zero),
            ("DIV" | "Div" | "FLOOR_DIV", Some(by)) if is_first => flow.scaled(1.0 / by, zero),
            ("FLOOR_MOD" | "Mod", Some(modulus)) if is_first => {
                self.note_remainder(step, modulus);
                None
            }
            (op, _) => match comparison(op) {
                Some(holds) => self.compared(step, constant, holds),
                None => flow.derived(),
            },
        }
    }

    /// Any value is valid before a remainder is taken.
    fn note_remainder(&mut self, step: Step, modulus: f64) {
        let Flow::Linear(linear) = step.flow else {
            return;
        };
        let limit = match step.result_type() {
            _ if linear.scale.abs() <= 1.0 => modulus,
            Some(DataType::Int(64)) => HASHED_IDS * linear.scale,
            _ => (HASHED_IDS * linear.scale).min(i32::MAX.into()),
        };
        self.uses.telling = self.uses.telling.or(linear.inputs_below(limit));
    }

    fn compared(&mut self, step: Step, constant: Range, holds: Comparison) -> Option<Flow> {
        let is_input = matches!(step.flow, Flow::Linear(linear) if linear.is_unchanged());
        let Some(constant) = constant.single() else {
            // It is a length or a position. A length of 0 would hide every token.
            if is_input {
                let first = constant.low.max(1.0) as i64;
                let last = constant.high as i64;
                self.uses.telling.get_or_insert(Rows { first, last });
            }
            return None;
        };
        let test = |value| match step.operand {
            0 => holds(value, constant),
            _ => holds(constant, value),
        };
        if constant == 0.0 && test(-1.0) && !test(0.0) && !test(1.0) {
            return Some(Flow::IsNegative);
        }
        let is_equality = test(constant - 1.0) == test(constant + 1.0);
        if is_input && is_equality && (0.0..=HIGHEST_PADDING_ID).contains(&constant) {
            self.uses.padding.get_or_insert(constant as i64);
        }
        // A threshold on floats, as in an activation function, does not make them a mask.
        if self.is_float && !is_equality && constant != 0.5 {
            return None;
        }
        step.flow.tested(test)
    }

    /// The other operand is no known constant.
    fn with_activations(&mut self, step: Step) {
        let Some((at_0, at_1)) = step.flow.at_0_and_1() else {
            return;
        };
        let is_input = matches!(step.flow, Flow::Linear(linear) if linear.is_unchanged());
        let other = step.node.inputs.get(usize::from(step.operand == 0));
        let Some(&other) = other.filter(|&&other| !step.graph.tensors[other].is_constant()) else {
            return;
        };
        match step.node.name() {
            "ADD" | "Add" => {
                if at_0 == 0.0 || at_1 == 0.0 {
                    self.note_hiding(at_0 < HIDES_BELOW, at_1 < HIDES_BELOW);
                }
                self.uses.is_added |= is_input;
                self.uses.is_added_to_scores |=
                    is_input && comes_from_product(step, other) && goes_to_softmax(step);
            }
            "MUL" | "Mul" => {
                let is_activation = is_float(&step.graph.tensors[other]);
                self.uses.is_used_as_flag |= is_input && is_activation;
            }
            _ => {}
        }
    }

    /// The values of an operand that is a constant, perhaps after a cast or a broadcast.
    fn constant(&self, step: Step, operand: usize) -> Option<Range> {
        let mut tensor = *step.node.inputs.get(operand)?;
        if let Some(node) = step.writer_of(tensor) {
            let keeps_values = matches!(node.name(), "BROADCAST_TO" | "Expand" | "CAST" | "Cast")
                || node.name() == "DEQUANTIZE";
            if keeps_values {
                tensor = *node.inputs.first()?;
            }
        }
        (self.tracer.range_of)(&step.graph.tensors[tensor])
    }
}

impl<'a> Step<'a> {
    fn result(self) -> Option<&'a Tensor> {
        Some(&self.graph.tensors[*self.node.outputs.first()?])
    }

    fn result_type(self) -> Option<DataType> {
        Some(self.result()?.data_type)
    }

    fn writer_of(self, tensor: usize) -> Option<&'a Node> {
        Some(&self.graph.nodes[*self.links.writer.get(&tensor)?])
    }
}

fn is_float(tensor: &Tensor) -> bool {
    matches!(tensor.data_type, DataType::Float(_) | DataType::BFLOAT16)
}

type Comparison = fn(f64, f64) -> bool;

fn comparison(op: &str) -> Option<Comparison> {
    Some(match op {
        "EQUAL" | "Equal" => |left, right| left == right,
        "NOT_EQUAL" => |left, right| left != right,
        "LESS" | "Less" => |left, right| left < right,
        "LESS_EQUAL" | "LessOrEqual" => |left, right| left <= right,
        "GREATER" | "Greater" => |left, right| left > right,
        "GREATER_EQUAL" | "GreaterOrEqual" => |left, right| left >= right,
        _ => return None,
    })
}

/// Values that are moved stay in their column only if the last axis is kept.
fn moved(step: Step) -> Flow {
    let own = &step.graph.tensors[step.node.inputs[step.operand]];
    let keeps_columns = !matches!(step.node.name(), "TRANSPOSE" | "Transpose")
        && (step.result()).is_some_and(|result| result.shape.last() == own.shape.last());
    match step.flow {
        Flow::Linear(linear) if !keeps_columns => Flow::Linear(Linear {
            column: None,
            ..linear
        }),
        flow => flow,
    }
}

/// A concatenation or a stack along the last axis makes one coordinate of an index.
fn joined_with_others(step: Step) -> Flow {
    let Flow::Linear(linear) = step.flow else {
        return step.flow;
    };
    let shape = |tensor: &usize| &step.graph.tensors[*tensor].shape;
    let inputs = &step.node.inputs;
    let own = shape(&inputs[step.operand]);
    let column = || {
        let result = &step.result()?.shape;
        if step.node.name() == "PACK" {
            return (result.split_last()?.1 == own).then_some(step.operand);
        }
        let width = |tensor| shape(tensor).last()?.size();
        if result.last()?.size()? == own.last()?.size()? {
            return linear.column;
        }
        let before: Option<u64> = inputs[..step.operand].iter().map(width).sum();
        let within = linear.column.or((own.last()?.size()? == 1).then_some(0))?;
        Some(before? as usize + within)
    };
    Flow::Linear(Linear {
        column: column(),
        ..linear
    })
}

/// Whether `tensor` is a product of activations, perhaps scaled, capped or reshaped.
fn comes_from_product(step: Step, mut tensor: usize) -> bool {
    for _ in 0..NODES_AROUND_SCORES {
        let Some(node) = step.writer_of(tensor) else {
            break;
        };
        let is_computed = |input: &&usize| !step.graph.tensors[**input].is_constant();
        let mut computed = node.inputs.iter().filter(is_computed);
        if node.family == OpFamily::MatMul {
            return computed.count() == 2;
        }
        match computed.next() {
            Some(&input) => tensor = input,
            None => break,
        }
    }
    false
}

fn goes_to_softmax(step: Step) -> bool {
    let mut tensors = step.node.outputs.clone();
    for _ in 0..NODES_AROUND_SCORES {
        let readers = tensors.iter().filter_map(|it| step.links.readers.get(it));
        let readers = BTreeSet::from_iter(readers.flatten());
        tensors.clear();
        for node in readers.into_iter().map(|&it| &step.graph.nodes[it]) {
            match node.family {
                OpFamily::Softmax => return true,
                OpFamily::Layout | OpFamily::Conversion | OpFamily::Elementwise => {
                    tensors.extend(&node.outputs);
                }
                _ => {}
            }
        }
    }
    false
}
