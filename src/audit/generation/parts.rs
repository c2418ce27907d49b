//! Joins what the engine showed of each signature with what it showed as a model of its own.

use std::rc::Rc;

use super::signatures::Finding;
use crate::audit::title;
use crate::record::{
    Accelerator, Audit, FailureClass, OutputCheck, OutputQuality, Parity, SectionCheck,
};

/// One signature of one of a bundle's models.
pub struct Part {
    pub section: String,
    pub signature: String,
    pub accelerator: Accelerator,
    /// Set if the engine's scores depend on it.
    pub in_engine: Option<Finding>,
    /// With the engine's options.
    pub alone: Option<Rc<Alone>>,
    pub with_default_options: Option<Rc<Alone>>,
}

/// What came of running a signature outside the engine, on seeded inputs.
pub enum Alone {
    /// Says why it cannot run there, even on the CPU.
    NotRun(String),
    Ran {
        audit: Box<Audit>,
        is_finite_on_cpu: bool,
    },
}

impl Part {
    fn is_main(&self) -> bool {
        self.section == SectionCheck::MAIN
    }

    fn own_audit(&self) -> Option<&Audit> {
        match self.alone.as_deref()? {
            Alone::Ran { audit, .. } => Some(audit),
            Alone::NotRun(_) => None,
        }
    }

    /// Whether it is right on a GPU, and nothing but our copy of the engine's options shows that.
    /// Another runtime or GPU interface may have other options.
    pub fn is_right_only_by_our_options(&self) -> bool {
        self.accelerator == Accelerator::Gpu
            && self.in_engine.is_none()
            && self.finding().answer == OutputCheck::Right
    }

    /// Its audit with the default options, if that shows a wrong kernel. The engine runs an encoder in
    /// fp32, so what fp32 cures does not count.
    fn fault_with_default_options(&self) -> Option<&Audit> {
        let Alone::Ran { audit, .. } = self.with_default_options.as_deref()? else {
            return None;
        };
        let is_cured = audit.parity.as_ref()?.fp32_cures == Some(true);
        (audit.output_check() == OutputCheck::Wrong && !is_cured).then_some(audit)
    }

    fn finding(&self) -> Finding {
        if let Some(audit) = self.fault_with_default_options() {
            let sentence = audit.output_check_reason.as_deref().unwrap_or_default();
            let reason = format!(
                "is right with the GPU options that the engine is known to use, but wrong with the default ones. {}",
                sentence.trim_end_matches('.')
            );
            return Finding::new(OutputCheck::Unsettled, reason);
        }
        let alone = self
            .alone
            .as_deref()
            .map(|it| finding_of(it, self.accelerator));
        match (self.in_engine.clone(), alone) {
            (None, None) => Finding::new(OutputCheck::Unchecked, "was not run"),
            (Some(only), None) | (None, Some(only)) => only,
            (Some(in_engine), Some(alone)) => self.join(in_engine, alone),
        }
    }

    fn join(&self, mut in_engine: Finding, alone: Finding) -> Finding {
        // The main model's seeded cache is no real one, so only a wrong kernel is evidence there.
        let parity = self.own_audit().and_then(|audit| audit.parity.as_ref());
        let has_wrong_node = parity.is_some_and(|it| it.first_divergence.is_some());
        let is_wrong = alone.answer == OutputCheck::Wrong && (has_wrong_node || !self.is_main());
        if is_wrong && in_engine.answer == OutputCheck::Wrong {
            in_engine.reason += &format!(", and {}", alone.reason);
        } else if is_wrong {
            return alone;
        } else if alone.answer == OutputCheck::Right && self.is_main() {
            in_engine.reason += "; outside the engine, each of its nodes agrees with the CPU";
        }
        in_engine
    }
}

fn finding_of(alone: &Alone, accelerator: Accelerator) -> Finding {
    let audit = match alone {
        Alone::NotRun(why) => {
            let reason = format!("was not checked, since on the CPU and outside the engine {why}");
            return Finding::new(OutputCheck::Unchecked, reason);
        }
        Alone::Ran {
            is_finite_on_cpu: false,
            ..
        } => {
            return Finding {
                is_not_finite: true,
                ..Finding::new(OutputCheck::Wrong, "gives NaN or infinity on the CPU")
            };
        }
        Alone::Ran { audit, .. } => audit,
    };
    if !audit.runs {
        let place = title(accelerator);
        let error = audit
            .error
            .as_deref()
            .unwrap_or("the runtime gave no reason");
        let reason = format!("does not run on the {place}: {error}");
        // With the engine's options, it fails in the engine too. Time and memory may differ there.
        let is_certain = matches!(
            audit.failure(),
            Some(FailureClass::CompileFailed | FailureClass::InvokeFailed)
        );
        let answer = if is_certain {
            OutputCheck::Wrong
        } else {
            OutputCheck::Unsettled
        };
        return Finding::new(answer, reason);
    }
    let answer = audit.stated_check.unwrap_or_default();
    let Some(sentence) = &audit.output_check_reason else {
        return Finding::new(answer, "gives finite results");
    };
    if answer == OutputCheck::Right {
        return Finding::new(answer, "agrees in each output and node that was compared");
    }
    let sentence = sentence.trim_end_matches('.');
    Finding {
        reference: audit.parity.as_ref().and_then(|it| it.reference.clone()),
        ..Finding::new(answer, format!("is {}. {sentence}", answer.name()))
    }
}

