//! The figures, against numpy and Google's Python packages.

use serde_json::Value;

use super::{copy_example, python_in, quality, run, with_files};
use crate::support::{Folder, Ran, project};

#[track_caller]
fn assert_close(ours: &Value, expected: f64) {
    let difference = ours.as_f64().map(|ours| (ours - expected).abs());
    assert!(
        difference.is_some_and(|difference| difference <= 1e-4 * expected.abs()),
        "{ours} is not {expected}"
    );
}

#[test]
fn the_figures_are_numpys_however_the_data_is_saved() {
    let Some(folder) = with_files() else { return };
    folder.write("folder/README.txt", "stray");
    folder.write("folder/class 0/._3.npy", "macOS");
    copy_example(&folder, "conv_int8.tflite");
    copy_example(&folder, "conv_f32.tflite");
    let expected = std::fs::read(folder.path("expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    for (model, data, reference) in [
        ("rounded", "data.npz", "original.tflite"),
        ("rounded", "batched.npz", "golden.npz"),
        ("rounded", "fortran.npz", "golden.npz"),
        ("rounded", "folder", "original.tflite"),
        ("conv_int8", "conv.npz", "conv_f32.tflite"),
    ] {
        let found = quality(
            &folder,
            &format!("{model}.tflite --data {data} --reference {reference}"),
        );
        assert_eq!(
            (&found["samples"], &found["reference"]),
            (&40.into(), &reference.into())
        );
        for (figure, value) in expected[model].as_object().unwrap() {
            let ours = found.get(figure).unwrap_or(&found["outputs"][0][figure]);
            assert_close(ours, value.as_f64().unwrap());
        }
    }
}

#[test]
fn the_record_has_the_datas_digest_and_saved_outputs_serve_as_a_reference() {
    let Some(folder) = with_files() else { return };
    let first = quality(
        &folder,
        "original.tflite --data data.npz --save-outputs saved",
    );
    let sum = Ran::of(std::process::Command::new("sha256sum").arg(folder.path("data.npz")));
    assert_eq!(first["data"]["sha256"], sum.stdout[..64]);
    assert_eq!(
        (&first["accuracy"], &first["reference"]),
        (&1.0.into(), &Value::Null)
    );
    let again = quality(
        &folder,
        "original.tflite --data data.npz --reference saved/original-host-cpu.npz",
    );
    assert_eq!(again["outputs"][0]["max_abs_diff"], 0.0);
}

#[test]
fn a_float_and_an_int8_model_get_the_same_noise() {
    let folder = Folder::new();
    copy_example(&folder, "conv_int8.tflite");
    copy_example(&folder, "conv_f32.tflite");
    let found = quality(
        &folder,
        "conv_f32.tflite --reference conv_int8.tflite --samples 3",
    );
    assert!(
        found["outputs"][0]["sqnr_db"].as_f64() > Some(25.0),
        "{found}"
    );
    assert_eq!(
        (&found["samples"], &found["data"]),
        (&3.into(), &Value::Null)
    );
}

#[test]
fn the_perplexity_is_that_of_googles_python_api() {
    let folder = Folder::new();
    let Some(mut python) = python_in(&folder, "litert-lm==0.18.1") else {
        return;
    };
    folder.write(
        "text.txt",
        "\u{feff}the quick brown fox\r\njumps over a dog",
    );
    copy_example(&folder, "tiny_trained.litertlm");
    copy_example(&folder, "tiny_llama.litertlm");
    python.arg(project("tests/fixtures/quality/perplexity.py"));
    let expected = Ran::of(python.args(["tiny_trained.litertlm", "text.txt"])).exits(0);
    let words = "tiny_trained.litertlm --text text.txt --prefill-tokens 8 --decode-tokens 2";
    let found = quality(
        &folder,
        &format!("{words} --reference tiny_llama.litertlm --no-check"),
    );
    assert_close(
        &found["perplexity"],
        expected.stdout.trim().parse().unwrap(),
    );
    assert!(
        found["reference_perplexity"].is_number()
            && found["reference_perplexity"] != found["perplexity"]
    );
    run(&folder, &format!("{words} --max-perplexity 1"))
        .exits(1)
        .says("; the limit is at most 1.00");
}
