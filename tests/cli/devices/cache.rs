//! The files that stay on a phone.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{own_cache, pushed, quick};
use crate::support::rig::{Android, Phone, Rig};
use crate::support::{Folder, Ran, model};

fn kept(phone: Phone) -> Vec<(u64, PathBuf)> {
    let files = std::fs::read_dir(phone.data("bench-lab/files"))
        .unwrap()
        .map(|file| file.unwrap().path());
    files
        .map(|path| (path.metadata().unwrap().len(), path))
        .collect()
}

fn size(name: &str) -> u64 {
    std::fs::metadata(model(name)).unwrap().len()
}

#[test]
fn a_changed_file_is_pushed_again_and_a_merely_touched_one_is_not() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let run = || {
            Ran::of(&mut quick(
                &folder,
                &phones[0].serial(),
                &["conv_f32.tflite"],
            ))
            .exits(0)
        };
        run();
        let (_, path) = kept(phones[0]).into_iter().min().unwrap();
        let open = || File::options().write(true).open(&path).unwrap();
        open().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(pushed(&run()), [""; 0]);

        // The same size and the same modification time.
        open().write_all_at(b"damage", 1000).unwrap();
        open().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(pushed(&run().says("has changed")), ["conv_f32.tflite"]);
        assert_eq!(
            std::fs::read(&path).unwrap(),
            std::fs::read(model("conv_f32.tflite")).unwrap()
        );
        std::fs::remove_file(&path).unwrap();
        assert_eq!(pushed(&run()), ["conv_f32.tflite"]);
    });
}

