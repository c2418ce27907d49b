//! Pictures, shapes and seeded inputs.

use serde_json::{Value, json};

use super::{INTERPRETER, python_in, run, saved, with_files};
use crate::support::{Folder, Ran, project};

#[test]
fn a_picture_is_resized_laid_out_and_scaled() {
    let Some(folder) = with_files() else { return };
    let colour = |x, _| [[255, 0, 51], [0, 102, 255]][x as usize].into();
    let picture = image::RgbImage::from_fn(2, 4, colour);
    picture.save(folder.path("two colours.PNG")).unwrap();
    std::fs::rename(folder.path("two colours.PNG"), folder.path("picture")).unwrap();
    run(
        &folder,
        "channels_last.tflite --input picture --pixel-range 0,5 --save-outputs out",
    )
    .exits(0)
    .says("resized to 2x1 RGB, with values from 0 to 5");
    assert_eq!(
        saved(&folder, "channels_last-host-cpu")[0][0],
        json!([[[[5., 0., 1.], [0., 2., 5.]]]])
    );
    run(
        &folder,
        "channels_first.tflite --input t0=picture --pixel-range 0,255 --save-outputs out",
    )
    .exits(0);
    assert_eq!(
        saved(&folder, "channels_first-host-cpu")[0][0],
        json!([[[[255., 0.]], [[0., 102.]], [[51., 255.]]]])
    );
}

#[test]
fn shapes_are_swept_and_an_array_brings_its_own() {
    let Some(folder) = with_files() else { return };
    let shapes = |words: &str| {
        let cells = run(&folder, &format!("open.tflite --json {words}"))
            .exits(0)
            .json();
        let cells = cells.as_array().unwrap().iter();
        Value::from_iter(cells.map(|cell| cell["conditions"]["shapes"]["t0"].clone()))
    };
    assert_eq!(shapes("--shape t0=1x3,1x7"), json!([[1, 3], [1, 7]]));
    assert_eq!(
        shapes("--input t0=five.npy --save-outputs out"),
        json!([[1, 5]])
    );
    assert_eq!(
        saved(&folder, "open-host-cpu-1x5")[0],
        json!([[[0., 1., 2., 3., 4.]]])
    );
}

/// Two models that add the open inputs t0 and t1, and list them in different orders.
const TWO_ORDERS: &str = "
import numpy, pathlib, tflite_builder
for name, order in [('one', 1), ('other', -1)]:
    model = tflite_builder.Builder()
    total = model.node('ADD', [model.input([1, 1]), model.input([1, 1])], [1, 1])
    model.graph.inputs = model.graph.inputs[::order]
    model.finish([total])
    for tensor in model.graph.tensors:
        tensor.shapeSignature = [1, -1]
    model.save(pathlib.Path(name + '.tflite'))
numpy.save('five.npy', numpy.arange(5.0))
";

#[test]
fn a_seeded_input_is_sized_like_an_array_even_if_it_is_shared_with_a_reference() {
    let folder = Folder::new();
    let Some(mut python) = python_in(&folder, INTERPRETER) else {
        return;
    };
    Ran::of(python.args(["-c", TWO_ORDERS])).exits(0);
    for flags in ["", " --reference other.tflite"] {
        let words = format!("one.tflite --input t0=five.npy --json{flags}");
        let cells = run(&folder, &words).exits(0).json();
        let shapes = &cells[0]["conditions"]["shapes"];
        assert_eq!(*shapes, json!({"t0": [1, 5], "t1": [1, 5]}), "{words}");
    }
}

#[test]
fn seeded_inputs_never_fail_a_healthy_model() {
    let Some(folder) = with_files() else { return };
    assert!(
        !run(&folder, "root.tflite --samples 4")
            .exits(0)
            .stdout
            .contains("NaN")
    );
    run(&folder, "hidden_root.tflite")
        .exits(0)
        .says("the seeded inputs are all positive");
    std::fs::copy(
        project("examples/models/exports/qwen3.tflite"),
        folder.path("qwen3.tflite"),
    )
    .unwrap();
    assert!(!run(&folder, "qwen3.tflite").exits(0).stdout.contains("NaN"));
}

#[test]
fn a_suites_paths_are_its_own_or_in_the_home_folder() {
    let Some(folder) = with_files() else { return };
    let suite = r#"
        [[models]]
        path = "~/rounded.tflite"
        data = "../data.npz"
        reference = "~/original.tflite"
        budgets = [{ min_agreement = 1 }]
        [[models]]
        path = "../open.tflite"
        shapes = { t0 = "1x9" }
    "#;
    folder.write("suites/a.toml", suite);
    let mut plan = folder.command();
    plan.args(["plan", "--suite", "suites/a.toml", "--accelerator", "cpu"]);
    Ran::of(plan.env("HOME", folder.path("")))
        .exits(0)
        .says("rounded on cpu")
        .says("1x9");
}
