//! `bench audit`: the verdict on a log, a run file, a card or a measurement.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde_json::Value;

use super::output::Stdout;
use super::{Status, render};
use crate::audit::{self, json, kept};
use crate::model::Model;
use crate::parse::{self, Facts};
use crate::record::published::{self, Run};
use crate::record::{Accelerator, Audit, Conditions, Measurement};
use crate::store::Document;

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
    /// What the log's run was asked to use; of a record, the runs to show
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
        told: 0,
        status: Status::AllWell,
    };
    let name = if args.file == Path::new("-") {
        "standard input".into()
    } else {
        args.file.display().to_string()
    };
    let read = open(&args.file).and_then(|input| auditor.input(input));
    if args.json && auditor.told > 0 {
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
    told: usize,
    status: Status,
}

/// One run, ready to be told either way.
struct Told<'a> {
    heading: Vec<String>,
    audit: &'a Audit,
    conditions: &'a Conditions,
    figures: Vec<String>,
    is_finding: bool,
}

impl Auditor<'_> {
    fn input(&mut self, input: impl Read) -> anyhow::Result<()> {
        let mut input = BufReader::new(input);
        if !parse::is_json(input.fill_buf()?) {
            return parse::read_processes(input)?.try_for_each(|facts| self.process(&facts?));
        }
        match Document::from_reader(input).map_err(|problem| anyhow!("{problem}\n{READS}"))? {
            Document::Measurement(measurement) => self.measurement(&measurement),
            Document::RunFile(file) => {
                self.runs(
                    &file.model_id,
                    file.results.iter().map(|run| (&*file.device, run)),
                )?;
            }
            Document::Card(card) => {
                self.runs(
                    &card.model.id,
                    card.runs()
                        .iter()
                        .map(|record| (&*record.device, &record.run)),
                )?;
            }
            _ => bail!("it holds no runs; {READS}"),
        }
        match (self.told, self.args.accelerator) {
            (0, Some(accelerator)) => bail!("it holds no run on the {}", audit::title(accelerator)),
            (0, None) => bail!("it holds no device runs"),
            _ => Ok(()),
        }
    }

    fn process(&mut self, facts: &Facts) -> anyhow::Result<()> {
        self.check_model(facts)?;
        let reading = kept::of_process(facts, self.args.accelerator, self.model)?;
        let kept::Reading {
            audit,
            conditions,
            figures,
            ..
        } = &reading;
        let program = facts.program.map(parse::Program::name);
        let accelerator = reading.accelerator().map(Accelerator::name);
        let lines = facts
            .span
            .as_ref()
            .map(|span| format!("lines {}–{}", span.start(), span.end()));
        let file = facts.stated.artifact();
        let heading = [file, program, accelerator]
            .into_iter()
            .flatten()
            .map(String::from);
        let told = Told {
            heading: heading.chain(conditions.workload()).chain(lines).collect(),
            figures: render::figures(|metric| Some(metric.show(*figures.get(&metric)?))),
            is_finding: audit.is_failure(),
            audit,
            conditions,
        };
        self.tell(told, || json::of_process(facts, &reading));
        Ok(())
    }

    /// The worst run comes last, where the eye rests.
    fn runs<'r>(
        &mut self,
        model_id: &str,
        runs: impl Iterator<Item = (&'r str, &'r Run)>,
    ) -> anyhow::Result<()> {
        let wanted = self.args.accelerator;
        let mut runs: Vec<_> = runs
            .filter(|(_, run)| wanted.is_none_or(|wanted| wanted == run.conditions().accelerator))
            .collect();
        if !self.args.json {
            runs.sort_by_key(|(_, run)| run.verdict());
        }
        for (device, run) in runs {
            let (facts, conditions, audit) = kept::of_published(run, self.model);
            self.check_model(&facts)?;
            let figures = run.figures();
            let heading = [
                model_id,
                device,
                &run.label(),
                &run.env.runtime_version,
                &run.date,
            ]
            .map(String::from);
            let told = Told {
                heading: heading
                    .into_iter()
                    .chain(run.disclaimers().into_iter().map(String::from))
                    .collect(),
                figures: render::figures(|metric| Some(metric.show(*figures.get(&metric)?))),
                is_finding: audit.is_failure(),
                audit: &audit,
                conditions: &conditions,
            };
            self.tell(told, || json::of_published(model_id, device, run, &audit));
        }
        Ok(())
    }

    fn measurement(&mut self, measurement: &Measurement) {
        let Measurement {
            audit, conditions, ..
        } = measurement;
        if self
            .args
            .accelerator
            .is_some_and(|wanted| wanted != conditions.accelerator)
        {
            return;
        }
        let names = [
            &measurement.model.id,
            &measurement.device.slug,
            conditions.accelerator.name(),
        ];
        let heading = (names.into_iter().map(String::from))
            .chain(conditions.workload())
            .chain(measurement.disclaimers().into_iter().map(String::from));
        let told = Told {
            heading: heading.collect(),
            figures: render::figures(|metric| Some(measurement.estimate(metric)?.show(metric))),
            is_finding: measurement.is_finding(),
            audit,
            conditions,
        };
        self.tell(told, || published::cell_json(measurement));
    }

    fn check_model(&self, facts: &Facts) -> anyhow::Result<()> {
        let Some(model) = self.model else {
            return Ok(());
        };
        let path = model.path().display();
        audit::belongs_to(model, facts)
            .map_err(|why| anyhow!("it is about another model than {path}: {why}"))
    }

    fn tell(&mut self, told: Told, object: impl FnOnce() -> Value) {
        if told.is_finding {
            self.status = Status::Finding;
        }
        let first = self.told == 0;
        self.told += 1;
        let text = if self.args.json {
            format!("{}\n{:#}", if first { "[" } else { "," }, object())
        } else {
            let gap = if first { "" } else { "\n" };
            let heading = render::heading(&told.heading, told.audit);
            let body = render::audit(told.audit, told.conditions, &told.figures);
            format!("{gap}{heading}\n{body}")
        };
        self.write(&text);
    }

    /// A fault shows at the flush.
    fn write(&mut self, text: &str) {
        self.out.write_all(text.as_bytes()).ok();
    }
}
