//! Waiting for a hot phone, on the rig.

use std::process::Command;

use serde_json::Value;

use crate::support::rig::{Phone, Rig};
use crate::support::running::{Running, processes};
use crate::support::{Folder, Ran, model};

fn rig() -> Rig {
    Rig::of(1).with_runtime()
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
    let model = model("conv_f32.tflite");
    let serial = phone.serial();
    command.args(["run", &model, "--device", &serial, "--accelerator", "cpu"]);
    let mut bench = Running::start(command.args(flags));
    while let Some(line) = bench.line() {
        react(&line);
    }
    bench.finish().exits(0);
    crate::lab::stored(&folder).remove(0).0
}

#[test]
fn a_hot_phone_is_waited_for_and_one_that_stays_hot_is_given_up() {
    rig().run(|phones| {
        let phone = phones[0];
        let folder = Folder::new();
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

        let measurement = watched(phone, &["--repeats", "1"], |line| {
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
        let measurement = watched(
            phones[0],
            &["--repeats", "1", "--sample-time", "2"],
            |line| {
                if line.contains("first launch") && std::mem::take(&mut is_first) {
                    set_thermal_status(phones[0], 3);
                } else if line.contains("retaken") {
                    set_thermal_status(phones[0], 0);
                }
            },
        );
        let samples = measurement["samples"].as_array().unwrap();
        let seen: Vec<_> = samples
            .iter()
            .map(|sample| (sample["throttled"].as_str(), sample["discarded"] == true))
            .collect();
        assert_eq!(seen, [(Some("thermal status 3"), true), (None, false)]);
    });
}

/// Sets the cap as a share of the rig's 3 GHz.
fn set_cpu_cap(phone: Phone, share: f64) {
    let partial = phone.state("cap.partial");
    std::fs::write(&partial, format!("{:.0}\n", 3e6 * share)).unwrap();
    std::fs::rename(partial, phone.state("cpufreq/policy0/scaling_max_freq")).unwrap();
}

#[test]
fn a_standing_cap_is_noted_and_a_fall_below_it_has_the_sample_retaken() {
    rig().run(|phones| {
        set_cpu_cap(phones[0], 0.72);
        let measurement = watched(phones[0], &["--repeats", "1"], |line| {
            assert!(!line.contains("waiting"), "{line}");
        });
        let sample = &measurement["samples"][0];
        assert_eq!(sample["health_before"]["cpu_caps"]["policy0"], 0.72);
        assert_eq!(sample["throttled"], Value::Null);
        assert!(measurement["audit"]["caveats"].to_string().contains("72%"));

        let mut is_first = true;
        let flags = ["--repeats", "1", "--sample-time", "2"];
        let measurement = watched(phones[0], &flags, |line| {
            if line.contains("first launch") && std::mem::take(&mut is_first) {
                set_cpu_cap(phones[0], 0.72 * 0.8);
            } else if line.contains("waiting for the device") {
                set_cpu_cap(phones[0], 0.72);
            }
        });
        let samples = measurement["samples"].as_array().unwrap();
        let discarded: Vec<_> = samples.iter().map(|sample| &sample["discarded"]).collect();
        assert_eq!(discarded, [true, false]);
        assert!(
            samples[0]["throttled"]
                .to_string()
                .contains("from 72% to 58%")
        );
    });
}

#[test]
fn a_dumpsys_that_hangs_costs_null_readings_and_no_long_wait() {
    rig().run(|phones| {
        // Reading a pipe that nobody writes to never ends.
        let thermal = phones[0].state("thermal");
        std::fs::remove_file(&thermal).unwrap();
        Ran::of(Command::new("mkfifo").arg(&thermal)).exits(0);
        let measurement = watched(phones[0], &["--repeats", "3"], |line| {
            assert!(!line.contains("waiting"), "{line}");
        });
        for sample in measurement["samples"].as_array().unwrap() {
            let health = &sample["health_before"];
            assert_eq!(health["thermal_status"], Value::Null);
            assert_eq!(health["cpu_caps"]["policy0"], 1.0);
        }
        assert_eq!(processes("/mnt/state/thermal"), []);
    });
}

#[test]
fn a_phone_that_may_sleep_is_recorded_and_pointed_out() {
    rig().run(|phones| {
        let phone = phones[0];
        std::fs::write(phone.state("power"), "  mWakefulness=Dozing\n").unwrap();
        let battery = std::fs::read_to_string(phone.state("battery")).unwrap();
        for (powered, may_sleep) in [("USB powered: true", false), ("USB powered: false", true)] {
            let state = battery.replace("USB powered: true", powered);
            std::fs::write(phone.state("battery"), state).unwrap();
            let measurement = watched(phone, &["--repeats", "1"], |_| ());
            assert_eq!(measurement["samples"][0]["health_after"]["awake"], false);
            let caveats = measurement["audit"]["caveats"].to_string();
            assert_eq!(caveats.contains("may have slept"), may_sleep, "{caveats}");
        }
    });
}
