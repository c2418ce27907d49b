//! All figures here are invented.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::error::*;
use super::*;

const CLEAN: &str = "model,runtime,device,backend,latency_p50_ms,peak_mem_mb,date
net,Core ML,iPhone,ane,1234.5,80,2026-03-04
net,ORT,Pixel,cpu,2.25,,2026-03-25
";

fn rows(text: impl AsRef<[u8]>) -> Result<Value, String> {
    let given = BTreeMap::from([(Field::Provenance, "example".to_owned())]);
    read(text.as_ref(), &given)
        .map(|table| json!(table.models))
        .map_err(|error| error.to_string())
}

#[test]
fn a_clean_table_gives_its_figures() {
    let row = |runtime, device, backend, latency, date| {
        json!({"runtime": runtime, "device": device, "backend": backend, "latency_p50_ms": latency,
               "date": date, "harness": "unknown", "provenance": "example"})
    };
    let mut first = row("Core ML", "iPhone", "ane", 1234.5, "2026-03-04");
    first["peak_mem_mb"] = json!(80.0);
    assert_eq!(
        rows(CLEAN),
        Ok(json!({"net": [first, row("ORT", "Pixel", "cpu", 2.25, "2026-03-25")]}))
    );
}

#[test]
fn every_way_of_saving_it_gives_the_same() {
    let utf16: Vec<u8> = format!("\u{feff}{}", CLEAN.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(rows(utf16), rows(CLEAN));
    for text in [
        "\u{feff}sep=;\r\nLatency, on phones;;;\r\n;;;\r\nModel;Framework;Device;Accelerator;Median latency (ms);Peak memory [MB];Date;;\r\n\
         Net;Core ML;iPhone;ANE;1.234,5;80;04.03.2026;;\r\n;;;;;;\r\nNet;ORT;Pixel;CPU;2,25;n/a;25.03.2026\r\nTotal;;;;1.236,75;80;\r\n",
        "model,runtime,device,backend,p50,peak rss,date\n,,,,s,MiB,\n\
         net,Core ML,iPhone,ane,1.2345,80,3/4/2026\nnet,ORT,Pixel,cpu,0.00225,0,3/25/2026 10:00",
        "| model | runtime | device | backend | p50 | peak mem | date |\n|---|---|---|---|---|---|---|\n\
         | net | Core ML | iPhone | ane | 1 234.5 ms | 80 MB | 4 Mar 2026 |\n| net | ORT | Pixel | cpu | 2250 µs | — | March 25, 2026 |",
        r#"{"model_id": "net", "results": [
            {"runtime": "Core ML", "device": "iPhone", "backend": "ane", "latencyP50Ms": "1,234.5", "peakMemMb": 80, "date": "2026-03-04T23:00:00Z"},
            {"runtime": "ORT", "device": "Pixel", "backend": "cpu", "latencyP50Ms": 2.25, "peakMemMb": null, "date": "2026/03/25"}]}"#,
    ] {
        assert_eq!(rows(text), rows(CLEAN), "{text}");
    }
}

#[test]
fn doubt_names_the_line_and_the_column() {
    for (changes, message) in [
        (
            &[("latency_p50_ms", "Latency (ms)")][..],
            r#"line 2, column "Latency (ms)": "1234.5" could be a median or an average"#,
        ),
        (
            &[("latency_p50_ms", "median latency")],
            r#"column "median latency": "1234.5" has no unit"#,
        ),
        (
            &[("1234.5", "\"1,234\""), ("2.25", "2")],
            r#"column "latency_p50_ms": "1,234" could have a decimal mark"#,
        ),
        (
            &[("2026-03-04", "03/04/2026")],
            r#"line 2, column "date": "03/04/2026" could have the day or the month"#,
        ),
        (
            &[("2026-03-25", "46106"), ("\n", "\r\n\r\n")],
            r#"line 5, column "date": "46106" is not a date"#,
        ),
        (
            &[("net,Core", "α net,Core"), ("net,ORT", "β net,ORT")],
            r#"the models "α net" and "β net" would get one id"#,
        ),
        (&[("2.25", "2,25")], "line 3 has more cells"),
        (&[("2.25", "-2.25")], "is out of range"),
        (&[("2.25", "2 25")], "is not a number"),
        (&[("2.25", "#DIV/0!")], "is not a number"),
        (&[("2.25", "2 MB")], "has a unit of another kind"),
        (
            &[("peak_mem_mb", "p50 (ms)")],
            r#"columns "latency_p50_ms" and "p50 (ms)" mean the same"#,
        ),
        (
            &[("ORT", "")],
            "line 3 has no runtime; fill a column named `runtime`, or give --runtime",
        ),
    ] {
        let text = changes
            .iter()
            .fold(CLEAN.to_owned(), |text, (from, to)| text.replace(from, to));
        let error = rows(text).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn an_average_never_becomes_the_median() {
    let text = "model,runtime,device,backend,date,latency_ms,statistic,threads,os version\nnet,ORT,Pixel,cpu,2026-03-04,3,mean,4,17.10";
    let row = &rows(text).unwrap()["net"][0];
    assert_eq!(row["latency_p50_ms"], Value::Null);
    assert_eq!(
        row["metrics"],
        json!({"latency_avg_ms": 3.0, "threads": 4, "os_version": "17.10"})
    );
    assert_eq!(
        rows(text.replace("mean", "Median")).unwrap()["net"][0]["latency_p50_ms"],
        3.0
    );
}

#[test]
fn a_table_past_the_limit_is_refused() {
    let long = CLEAN.to_owned() + &"net,ORT,Pixel,cpu,1,,2026-03-25\n".repeat(MAX_ROWS);
    assert!(rows(long).unwrap_err().contains("up to 4 MiB, 2000 rows"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_is_read_is_valid_on_a_card(at in 0..CLEAN.len(), junk in "[-0-9eE.,;:/ \"'’\u{a0}\r\nµT+]{0,9}") {
        let text = format!("{}{junk}{}", &CLEAN[..at], &CLEAN[at..]);
        if let Ok(models) = rows(text) {
            prop_assert!(serde_json::from_value::<BTreeMap<ModelId, Vec<Benchmark>>>(models).is_ok());
        }
    }
}

#[test]
fn a_row_is_a_total_only_if_it_does_not_say_what_was_measured() {
    let given = BTreeMap::from([(Field::Provenance, "example".to_owned())]);
    let text = format!("{CLEAN}average,ORT,Pixel,cpu,3,,2026-03-25\nAverage,,,,413,,\n");
    let table = read(text.as_bytes(), &given).unwrap();
    assert_eq!(json!(table.models)["average"][0]["latency_p50_ms"], 3.0);
    assert_eq!(table.summary_rows, ["line 5"]);

    let text = "statistic,model,runtime,device,backend,latency_ms,date\naverage,net,ORT,Pixel,cpu,3,2026-03-25\n";
    assert_eq!(
        rows(text).unwrap()["net"][0]["metrics"]["latency_avg_ms"],
        3.0
    );
}
