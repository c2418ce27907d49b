//! Interval analysis: bounds that a tensor's values keep, whatever the model's inputs are.

use foldhash::{HashMap, HashSet};

use super::graph::{BOOL, EditableGraph, INT32, Id, Node};
use super::ops;
use crate::model::DataType;

/// Nodes further back than this count as unknown.
const MOST_DEPTH: usize = 64;
/// Larger constants are not read.
const MOST_INTEGERS: usize = 1 << 20;
const MOST_FLOATS: usize = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    const ANY: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    const NOT_NEGATIVE: Self = Self::new(0.0, f64::INFINITY);
    const ZERO: Self = Self::new(0.0, 0.0);
    /// The integers that fp16 holds without a gap.
    pub const WHOLE_IN_FP16: Self = Self::new(-2048.0, 2048.0);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub fn of_type(data_type: DataType) -> Self {
        let power = |bits: u8| 2_f64.powi(bits.into());
        match data_type {
            DataType::Bool => Self::new(0.0, 1.0),
            DataType::Int(bits) => Self::new(-power(bits - 1), power(bits - 1) - 1.0),
            DataType::UInt(bits) => Self::new(0.0, power(bits) - 1.0),
            _ => Self::ANY,
        }
    }

    pub fn is_within(self, other: Self) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    /// The smallest range that holds these values. A NaN makes it unbounded.
    fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self::new(f64::INFINITY, f64::NEG_INFINITY);
        let single = |value: f64| {
            if value.is_nan() {
                Self::ANY
            } else {
                Self::new(value, value)
            }
        };
        values.into_iter().map(single).fold(empty, Self::or)
    }

    fn or(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// For a function that never turns round between the bounds.
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::around([function(self.low), function(self.high)])
    }

    /// Like [`Self::map`], for two operands.
    fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let with = |own| other.map(|other| function(own, other));
        with(self.low).or(with(self.high))
    }

    fn magnitude(self) -> Self {
        let low = self.low.max(-self.high).max(0.0);
        Self::new(low, self.high.max(-self.low))
    }

    fn times(self, other: Self) -> Self {
        // An infinite bound stands for finite values, so its product with zero is zero.
        self.combine(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
    }
}

impl EditableGraph<'_> {
    /// The bounds of a tensor's stored values.
    pub fn range(&self, id: Id) -> Range {
        Analysis::of(self).tensor(id, 0)
    }

    /// The bounds of a node's results, were its type wide enough to hold them.
    pub fn range_of_results(&self, node: &Node) -> Range {
        Analysis::of(self).node(node, 0)
    }
}

struct Analysis<'g> {
    graph: &'g EditableGraph<'g>,
    known: HashMap<Id, Range>,
}

impl<'g> Analysis<'g> {
    fn of(graph: &'g EditableGraph<'g>) -> Self {
        Self {
            graph,
            known: HashMap::default(),
        }
    }

    fn tensor(&mut self, id: Id, depth: usize) -> Range {
        if let Some(range) = self.known.get(&id) {
            return *range;
        }
        let graph = self.graph;
        let data_type = graph.data_type(id);
        let is_float = matches!(data_type, DataType::Float(_));
        let most_read = if is_float { MOST_FLOATS } else { MOST_INTEGERS };
        let found = match (graph.values(id), graph.producer(id)) {
            (Some(values), _) if values.len() <= most_read => Range::around(values.iter()),
            (None, Some(node)) if depth < MOST_DEPTH => self.node(node, depth + 1),
            _ => Range::ANY,
        };
        // Integers that leave their type wrap around to anywhere.
        let of_type = Range::of_type(data_type);
        let range = if found.is_within(of_type) {
            found
        } else {
            of_type
        };
        self.known.insert(id, range);
        range
    }

    fn node(&mut self, node: &Node, depth: usize) -> Range {
        let graph = self.graph;
        if graph.is_quantized(node.output()) {
            return Range::ANY;
        }
        let range = self.before_activation(node, depth);
        match ops::activation(node.op, &node.options) {
            Some(activation) => unary(activation, range),
            None => range,
        }
    }