/// Fills in the audit's `sections`. Returns the position of the first whose results are not finite.
pub fn add_parts(parts: &[Part], audit: &mut Audit) -> Option<usize> {
    let mut findings = Vec::from_iter(parts.iter().map(Part::finding));
    let is_wrong_embedder = |(part, finding): &(&Part, &Finding)| {
        !part.is_main() && part.in_engine.is_some() && finding.answer == OutputCheck::Wrong
    };
    let wrong_embedder = parts.iter().zip(&findings).find(is_wrong_embedder);
    if let Some(culprit) = wrong_embedder.map(|(part, _)| part.section.clone()) {
        for (part, finding) in parts.iter().zip(&mut findings) {
            if part.is_main() && part.in_engine.is_some() {
                *finding = Finding::hidden_by(&culprit);
            }
        }
    }
    for (part, finding) in parts.iter().zip(&findings) {
        add(part, finding, audit);
    }
    findings.iter().position(|finding| finding.is_not_finite)
}

fn add(part: &Part, finding: &Finding, audit: &mut Audit) {
    let own = part.own_audit();
    let is_wrong = finding.answer == OutputCheck::Wrong;
    let faulty = if is_wrong {
        own
    } else {
        part.fault_with_default_options()
    };
    let own_parity = faulty.and_then(|it| it.parity.clone()).unwrap_or_default();
    let mut section = SectionCheck {
        section: part.section.clone(),
        signature: part.signature.clone(),
        accelerator: part.accelerator,
        delegated_ops: None,
        total_ops: None,
        output_check: finding.answer,
        reason: finding.reason.clone(),
        first_divergence: own_parity.first_divergence.clone(),
    };
    if part.is_main() {
        // The first delegate that sees a graph is that of the accelerator.
        let mut lines = audit.subgraphs.iter();
        if let Some(line) = lines.find(|it| it.name.as_ref() == Some(&part.signature)) {
            section.delegated_ops = Some(line.delegated);
            section.total_ops = line.total;
        }
    } else if let Some(own) = own {
        section.delegated_ops = if own.runs { own.delegated_ops } else { None };
        section.total_ops = own.total_ops;
        add_placement(&section, own, audit);
        add_figures(&part.section, own, audit);
    }
    let is_on_accelerator = part.accelerator != Accelerator::Cpu && finding.reference.is_none();
    if is_wrong && is_on_accelerator && audit.parity.is_none() {
        // The advice and `bench fix` choose their rules by this.
        audit.parity = Some(Parity {
            output_match: Some(false),
            worst_output: Some(format!("the signature {}", section.label())),
            tolerance: "each signature's scores and nodes within rounding of the CPU's".to_owned(),
            first_divergence: own_parity.first_divergence,
            fp32_cures: own_parity.fp32_cures,
            ..Parity::default()
        });
    }
    audit.sections.push(section);
}

/// A bundle is wholly delegated only if the encoders that go to the accelerator are too.
fn add_placement(section: &SectionCheck, own: &Audit, audit: &mut Audit) {
    if section.accelerator == Accelerator::Cpu || !own.runs {
        return;
    }
    if own.full_delegation == Some(false) {
        audit.full_delegation = Some(false);
    }
    let label = section.label();
    let earlier_causes = audit.causes.len() as u32;
    for mut cause in own.causes.iter().cloned() {
        cause.graph = cause.graph.map(|_| label.clone());
        audit.causes.push(cause);
    }
    for mut graph in own.placement.iter().flat_map(|it| it.graphs.clone()) {
        graph.name.clone_from(&label);
        for cause in graph.nodes.iter_mut().flat_map(|node| &mut node.causes) {
            *cause += earlier_causes;
        }
        audit.placement.get_or_insert_default().graphs.push(graph);
    }
}

fn add_figures(section: &str, own: &Audit, audit: &mut Audit) {
    let (Some(own), Some(quality)) = (&own.quality, &mut audit.quality) else {
        return;
    };
    let renamed = |output: &OutputQuality| OutputQuality {
        name: format!("{section}/{}", output.name),
        ..output.clone()
    };
    // Where the other bundle lacks this section, the figures are against something else.
    let is_cpu = |name: &Option<String>| name.as_deref() == Some("cpu");
    if is_cpu(&own.reference) == is_cpu(&quality.reference) {
        quality.outputs.extend(own.outputs.iter().map(renamed));
    }
    if let (Some(own), Some(base)) = (&own.base, &mut quality.base) {
        base.outputs.extend(own.outputs.iter().map(renamed));
        base.is_within_rounding &= own.is_within_rounding;
        let breach = own
            .breach
            .as_ref()
            .map(|why| format!("in {section}, {why}"));
        base.breach = base.breach.take().or(breach);
    }
}
