//! `bench inspect`, on every format that it reads and on files that it must refuse.

use serde_json::{Value, json};

use crate::support::{Folder, model, project, shared};

fn fixture(name: &str) -> String {
    let path = project("tests/fixtures/graphs").join(name);
    path.display().to_string()
}

fn inspect(path: &str) -> Value {
    Folder::new()
        .bench(&["inspect", path, "--json"])
        .exits(0)
        .json()[0]
        .take()
}

fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

#[test]
fn counts_ops_weights_and_arithmetic() {
    let found = inspect(&model("conv_int8.tflite"));
    let graph = &found["subgraphs"][0];
    let ops = json!({"CONV_2D": 3, "MEAN": 1, "FULLY_CONNECTED": 1, "SOFTMAX": 1});
    assert_eq!(graph["op_counts"], ops);
    let multiply_adds = 9 * (32 * 32 * 16 * 3 + 16 * 16 * 32 * 16 + 8 * 8 * 64 * 32);
    assert_eq!(graph["op_arithmetic"]["CONV_2D"], 2 * multiply_adds);
    let filters = 9 * (16 * 3 + 32 * 16 + 64 * 32) + 10 * 64;
    let biases = 4 * (16 + 32 + 64 + 10);
    let axes = 8;
    assert_eq!(found["weight_bytes"], filters + biases + axes);
    assert_eq!(found["weights"][0]["bytes"], filters);
    assert_eq!(found["weights"][0]["quantization"], "per_tensor");
    assert_eq!(found["signatures"][0]["outputs"][0]["zero_point"], -128);
    assert_eq!(found["preflight"]["predicted_refusals"], json!([]));
}

#[test]
fn predicts_what_the_gpu_refuses() {
    let preflight = inspect(&model("gpu_partial.tflite"))["preflight"].take();
    let kinds = json!(["tensor_rank", "data_type", "unsupported_op"]);
    assert_eq!(each(&preflight["predicted_refusals"], "kind"), kinds);
    assert_eq!(
        each(&preflight["predicted_refusals"], "nodes"),
        json!([4, 3, 1])
    );
    assert_eq!(preflight["predicted_gpu_nodes"], json!([3]));
    let hybrid = Folder::new().bench(&["inspect", &model("tiny_hybrid.litertlm")]);
    (hybrid.exits(0).says("predictions: nothing was run"))
        .says("tensors above rank 4 in LlamaMLP")
        .says("prefill_128: the GPU would take 67 of 107 nodes");
}

#[test]
fn reads_a_bundle_of_two_models_with_weights_of_their_own() {
    let found = inspect(&fixture("invented_two_models.litertlm"));
    let jobs = json!(["tf_lite_embedder", "tf_lite_prefill_decode"]);
    assert_eq!(each(&found["subgraphs"], "model_type"), jobs);
    assert_eq!(each(&found["subgraphs"], "index"), json!([0, 0]));
    assert_eq!(each(&found["signatures"], "subgraph"), json!([0, 1]));
    assert_eq!(found["sections"][3]["kind"], "weights");
    assert_eq!(found["weight_bytes"], 2 * (64 + 16));
    let context = json!({"cache": 4096, "resizable": true, "declared": 2048});
    assert_eq!(found["context"], context);
}

#[test]
fn reads_precompiled_and_unsigned_models() {
    let found = inspect(&fixture("invented_precompiled.tflite"));
    assert_eq!(found["npu_target"], "Qualcomm SM8850");
    assert_eq!(found["subgraphs"][0]["op_counts"]["DISPATCH_OP"], 1);
    assert_eq!(found["subgraphs"][0]["arithmetic"], Value::Null);
    assert_eq!(found["preflight"], Value::Null);

    let signature = inspect(&fixture("invented_no_signature.tflite"))["signatures"][0].take();
    assert_eq!(signature["name"], "<placeholder signature>");
    assert_eq!(signature["inputs"][0]["shape"], json!(["?", 4]));
}

#[test]
fn weights_beyond_2_gb_must_be_there() {
    let folder = Folder::new();
    let head = std::fs::read(fixture("invented_beyond_2gb.tflite")).unwrap();
    let path = folder.write("big.tflite", head);
    let cut_off = folder.bench(&["inspect", "big.tflite"]).exits(2);
    cut_off.says("offset 4096 would end at byte 3000004096");
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.set_len(3_000_004_096).unwrap();
    assert_eq!(
        inspect(path.to_str().unwrap())["weight_bytes"],
        3_000_000_016_u64
    );
}

