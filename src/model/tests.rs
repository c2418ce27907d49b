use super::*;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples/models")
        .join(name)
}

fn open(name: &str) -> Model {
    Model::open(&example(name)).unwrap()
}

fn read(bytes: &[u8]) -> Result<Contents, Problem> {
    read::any(&Source::new(bytes, &|| ())).map(|(_, contents)| contents)
}

#[test]
fn reads_signatures_types_and_quantisation() {
    let names: Vec<_> = (open("multi_sig.tflite").signatures().iter())
        .map(|signature| (signature.name.clone(), signature.graph))
        .collect();
    let expected = [("prefill_32", 0), ("prefill_8", 1), ("decode", 2)];
    assert_eq!(
        names,
        expected.map(|(name, graph)| (name.to_owned(), graph))
    );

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
    let norm = decode
        .nodes
        .iter()
        .find(|node| node.is_composite())
        .unwrap();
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
            let problem = read(&bytes[..length]).err();
            let is_truncated = matches!(problem, Some(Problem::Truncated { .. }));
            assert!(is_truncated, "{name} at {length}: {problem:?}");
        }
    }
}

#[test]
fn mutated_models_are_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, rounds) in [
        ("fp16_overflow.tflite", 10_000),
        ("conv_int8.tflite", 3_000),
        ("tiny_composite.litertlm", 400),
    ] {
        let original = std::fs::read(example(name)).unwrap();
        let mut refused = 0;
        for _ in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..8) {
                // Mostly near the start, where the structure is.
                let reach = random.usize(1..bytes.len() / 4);
                let at = 4 * random.usize(..reach);
                let word = [
                    0,
                    1,
                    u32::MAX,
                    i32::MAX as u32,
                    random.u32(..),
                    random.u32(..999),
                ];
                bytes[at..at + 4].copy_from_slice(&random.choice(word).unwrap().to_le_bytes());
            }
            match read(&bytes) {
                Ok(contents) => assert_indices_hold(&contents),
                Err(_) => refused += 1,
            }
        }
        assert!(0 < refused && refused < rounds, "{name}: {refused}");
    }
}

fn assert_indices_hold(contents: &Contents) {
    for graph in &contents.graphs {
        for node in &graph.nodes {
            let count = node.inputs.len() + node.outputs.len();
            assert_eq!(graph.tensors_of(node).count(), count);
            assert!(node.calls.iter().all(|call| *call < contents.graphs.len()));
        }
    }
    for signature in &contents.signatures {
        let tensors = contents.graphs[signature.graph].tensors.len();
        let mut ports = signature.inputs.iter().chain(&signature.outputs);
        assert!(ports.all(|port| port.tensor < tensors));
    }
}

#[test]
fn a_cut_changes_one_signature_only() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("cut.tflite");
    let model = open("multi_sig.tflite");
    cut_after(&model, Some("prefill_8"), 0, &out).unwrap();
    let cut = Model::open(&out).unwrap();
    let nodes: Vec<_> = cut.graphs().iter().map(|graph| graph.nodes.len()).collect();
    assert_eq!(nodes, [2, 1, 2]);
    let signature = cut.signature(Some("prefill_8")).unwrap();
    let output = &cut.graph_of(signature).tensors[signature.outputs[0].tensor];
    assert_eq!(output.shape, [Dim::Fixed(8), Dim::Fixed(96)]);
    let beyond = cut_after(&model, None, 2, &out);
    assert!(matches!(beyond, Err(CutError::NoResult(2))));
}
