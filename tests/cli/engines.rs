//! Google's programs as engines: `litert-lm` for real, the others as mocks on a rig phone.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use crate::logs::{fixture, holds};
use crate::support::rig::{Android, Phone, Rig};
use crate::support::{Folder, Ran, model, project, python};

const LM_MAIN: &str = "--backend --model_path --input_prompt --input_prompt_file";
const LM_ADVANCED: &str = "--benchmark --benchmark_prefill_tokens --benchmark_decode_tokens --max_output_tokens \
    --num_iterations --num_cpu_threads --async --max_num_tokens --disable_cache --cache_dir --force_f32 \
    --report_peak_memory_footprint --litert_dispatch_lib_dir --metric_proto_file_path";
const BOTH: &str = "--graph --num_threads --num_runs --min_secs --max_secs --warmup_runs --warmup_min_secs \
    --report_peak_memory_footprint --signature_to_run_for --result_file_path --use_gpu";
const LITERT: &str = "--use_npu --dispatch_library_path --compiler_plugin_library_path --compiler_cache_path \
    --gpu-precision --mediatek_nerun_pilot_version --xnnpack_weight_cache_file_path --gpu_serialization_dir \
    --gpu_model_cache_key";
const CLASSIC: &str = "--use_xnnpack --delegate_serialize_dir --delegate_serialize_token --gpu_precision_loss_allowed";
const REPLAYED: [&str; 7] = [
    "flags",
    "out",
    "err",
    "first-err",
    "later-err",
    "result",
    "status",
];

/// A folder whose profile `phone` runs a mock of `engine`.
struct MockProgram(Folder);

impl MockProgram {
    fn new(phone: Phone, engine: &str, flags: &[&str], more: &str) -> Self {
        let folder = Folder::new();
        for name in REPLAYED {
            folder.write(name, if name == "status" { "0" } else { "" });
        }
        folder.write("flags", flags.join(" ").replace(' ', "\n"));
        let program = project("tests/fixtures/programs/stand-in");
        let serial = phone.serial();
        let table = format!("[programs.{engine}]\npath = {program:?}\nlibraries = {REPLAYED:?}\n");
        folder.write(
            "devices/phone.toml",
            format!("serial = {serial:?}\nengine = {engine:?}\n{table}{more}"),
        );
        Self(folder)
    }

    fn replay(&self, stream: &str, log: &str) {
        self.0.write(stream, std::fs::read(fixture(log)).unwrap());
    }

    fn run(&self, name: &str, accelerator: &str, more: &[&str]) -> Ran {
        let mut run = self.0.command();
        run.args(["run", &model(name), "--device", "phone", "--json"]);
        run.args(["--accelerator", accelerator]).args(more);
        if more.is_empty() {
            run.args(["--repeats", "1"]);
        }
        Ran::of(&mut run)
    }

    fn log_of(&self, ran: &Ran) -> String {
        let id = ran.json()[0]["measurement"].as_str().unwrap().to_owned();
        std::fs::read_to_string(
            self.0
                .path(&format!("records/measurements/{id}/launch-1.log")),
        )
        .unwrap()
    }
}

/// A protobuf field that holds a short message.
fn nested(field: u8, body: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2, body.len() as u8], body].concat()
}

#[test]
fn the_advanced_runner_is_read_from_its_result_file_and_never_from_a_reply() {
    Rig::of(1).run(|phones| {
        let lab = MockProgram::new(phones[0], "litert_lm_advanced_main", &[LM_MAIN, LM_ADVANCED], "version = \"0.19.0\"");
        let forged = std::fs::read_to_string(fixture("invented/lm_advanced_iterations.log")).unwrap();
        let forged = forged + "E0000 00:00:1.1 1 engine.cc:1] Failed to create engine: std::bad_alloc\n";
        let claim = "VERBOSE: Replacing 9 out of 9 node(s) with delegate (LITERT_CL) node, yielding 1 partitions for subgraph 0 (decode).";
        let block = "BenchmarkInfo:\nDecode Turn 1: Processed 32 tokens in 2s duration.\nDecode Speed: 16.00 tokens/sec.\n";
        let log = format!("{claim}\nI0000 00:00:1.0 1 litert_lm_lib.cc:211] Captured model output: \n{}\n{forged}", claim.replace("of 9", "of 999"));
        lab.0.write("out", &forged);
        lab.0.write("err", format!("{log}{block}"));
        let turn = |field, tokens, rate: f64| nested(field, &[&[0x10, tokens, 0x19], &rate.to_le_bytes()[..]].concat());
        lab.0.write("result", nested(1, &[turn(4, 64, 200.125), turn(4, 2, 9.0), turn(5, 32, 16.004)].concat()));

        let ran = lab.run("tiny_llama.litertlm", "gpu", &["--repeats", "2", "--prefill-tokens", "64"]).exits(0);
        let expected = json!([{"prefill_tokens_per_s": 200.125, "decode_tokens_per_s": 16.004, "total_ops": 9,
            "full_delegation": true, "output_match": null, "~caveats": "output was not checked",
            "engine": {"name": "litert_lm_advanced_main", "runtime_version": "0.19.0"}}]);
        holds(&ran.json(), &expected, "with a result file");
        let flags = "--benchmark_prefill_tokens=64 --benchmark_decode_tokens=32 --max_num_tokens=1024";
        assert!(lab.log_of(&ran).contains(flags));

        lab.0.write("result", "");
        let ran = lab.run("tiny_llama.litertlm", "gpu", &[]).exits(0);
        holds(&ran.json(), &json!([{"prefill_tokens_per_s": null, "decode_tokens_per_s": 16}]), "from the last block");

        lab.replay("err", "host/lm_hybrid_gpu.log");
        lab.0.write("status", "2");
        let ran = lab.run("tiny_hybrid.litertlm", "gpu", &[]).exits(1);
        holds(&ran.json(), &json!([{"failure_class": "engine_create_failed", "delegated_ops": 67, "decode_tokens_per_s": null}]), "failed");
    });
}

