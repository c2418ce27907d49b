use std::collections::BTreeMap;
use std::fs;

use super::*;
use crate::catalogue::{Card, PublishedRun, RunFile};
use crate::record::Accelerator::{Cpu, Gpu};
use crate::record::invented::measurement;
use crate::record::{
    Accelerator, Evidence, FailureClass, GpuAdapter, Origin, Pairing, Parity, Runtime, Side,
};

const RUNTIMES: [Runtime; 4] = [
    Runtime::Litert,
    Runtime::LitertLm,
    Runtime::LitertJs,
    Runtime::Onnxruntime,
];

fn empty() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path().join("records"));
    (folder, store)
}

fn published(store: &Store) -> BTreeMap<PathBuf, String> {
    let files = [DEVICE_RUNS, CARDS].map(|folder| visible_files(&store.root.join(folder)));
    let with_text = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    files.into_iter().flatten().map(with_text).collect()
}

fn cards(store: &Store) -> Vec<Card> {
    store.each_card().map(Result::unwrap).collect()
}

fn only_file(store: &Store) -> (PathBuf, RunFile) {
    let folder = store.root.join(DEVICE_RUNS);
    let mut files = Vec::from_iter(read::records_below(&folder, 3).flatten());
    assert_eq!(files.len(), 1);
    files.remove(0)
}

fn latencies(store: &Store) -> Vec<Option<f64>> {
    let runs = only_file(store).1.results;
    runs.iter().map(|run| run.latency_p50_ms).collect()
}

fn at(minute: u32, accelerator: Accelerator, latency: f64) -> Measurement {
    let mut cell = measurement("net", 1, &[latency]);
    cell.finished_at = Some(format!("2026-03-01T10:{minute:02}:00.000Z"));
    cell.conditions.accelerator = accelerator;
    cell
}

fn add_all(store: &Store, measurements: &[Measurement]) {
    for measurement in measurements {
        assert!(store.add(measurement, &[]).unwrap());
    }
}

#[test]
fn a_file_holds_the_days_latest_run_of_each_accelerator_whatever_the_order_of_arrival() {
    let (_folder, store) = empty();
    add_all(&store, &[at(1, Gpu, 1.0), at(3, Gpu, 3.0)]);
    add_all(&store, &[at(2, Gpu, 2.0), at(0, Cpu, 9.0)]);
    let (path, file) = only_file(&store);
    assert!(path.ends_with("device_runs/0.18.1+litert/2026-03-01/net__phone.json"));
    assert_eq!(latencies(&store), [Some(9.0), Some(3.0)]);
    let card = cards(&store).remove(0);
    assert!(card.runs().iter().map(|it| &it.run).eq(&file.results));
    assert_eq!(card.artifacts[0].size_mb, 1.5);
    assert_eq!(&*card.model.license, "unknown");
    assert_eq!(store.measurements().items.len(), 4);
}

#[test]
fn adding_one_by_one_gives_what_deriving_afresh_does() {
    let mut random = fastrand::Rng::with_seed(2);
    let (_folder, store) = empty();
    for minute in 0..60 {
        let model = ["a", "b"][random.usize(..2)];
        let mut cell = measurement(model, 1 + minute / 30, &[1.0 + random.f64()]);
        cell.finished_at = Some(format!("{}T10:{minute:02}:00.000Z", cell.date));
        cell.conditions.accelerator = [Cpu, Gpu][random.usize(..2)];
        cell.conditions.prefill_tokens = [None, Some(8), Some(128)][random.usize(..3)];
        cell.engine.runtime = RUNTIMES[random.usize(..RUNTIMES.len())];
        cell.engine.browser = cell.engine.runtime.is_web().then(Default::default);
        cell.engine.runtime_version = ["0.18.1", "2.2.0", "../odd"][random.usize(..3)].into();
        cell.origin = [Origin::Live, Origin::ImportedLog][random.usize(..2)];
        cell.model.sha256 =
            (cell.origin == Origin::Live).then(|| ["a", "b"][random.usize(..2)].repeat(64));
        add_all(&store, &[cell]);
    }
    let survey = survey(&store.root, |_, _| {});
    assert!(survey.invalid.is_empty(), "{survey:?}");
    assert!(survey.misplaced.is_empty(), "{survey:?}");
    let stepwise = published(&store);
    fs::remove_dir_all(store.root.join(DEVICE_RUNS)).unwrap();
    fs::remove_dir_all(store.root.join(CARDS)).unwrap();
    store.import(Vec::new()).unwrap();
    assert_eq!(published(&store), stepwise);
    assert!(!store.root.join(layout::IMPORTED).exists());
}

