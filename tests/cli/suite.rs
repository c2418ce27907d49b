//! Suites, plans, and the input that `bench run` refuses.

use serde_json::Value;

use crate::support::{Folder, Ran, model, project, real_models};

/// A folder with two models and `suite` as its `bench.toml`.
fn with_suite(suite: &str) -> Folder {
    let folder = Folder::new();
    for (name, source) in [
        ("conv.tflite", "conv_int8.tflite"),
        ("fox.litertlm", "tiny_trained.litertlm"),
        ("custom.tflite", "custom_op.tflite"),
    ] {
        folder.write(name, std::fs::read(model(source)).unwrap());
    }
    folder.write(
        "bench.toml",
        format!("accelerators = ['cpu']\nrepeats = 1\n{suite}"),
    );
    folder
}

fn run_suite(suite: &str) -> Ran {
    with_suite(suite).bench(&["run"])
}

#[track_caller]
fn refused(folder: &Folder, args: &[&str], words: &str) {
    let ran = folder
        .bench(&[&["run"], args].concat())
        .exits(2)
        .says(words);
    assert_eq!(ran.stderr.matches("error:").count(), 1, "{}", ran.stderr);
    assert!(!folder.path("records").exists());
}

#[test]
fn a_bad_model_is_named_with_its_cause() {
    let folder = with_suite("");
    let whole = |name| std::fs::read(model(name)).unwrap();
    folder.write("empty.tflite", "");
    folder.write("cut.tflite", &whole("conv_f32.tflite")[..50_000]);
    folder.write("cut.litertlm", &whole("tiny_llama.litertlm")[..200_000]);
    folder.write("page.tflite", "<html>Not found</html>");
    folder.write(
        "lfs.tflite",
        "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n",
    );
    for (name, words) in [
        ("none.tflite", "none.tflite"),
        ("empty.tflite", "empty"),
        ("cut.tflite", "cut"),
        ("cut.litertlm", "cut"),
        ("page.tflite", ".litertlm"),
        ("lfs.tflite", "git lfs pull"),
    ] {
        refused(&folder, &["conv.tflite", name], words);
    }
}

#[test]
fn bad_flags_are_named_with_their_remedy() {
    let folder = with_suite("");
    folder.write("short.raw", [0; 3]);
    for (args, words) in [
        (
            &["fox.litertlm", "--prefill-tokens", "2000"][..],
            "1024-token context",
        ),
        (
            &["fox.litertlm", "--context-length", "4096"],
            "at most 1024",
        ),
        (&["conv.tflite", "--device", "galaxy-s62"], "galaxy-s26"),
        (
            &["conv.tflite", "--repeats", "0", "--max-peak-mem-mb", "9"],
            "needs --repeats 1",
        ),
        (&["conv.tflite", "--samples", "0"], "a whole number from 1"),
        (&["conv.tflite", "--accelerator", "tpu"], "cpu, gpu, npu]"),
        (&["conv.tflite", "--model-id", "My Net"], "my-net would do"),
        (
            &["conv.tflite", "--out", "short.raw"],
            "--out takes a folder",
        ),
        (
            &["conv.tflite", "--runtime-version", "0.1.0"],
            "0.18.1, 0.16.0",
        ),
        (
            &["conv.tflite", "--runtime", "conv.tflite"],
            "tested runtime",
        ),
        (&["conv.tflite", "--signature", "decode"], "serving_default"),
        (&["conv.tflite", "--input", "x=short.raw"], "takes 12288"),
        (
            &["conv.tflite", "--input", "image=short.raw"],
            "its inputs are x",
        ),
        (
            &["conv.tflite", "--model-id", &"m".repeat(129)],
            "shorter one",
        ),
        (&["conv.tflite", "./conv.tflite"], "both be recorded"),
        (
            &["conv.tflite", "--against", "fox.litertlm"],
            "different formats",
        ),
        (&["conv.tflite", "--shard", "3/2"], "1 to N"),
    ] {
        refused(&folder, args, words);
    }
}

#[test]
fn a_bad_suite_is_named_with_its_cause() {
    refused(&Folder::new(), &[], "bench init");
    refused(&with_suite(""), &[], "lists no model");
    refused(
        &with_suite("[[models]]\npath = 'conv.tflite'\nsha265 = 'a'"),
        &[],
        "sha256",
    );
    refused(
        &with_suite("[[models]]\npath = 'conv.tflite'\nsha256 = 'abc'"),
        &[],
        "the suite says abc",
    );
}

#[test]
fn only_the_failure_that_the_suite_names_is_expected() {
    let expecting = |class: &str| {
        run_suite(&format!(
            "[[models]]\npath = 'custom.tflite'\nexpected_failures = [{{ failure_class = '{class}', reason = 'known' }}]"
        ))
    };
    expecting("invoke_failed").exits(0).says("(expected)");
    expecting("timeout").exits(1);
}

#[test]
fn a_wrong_answer_fails_and_keeps_its_speeds() {
    let asking = |expect: &str| {
        with_suite(&format!(
            "[[models]]\npath = 'fox.litertlm'\nprompts = [{{ text = 'What is 17 + 26?', expect = '{expect}' }}]"
        ))
    };
    asking("Brown Fox").bench(&["run"]).exits(0);
    let cell = asking("43").bench(&["run", "--json"]).exits(1).json()[0].take();
    assert_eq!(cell["failure_class"], "degenerate_output");
    assert!(cell["decode_tokens_per_s"].is_number());
    asking("43").bench(&["run", "--no-check"]).exits(0);
}