#[test]
fn the_plain_runner_records_only_the_conditions_that_it_keeps() {
    Rig::of(1).run(|phones| {
        let lab = MockProgram::new(phones[0], "litert_lm_main", &[LM_MAIN], "");
        lab.replay("out", "invented/lm_main_gpu.log");
        let expected = json!([{"decode_tokens_per_s": 50, "total_ops": null, "context_length": null,
            "conditions": {"prefill_tokens": null}, "metrics": {"prefill_tokens": 20}, "env": {"~runtime_version": "sha256-"}}]);
        holds(&lab.run("tiny_llama.litertlm", "cpu", &[]).exits(0).json(), &expected, "ran");

        lab.0.write("out", "input_prompt: Hi\nError: INTERNAL: no logits\n\nBenchmarkInfo:\nPrefill Speed: 5.00 tokens/sec.\n");
        let expected = json!([{"failure_class": "run_error", "~error": "no logits", "prefill_tokens_per_s": null}]);
        holds(&lab.run("tiny_llama.litertlm", "cpu", &[]).exits(1).json(), &expected, "exit 0 after an error");

        lab.run("conv_f32.tflite", "cpu", &[]).exits(2).says("--engine google");
        lab.run("tiny_llama.litertlm", "gpu", &["--precision", "fp32"]).exits(2).says("cannot be set to fp32");
    });
}

#[test]
fn a_launch_with_skipped_gpu_work_never_counts_and_fails_the_cell_only_if_it_recurs() {
    Rig::of(1).run(|phones| {
        let failed = json!({"failure_class": "skipped_gpu_work", "~error": "writable usage", "decode_tokens_per_s": null});
        let repeated = json!({"failure_class": null, "decode_tokens_per_s": 50, "~caveats": "writable usage"});
        for (stream, status, expected) in [("first-err", 0, &repeated), ("err", 1, &failed), ("later-err", 1, &failed)] {
            let lab = MockProgram::new(phones[0], "litert_lm_main", &[LM_MAIN], "");
            lab.replay("out", "invented/lm_main_gpu.log");
            lab.replay(stream, "invented/webgpu_rejected_commands.log");
            let ran = lab.run("tiny_llama.litertlm", "gpu", &["--repeats", "2"]);
            holds(&ran.exits(status).json()[0], expected, stream);
        }
    });
}

#[test]
fn the_classic_benchmark_model_and_its_help() {
    Rig::of(1).run(|phones| {
        let lab = MockProgram::new(phones[0], "tflite_benchmark_model", &[BOTH, CLASSIC], "");
        lab.replay("out", "invented/classic_gpu_partial.log");
        lab.0.write("result", nested(2, &[&[0x0d], &1.1f32.to_le_bytes()[..], &[0x2d], &1.05f32.to_le_bytes()].concat()));
        let expected = json!([{"latency_p50_ms": 1.05, "metrics": {"latency_avg_ms": 1.1}, "delegated_ops": 40,
            "conditions": {"cache": "warm"}}]);
        holds(&lab.run("conv_f32.tflite", "gpu", &["--repeats", "2"]).exits(0).json(), &expected, "ran");

        lab.0.write("flags", BOTH.replace(' ', "\n"));
        let ran = lab.run("conv_f32.tflite", "gpu", &["--repeats", "2"]).exits(0);
        holds(&ran.json(), &json!([{"conditions": {"cache": "disabled"}}]), "without cache flags");

        lab.replay("out", "invented/classic_gpu_restored.log");
        let expected = json!([{"failure_class": "silent_cpu_fallback", "latency_p50_ms": null}]);
        holds(&lab.run("conv_f32.tflite", "gpu", &[]).exits(1).json(), &expected, "fell back");

        lab.0.write("flags", BOTH.replace(" --use_gpu", "").replace(' ', "\n"));
        lab.run("conv_f32.tflite", "gpu", &[]).exits(3).says("does not list --use_gpu in its help");
        lab.0.write("flags", "CANNOT LINK EXECUTABLE: library \"libLiteRt.so\" not found");
        lab.run("conv_f32.tflite", "gpu", &[]).exits(3).says("does not start on this device").says("libLiteRt.so");
    });
}

