//! Faults of a chat template are found by rendering it, and mended by `bench fix`.

use super::*;

/// (template, start token, the fault, the cell's verdict and answer, words of the advice)
const FAULTS: [[&str; 6]; 3] = [
    [
        "{% for m in messages %}{{ '<|user|>' + m['content'] + '</s>' }}{% endfor %}<|assistant|>",
        "",
        "fails",
        "failed",
        "unchecked",
        "fails on this runtime",
    ],
    [
        "{% for m in messages %}<|user|>{{ m['content'] }}</s>{% endfor %}<|assistant|>",
        "",
        "prints_json",
        "wrong_output",
        "wrong",
        "feeds the model JSON",
    ],
    [
        "{% for m in messages %}<|user|>{{ m['content'][0]['text'] }}</s>{% endfor %}<|assistant|>",
        "<|user|>",
        "repeats_start_token",
        "partial",
        "unsettled",
        "start token twice",
    ],
];

#[test]
fn each_fault_is_explained_and_mended() {
    let folder = folder_with(TRAINED);
    for [template, start_token, fault, verdict, answer, words] in FAULTS {
        let name = format!("{fault}.litertlm");
        let args = ["model.litertlm", "template", &name, template, start_token];
        let Some(_) = script(&folder, INTERPRETER, "damage.py", &args) else {
            return;
        };
        let broken = cell(&folder, &name, i32::from(answer != "unsettled"));
        assert_eq!(broken["generation"]["template_fault"], fault);
        assert_eq!(
            [&broken["verdict"], &broken["output_check"]],
            [verdict, answer]
        );
        let advice = broken["advice"].as_str().unwrap();
        assert!(
            advice.contains(words) && advice.contains("bench fix"),
            "{advice}"
        );

        let fixed = format!("fixed-{name}");
        folder
            .bench(&["fix", &name, "--no-gpu", "-o", &fixed])
            .says("chat_template");
        let mended = cell(&folder, &fixed, 0);
        assert_eq!(mended["generation"]["template_fault"], Value::Null);
        assert_eq!(mended["generation"]["answers"][0]["reply"], LEARNT);
    }
}
