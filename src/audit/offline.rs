//! Audits of runs that are over: the processes of a log, and published runs.

use std::collections::BTreeMap;

use super::judge::where_it_ran;
use super::scope::Scope;
use super::{WrongAccelerator, accelerator, advise, figures, judge};
use crate::catalogue::PublishedRun;
use crate::model::{Format, Model, Signature};
use crate::parse::{self, Claim, Facts, is_language_step};
use crate::record::{Accelerator, Audit, Conditions, Metric, Runtime};

/// The audit of one process of a log, which need not say where or when it ran.
pub struct LogAudit {
    pub conditions: Conditions,
    /// False where neither the log nor the user says; it was then judged as a CPU run.
    knows_accelerator: bool,
    pub runtime: Option<Runtime>,
    pub audit: Audit,
    pub figures: BTreeMap<Metric, f64>,
}

impl LogAudit {
    pub fn accelerator(&self) -> Option<Accelerator> {
        self.knows_accelerator
            .then_some(self.conditions.accelerator)
    }
}

/// `given` says what was asked for, so a log that shows only the CPU is then a fall-back.
pub fn of_process(
    facts: &Facts,
    given: Option<Accelerator>,
    model: Option<&Model>,
) -> Result<LogAudit, WrongAccelerator> {
    given.map_or(Ok(()), |given| accelerator::check_given(facts, given))?;
    let accelerator = given.or_else(|| accelerator::of_log(facts));
    let conditions = conditions(facts, accelerator.unwrap_or(Accelerator::Cpu));
    let mut audit = judge(facts, &conditions, model);
    advise(&mut audit, &conditions, model);
    if accelerator.is_none() {
        let caveat = "the log does not say which accelerator was asked for; give --accelerator";
        audit.caveats.push(caveat.into());
    }
    Ok(LogAudit {
        figures: figures(facts, &conditions, &audit),
        knows_accelerator: accelerator.is_some(),
        runtime: runtime(facts, model),
        conditions,
        audit,
    })
}

fn conditions(facts: &Facts, accelerator: Accelerator) -> Conditions {
    let stated = &facts.stated;
    let counted = |metric| facts.figures.get(&metric).map(|count| *count as u32);
    let is_default = |name: &str| ["serving_default", Signature::UNNAMED].contains(&name);
    Conditions {
        signature: stated.signature.clone().filter(|name| !is_default(name)),
        prefill_tokens: stated.prefill_tokens.or(counted(Metric::PrefillTokens)),
        decode_tokens: stated.decode_tokens.or(counted(Metric::DecodeTokens)),
        context_length: stated.context_length,
        threads: stated.threads,
        cache: stated.cache,
        gpu_api: match accelerator {
            Accelerator::Gpu => facts.gpu_api,
            _ => None,
        },
        precision: stated.precision,
        ..Conditions::on(accelerator)
    }
}

fn runtime(facts: &Facts, model: Option<&Model>) -> Option<Runtime> {
    let has_steps = facts.subgraph_names().any(is_language_step);
    let of_model = model.map(|model| match model.format() {
        Format::Litertlm => Runtime::LitertLm,
        _ => Runtime::Litert,
    });
    (facts.runtime.or(of_model)).or(has_steps.then_some(Runtime::LitertLm))
}

/// The run's own fields are trusted. Its evidence adds the subgraphs and the causes.
pub fn of_published(run: &PublishedRun, model: Option<&Model>) -> (Facts, Conditions, Audit) {
    let facts = parse::read_evidence(&run.evidence);
    let conditions = run.conditions();
    let found = where_it_ran(&Scope::new(&facts, &conditions, model), &conditions);
    let mut audit = Audit {
        subgraphs: found.subgraphs,
        causes: found.causes,
        gpu_adapter: found.gpu_adapter,
        placement: found.placement,
        ..run.audit()
    };
    let dispatched = facts.claims.iter().any(Claim::counts_partitions);
    if dispatched && facts.compiled.is_empty() && audit.delegated_ops.is_some() {
        audit.delegated_ops = None;
        audit.total_ops = None;
        let caveat = "the record's op counts are compiled partitions, not ops";
        audit.caveats.push(caveat.into());
    }
    advise(&mut audit, &conditions, model);
    (facts, conditions, audit)
}
