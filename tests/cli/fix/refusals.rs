//! When `bench fix` writes nothing.

use super::{file_names, fix};
use crate::support::{Folder, Ran, model};

#[test]
fn a_healthy_model_has_nothing_to_fix() {
    let folder = Folder::new();
    let Some(ran) = fix(&folder, &model("conv_f32.tflite"), &["-o", "out.tflite"]) else {
        return;
    };
    ran.exits(0).says("nothing to fix");
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn a_model_that_does_not_run_on_the_cpu_cannot_be_proved() {
    let folder = Folder::new();
    let Some(ran) = fix(&folder, &model("custom_op.tflite"), &["-o", "out.tflite"]) else {
        return;
    };
    ran.exits(1)
        .says("no rewrite can be checked")
        .says("BenchUnknownOp");
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn a_device_without_a_gpu_is_a_lab_fault() {
    let folder = Folder::new();
    let mut command = folder.command();
    command.args(["fix", &model("gpu_partial.tflite"), "-o", "out.tflite"]);
    let ran = Ran::of(command.env("VK_ICD_FILENAMES", "/no/such/driver.json"));
    ran.exits(3).says("--no-gpu");
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn bad_input_gets_one_message_and_changes_nothing() {
    let folder = Folder::new();
    let original = std::fs::read(model("gpu_partial.tflite")).unwrap();
    let path = folder.write("a.tflite", &original);
    folder.write("cut.tflite", &original[..original.len() / 2]);
    std::fs::hard_link(&path, folder.path("hard")).unwrap();
    std::os::unix::fs::symlink(&path, folder.path("soft")).unwrap();
    let names = file_names(&folder);
    for (args, words) in [
        ("a.tflite -o ./a.tflite", "is the input model"),
        ("a.tflite -o hard", "is the input model"),
        ("a.tflite -o soft", "is the input model"),
        ("a.tflite -o .", "is a folder"),
        ("a.tflite -o missing/b.tflite", "does not exist"),
        ("a.tflite --against a.tflite", "belongs to `bench run`"),
        (
            "a.tflite --accelerator cpu",
            "takes --accelerator gpu or npu",
        ),
        ("a.tflite --faster --repeats 2", "needs --repeats 6"),
        ("cut.tflite", "cut.tflite"),
    ] {
        let ran = Ran::of(folder.command().arg("fix").args(args.split(' ')));
        assert_eq!(ran.exits(2).says(words).stderr.lines().count(), 1, "{args}");
    }
    assert_eq!(file_names(&folder), names);
    assert_eq!(std::fs::read(path).unwrap(), original);
}

#[test]
fn without_a_gpu_the_rules_for_fp16_are_only_suggested() {
    let folder = Folder::new();
    let ran = folder.bench(&[
        "fix",
        &model("fp16_overflow.tflite"),
        "--no-gpu",
        "-o",
        "out",
    ]);
    ran.exits(0).says("wrong in fp16, try --with fp16_");
    assert_eq!(file_names(&folder), [""; 0]);
}
