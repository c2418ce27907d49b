//! Runs that are disturbed at random moments. `BENCH_TEST_SEED` tries other moments.
//!
//! Afterwards the store must hold what an undisturbed run stores, or nothing.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::{Value, json};

use super::{copy, stored};
use crate::support::rig::{Phone, Rig, software_gpu};
use crate::support::running::Running;
use crate::support::{Folder, model};

#[derive(Clone, Copy, Debug)]
enum Disturbance {
    CopyOverModel,
    MoveOverModel,
    /// The other model is in its place only for a moment.
    SwapAndRestoreModel,
    RetargetLink,
    RemoveModel,
    EmptyInput,
    SignalRunner(&'static str),
    /// As when a CI job is cancelled.
    TerminateRunnerThenBench,
    DamagePhonesCopy(Phone),
    RemovePhonesCopy(Phone),
}

use Disturbance::*;

const ON_ANY_DEVICE: [Disturbance; 10] = [
    CopyOverModel,
    MoveOverModel,
    SwapAndRestoreModel,
    RetargetLink,
    RemoveModel,
    EmptyInput,
    SignalRunner("TERM"),
    SignalRunner("HUP"),
    SignalRunner("KILL"),
    TerminateRunnerThenBench,
];

/// A run of `model`, which a disturbance may replace with `other`.
struct Scenario<'a> {
    model: &'a str,
    other: &'a str,
    input_bytes: usize,
    flags: &'a [&'a str],
    /// Disturbances begin after a random one of the progress lines that hold these words.
    cues: &'a [&'a str],
}

impl Scenario<'_> {
    /// Returns the exit status, and what the store holds.
    fn run(&self, disturbance: Option<(Disturbance, &mut fastrand::Rng)>) -> (i32, Vec<Value>) {
        let folder = Folder::new();
        copy(&folder, self.model, "real.tflite");
        copy(&folder, self.other, "other.tflite");
        symlink("real.tflite", folder.path("model.tflite")).unwrap();
        folder.write("x.raw", vec![0x44; self.input_bytes]);
        let mut command = folder.command();
        command.args(["run", "model.tflite", "--input", "x=x.raw"]);
        command.args(self.flags);
        if let Some(driver) = self.flags.contains(&"gpu").then(software_gpu).flatten() {
            command.env("VK_ICD_FILENAMES", driver);
        }
        let mut bench = Running::start(&mut command);
        if let Some((disturbance, random)) = disturbance {
            bench.until(self.cues[random.usize(..self.cues.len())]);
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            self.disturb(disturbance, &folder, &bench);
        }
        let status = bench.finish().status.unwrap();
        (status, stored(&folder).iter().map(findings).collect())
    }

    fn disturb(&self, disturbance: Disturbance, folder: &Folder, bench: &Running) {
        let [real, other, link] =
            ["real", "other", "model"].map(|name| folder.path(&format!("{name}.tflite")));
        let size = fs::metadata(model(self.model)).unwrap().len();
        let phones_copy = |phone: Phone| {
            let files = walkdir::WalkDir::new(phone.data("bench-lab/files")).into_iter();
            let is_model = |file: &walkdir::DirEntry| file.metadata().unwrap().len() == size;
            files.flatten().find(is_model).unwrap().into_path()
        };
        match disturbance {
            CopyOverModel => fs::copy(other, real).map(drop).unwrap(),
            MoveOverModel => fs::rename(other, real).unwrap(),
            SwapAndRestoreModel => {
                fs::copy(other, &real).unwrap();
                std::thread::sleep(Duration::from_millis(80));
                fs::copy(model(self.model), real).unwrap();
            }
            RetargetLink => {
                symlink(other, folder.path("new link")).unwrap();
                fs::rename(folder.path("new link"), link).unwrap();
            }
            RemoveModel => fs::remove_file(real).unwrap(),
            EmptyInput => drop(folder.write("x.raw", "")),
            SignalRunner(name) => bench.signal_runner(name),
            TerminateRunnerThenBench => {
                bench.signal_runner("TERM");
                bench.signal("TERM");
            }
            DamagePhonesCopy(phone) => fs::copy(other, phones_copy(phone)).map(drop).unwrap(),
            RemovePhonesCopy(phone) => fs::remove_file(phones_copy(phone)).unwrap(),
        }
    }

    fn assert_withstands(&self, disturbances: &[Disturbance]) {
        let seed = std::env::var("BENCH_TEST_SEED").map_or(15, |seed| seed.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(seed);
        let undisturbed = self.run(None);
        assert_eq!(undisturbed.1.len(), 1);
        for &disturbance in disturbances {
            let found = self.run(Some((disturbance, &mut random)));
            // These leave everything that a second try needs.
            let must_recover = matches!(
                disturbance,
                SignalRunner(_) | DamagePhonesCopy(_) | RemovePhonesCopy(_)
            );
            if must_recover || found != (3, Vec::new()) {
                assert_eq!(found, undisturbed, "{disturbance:?}, seed {seed}");
            }
        }
    }
}

