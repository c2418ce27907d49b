use super::*;

pub fn example(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/models")).join(name)
}

fn open(name: &str) -> Model {
    Model::open(&example(name)).unwrap()
}

#[test]
fn reads_signatures_types_and_quantization() {
    let model = open("multi_sig.tflite");
    let signatures = model.signatures().iter();
    let names = Vec::from_iter(signatures.map(|entry| (entry.name.as_str(), entry.graph)));
    assert_eq!(names, [("prefill_32", 0), ("prefill_8", 1), ("decode", 2)]);

    let model = open("conv_int8.tflite");
    let signature = model.signature(None).unwrap();
    let output = &model.graph_of(signature).tensors[signature.outputs[0].tensor];
    assert_eq!(output.data_type, DataType::Int(8));
    assert_eq!(output.shape, [Dim::Fixed(1), Dim::Fixed(10)]);
    let quantization = Quantization::PerTensor {
        scale: 1.0 / 256.0,
        zero_point: -128,
    };
    assert_eq!(output.quantization, Some(quantization));
    assert!(model.has_quantized_weights());
    assert!(!open("conv_f32.tflite").has_quantized_weights());
    assert_eq!(model.context_length(), None);
}

#[test]
fn reads_a_bundle_with_composites() {
    let model = open("tiny_composite.litertlm");
    let context = Context {
        cache: Some(1024),
        resizable: false,
        declared: Some(1024),
    };
    assert_eq!(model.context(), context);
    let decode = model.graph_of(model.signature(Some("decode")).unwrap());
    assert_eq!((decode.index, decode.nodes.len()), (2, 95));
    let norm = decode.nodes.iter().find(|it| it.is_composite()).unwrap();
    assert_eq!(norm.detail.as_deref(), Some("odml.rms_norm"));
    let body = &model.graphs()[norm.calls[0]];
    assert!(body.name.starts_with("odml.rms_norm.impl"));
    assert_eq!(norm.arithmetic, arithmetic::total(&body.nodes));
    assert!(norm.arithmetic > Some(64));
}

#[test]
fn every_cut_off_model_is_called_truncated() {
    for name in ["fp16_overflow.tflite", "tiny_composite.litertlm"] {
        let bytes = std::fs::read(example(name)).unwrap();
        // The last few bytes may be padding.
        for length in (2..bytes.len() - 8).step_by(bytes.len() / 1000) {
            let problem = Model::from_bytes(&bytes[..length]).err();
            let is_truncated = matches!(problem, Some(Problem::Truncated { .. }));
            assert!(is_truncated, "{name} at {length}: {problem:?}");
        }
    }
}

#[test]
fn mutated_models_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, rounds) in [
        ("fp16_overflow.tflite", 5_000),
        ("conv_int8.tflite", 2_000),
        ("tiny_composite.litertlm", 200),
    ] {
        assert_read_or_refused(name, rounds, |bytes| {
            for _ in 0..random.usize(1..8) {
                // Mostly near the start, where the structure is.
                let reach = random.usize(1..bytes.len() / 4);
                let at = 4 * random.usize(..reach);
                let any = random.u32(..);
                let small = random.u32(..999);
                let word = random.choice([0, 1, u32::MAX, i32::MAX as u32, any, small]);
                bytes[at..at + 4].copy_from_slice(&word.unwrap().to_le_bytes());
            }
        });
    }
}

#[test]
fn mutated_onnx_models_are_read_or_refused() {
    const STRUCTURE_BYTES: usize = 1000;
    let mut random = fastrand::Rng::with_seed(1);
    assert_read_or_refused("conv_f32.onnx", 2_000, |bytes| {
        let length = bytes.len();
        let from_either_end = random.usize(..2 * STRUCTURE_BYTES) + length - STRUCTURE_BYTES;
        bytes[from_either_end % length] = random.u8(..);
    });
}

#[test]
fn mutated_text_graphs_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    for name in ["invented_program.mil", "invented_graph.json"] {
        let name = format!("../../tests/fixtures/graphs/{name}");
        assert_read_or_refused(&name, 1_500, |bytes| {
            let at = random.usize(..bytes.len() - 8);
            let noise = random.choice(["", "(", "]", "\"", "é", "99999999999", ", ", "<"]);
            bytes.splice(at..at + random.usize(..8), noise.unwrap().bytes());
        });
    }
}

/// Some mutated copies of an example must be refused, and the others must have sound indices.
fn assert_read_or_refused(name: &str, rounds: usize, mut mutate: impl FnMut(&mut Vec<u8>)) {
    let original = std::fs::read(example(name)).unwrap();
    let mut refused = 0;
    for _ in 0..rounds {
        let mut bytes = original.clone();
        mutate(&mut bytes);
        let Ok(model) = Model::from_bytes(&bytes) else {
            refused += 1;
            continue;
        };
        // The summary looks up the tensor of every port, and every tensor of every node.
        let summary = summary::Summary::of(&model, true);
        assert_eq!(summary.subgraphs.len(), model.graphs.len());
        let mut calls = model.nodes().flat_map(|node| &node.calls);
        assert!(calls.all(|call| *call < model.graphs.len()));
    }
    assert!(0 < refused && refused < rounds, "{name}: {refused}");
}

#[test]
fn a_quoted_size_is_no_symbol() {
    let text = br#"{"nodes": [], "tensors": {"w": {"shape": ["8", 2], "dtype": "f32", "storage": "constant"}}}"#;
    let model = Model::from_bytes(text).unwrap();
    assert_eq!(model.graphs()[0].tensors[0].bytes(), Some(64));
}

#[test]
fn a_small_file_cannot_describe_a_vast_graph() {
    // A model whose 4,000 subgraphs are all one table, as are that table's 4,000 tensors.
    const COUNT: u32 = 4_000;
    let pointers = |skip: u32| (0..COUNT).map(move |at| 4 * (COUNT - at) + skip);
    let mut words = vec![20, u32::from_le_bytes(*b"TFL3"), 10 | 12 << 16, 4, 8];
    words.extend([12, 3, 4, COUNT].into_iter().chain(pointers(8)));
    words.extend([6 | 8 << 16, 4, 8, 4, COUNT].into_iter().chain(pointers(4)));
    words.extend([4 | 4 << 16, 4]);
    let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    let problem = Model::from_bytes(&bytes).unwrap_err().to_string();
    assert!(problem.contains("implausibly large"), "{problem}");
}
