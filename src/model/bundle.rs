//! `.litertlm` bundles: a header that lists sections, some of which are `.tflite` models.

mod contents;

use prost::Message;

pub use contents::{Contents, Place};

use super::flat::{Span, Table};
use super::{Model, Problem, Section, tflite};

pub const MAGIC: &[u8] = b"LITERTLM";
const MAJOR_VERSION_AT: usize = 8;
const HEADER_END_AT: usize = 24;
const HEADER_START: u64 = 32;
const MOST_SECTIONS: usize = 1024;

const MODEL: &str = "model";
const LLM_METADATA: &str = "llm_metadata";
const TOKENIZER: &str = "tokenizer";
const HUGGING_FACE_TOKENIZER_CODE: u8 = 6;
const EXECUTOR_METADATA_CODE: u8 = 9;

/// The one field of the language model's metadata that bears on a benchmark.
#[derive(Message)]
struct LlmMetadata {
    #[prost(int32, tag = "5")]
    max_num_tokens: i32,
}

/// A section as the header lists it.
pub struct ListedSection<'a> {
    table: Table<'a>,
    kind: &'static str,
    pub body: Span<'a>,
}

impl ListedSection<'_> {
    pub fn is_model(&self) -> bool {
        self.kind == MODEL
    }

    pub fn is_language_metadata(&self) -> bool {
        self.kind == LLM_METADATA
    }

    /// Where the header stores the section's start and its end.
    pub fn bounds_at(&self) -> [Option<usize>; 2] {
        [self.table.position(1), self.table.position(2)]
    }
}

pub(super) fn read(file: Span, model: &mut Model) -> Result<(), Problem> {
    let [major, minor, patch] = [0, 4, 8].map(|at| file.number::<u32>(MAJOR_VERSION_AT + at));
    let major = major?;
    let minor = minor?;
    let patch = patch?;
    if major != 1 {
        return Err(Problem::Version("bundle format", major));
    }
    let version = format!("{major}.{minor}.{patch}");
    model.metadata.push(("bundle_version".into(), version));

    if let Some(system) = header_of(file)?.table(0)? {
        model.metadata.extend(system.each(0, key_and_value)?);
    }
    for section in sections(file)? {
        read_section(section, model)?;
    }
    Ok(())
}

fn header_of(file: Span) -> Result<Table, Problem> {
    let end: u64 = file.number(HEADER_END_AT)?;
    file.part(HEADER_START, end.saturating_sub(HEADER_START))?
        .root()
}

pub fn sections(file: Span) -> Result<Vec<ListedSection>, Problem> {
    let Some(list) = header_of(file)?.table(1)? else {
        return Ok(Vec::new());
    };
    let tables = list.tables(0)?;
    if tables.len() > MOST_SECTIONS {
        return Err(list.corrupt("it lists implausibly many sections"));
    }
    let mut sections = Vec::new();
    // The last section first, so that the error for a cut-off download gives its full length.
    for table in tables.into_iter().rev() {
        let (begin, end): (u64, u64) = (table.number(1)?, table.number(2)?);
        if end < begin {
            return Err(table.corrupt("a section ends before it begins"));
        }
        let body = file.part(begin, end - begin)?;
        let kind = kind_of(table.number(3)?);
        sections.insert(0, ListedSection { table, kind, body });
    }
    Ok(sections)
}

fn read_section(section: ListedSection, model: &mut Model) -> Result<(), Problem> {
    let ListedSection { table, kind, body } = section;
    let mut model_type = None;
    for (key, value) in table.each(0, key_and_value)? {
        if key.eq_ignore_ascii_case("model_type") {
            model_type = Some(value.to_lowercase());
        } else {
            model.metadata.push((key, value));
        }
    }
    match kind {
        MODEL => tflite::read(body, model_type.as_deref(), model)?,
        LLM_METADATA if model.sections.iter().all(|seen| seen.kind != kind) => {
            let metadata = LlmMetadata::decode(body.bytes())
                .map_err(|_| body.corrupt("the language model's metadata is malformed"))?;
            let tokens = u32::try_from(metadata.max_num_tokens).ok();
            model.declared_context = tokens.filter(|tokens| *tokens > 0);
        }
        _ => {}
    }
    model.sections.push(Section {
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
        4 | HUGGING_FACE_TOKENIZER_CODE => TOKENIZER,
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
