//! What a graph does with an input, going by the nodes that move, convert, shift or test it.

use super::constants::Range;
use super::flow::Flow;
use super::step::{Step, comes_from_product, goes_to_softmax, is_float, joined_with_others, moved};
use super::tables::{self, Limit, common_rows};
use crate::model::{DataType, OpFamily};
use crate::runner::wire::Rows;

/// A score below this leaves nothing of a token after a softmax.
const HIDES_BELOW: f64 = -100.0;
/// Tokenizers put their padding among the first few ids.
const HIGHEST_PADDING_ID: f64 = 3.0;
/// Hashed ids have no upper limit. These are enough to cover a table, and to carry past 32 bits.
const HASHED_IDS: f64 = 1e6;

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
    /// Its own values are computed with, so as floats they are no mask.
    pub is_data: bool,
}

impl Uses {
    /// Notes what a node does with one operand, and gives the flow of its result.
    pub fn follow(&mut self, step: Step) -> Option<Flow> {
        let Step { node, flow, .. } = step;
        let column = match flow {
            Flow::Linear(linear) => linear.column,
            _ => None,
        };
        if let Some(limit) = tables::limit(step.graph, node, step.operand, column) {
            self.note_index(step, limit);
            return None;
        }
        let is_chosen = matches!(node.name(), "SELECT" | "SELECT_V2" | "Where") && step.operand > 0;
        let is_weighted = matches!(node.family, OpFamily::MatMul | OpFamily::Convolution);
        self.is_data |= step.is_input() && (is_chosen || is_weighted);
        match (node.name(), step.operand) {
            ("SHAPE" | "Shape" | "Size" | "RANK" | "ZEROS_LIKE" | "ARG_MAX" | "ArgMax", _) => None,
            ("CONCATENATION" | "PACK" | "Concat", _) => Some(joined_with_others(step)),
            ("CAST" | "Cast", _) if step.result_type() == Some(DataType::Bool) => {
                self.is_used_as_flag |= matches!(flow, Flow::Linear(_));
                flow.tested(|value| value != 0.0)
            }
            ("LOGICAL_NOT" | "Not", _) => flow.tested(|value| value == 0.0),
            ("SELECT" | "SELECT_V2" | "Where", 0) => self.choice(step),
            // The other branch is for a negative index, and no seeded index is.
            ("SELECT" | "SELECT_V2" | "Where", 1) if step.tests_for_negative(0) => None,
            ("ADD" | "Add", 0 | 1) if step.tests_for_negative(1 - step.operand) => Some(flow),
            ("SELECT" | "SELECT_V2" | "Where" | "LOGICAL_AND" | "And" | "LOGICAL_OR" | "Or", _)
            | ("FLOOR" | "Floor" | "ROUND" | "Round", _) => Some(flow),
            ("MINIMUM" | "Min" | "MAXIMUM" | "Max" | "Clip" | "RELU" | "Relu", _) => {
                // A float that is clamped needs no particular sign afterwards.
                if step.is_input_float {
                    None
                } else {
                    Some(flow)
                }
            }
            ("LOG" | "Log" | "SQRT" | "Sqrt" | "RSQRT" | "Reciprocal", _) | ("DIV" | "Div", 1) => {
                self.needs_positive |= matches!(flow, Flow::Linear(it) if it.scale > 0.0);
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

    fn note_index(&mut self, step: Step, limit: Limit) {
        // A float that is scaled into an index is a coordinate or a colour.
        let may_be_ids = !step.is_input_float || step.is_input();
        let rows = match (step.flow, &limit) {
            (Flow::Test { .. } | Flow::IsNegative, _) => return,
            (Flow::Linear(linear), Limit::Reads(rows) | Limit::Writes(rows)) if may_be_ids => {
                linear.inputs_below(*rows as f64)
            }
            _ => None,
        };
        let rows = rows.and_then(|rows| common_rows(rows, self.table.unwrap_or(rows)));
        self.has_unknown_limit |= rows.is_none();
        self.is_written_to |= matches!(limit, Limit::Writes(_));
        self.table = rows.or(self.table);
    }

    /// The input decides between the other two operands.
    fn choice(&mut self, step: Step) -> Option<Flow> {
        let (at_0, at_1) = step.flow.at_0_and_1().filter(|(at_0, at_1)| at_0 != at_1)?;
        self.is_used_as_flag |= matches!(step.flow, Flow::Linear(_));
        let chosen = |condition: f64| step.constant(if condition != 0.0 { 1 } else { 2 });
        let hides = |condition| chosen(condition).is_some_and(|it| it.high < HIDES_BELOW);
        self.note_hiding(hides(at_0), hides(at_1));
        None
    }

    fn note_hiding(&mut self, hides_at_0: bool, hides_at_1: bool) {
        if hides_at_0 != hides_at_1 {
            self.hiding_flag.get_or_insert(hides_at_1.into());
        }
    }

    /// An op of one operand or two.
    fn arithmetic(&mut self, step: Step) -> Option<Flow> {
        let flow = step.flow;
        let is_first = step.operand == 0;
        let Some(constant) = step.constant(usize::from(is_first)) else {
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
        let limit = if linear.scale.abs() <= 1.0 {
            modulus
        } else if step.result_type() == Some(DataType::Int(64)) {
            HASHED_IDS * linear.scale
        } else {
            (HASHED_IDS * linear.scale).min(i32::MAX.into())
        };
        self.telling = self.telling.or(linear.inputs_below(limit));
    }

    fn compared(&mut self, step: Step, constant: Range, holds: Comparison) -> Option<Flow> {
        let is_input = step.is_input();
        let Some(constant) = constant.single() else {
            // It is a length or a position. A length of 0 would hide every token.
            if is_input {
                let first = constant.low.max(1.0) as i64;
                let last = constant.high as i64;
                self.telling.get_or_insert(Rows { first, last });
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
            self.padding.get_or_insert(constant as i64);
        }
        // A threshold on floats, as in an activation function, does not make them a mask.
        if step.is_input_float && !is_equality && constant != 0.5 {
            return None;
        }
        step.flow.tested(test)
    }

    /// The other operand is no known constant.
    fn with_activations(&mut self, step: Step) {
        let Some((at_0, at_1)) = step.flow.at_0_and_1() else {
            return;
        };
        let is_input = step.is_input();
        let other = step.node.inputs.get(usize::from(step.operand == 0));
        let Some(&other) = other.filter(|&&other| !step.graph.tensors[other].is_constant()) else {
            return;
        };
        match step.node.name() {
            "ADD" | "Add" => {
                if at_0 == 0.0 || at_1 == 0.0 {
                    self.note_hiding(at_0 < HIDES_BELOW, at_1 < HIDES_BELOW);
                }
                self.is_added |= is_input;
                self.is_added_to_scores |=
                    is_input && comes_from_product(step, other) && goes_to_softmax(step);
            }
            "MUL" | "Mul" => {
                let is_activation = is_float(&step.graph.tensors[other]);
                self.is_used_as_flag |= is_input && is_activation;
            }
            _ => {}
        }
    }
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