#[test]
fn runs_of_different_bytes_share_no_sha256() {
    let (_folder, store) = empty();
    let rebuilt = |minute, accelerator| {
        let mut cell = at(minute, accelerator, 2.0);
        cell.model.sha256 = Some("b".repeat(64));
        cell
    };
    add_all(&store, &[at(0, Cpu, 1.0), rebuilt(1, Gpu)]);
    let (_, mixed) = only_file(&store);
    assert!(mixed.artifact_sha256.is_none() && mixed.notes.is_some());
    add_all(&store, &[rebuilt(2, Cpu)]);
    let (_, file) = only_file(&store);
    assert_eq!(file.artifact_sha256.as_deref(), Some(&*"b".repeat(64)));
    assert_eq!(file.notes, None);
}

#[test]
fn a_failed_run_has_no_speed_and_a_stand_in_is_named() {
    let mut cell = measurement("net", 1, &[1.0, 2.0, 4.0]);
    cell.device.is_mock = true;
    cell.audit.gpu_adapter = Some(GpuAdapter {
        name: "llvmpipe".into(),
        software: true,
        driver: None,
    });
    cell.audit.evidence = vec![Evidence {
        text: "loaded /home/ann.lee/net.tflite".into(),
        count: 3,
        ..Evidence::default()
    }];
    let run = PublishedRun::from(&cell);
    let label = "Invented Phone (stand-in device) (software GPU: llvmpipe)";
    assert_eq!(&*run.env.device, label);
    assert_eq!(run.latency_p50_ms, Some(2.0));
    assert_eq!(run.metric("latency_p50_ms_high"), Some(4.0));
    let line = "loaded /home/USER/net.tflite [3 such lines]";
    assert_eq!(run.evidence[0], line);
    assert_eq!(run.measurement_id(), Some(&*cell.id));

    cell.audit.runs = false;
    cell.audit.failure_class = Some(FailureClass::SilentCpuFallback.name().into());
    let failed = serde_json::to_string(&PublishedRun::from(&cell)).unwrap();
    assert!(failed.contains(r#""latency_p50_ms":null"#), "{failed}");
    assert_eq!(failed.matches("latency").count(), 1, "{failed}");
}

#[test]
fn a_mismatch_with_a_reference_is_not_blamed_on_the_cpu() {
    let mut cell = at(0, Cpu, 1.0);
    cell.audit.parity = Some(Parity {
        output_match: Some(false),
        reference: Some("float.tflite".into()),
        ..Parity::default()
    });
    let evidence = PublishedRun::from(&cell).evidence.concat();
    assert!(evidence.contains("outputs differ from those of float.tflite"));
}

#[test]
fn refreshing_leaves_hidden_folders_alone() {
    let (_folder, store) = empty();
    let hidden = store.root.join("device_runs/.trash/old/notes.json");
    fs::create_dir_all(hidden.parent().unwrap()).unwrap();
    fs::write(&hidden, "{}").unwrap();
    assert!(store.import(Vec::new()).unwrap().problems.is_empty() && hidden.exists());
}

#[test]
fn adding_reads_no_other_cells_files() {
    let (_folder, store) = empty();
    add_all(&store, &[measurement("old", 1, &[1.0])]);
    // A pass over the whole store would have repaired this.
    let (path, _) = only_file(&store);
    fs::write(&path, "damaged").unwrap();
    add_all(&store, &["old", "new"].map(|id| measurement(id, 2, &[1.0])));
    assert_eq!(fs::read_to_string(path).unwrap(), "damaged");
}

#[test]
fn a_damaged_run_file_is_set_aside_and_a_newer_one_left_alone() {
    let (_folder, store) = empty();
    add_all(&store, &[at(0, Cpu, 1.0)]);
    let (path, _) = only_file(&store);
    fs::write(&path, "<<<<<<< ours").unwrap();
    add_all(&store, &[at(1, Gpu, 2.0)]);
    assert_eq!(latencies(&store), [Some(1.0), Some(2.0)]);
    assert_eq!(visible_files(&store.root.join(layout::SET_ASIDE)).len(), 1);

    let newer = r#"{"schema_version": "1.1"}"#;
    fs::write(&path, newer).unwrap();
    let error = store.add(&at(2, Gpu, 3.0), &[]).unwrap_err().to_string();
    let expected = "net__phone.json: a run file of version 1.1";
    assert!(error.contains(expected), "{error}");
    assert_eq!(store.import(Vec::new()).unwrap().problems.len(), 1);
    assert_eq!(fs::read_to_string(path).unwrap(), newer);
    assert_eq!(store.measurements().items.len(), 3);
}

#[test]
fn published_files_outlive_their_measurements() {
    let (_folder, store) = empty();
    let mut first = at(0, Cpu, 1.0);
    first.model.card.license = Some("mit".into());
    add_all(&store, &[first]);
    fs::remove_dir_all(store.root.join(MEASUREMENTS)).unwrap();
    add_all(&store, &[at(1, Gpu, 2.0)]);
    store.import(Vec::new()).unwrap();
    assert_eq!(latencies(&store), [Some(1.0), Some(2.0)]);
    assert_eq!(&*cards(&store)[0].model.license, "mit");
}

#[test]
fn the_next_writer_finishes_what_a_killed_one_began() {
    let (_folder, store) = empty();
    let cell = measurement("first", 1, &[1.0]);
    let killed = Writer::lock(&store).unwrap();
    killed.begin().unwrap();
    killed
        .put_measurement(&cell.id, &cell.json(), &[], Flush::Now)
        .unwrap();
    drop(killed);
    add_all(&store, &[measurement("second", 1, &[1.0])]);
    assert_eq!(cards(&store).len(), 2);
}

#[test]
fn a_name_that_would_leave_the_store_is_refused_before_anything_is_written() {
    let (_folder, store) = empty();
    let changes: [fn(&mut Measurement); 5] = [
        |cell| cell.id = "../out".into(),
        |cell| cell.model.id = "a/b".into(),
        |cell| cell.date = "..".into(),
        |cell| cell.engine.runtime_version = "1".repeat(300),
        |cell| cell.samples[0].log = Some("../../secret".into()),
    ];
    for change in changes {
        let mut cell = measurement("net", 1, &[1.0]);
        change(&mut cell);
        assert!(store.add(&cell, &[]).is_err());
    }
    assert!(!store.root.exists());
}

/// The latency of the one cell's current result, as every export and the site have it.
fn current_latency(store: &Store) -> f64 {
    let results = crate::ingest::load(&store.root).results;
    let [current] = crate::result::latest(&results)[..] else {
        panic!("{results:?}");
    };
    current.headline().unwrap().1.median
}

#[test]
fn after_the_clock_steps_back_the_newer_result_is_still_current() {
    for hours in [0, 1, 100] {
        let (_folder, store) = empty();
        for (latency, minutes_ahead) in [(1.0, 60 * hours + 1), (2.0, 0), (3.0, 0)] {
            let time = Timestamp::now() + SignedDuration::from_mins(minutes_ahead);
            let mut cell = measurement("net", 1, &[latency]);
            cell.date = time.strftime("%F").to_string();
            cell.finished_at = Some(format!("{time:.6}"));
            add_all(&store, &[cell]);
            assert_eq!(current_latency(&store), latency, "{hours} h");
        }
    }
}

#[test]
fn the_new_side_of_a_run_is_current_even_if_it_finished_first() {
    let (_folder, store) = empty();
    let side = |minute, side, latency| Measurement {
        run_id: Some("run".into()),
        pairing: Some(Pairing {
            side,
            pair: "one".into(),
            device_position: 0,
        }),
        ..at(minute, Gpu, latency)
    };
    add_all(&store, &[side(0, Side::New, 2.0), side(5, Side::Base, 1.0)]);
    assert_eq!(current_latency(&store), 2.0);
    assert_eq!(latencies(&store), [Some(2.0)]);
    store.import(Vec::new()).unwrap();
    assert_eq!(latencies(&store), [Some(2.0)]);
}
