//! What a language model is timed on, and the requests that are refused.

use serde_json::json;

use super::*;

fn write_picture(folder: &Folder, name: &str, size: u32) {
    let picture = image::RgbImage::from_fn(size, size, |x, y| [(x * y) as u8; 3].into());
    picture.save(folder.path(name)).unwrap();
}

/// Silence, as 16-bit samples at 16 kHz.
fn write_recording(folder: &Folder, name: &str, seconds: u32) {
    let bytes = seconds * 32_000;
    let mut file = Vec::from(b"RIFF");
    file.extend((36 + bytes).to_le_bytes());
    file.extend(b"WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data");
    file.extend(bytes.to_le_bytes());
    file.resize(file.len() + bytes as usize, 0);
    folder.write(name, file);
}

#[test]
fn a_longer_recording_adds_more_tokens_and_its_encoder_is_checked() {
    let folder = folder_with("bundles/gemma4_audio_int8.litertlm");
    write_recording(&folder, "short.wav", 1);
    write_recording(&folder, "long.wav", 6);
    let words = "model.litertlm --audio short.wav,long.wav --no-reply-check --json";
    let cells = run(&folder, words).exits(0).json();
    let [short, long] = [&cells[0], &cells[1]];
    assert_eq!(long["conditions"]["audio"]["name"], "long.wav");
    let figure = |cell: &Value, name: &str| cell["metrics"][name].as_f64().unwrap();
    assert!(figure(short, "prefill_tokens") < figure(long, "prefill_tokens"));
    assert!(figure(long, "encoder_ms") > 0.0);
    // Its embedders and encoders all call their graphs `main`.
    let disagreements = long["placement"]["disagreements"].to_string();
    assert!(!disagreements.contains("embedder"), "{disagreements}");
    assert!(signatures_that_are("unchecked", long).contains(&"audio_204".to_owned()));
}

#[test]
fn speculative_decoding_counts_the_tokens_and_not_the_steps() {
    // Its drafter always guesses right, so each step after the first gives five tokens.
    let folder = folder_with("bundles/qwen3_drafter_f32.litertlm");
    let words = "model.litertlm --speculative on,off --prefill-tokens 8 --decode-tokens 18";
    let ran = run(&folder, &format!("{words} --no-reply-check --json"));
    let cells = ran
        .exits(0)
        .says("18 tokens, speculative decoding on")
        .json();
    let decoded = |cell: &Value| cell["metrics"]["decode_tokens"].as_f64();
    assert_eq!(
        [decoded(&cells[0]), decoded(&cells[1])],
        [Some(21.0), Some(18.0)]
    );
    assert!(signatures_that_are("unchecked", &cells[0]).contains(&"mtp_drafter".to_owned()));
}

#[test]
fn each_depth_is_a_cell_whose_prompt_alone_is_timed() {
    let words = "model.litertlm --depth 0,900 --prefill-tokens 20 --decode-tokens 100 --json";
    let cells = run(&folder_with(TRAINED), &format!("{words} --speculative off"))
        .exits(0)
        .json();
    let [shallow, deep] = [&cells[0], &cells[1]];
    assert_eq!(
        json!([shallow["conditions"]["depth"], deep["conditions"]["depth"]]),
        json!([null, 900])
    );
    assert_eq!(deep["conditions"]["speculative"], false);
    assert_eq!(deep["metrics"]["prefill_tokens"].as_f64(), Some(20.0));
    assert_eq!(deep["metrics"]["decode_tokens"].as_f64(), Some(100.0));
}

#[test]
fn a_picture_adds_its_tokens_and_its_encoders_time() {
    let folder = folder_with(VISION);
    write_picture(&folder, "a.png", 64);
    write_picture(&folder, "b.jpg", 100);
    let words = "model.litertlm --image a.png,b.jpg --no-check --json";
    let cells = run(&folder, words).exits(0).json();
    for (position, name) in ["a.png", "b.jpg"].into_iter().enumerate() {
        let cell = &cells[position];
        assert_eq!(cell["conditions"]["image"]["name"], name);
        let encoder = cell["metrics"]["encoder_ms"].as_f64().unwrap();
        assert!(
            0.0 < encoder && encoder < cell["ttft_ms"].as_f64().unwrap(),
            "{cell:#}"
        );
        // The adapter gives five tokens for a picture.
        assert!(cell["metrics"]["prefill_tokens"].as_f64().unwrap() >= 8.0 + 5.0);
    }
}

