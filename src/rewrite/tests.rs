//! Whole files: what is written, and what is refused.

use super::testing::usual;
use super::*;
use crate::model::tests::example;
use crate::target::GPU;

fn fixed(name: &str) -> Rewritten {
    rewrite_with(&example(name), &usual()).unwrap()
}

#[test]
fn healthy_models_have_nothing_to_fix() {
    for name in [
        "conv_f32.tflite",
        "conv_int8.tflite",
        "multi_sig.tflite",
        "exports/resnet_stem.tflite",
        "tiny_llama.litertlm",
        "tiny_composite.litertlm",
    ] {
        assert_eq!(fixed(name).changes, [], "{name}");
    }
}

#[test]
fn only_rules_that_fix_something_are_applicable() {
    for (name, expected) in [
        ("gpu_partial.tflite", "int64 broadcast_to high_rank"),
        ("fp16_overflow.tflite", "fp16_epsilons fp16_norms"),
        ("conv_int8.tflite", ""),
    ] {
        let changes = GPU.possible_changes(&Model::open(&example(name)).unwrap());
        let names = Vec::from_iter(changes.iter().map(|change| change.rule.name));
        assert_eq!(names.join(" "), expected);
    }
}

#[test]
fn a_bundle_keeps_its_other_sections_and_notes_its_original() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("new.litertlm");
    let digest = "c0".repeat(32);
    fixed("tiny_hybrid.litertlm").write(&out, &digest).unwrap();
    let noted = note(&Model::open(&out).unwrap()).unwrap();
    assert_eq!(noted.original_sha256, digest);
    assert_eq!(noted.rules, ["broadcast_to", "high_rank"]);

    let sections = |path: &Path| {
        let bytes = std::fs::read(path).unwrap();
        let source = Source::new(&bytes, &|| ());
        let mut found = Vec::new();
        for section in crate::model::bundle::sections(source.whole()).unwrap() {
            assert!(section.body.start.is_multiple_of(16 << 10));
            found.push((section.is_model(), section.body.bytes().to_vec()));
        }
        found
    };
    let old = sections(&example("tiny_hybrid.litertlm"));
    let new = sections(&out);
    assert_eq!(old.len(), new.len());
    for ((is_model, old), (_, new)) in old.iter().zip(&new) {
        assert!(new.ends_with(old) && (new.len() > old.len()) == *is_model);
    }
}

#[test]
fn the_note_can_hold_every_rule() {
    let names = RULES.iter().map(|rule| rule.name.len() + 1);
    assert!(names.sum::<usize>() <= crate::model::tflite::LONGEST_SHOWN);
}

#[test]
fn the_input_is_never_written_and_a_changed_one_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [path, out] = ["a.tflite", "b.tflite"].map(|name| folder.path().join(name));
    let original = std::fs::read(example("gpu_partial.tflite")).unwrap();
    std::fs::write(&path, &original).unwrap();
    let rewritten = rewrite_with(&path, &usual()).unwrap();
    let refused = rewritten.write(&folder.path().join("./a.tflite"), "");
    assert!(matches!(refused, Err(RewriteError::SameFile(_))));
    assert_eq!(std::fs::read(&path).unwrap(), original);

    std::fs::write(&path, &original[..100]).unwrap();
    let error = rewritten.write(&out, "").unwrap_err().to_string();
    assert!(error.contains("changed while it was being rewritten"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_shape_must_fit_an_input() {
    for (name, expected) in [("y", "has no input named"), ("x", "only resizable axes")] {
        let shapes = Shapes::from([(name.to_owned(), vec![5, 64])]);
        let refused = rewrite_with(
            &example("gpu_partial.tflite"),
            &Recipe { shapes, ..usual() },
        );
        assert!(refused.is_err_and(|error| error.to_string().contains(expected)));
    }
}

#[test]
fn damaged_graphs_are_refused_or_stay_readable() {
    let mut random = fastrand::Rng::with_seed(17);
    for name in ["gpu_partial", "exports/roberta", "exports/dinov2"] {
        let original = std::fs::read(example(&format!("{name}.tflite"))).unwrap();
        // Small numbers are the sizes, axes and indices; the rest is mostly weights and names.
        let words = original.as_chunks().0.iter().copied();
        let mut small = Vec::from_iter(words.map(i32::from_le_bytes).enumerate());
        small.retain(|(_, word)| (1..300).contains(word));
        for _ in 0..40 {
            let mut bytes = original.clone();
            for _ in 0..3 {
                let (at, old) = small[random.usize(..small.len())];
                let new = random.choice([-1, 0, 1, old - 1, old + 1, i32::MAX]);
                bytes[4 * at..][..4].copy_from_slice(&new.unwrap().to_le_bytes());
            }
            if let Ok(Some(new)) = rewrite_bytes(&bytes, &RULES) {
                Model::from_bytes(&new).unwrap();
            }
        }
    }
}

#[test]
fn a_node_is_kept_on_the_cpu_between_ops_that_the_gpu_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("new.tflite");
    let kept = NodeAt { graph: 0, node: 1 };
    let recipe = Recipe {
        on_cpu: vec![kept],
        ..usual()
    };
    let rewritten = rewrite_with(&example("conv_f32.tflite"), &recipe).unwrap();
    rewritten.write(&out, "").unwrap();
    let new = Model::open(&out).unwrap();
    let ops = Vec::from_iter(new.graphs()[0].nodes.iter().map(|node| node.name()));
    assert_eq!(
        ops[..5],
        [
            "CONV_2D",
            "BROADCAST_TO",
            "CONV_2D",
            "BROADCAST_TO",
            "CONV_2D"
        ]
    );
    assert_eq!(rewritten.origin(NodeAt { graph: 0, node: 2 }), Some(kept));
    assert_eq!(rewritten.changes[0].nodes, [kept].into());
}