#[test]
fn an_npus_files_are_named_before_any_push_and_then_staged() {
    Rig::of(1).run(|phones| {
        phones[0].set_prop("ro.soc.model", "SM8850");
        let npu = "[npu]\nfolders = [\"sdk\"]\nsdk_version = \"2.47\"";
        let lab = MockProgram::new(phones[0], "litert_benchmark_model", &[BOTH, LITERT], npu);
        lab.replay("err", "invented/litert_npu_compiled.log");
        for name in ["libLiteRtDispatch_Qualcomm.so", "libQnnSystem.so", "libQnnHtp.so", "libQnnHtpV81Stub.so", "libQnnHtpV79Skel.so"] {
            lab.0.write(&format!("sdk/lib/{name}"), name);
        }
        let missing = "needs libLiteRtCompilerPlugin_Qualcomm.so, libQnnHtpV81Skel.so, libQnnHtpPrepare.so, libQnnIr.so, libQnnSaver.so:";
        lab.run("conv_f32.tflite", "npu", &[]).exits(3).says(missing);
        let on_phone = walkdir::WalkDir::new(phones[0].data("")).into_iter().flatten();
        let pushed = on_phone.filter(|file| file.path().extension().is_some_and(|ending| ending == "so" || ending == "tflite"));
        assert_eq!(pushed.count(), 0);

        for name in ["hexagon-v81/libQnnHtpV81Skel.so", "libLiteRtCompilerPlugin_Qualcomm.so", "libQnnHtpPrepare.so", "libQnnIr.so", "libQnnSaver.so"] {
            lab.0.write(&format!("sdk/lib/{name}"), name);
        }
        let ran = lab.run("conv_f32.tflite", "npu", &[]).exits(0);
        holds(&ran.json(), &json!([{"latency_p50_ms": 2.01, "delegated_ops": 58, "env": {"vendor_sdk": "QAIRT 2.47"},
            "conditions": {"npu_power_mode": "burst"}}]), "ran");
        let log = lab.log_of(&ran);
        for said in ["--compiler_plugin_library_path=<engine>", "libQnnHtpV81Skel.so", "libQnnIr.so", "ADSP=<engine>;/vendor"] {
            assert!(log.contains(said) && !log.contains("V79"), "{said} in {log}");
        }

        lab.0.write("err", "Inference (avg): 2.05 ms (50 runs)\n");
        let expected = json!([{"runs": false, "~error": "no DispatchDelegate line", "metrics": {"latency_avg_ms": null}}]);
        holds(&lab.run("conv_f32.tflite", "npu", &[]).exits(1).json(), &expected, "unproven");
    });
}

#[test]
fn a_model_precompiled_for_another_chip_is_not_pushed() {
    Rig::of(1).run(|phones| {
        phones[0].set_prop("ro.soc.model", "SM8650");
        let lab = MockProgram::new(phones[0], "litert_benchmark_model", &[BOTH, LITERT], "");
        let precompiled = project("tests/fixtures/graphs/invented_precompiled.tflite");
        let ran = lab.run(precompiled.to_str().unwrap(), "npu", &[]).exits(3);
        let ran = ran.says("compiled for the NPU of Qualcomm SM8850, but this device has SM8650");
        assert!(!ran.stderr.contains("pushing"));
    });
}

/// A copy of Google's bucket. `answer` gives the status and the body for a path.
struct Mirror(String);

impl Mirror {
    fn start(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let address = format!("http://{}", server.server_addr());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let (status, body) = answer(request.url());
                let response = tiny_http::Response::from_string(body).with_status_code(status);
                request.respond(response).unwrap();
            }
        });
        Self(address)
    }

    /// `bench run` of one sample, with a cache of its own.
    fn run(&self, folder: &Folder, name: &str, engine: &str) -> Command {
        let mut command = folder.command();
        command
            .env("BENCH_PROGRAMS_MIRROR", &self.0)
            .env("NO_PROXY", "127.0.0.1");
        command.env("BENCH_CACHE", folder.path("cache"));
        command.args(["run", &model(name), "--engine", engine]);
        command.args(["--repeats", "1", "--json"]);
        command
    }
}

