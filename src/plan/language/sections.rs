//! Plans the check of one of a bundle's models, as if it were a `.tflite` file of its own.

use std::fs::File;
use std::num::NonZeroU32;

use anyhow::{Result, anyhow};

use crate::data::Scratch;
use crate::files::FileWatch;
use crate::model::bundle::Place;
use crate::plan::profile::Profile;
use crate::plan::subject::{AUDIO_ENCODER, DRAFTER, Subject, VISION_ENCODER};
use crate::plan::{Cell, Counterpart, OutputSource, Plan, Request};
use crate::record::{Accelerator, Precision, SectionCheck};

/// Up to this size, copying a section and compiling it again for each signature takes seconds.
const SMALL_BYTES: u64 = 32 << 20;

/// The options that a section is compiled with, which decide its kernels on a GPU.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub enum GpuOptions {
    /// As far as we know them.
    Engine,
    /// Those that any `.tflite` model gets.
    Default,
}

pub struct SectionPlan {
    pub cell: Cell,
    /// Holds the copies of the sections.
    _scratch: Scratch,
}

pub fn is_small(section: &Place) -> bool {
    section.size() <= SMALL_BYTES
}

/// Where the runtime puts a section, when an app asks for `requested`.
pub fn accelerator_of(section: &Place, requested: Accelerator) -> Accelerator {
    let name = section.name.as_str();
    let is_accelerated = [VISION_ENCODER, AUDIO_ENCODER, DRAFTER].contains(&name);
    if name == SectionCheck::MAIN || (is_accelerated && section.allows(requested.name())) {
        requested
    } else {
        Accelerator::Cpu
    }
}

/// The runtime runs an encoder in fp32 and the main model in fp16, unless it is told otherwise.
fn precision_of(section: &Place, cell: &Cell) -> Precision {
    let is_encoder = [VISION_ENCODER, AUDIO_ENCODER].contains(&section.name.as_str());
    let own = match section.preferred_precision.as_deref() {
        Some("fp16") => Precision::Fp16,
        Some(_) => Precision::Fp32,
        None if is_encoder => Precision::Fp32,
        None => Precision::Fp16,
    };
    let asked = if is_encoder {
        None
    } else {
        cell.conditions.precision
    };
    asked.unwrap_or(own)
}

impl SectionPlan {
    /// Plans one signature of a section of the cell's bundle. The inner error says why it cannot run
    /// as a model of its own.
    pub fn make(
        cell: &Cell,
        section: &Place,
        signature: &str,
        options: GpuOptions,
        profile: &Profile,
    ) -> Result<Result<Self, String>> {
        let scratch = Scratch::default();
        let subject = &cell.subject;
        let mut request = Request {
            models: Vec::from_iter(copy(subject, section, "section", &scratch)?),
            accelerators: vec![accelerator_of(section, cell.conditions.accelerator)],
            model_id: Some(format!("{:.64}.{}", subject.info.id, plain(&section.name))),
            ..Request::default()
        };
        request.inputs.signatures = vec![signature.to_owned()];
        if options == GpuOptions::Engine {
            request.sweep.precision.push(precision_of(section, cell));
            request.checks.is_bundle_section = true;
        }
        request.checks.skips_nodes = subject.entry.search == Some(false);
        request.checks.allows_output_change = subject.entry.allow_output_change;
        request.runtime.version = Some(cell.runtime_version.to_owned());
        request.runtime.engine.clone_from(&cell.engine);
        let mut compared = request.clone();
        if section.name == SectionCheck::MAIN {
            // Its outputs include the whole cache, and the engine has compared it with the others.
            compared.inputs.samples = Some(NonZeroU32::MIN);
        } else if options == GpuOptions::Engine {
            add_others(&mut compared, cell, section, &scratch)?;
            let budgets = subject.entry.budgets.iter();
            for budget in
                budgets.filter(|it| it.applies_to(cell.conditions.accelerator, &profile.name))
            {
                let limits = &mut compared.checks.limits;
                limits.min_cosine = limits.min_cosine.or(budget.min_cosine);
                limits.min_sqnr = limits.min_sqnr.or(budget.min_sqnr);
            }
        }
        let plan = |request: &Request| {
            let no_download = &mut |_: &_| Err(anyhow!("the section is on this computer"));
            Plan::make(request, vec![profile.clone()], no_download)
        };
        // The other bundle's section may have other inputs or outputs.
        let cells = match plan(&compared).or_else(|_| plan(&request)) {
            Ok(plan) => plan.devices.into_iter().flat_map(|device| device.cells),
            Err(_) => return Ok(Err("its inputs cannot be seeded".to_owned())),
        };
        let cell = cells.filter(|cell| !cell.is_base).last();
        let plan = cell.map(|cell| Self {
            cell,
            _scratch: scratch,
        });
        Ok(plan.ok_or("it has nothing to run".to_owned()))
    }
}

/// Compares a section with its namesakes in the cell's reference and base.
fn add_others(
    request: &mut Request,
    cell: &Cell,
    section: &Place,
    scratch: &Scratch,
) -> Result<()> {
    let case = cell.case();
    let source = |other: &Option<Counterpart>| other.as_ref().map(|it| it.source.clone());
    if let Some(OutputSource::Model(reference, _)) = source(&case.reference) {
        request.checks.reference = copy(&reference, section, "reference", scratch)?;
    }
    if let Some(OutputSource::Model(base, _)) = source(&case.base) {
        request.against = if base.runtime_version == cell.runtime_version {
            copy(&base, section, "base", scratch)?
        } else {
            Some(base.runtime_version.to_owned())
        };
    }
    Ok(())
}

/// Copies the subject's section of that name into a file, and gives its path.
fn copy(subject: &Subject, like: &Place, role: &str, scratch: &Scratch) -> Result<Option<String>> {
    let contents = &subject.cases[0].bundle.contents;
    let Some(section) = contents.section(&like.name) else {
        return Ok(None);
    };
    let name = format!("{role}-{}.tflite", plain(&section.name));
    let path = scratch.file()?.path().with_file_name(name);
    let watch = FileWatch::begin([&subject.file])?;
    std::io::copy(&mut contents.open(section)?, &mut File::create(&path)?)?;
    watch.check()?;
    Ok(Some(path.display().to_string()))
}

/// A section's name is the file's own text, so only a safe part of it goes into a file name.
fn plain(name: &str) -> String {
    let is_safe = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
    name.chars().filter(is_safe).take(40).collect()
}
