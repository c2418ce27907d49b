//! Phones that freeze, vanish and fill up; runners that hang; a `bench` that is stopped.

use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::{assert_nothing_is_left_running, cells, measurements, quick};
use crate::support::rig::{Phone, Rig, eventually};
use crate::support::running::{Running, processes, signal};
use crate::support::{Folder, Ran, model};

const RUNNER: &str = "__runner";

#[derive(Clone, Copy)]
enum Mishap {
    Restart,
    Hiccup,
    /// Until `bench` has noticed.
    Freeze,
    KillServer,
    FillDisk,
}

/// Brings about each mishap at a random moment after the phone's next line that holds its cue.
fn misbehave(
    phone: Phone,
    lines: &Receiver<String>,
    script: &[(&str, Mishap)],
    mut random: fastrand::Rng,
) {
    let hear = |cue: &str| {
        assert!(
            lines.iter().any(|line| line.contains(cue)),
            "{phone:?} never got to {cue:?}"
        )
    };
    let mut pause = |most| std::thread::sleep(Duration::from_millis(random.u64(..most)));
    for (cue, mishap) in script {
        hear(cue);
        pause(150);
        match mishap {
            Mishap::Restart => {
                phone.control("kill");
                pause(1000);
                phone.control("start");
            }
            Mishap::Hiccup => {
                phone.control("freeze");
                pause(3000);
                phone.control("thaw");
            }
            Mishap::Freeze => {
                phone.control("freeze");
                hear("frozen");
                phone.control("thaw");
            }
            Mishap::KillServer => drop(Ran::of(Command::new("adb").arg("kill-server"))),
            // Whatever bench frees is taken too.
            Mishap::FillDisk => {
                for _ in std::iter::once(String::new()).chain(lines) {
                    phone.shell("cat /dev/zero >>/data/local/small/filler");
                }
            }
        }
    }
}

