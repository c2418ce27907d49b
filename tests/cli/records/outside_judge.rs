//! edge-compat defines the published format, so its validator has the last word.

use std::collections::BTreeSet;

use super::*;
use crate::support::model;
use crate::support::rig::software_gpu;

/// Every JSON pointer into `value`.
fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        pointers(inner, format!("{at}/{key}"), all);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate().take(1) {
        pointers(inner, format!("{at}/{index}"), all);
    }
    all.push(at);
}

/// The record with each of its values in turn replaced, removed, or given a further key.
fn mutants(record: &Value) -> Vec<Value> {
    let replacements = json!([
        null,
        true,
        "",
        "a_b",
        "1.0",
        "1.1",
        -1,
        0,
        1.5,
        2.0,
        101,
        [],
        {}
    ]);
    let mut all = Vec::new();
    let mut mutants = Vec::new();
    pointers(record, String::new(), &mut all);
    // A card's runs have the same type as a run file's.
    for pointer in all.iter().filter(|pointer| !pointer.contains("/run/")) {
        let mut mutate = |change: &dyn Fn(&mut Value)| {
            let mut mutant = record.clone();
            change(mutant.pointer_mut(pointer).unwrap());
            mutants.push(mutant);
        };
        for replacement in replacements.as_array().unwrap() {
            mutate(&|value| *value = replacement.clone());
        }
        if let Some(object) = record.pointer(pointer).unwrap().as_object() {
            mutate(&|value| value["further"] = json!(1));
            for key in object.keys() {
                mutate(&|value| drop(value.as_object_mut().unwrap().remove(key)));
            }
        }
    }
    mutants
}

/// Prints `theirs PATH` and `schema PATH` for each file that their schema or ours refuses.
const JUDGE: &str = "
import glob, json, sys
from jsonschema import Draft202012Validator
from litert_compat.cards.schema_io import _validator
judges = {'theirs': _validator(sys.argv[1]), 'schema': Draft202012Validator(json.load(open(sys.argv[2])))}
for path in glob.glob('mutants/*/*.json'):
    for name, judge in judges.items():
        if not judge.is_valid(json.load(open(path))):
            print(name, path)
";

fn refusals_agree(kind: &str, file_name: &str, their_schema: &str, our_schema: &str) {
    let Some(mut python) = edge_compat("python") else {
        return;
    };
    let folder = Folder::new();
    let mutants = mutants(&invented(kind));
    for (number, mutant) in mutants.iter().enumerate() {
        folder.write(&format!("mutants/{number}/{file_name}"), mutant.to_string());
    }
    python
        .current_dir(folder.path(""))
        .args(["-c", JUDGE, their_schema])
        .arg(project(our_schema));
    let judged = Ran::of(&mut python).exits(0).stdout;
    let refused_by =
        |name| BTreeSet::from_iter(judged.lines().filter_map(|line| line.strip_prefix(name)));
    let validated = bench(&folder, "validate mutants").exits(1).stdout;
    let refused = validated
        .lines()
        .filter_map(|line| line.split(": ").next())
        .filter(|path| *path != "mutants");
    let theirs = refused_by("theirs ");
    assert!(theirs.len() > 300 && theirs.len() + 100 < mutants.len());
    for ours in [refused.collect(), refused_by("schema ")] {
        let disputed = theirs.symmetric_difference(&ours).next();
        assert_eq!(
            disputed.map(|path| (theirs.contains(path), read(folder.path(path)))),
            None
        );
    }
}

#[test]
fn we_and_our_schema_refuse_the_run_files_that_it_refuses() {
    refusals_agree(
        "run_file",
        "net__phone.json",
        "device_run_result.schema.json",
        "schemas/run-file.schema.json",
    );
}

#[test]
fn we_and_our_schema_refuse_the_cards_that_it_refuses() {
    refusals_agree(
        "card",
        "card.json",
        "card.schema.json",
        "schemas/card.schema.json",
    );
}

#[test]
fn we_refuse_the_layouts_that_it_refuses() {
    let mut other_runtime = invented("run_file");
    other_runtime["model_id"] = json!("other");
    for run in other_runtime["results"].as_array_mut().unwrap() {
        run["env"]["runtime"] = json!("litert");
    }
    for (path, contents, message) in [
        (
            "0.9.0/2026-03-01/renamed__phone.json",
            invented("run_file"),
            "must be named net__phone.json",
        ),
        (
            "0.9.1/2026-03-01/net__phone.json",
            invented("run_file"),
            "filed under \"0.9.1\"",
        ),
        (
            "0.9.0/march/net__phone.json",
            invented("run_file"),
            "must be named for a date",
        ),
        (
            "0.9.0/2026-03-01/other__phone.json",
            other_runtime,
            "one folder holds one runtime",
        ),
        (
            "0.9.2/notes.txt",
            json!({}),
            "must hold a folder for a date",
        ),
    ] {
        let folder = Folder::new();
        folder.write(
            &RUN_FILE.replace("device_runs", "runs"),
            invented("run_file").to_string(),
        );
        folder.write(&format!("runs/{path}"), contents.to_string());
        bench(&folder, "validate runs").exits(1).says(message);
        if let Some(mut judge) = edge_compat("edge-compat") {
            Ran::of(
                judge
                    .args(["device-run", "validate"])
                    .arg(folder.path("runs")),
            )
            .exits(1)
            .says("INVALID");
        }
    }
}