#[test]
fn a_sweep_of_contexts_names_the_longest_that_fits() {
    let folder = folder_with(TRAINED);
    let words = "model.litertlm --context-length 512,64 --no-check";
    run(&folder, &format!("{words} --max-peak-mem-mb 100000"))
        .exits(0)
        .says("allows a context of up to 1024 tokens, but its cache always has that size")
        .says("The longest context that keeps the budget is 512 tokens.")
        .says("without caches");
    run(&folder, &format!("{words} --max-ttft-ms 0.000001"))
        .exits(1)
        .says("no: time to first token is")
        .says("None of these contexts fits.");
}

#[test]
fn two_bundles_are_compared_in_the_shorter_of_their_contexts() {
    let folder = folder_with(TRAINED);
    folder.write(
        "new.litertlm",
        std::fs::read(model(super::GRANITE)).unwrap(),
    );
    let ran = run(
        &folder,
        "new.litertlm --against model.litertlm --no-check --json",
    );
    assert!(!ran.stderr.contains("refused"), "{}", ran.stderr);
    let cells = ran.json();
    assert_eq!(
        [&cells[0], &cells[1]].map(|it| &it["context_length"]),
        [256, 256]
    );
}

#[test]
fn a_section_is_written_as_a_model_of_its_own() {
    let folder = folder_with(VISION);
    let write =
        |name, file| folder.bench(&["inspect", "model.litertlm", "--section", name, "-o", file]);
    write("vision_encoder", "encoder.tflite").exits(0);
    folder
        .bench(&["inspect", "encoder.tflite"])
        .exits(0)
        .says("vision_64");
    write("audio", "other.tflite")
        .exits(2)
        .says("prefill_decode, embedder, vision_encoder");
    write("embedder", "model.litertlm")
        .exits(2)
        .says("must be a new file");
}

const MISTAKES: &str = r#"
graph.tflite --depth 100 | --depth and --speculative are for a language model
model.litertlm --min-accuracy 80 | write 0.8 for 80%
model.litertlm --image a.png | has no vision encoder
vision.litertlm --audio a.png | has no audio encoder
vision.litertlm --image cut.png | cut.png is not a PNG or JPEG picture
vision.litertlm --image none.png | there is no file none.png
vision.litertlm --image a.png --depth 8 | --depth cannot go with --image
graph.tflite --image a.png | are for a language model
model.litertlm --depth 1020 | lower --depth to 1014 or less
model.litertlm --speculative on,off | has no drafter
model.litertlm --reference vision.litertlm | they have different tokenizers
model.litertlm --data bad.jsonl | line 2: missing field `answer`
model.litertlm --data a.png | a JSON Lines file of questions
model.litertlm --min-accuracy 0.5 | needs --data with a JSON Lines file
model.litertlm --max-kl 0.1 | needs a language model, and --reference
model.litertlm --max-kl -1 --reference model.litertlm | must be from 0 up
"#;

#[test]
fn each_mistake_gets_one_message_before_a_device_is_touched() {
    let folder = folder_with(TRAINED);
    folder.write("vision.litertlm", std::fs::read(model(VISION)).unwrap());
    folder.write(
        "graph.tflite",
        std::fs::read(model("conv_f32.tflite")).unwrap(),
    );
    write_picture(&folder, "a.png", 64);
    folder.write(
        "cut.png",
        &std::fs::read(folder.path("a.png")).unwrap()[..100],
    );
    folder.write(
        "bad.jsonl",
        "{\"prompt\": \"a\", \"answer\": \"b\"}\n{\"prompt\": \"a\"}",
    );
    for line in MISTAKES.trim().lines() {
        let (words, message) = line.split_once(" | ").unwrap();
        let refused = run(&folder, words).exits(2).says(message);
        assert_eq!(refused.stderr.lines().count(), 1, "{}", refused.stderr);
    }
    assert!(!folder.path("records").exists());
}