/// `BENCH_TEST_SEED` tries other moments.
#[test]
fn a_shelf_of_faulty_phones_finishes_all_that_it_can_and_blames_no_model() {
    use Mishap::*;
    Rig::of(4)
        .with_small_disk("400m")
        .with_runtime()
        .run(|phones| {
            let seed = std::env::var("BENCH_TEST_SEED").map_or(6, |seed| seed.parse().unwrap());
            let mut random = fastrand::Rng::with_seed(seed);
            let scripts: [&[_]; 4] = [
                &[
                    ("pushing", Restart),
                    ("sample 1", Hiccup),
                    ("sample 3", Restart),
                ],
                &[
                    ("pushing", Hiccup),
                    ("sample 1", Restart),
                    ("sample 2", Restart),
                ],
                &[
                    ("pushing", KillServer),
                    ("sample 1", KillServer),
                    ("sample 3", Freeze),
                ],
                &[("sample 1", FillDisk)],
            ];
            let folder = Folder::new();
            for (index, phone) in phones.iter().enumerate() {
                let disk = if index == 3 { "small" } else { "tmp" };
                folder.write(
                    &format!("devices/p{index}.toml"),
                    format!(
                        "serial = '{}'\nthreads = 1\nwork_dir = '/data/local/{disk}'",
                        phone.serial()
                    ),
                );
            }
            let run = || {
                let mut run = folder.command();
                run.args([
                    "run",
                    &model("conv_f32.tflite"),
                    &model("tiny_trained.litertlm"),
                    "--device",
                    "p0,p1,p2,p3",
                ]);
                run.args([
                    "--repeats",
                    "4",
                    "--prefill-tokens",
                    "8",
                    "--decode-tokens",
                    "4",
                ]);
                run
            };

            let mut bench = Running::start(&mut run());
            std::thread::scope(|scope| {
                let mut ears = Vec::new();
                for (&phone, script) in phones.iter().zip(scripts) {
                    let (ear, lines) = channel();
                    let random = random.fork();
                    ears.push(ear);
                    scope.spawn(move || misbehave(phone, &lines, script, random));
                }
                while let Some(line) = bench.line() {
                    eprintln!("{line}");
                    let ear = (0..4).find(|index| line.starts_with(&format!("p{index}: ")));
                    ear.map(|index| ears[index].send(line));
                }
            });
            bench.finish().exits(3).says("space").says("--resume");
            let records = folder.path("records");
            let with_room = cells(&records)
                .into_iter()
                .filter(|cell| !cell.starts_with("p3"));
            assert_eq!(with_room.count(), 6);
            assert_nothing_is_left_running();

            eventually("the disk has room", || {
                // A server that was killed after bench had left this phone no longer knows it.
                Ran::of(Command::new("adb").args(["connect", &phones[3].serial()]));
                phones[3].shell("rm /data/local/small/filler").status == Some(0)
            });
            let resumed = Ran::of(run().arg("--resume")).exits(0);
            assert!(!resumed.stderr.contains("p0: conv_f32"));
            let stored = measurements(&records);
            assert_eq!(stored.len(), 8);
            for cell in stored {
                assert!(
                    cell["audit"]["runs"] == true && cell["audit"]["failure_class"].is_null(),
                    "{cell:#}"
                );
                assert!(
                    cell["samples"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .all(|sample| sample["exit"]["code"] == 0)
                );
            }
            folder.bench(&["validate", "records"]).exits(0);
            assert_nothing_is_left_running();
        });
}

/// A run that has stored `custom_op`'s failure and will now work for an hour.
fn long_run(folder: &Folder, device: &str) -> Running {
    let mut run = quick(folder, device, &["custom_op.tflite", "conv_f32.tflite"]);
    let mut bench = Running::start(run.args(["--sustained", "1h", "--threads", "1"]));
    bench.until("sustained");
    eventually("the runner is at work", || !runners().is_empty());
    bench
}

fn runners() -> Vec<u32> {
    let found = processes(RUNNER).into_iter();
    found
        .filter(|(_, line)| line.split(' ').nth(1) == Some(RUNNER))
        .map(|(pid, _)| pid)
        .collect()
}

#[test]
fn a_signal_ends_the_runner_and_keeps_what_was_finished() {
    Rig::of(1).with_runtime().run(|phones| {
        for device in [&phones[0].serial(), "host"] {
            for (name, status) in [("INT", Some(3)), ("TERM", Some(3)), ("KILL", None)] {
                let folder = Folder::new();
                let bench = long_run(&folder, device);
                bench.signal(name);
                assert_eq!(bench.finish().status, status);
                eventually("the runner has gone", || processes(RUNNER).is_empty());
                let stored = measurements(&folder.path("records"));
                assert!(
                    stored
                        .iter()
                        .any(|cell| cell["model"]["artifact"] == "custom_op.tflite")
                );
                folder.bench(&["validate", "records"]).exits(0);
            }
        }
        assert_nothing_is_left_running();
    });
}

#[test]
fn a_second_bench_waits_and_after_a_crash_kills_the_orphan() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let serial = phones[0].serial();
        phones[0]
            .shell("setsid sleep 3600 </dev/null >/dev/null 2>&1 & sleep 0.2")
            .exits(0);
        let first = long_run(&folder, &serial);
        let mut second = Running::start(&mut quick(&folder, &serial, &["conv_f32.tflite"]));
        second.until("waiting for another bench");

        // Without the shells that watch over it, the runner outlives its bench.
        let orphan = runners()[0];
        first.signal("STOP");
        for (pid, _) in processes(RUNNER)
            .into_iter()
            .filter(|(pid, _)| *pid != orphan)
        {
            signal(pid, "KILL");
        }
        assert_eq!(runners(), [orphan]);
        first.signal("KILL");
        first.finish();
        second.finish().exits(0);
        assert_eq!((runners().len(), processes("sleep 3600").len()), (0, 1));
    });
}

