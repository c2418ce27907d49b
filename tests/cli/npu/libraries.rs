//! A phone's way to its NPU, with real libraries: LiteRT's for Intel run on OpenVINO's CPU device.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::logs::holds;
use crate::support::{Folder, model, python};

/// The folder of a Python package. `None`: the test was skipped.
fn package(requirement: &str, name: &str) -> Option<PathBuf> {
    let lib = python::with(requirement)?.with_file_name("lib");
    let python = lib.read_dir().unwrap().next().unwrap().unwrap().path();
    Some(python.join("site-packages").join(name))
}

fn litert(version: &str) -> Option<PathBuf> {
    package(
        &format!("ai-edge-litert=={version}"),
        "ai_edge_litert/vendors",
    )
}

/// A folder whose profile `npu` is this computer, with these libraries.
fn with_profile(soc: &str, libraries: &[&Path], more: &str) -> Folder {
    let folder = Folder::new();
    let profile = format!(
        "transport = 'local'\naccelerators = ['npu']\n[npu]\nsoc = '{soc}'\nfolders = {libraries:?}\n{more}"
    );
    folder.write("devices/npu.toml", profile);
    folder
}

#[test]
fn intels_libraries_compile_and_dispatch_and_their_cpu_device_has_no_speed() {
    let openvino = package("openvino==2026.3.1", "openvino/libs");
    let Some((litert, openvino)) = litert("2.3.0").zip(openvino) else {
        return;
    };
    let on_cpu = "options = { 'graph.-1.graph_backend' = 0 }";
    let folder = with_profile("Lunar Lake", &[&litert, &openvino], on_cpu);
    let doctor = folder.bench(&["doctor", "--device", "npu"]);
    doctor.says("can compile one on the device");
    let run = [
        "run",
        &model("exports/bert.tflite"),
        "--device",
        "npu",
        "--repeats",
        "2",
        "--json",
    ];
    let cells = folder.bench(&run).exits(0).says("its CPU device").json();
    let expected = json!([{"accelerator": "npu", "verdict": "full", "delegated_ops": 121,
        "output_check": "right", "latency_p50_ms": null, "peak_mem_mb": null}]);
    holds(&cells, &expected, "bert");
    assert_eq!(cells[0]["estimates"], json!({}));
}

#[test]
fn libraries_with_the_newer_interface_are_refused_with_the_version_that_fits() {
    let Some(litert) = litert("2.4.1") else {
        return;
    };
    let folder = with_profile("MT6991", &[&litert, Path::new("sdk")], "");
    // No wheel has these two, and they are not what is checked here.
    folder.write("sdk/libLiteRtDispatch_MediaTek.so", "invented");
    folder.write("sdk/libneuronusdk_adapter.mtk.so", "invented");
    let message = "as it is from LiteRT 2.4 or later. Runtime 0.18.1 needs that of LiteRT 2.3.0";
    let run = ["run", &model("conv_f32.tflite"), "--device", "npu"];
    folder.bench(&run).exits(3).says(message);
    folder.bench(&["doctor", "--device", "npu"]).says(message);
}

#[test]
fn qualcomms_plugin_gets_the_sdk_and_every_library_that_it_needs() {
    let Some(litert) = litert("2.3.0") else {
        return;
    };
    let folder = with_profile("SM8850", &[&litert, Path::new("sdk")], "");
    for name in [
        "System",
        "Htp",
        "HtpV81Stub",
        "HtpV81Skel",
        "HtpPrepare",
        "Ir",
        "Saver",
    ] {
        folder.write(&format!("sdk/libQnn{name}.so"), "invented");
    }
    folder.write("sdk/libLiteRtDispatch_Qualcomm.so", "invented");
    let run = ["run", &model("conv_f32.tflite"), "--device", "npu"];
    let backend = folder.path("sdk/libQnnHtp.so");
    fs::write(&backend, "invented v2.47.0.260601120000").unwrap();
    let too_old = "need QAIRT 2.50, but the folders hold QAIRT 2.47";
    folder.bench(&run).exits(3).says(too_old);
    fs::write(&backend, "invented v2.50.40.260831140417").unwrap();
    folder
        .bench(&run)
        .exits(3)
        .says("is linked with libQnnLpai.so");
}
