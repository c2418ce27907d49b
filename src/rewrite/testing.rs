//! Small graphs for the rules' tests, and a check that a rule keeps their results.

use super::apply::apply;
use super::emit::ResultType::Plain;
use super::evaluate::evaluate;
use super::graph::{Data, EditableGraph, FLOAT32, INT32, Id, Node, Tensor};
use super::recipe::Recipe;
use super::rule::{Rule, When};
use super::rules::cancel_reshapes;
use super::values::encode;
use crate::model::DataType;
use crate::target::GPU;

pub fn default_rules() -> Vec<&'static Rule> {
    Rule::matching(|rule| rule.when == When::Always && GPU.rules.contains(&rule))
}

pub fn usual() -> Recipe {
    GPU.recipe(&default_rules())
}

pub fn graph() -> EditableGraph<'static> {
    let mut graph = EditableGraph::default();
    graph.omitted = graph.add(Tensor::new(FLOAT32, &[0]));
    graph
}

/// A new graph, and its one input.
pub fn with_input(data_type: DataType, shape: &[usize]) -> (EditableGraph<'static>, Id) {
    let mut graph = graph();
    let x = graph.input(data_type, shape);
    (graph, x)
}

/// Seeded values: floats within ±2, or integers from 0 to 2.
fn seeded(data_type: DataType, count: usize, seed: usize) -> Data<'static> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let value = |_| match data_type {
        DataType::Float(_) => random.f64() * 4.0 - 2.0,
        _ => random.u8(0..3).into(),
    };
    Data::made(encode(data_type, (0..count).map(value)).unwrap())
}

impl EditableGraph<'static> {
    pub fn input(&mut self, data_type: DataType, shape: &[usize]) -> Id {
        self.inputs.push(self.tensors.len());
        self.add(Tensor::new(data_type, shape))
    }

    pub fn weights(&mut self, data_type: DataType, shape: &[usize]) -> Id {
        let data = seeded(data_type, shape.iter().product(), self.tensors.len());
        self.add_with(Plain(data_type), shape, data)
    }

    pub fn numbers(&mut self, shape: &[usize], numbers: &[i32]) -> Id {
        let numbers = numbers.iter().map(|number| f64::from(*number));
        self.constant(INT32, shape, numbers).unwrap()
    }

    /// Adds a node whose result has the type of its first input.
    pub fn op(&mut self, op: &'static str, inputs: &[Id], options: &[i32]) -> Id {
        self.apply_with(op, inputs, options).unwrap()
    }

    /// The graph with `output` as its result, after the rule. `None` if the rule does not apply.
    pub fn after(&self, rule: &'static Rule, output: Id) -> Option<Self> {
        let mut graph = self.clone();
        graph.outputs = vec![output];
        apply(&mut graph, &[rule, &cancel_reshapes::RULE], &[rule])
            .has_fixed()
            .then_some(graph)
    }

    /// The graph after the rule has changed only what it can prove.
    pub fn proved(&self, rule: &'static Rule, output: Id) -> Self {
        let mut graph = self.clone();
        graph.outputs = vec![output];
        apply(&mut graph, &[rule], &[]);
        graph
    }

    /// Like [`Self::after`], but asserts that the rule applies only once, and keeps the result.
    #[track_caller]
    pub fn rewritten(&self, rule: &'static Rule, output: Id) -> Self {
        let new = self.after(rule, output).expect("the rule applies");
        let expected = self.run(output);
        let found = new.run(output);
        assert_eq!(expected.len(), found.len());
        for (expected, found) in expected.into_iter().zip(found) {
            let is_close = (expected - found).abs() <= 1e-5 * (1.0 + expected.abs());
            assert!(is_close, "{found} instead of {expected}");
        }
        assert!(new.after(rule, output).is_none(), "the rule applies again");
        new
    }

    /// Asserts either what [`Self::rewritten`] does, or that the rule does not apply.
    #[track_caller]
    pub fn assert_rewritten_if(&self, is_expected: bool, rule: &'static Rule, output: Id) {
        if is_expected {
            drop(self.rewritten(rule, output))
        } else {
            assert!(self.after(rule, output).is_none(), "the rule applies")
        }
    }

    /// A tensor's values for seeded inputs.
    pub fn run(&self, output: Id) -> Vec<f64> {
        self.run_rounding(output, |value| value)
    }

    /// Like [`Self::run`], with every float rounded as an fp16 GPU without subnormals would.
    pub fn run_in_fp16(&self, output: Id) -> Vec<f64> {
        self.run_rounding(output, |value| match half::f16::from_f64(value) {
            half if half.classify() == std::num::FpCategory::Subnormal => 0.0,
            half => half.into(),
        })
    }

    fn run_rounding(&self, output: Id, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut graph = self.clone();
        for id in &self.inputs {
            graph.tensors[*id].data = seeded(self.data_type(*id), self.elements(*id), *id);
        }
        for node in &self.nodes {
            let inputs = node.inputs.iter().copied();
            for id in inputs.filter(|id| self.data_type(*id) == FLOAT32) {
                let values = graph.values(id).unwrap().iter().map(&round);
                graph.tensors[id].data = Data::made(encode(FLOAT32, values).unwrap());
            }
            let results = evaluate(&graph, node).expect(node.op);
            for (id, data) in node.outputs.iter().zip(results) {
                graph.tensors[*id].data = data;
            }
        }
        graph.values(output).unwrap().iter().collect()
    }

    /// The ops in their order, without reshapes.
    pub fn ops(&self) -> Vec<&'static str> {
        let ops = self.nodes.iter().map(|node| node.op);
        ops.filter(|op| *op != "RESHAPE").collect()
    }

    /// The highest rank of a tensor that is no port.
    pub fn highest_inner_rank(&self) -> usize {
        let is_port = |id: &Id| self.inputs.contains(id) || self.outputs.contains(id);
        let all = self.nodes.iter().flat_map(Node::tensors);
        let inner = all.filter(|id| !is_port(id));
        inner.map(|id| self.rank(id)).max().unwrap_or(0)
    }
}
