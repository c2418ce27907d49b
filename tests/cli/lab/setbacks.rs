//! What is kept when a cell goes wrong late.

use super::stored;
use crate::support::rig::{Rig, software_gpu};
use crate::support::running::Running;
use crate::support::{Folder, Ran, model};

#[test]
fn a_late_crash_keeps_what_was_found_about_the_output() {
    let Some(driver) = software_gpu() else { return };
    let folder = Folder::new();
    let mut command = folder.command();
    command.args([
        "run",
        &model("fp16_overflow.tflite"),
        "--accelerator",
        "gpu",
    ]);
    command.args(["--repeats", "2", "--sample-time", "60"]);
    let mut bench = Running::start(command.env("VK_ICD_FILENAMES", driver));
    bench.until("sample 1");
    bench.signal_runner("ABRT");
    bench.finish().exits(1);
    let audit = &stored(&folder)[0].0["audit"];
    assert_eq!(audit["failure_class"], "process_crashed");
    assert_eq!(audit["parity"]["output_match"], false);
    assert_eq!(audit["parity"]["first_divergence"]["node"], 1);
}

#[test]
fn a_runner_that_is_killed_twice_has_failed() {
    let folder = Folder::new();
    let mut command = folder.command();
    command.args(["run", &model("conv_f32.tflite"), "--accelerator", "cpu"]);
    let mut bench = Running::start(command.args(["--repeats", "1", "--sample-time", "60"]));
    bench.signal_runner("KILL");
    bench.until("the launch is repeated");
    bench.signal_runner("KILL");
    bench.finish().exits(1).says("process_crashed");
}

#[test]
fn a_phone_that_stays_hot_before_a_sustained_run_keeps_its_samples() {
    Rig::of(1).with_runtime().run(|phones| {
        let phone = phones[0];
        let folder = Folder::new();
        let cool = std::fs::read_to_string(phone.state("thermal")).unwrap();
        let run = || {
            let mut command = folder.command();
            command.args(["run", &model("conv_f32.tflite"), &model("conv_int8.tflite")]);
            command.args(["--device", &phone.serial(), "--accelerator", "cpu"]);
            command.args(["--repeats", "1", "--sustained", "2", "--cool-limit", "1"]);
            command
        };
        let mut bench = Running::start(&mut run());
        bench.until("sustained run");
        std::fs::write(phone.state("thermal"), "Thermal Status: 3\n").unwrap();
        bench.finish().exits(3).says("the samples are stored");
        let kept = stored(&folder);
        let sustained = kept.iter().map(|(cell, _)| !cell["sustained"].is_null());
        assert_eq!(Vec::from_iter(sustained), [true, false]);
        assert!(kept[1].0["samples"][0]["figures"]["latency_p50_ms"].is_number());

        std::fs::write(phone.state("thermal"), cool).unwrap();
        let resumed = Ran::of(run().arg("--resume")).exits(0);
        assert!(!resumed.stderr.contains("conv_f32"), "{}", resumed.stderr);
        assert_eq!(stored(&folder).len(), 3);
    });
}
