//! The outputs against those of another model: `--against` and `--reference`.

use super::with_models;
use crate::support::{Folder, Ran};

fn run(folder: &Folder, words: &str) -> Ran {
    let mut command = folder.command();
    command.args(["run", "--accelerator", "cpu", "--repeats", "1"]);
    Ran::of(command.args(words.split(' ')))
}

#[test]
fn the_gate_fails_unrelated_outputs_unless_the_change_is_allowed() {
    let Some(folder) = with_models() else { return };
    for new in ["negated", "hundredfold"] {
        let words = format!("{new}.tflite --against one.tflite");
        run(&folder, &words)
            .exits(1)
            .says("unrelated to those of one.tflite");
        run(&folder, &format!("{words} --allow-output-change")).exits(0);
    }
    run(&folder, "a_little_larger.tflite --against one.tflite").exits(0);
}

#[test]
fn a_reference_fails_a_wrong_scale_and_the_limit_on_sqnr_a_smaller_one() {
    let Some(folder) = with_models() else { return };
    let ran = run(
        &folder,
        "hundredfold.tflite --reference one.tflite --min-cosine 0.999",
    );
    ran.exits(1)
        .says("100 times as large as that of one.tflite");

    // An error of 2% is 34 dB.
    let words = "a_little_larger.tflite --reference one.tflite --json --min-sqnr";
    let cell = run(&folder, &format!("{words} 30")).exits(0).json();
    assert_eq!(cell[0]["output_check"], "right");
    run(&folder, &format!("{words} 40"))
        .exits(1)
        .says("34.0 dB");
    run(&folder, "one.tflite --reference one.tflite --min-sqnr 100").exits(0);
}
