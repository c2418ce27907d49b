//! Models that only LiteRT's classic interpreter can run: strings, and shapes that are computed.

use serde_json::{Value, json};

use crate::support::{Folder, project};

fn invented(name: &str) -> String {
    let path = project(&format!("tests/fixtures/graphs/invented_{name}.tflite"));
    path.display().to_string()
}

/// The bytes of the only output for each sample, from the runner itself.
fn outputs(model: &str, input: &[u8], samples: u64) -> Vec<Vec<u8>> {
    let folder = Folder::new();
    let library = folder.bench(&["runtime", "fetch"]).exits(0).stdout;
    folder.write("input", input);
    let task = json!({
        "inputs": {"t0": {"file": "input"}}, "seeding": "signed", "samples": samples, "outputs": "outputs",
    });
    let job = json!({
        "family": "litert", "library": library.trim(), "model": invented(model), "report": "report.json",
        "backend": "cpu", "effort": "once", "task": {"graph": task},
    });
    folder.write("job.json", job.to_string());
    folder.bench(&["__runner", "job.json"]).exits(0);
    let all = std::fs::read(folder.path("outputs")).unwrap();
    let mut rest = all.as_slice();
    let mut outputs = Vec::new();
    while let Some((size, after)) = rest.split_first_chunk() {
        let output;
        (output, rest) = after.split_at(u64::from_le_bytes(*size) as usize);
        outputs.push(output.to_vec());
    }
    outputs
}

fn floats(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

#[test]
fn each_sample_gives_an_output_of_its_own_size() {
    let samples = [
        [0., 1., 0., 0., 0., 0., 1., 1.],
        [0.; 8],
        [0., 0., 1., 0., 0., 0., 0., 0.],
    ];
    let places =
        |places: &[i64]| Vec::from_iter(places.iter().flat_map(|place| place.to_le_bytes()));
    assert_eq!(
        outputs("positives", &floats(samples.as_flattened()), 3),
        [places(&[1, 6, 7]), places(&[]), places(&[2])]
    );
}

#[test]
fn an_output_that_is_sized_late_is_not_read_from_an_unwritten_buffer() {
    assert_eq!(
        outputs("late_shape", &floats(&[1.5, -4.]), 1),
        [floats(&[3., -8.])]
    );
}

#[test]
fn a_string_goes_in_and_comes_out() {
    let header = [2_u32, 16, 22, 28].map(u32::to_le_bytes);
    let expected = [header.as_flattened(), "héllohéllo".as_bytes()].concat();
    assert_eq!(outputs("echo", "héllo".as_bytes(), 1), [expected]);
}

#[test]
fn the_abandoned_attempt_does_not_spoil_the_verdict() {
    let models = ["positives", "late_shape", "echo"].map(invented);
    let mut args = vec!["run", "--accelerator", "cpu", "--repeats", "2", "--json"];
    args.extend(models.iter().map(String::as_str));
    let cells = Folder::new().bench(&args).exits(0).json();
    assert_eq!(cells.as_array().unwrap().len(), 3);
    for cell in cells.as_array().unwrap() {
        assert_eq!(
            (&cell["runs"], &cell["error"]),
            (&json!(true), &Value::Null),
            "{cell}"
        );
        assert!(cell["latency_p50_ms"].as_f64().unwrap() > 0.0);
    }
}
