//! `bench cut`.

use serde_json::Value;

use super::{file_names, with_gpu};
use crate::support::{Folder, Ran, model};

/// Runs `out.tflite` on its saved inputs.
fn run_cut(folder: &Folder, accelerator: &str, flags: &[&str]) -> Option<Value> {
    let mut command = with_gpu(folder)?;
    command.args([
        "run",
        "out.tflite",
        "--data",
        "out.npz",
        "--repeats",
        "1",
        "--json",
    ]);
    command.args(["--accelerator", accelerator]).args(flags);
    Some(Ran::of(&mut command).json()[0].clone())
}

#[test]
fn a_wrong_kernel_stays_wrong_by_itself_and_with_noise_for_weights() {
    let original = model("exports/mixed_rank.tflite");
    let mut files = Vec::new();
    for flags in [&[][..], &["--noise"]] {
        let folder = Folder::new();
        let Some(mut command) = with_gpu(&folder) else {
            return;
        };
        command.args(["cut", &original, "--nodes", "0-1", "-o", "out.tflite"]);
        Ran::of(command.args(flags)).exits(0).says("2 nodes");
        assert_eq!(file_names(&folder), ["out.npz", "out.tflite"]);
        assert_eq!(
            run_cut(&folder, "gpu", &[]).unwrap()["output_check"],
            "wrong"
        );
        files.push(std::fs::read(folder.path("out.tflite")).unwrap());
    }
    // Most of so small a file is its matrix of weights, with 32 rows of 128 bytes.
    let original = std::fs::read(original).unwrap();
    let shared_runs = |file: &[u8]| {
        let is_shared = |run: &&[u8]| original.windows(128).any(|other| other == *run);
        let is_varied = |run: &&[u8]| run.iter().filter(|byte| **byte == 0).count() < 16;
        file.chunks_exact(128)
            .filter(is_varied)
            .filter(is_shared)
            .count()
    };
    assert!(shared_runs(&files[0]) > 20);
    assert_eq!(shared_runs(&files[1]), 0);
}

#[test]
fn the_last_nodes_on_their_saved_inputs_give_the_models_own_outputs() {
    for (name, nodes) in [("conv_f32.tflite", "2-5"), ("conv_int8.tflite", "1-5")] {
        let folder = Folder::new();
        let original = model(name);
        let cut = ["cut", &original, "--nodes", nodes, "-o", "out.tflite"];
        folder.bench(&cut).exits(0).says("4 samples");
        let size = |path: &std::path::Path| path.metadata().unwrap().len();
        assert!(size(&folder.path("out.tflite")) < size(original.as_ref()));

        let mut saved = Vec::new();
        for source in [
            [&*original, "--samples", "4"],
            ["out.tflite", "--data", "out.npz"],
        ] {
            let outputs = Folder::new();
            let mut command = folder.command();
            command
                .arg("run")
                .args(source)
                .args(["--accelerator", "cpu", "--repeats", "1"]);
            Ran::of(command.arg("--save-outputs").arg(outputs.path(""))).exits(0);
            let file = std::fs::File::open(outputs.path(&file_names(&outputs)[0])).unwrap();
            let mut arrays = zip::ZipArchive::new(file).unwrap();
            saved.push(arrays.by_index(0).unwrap().crc32());
        }
        assert_eq!(saved[0], saved[1], "{name}");
    }
}

#[test]
fn a_composite_of_a_bundle_is_cut_with_its_body() {
    let folder = Folder::new();
    let original = model("tiny_composite.litertlm");
    let cut = [
        "cut",
        &original,
        "--signature",
        "decode",
        "--nodes",
        "0-12",
        "-o",
        "out.tflite",
    ];
    folder.bench(&cut).exits(0).says("inputs are not saved");
    folder
        .bench(&["inspect", "out.tflite"])
        .exits(0)
        .says("odml.rms_norm");
    folder
        .bench(&[
            "run",
            "out.tflite",
            "--accelerator",
            "cpu",
            "--repeats",
            "1",
        ])
        .exits(0);
}

#[test]
fn bad_input_gets_one_message_and_writes_nothing() {
    let folder = Folder::new();
    for name in ["conv_f32.tflite", "multi_sig.tflite", "conv_f32.onnx"] {
        folder.write(name, std::fs::read(model(name)).unwrap());
    }
    folder.write("taken.npz", "mine");
    let names = file_names(&folder);
    for (args, words) in [
        (
            "conv_f32.tflite --nodes 2-6",
            "there is no node 6: the graph has 6 nodes",
        ),
        ("conv_f32.tflite --nodes 4-2", "the lower number first"),
        ("conv_f32.tflite --nodes -1-2", "such as 27-30"),
        (
            "conv_f32.tflite --nodes 1 -o conv_f32.tflite",
            "is the input model",
        ),
        (
            "conv_f32.tflite --nodes 1 -o taken.tflite",
            "taken.npz, which is taken",
        ),
        (
            "conv_f32.tflite --nodes 1 --repeats 2",
            "belongs to `bench run`",
        ),
        ("multi_sig.tflite --nodes 1", "choose one with --signature"),
        ("conv_f32.onnx --nodes 1", "only a .tflite model"),
    ] {
        let ran = Ran::of(folder.command().arg("cut").args(args.split(' ')));
        assert_eq!(
            ran.exits(2).says(words).stderr.matches("error").count(),
            1,
            "{args}"
        );
    }
    assert_eq!(file_names(&folder), names);
}
