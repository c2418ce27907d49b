//! The results gathered by model.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Transition;
use crate::catalogue::{Card, Text};
use crate::compare;
use crate::ingest::Records;
use crate::record::CardDetails;
use crate::result::{self, CellResult};

/// All that is known of one model.
#[derive(Default)]
pub struct Model<'a> {
    pub id: &'a str,
    pub card: Option<&'a Card>,
    pub details: CardDetails,
    pub files: Vec<ModelFile<'a>>,
    /// The latest result of each cell.
    pub current: Vec<&'a CellResult>,
    /// The history of each cell that has more than one result, oldest first.
    pub histories: Vec<Vec<Transition<'a>>>,
    /// Other programs' figures.
    pub imported: Vec<&'a CellResult>,
    /// Other models with a file of the same hash.
    pub same_file: BTreeSet<&'a str>,
    /// Other models with a file of the same name, where no hash tells the two apart.
    pub same_file_name: BTreeSet<&'a str>,
}

#[derive(Clone, Copy)]
pub struct ModelFile<'a> {
    pub name: &'a str,
    pub sha256: Option<&'a str>,
    /// In bytes.
    pub size: Option<u64>,
}

/// Every model with a result, a card or an imported figure, by id.
pub fn models(records: &Records) -> Vec<Model<'_>> {
    let mut by_id = BTreeMap::<&str, Model>::new();
    let all_series = result::series(&records.results).into_iter();
    let all_series = Vec::from_iter(all_series.flat_map(result::with_newer_failure_apart));
    for (series, comparisons) in all_series.iter().zip(compare::history(&all_series)) {
        let model = by_id.entry(&series[0].model.id).or_default();
        model.current.extend(series.last());
        let steps = series.windows(2).zip(comparisons.into_iter().flatten());
        let steps = steps.map(|(pair, comparison)| Transition {
            previous: pair[0],
            result: pair[1],
            comparison,
        });
        if series.len() > 1 {
            model.histories.push(steps.collect());
        }
    }
    for card in &records.cards {
        by_id.entry(&card.model.id).or_default().card = Some(card);
    }
    for figure in &records.other_figures {
        let model = by_id.entry(&figure.model.id).or_default();
        model.imported.push(figure);
    }
    let models = by_id.into_iter().map(|(id, model)| Model {
        id,
        details: details_of(&model),
        files: files_of(&model),
        ..model
    });
    let mut models: Vec<_> = models.collect();
    link_same_files(&mut models);
    models
}

/// The tasks of language models, as Hugging Face names them.
const LANGUAGE_TASKS: [&str; 3] = [
    "text-generation",
    "text2text-generation",
    "image-text-to-text",
];

impl Model<'_> {
    /// Whether it is a language model, even if it was timed as a plain `.tflite` graph.
    pub fn is_language_model(&self) -> bool {
        let task = self.details.task.as_deref();
        let has_prefill_graph = |result: &CellResult| {
            let subgraphs = result.audit.subgraphs.iter().flat_map(|it| &it.name);
            let mut names = result.conditions.signature.iter().chain(subgraphs);
            names.any(|name| name.starts_with("prefill"))
        };
        let mut results = self.current.iter();
        task.is_some_and(|task| LANGUAGE_TASKS.contains(&task))
            || results.any(|it| it.is_language_model() || has_prefill_graph(it))
            || self.files.iter().any(|file| names_kv_cache(file.name))
    }

    /// The size in bytes of the file that gave a result. A published run leaves that to the card.
    pub fn size_of(&self, result: &CellResult) -> Option<u64> {
        let info = &result.model;
        let sized = || self.files.iter().filter(|file| file.size.is_some());
        let is_same = |file: &&ModelFile| match info.sha256.as_deref() {
            Some(hash) => file.sha256 == Some(hash),
            None => file.name == info.artifact || sized().count() == 1,
        };
        info.size_bytes.or_else(|| sized().find(is_same)?.size)
    }
}

/// Google's converter puts the length of a language model's KV cache in its file's name: `_ekv1280`.
fn names_kv_cache(file_name: &str) -> bool {
    let words = file_name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut lengths = words.filter_map(|word| word.strip_prefix("ekv"));
    lengths.any(|length| length.parse::<u32>().is_ok())
}

fn details_of(model: &Model) -> CardDetails {
    let Some(card) = model.card else {
        let latest = model.current.iter().max_by_key(|result| result.moment());
        let mut details = latest.map_or_else(CardDetails::default, |it| it.model.card.clone());
        details.quantization = details.quantization.as_deref().and_then(known);
        return details;
    };
    CardDetails {
        family: known(&card.model.family),
        task: known(&card.model.task),
        license: known(&card.model.license),
        source_url: known(&card.model.source_url),
        quantization: known(&card.conversion.quantization),
        conversion_tool: known(&card.conversion.tool),
        conversion_tool_version: known(&card.conversion.tool_version),
        conversion_command: known(&card.conversion.command),
        pitfalls: card.pitfalls.iter().map(Text::to_string).collect(),
    }
}

/// A card's field without its placeholder: `unknown`, or the sentence with a `TODO` and all after it.
pub fn known(text: &str) -> Option<String> {
    let kept = match text.split_once("TODO") {
        Some((before, _)) => before.rsplit_once(". ")?.0,
        None => text,
    };
    (kept != Text::UNKNOWN).then(|| kept.to_owned())
}

fn files_of<'a>(model: &Model<'a>) -> Vec<ModelFile<'a>> {
    let mut sizes = BTreeMap::new();
    for artifact in model.card.iter().flat_map(|card| &card.artifacts) {
        let size = (artifact.size_mb > 0.0).then_some((artifact.size_mb * 1_048_576.0) as u64);
        sizes.insert((&*artifact.file, Some(&*artifact.sha256)), size);
    }
    for info in model.current.iter().map(|result| &result.model) {
        let file = (&*info.artifact, info.sha256.as_deref());
        let size = sizes.entry(file).or_default();
        *size = info.size_bytes.or(*size);
    }
    let named = sizes.into_iter().filter(|((name, _), _)| !name.is_empty());
    let files = named.map(|((name, sha256), size)| ModelFile { name, sha256, size });
    let mut files = Vec::from_iter(files.rev());
    // A name without a hash says nothing new beside the same name with one.
    files.dedup_by(|next, kept| next.name == kept.name && next.sha256.is_none());
    files.reverse();
    files
}

fn link_same_files(models: &mut [Model]) {
    let mut files = Vec::new();
    for model in models.iter() {
        files.extend(model.files.iter().map(|&file| (model.id, file)));
    }
    let by_hash = result::grouped(&files, |(_, file)| file.sha256);
    let by_name = result::grouped(&files, |(_, file)| file.name);
    for model in models {
        for own in &model.files {
            if own.sha256.is_some() {
                let twins = by_hash[&own.sha256].iter();
                model.same_file.extend(twins.map(|(id, _)| id));
            }
            // Converters write `model.litertlm` for any model, and some records hold a remark for a name.
            if !own.name.starts_with("model") && !own.name.starts_with(Text::UNKNOWN) {
                let unhashed = |(_, file): &&&(_, ModelFile)| own.sha256.and(file.sha256).is_none();
                let same_name = by_name[own.name].iter().filter(unhashed);
                model.same_file_name.extend(same_name.map(|(id, _)| id));
            }
        }
        model.same_file_name = &model.same_file_name - &model.same_file;
        model.same_file_name.remove(model.id);
        model.same_file.remove(model.id);
    }
}
