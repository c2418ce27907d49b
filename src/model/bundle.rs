//! `.litertlm` bundles: a header that lists sections, some of which are `.tflite` models.

use prost::Message;

use super::flat::{Span, Table, corrupt};
use super::{Contents, Problem, Section, tflite};

const MAJOR_VERSION_AT: usize = 8;
const HEADER_END_AT: usize = 24;
const HEADER_START: u64 = 32;
const MOST_SECTIONS: usize = 1024;

const MODEL: &str = "model";
const LLM_METADATA: &str = "llm_metadata";

/// The one field of the language model's metadata that bears on a benchmark.
#[derive(Message)]
struct LlmMetadata {
    #[prost(int32, tag = "5")]
    max_num_tokens: i32,
}

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(b"LITERTLM")
}

pub(super) fn read(file: Span, contents: &mut Contents) -> Result<(), Problem> {
    let [major, minor, patch] = [0, 4, 8].map(|at| file.number::<u32>(MAJOR_VERSION_AT + at));
    let (major, minor, patch) = (major?, minor?, patch?);
    if major != 1 {
        return Err(Problem::Version {
            what: "bundle format",
            version: major,
        });
    }
    let version = format!("{major}.{minor}.{patch}");
    contents.metadata.push(("bundle_version".into(), version));

    let root = header_of(file)?;
    if let Some(system) = root.table(0)? {
        contents.metadata.extend(system.each(0, key_and_value)?);
    }
    let sections = listed_sections(root)?;
    // All bounds first: a cut-off download should be reported as that, with its true length.
    for section in sections.iter().rev() {
        body_of(file, section)?;
    }
    sections
        .into_iter()
        .try_for_each(|section| read_section(file, section, contents))
}

/// Where a section lies, for a writer that moves it.
pub struct Placed<'a> {
    pub body: Span<'a>,
    pub is_model: bool,
    /// Where the header stores the section's start and its end.
    pub bounds_at: [Option<usize>; 2],
}

pub fn places(file: Span) -> Result<Vec<Placed>, Problem> {
    let place = |section: Table| {
        Ok(Placed {
            body: body_of(file, &section)?,
            is_model: kind_of(section.number(3)?) == MODEL,
            bounds_at: [section.position(1), section.position(2)],
        })
    };
    listed_sections(header_of(file)?)?
        .into_iter()
        .map(place)
        .collect()
}

fn header_of(file: Span) -> Result<Table, Problem> {
    let end: u64 = file.number(HEADER_END_AT)?;
    file.part(HEADER_START, end.saturating_sub(HEADER_START))?
        .root()
}

fn listed_sections(header: Table) -> Result<Vec<Table>, Problem> {
    let Some(list) = header.table(1)? else {
        return Ok(Vec::new());
    };
    let sections = list.each(0, Ok)?;
    if sections.len() > MOST_SECTIONS {
        return Err(corrupt(list.offset, "it lists implausibly many sections"));
    }
    Ok(sections)
}

fn body_of<'a>(file: Span<'a>, section: &Table) -> Result<Span<'a>, Problem> {
    let (begin, end): (u64, u64) = (section.number(1)?, section.number(2)?);
    let length = end.checked_sub(begin);
    let length =
        length.ok_or_else(|| corrupt(section.offset, "a section ends before it begins"))?;
    file.part(begin, length)
}

fn read_section(file: Span, section: Table, contents: &mut Contents) -> Result<(), Problem> {
    let body = body_of(file, &section)?;
    let kind = kind_of(section.number(3)?);
    let mut model_type = None;
    for (key, value) in section.each(0, key_and_value)? {
        if key.eq_ignore_ascii_case("model_type") {
            model_type = Some(value.to_lowercase());
        } else {
            contents.metadata.push((key, value));
        }
    }
    match kind {
        MODEL => tflite::read(body, model_type.as_deref(), contents)?,
        LLM_METADATA if contents.sections.iter().all(|seen| seen.kind != kind) => {
            let metadata = LlmMetadata::decode(body.bytes())
                .map_err(|_| corrupt(body.start, "the language model's metadata is malformed"))?;
            let tokens = u32::try_from(metadata.max_num_tokens).ok();
            contents.declared_context = tokens.filter(|tokens| *tokens > 0);
        }
        _ => {}
    }
    contents.sections.push(Section {
        kind,
        model_type,
        bytes: body.len() as u64,
    });
    Ok(())
}

fn kind_of(code: u8) -> &'static str {
    match code {
        1 => "binary",
        3 => MODEL,
        4 | 6 => "tokenizer",
        5 => LLM_METADATA,
        7 => "weights",
        8..=11 => "metadata",
        _ => "unknown",
    }
}

fn key_and_value(pair: Table) -> Result<(String, String), Problem> {
    let key = pair.text(0)?;
    let Some(value) = pair.table(2)? else {
        return Ok((key, String::new()));
    };
    let value = match pair.number::<u8>(1)? {
        1 => value.number::<u8>(0)?.to_string(),
        2 => value.number::<i8>(0)?.to_string(),
        3 => value.number::<u16>(0)?.to_string(),
        4 => value.number::<i16>(0)?.to_string(),
        5 => value.number::<u32>(0)?.to_string(),
        6 => value.number::<i32>(0)?.to_string(),
        7 => value.number::<f32>(0)?.to_string(),
        8 => (value.number::<u8>(0)? != 0).to_string(),
        9 => value.text(0)?,
        10 => value.number::<u64>(0)?.to_string(),
        11 => value.number::<i64>(0)?.to_string(),
        12 => value.number::<f64>(0)?.to_string(),
        _ => String::new(),
    };
    Ok((key, value))
}
