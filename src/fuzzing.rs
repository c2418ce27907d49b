//! What the targets in `fuzz/` call. The tests build it too, so that it keeps compiling.

use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::sync::LazyLock;

use strum::VariantArray;

use crate::audit::generation::Question;
use crate::catalogue::RunFile;
use crate::data::{PixelRange, PortSpec, Samples, Scratch, Sources, roles};
use crate::export::{self, CellJson, Format};
use crate::model::bundle::Contents;
use crate::model::summary::Summary;
use crate::model::{Model, differences};
use crate::parse::{self, Facts};
use crate::record::{Accelerator, Conditions, Exit};
use crate::result::CellResult;
use crate::rewrite::cut::{Cut, Weights};
use crate::rewrite::pieces::Cutting;
use crate::store::Document;
use crate::{audit, ingest, parse::health};

const PARTIAL_MODEL: &[u8] = include_bytes!("../examples/models/gpu_partial.tflite");
const IMAGE_MODEL: &[u8] = include_bytes!("../examples/models/conv_int8.tflite");
const ROW_MODEL: &[u8] = include_bytes!("../tests/fixtures/graphs/invented_no_signature.tflite");
const PARTIAL_LOG: &[u8] = include_bytes!("../tests/fixtures/logs/host/tfl_gpu_partial_gpu.log");

static SCRATCH: LazyLock<Scratch> = LazyLock::new(Scratch::default);

/// Any model format, then everything that is derived from a graph.
pub fn model(bytes: &[u8]) {
    static FACTS: LazyLock<Facts> = LazyLock::new(|| parse::read_launch(PARTIAL_LOG).unwrap());
    let Ok(model) = Model::from_bytes(bytes) else {
        return;
    };
    let summary = Summary::of(&model, true);
    assert!(differences(&summary, &summary).is_empty());
    black_box(audit::preflight_for(&crate::target::GPU, &model, |_, _| {
        Vec::new()
    }));
    judge(&FACTS, Some(&model));
}

/// A model through every rewrite rule. Whatever is written must be a readable model.
pub fn rewrite(bytes: &[u8]) {
    if let Ok(Some(new)) = crate::rewrite::rewrite_bytes(bytes, &crate::rewrite::RULES) {
        Model::from_bytes(&new).unwrap();
    }
}

/// What a check reads in a model: its sections, the roles of its inputs, and pieces of its first graph.
pub fn pieces(bytes: &[u8]) {
    let file = SCRATCH.file().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let _ = black_box(Contents::read(file.path()));
    let Ok(model) = Model::open(file.path()) else {
        return;
    };
    let Some(signature) = model.signatures().first() else {
        return;
    };
    let graph = model.graph_of(signature);
    let ports = PortSpec::list(graph, &signature.inputs);
    black_box(roles::of_inputs(&model, signature, &ports));

    let count = graph.nodes.len();
    if let Ok(cut) = Cut::new(&model, signature.graph, count / 3..=count / 2) {
        for weights in [Weights::Original, Weights::Noise] {
            let _ = black_box(cut.write(weights));
        }
    }
    if model.format() == crate::model::Format::Tflite {
        let cutting = Cutting {
            model: &model,
            graph,
            is_delegated: &Vec::from_iter((0..count).map(|node| node != count / 2)),
            may_quantize: &BTreeSet::new(),
            outputs: &graph.outputs.iter().copied().collect(),
            needs_taps: true,
        };
        let _ = black_box(cutting.pieces());
    }
}

/// A task file, which also serves as the reply to each of its questions.
pub fn questions(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for question in Question::from_json_lines(&text).unwrap_or_default() {
        black_box((question.as_asked(), question.is_answered_by(&text)));
    }
}

/// An array, an archive of arrays or a picture, as `--input` and `--data` for a row of four and for an image.
pub fn data(bytes: &[u8]) {
    static PORTS: LazyLock<[Vec<PortSpec>; 2]> = LazyLock::new(|| {
        [ROW_MODEL, IMAGE_MODEL].map(|file| {
            let model = Model::from_bytes(file).unwrap();
            let signature = model.signature(None).unwrap();
            PortSpec::list(model.graph_of(signature), &signature.inputs)
        })
    });
    let file = SCRATCH.file().unwrap();
    std::fs::write(&file, bytes).unwrap();
    for ports in &*PORTS {
        let name = || ports[0].name.clone();
        let as_input = [(name(), file.path().to_owned())].into();
        for (files, data) in [
            (as_input, None),
            (BTreeMap::new(), Some(file.path().to_owned())),
        ] {
            let sources = Sources {
                files,
                data,
                seeded: BTreeMap::new(),
                seeded_samples: 1,
                pixel_ranges: [(name(), PixelRange(0.0, 1.0))].into(),
            };
            let _ = black_box(Samples::convert(&sources, ports, &SCRATCH));
        }
    }
}

/// A log of any dialect, judged alone and against a model.
pub fn log(bytes: &[u8]) {
    static MODEL: LazyLock<Model> = LazyLock::new(|| Model::from_bytes(PARTIAL_MODEL).unwrap());
    for facts in parse::read_log(bytes).map_while(Result::ok) {
        judge(&facts, None);
        judge(&facts, Some(&MODEL));
    }
}

/// What else comes back from a device: result files, logcat and sensor readings.
pub fn device_output(bytes: &[u8]) {
    let mut facts = parse::read_result_file(bytes).unwrap_or_default();
    parse::read_logcat(bytes, 1, &mut facts);
    judge(&facts, None);
    let _ = black_box(parse::builtin::read(b"", Some(bytes), Exit::Code(0)));
    let text = String::from_utf8_lossy(bytes);
    black_box((health::read(&text), health::resident_mb(&text)));
}

/// A measurement, a run file, a card or a table of other runtimes' figures.
pub fn record(bytes: &[u8]) {
    let _ = black_box(ingest::table::read(bytes, &Default::default()));
    let results = match Document::from_reader(bytes) {
        Ok(Document::Measurement(measurement)) => {
            black_box(CellJson::of_measurement(&measurement, &[]));
            vec![CellResult::from(*measurement)]
        }
        Ok(Document::RunFile(file)) => results_of(&file),
        Ok(Document::Card(card)) => card
            .run_files()
            .flat_map(|file| results_of(&file))
            .collect(),
        _ => return,
    };
    for format in Format::VARIANTS {
        let _ = black_box(export::export(*format, &results));
    }
}

fn results_of(file: &RunFile) -> Vec<CellResult> {
    let runs = file.results.iter().cloned();
    runs.map(|run| ingest::from_run(file, run, None)).collect()
}

fn judge(facts: &Facts, model: Option<&Model>) {
    for accelerator in [Accelerator::Cpu, Accelerator::Gpu, Accelerator::Npu] {
        black_box(audit::judge(facts, &Conditions::on(accelerator), model));
    }
}