/// What a measurement says, apart from its times. Each launch's log shows which model it ran.
fn findings((measurement, folder): &(Value, std::path::PathBuf)) -> Value {
    let launch = |sample: &Value| {
        let log = fs::read_to_string(folder.join(sample["log"].as_str().unwrap())).unwrap();
        let claims = log.lines().filter_map(|line| line.split_once("Replacing "));
        let claims: Vec<_> = claims.map(|(_, claim)| claim.to_owned()).collect();
        assert!(!claims.is_empty(), "{log}");
        json!([sample["exit"], claims])
    };
    let audit = &measurement["audit"];
    json!({
        "sha256": measurement["model"]["sha256"],
        "verdict": [audit["runs"], audit["failure_class"], audit["delegated_ops"]],
        "parity": audit["parity"],
        "launches": Vec::from_iter(measurement["samples"].as_array().unwrap().iter().map(launch)),
    })
}

fn on_cpu<'a>(flags: &'a [&'a str]) -> Scenario<'a> {
    Scenario {
        model: "conv_int8.tflite",
        other: "conv_f32.tflite",
        input_bytes: 64 * 64 * 3,
        flags,
        cues: &["first launch", "sample 1", "sample 2"],
    }
}

#[test]
fn the_host_stores_the_undisturbed_result_or_nothing() {
    on_cpu(&["--accelerator", "cpu", "--repeats", "3"]).assert_withstands(&ON_ANY_DEVICE);
}

#[test]
fn a_phone_stores_the_undisturbed_result_or_nothing() {
    Rig::of(1).with_runtime().run(|phones| {
        let phone = phones[0];
        let serial = phones[0].serial();
        let on_phone = [DamagePhonesCopy(phone), RemovePhonesCopy(phone)];
        on_cpu(&[
            "--accelerator",
            "cpu",
            "--repeats",
            "3",
            "--device",
            &serial,
        ])
        .assert_withstands(&[&ON_ANY_DEVICE[..], &on_phone, &on_phone].concat());
    });
}

#[test]
fn the_search_for_a_wrong_node_never_looks_at_another_file() {
    let Some(_) = software_gpu() else { return };
    let scenario = Scenario {
        model: "fp16_overflow.tflite",
        other: "conv_f32.tflite",
        input_bytes: 256,
        flags: &["--accelerator", "gpu", "--repeats", "1"],
        cues: &["reference on the CPU", "trying fp32"],
    };
    scenario.assert_withstands(&ON_ANY_DEVICE[..5]);
}

/// A copy over the model raises this signal only if it meets the moment in which bench reads the graph.
#[test]
fn a_model_that_shrinks_while_it_is_read_is_a_lab_fault() {
    let folder = Folder::new();
    let mut command = folder.command();
    command.args(["run", &model("conv_f32.tflite"), "--accelerator", "cpu"]);
    let mut bench = Running::start(command.args(["--repeats", "20"]));
    bench.until("sample 1");
    bench.signal("BUS");
    bench.finish().exits(3).says("a file was shortened");
    assert!(stored(&folder).is_empty());
}