#[test]
fn it_accepts_what_real_runs_wrote() {
    let Some(gpu) = software_gpu() else { return };
    let folder = Folder::new();
    let run = |models: &[&str], options: &str| {
        let mut command = folder.command();
        command
            .env("VK_ICD_FILENAMES", &gpu)
            .args(["run", "--repeats", "1", "--json"]);
        Ran::of(
            command
                .args(models.iter().map(|name| model(name)))
                .args(options.split(' ')),
        )
    };
    let graphs = run(
        &[
            "multi_sig.tflite",
            "custom_op.tflite",
            "fp16_overflow.tflite",
        ],
        "--accelerator cpu,gpu",
    )
    .exits(1);
    let language = run(
        &["tiny_trained.litertlm"],
        "--accelerator cpu --prefill-tokens 8,32 --decode-tokens 4",
    )
    .exits(0);
    let refused = run(
        &["tiny_hybrid.litertlm"],
        "--accelerator gpu --prefill-tokens 8 --decode-tokens 4 --no-check",
    )
    .exits(1);
    assert_whole(&folder, "records");

    let printed: Vec<Value> = [graphs, language, refused]
        .iter()
        .flat_map(|ran| ran.json().as_array().unwrap().clone())
        .collect();
    let stored = files(&folder.path("records/device_runs")).into_values();
    let stored = stored.flat_map(|bytes| {
        serde_json::from_slice::<Value>(&bytes).unwrap()["results"]
            .as_array()
            .unwrap()
            .clone()
    });
    let stored: Vec<Value> = stored.collect();
    assert_eq!((stored.len(), printed.len()), (13, 13));
    for run in &stored {
        let fields = run.as_object().unwrap();
        assert!(
            printed
                .iter()
                .any(|cell| fields.iter().all(|(key, value)| cell[key] == *value)),
            "{run:#}"
        );
        let has_speed = run["latency_p50_ms"].is_f64() || run["decode_tokens_per_s"].is_f64();
        assert_eq!(run["runs"], has_speed, "{run:#}");
        let names_software = run["env"]["device"]
            .as_str()
            .unwrap()
            .contains("software GPU");
        assert!(
            !has_speed || names_software == (run["accelerator"] == "gpu"),
            "{run:#}"
        );
    }
}

#[test]
fn what_the_commands_print_as_json_fits_our_schemas() {
    const CHECK: &str = "
import json, sys, jsonschema
jsonschema.validate(json.load(open('printed.json')), json.load(open(sys.argv[1])))";
    let folder = Folder::new();
    let fits = |printed: &Value, schema: &str| {
        folder.write("printed.json", printed.to_string());
        let mut python = edge_compat("python")?;
        let schema = project(&format!("schemas/{schema}.schema.json"));
        let ran = Ran::of(
            python
                .current_dir(folder.path(""))
                .args(["-c", CHECK])
                .arg(schema),
        );
        Some(if ran.status == Some(0) {
            Ok(())
        } else {
            Err(ran.stderr)
        })
    };
    let new = model("conv_int8.tflite");
    let base = model("conv_f32.tflite");
    let quickly = ["--accelerator", "cpu", "--repeats", "1", "--json"];
    let run = folder
        .bench(&[&["run", &new, "--against", &base], &quickly[..]].concat())
        .json();
    let audit = |path: &str| {
        folder
            .bench(&["audit", project(path).to_str().unwrap(), "--json"])
            .json()[0]
            .take()
    };
    let log = audit("tests/fixtures/logs/invented/run_model_three_runs.log");
    assert_eq!(log["conditions"].get("accelerator"), Some(&Value::Null));
    let published = audit("tests/fixtures/records/invented_run_file.json");
    let comparison = folder
        .bench(&["compare", run[0]["sitting"].as_str().unwrap(), "--json"])
        .json();
    for (printed, schema) in [
        (&run[0], "cell"),
        (&run[1], "cell"),
        (&log, "cell"),
        (&published, "cell"),
        (&comparison, "comparison"),
    ] {
        let Some(checked) = fits(printed, schema) else {
            return;
        };
        assert_eq!(checked, Ok(()));
    }
    assert!(fits(&comparison, "cell").unwrap().is_err());
}
