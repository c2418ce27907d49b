//! Where each node ran, from a log and its model.

use std::process::Command;

use serde_json::{Value, json};

use crate::logs::read_fixture;
use crate::support::{Folder, Ran, model, project, python, rig};

fn audit(log: &str, model: &str) -> Ran {
    let folder = Folder::new();
    folder.write("run.log", log);
    folder.bench(&["audit", "run.log", "--model", model, "--json"])
}

/// The nodes of a placed graph whose `field` is `value`.
fn nodes_with(graph: &Value, field: &str, value: &str) -> Vec<usize> {
    let nodes = graph["nodes"].as_array().unwrap().iter().enumerate();
    (nodes
        .filter(|(_, node)| node[field] == value)
        .map(|(at, _)| at))
    .collect()
}

fn gains(run: &Value) -> Value {
    let causes = run["causes"].as_array().unwrap().iter();
    causes
        .map(|cause| json!([cause["kind"], cause["nodes_won_back"]]))
        .collect()
}

#[test]
fn tells_refused_nodes_from_those_left_with_them_and_ranks_the_causes() {
    let ran = audit(
        &read_fixture("host/tfl_gpu_partial_gpu.log"),
        &model("gpu_partial.tflite"),
    );
    let run = &ran.exits(0).json()[0];
    let graph = &run["placement"]["graphs"][0];
    assert_eq!(nodes_with(graph, "ran_on", "gpu"), [6, 7, 8]);
    assert_eq!(
        nodes_with(graph, "left_off", "refused"),
        [2, 3, 4, 5, 9, 10, 11, 14]
    );
    assert_eq!(
        nodes_with(graph, "left_off", "stranded"),
        [0, 1, 12, 13, 15, 16]
    );
    assert_eq!(
        (&graph["delegated_partitions"], &graph["cpu_stretches"]),
        (&json!(1), &json!(2))
    );
    // One 4 × 64 tensor goes in, and one comes out for two nodes to use.
    assert_eq!(graph["crossing_bytes"], 2 * 4 * 64 * 4);
    let dense = 2.0 * 4.0 * 64.0 * 64.0;
    let all = 6.0 * dense + 2.0 * 8.0 * 10.0 * 64.0 + 4.0 * 256.0;
    assert_eq!(graph["share_by_arithmetic"], 3.0 * dense / all);
    let ranked = json!([
        ["tensor_rank", 6],
        ["data_type", 5],
        ["unsupported_op", 2],
        ["other", 0]
    ]);
    assert_eq!(gains(run), ranked);
    let symptom = "these nodes have tensors above rank 4, so fix that first";
    assert_eq!(run["causes"][3]["remedy"], symptom);
}

#[test]
fn blames_the_hybrid_model_on_its_mlp() {
    let ran = audit(
        &read_fixture("host/lm_hybrid_gpu_verbose.log"),
        &model("tiny_hybrid.litertlm"),
    );
    let run = &ran.exits(1).json()[0];
    assert_eq!(run["causes"][0]["kind"], "tensor_rank");
    assert_eq!(run["causes"][0]["modules"], json!(["LlamaMLP"]));
    let graph = &run["placement"]["graphs"][0];
    assert_eq!(nodes_with(graph, "ran_on", "gpu").len(), 67);
    let refused = nodes_with(graph, "left_off", "refused");
    assert_eq!(refused, [63, 64, 65, 66, 67, 68, 69, 75]);
    assert!(
        refused
            .iter()
            .all(|at| graph["nodes"][at]["module"] == "LlamaMLP")
    );
}

#[test]
fn finds_xnnpack_s_nodes_once_composites_are_inlined() {
    let ran = audit(
        &read_fixture("host/lm_composite_cpu_verbose.log"),
        &model("tiny_composite.litertlm"),
    );
    let placement = &ran.exits(0).json()[0]["placement"];
    assert_eq!(placement["disagreements"], json!([]));
    let decode = &placement["graphs"][2];
    assert_eq!(decode["nodes"].as_array().unwrap().len(), 120);
    assert_eq!(nodes_with(decode, "ran_on", "xnnpack").len(), 109);
}

#[test]
fn counts_that_the_graph_cannot_give_are_shown_alone() {
    let log = read_fixture("host/tfl_gpu_partial_gpu.log")
        .replace(
            "3 operations will run on the GPU",
            "12 operations will run on the GPU",
        )
        .replace("remaining 14", "remaining 5");
    let run = &audit(&log, &model("gpu_partial.tflite")).exits(0).json()[0];
    assert_eq!(run["delegated_ops"], 12);
    assert_eq!(run["placement"]["graphs"], json!([]));
    let why = run["placement"]["disagreements"][0].as_str().unwrap();
    assert!(
        why.contains("took 12 of 17") && why.contains("give 3 of 17"),
        "{why}"
    );
    assert_eq!(run["causes"][0]["nodes_won_back"], Value::Null);
}

