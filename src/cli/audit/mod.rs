//! `bench audit`: the verdict on a log, a run file, a card or a measurement.

pub(super) mod summary;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde_json::json;

use super::Status;
use super::output::Stdout;
use crate::audit::{self, offline};
use crate::catalogue::RunFile;
use crate::export::CellJson;
use crate::ingest;
use crate::model::Model;
use crate::parse::{self, Facts, LogError};
use crate::record::{Accelerator, Conditions, Metric};
use crate::result::{CellResult, Source};
use crate::store::{Document, Problem};
use crate::target::Target;

/// A log in JSON is read in memory.
const MAX_JSON_LOG_BYTES: u64 = 32 << 20;

const READS: &str = "bench audit reads the logs and result files of LiteRT's and LiteRT-LM's programs, \
    logcat, ONNX Runtime's placement log, run files, cards and measurement folders";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench audit gpu.log --model model.tflite
  adb logcat -d | bench audit -
  bench audit records/cards/my-model/card.json --json")]
pub struct Args {
    /// A log, a run file, a card or a measurement's folder; - is standard input
    file: PathBuf,
    /// The accelerator that the log's run asked for. For a record, show only its runs
    #[arg(long, ignore_case = true)]
    accelerator: Option<Accelerator>,
    /// The model that ran, to place each node and to rank the causes
    #[arg(long)]
    model: Option<PathBuf>,
    /// Print an array with one object for each run
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let model = args.model.as_deref().map(Model::open).transpose()?;
    let mut auditor = Auditor {
        args: &args,
        model: model.as_ref(),
        out: BufWriter::new(Stdout),
        printed: 0,
        status: Status::AllWell,
    };
    let name = if args.file == Path::new("-") {
        "standard input".into()
    } else {
        args.file.display().to_string()
    };
    let read = open(&args.file).and_then(|input| auditor.input(input));
    if args.json && auditor.printed > 0 {
        auditor.write("\n]\n");
    }
    read.context(name)?;
    auditor.out.flush()?;
    Ok(auditor.status)
}

fn open(path: &Path) -> anyhow::Result<Box<dyn Read>> {
    Ok(if path == Path::new("-") {
        Box::new(std::io::stdin().lock())
    } else if path.is_dir() {
        let mut inside = ["measurement.json", "card.json"].into_iter();
        let record = inside.find_map(|name| File::open(path.join(name)).ok());
        Box::new(record.context(
            "this folder is not one measurement or card; name one of those, or a log or a run \
             file. `bench report` shows a whole store",
        )?)
    } else {
        Box::new(File::open(path)?)
    })
}

struct Auditor<'a> {
    args: &'a Args,
    model: Option<&'a Model>,
    out: BufWriter<Stdout>,
    printed: usize,
    status: Status,
}

