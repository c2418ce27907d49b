//! What fails in a check, and what is an error instead.

use serde_json::json;

use crate::support::{Folder, model};

#[test]
fn a_chat_template_that_fails_is_an_error_and_not_a_wrong_output() {
    let folder = Folder::new();
    let mut bundle = std::fs::read(model("tiny_trained.litertlm")).unwrap();
    let tag = bundle
        .windows(6)
        .position(|bytes| bytes == b"endfor")
        .unwrap();
    bundle[tag] = b'x';
    folder.write("broken.litertlm", bundle);
    let words = "broken.litertlm --prefill-tokens 8 --decode-tokens 2 --json";
    let cell = super::run(&folder, words).exits(1).json()[0].take();
    assert_eq!(
        json!([cell["verdict"], cell["failure_class"]]),
        json!(["failed", "run_error"])
    );
    assert!(
        cell["advice"].as_str().unwrap().contains("chat template"),
        "{cell:#}"
    );
}