    fn before_activation(&mut self, node: &Node, depth: usize) -> Range {
        let graph = self.graph;
        let x = node.inputs[0];
        let mut input = |at: usize| self.tensor(node.inputs[at], depth);
        if graph.data_type(node.output()) == BOOL {
            return Range::of_type(BOOL);
        }
        match node.op {
            "ARG_MAX" | "ARG_MIN" => Range::new(0.0, graph.elements(x) as f64),
            "CAST" if matches!(graph.data_type(node.output()), DataType::Float(_)) => input(0),
            "CAST" => input(0).map(f64::trunc),
            "CONCATENATION" | "PACK" => {
                (1..node.inputs.len()).fold(input(0), |all, at| all.or(input(at)))
            }
            "SELECT" | "SELECT_V2" => input(1).or(input(2)),
            "PADV2" if node.inputs.len() == 3 => input(0).or(input(2)),
            "PAD" => input(0).or(Range::ZERO),
            "SPLIT" | "EMBEDDING_LOOKUP" if !graph.is_quantized(node.inputs[1]) => input(1),
            "MUL" if node.inputs[1] == x => unary("SQUARE", input(0)),
            "SUM" => {
                let terms = (graph.elements(x) / graph.elements(node.output())) as f64;
                input(0).map(|bound| bound * terms)
            }
            "CUMSUM" => {
                let terms = graph
                    .axis(node)
                    .map_or(f64::INFINITY, |at| graph.shape(x)[at] as f64);
                input(0).times(Range::new(0.0, terms))
            }
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "MEAN" | "REDUCE_MAX" | "REDUCE_MIN" => input(0),
            op if ops::only_moves_values(op) => input(0),
            op if ops::is_binary(op) => binary(op, input(0), input(1)),
            op if ops::is_unary(op) || op == "SOFTMAX" => unary(op, input(0)),
            _ => Range::ANY,
        }
    }
}

fn unary(op: &str, x: Range) -> Range {
    match op {
        "ABS" => x.magnitude(),
        "CEIL" | "FLOOR" | "ROUND" => Range::new(x.low.floor(), x.high.ceil()),
        "COS" | "SIGN" | "SIN" | "TANH" => Range::new(-1.0, 1.0),
        "EXP" | "RSQRT" => Range::NOT_NEGATIVE,
        "LOGISTIC" | "SOFTMAX" => Range::new(0.0, 1.0),
        "NEG" => x.map(|bound| -bound),
        "RELU" => x.map(|bound| bound.max(0.0)),
        "RELU6" => x.map(|bound| bound.clamp(0.0, 6.0)),
        "RELU_0_TO_1" => x.map(|bound| bound.clamp(0.0, 1.0)),
        "RELU_N1_TO_1" => x.map(|bound| bound.clamp(-1.0, 1.0)),
        "SQRT" => x.map(|bound| bound.max(0.0).sqrt()),
        "SQUARE" => x.magnitude().map(|bound| bound * bound),
        _ => Range::ANY,
    }
}

fn binary(op: &str, a: Range, b: Range) -> Range {
    let has_sign = b.low > 0.0 || b.high < 0.0;
    match op {
        "ADD" => Range::new(a.low + b.low, a.high + b.high),
        "SUB" => Range::new(a.low - b.high, a.high - b.low),
        "MUL" => a.times(b),
        "MAXIMUM" => a.combine(b, f64::max),
        "MINIMUM" => a.combine(b, f64::min),
        // The quotient of integers is rounded, either way.
        "DIV" | "FLOOR_DIV" if has_sign => unary("ROUND", a.times(b.map(f64::recip))),
        "FLOOR_MOD" => b.or(Range::ZERO),
        "SQUARED_DIFFERENCE" => unary("SQUARE", binary("SUB", a, b)),
        _ => Range::ANY,
    }
}

