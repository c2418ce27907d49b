//! One model on several runtimes: its card, the exports and the gate.

use super::*;

/// `net` on LiteRT, ONNX Runtime and two runtimes in a browser, and an imported figure for Core ML.
fn on_five_runtimes() -> Folder {
    let folder = Folder::new();
    let all = [
        ("litert", 1.0),
        ("onnxruntime", 2.0),
        ("litert-js", 3.0),
        ("onnxruntime-web", 4.0),
    ];
    for (runtime, latency) in all {
        measure(&folder, "records", runtime, latency, |it| {
            it["engine"]["runtime"] = json!(runtime);
            if latency > 2.0 {
                it["engine"]["name"] = json!("browser");
                it["engine"]["browser"] =
                    json!({"name": "chromium", "version": "140", "headless": true, "os": "Linux"});
                it["audit"]["gpu_adapter"] = json!({"name": "invented", "software": true});
            }
        });
    }
    let table =
        "model,runtime,device,backend,latency_p50_ms,date\nnet,Core ML,iPhone,ane,5,2026-03-04\n";
    folder.write("figures.csv", table);
    bench(&folder, "import figures.csv").exits(0);
    folder
}

#[test]
fn the_card_gets_a_browser_block_and_rows_for_other_runtimes() {
    let folder = on_five_runtimes();
    let card = read(folder.path("records/cards/net/card.json"));
    let rows = card["cross_runtime"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(rows.map(|row| json!([row["runtime"], row["latency_p50_ms"]]))),
        json!([
            ["Core ML", 5.0],
            ["onnxruntime", 2.005],
            ["onnxruntime-web", 4.01]
        ])
    );
    let in_browser = &card["browser"]["backends"][0];
    assert_eq!(
        json!([
            in_browser["backend"],
            in_browser["latency_p50_ms"],
            in_browser["env"]["webgpu_adapter"]
        ]),
        json!(["webgpu_mldrift", 3.0075, {"description": "invented (software GPU)"}])
    );
    assert_eq!(card["device"]["records"].as_array().unwrap().len(), 1);
    assert_whole(&folder, "records");
}

#[test]
fn a_published_browser_run_on_any_software_driver_is_marked() {
    let folder = Folder::new();
    for (adapter, is_marked) in [("llvmpipe", true), ("SwiftShader", true), ("Adreno", false)] {
        let mut card = invented("card");
        card["browser"]["backends"][0]["env"]["webgpu_adapter"] = json!({"device": adapter});
        folder.write("net/card.json", card.to_string());
        let ran = bench(&folder, "export --format markdown --records net/card.json").exits(0);
        assert_eq!(ran.stdout.contains("software GPU"), is_marked, "{ran:?}");
    }
}

#[test]
fn every_export_has_each_runtime_once() {
    let folder = on_five_runtimes();
    for (format, each_has) in [
        ("junit", "<testcase "),
        ("markdown", "| net |"),
        ("csv", "\nnet,"),
        ("bencher", "\"latency\""),
        ("github-action-benchmark", "\"unit\""),
    ] {
        // A card alone holds the same five.
        for records in ["records", "records/cards/net/card.json"] {
            let ran = folder.bench(&["export", "--format", format, "--records", records]);
            assert_eq!(ran.stdout.matches(each_has).count(), 5, "{}", ran.stdout);
            ran.exits(0)
                .says("Core ML")
                .says("onnxruntime-web")
                .says("litert-js")
                .says("software GPU");
        }
    }
}

#[test]
fn the_gate_refuses_different_runtimes() {
    let folder = on_five_runtimes();
    bench(&folder, "compare litert onnxruntime")
        .exits(2)
        .says("runtime differs: litert against onnxruntime");
    bench(&folder, "compare records records")
        .exits(0)
        .says("4 cells")
        .says("(4 threads, onnxruntime,");
}

#[test]
fn a_run_file_of_another_runtime_is_invalid() {
    let folder = Folder::new();
    folder.write(
        "net__phone.json",
        invented("run_file")
            .to_string()
            .replace("litert-lm", "onnxruntime"),
    );
    bench(&folder, "validate net__phone.json")
        .exits(1)
        .says("env.runtime");
}
