//! How `bench fix` holds its device, and what it leaves when it is stopped.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use super::{file_names, judge, with_gpu};
use crate::support::running::Running;
use crate::support::{Folder, model};

fn fix_partial(folder: &Folder) -> Option<Command> {
    let mut command = with_gpu(folder)?;
    command.args(["fix", &model("gpu_partial.tflite"), "-o", "out.tflite"]);
    Some(command)
}

#[test]
fn the_device_is_opened_once_and_no_launch_is_repeated() {
    let folder = Folder::new();
    let Some(mut command) = fix_partial(&folder) else {
        return;
    };
    let temporary = command.get_envs().find(|(name, _)| *name == "TMPDIR");
    let lock = Path::new(temporary.unwrap().1.unwrap()).join("bench-host.lock");
    let mut running = Running::start(command.args(["--repeats", "1"]));
    running.until("first launch");
    // A process that waits for the device gets it as soon as bench lets go.
    File::open(lock).unwrap().lock().unwrap();
    assert!(folder.path("out.tflite").exists());

    let progress = running.finish().exits(0).stderr;
    let (search, timing) = progress.split_once("measuring the speed").unwrap();
    let launches = |text: &str, words: &str| text.lines().filter(|it| it.contains(words)).count();
    // The original and each rewritten model run once on the CPU and once on the GPU.
    for (model, count) in [("gpu_partial", 1), ("out", launches(search, "trying"))] {
        for launch in ["on cpu: ", "on gpu: first"] {
            assert_eq!(
                launches(search, &format!("{model} {launch}")),
                count,
                "{progress}"
            );
        }
    }
    assert_eq!(launches(&progress, "reference"), 0, "{progress}");
    // The last measurement adds one timed launch and one result for each side.
    assert_eq!(launches(timing, "on gpu: "), 4, "{progress}");
    judge(&folder, &model("gpu_partial.tflite"), "out.tflite", &[]);
}

#[test]
fn a_closed_terminal_stops_it_cleanly() {
    let folder = Folder::new();
    let Some(mut command) = fix_partial(&folder) else {
        return;
    };
    let mut running = Running::start(&mut command);
    running.until("out on cpu");
    running.signal("HUP");
    running.finish().exits(3).says("interrupted");
    assert!(!file_names(&folder).iter().any(|name| name.starts_with('.')));
}

#[test]
fn the_next_run_removes_the_draft_of_one_that_was_killed() {
    let folder = Folder::new();
    let Some(mut command) = fix_partial(&folder) else {
        return;
    };
    let has_draft = || {
        file_names(&folder)
            .iter()
            .any(|name| name.starts_with(".bench-fix-"))
    };
    let mut running = Running::start(&mut command);
    running.until("out on cpu");
    running.signal("STOP");
    // While its run lives, a draft is left alone.
    let healthy = ["fix", &model("conv_f32.tflite"), "--no-gpu", "-o"];
    let elsewhere = Folder::new();
    let beside = folder.path("other.tflite").display().to_string();
    elsewhere
        .bench(&[&healthy[..], &[&beside]].concat())
        .exits(0);
    assert!(has_draft());

    running.signal("KILL");
    running.finish();
    elsewhere
        .bench(&[&healthy[..], &[&beside]].concat())
        .exits(0);
    assert!(!has_draft());
}
