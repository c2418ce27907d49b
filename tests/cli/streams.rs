//! Every command, when what it prints cannot be written or would harm a terminal.

use std::fs::File;

use crate::support::{Folder, Ran, model, project};

/// Commands with their usual exit status. The first makes the records that the others read.
fn each_command(check: impl Fn(&mut std::process::Command, i32)) {
    let folder = Folder::new();
    let log = project("tests/fixtures/logs/host/lm_hybrid_gpu_verbose.log");
    folder.write("failed.log", std::fs::read(log).unwrap());
    folder.write(
        "a.tflite",
        std::fs::read(model("custom_op.tflite")).unwrap(),
    );
    for (words, status) in [
        ("run a.tflite --accelerator cpu --json", 1),
        ("audit failed.log", 1),
        ("inspect a.tflite", 0),
        ("plan a.tflite", 0),
        ("runtime", 0),
        ("init", 0),
        ("report", 0),
        ("validate records", 0),
        ("import --refresh", 0),
        ("export --format csv", 0),
        ("compare records records", 0),
        ("completions bash", 0),
    ] {
        check(folder.command().args(words.split(' ')), status);
    }
}

#[test]
fn a_reader_that_has_left_changes_no_exit_status() {
    each_command(|command, status| {
        let (_, closed) = std::io::pipe().unwrap();
        Ran::of(command.stdout(closed.try_clone().unwrap()).stderr(closed)).exits(status);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn results_lost_to_a_full_disk_are_a_lab_fault() {
    each_command(|command, _| {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Ran::of(command.stdout(full))
            .exits(3)
            .says("cannot write to standard output");
    });
}

#[test]
fn escape_codes_in_a_model_never_reach_the_terminal() {
    let mut bytes = std::fs::read(model("multi_sig.tflite")).unwrap();
    while let Some(at) = memchr::memmem::find(&bytes, b"prefill_8") {
        bytes[at..at + 4].copy_from_slice(b"\x1b[2J");
    }
    let folder = Folder::new();
    folder.write("a.tflite", bytes);
    for words in [
        "inspect a.tflite",
        "plan a.tflite",
        "run a.tflite --signature absent",
        "run a.tflite --accelerator cpu --repeats 1 --sample-time 0",
        "export --format markdown",
    ] {
        let ran = Ran::of(folder.command().args(words.split(' '))).says("ill_8");
        assert!(!(ran.stdout + &ran.stderr).contains('\x1b'), "{words}");
    }
}
