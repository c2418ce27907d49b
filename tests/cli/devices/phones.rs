//! The main job on a phone, with the real runtime and the real GPU delegate.

use serde_json::Value;

use super::{assert_nothing_is_left_running, measurements, pushed, quick};
use crate::support::rig::Rig;
use crate::support::{Folder, Ran, model, project};

/// `model accelerator` and what came of it.
fn outcome(cell: &Value) -> String {
    let text = |field| cell.pointer(field).and_then(Value::as_str);
    let audit = &cell["audit"];
    let placement = match audit["delegated_ops"].as_u64() {
        _ if audit["full_delegation"] == true => "whole".to_owned(),
        Some(delegated) => format!("{delegated}/{}", audit["total_ops"]),
        None => "nowhere".to_owned(),
    };
    let [id, accelerator] =
        ["/model/id", "/conditions/accelerator"].map(|field| text(field).unwrap());
    format!(
        "{id} {accelerator}: {} {placement}",
        text("/audit/failure_class").unwrap_or("runs")
    )
}

#[test]
fn a_galaxy_s26_runs_the_suite_and_is_sent_nothing_twice() {
    Rig::of(2).with_gpu().with_runtime().run(|phones| {
        phones[1].set_prop("ro.product.model", "SM-S942Q");
        let folder = Folder::new();
        let run = |args: &[&str]| {
            let mut command = folder.command();
            command.args([
                "run",
                "--device",
                "galaxy-s26",
                "--prefill-tokens",
                "8",
                "--decode-tokens",
                "2",
            ]);
            Ran::of(command.args(args)).exits(0)
        };
        let suite = project("bench.toml").display().to_string();
        let first = run(&["--suite", &suite, "--no-search", "--repeats", "0"]).says("stand-in");
        assert!(pushed(&first).contains(&"tiny_trained.litertlm"));
        let again = run(&[
            "--suite",
            &suite,
            "--accelerator",
            "cpu",
            "--records",
            "again",
            "--repeats",
            "1",
        ]);
        assert_eq!(pushed(&again), [""; 0]);
        assert!(!phones[0].data("bench-lab").exists());
        run(&[
            &model("tiny_llama.litertlm"),
            &model("tiny_composite.litertlm"),
            "--no-check",
            "--repeats",
            "1",
        ]);

        let stored = measurements(&folder.path("records"));
        let outcomes: Vec<_> = stored.iter().map(outcome).collect();
        for (expected, count) in [
            ("conv_f32 cpu: runs whole", 1),
            ("conv_f32 gpu: runs whole", 1),
            ("conv_int8 cpu: runs 5/6", 1),
            ("conv_int8 gpu: runs whole", 1),
            ("multi_sig cpu: runs", 3),
            ("multi_sig gpu: runs", 3),
            ("gpu_partial cpu: runs", 1),
            ("gpu_partial gpu: runs 3/17", 1),
            ("fp16_overflow cpu: runs", 1),
            ("fp16_overflow gpu: degenerate_output whole", 1),
            ("custom_op cpu: invoke_failed", 1),
            ("custom_op gpu: compile_failed", 1),
            ("tiny_llama cpu: runs", 1),
            ("tiny_llama gpu: runs whole", 1),
            ("tiny_trained cpu: runs", 1),
            ("tiny_trained gpu: runs whole", 1),
            ("tiny_composite cpu: runs", 1),
            ("tiny_composite gpu: runs whole", 1),
            ("tiny_hybrid cpu: runs", 1),
            ("tiny_hybrid gpu: engine_create_failed 67/107", 1),
        ] {
            let found = outcomes
                .iter()
                .filter(|outcome| outcome.replace('-', "_").starts_with(expected));
            assert_eq!(found.count(), count, "{expected} in {outcomes:#?}");
        }
        assert!(stored.iter().all(
            |cell| cell["device"]["slug"] == "galaxy-s26" && cell["device"]["stand_in"] == true
        ));
        assert_nothing_is_left_running();
    });
}

#[test]
fn a_phone_without_gpu_or_npu_gets_no_speed_for_them() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let serial = phones[0].serial();
        let run = [
            "run",
            &model("conv_f32.tflite"),
            "--device",
            &serial,
            "--repeats",
            "1",
            "--json",
        ];
        let usual = folder.bench(&run).exits(0).says("no GPU");
        assert_eq!(usual.json().as_array().unwrap().len(), 1);
        let npu = Ran::of(folder.command().args(run).args(["--accelerator", "npu"]))
            .exits(1)
            .json();
        assert_eq!(npu[0]["failure_class"], "silent_cpu_fallback");
        assert_eq!(npu[0]["latency_p50_ms"], Value::Null);
        assert!(usual.json()[0]["latency_p50_ms"].is_number());
    });
}

#[test]
fn odd_file_names_work_and_no_serial_is_published() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let bytes = std::fs::read(model("conv_f32.tflite")).unwrap();
        let names = [
            "my model.tflite",
            "it's \"$HOME\" `touch x`; $(touch y) *.tflite",
            "-rf,0777 \\n é.tflite",
            "two\nlines.tflite",
        ];
        for (index, name) in names.into_iter().enumerate() {
            let mut run = quick(&folder, &phones[0].serial(), &[]);
            let ran = Ran::of(
                run.args(["--model-id", "m"])
                    .arg(folder.write(name, &bytes)),
            )
            .exits(0);
            assert_eq!(ran.json()[0]["runs"], true);
            assert_eq!(
                pushed(&ran).is_empty(),
                index > 0,
                "one content is pushed once"
            );
        }
        for entry in ["records", "reports"]
            .into_iter()
            .flat_map(|top| walkdir::WalkDir::new(folder.path(top)))
        {
            let path = entry.unwrap().into_path();
            let text = format!(
                "{} {}",
                path.display(),
                String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default())
            );
            assert!(
                !text.contains("127.0.0.1") && !text.contains("RIG0001"),
                "{}",
                path.display()
            );
        }
    });
}

#[test]
fn two_phones_of_one_model_are_each_compared_with_themselves() {
    Rig::of(2).with_runtime().run(|phones| {
        phones[1].set_prop("ro.product.model", "Rig Phone 1");
        let folder = Folder::new();
        let old = model("conv_f32.tflite");
        let both = format!("{},{}", phones[0].serial(), phones[1].serial());
        let mut run = quick(&folder, &both, &["conv_f32.tflite"]);
        let ran = Ran::of(run.args(["--against", &old]))
            .exits(0)
            .says("are all recorded as rig-phone-1");
        let cells = ran.json();
        let compared = |new: usize| &cells[new]["comparison"];
        assert_eq!(
            [&compared(1)["device"], &compared(3)["device"]],
            ["rig-phone-1", "rig-phone-1-2"]
        );
        for new in [1, 3] {
            let old = &cells[new - 1]["measurement"];
            assert_eq!(&compared(new)["base"]["measurement"], old);
        }
        assert_ne!(
            compared(1)["base"]["measurement"],
            compared(3)["base"]["measurement"]
        );
    });
}
