//! Runs one signature of a `.tflite` model.

use std::fs::File;
use std::io::{Read, Write};
use std::time::Instant;

use super::library::Library;
use super::litert::{Model, Signature};
use super::timing::{self, Counts, Work, quantile};
use super::wire::{Backend, Effort, GraphTask, Job, Output, Report, Stage};
use super::{Journal, Outcome, inputs, profiler};

const COUNTS: Counts = Counts {
    window: 5,
    fewest: 3,
    wanted: 50,
};

pub fn run(library: &Library, job: &Job, task: &GraphTask, journal: &mut Journal) -> Outcome {
    journal.enter(Stage::Load)?;
    let started = Instant::now();
    let model = Model::load(library, job)?;
    let loading = started.elapsed();

    journal.enter(Stage::Compile)?;
    let started = Instant::now();
    let compiled = model.compile(job.backend, &settings(job))?;
    journal.report.init_ms = Some((loading + started.elapsed()).as_secs_f64() * 1e3);
    journal.report.all_off_cpu = compiled.all_off_cpu().ok();

    journal.enter(Stage::Invoke)?;
    let signature = compiled.signature(task.signature.as_deref())?;
    fill_inputs(&signature, task)?;
    let first_seconds = infer(&signature)?;
    // Saved before any repeat, so that a model with state gives the same outputs at any effort.
    if let Some(path) = &task.outputs {
        journal.report.outputs = save_outputs(&signature, path)?;
    }
    let report = &mut journal.report;
    report.note("first_inference_ms", first_seconds * 1e3);
    match job.effort {
        Effort::Once => {}
        Effort::Profiled => report.kernels = profiler::kernels(&compiled, || infer(&signature))?,
        Effort::Timed { seconds } => time(&signature, seconds, report)?,
        Effort::Sustained { seconds } => {
            let pass = || {
                infer(&signature).map(|took| Work {
                    wall_seconds: took,
                    units: 1.0,
                    unit_seconds: took,
                })
            };
            (report.rates, report.sustained_units) = timing::sustain(seconds, pass)?;
        }
    }
    journal.conclude();
    Ok(())
}

/// The runtime takes its options as TOML, under an identifier for each accelerator.
fn settings(job: &Job) -> Vec<(&'static str, String)> {
    let (mut cpu, mut gpu) = (String::new(), String::new());
    if let Some(threads) = job.threads {
        cpu += &format!("num_threads = {threads}\n");
    }
    if let Some(fp32) = job.fp32 {
        gpu += &format!("precision = {}\n", if fp32 { 2 } else { 1 });
    }
    if let Some(folder) = &job.cache_dir {
        let weights = serde_json::Value::from(format!("{folder}/weights.xnnpack_cache"));
        let folder = serde_json::Value::from(folder.as_str());
        cpu += &format!("weight_cache_file_path = {weights}\n");
        gpu += &format!("serialization_dir = {folder}\nmodel_cache_key = \"model\"\n");
        gpu += "serialize_program_cache = true\n";
    }
    let mut settings = vec![("xnnpack", cpu)];
    if job.backend == Backend::Gpu {
        settings.push(("gpu_options", gpu));
    }
    if job.effort == Effort::Profiled {
        settings.push((profiler::OPTIONS, "enable_profiling = true\n".to_owned()));
    }
    settings.retain(|(_, toml)| !toml.is_empty());
    settings
}

fn fill_inputs(signature: &Signature, task: &GraphTask) -> Outcome {
    for (position, input) in signature.inputs.iter().enumerate() {
        signature.write(input, |bytes| {
            match task
                .inputs
                .get(&input.name)
                .and_then(|input| input.file.as_ref())
            {
                Some(path) => File::open(path)?.read_exact(bytes)?,
                None => inputs::fill(bytes, input.element, position),
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// The seconds of one inference, until every output has been read back.
fn infer(signature: &Signature) -> Outcome<f64> {
    let started = Instant::now();
    signature.submit()?;
    for output in &signature.outputs {
        signature.read(output, |_| Ok(()))?;
    }
    Ok(started.elapsed().as_secs_f64())
}

fn time(signature: &Signature, seconds: f64, report: &mut Report) -> Outcome {
    report.settled = timing::warm_up(&COUNTS, || infer(signature))?;
    let mut latencies_ms = Vec::new();
    timing::repeat(&COUNTS, seconds, || {
        infer(signature).inspect(|took| latencies_ms.push(took * 1e3))
    })?;
    report.note("inferences", latencies_ms.len() as f64);
    report.note("latency_p50_ms", quantile(&mut latencies_ms, 0.5));
    report.note("latency_p90_ms", quantile(&mut latencies_ms, 0.9));
    Ok(())
}

fn save_outputs(signature: &Signature, path: &str) -> Outcome<Vec<Output>> {
    let mut file = File::create(path)?;
    let mut outputs = Vec::new();
    for buffer in &signature.outputs {
        file.write_all(&(buffer.bytes as u64).to_le_bytes())?;
        signature.read(buffer, |bytes| Ok(file.write_all(bytes)?))?;
        outputs.push(Output {
            name: buffer.name.clone(),
            element: buffer.element,
            bytes: buffer.bytes,
            shape: Vec::new(),
            quantization: buffer.quantization,
        });
    }
    Ok(outputs)
}