#[test]
fn a_line_that_names_no_tensor_is_pinned_down_by_the_counts() {
    let log = |on_gpu| refusal_log("CONV_2D: An invented reason.", on_gpu, 6 - on_gpu);
    let placement =
        |on_gpu| audit(&log(on_gpu), &model("conv_f32.tflite")).json()[0]["placement"].take();
    // The model starts with three convolutions. Only refusing the first alone leaves five nodes.
    assert_eq!(
        nodes_with(&placement(5)["graphs"][0], "left_off", "refused"),
        [0]
    );
    // Three are left if the third is refused, whatever became of the two before it.
    let graph = &placement(3)["graphs"][0];
    assert_eq!(nodes_with(graph, "ran_on", "gpu"), [3, 4, 5]);
    assert_eq!(nodes_with(graph, "left_off", "refused"), [2]);
    assert_eq!(graph["nodes"][0]["left_off"], Value::Null);
}

#[test]
fn a_precompiled_model_s_blobs_are_on_the_npu() {
    let log = "Replacing 1 out of 2 node(s) with delegate (DispatchDelegate) node, \
               yielding 2 partitions for subgraph 0 (serving_default).\n";
    let model = project("tests/fixtures/graphs/invented_precompiled.tflite");
    let run = &audit(log, model.to_str().unwrap()).json()[0];
    let graph = &run["placement"]["graphs"][0];
    assert_eq!(nodes_with(graph, "ran_on", "npu"), [0]);
    assert_eq!(graph["share_by_arithmetic"], Value::Null);
}

#[test]
fn a_log_of_another_model_is_noticed() {
    let renamed = read_fixture("host/tfl_gpu_partial_gpu.log").replace(". t", ". other_");
    for (log, other, why) in [
        (
            read_fixture("host/tfl_gpu_partial_gpu.log"),
            "conv_f32.tflite",
            "17 nodes, where the model has 6",
        ),
        (
            read_fixture("host/lm_llama_cpu_verbose.log"),
            "tiny_hybrid.litertlm",
            "where the model has 107",
        ),
        (
            read_fixture("host/lm_hybrid_gpu_verbose.log"),
            "multi_sig.tflite",
            "\"prefill_128\"",
        ),
        (
            renamed,
            "gpu_partial.tflite",
            "a tensor that the model lacks",
        ),
    ] {
        audit(&log, &model(other)).exits(2).says(why);
    }
}

fn refusal_log(lines: &str, on_gpu: usize, on_cpu: usize) -> String {
    format!(
        "ERROR: Following operations are not supported by GPU delegate:\n{lines}\n\
         {on_gpu} operations will run on the GPU, and the remaining {on_cpu} operations will run on the CPU.\n"
    )
}

#[test]
fn a_cause_and_its_nodes_point_to_each_other() {
    let log = read_fixture("host/tfl_gpu_partial_gpu.log");
    let run = &audit(&log, &model("gpu_partial.tflite")).json()[0];
    let nodes = &run["placement"]["graphs"][0]["nodes"];
    let causes = run["causes"].as_array().unwrap();
    for (position, cause) in causes.iter().enumerate() {
        let has_it = |at: &usize| {
            nodes[at]["causes"]
                .as_array()
                .is_some_and(|own| own.contains(&json!(position)))
        };
        let listed = cause["nodes"].as_array().cloned().unwrap_or_default();
        assert_eq!(json!(listed), (0..17).filter(has_it).collect::<Value>());
    }
    assert_eq!(causes[0]["nodes"], json!([2, 3, 4, 5]));
    assert_eq!(causes[2]["nodes"], json!([14]));
    // The fourth is an effect of the first.
    let needed = Vec::from_iter(causes.iter().map(|cause| &cause["must_fix"]));
    assert_eq!(needed, [true, true, true, false]);
    assert!(
        run["advice"]
            .as_str()
            .unwrap()
            .contains("fix all 3 of these")
    );
}

#[test]
fn causes_that_block_only_together_are_said_to() {
    let lines = "ABS: Expected 0 const input tensor(s), but node has 1 const input(s).\n\
                 GATHER_ND: Operation is not supported.";
    let run = &audit(&refusal_log(lines, 79, 25), &model("exports/t5.tflite")).json()[0];
    assert_eq!(gains(run), json!([["other", 0], ["unsupported_op", 0]]));
    let advice = run["advice"].as_str().unwrap();
    assert!(
        advice.contains("fix both of these") && advice.contains("block only together"),
        "{advice}"
    );
}

