use std::path::Path;

use prost::encoding::encode_varint;

use crate::model::Problem::{WeightsOutsideFolder, WeightsTruncated, WeightsUnreadable};
use crate::model::summary::Summary;
use crate::model::{DataType, Dim, Model, Problem};

const CONV: &[u8] = include_bytes!("../../../examples/models/conv_f32.onnx");

fn integer(number: u64, value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(number << 3, &mut bytes);
    encode_varint(value as u64, &mut bytes);
    bytes
}

fn nested(number: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let body = parts.concat();
    encode_varint(number << 3 | 2, &mut bytes);
    encode_varint(body.len() as u64, &mut bytes);
    [bytes, body].concat()
}

fn text(number: u64, text: &str) -> Vec<u8> {
    nested(number, &[text.into()])
}

/// `y = x × w`, where `x` has the shape `[batch, ?, 2]` and `storage` holds the 2 by 3 floats of `w`.
fn product(storage: &[Vec<u8>]) -> Vec<u8> {
    let node = [text(1, "x"), text(1, "w"), text(2, "y"), text(4, "MatMul")];
    let weight = [integer(1, 2), integer(1, 3), integer(2, 1), text(8, "w")];
    let dims = [text(2, "batch"), integer(1, -1), integer(1, 2)].map(|dim| nested(1, &[dim]));
    let input_type = nested(2, &[nested(1, &[integer(1, 1), nested(2, &dims)])]);
    model(&[
        nested(1, &node),
        nested(5, &[&weight, storage].concat()),
        nested(11, &[text(1, "x"), input_type]),
        nested(11, &[text(1, "w")]),
        nested(12, &[text(1, "y")]),
    ])
}

fn model(graph: &[Vec<u8>]) -> Vec<u8> {
    let opset = nested(8, &[integer(2, 17)]);
    [integer(1, 8), nested(7, graph), opset].concat()
}

fn open_with_weights_at(folder: &Path, location: &str) -> Result<Model, Problem> {
    let entry = |key, value| nested(13, &[text(1, key), text(2, value)]);
    let file = entry("location", location);
    let offset = entry("offset", "8");
    let path = folder.join("net.onnx");
    std::fs::write(&path, product(&[file, offset, integer(14, 1)])).unwrap();
    Model::open(&path).map_err(|error| error.problem)
}

#[test]
fn ports_have_open_dimensions_and_leave_out_weights() {
    let model = Model::from_bytes(&product(&[nested(9, &[vec![0; 24]])])).unwrap();
    let signature = model.signature(None).unwrap();
    let tensors = &model.graph_of(signature).tensors;
    assert_eq!(signature.inputs.len(), 1);
    let input = &tensors[signature.inputs[0].tensor];
    let output = &tensors[signature.outputs[0].tensor];
    let open = |symbol: &str| Dim::Symbolic(symbol.into());
    assert_eq!(input.data_type, DataType::Float(32));
    assert_eq!(input.shape, [open("batch"), open("?"), Dim::Fixed(2)]);
    assert!(!output.is_ranked() && output.elements().is_none());
    let summary = Summary::of(&model, false);
    assert_eq!(summary.weight_bytes, Some(24));
    assert_eq!(summary.subgraphs[0].rank_counts, [(3, 1)].into());
    assert_eq!(summary.subgraphs[0].arithmetic, None);
}

#[test]
fn a_weight_of_the_wrong_size_gives_its_offset() {
    let bytes = product(&[nested(9, &[vec![0; 20]])]);
    let Err(Problem::Corrupt { offset, what }) = Model::from_bytes(&bytes) else {
        panic!("the model was not called corrupt");
    };
    assert_eq!(bytes[offset as usize..][..4], [8, 2, 8, 3]);
    assert!(what.contains("holds 20 bytes, but its shape takes 24"));
}

#[test]
fn external_weights_must_be_whole_and_in_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("model");
    std::fs::create_dir_all(folder.join("parts")).unwrap();
    let outside = root.path().join("outside.bin");
    std::fs::write(&outside, [0; 32]).unwrap();
    std::fs::write(folder.join("parts/w.bin"), [0; 32]).unwrap();
    std::fs::write(folder.join("short.bin"), [0; 31]).unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let open = |location| open_with_weights_at(&folder, location);

    let model = open("parts/w.bin").unwrap();
    assert_eq!(model.external_files()[0].location, "parts/w.bin");
    let own_size = model.path().metadata().unwrap().len();
    assert_eq!(model.size_bytes(), own_size + 32);
    for location in ["../outside.bin", outside.to_str().unwrap(), "link.bin"] {
        let is_outside = matches!(open(location), Err(WeightsOutsideFolder(_)));
        assert!(is_outside, "{location}");
    }
    assert!(matches!(open("absent.bin"), Err(WeightsUnreadable(..))));
    let short = open("short.bin");
    assert!(matches!(short, Err(WeightsTruncated { needed: 32, .. })));

    // A Hugging Face cache links both files to one folder of blobs.
    let blob = root.path().join("blob");
    std::fs::rename(folder.join("net.onnx"), &blob).unwrap();
    std::os::unix::fs::symlink(&blob, folder.join("net.onnx")).unwrap();
    assert!(open("link.bin").is_ok());
}

#[test]
fn branches_are_graphs_and_their_depth_is_bounded() {
    let nest = |depth| {
        let branch = |inner: Vec<u8>, _| {
            let attribute = nested(5, &[text(1, "then_branch"), nested(6, &[inner])]);
            nested(1, &[text(4, "If"), attribute])
        };
        Model::from_bytes(&model(&[(0..depth).fold(Vec::new(), branch)]))
    };
    let model = nest(2).unwrap();
    assert_eq!(model.graphs().len(), 3);
    assert_eq!(model.graphs()[0].nodes[0].calls, [2]);
    assert!(matches!(nest(1000), Err(Problem::Corrupt { .. })));
}

#[test]
fn every_cut_off_model_gives_an_offset() {
    let lengths = (3..200).chain((200..CONV.len()).step_by(997));
    for length in lengths.chain(CONV.len() - 6..CONV.len()) {
        let problem = Model::from_bytes(&CONV[..length]).unwrap_err().to_string();
        assert!(problem.contains("at offset"), "{length}: {problem}");
    }
}