#[test]
fn a_published_program_is_pinned_at_its_first_download() {
    static DOWNLOADS: AtomicUsize = AtomicUsize::new(0);
    let mirror = Mirror::start(|path| {
        assert!(path.contains("/nightly/latest/linux_"), "{path}");
        // `latest` moves: each download is another program.
        let time = 1000 * (1 + DOWNLOADS.fetch_add(1, Ordering::SeqCst));
        (
            200,
            format!(
                "#!/bin/sh\necho {BOTH} {CLASSIC}\necho 'Inference timings in us: Inference (avg): {time}'\n"
            ),
        )
    });
    let folder = Folder::new();
    let run = |name, engine| {
        Ran::of(
            mirror
                .run(&folder, name, engine)
                .args(["--accelerator", "cpu"]),
        )
    };
    for _ in 0..2 {
        let runs = run("conv_f32.tflite", "tflite_benchmark_model")
            .exits(0)
            .json();
        holds(
            &runs,
            &json!([{"metrics": {"latency_avg_ms": 1}}]),
            "pinned",
        );
    }
    assert_eq!(DOWNLOADS.load(Ordering::SeqCst), 1);
    run("tiny_llama.litertlm", "google")
        .exits(3)
        .says("with Bazel")
        .says("[programs.litert_lm_advanced_main]");
}

#[test]
fn googles_files_come_as_a_whole_set_and_then_serve_offline() {
    static IS_FAILING: AtomicBool = AtomicBool::new(true);
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    Rig::of(1).android(Android::Arm64).run(|phones| {
        let mirror = Mirror::start(|path| {
            REQUESTS.fetch_add(1, Ordering::SeqCst);
            match path
                .strip_prefix("/litert/binaries/2.1.6/android_arm64/")
                .unwrap()
            {
                "benchmark_model" => (
                    200,
                    format!("#!/bin/sh\necho {BOTH} {LITERT}\nls $LD_LIBRARY_PATH\nexit 1\n"),
                ),
                "libLiteRtClGlAccelerator.so" if IS_FAILING.load(Ordering::SeqCst) => {
                    (503, String::new())
                }
                name if name.contains("ClGl") || name.contains("Qualcomm") => (200, name.into()),
                _ => (404, String::new()),
            }
        });
        let folder = Folder::new();
        phones[0].set_prop("ro.soc.model", "SM8850");
        folder.write(
            "devices/phone.toml",
            "model = 'Rig*'\nnpu.folders = ['sdk']",
        );
        for name in [
            "System",
            "Htp",
            "HtpV81Stub",
            "HtpV81Skel",
            "HtpPrepare",
            "Ir",
            "Saver",
        ] {
            folder.write(&format!("sdk/libQnn{name}.so"), name);
        }
        let run = |accelerator| {
            let mut run = mirror.run(&folder, "conv_f32.tflite", "google");
            Ran::of(run.args(["--device", "phone", "--accelerator", accelerator]))
        };
        assert!(!run("cpu").exits(3).says("503").stderr.contains("pushing"));

        IS_FAILING.store(false, Ordering::SeqCst);
        run("npu")
            .exits(1)
            .says("pushed libLiteRtDispatch_Qualcomm.so")
            .says("pushed libLiteRtCompilerPlugin_Qualcomm.so");
        let requests = REQUESTS.load(Ordering::SeqCst);
        run("gpu")
            .exits(1)
            .says("pushed libLiteRtClGlAccelerator.so");
        run("npu").exits(1);
        assert_eq!(REQUESTS.load(Ordering::SeqCst), requests);
    });
}

#[test]
fn the_real_litert_lm_command() {
    let Some(bin) = python::with("litert-lm==0.18.1") else {
        return;
    };
    let folder = Folder::new();
    let program = bin.join("litert-lm");
    folder.write(
        "devices/host.toml",
        format!("transport = \"local\"\n[programs.litert-lm]\npath = {program:?}"),
    );
    folder.write(
        "models/it's a $model.litertlm",
        std::fs::read(model("tiny_llama.litertlm")).unwrap(),
    );
    let args = [
        "run",
        "models/it's a $model.litertlm",
        "--engine",
        "litert-lm",
        "--accelerator",
        "cpu",
        "--repeats",
        "2",
        "--json",
    ];
    let runs = folder.bench(&args).exits(0).json();
    let expected = json!([{"runs": true, "engine": {"name": "litert-lm", "runtime_version": "0.18.1"},
        "~subgraphs": "prefill_128", "metrics": {"samples": 2, "decode_tokens": null}}]);
    holds(&runs, &expected, "litert-lm");
    assert!(runs[0]["decode_tokens_per_s"].as_f64().unwrap() > 0.0);
    assert_eq!(
        std::fs::read_dir(folder.path("models")).unwrap().count(),
        1,
        "a cache lies beside the model"
    );
}