#[test]
fn reads_a_core_ml_program_or_its_folder() {
    let folder = Folder::new();
    let text = std::fs::read_to_string(fixture("invented_program.mil")).unwrap();
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    folder.write("Net.mlmodelc/model.mil", from_windows);
    let found = inspect(folder.path("Net.mlmodelc").to_str().unwrap());
    let [encode, step] = [0, 1].map(|at| &found["subgraphs"][at]);
    assert_eq!(
        encode["op_counts"],
        json!({"linear": 1, "split": 1, "matmul": 1})
    );
    assert_eq!(
        encode["constant_op_counts"],
        json!({"const": 3, "constexpr_lut_to_dense": 1})
    );
    assert_eq!(encode["op_arithmetic"]["linear"], 2 * 2 * 64 * 32);
    assert_eq!(encode["op_arithmetic"]["matmul"], 2 * 32 * 32 * 2);
    assert_eq!(
        (&step["node_count"], &step["arithmetic"]),
        (&json!(6), &Value::Null)
    );
    assert_eq!(step["storage_counts"]["state"], 1);
    assert_eq!(
        each(&found["signatures"][0]["outputs"], "name"),
        json!(["gram", "h"])
    );
    assert_eq!(
        each(&found["weights"], "type"),
        json!(["INT4", "UINT4", "FLOAT16"])
    );
    let schemes = json!(["affine", "lookup_table", null]);
    assert_eq!(each(&found["weights"], "quantization"), schemes);
    assert_eq!(found["weight_bytes"], 1024 + 1024 + 32 + 128);
    folder
        .bench(&["inspect", "Net.mlmodelc"])
        .says("holds no placement");
}

#[test]
fn core_ml_weights_in_fp8_have_a_name_and_a_size() {
    let text = std::fs::read_to_string(fixture("invented_program.mil")).unwrap();
    for (theirs, ours) in [("fp8e4m3fn", "FLOAT8_E4M3FN"), ("fp8e5m2", "FLOAT8_E5M2")] {
        let folder = Folder::new();
        let path = folder.write("model.mil", text.replace("<int4,", &format!("<{theirs},")));
        let largest = &inspect(path.to_str().unwrap())["weights"][0];
        assert_eq!(
            (&largest["type"], &largest["bytes"]),
            (&json!(ours), &json!(64 * 32))
        );
    }
}

#[test]
fn reads_a_gerbil_graph() {
    let found = inspect(&fixture("invented_graph.json"));
    let graph = &found["subgraphs"][0];
    assert_eq!(graph["family_counts"], json!({"matmul": 2, "layout": 2}));
    let storage = json!({"activation": 4, "constant": 2, "kv_cache": 1});
    assert_eq!(graph["storage_counts"], storage);
    assert_eq!(found["symbolic_dimensions"], json!(["L_max", "T"]));
    let packed = json!({"type": "UINT4", "quantization": "blockwise", "tensors": 1, "values": 2048, "bytes": 1024});
    assert_eq!(found["weights"][0], packed);
    assert_eq!(found["context_length"], 512);
}

#[test]
fn reads_the_published_program_and_graph() {
    let (Some(program), Some(graph)) = (
        shared("samples/audio-tower.mil"),
        shared("samples/gerbil-qwen2-q4.graph.json"),
    ) else {
        return;
    };
    let program = inspect(program.to_str().unwrap());
    let ops = each(&program["subgraphs"], "op_counts");
    assert_eq!(each(&ops, "linear"), json!([119, 119, 119]));
    assert_eq!(each(&ops, "matmul"), json!([36, 36, 36]));
    assert_eq!(program["weight_bytes"], 220_570_176);
    let graph = inspect(graph.to_str().unwrap())["subgraphs"][0].take();
    assert_eq!(graph["node_count"], 30);
    assert_eq!(graph["op_counts"]["MatMulInt4"], 15);
}

#[test]
fn tells_what_differs_within_and_across_formats() {
    let differences = |first: &str, second: &str| {
        let ran = Folder::new().bench(&["inspect", first, second, "--json"]);
        let mut found = ran.exits(0).json();
        serde_json::from_value::<Vec<Value>>(found[1]["differences"].take()).unwrap()
    };
    let llama = model("tiny_llama.litertlm");
    let conv = model("conv_f32.tflite");
    assert!(differences(&conv, &conv).is_empty());
    let within = differences(&llama, &model("tiny_hybrid.litertlm"));
    assert!(within.contains(&json!({"topic": "op", "name": "CUMSUM", "first": null, "this": 5})));
    assert!(
        within.contains(&json!({"topic": "nodes", "name": "decode", "first": 115, "this": 151}))
    );
    let across = differences(&conv, &fixture("invented_graph.json"));
    assert!(across.contains(&json!({"topic": "family", "name": "matmul", "first": 1, "this": 2})));
    assert!(across.iter().all(|difference| difference["topic"] != "op"));
}

