//! What a rewritten file keeps. Each test first adds something unusual to a small model.

use std::io::{Cursor, Write};

use super::prefix::{Fields, Prefix, Value};
use crate::model::Model;
use crate::model::flat::{Source, Table};
use crate::model::tflite::field::{buffer, model, node, subgraph};
use crate::model::tflite::layout::{self, Layout, Width};
use crate::rewrite::error::RewriteProblem;
use crate::rewrite::rewrite_bytes;
use crate::rewrite::testing::default_rules;

/// `FULLY_CONNECTED`, then a `MUL` that a rule replaces, then `TANH`.
const MODEL: &[u8] = include_bytes!("../../../examples/models/exports/mixed_rank.tflite");
const NEWER_FIELD: usize = 30;

/// A step from a table to an entry of one of its lists, and that entry's layout.
type Step = (usize, usize, Layout);

const GRAPH: Step = (model::SUBGRAPHS, 0, layout::SUBGRAPH);

fn fixed(bytes: &[u8]) -> Result<Option<Vec<u8>>, RewriteProblem> {
    rewrite_bytes(bytes, &default_rules())
}

/// The model with other fields in the table that `path` leads to.
fn with_fields(path: &[Step], changes: &[(usize, Value)]) -> Vec<u8> {
    fn edit(
        prefix: &mut Prefix,
        table: Table,
        layout: Layout,
        path: &[Step],
        changes: &[(usize, Value)],
    ) -> Fields {
        let mut fields = prefix.fields(table, layout).unwrap();
        let Some(((list, index, layout), rest)) = path.split_first() else {
            fields.extend(changes.iter().copied());
            return fields;
        };
        let entries = table.tables(*list).unwrap();
        let mut places: Vec<_> = entries.iter().map(|entry| prefix.keep(*entry)).collect();
        let entry = edit(prefix, entries[*index], *layout, rest, changes);
        places[*index] = prefix.table(entry);
        fields.insert(*list, prefix.list(&places));
        fields
    }
    let source = Source::new(MODEL, &|| ());
    let mut prefix = Prefix::new(0);
    let root = source.whole().root().unwrap();
    let root = edit(&mut prefix, root, layout::MODEL, path, changes);
    let root = prefix.table(root);
    [&prefix.finish(root, 0), MODEL].concat()
}

fn number_at(bytes: &[u8], path: &[Step], field: usize) -> u64 {
    let source = Source::new(bytes, &|| ());
    let mut table = source.whole().root().unwrap();
    for (list, index, _) in path {
        table = table.tables(*list).unwrap()[*index];
    }
    table.number(field).unwrap()
}

#[test]
fn the_old_bytes_follow_unchanged_and_aligned() {
    let new = fixed(MODEL).unwrap().unwrap();
    assert!(new.ends_with(MODEL) && (new.len() - MODEL.len()).is_multiple_of(16 << 10));
    assert_eq!(fixed(MODEL).unwrap().unwrap(), new);
    assert_eq!(fixed(&new).unwrap(), None);
}

#[test]
fn a_newer_field_is_kept_or_refused() {
    let newer = [(NEWER_FIELD, Value::Long(77))];
    let node = |index| [GRAPH, (subgraph::NODES, index, layout::NODE)];
    let kept = fixed(&with_fields(&node(0), &newer)).unwrap().unwrap();
    assert_eq!(number_at(&kept, &node(0), NEWER_FIELD), 77);
    // No rule replaces a node that has one, or a node whose tensor has one.
    assert_eq!(fixed(&with_fields(&node(1), &newer)).unwrap(), None);
    let product = Model::from_bytes(MODEL).unwrap().graphs()[0].nodes[1].outputs[0];
    let tensor = [GRAPH, (subgraph::TENSORS, product, layout::TENSOR)];
    assert_eq!(fixed(&with_fields(&tensor, &newer)).unwrap(), None);
    for (path, table) in [(&[][..], "model"), (&[GRAPH], "subgraph")] {
        let problem = fixed(&with_fields(path, &newer)).unwrap_err();
        assert!(matches!(problem, RewriteProblem::NewerSchema(found) if found == table));
    }
}

#[test]
fn an_op_of_a_newer_schema_is_kept() {
    let layout = Layout("", &[Width::Byte, Width::Pointer, Width::Word, Width::Word]);
    let old = with_fields(&[(model::OP_CODES, 2, layout)], &[(3, Value::Word(999))]);
    let new = Model::from_bytes(&fixed(&old).unwrap().unwrap()).unwrap();
    assert_eq!(new.graphs()[0].nodes.last().unwrap().op, "BUILTIN_999");
}

#[test]
fn data_after_the_flatbuffer_is_still_found() {
    const OFFSET: usize = 1 << 16;
    let weights = [(model::BUFFERS, 0, layout::BUFFER)];
    let options = [GRAPH, (subgraph::NODES, 0, layout::NODE)];
    for (path, field) in [
        (&weights[..], buffer::OFFSET),
        (&options, node::LARGE_OPTIONS_OFFSET),
    ] {
        let offset = Value::Long(OFFSET as u64);
        let size = Value::Long(4);
        let mut old = with_fields(path, &[(field, offset), (field + 1, size)]);
        old.resize(OFFSET, 0);
        old.extend(b"data");
        let new = fixed(&old).unwrap().unwrap();
        assert_eq!(&new[number_at(&new, path, field) as usize..], b"data");
    }
}

#[test]
fn associated_files_are_at_the_offsets_that_their_archive_gives() {
    let mut old = Cursor::new(Vec::new());
    old.write_all(MODEL).unwrap();
    let mut archive = zip::ZipWriter::new(old);
    for name in ["labels.txt", "vocab.txt"] {
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file(name, options).unwrap();
        archive.write_all(name.as_bytes()).unwrap();
    }
    let new = fixed(archive.finish().unwrap().get_ref()).unwrap().unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(new)).unwrap();
    let text = std::io::read_to_string(archive.by_name("vocab.txt").unwrap()).unwrap();
    assert_eq!((archive.offset(), text.as_str()), (0, "vocab.txt"));
}