#[test]
fn ops_outside_xnnpack_are_called_normal() {
    let log = project("tests/fixtures/logs/host/lm_llama_cpu_verbose.log");
    let args = [
        "audit",
        log.to_str().unwrap(),
        "--model",
        &model("tiny_llama.litertlm"),
    ];
    let text = Folder::new()
        .bench(&args)
        .exits(0)
        .says("which is normal")
        .stdout;
    assert!(
        !text.contains("refused") && text.contains("partial, as usual"),
        "{text}"
    );
}

#[test]
fn places_sparse_weights_and_counts_every_equal_partition() {
    let Some(tools) = python::with("ai-edge-litert==2.4.1") else {
        return;
    };
    let folder = Folder::new();
    let mut make = Command::new(tools.join("python"));
    make.arg(project("tests/fixtures/graphs/make_placement_models.py"));
    Ran::of(
        make.env("PYTHONPATH", project("benches"))
            .current_dir(folder.path("")),
    )
    .exits(0);
    let run = |log: String, name| audit(&log, folder.path(name).to_str().unwrap()).json()[0].take();

    let lines =
        "DENSIFY: Operation is not supported.\nDEQUANTIZE: Dequantize for Densify is not supported";
    let sparse = run(refusal_log(lines, 3, 6), "sparse.tflite");
    assert_eq!(
        nodes_with(&sparse["placement"]["graphs"][0], "ran_on", "gpu"),
        [2, 5, 8]
    );
    assert_eq!(gains(&sparse), json!([["unsupported_op", 6]]));

    let log = refusal_log("LOG_SOFTMAX: Operation is not supported.", 1, 998);
    let caveats = run(log, "alternating.tflite")["caveats"].to_string();
    assert!(caveats.contains("499 partitions"), "{caveats}");
}

/// Runs `gpu_partial.tflite` and some seeded graphs on the real GPU delegate, and holds each
/// node's place against the runtime's own profiler.
fn agrees_with_the_profiler(first_seed: u32, graphs: u32) {
    let (Some(driver), Some(tools)) = (rig::software_gpu(), python::with("ai-edge-litert==2.4.1"))
    else {
        return;
    };
    let folder = Folder::new();
    let script = |name: &str| {
        let mut command = Command::new(tools.join("python"));
        command.arg(project("tests/fixtures/graphs").join(name));
        // The profiler takes 100 MB for each model, which is then reused and not mapped anew.
        command.envs([("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "-1")]);
        command
            .env("PYTHONPATH", project("benches"))
            .env("VK_ICD_FILENAMES", &driver);
        command.current_dir(folder.path(""));
        command
    };
    let seeds = [".".to_owned(), first_seed.to_string(), graphs.to_string()];
    Ran::of(script("random_graphs.py").args(seeds)).exits(0);
    let seeds = first_seed..first_seed + graphs;
    let mut models: Vec<_> = seeds.map(|seed| format!("random-{seed}.tflite")).collect();
    models.extend((first_seed == 0).then(|| model("gpu_partial.tflite")));
    let profiles = Ran::of(script("runtime_profile.py").args(&models))
        .exits(0)
        .json();

    let mut run = folder.command();
    run.env("VK_ICD_FILENAMES", &driver)
        .arg("run")
        .args(&models);
    run.args([
        "--accelerator",
        "gpu",
        "--repeats",
        "1",
        "--no-check",
        "--json",
    ]);
    let runs = Ran::of(&mut run).exits(0).json();
    let mut told_kernels = 0;
    for (at, name) in models.iter().enumerate() {
        let placement = &runs[at]["placement"];
        assert_eq!(placement["disagreements"], json!([]), "{name}");
        let on = |kernel| nodes_with(&placement["graphs"][0], "ran_on", kernel);
        let mut on_cpu = [on("xnnpack"), on("plain_kernel"), on("cpu")].concat();
        on_cpu.sort_unstable();
        assert_eq!(json!(on_cpu), profiles[at]["on_cpu"], "{name}");
        if on("cpu").is_empty() {
            assert_eq!(json!(on("plain_kernel")), profiles[at]["plain"], "{name}");
            told_kernels += 1;
        }
    }
    assert!(told_kernels >= models.len() * 9 / 10, "{told_kernels}");
}

#[test]
fn agrees_with_the_profiler_on_gpu_partial_and_25_random_graphs() {
    agrees_with_the_profiler(0, 25);
}

#[test]
fn agrees_with_the_profiler_on_25_more() {
    agrees_with_the_profiler(25, 25);
}
