use super::constants::Range;
use super::*;
use crate::model::{DataType, Dim, Graph, Node, OpFamily, Storage, Tensor, Weight};

const INT: DataType = DataType::Int(32);
const FLOAT: DataType = DataType::Float(32);
const MASK: Role = Role::Mask { kept: 1, hidden: 0 };

/// A graph whose tensor 0 is the input. A constant's name is its range of values.
struct Builder(Graph);

impl Builder {
    fn new(name: &str, data_type: DataType, shape: &[u64]) -> Self {
        let mut builder = Self(Graph::default());
        builder.tensor(data_type, shape);
        builder.0.tensors[0].name = name.to_owned();
        builder
    }

    fn tensor(&mut self, data_type: DataType, shape: &[u64]) -> usize {
        self.0.tensors.push(Tensor {
            name: String::new(),
            data_type,
            shape: shape.iter().copied().map(Dim::Fixed).collect(),
            quantization: None,
            storage: Storage::Activation,
        });
        self.0.tensors.len() - 1
    }

    fn constant(&mut self, low: f64, high: f64) -> usize {
        let id = self.tensor(FLOAT, &[1]);
        self.0.tensors[id].name = format!("{low} {high}");
        self.0.tensors[id].storage = Storage::Constant(Weight {
            place: (0, 0),
            bytes: None,
        });
        id
    }

    fn op(&mut self, op: &'static str, inputs: &[usize], result: DataType, shape: &[u64]) -> usize {
        let output = self.tensor(result, shape);
        self.0.nodes.push(Node {
            op: op.into(),
            family: match op {
                "RESHAPE" | "CONCATENATION" | "DYNAMIC_UPDATE_SLICE" => OpFamily::Layout,
                "CAST" => OpFamily::Conversion,
                "CUMSUM" => OpFamily::Reduction,
                "BATCH_MATMUL" => OpFamily::MatMul,
                "SOFTMAX" => OpFamily::Softmax,
                _ => OpFamily::Elementwise,
            },
            inputs: inputs.to_vec(),
            outputs: vec![output],
            ..Node::default()
        });
        output
    }

    fn with_scalar(&mut self, op: &'static str, input: usize, value: f64) -> usize {
        let constant = self.constant(value, value);
        self.op(op, &[input, constant], INT, &[8])
    }

    fn look_up(&mut self, index: usize, rows: u64) {
        let table = self.tensor(FLOAT, &[rows, 4]);
        self.op("EMBEDDING_LOOKUP", &[index, table], FLOAT, &[8, 4]);
    }

    fn role(self) -> Role {
        let range_of = |tensor: &Tensor| {
            let (low, high) = tensor.name.split_once(' ')?;
            Some(Range::between(low.parse().ok()?, high.parse().ok()?))
        };
        let name = self.0.tensors[0].name.clone();
        let port = PortSpec::list(&self.0, &[SignaturePort { name, tensor: 0 }]).remove(0);
        role_of(&port, &Tracer::new(&[self.0], &range_of).uses(0, 0))
    }
}

fn ids(first: i64, last: i64) -> Role {
    let rows = Rows { first, last };
    let padding = None;
    Role::Ids { rows, padding }
}

#[test]
fn ids_stay_within_the_smallest_table_after_casts_and_offsets() {
    let mut graph = Builder::new("x", INT, &[8]);
    graph.look_up(0, 500);
    let as_float = graph.op("CAST", &[0], FLOAT, &[8]);
    let offsets = graph.constant(-2.0, 30.0);
    let shifted = graph.op("ADD", &[as_float, offsets], FLOAT, &[8]);
    graph.look_up(shifted, 100);
    assert_eq!(graph.role(), ids(2, 69));
}

#[test]
fn an_index_that_may_count_from_the_end_spans_its_own_coordinate() {
    let mut graph = Builder::new("x", INT, &[8]);
    let is_negative = graph.with_scalar("LESS", 0, 0.0);
    let wrapped = graph.with_scalar("ADD", 0, 50.0);
    let index = graph.op("SELECT", &[is_negative, wrapped, 0], INT, &[8, 1]);
    let batch = graph.tensor(INT, &[8, 1]);
    let pairs = graph.op("CONCATENATION", &[batch, index], INT, &[8, 2]);
    let table = graph.tensor(FLOAT, &[1, 50, 4]);
    graph.op("GATHER_ND", &[table, pairs], FLOAT, &[8, 4]);
    assert_eq!(graph.role(), ids(0, 49));
}

#[test]
fn an_index_may_count_from_the_end_by_arithmetic() {
    let mut graph = Builder::new("x", INT, &[8]);
    let is_negative = graph.with_scalar("LESS", 0, 0.0);
    let shift = graph.with_scalar("MUL", is_negative, 50.0);
    let index = graph.op("ADD", &[0, shift], INT, &[8]);
    graph.look_up(index, 50);
    assert_eq!(graph.role(), ids(0, 49));
}

#[test]
fn the_axis_of_a_gather_follows_from_its_shapes_or_its_attribute() {
    for (op, axis, result, last) in [
        ("GATHER", None, [8, 5], 899),
        ("GATHER", None, [900, 8], 4),
        ("Gather", None, [0, 0], 899),
        ("Gather", Some(-1), [0, 0], 4),
    ] {
        let mut graph = Builder::new("x", INT, &[8]);
        let table = graph.tensor(FLOAT, &[900, 5]);
        graph.op(op, &[table, 0], FLOAT, &result);
        graph.0.nodes[0].axis = axis;
        assert_eq!(graph.role(), ids(0, last));
    }
}

