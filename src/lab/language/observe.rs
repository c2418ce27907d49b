//! The untimed launches of the engine that a bundle is compared with.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::super::launch::LaunchResult;
use super::super::launch_spec::{Launcher, Wanted};
use crate::audit::generation::{self, Fork, Observed, Other, Sides};
use crate::plan::language::Work;
use crate::plan::subject::Subject;
use crate::plan::{Counterpart, OutputSource};
use crate::record::{Accelerator, Conditions};
use crate::runner::wire::Probe;

/// The error says why a launch gave nothing.
type MaybeObserved = Rc<Result<Observed, String>>;

/// A bundle under some conditions, that the cell is compared with.
pub struct Peer {
    pub name: String,
    subject: Arc<Subject>,
    conditions: Conditions,
    /// `None` is the usual engine.
    engine: Option<String>,
    observed: MaybeObserved,
}

pub struct Peers {
    pub cpu: Option<Peer>,
    pub reference: Option<Peer>,
    pub base: Option<Peer>,
}

impl Peer {
    fn observe(
        launcher: Launcher,
        name: &str,
        subject: &Arc<Subject>,
        conditions: &Conditions,
        engine: Option<String>,
        probes: &[Probe],
    ) -> Result<Self> {
        let mut peer = Self {
            name: name.to_owned(),
            subject: subject.clone(),
            conditions: untimed(conditions),
            engine,
            observed: Rc::new(Err(
                "the CPU cannot run a bundle that was compiled for an NPU".into(),
            )),
        };
        if conditions.accelerator != Accelerator::Cpu || !subject.model.is_precompiled() {
            let step = match name {
                "cpu" => "reference on the CPU".to_owned(),
                _ => format!("scores of {name}"),
            };
            let work = Work::Check(probes.to_vec());
            peer.observed = peer.launch(launcher, |launcher| run(launcher, &step, &work, 0))?;
        }
        Ok(peer)
    }

    fn of(
        launcher: Launcher,
        other: &Counterpart,
        conditions: &Conditions,
        engine: Option<String>,
        probes: &[Probe],
    ) -> Result<Option<Self>> {
        let OutputSource::Model(subject, _) = &other.source else {
            return Ok(None);
        };
        Self::observe(launcher, &other.name, subject, conditions, engine, probes).map(Some)
    }

    /// Does `work` with a launcher for this bundle, whose cell has the peer's conditions.
    pub fn launch<T>(&self, own: Launcher, work: impl FnOnce(Launcher) -> Result<T>) -> Result<T> {
        own.on_other_model(
            &self.subject,
            0,
            &self.conditions,
            self.engine.clone(),
            work,
        )
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn results(&self) -> Option<&Observed> {
        (*self.observed).as_ref().ok()
    }

    fn as_other(&self) -> Other<'_> {
        Other {
            name: &self.name,
            observed: &self.observed,
        }
    }
}

impl Peers {
    pub fn observe(launcher: Launcher, probes: &[Probe]) -> Result<Self> {
        let cell = launcher.cell;
        let case = cell.case();
        let on_cpu = launcher.cpu_conditions();
        let engine = || cell.engine.clone();
        let mut peers = Self {
            cpu: None,
            reference: None,
            base: None,
        };
        if cell.conditions.accelerator != Accelerator::Cpu {
            let subject = &cell.subject;
            peers.cpu = Some(Peer::observe(
                launcher,
                "cpu",
                subject,
                &on_cpu,
                engine(),
                probes,
            )?);
        }
        if let Some(reference) = &case.reference {
            peers.reference = Peer::of(launcher, reference, &on_cpu, None, probes)?;
            // The bundle that it was compiled from takes the CPU's place.
            if cell.subject.model.is_precompiled() {
                peers.cpu = None;
            }
        }
        if let Some(base) = &case.base {
            peers.base = Peer::of(launcher, base, &cell.conditions, engine(), probes)?;
        }
        Ok(peers)
    }

    /// The base may be the one that is wrong on this accelerator, as the original of a fix is.
    pub fn try_base_on_cpu(
        &mut self,
        launcher: Launcher,
        probes: &[Probe],
        own: &Observed,
    ) -> Result<()> {
        let case = launcher.cell.case();
        let (Some(_), Some(base)) = (&self.cpu, &case.base) else {
            return Ok(());
        };
        let Some(mut on_cpu) = Peer::of(launcher, base, &launcher.cpu_conditions(), None, probes)?
        else {
            return Ok(());
        };
        on_cpu.name += " on the CPU";
        let sides = Sides {
            base: Some(on_cpu.as_other()),
            ..self.sides(launcher, probes, own)
        };
        let is_breach = generation::breach_of_gate(&sides, &case.bundle.questions).is_some();
        if on_cpu.results().is_some() && !is_breach {
            self.base = Some(on_cpu);
        }
        Ok(())
    }