#[test]
fn bad_files_each_get_their_cause() {
    const READS: &str = "give a .tflite or .onnx model, a .litertlm bundle, a Core ML text program";
    let read = |path: String| std::fs::read(path).unwrap();
    let conv = read(model("conv_f32.tflite"));
    let bundle = read(model("tiny_llama.litertlm"));
    let program = read(fixture("invented_program.mil"));
    let graph = read(fixture("invented_graph.json"));
    let dangling = String::from_utf8_lossy(&graph).replace(r#"["cache"]"#, r#"["gone"]"#);
    let deep = format!("program(1.0) {{ func f<ios16>({}", "state<".repeat(100_000));
    let cases: [(&[u8], &str); 13] = [
        (b"", "is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
            "git lfs pull",
        ),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (&conv[..50_000], "but there are only 50000"),
        (&bundle[..100_000], "would end at byte 489656"),
        (&program[..1000], "line 9: the file is truncated"),
        (&graph[..500], "the file is truncated"),
        (
            dangling.as_bytes(),
            r#"line 15: the tensor "gone" is not declared"#,
        ),
        (deep.as_bytes(), "less nesting"),
        (
            br#"{"version":3,"sources":["a.js"],"mappings":"AAAA"}"#,
            READS,
        ),
        (b"diff --git a/package.json b/package.json\n", READS),
        (
            b"\x08\x08\x12\x07pytorch\x1a\x032.1:\x00",
            "is corrupt at offset 18",
        ),
        (b"{ not even JSON", READS),
    ];
    let folder = Folder::new();
    for (contents, cause) in cases {
        folder.write("model.tflite", contents);
        let ran = folder.bench(&["inspect", &model("conv_f32.tflite"), "model.tflite"]);
        assert_eq!(
            ran.exits(2).says("error: model.tflite ").says(cause).stdout,
            ""
        );
    }
    folder
        .bench(&["inspect", "absent.tflite"])
        .exits(2)
        .says("does not exist");
    folder.bench(&["inspect", "."]).exits(2).says(READS);
}

#[test]
fn names_in_a_model_cannot_steer_the_terminal() {
    let folder = Folder::new();
    let graph = std::fs::read_to_string(fixture("invented_graph.json")).unwrap();
    folder.write(
        "g.json",
        graph.replace("InventedForTests", r"\u001b[2Jname"),
    );
    let ran = folder
        .bench(&["inspect", "g.json", "--nodes"])
        .exits(0)
        .says("[2Jname");
    assert!(!ran.stdout.contains('\u{1b}'));
}

/// What `bench inspect` prints for a model, under a path that is the same on every computer.
fn page(name: &str) -> String {
    let folder = Folder::new();
    folder.write("model.tflite", std::fs::read(model(name)).unwrap());
    folder.bench(&["inspect", "model.tflite"]).exits(0).stdout
}

#[test]
fn a_model_with_refusals_is_told_in_one_screen() {
    insta::assert_snapshot!(page("gpu_partial.tflite"));
}

#[test]
fn a_wrong_kernel_is_predicted_with_its_cause() {
    insta::assert_snapshot!(page("exports/mixed_rank.tflite"));
}

#[test]
fn ops_and_composites_are_predicted_by_the_kernels_that_the_gpu_has() {
    for (name, expected) in [
        ("faults/relu_0_to_1.tflite", json!([["RELU_0_TO_1"]])),
        ("faults/refused_composite.tflite", json!([["odml.softmax"]])),
        ("bundles/qwen3_5_grouped_int8.litertlm", json!([])),
    ] {
        let Some(path) = shared(&format!("models/{name}")) else {
            return;
        };
        let found = inspect(path.to_str().unwrap());
        assert_eq!(
            each(&found["preflight"]["predicted_refusals"], "ops"),
            expected,
            "{name}"
        );
    }
}

#[test]
fn warns_of_a_tensor_that_a_phone_cannot_hold() {
    let Some(path) = shared("models/bundles/granite_h_wide_int8.litertlm") else {
        return;
    };
    let ran = Folder::new().bench(&["inspect", path.to_str().unwrap()]);
    ran.exits(0)
        .says("too large for many phones")
        .says("node 55 (MUL) in prefill_256")
        .says("contractions");
}