#[test]
fn budgets_bind() {
    let within = |path: &str, budget: &str| {
        run_suite(&format!(
            "[[models]]\npath = '{path}'\nbudgets = [{{ {budget} }}]"
        ))
    };
    within(
        "fox.litertlm",
        "min_decode_tokens_per_s = 0.001, max_peak_mem_mb = 100000",
    )
    .exits(0);
    within("fox.litertlm", "min_decode_tokens_per_s = 1e9")
        .exits(1)
        .says("at least");
    within("conv.tflite", "max_peak_mem_mb = 1")
        .exits(1)
        .says("at most");
    within("conv.tflite", "full_delegation = true")
        .exits(1)
        .says("full delegation");
    within("conv.tflite", "full_delegation = true, accelerator = 'gpu'").exits(0);
    within("conv.tflite", "min_decode_tokens_per_s = 1")
        .exits(1)
        .says("not measured");
}

#[test]
fn resume_measures_only_what_is_missing() {
    let folder = with_suite("[[models]]\npath = 'conv.tflite'\n[[models]]\npath = 'fox.litertlm'");
    let first = folder.bench(&["run", "--json"]).exits(0).json();
    let stored = || {
        std::fs::read_dir(folder.path("records/measurements"))
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
    };
    std::fs::remove_dir_all(
        stored()
            .find(|path| path.to_str().unwrap().contains("-fox-"))
            .unwrap(),
    )
    .unwrap();
    let second = folder
        .bench(&["run", "--json", "--resume"])
        .exits(0)
        .says("fox on cpu");
    assert!(!second.stderr.contains("conv on cpu"), "{}", second.stderr);
    assert_eq!((&second.json()[0], stored().count()), (&first[0], 2));
}

#[test]
fn the_readmes_suite_of_real_models_runs() {
    let Some(models) = real_models() else { return };
    let folder = Folder::new();
    let suite = "examples/real-models.toml";
    folder.write(suite, std::fs::read(project(suite)).unwrap());
    std::fs::create_dir(folder.path("target")).unwrap();
    std::os::unix::fs::symlink(models, folder.path("target/real-models")).unwrap();
    let quickly = ["--accelerator", "cpu", "--repeats", "1", "--json"];
    let ran = folder.bench(&[&["run", "--suite", suite], &quickly[..]].concat());
    assert_eq!(ran.exits(0).json().as_array().unwrap().len(), 5);
}

#[test]
fn shards_share_out_the_whole_plan() {
    let suite = project("bench.toml");
    let plan = |flags: &[&str]| {
        let common = [
            "plan",
            "--json",
            "--device",
            "galaxy-s26,pixel-8a",
            "--suite",
            suite.to_str().unwrap(),
        ];
        let cells = Folder::new()
            .bench(&[&common[..], flags].concat())
            .exits(0)
            .json();
        cells
            .as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
    };
    let mut whole = plan(&[]);
    let mut shared = ["1/3", "2/3", "3/3"]
        .map(|shard| plan(&["--shard", shard]))
        .concat();
    whole.sort();
    shared.sort();
    assert!(whole.len() >= 40);
    assert_eq!(shared, whole);
}

#[test]
fn every_line_of_the_suite_that_init_writes_is_valid() {
    let folder = Folder::new();
    folder.write(
        "it's \"mine\".litertlm",
        std::fs::read(model("tiny_trained.litertlm")).unwrap(),
    );
    folder.bench(&["init"]).exits(0);
    folder.bench(&["plan"]).exits(0).says("it-s-mine on cpu");
    folder.bench(&["init"]).exits(2).says("exists already");
    let suite = std::fs::read_to_string(folder.path("bench.toml")).unwrap();
    let uncommented: Vec<_> = suite
        .lines()
        .skip(1)
        .map(|line| line.strip_prefix('#').unwrap_or(line))
        .collect();
    folder.write("bench.toml", uncommented.join("\n"));
    folder
        .bench(&["plan"])
        .exits(0)
        .says("my-model on cpu, 128 + 32 tokens")
        .says("4 threads");
}

#[test]
fn a_plan_shows_a_condition_that_is_also_in_the_models_name() {
    let model = model("fp16_overflow.tflite");
    Folder::new()
        .bench(&[
            "plan",
            &model,
            "--accelerator",
            "gpu",
            "--precision",
            "fp16,fp32",
        ])
        .exits(0)
        .says("fp16_overflow on gpu, fp16");
}

#[test]
fn a_budget_that_could_never_bind_is_refused() {
    for (budget, words) in [
        ("accelerator = 'cpu'", "sets no limit"),
        (
            "device = 'hots', full_delegation = true",
            "did you mean host?",
        ),
    ] {
        let suite = format!("[[models]]\npath = 'conv.tflite'\nbudgets = [{{ {budget} }}]");
        refused(&with_suite(&suite), &[], words);
    }
}

#[test]
fn a_bundle_runs_whatever_its_name_ends_in() {
    let folder = Folder::new();
    let names = ["blob", "LOUD.LITERTLM", "wrong.tflite"];
    for name in names {
        folder.write(name, std::fs::read(model("tiny_trained.litertlm")).unwrap());
    }
    let flags = ["--accelerator", "cpu", "--repeats", "1", "--json"];
    let ran = folder.bench(&[&["run"], &names[..], &flags].concat());
    let cells = ran.exits(0).json();
    for (number, name) in names.into_iter().enumerate() {
        assert_eq!(cells[number]["artifact"], name);
        assert!(cells[number]["decode_tokens_per_s"].as_f64().unwrap() > 0.0);
    }
}