    /// What the quality figures refer to.
    pub fn first(&self) -> Option<&Peer> {
        [&self.reference, &self.base, &self.cpu]
            .into_iter()
            .flatten()
            .next()
    }

    pub fn sides<'a>(
        &'a self,
        launcher: Launcher,
        probes: &'a [Probe],
        own: &'a Observed,
    ) -> Sides<'a> {
        Sides {
            probes,
            own,
            cpu: self.cpu.as_ref().map(Peer::as_other),
            reference: self.reference.as_ref().map(Peer::as_other),
            base: self.base.as_ref().map(Peer::as_other),
            is_quantized: launcher.cell.subject.model.has_quantized_weights(),
        }
    }
}

/// No check depends on the timed turn, so that is made as short as it can be.
pub fn untimed(conditions: &Conditions) -> Conditions {
    Conditions {
        prefill_tokens: Some(1),
        decode_tokens: Some(1),
        depth: None,
        image: None,
        audio: None,
        speculative: None,
        ..conditions.clone()
    }
}

/// Everything that decides the result of `work`.
pub fn key(launcher: Launcher, work: &Work) -> serde_json::Value {
    json!([launcher.key(&untimed(&launcher.cell.conditions)), work])
}

/// Takes the results of the cell's first launch, which other cells may then be compared with.
pub fn remember(launcher: Launcher, first: &LaunchResult, probes: &[Probe]) -> Result<Observed> {
    let own = read(first);
    let key = json!([key(launcher, &Work::Check(probes.to_vec())), 0]);
    (launcher.held).remembered(key.to_string(), || Ok(Ok::<_, String>(own.clone())))?;
    Ok(own)
}

/// Repeats the check of the cell's first launch. `attempt` counts from 1.
pub fn again(launcher: Launcher, probes: &[Probe], attempt: usize) -> Result<MaybeObserved> {
    let step = "confirming a difference from the CPU";
    run(launcher, step, &Work::Check(probes.to_vec()), attempt)
}

fn run(launcher: Launcher, step: &str, work: &Work, attempt: usize) -> Result<MaybeObserved> {
    let key = json!([key(launcher, work), attempt]);
    launcher.held.remembered(key.to_string(), || {
        let engine = launcher.engine;
        if !engine.capabilities().outputs {
            return Ok(Err(format!("{} gives no outputs", engine.info().name)));
        }
        let conditions = untimed(&launcher.cell.conditions);
        let launch = launcher
            .spec(step, &conditions, Wanted::Language(work))
            .run()?;
        if launch.audit.runs {
            return Ok(Ok(read(&launch)));
        }
        let error = launch.audit.error.as_deref().unwrap_or("it gave no reason");
        Ok(Err(format!("the model does not run there: {error}")))
    })
}

fn read(launch: &LaunchResult) -> Observed {
    let reading = &launch.reading;
    Observed {
        replies: reading.report.replies.clone(),
        text_score: reading.report.text_score,
        findings: findings_of(launch).unwrap_or_default(),
        failure: reading.check_failure.clone(),
    }
}

/// `None` if the launch ended before it had written them.
pub fn findings_of<T: DeserializeOwned>(launch: &LaunchResult) -> Option<T> {
    serde_json::from_slice(&std::fs::read(launch.outputs_file.as_ref()?).ok()?).ok()
}

/// Finds how sure the CPU was at the token where each reply leaves its own.
pub fn forks(launcher: Launcher, sides: &Sides) -> Result<Vec<Fork>> {
    let subject = &launcher.cell.subject;
    let (Some(cpu), None | Some(true)) = (sides.on_cpu(), subject.entry.check_replies) else {
        return Ok(Vec::new());
    };
    let mut forks = Vec::new();
    for (prompt, (ours, theirs)) in sides.own.replies.iter().zip(&cpu.replies).enumerate() {
        if ours == theirs {
            continue;
        }
        let mut fork = Fork {
            prompt,
            cpu_probability: None,
        };
        if let Some(Some(rendered)) = cpu.findings.rendered.get(prompt) {
            let work = Work::Passages(Fork::passages(rendered, ours, theirs));
            let score =
                |launcher: Launcher| run(launcher, "scoring both replies on the CPU", &work, 0);
            let conditions = untimed(&launcher.cpu_conditions());
            let scored = launcher.on_other_model(subject, 0, &conditions, None, score)?;
            if let Ok([own, cpu]) = (*scored).as_ref().map(|it| it.findings.passages.as_slice()) {
                fork = Fork::between(prompt, own, cpu);
            }
        }
        forks.push(fork);
    }
    Ok(forks)
}