/// Notes the model's length. In its first launch it then damages the model, and claims another time.
const DAMAGING_RUNNER: &str = r#"#!/system/bin/sh
model=$(echo ../../in/*/conv_f32.tflite)
[ -e /data/local/tmp/lengths ] && latency=1 || latency=99
wc -c <"$model" >>/data/local/tmp/lengths
[ $latency = 1 ] || echo damage >>"$model"
echo '{"stage": "done", "figures": {"latency_p50_ms": '$latency'}}' >report.json
"#;

#[test]
fn a_launch_during_which_a_file_changed_is_repeated_on_a_new_copy() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let bench = |args: &[&str]| {
            let mut command = folder.command();
            Ran::of(command.env("BENCH_CACHE", own_cache(&folder)).args(args)).exits(0)
        };
        folder.write("runner", DAMAGING_RUNNER);
        bench(&["runtime", "add", "runner", "--target", "linux-x86_64"]);
        let model = model("conv_f32.tflite");
        let serial = phones[0].serial();
        let ran = bench(&[
            "run",
            &model,
            "--device",
            &serial,
            "--repeats",
            "1",
            "--no-check",
            "--json",
        ]);
        let cells = ran.says("conv_f32.tflite changed during a launch").json();
        assert_eq!(cells[0]["latency_p50_ms"], 1.0);
        assert_eq!(
            std::fs::read_to_string(phones[0].data("lengths")).unwrap(),
            format!("{}\n", size("conv_f32.tflite")).repeat(2)
        );
    });
}

#[test]
fn the_least_recently_used_file_goes_and_clean_removes_only_ours() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let [first, second, third] = ["conv_f32.tflite", "conv_int8.tflite", "gpu_partial.tflite"];
        let run = |name| pushed(&Ran::of(&mut quick(&folder, "p", &[name])).exits(0)).join(" ");
        folder.write("devices/p.toml", "model = 'Rig*'");
        for name in [first, second, first] {
            run(name);
        }
        let held: u64 = kept(phones[0]).iter().map(|(size, _)| size).sum();
        let limit = held - size(second) + size(third).max(size(second)) + 100;
        folder.write(
            "devices/p.toml",
            format!("model = 'Rig*'\ncache_limit_gb = {}", limit as f64 / 1e9),
        );
        assert_eq!([run(third), run(first), run(second)], [third, "", second]);

        std::fs::write(phones[0].data("bench-notes.txt"), "theirs").unwrap();
        folder.bench(&["clean"]).exits(0).says(&phones[0].serial());
        let left: Vec<_> = std::fs::read_dir(phones[0].data(""))
            .unwrap()
            .map(|file| file.unwrap().file_name())
            .collect();
        assert_eq!(left, ["bench-notes.txt"]);
        assert!(folder.path("records/measurements").exists());
    });
}

#[test]
fn space_is_checked_before_anything_is_pushed() {
    Rig::of(1).with_runtime().run(|_| {
        let folder = Folder::new();
        folder.write(
            "devices/p.toml",
            "model = 'Rig*'\nwork_dir = '/data/local/small'",
        );
        let ran = Ran::of(&mut quick(&folder, "p", &["conv_f32.tflite"]))
            .exits(3)
            .says("not enough space");
        assert!(!ran.stderr.contains("pushing") && !folder.path("records").exists());
    });
}

#[test]
fn models_that_do_not_fit_together_run_one_by_one() {
    Rig::of(1)
        .with_small_disk("400m")
        .with_runtime()
        .run(|phones| {
            let folder = Folder::new();
            folder.write(
                "devices/p.toml",
                "model = 'Rig*'\nwork_dir = '/data/local/small'",
            );
            Ran::of(&mut quick(&folder, "p", &["conv_f32.tflite"])).exits(0);
            phones[0]
                .shell("cd /data/local/small; cat /dev/zero >filler; truncate -s -8m filler")
                .exits(0);
            let mut run = quick(&folder, "p", &[]);
            for padding in [5_000_000, 5_000_001] {
                let bytes = [
                    std::fs::read(model("conv_f32.tflite")).unwrap(),
                    vec![0; padding],
                ]
                .concat();
                run.arg(folder.write(&format!("{padding}.tflite"), bytes));
            }
            assert_eq!(
                Ran::of(&mut run).exits(0).json().as_array().unwrap().len(),
                2
            );
        });
}

/// The number of launches in `records` that built the runtime's cache, and that found it built.
fn cache_builds_and_loads(records: PathBuf) -> [usize; 2] {
    let files = walkdir::WalkDir::new(records).into_iter().flatten();
    let logs: Vec<_> = files
        .filter(|file| {
            file.path()
                .extension()
                .is_some_and(|ending| ending == "log")
        })
        .map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect();
    let built = logs.iter().filter(|log| log.contains("weight cache build"));
    let loaded = logs
        .iter()
        .filter(|log| log.contains("weight cache loaded"));
    [built.count(), loaded.count()]
}

fn starts_warm_twenty_times(rig: Rig) {
    rig.run(|phones| {
        let folder = Folder::new();
        let serial = phones[0].serial();
        let whole_second = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_700_000_000);
        let bundle = folder.write(
            "m.litertlm",
            std::fs::read(model("tiny_llama.litertlm")).unwrap(),
        );
        File::open(&bundle)
            .unwrap()
            .set_modified(whole_second)
            .unwrap();
        let run = |device: &str, records: &str| {
            let mut run = folder.command();
            run.args([
                "run",
                "m.litertlm",
                "--device",
                device,
                "--records",
                records,
            ]);
            run.args(["--repeats", "20", "--sample-time", "0.001", "--no-check"]);
            run.args([
                "--accelerator",
                "cpu",
                "--prefill-tokens",
                "8",
                "--decode-tokens",
                "1",
            ]);
            let ran = Ran::of(&mut run).exits(0);
            assert_eq!(
                cache_builds_and_loads(folder.path(records)),
                [1, 20],
                "{records}"
            );
            ran
        };
        run("host", "on-the-host");
        run(&serial, "pushed");
        // As a version that left the time to adb would have pushed it.
        let (_, on_phone) = kept(phones[0]).into_iter().min().unwrap();
        File::open(on_phone)
            .unwrap()
            .set_modified(whole_second)
            .unwrap();
        assert_eq!(pushed(&run(&serial, "mended")), [""; 0]);
    });
}

#[test]
fn no_warm_start_rebuilds_the_cache() {
    starts_warm_twenty_times(Rig::of(1).with_runtime());
}

#[test]
fn no_warm_start_rebuilds_the_cache_on_android() {
    starts_warm_twenty_times(Rig::of(1).with_runtime().android(Android::X86_64));
}
