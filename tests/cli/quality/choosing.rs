//! Limits, `--reference`, `--against` and the ranking.

use super::{INTERPRETER, python_in, run, with_files};
use crate::support::{Folder, Ran, project, python};

#[test]
fn garbage_against_a_reference_is_wrong_and_a_loss_is_so_only_past_a_limit() {
    let Some(folder) = with_files() else { return };
    run(&folder, "negated.tflite --reference original.tflite")
        .exits(1)
        .says("unrelated to that of original.tflite (output t5: cosine -1.00000");
    run(
        &folder,
        "negated.tflite --reference original.tflite --no-check",
    )
    .exits(0)
    .says("cosine -1.00000");
    let lossy = "rounded.tflite --data data.npz --reference original.tflite";
    run(
        &folder,
        &format!("{lossy} --min-cosine 0.5 --min-agreement 50% --min-accuracy 0.5"),
    )
    .exits(0);
    run(
        &folder,
        &format!("{lossy} --min-cosine 0.9999 --min-agreement 1 --min-accuracy 100%"),
    )
    .exits(1)
    .says("the cosine of output t5 is 0.8")
    .says("the top-1 agreement is")
    .says("the accuracy is");
}

#[test]
fn against_shows_the_agreement_and_finds_lost_accuracy() {
    let Some(folder) = with_files() else { return };
    let against = |words| run(&folder, &format!("{words} --against original.tflite"));
    against("original.tflite")
        .exits(0)
        .says("agree with those of original.tflite (output t5: identical)");
    against("negated.tflite")
        .exits(1)
        .says("full, unlike its base")
        .says("! broken limit: the outputs are unrelated to those of original.tflite");
    against("negated.tflite --allow-output-change")
        .exits(0)
        .says("cosine -1.00000");
    against("negated.tflite --allow-output-change --min-cosine 0.9").exits(1);
    against("negated.tflite --data data.npz")
        .exits(1)
        .says("accuracy 100.0% before, 0.0% now: 40 samples became wrong");
    against("four_classes.tflite")
        .exits(0)
        .says("not compared with those of original.tflite: its outputs are t5 (float32, 1x3)");
    against("negated.tflite --no-check")
        .exits(0)
        .says("the output checks are turned off");
}

#[test]
fn the_ranking_passes_over_what_breaks_a_limit_and_other_models() {
    let Some(folder) = with_files() else { return };
    run(
        &folder,
        "negated.tflite original.tflite --data data.npz --min-accuracy 0.9",
    )
    .exits(1)
    .says("breaks a limit")
    .says("The fastest that keeps the limits is original on the CPU.");
    assert!(
        !run(&folder, "original.tflite root.tflite")
            .exits(0)
            .stdout
            .contains("fastest")
    );
}

/// The words, with every figure that changes from run to run masked.
fn masked(ran: &Ran) -> String {
    let mut text = ran.stdout.clone();
    for (pattern, mask) in [
        (r"[\d.]+ (ms|MiB)", "N $1"),
        // Whether this computer is busy, and the heading of a cell that has no other note.
        (r"  the speed is unreliable.*\n", ""),
        (r"(?m)^.* on host CPU:\n\n", ""),
        (r"runs/\S+", "runs/ID.html"),
        (r"(?m) +$", ""),
        (r"(?m)(\S)  +", "$1 | "),
    ] {
        let pattern = regex::Regex::new(pattern).unwrap();
        text = pattern.replace_all(&text, mask).into_owned();
    }
    text
}

#[test]
fn what_a_run_of_variants_prints() {
    let Some(folder) = with_files() else { return };
    // The variant that is wrong is ranked last, so the order does not depend on the speeds.
    let ran = run(
        &folder,
        "original.tflite negated.tflite --reference original.tflite --threads 1",
    );
    insta::assert_snapshot!(masked(&ran.exits(1)), @r"
    Model | Device | On | Verdict | Placement | Output | Speed (interval) | Memory | Quality
    original | host | CPU | full | 2 of 2 | right | N ms | N MiB | cosine 1.00000
    negated | host | CPU | wrong output | 2 of 2 | wrong | N ms | N MiB | cosine -1.00000

    negated on host CPU:
      The output is unrelated to that of original.tflite (output t5: cosine -1.00000, SQNR -6.0 dB, max difference 12.0, top-1 agreement 0.0%). Check that both had the same inputs, and then the conversion.

    Quality of original on cpu (host), 4 samples:
      output t5 against original.tflite: identical

    Quality of negated on cpu (host), 4 samples:
      output t5 against original.tflite: cosine -1.00000, SQNR -6.0 dB, max difference 12.0, top-1 agreement 0.0%

    Ranking of negated, original on host:
    # | Variant | Speed (interval) | Memory | Size | Quality
    1 | original on the CPU | N ms | N MiB | 968 B | cosine 1.00000
       negated on the CPU | N ms | N MiB | 968 B | cosine -1.00000 | wrong output
    The fastest that works is original on the CPU.

    One sample each cannot tell close speeds apart; leave out --repeats 1 for that.

    Report: reports/runs/ID.html
    ");
}

#[test]
fn the_digits_example_keeps_its_accuracy_in_int8() {
    let folder = Folder::new();
    let (Some(mut make), Some(learn)) = (
        python_in(&folder, INTERPRETER),
        python::with("scikit-learn"),
    ) else {
        return;
    };
    let mut ask = std::process::Command::new(learn.join("python"));
    let packages = Ran::of(ask.args(["-c", "import site; print(site.getsitepackages()[0])"]));
    make.env("PYTHONPATH", packages.stdout.trim())
        .env("OMP_NUM_THREADS", "1");
    Ran::of(make.arg(project("examples/digits/make.py"))).exits(0);
    let words =
        "digits_float.tflite digits_int8.tflite --data digits.npz --reference digits_float.tflite";
    run(
        &folder,
        &format!("{words} --min-accuracy 95% --min-agreement 99%"),
    )
    .exits(0)
    .says("Quality of digits_int8 on cpu (host), 600 samples")
    .says("overlapping intervals of accuracy");
}
