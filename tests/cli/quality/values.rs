//! The values that reach a model, the output that is scored, and the files that are saved.

use serde_json::{Value, json};

use super::{INTERPRETER, python_in, quality, run, saved};
use crate::support::{Folder, Ran, project};

/// A folder with the files of `make_input_models.py`. `None`: the test was skipped.
fn with_models() -> Option<Folder> {
    let folder = Folder::new();
    let mut make = python_in(&folder, INTERPRETER)?;
    Ran::of(make.arg(project("tests/fixtures/quality/make_input_models.py"))).exits(0);
    Some(folder)
}

fn difference(quality: &Value) -> f64 {
    quality["outputs"][0]["max_abs_diff"].as_f64().unwrap()
}

#[test]
fn seeded_ids_span_their_table_and_masks_are_padded_on_either_side() {
    let Some(folder) = with_models() else { return };
    let words = "tokens.tflite --reference tokens.tflite --save-outputs out";
    assert_eq!(quality(&folder, words)["samples"], 4);
    let [rows, scores]: [Vec<[[f32; 12]; 1]>; 2] =
        serde_json::from_value(saved(&folder, "tokens-host-cpu")).unwrap();
    let rows = rows.as_flattened().as_flattened();
    assert!([2.0, 998.0, 999.0].iter().all(|row| rows.contains(row)));
    let hidden_ends = scores.iter().map(|[row]| (row[0] < 0.0, row[11] < 0.0));
    assert_eq!(
        Vec::from_iter(hidden_ends),
        [(false, false), (false, true), (true, false), (false, true)]
    );
}

#[test]
fn golden_outputs_set_the_number_of_seeded_samples() {
    let Some(folder) = with_models() else { return };
    for (flags, count) in [("", 1), (" --samples 3", 3)] {
        run(&folder, &format!("nhwc.tflite --save-outputs out{flags}")).exits(0);
        let found = quality(&folder, "nhwc.tflite --reference out/nhwc-host-cpu.npz");
        assert_eq!(found["samples"], count);
        assert_eq!(difference(&found), 0.0);
    }
}

#[test]
fn an_nhwc_model_and_its_nchw_twin_get_the_same_values() {
    let Some(folder) = with_models() else { return };
    for flags in [
        "",
        " --data nhwc.npz",
        " --data nchw.npz",
        " --input nhwc.raw",
    ] {
        let found = quality(
            &folder,
            &format!("nhwc.tflite --reference nchw.tflite{flags}"),
        );
        assert!(difference(&found) < 1e-5, "{flags}: {found}");
    }
}

#[test]
fn saved_outputs_replace_no_file_that_the_run_reads() {
    let Some(folder) = with_models() else { return };
    let data = std::fs::read(folder.path("nhwc.npz")).unwrap();
    let path = folder.write("out/nhwc-host-cpu.npz", &data);
    std::os::unix::fs::symlink(&path, folder.path("link.npz")).unwrap();
    run(&folder, "nhwc.tflite --data link.npz --save-outputs ./out/")
        .exits(0)
        .says("since this run reads");
    assert_eq!(std::fs::read(&path).unwrap(), data);

    let golden = std::fs::read(folder.path("out/nhwc-host-cpu.new.npz")).unwrap();
    std::fs::write(&path, &golden).unwrap();
    let words =
        "nhwc.tflite --reference out/nhwc-host-cpu.npz --min-cosine 0.99 --save-outputs out";
    run(&folder, words).exits(1);
    assert_eq!(std::fs::read(&path).unwrap(), golden);

    run(
        &folder,
        "chained.tflite --data animals --save-outputs out/../animals/new",
    )
    .exits(2)
    .says("the outputs would become samples");
}

#[test]
fn accuracy_is_of_the_output_that_the_graph_or_the_user_names() {
    let Some(folder) = with_models() else { return };
    for (words, output, accuracy) in [
        ("chained.tflite", "t6", 1.0),
        ("two_heads.tflite --scores t6", "t6", 1.0),
        ("two_heads.tflite --scores t3", "t3", 0.0),
    ] {
        let found = quality(&folder, &format!("{words} --data labelled.npz"));
        assert_eq!(found["scored_output"], output, "{words}");
        assert_eq!(found["accuracy"], accuracy, "{words}");
    }
    run(&folder, "two_heads.tflite --data labelled.npz")
        .exits(2)
        .says("any of the outputs t3 (1x3), t6 (1x3); choose one with --scores");
    run(&folder, "two_heads.tflite --data labelled.npz --scores y")
        .exits(2)
        .says("no output \"y\" for --scores");
}

#[test]
fn only_the_users_own_folders_are_classes_and_their_number_must_fit() {
    let Some(folder) = with_models() else { return };
    for stray in ["__pycache__", "@eaDir", ".git", "ant/@eaDir"] {
        folder.write(&format!("animals/{stray}/thumbnail.png"), "no picture");
    }
    let words = "chained.tflite --data animals";
    run(&folder, words)
        .exits(0)
        .says("0 = ant, 1 = bee, 2 = cat");
    assert_eq!(quality(&folder, words)["accuracy"], 1.0);

    std::fs::remove_dir_all(folder.path("animals/ant")).unwrap();
    run(&folder, words)
        .exits(2)
        .says("2 sub-folders (0 = bee, 1 = cat)");
    for (name, number) in [("animals/bee", "animals/1"), ("animals/cat", "animals/2")] {
        std::fs::rename(folder.path(name), folder.path(number)).unwrap();
    }
    assert_eq!(quality(&folder, words)["accuracy"], 1.0);
}

#[test]
fn clipping_is_reported_and_data_on_another_scale_is_refused() {
    let Some(folder) = with_models() else { return };
    let with = |file| run(&folder, &format!("quantized.tflite --input {file}.npy"));
    assert!(!with("within").exits(0).stdout.contains("clipped"));
    with("beyond").exits(0).says("25.0% of them were clipped");
    with("pixels").exits(2).says("its values go from 0 to 255");
}

#[test]
fn a_16_bit_picture_keeps_its_16_bits() {
    let Some(folder) = with_models() else { return };
    let picture = image::ImageBuffer::from_fn(2, 1, |x, _| image::Luma([1000 + x as u16]));
    picture.save(folder.path("depth.png")).unwrap();
    let words = "grey.tflite --input depth.png --pixel-range 0,65535 --save-outputs out";
    run(&folder, words).exits(0);
    assert_eq!(
        saved(&folder, "grey-host-cpu"),
        json!([[[[[[1000.], [1001.]]]]]])
    );
}