/// Whether the low 32 bits of a node's results follow from those of its inputs alone.
pub fn wraps_harmlessly(node: &Node) -> bool {
    let is_ring_op = matches!(node.op, "ADD" | "SUB" | "MUL" | "NEG" | "SUM" | "CUMSUM");
    let moves = ops::only_moves_values(node.op)
        || ops::is_select(node.op)
        || matches!(node.op, "CONCATENATION" | "PACK" | "PAD");
    (is_ring_op || moves) && ops::activation(node.op, &node.options).is_none()
}

/// Whether this input holds positions. Valid ones fit in 32 bits, and the others are errors.
pub fn is_index(node: &Node, input: usize) -> bool {
    matches!(
        (node.op, input),
        ("GATHER" | "GATHER_ND" | "SLICE", 1) | ("EMBEDDING_LOOKUP", 0)
    )
}

/// The tensors of which the model's outputs depend on the low 32 bits only.
pub fn read_in_32_bits(graph: &EditableGraph, nodes: &[Node]) -> HashSet<Id> {
    let mut read_whole: HashSet<Id> = graph.outputs.iter().copied().collect();
    let mut found = HashSet::default();
    for node in nodes.iter().rev() {
        let is_whole = node.outputs.iter().any(|id| read_whole.contains(id));
        if !is_whole {
            found.extend(&node.outputs);
        }
        let is_narrow = |id: &Id| graph.data_type(*id) == INT32;
        let narrows = node.op == "CAST" && node.outputs.iter().all(is_narrow);
        if narrows || (!is_whole && wraps_harmlessly(node)) {
            continue;
        }
        let inputs = node.inputs.iter().enumerate();
        read_whole.extend(
            inputs
                .filter(|(at, _)| !is_index(node, *at))
                .map(|(_, id)| id),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::graph::FLOAT32;
    use crate::rewrite::testing::with_input;

    #[test]
    fn positions_counted_from_a_mask_are_bounded() {
        let (mut graph, mask) = with_input(BOOL, &[1, 16]);
        let ones = graph.cast(mask, INT32).unwrap();
        let axis = graph.numbers(&[], &[1]);
        let counts = graph.op("CUMSUM", &[ones, axis], &[]);
        let positions = graph.apply_number("SUB", counts, 1.0).unwrap();
        assert_eq!(graph.range(positions), Range::new(-1.0, 15.0));
    }

    #[test]
    fn a_product_that_may_wrap_around_can_be_anything() {
        let (mut graph, x) = with_input(INT32, &[4]);
        let positive = graph.apply_number("MAXIMUM", x, 1.0).unwrap();
        let doubled = graph.apply_number("MUL", positive, 2.0).unwrap();
        assert_eq!(graph.range(doubled), Range::of_type(INT32));
    }

    #[test]
    fn computed_values_stay_within_their_bounds() {
        let mut random = fastrand::Rng::with_seed(5);
        let unary = [
            "ABS", "FLOOR", "NEG", "RELU", "RELU6", "SIN", "SQUARE", "TANH",
        ];
        let binary = [
            "ADD",
            "SUB",
            "MUL",
            "MAXIMUM",
            "MINIMUM",
            "SQUARED_DIFFERENCE",
        ];
        for _ in 0..200 {
            let (mut graph, x) = with_input(FLOAT32, &[32]);
            let mut made = vec![graph.op("TANH", &[x], &[]), graph.weights(FLOAT32, &[32])];
            for _ in 0..5 {
                let [a, b] = [(); 2].map(|()| made[random.usize(..made.len())]);
                made.push(if random.bool() {
                    graph.op(random.choice(unary).unwrap(), &[a], &[])
                } else {
                    graph.op(random.choice(binary).unwrap(), &[a, b], &[])
                });
            }
            let y = made[made.len() - 1];
            let range = graph.range(y);
            let slack = 1e-5 * range.magnitude().high;
            assert!(slack.is_finite());
            let found = Range::around(graph.run(y));
            assert!(found.is_within(Range::new(range.low - slack, range.high + slack)));
        }
    }
}
