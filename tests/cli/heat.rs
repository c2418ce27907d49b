//! Waiting for a hot phone, on the rig.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::support::rig::{Phone, Rig};
use crate::support::{Folder, model};

fn rig() -> Rig {
    Rig::of(1).after(|| drop(Folder::new().bench(&["runtime", "fetch"]).exits(0)))
}

fn set_thermal_status(phone: Phone, status: u8) {
    let partial = phone.state("thermal.partial");
    std::fs::write(&partial, format!("Thermal Status: {status}\n")).unwrap();
    std::fs::rename(partial, phone.state("thermal")).unwrap();
}

/// Runs one cell, showing `react` each line of progress as it comes. Gives the stored measurement.
fn watched(phone: Phone, flags: &[&str], mut react: impl FnMut(&str)) -> Value {
    let folder = Folder::new();
    let mut command = folder.command();
    command.args([
        "run",
        &model("conv_f32.tflite"),
        "--device",
        &phone.serial(),
    ]);
    command
        .args(["--accelerator", "cpu", "--repeats", "1"])
        .args(flags);
    let mut bench = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(bench.stderr.take().unwrap())
        .lines()
        .for_each(|line| react(&line.unwrap()));
    assert_eq!(bench.wait().unwrap().code(), Some(0));
    let stored = std::fs::read_dir(folder.path("records/measurements"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    serde_json::from_slice(&std::fs::read(stored.path().join("measurement.json")).unwrap()).unwrap()
}

#[test]
fn a_hot_phone_is_waited_for_and_one_that_stays_hot_is_given_up() {
    rig().run(|phones| {
        let (phone, folder) = (phones[0], Folder::new());
        set_thermal_status(phone, 2);
        let flags = [
            "--device",
            &phone.serial(),
            "--accelerator",
            "cpu",
            "--cool-limit",
            "1",
        ];
        folder
            .bench(&[&["run", &model("conv_f32.tflite")], &flags[..]].concat())
            .exits(3)
            .says("after 1 s: thermal status 2");
        assert!(!folder.path("records").exists());

        let measurement = watched(phone, &[], |line| {
            if line.contains("waiting for the device to cool") {
                set_thermal_status(phone, 0);
            }
        });
        assert_eq!(
            measurement["samples"][0]["health_before"]["thermal_status"],
            0
        );
    });
}

#[test]
fn a_sample_that_was_throttled_midway_is_retaken() {
    rig().run(|phones| {
        let mut is_first = true;
        let measurement = watched(phones[0], &["--sample-time", "2"], |line| {
            if line.contains("first launch") && std::mem::take(&mut is_first) {
                set_thermal_status(phones[0], 3);
            } else if line.contains("retaken") {
                set_thermal_status(phones[0], 0);
            }
        });
        let samples = measurement["samples"].as_array().unwrap();
        let seen: Vec<_> = samples
            .iter()
            .map(|sample| (sample["throttled"].as_str(), sample["discarded"] == true))
            .collect();
        assert_eq!(seen, [(Some("thermal status 3"), true), (None, false)]);
    });
}
