//! Whole files: what is written, and what is refused.

use super::*;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples/models")
        .join(name)
}

#[test]
fn healthy_models_have_nothing_to_mend() {
    for name in [
        "conv_f32.tflite",
        "conv_int8.tflite",
        "multi_sig.tflite",
        "exports/resnet_stem.tflite",
        "tiny_llama.litertlm",
        "tiny_composite.litertlm",
    ] {
        let rewritten = rewrite(&example(name), &Rule::defaults(), &Shapes::new());
        assert_eq!(rewritten.unwrap().changes, [], "{name}");
    }
}
