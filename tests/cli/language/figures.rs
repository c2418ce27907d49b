//! KL divergence, top-token agreement and task accuracy.

use serde_json::json;

use super::*;
use crate::support::rig::Rig;

const TEXT: &str = "The model runs fast on a phone, and the cache is slow. What is the capital of France? A graph of tokens goes in, and another comes out.";

#[test]
fn the_divergence_and_the_agreement_equal_numpys() {
    let granite = folder_with(GRANITE);
    let int8 = std::fs::read(model("bundles/granite_h_int8.litertlm")).unwrap();
    granite.write("decode.litertlm", int8);
    // This one takes its tokens through an embedder.
    let gemma = folder_with(VISION);
    let damage = ["model.litertlm", "signatures", "-1", "28"];
    let Some(_) = script(&gemma, INTERPRETER, "damage.py", &damage) else {
        return;
    };
    for folder in [granite, gemma] {
        folder.write("text.txt", TEXT);
        let tokenize = ["model.litertlm", "text.txt"];
        let Some(tokens) = script(&folder, "litert-lm==0.18.1", "tokens.py", &tokenize) else {
            return;
        };
        let mut args = vec!["decode.litertlm", "model.litertlm"];
        args.extend(tokens.split_whitespace());
        let expected = script(&folder, INTERPRETER, "divergence.py", &args).unwrap();
        let expected: Value = serde_json::from_str(&expected).unwrap();

        let words = "decode.litertlm --reference model.litertlm --text text.txt --no-check";
        let found = &cell(&folder, words, 0)["quality"];
        for figure in [
            "/compared_tokens",
            "/top_token_agreement",
            "/kl_divergence",
            "/kl_interval/1",
        ] {
            let number = |of: &Value| of.pointer(figure).and_then(Value::as_f64).unwrap();
            let ratio = number(found) / number(&expected);
            assert!(
                (ratio - 1.0).abs() < 1e-3,
                "{figure}: {found:#} {expected:#}"
            );
        }
    }
}

#[test]
fn limits_apply_to_the_predictions_on_our_own_text() {
    let folder = folder_with(GRANITE);
    let int8 = model("bundles/granite_h_int8.litertlm");
    folder.write("int8.litertlm", std::fs::read(int8).unwrap());
    let words = "int8.litertlm --reference model.litertlm --no-reply-check";
    let kept = cell(
        &folder,
        &format!("{words} --max-kl 0.01 --min-agreement 80%"),
        0,
    );
    assert_eq!(kept["quality"]["compared_tokens"], 255);
    assert_eq!(kept["output_check"], "right");
    run(
        &folder,
        &format!("{words} --max-kl 0.000001 --min-agreement 100%"),
    )
    .exits(1)
    .says("; the limit is at most 1.00e-6")
    .says("the top-token agreement is");
    let same = cell(
        &folder,
        "model.litertlm --reference model.litertlm --no-reply-check",
        0,
    );
    assert_eq!(same["quality"]["kl_divergence"], 0.0);
}

#[test]
fn a_missed_question_is_a_score_and_no_wrong_output() {
    let folder = folder_with(TRAINED);
    let lines = [
        json!({"prompt": "What is the capital of France?", "answer": "lazy dog"}),
        json!({"question": "Who jumps?", "choices": ["the cat", "brown fox"], "answer": 1}),
        json!({"prompt": "Who jumps?", "expect": ["wolf", "fox"], "id": 3}),
        json!({"prompt": "A private question?", "answer": 43}),
    ];
    let lines = lines.map(|line| line.to_string()).join("\r\n\r\n");
    folder.write("task.jsonl", format!("\u{feff}{lines}"));
    let cell = cell(
        &folder,
        "model.litertlm --data task.jsonl --min-accuracy 75%",
        0,
    );
    let quality = &cell["quality"];
    assert_eq!(
        json!([quality["accuracy"], quality["samples"]]),
        json!([0.75, 4])
    );
    let low = quality["accuracy_interval"][0].as_f64().unwrap();
    assert!((low - 0.1941).abs() < 1e-4, "{low}");
    run(
        &folder,
        "model.litertlm --data task.jsonl --min-accuracy 80%",
    )
    .exits(1)
    .says("the accuracy is 75.0%");
    for file in walkdir::WalkDir::new(folder.path("records"))
        .into_iter()
        .flatten()
    {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        assert!(!text.contains("private question"), "{file:?}");
    }
}

#[test]
fn a_phone_gives_the_hosts_divergence_and_keeps_no_logits() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = folder_with(GRANITE);
        let int8 = model("bundles/granite_h_int8.litertlm");
        folder.write("int8.litertlm", std::fs::read(int8).unwrap());
        let words = "int8.litertlm --reference model.litertlm --no-reply-check";
        let on_phone = cell(
            &folder,
            &format!("{words} --device {}", phones[0].serial()),
            0,
        );
        let on_host = cell(&folder, words, 0);
        let divergence = &on_phone["quality"]["kl_divergence"];
        assert!(divergence.is_number(), "{on_phone:#}");
        assert_eq!(*divergence, on_host["quality"]["kl_divergence"]);
        let mut files = walkdir::WalkDir::new(phones[0].data(""))
            .into_iter()
            .flatten();
        assert!(!files.any(|file| file.file_name() == "logits"));
    });
}