#[test]
fn a_second_bench_waits_for_the_host() {
    Rig::of(0).with_runtime().run(|_| {
        let folder = Folder::new();
        let first = long_run(&folder, "host");
        let mut second = Running::start(&mut quick(&folder, "host", &["conv_f32.tflite"]));
        second.until("waiting for another bench");
        first.signal("KILL");
        first.finish();
        second.finish().exits(0);
    });
}

#[test]
fn a_phone_that_stays_away_is_a_lab_fault() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        let mut run = quick(&folder, &phones[0].serial(), &["conv_f32.tflite"]);
        let mut bench = Running::start(run.args(["--sample-time", "1h", "--return-limit", "1"]));
        eventually("the runner is at work", || !runners().is_empty());
        phones[0].control("kill");
        bench.until("waiting up to 1 s");
        bench.finish().exits(3).says("not back after 1 s");
        assert!(!folder.path("records").exists());
    });
}

/// A stand-in that dies in the way that its model's name says. The log lines are invented.
const DYING_RUNNER: &str = r#"#!/system/bin/sh
echo '{"stage":"invoke"}' >report.json
case $(cat "$2") in
  *hangs.tflite*) sleep 3600 & wait ;;
  *crashes.tflite*) kill -s SEGV $$ ;;
  *starves.tflite*)
    echo "01-02 03:04:05.678   500   500 I lowmemorykiller: Kill 'bench-runner' ($$), uid 2000, oom_score_adj 0 to free 900000kB rss" >>/mnt/state/logcat
    kill -s KILL $$ ;;
  *swells.tflite*) echo oom_kill 1 >/mnt/state/vmstat; kill -s KILL $$ ;;
  *fills.tflite*) cat /dev/zero >cache ;;
esac
exit 1
"#;

#[test]
fn a_dying_runner_costs_its_own_cell_and_a_full_disk_is_not_its_fault() {
    Rig::of(1).with_small_disk("150m").with_runtime().run(|_| {
        let folder = Folder::new();
        let bench = |args: &[&str]| {
            Ran::of(
                folder
                    .command()
                    .env("BENCH_CACHE", super::own_cache(&folder))
                    .args(args),
            )
        };
        folder.write("runner", DYING_RUNNER);
        bench(&["runtime", "add", "runner", "--target", "linux-x86_64"]).exits(0);
        folder.write(
            "devices/p.toml",
            "model = 'Rig*'\nwork_dir = '/data/local/small'",
        );
        let models = [
            "hangs.tflite",
            "crashes.tflite",
            "starves.tflite",
            "swells.tflite",
            "fills.tflite",
        ];
        for name in models {
            folder.write(name, std::fs::read(model("conv_f32.tflite")).unwrap());
        }

        // The rig's phones share this computer's kernel, so its count of kills is a mock.
        let grep = "#!/system/bin/sh\n[ \"$2\" != /proc/vmstat ] || exec cat /mnt/state/vmstat\nexec toybox grep \"$@\"\n";
        let on_phones = format!("{}/system/bin/grep", std::env::var("RIG").unwrap());
        Ran::of(Command::new("install").arg(folder.write("grep", grep)).arg(on_phones)).exits(0);

        let run = |models: &[&str]| {
            let mut args = vec!["run", "--device", "p", "--repeats", "1", "--json"];
            args.extend(["--timeout", "3"]);
            bench(&[&args, models].concat())
        };
        let dead = run(&models[..4]).exits(1).json();
        let classes = [0, 1, 2, 3].map(|index| dead[index]["failure_class"].as_str().unwrap());
        assert_eq!(classes, ["timeout", "process_crashed", "out_of_memory", "out_of_memory"]);
        assert!(processes("sleep 3600").is_empty());
        run(&models[4..]).exits(3).says("No space left");
        assert_eq!(cells(&folder.path("records")).len(), 4);
    });
}
