//! Kills, rival writers and a full disk.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use super::*;
use crate::support::{model, skip};

/// A real run. Each `number` opens a new run file and card.
fn run(folder: &Folder, number: u32) -> Command {
    let mut command = folder.command();
    command.args(["run", &model("conv_f32.tflite"), "--json"]);
    command.args(["--accelerator", "cpu", "--repeats", "1"]);
    command.args(["--model-id", &format!("net{}", number % 20)]);
    command
}

fn import_log(folder: &Folder, model_id: &str, device: &str, version: &str, date: &str) -> Command {
    let log = project("tests/fixtures/logs/host/lm_llama_cpu.log");
    let mut command = folder.command();
    command.arg("import").arg(log);
    command.args(["--model-id", model_id, "--device", device]);
    command.args(["--runtime-version", version, "--date", date]);
    command
}

/// Spends nearly all its time writing, and opens new folders for versions and dates.
fn import(folder: &Folder, number: u32) -> Command {
    let model_id = format!("net{}", number % 20);
    let version = format!("0.{}.0", number / 3);
    let date = format!("2026-03-0{}", 1 + number % 3);
    import_log(folder, &model_id, "phone", &version, &date)
}

fn start(mut command: Command) -> Child {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn measurements(folder: &Folder) -> BTreeSet<String> {
    let entries = std::fs::read_dir(folder.path("records/measurements")).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn two_hundred_kills_of_two_writers_lose_no_finished_measurement() {
    let folder = Folder::new();
    Ran::of(&mut run(&folder, 0)).exits(0);
    let mut random = fastrand::Rng::with_seed(6);
    let mut kills = 0;
    let mut inside_a_write = 0;
    let mut number = 0;
    let mut finished = measurements(&folder);
    while kills < 200 {
        number += 1;
        let commands = [
            import(&folder, number),
            if number % 4 == 0 {
                run(&folder, number)
            } else {
                import(&folder, number + 600)
            },
        ];
        let mut writers = commands.map(start);
        // Blind kills would mostly fall before the store is touched, so three in four wait for that.
        let began = Instant::now();
        let aims = random.u8(..4) > 0;
        let unfinished = folder.path("records/.work/unfinished");
        let touched = || unfinished.metadata().and_then(|file| file.modified()).ok();
        let before = touched();
        while aims && touched() == before && began.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_micros(200));
        }
        random.shuffle(&mut writers);
        let mut reported = 0;
        for mut writer in writers {
            std::thread::sleep(Duration::from_micros(
                random.u64(..if aims { 4000 } else { 60_000 }),
            ));
            writer.kill().unwrap();
            let output = writer.wait_with_output().unwrap();
            assert!(matches!(output.status.code(), None | Some(0)), "{output:?}");
            kills += u32::from(output.status.code().is_none());
            reported += usize::from(!output.stdout.is_empty());
        }
        inside_a_write += u32::from(unfinished.exists());
        bench(&folder, "validate records").exits(0);
        let stored = measurements(&folder);
        assert!(stored.is_superset(&finished) && stored.len() >= finished.len() + reported);
        finished = stored;
    }
    assert!(inside_a_write > 0, "no kill met a write");

    // The next ordinary write brings up to date whatever the kills left behind.
    Ran::of(&mut run(&folder, 0)).exits(0);
    let mended = files(&folder.path("records"));
    bench(&folder, "import --refresh").exits(0);
    assert!(files(&folder.path("records")) == mended);
    assert_whole(&folder, "records");
}

#[test]
fn rival_writers_of_one_card_all_get_onto_it() {
    let folder = Folder::new();
    Ran::of(&mut run(&folder, 0)).exits(0);
    let rivals = (0..12).map(|number| {
        let device = format!("phone{number}");
        start(import_log(&folder, "net0", &device, "0.16.0", "2026-03-01"))
    });
    for rival in Vec::from_iter(rivals) {
        assert!(rival.wait_with_output().unwrap().status.success());
    }
    let card = read(folder.path("records/cards/net0/card.json"));
    assert_eq!(card["device"]["records"].as_array().unwrap().len(), 13);
}

/// On a small disk of its own, runs with one more page of room each time, until a run fits.
const FILL_THE_DISK: &str = r#"
mount -t tmpfs -o size=1m none disk || exit 99
run() { "$0" run "$1" --accelerator cpu --repeats 1 --model-id "$2" --records disk/records >/dev/null; }
run "$1" first || exit 98
for pages in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16; do
    cat /dev/zero >disk/filler 2>/dev/null
    truncate -s "-$((pages * $(getconf PAGESIZE)))" disk/filler
    run "$1" "net$pages"
    status=$?
    echo "$status"
    "$0" validate disk/records >&2 || exit 97
    [ "$status" = 0 ] && break
done
rm disk/filler
run "$1" last && cp -r disk/records records
"#;

#[test]
fn a_full_disk_is_a_lab_fault_and_leaves_the_store_whole() {
    let folder = Folder::new();
    folder.write("disk/mount-point", "");
    let unshare = || {
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--mount"])
            .current_dir(folder.path(""))
            .env("TMPDIR", folder.path(""));
        command
    };
    if !unshare()
        .arg("true")
        .status()
        .is_ok_and(|status| status.success())
    {
        return skip("cannot make a mount namespace");
    }
    let script = [
        "sh",
        "-c",
        FILL_THE_DISK,
        env!("CARGO_BIN_EXE_bench"),
        &model("conv_f32.tflite"),
    ];
    let ran = Ran::of(unshare().args(script))
        .exits(0)
        .says("No space left on device");
    let statuses: Vec<_> = ran.stdout.lines().collect();
    let (last, failed) = statuses.split_last().unwrap();
    assert!(
        *last == "0" && failed.len() > 2 && failed.iter().all(|status| *status == "3"),
        "{ran:?}"
    );
    assert_eq!(
        files(&folder.path("records/cards")).len(),
        measurements(&folder).len()
    );
    assert_whole(&folder, "records");
}

#[test]
fn importing_again_mends_what_a_power_cut_left_empty() {
    let folder = Folder::new();
    measure(&folder, "theirs", "one", 1.0, |_| {});
    folder.write("theirs/measurements/one/launch.log", "a line");
    folder.write(
        &format!("theirs/{RUN_FILE}"),
        invented("run_file").to_string(),
    );
    bench(&folder, "import theirs").exits(0);
    let whole = files(&folder.path("records"));
    for path in whole.keys() {
        std::fs::write(folder.path("records").join(path), "").unwrap();
    }
    bench(&folder, "validate records").exits(1);
    bench(&folder, "import theirs");
    let mut mended = files(&folder.path("records"));
    mended.retain(|path, _| !path.starts_with("set-aside"));
    assert!(mended == whole);
}
