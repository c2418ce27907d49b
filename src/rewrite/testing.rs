//! Small graphs for the rules' tests, and a check that a rule keeps their results.

use std::cell::Cell;
use std::rc::Rc;

use super::apply::Counts;
pub use super::emit::Kind;
use super::evaluate::evaluate;
pub use super::graph::{BOOL, FLOAT32, INT32};
use super::graph::{Data, Graph, Id, Tensor, tensors_of};
use super::plan::cure;
use super::rules::{Rule, cancel_reshapes};
use super::values::encode;
use crate::model::DataType;

pub fn graph() -> Graph<'static> {
    Graph {
        tensors: vec![Tensor::runtime(FLOAT32, &[0])],
        budget: Rc::new(Cell::new(1 << 28)),
        ..Graph::default()
    }
}

/// Seeded values: floats within ±2, or integers from 0 to 2.
fn seeded(data_type: DataType, count: usize, seed: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let value = |_| match data_type {
        DataType::Float(_) => random.f64() * 4.0 - 2.0,
        _ => random.u8(0..3).into(),
    };
    encode(data_type, (0..count).map(value)).unwrap()
}

impl Graph<'static> {
    pub fn input(&mut self, data_type: DataType, shape: &[usize]) -> Id {
        self.inputs.push(self.tensors.len());
        self.add(Tensor::runtime(data_type, shape))
    }

    pub fn weights(&mut self, data_type: DataType, shape: &[usize]) -> Id {
        let bytes = seeded(data_type, shape.iter().product(), self.tensors.len());
        self.constant_from(Kind::Plain(data_type), shape, bytes)
    }

    pub fn numbers(&mut self, shape: &[usize], numbers: &[i32]) -> Id {
        let numbers = numbers.iter().map(|number| f64::from(*number));
        self.constant(INT32, shape, numbers).unwrap()
    }

    /// Adds a node whose result has the type of its first input.
    pub fn op(&mut self, op: &'static str, inputs: &[Id], options: &[i32]) -> Id {
        self.emit(op, inputs, options, Kind::Like(inputs[0]))
            .unwrap()
    }

    /// The graph with `output` as its result, after the rule. `None` if the rule does not apply.
    pub fn after(&self, rule: &Rule, output: Id) -> Option<Self> {
        let mut graph = self.clone();
        graph.outputs = vec![output];
        let rules = [rule, &cancel_reshapes::RULE];
        cure(&mut graph, &rules, &mut Counts::new()).then_some(graph)
    }

    /// Like [`Self::after`], but asserts that the rule applies, and that the result stays.
    #[track_caller]
    pub fn rewritten(&self, rule: &Rule, output: Id) -> Self {
        let new = self.after(rule, output).expect("the rule applies");
        let (expected, found) = (self.run(output), new.run(output));
        assert_eq!(expected.len(), found.len());
        for (expected, found) in expected.into_iter().zip(found) {
            let is_close = (expected - found).abs() <= 1e-5 * (1.0 + expected.abs());
            assert!(is_close, "{found} instead of {expected}");
        }
        new
    }

    /// A tensor's values for seeded inputs.
    pub fn run(&self, output: Id) -> Vec<f64> {
        self.run_rounding(output, |value| value)
    }

    /// Like [`Self::run`], with every float rounded as an fp16 GPU without subnormals would.
    pub fn run_in_fp16(&self, output: Id) -> Vec<f64> {
        let round = |value| {
            Some(half::f16::from_f64(value))
                .filter(|half| half.classify() != std::num::FpCategory::Subnormal)
        };
        self.run_rounding(output, |value| round(value).map_or(0.0, f64::from))
    }

    fn run_rounding(&self, output: Id, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut graph = self.clone();
        for id in &self.inputs {
            let bytes = seeded(self.data_type(*id), self.elements(*id), *id);
            graph.tensors[*id].data = Data::Made(bytes.into());
        }
        for node in &self.nodes {
            for id in node
                .inputs
                .iter()
                .filter(|id| self.data_type(**id) == FLOAT32)
            {
                let values = graph.values(*id).unwrap().iter().map(&round);
                graph.tensors[*id].data = Data::Made(encode(FLOAT32, values).unwrap().into());
            }
            let results =
                evaluate(&graph, node).unwrap_or_else(|| panic!("cannot run {}", node.op));
            for (id, bytes) in node.outputs.iter().zip(results) {
                graph.tensors[*id].data = Data::Made(bytes.into());
            }
        }
        graph.values(output).unwrap().iter().collect()
    }

    /// The ops in their order, without reshapes.
    pub fn ops(&self) -> Vec<&'static str> {
        self.nodes
            .iter()
            .map(|node| node.op)
            .filter(|op| *op != "RESHAPE")
            .collect()
    }

    /// The highest rank of a tensor that is no port.
    pub fn highest_inner_rank(&self) -> usize {
        let is_port = |id: &Id| self.inputs.contains(id) || self.outputs.contains(id);
        let inner = self
            .nodes
            .iter()
            .flat_map(tensors_of)
            .filter(|id| !is_port(id));
        inner.map(|id| self.rank(id)).max().unwrap_or(0)
    }
}