impl Auditor<'_> {
    fn input(&mut self, input: impl Read) -> anyhow::Result<()> {
        let mut input = BufReader::new(input);
        if !parse::is_json(input.fill_buf()?) {
            return parse::read_processes(input)?.try_for_each(|facts| self.process(&facts?));
        }
        let mut head = Vec::new();
        input
            .by_ref()
            .take(MAX_JSON_LOG_BYTES)
            .read_to_end(&mut head)?;
        let is_whole = input.fill_buf()?.is_empty();
        match Document::from_reader(head.chain(input)) {
            Ok(document) => self.document(document),
            Err(problem) if is_whole => self.json_log(&head, &problem),
            Err(problem) => bail!("{problem}\n{READS}"),
        }
    }

    /// For JSON that is no valid record, because of `problem`.
    fn json_log(&mut self, json: &[u8], problem: &Problem) -> anyhow::Result<()> {
        if matches!(problem, Problem::Invalid { .. }) {
            bail!("{problem}\n{READS}");
        }
        for facts in parse::read_log(parse::unwrap_json_log(json).as_bytes()) {
            match facts {
                Err(LogError::NothingRecognised) => bail!("{problem}\n{READS}"),
                facts => self.process(&facts?)?,
            }
        }
        Ok(())
    }

    fn document(&mut self, document: Document) -> anyhow::Result<()> {
        let mut results = match document {
            Document::Measurement(measurement) => vec![CellResult::from(*measurement)],
            Document::RunFile(file) => self.published([file])?,
            Document::Card(card) => self.published(card.run_files())?,
            Document::CrossRuntime(_) => bail!("it holds no runs; {READS}"),
        };
        results.retain(|result| self.wants(&result.conditions));
        if !self.args.json {
            // The worst run comes last, next to the prompt.
            results.sort_by_key(CellResult::verdict);
        }
        results.iter().for_each(|result| self.result(result));
        match (self.printed, self.args.accelerator) {
            (0, Some(accelerator)) => bail!("it holds no run on the {}", audit::title(accelerator)),
            (0, None) => bail!("it holds no device runs"),
            _ => Ok(()),
        }
    }

    fn wants(&self, conditions: &Conditions) -> bool {
        (self.args.accelerator).is_none_or(|wanted| wanted == conditions.accelerator)
    }

    fn published(
        &self,
        files: impl IntoIterator<Item = RunFile>,
    ) -> anyhow::Result<Vec<CellResult>> {
        let mut results = Vec::new();
        for file in files {
            for run in (file.results.iter()).filter(|run| self.wants(&run.conditions())) {
                if self.model.is_some() {
                    self.check_model(&parse::read_evidence(&run.evidence))?;
                }
                results.push(ingest::from_run(&file, run.clone(), self.model));
            }
        }
        Ok(results)
    }

    fn result(&mut self, result: &CellResult) {
        let audit = &result.audit;
        let conditions = &result.conditions;
        let mut names = vec![result.model.id.clone(), result.device.slug.clone()];
        let mut object = match &result.source {
            Source::Measurement(measurement) => {
                names.push(result.backend.clone());
                names.extend(conditions.workload());
                CellJson::of_measurement(measurement, &[])
            }
            Source::PublishedRun(run) => {
                let version = run.env.runtime_version.to_string();
                names.extend([run.label(), version, run.date.to_string()]);
                CellJson::of_run((**run).clone(), audit)
            }
            Source::Benchmark(_) | Source::BrowserRun(_) => return,
        };
        object.model_id = Some(&*result.model.id);
        object.device = Some(&*result.device.slug);
        names.extend(result.disclaimers().into_iter().map(String::from));
        let figure = |metric| Some(result.figures.get(&metric)?.show(metric));
        let words = || summary::of(&names, audit, conditions.accelerator, figure);
        self.print(result.is_finding(), || object, words);
    }

    fn process(&mut self, facts: &Facts) -> anyhow::Result<()> {
        self.check_model(facts)?;
        let mut log = offline::of_process(facts, self.args.accelerator, self.model)?;
        if let Some(model) = self.model {
            audit::suggest_fix(
                &mut log.audit,
                &log.conditions,
                model,
                Target::possible_changes,
            );
        }
        let audit = &log.audit;
        let conditions = &log.conditions;
        let accelerator = log.accelerator();
        let artifact = facts.stated.artifact();
        let runner = facts.program.map(parse::Program::name);
        let object = || {
            let mut object =
                CellJson::of_log(audit, conditions, accelerator, &log.figures, log.runtime)
                    .allowing_no_outcome(facts.loaded);
            object.artifact = artifact;
            object.runner = runner;
            object.env.runtime_version = facts.stated.runtime_version.clone();
            object
        };

        let known = artifact.into_iter().chain(runner);
        let mut names = Vec::from_iter(known.map(String::from));
        names.extend(accelerator.map(|it| it.to_string()));
        names.extend(conditions.workload());
        if let Some(span) = &facts.span {
            names.push(format!("lines {}–{}", span.start(), span.end()));
        }
        let figure = |metric: Metric| Some(metric.show(*log.figures.get(&metric)?));
        let words = || summary::of(&names, audit, conditions.accelerator, figure);
        self.print(audit.is_failure(), object, words);
        Ok(())
    }

    fn check_model(&self, facts: &Facts) -> anyhow::Result<()> {
        let Some(model) = self.model else {
            return Ok(());
        };
        let path = model.path().display();
        audit::belongs_to(model, facts)
            .map_err(|why| anyhow!("it is about another model than {path}: {why}"))
    }

    fn print<'a>(
        &mut self,
        is_finding: bool,
        object: impl FnOnce() -> CellJson<'a>,
        words: impl FnOnce() -> String,
    ) {
        if is_finding {
            self.status = Status::Finding;
        }
        let text = match (self.args.json, self.printed) {
            (true, 0) => format!("[\n{:#}", json!(object())),
            (true, _) => format!(",\n{:#}", json!(object())),
            (false, 0) => words(),
            (false, _) => format!("\n{}", words()),
        };
        self.printed += 1;
        self.write(&text);
    }

    /// An error is reported when the output is flushed.
    fn write(&mut self, text: &str) {
        self.out.write_all(text.as_bytes()).ok();
    }
}