#[test]
fn ids_fit_their_type() {
    let mut graph = Builder::new("x", DataType::Float(16), &[8]);
    let index = graph.op("CAST", &[0], INT, &[8]);
    graph.look_up(index, 30_000);
    assert_eq!(graph.role(), ids(0, 2048));
}

#[test]
fn an_index_with_no_known_limit_stays_plain() {
    let mut graph = Builder::new("x", INT, &[8]);
    graph.look_up(0, 100);
    let sums = graph.with_scalar("CUMSUM", 0, 0.0);
    graph.look_up(sums, 100);
    assert_eq!(graph.role(), Role::Plain);
}

#[test]
fn counting_the_tokens_that_are_not_padding_sets_no_limit() {
    let mut graph = Builder::new("x", INT, &[8]);
    graph.look_up(0, 100);
    let is_token = graph.with_scalar("NOT_EQUAL", 0, 1.0);
    let positions = graph.with_scalar("CUMSUM", is_token, 0.0);
    graph.look_up(positions, 10);
    let rows = Rows { first: 0, last: 99 };
    let padding = Some(1);
    assert_eq!(graph.role(), Role::Ids { rows, padding });
}

#[test]
fn a_position_leaves_room_for_what_is_written_there() {
    let mut graph = Builder::new("x", INT, &[1]);
    let zero = graph.tensor(INT, &[1]);
    let start = graph.op("CONCATENATION", &[zero, 0], INT, &[2]);
    let cache = graph.tensor(FLOAT, &[1, 64]);
    let update = graph.tensor(FLOAT, &[1, 4]);
    graph.op(
        "DYNAMIC_UPDATE_SLICE",
        &[cache, update, start],
        FLOAT,
        &[1, 64],
    );
    let rows = Rows { first: 0, last: 60 };
    assert_eq!(graph.role(), Role::Positions { rows });
}

#[test]
fn a_mask_hides_tokens_with_the_value_that_the_graph_tests_for() {
    for (test, kept, hidden) in [("EQUAL", 1, 0), ("NOT_EQUAL", 0, 1)] {
        let mut graph = Builder::new("x", INT, &[8]);
        let is_hidden = graph.with_scalar(test, 0, 0.0);
        let lowest = graph.constant(f64::NEG_INFINITY, f64::NEG_INFINITY);
        let scores = graph.tensor(FLOAT, &[8]);
        graph.op("SELECT_V2", &[is_hidden, lowest, scores], FLOAT, &[8]);
        assert_eq!(graph.role(), Role::Mask { kept, hidden });
    }
}

#[test]
fn a_float_mask_is_told_from_one_that_is_added_to_the_scores() {
    let attend = |mut graph: Builder, mask| {
        let keys = graph.tensor(FLOAT, &[8]);
        let scores = graph.op("BATCH_MATMUL", &[keys, keys], FLOAT, &[8]);
        let masked = graph.op("ADD", &[scores, mask], FLOAT, &[8]);
        graph.op("SOFTMAX", &[masked], FLOAT, &[8]);
        graph.role()
    };
    let hidden = HIDING_SCORE;
    let added = Builder::new("x", FLOAT, &[8]);
    assert_eq!(attend(added, 0), Role::Mask { kept: 0, hidden });

    let mut scaled = Builder::new("x", FLOAT, &[8]);
    let one = scaled.constant(1.0, 1.0);
    let inverse = scaled.op("SUB", &[one, 0], FLOAT, &[8]);
    let mask = scaled.with_scalar("MUL", inverse, -1e9);
    assert_eq!(attend(scaled, mask), MASK);
}

#[test]
fn scores_that_are_cut_off_at_a_threshold_are_no_mask() {
    let mut graph = Builder::new("x", FLOAT, &[8]);
    let is_high = graph.with_scalar("GREATER", 0, 0.5);
    let lowest = graph.constant(-1e9, -1e9);
    graph.op("SELECT_V2", &[is_high, 0, lowest], FLOAT, &[8]);
    assert_eq!(graph.role(), Role::Plain);
}

#[test]
fn a_name_decides_only_where_the_graph_does_not() {
    assert_eq!(Builder::new("Attention_Mask", FLOAT, &[8]).role(), MASK);
    let mut graph = Builder::new("masked_ids", INT, &[8]);
    graph.look_up(0, 100);
    assert_eq!(graph.role(), ids(0, 99));
}

#[test]
fn a_residual_is_no_mask_and_a_logarithm_needs_positive_values() {
    let mut graph = Builder::new("x", FLOAT, &[8]);
    let branch = graph.tensor(FLOAT, &[8]);
    let sum = graph.op("ADD", &[0, branch], FLOAT, &[8]);
    graph.op("SOFTMAX", &[sum], FLOAT, &[8]);
    assert_eq!(graph.role(), Role::Plain);
    let mut graph = Builder::new("x", FLOAT, &[8]);
    let shifted = graph.with_scalar("ADD", 0, 1e-6);
    graph.op("LOG", &[shifted], FLOAT, &[8]);
    assert_eq!(graph.role(), Role::Positive);
}

#[test]
fn compared_models_share_the_rows_that_both_have() {
    assert_eq!(shared(ids(0, 99), ids(2, 500)), ids(2, 99));
    assert_eq!(shared(ids(0, 99), Role::Plain), ids(0, 99));
}
