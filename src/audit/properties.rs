//! Seeded properties of the path from bytes to a verdict.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::offline;
use crate::parse;
use crate::record::{Accelerator, Conditions};

fn logs() -> Vec<String> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/logs");
    let walk = walkdir::WalkDir::new(root).min_depth(2).sort_by_file_name();
    let files = walk.into_iter().flatten();
    let files = files.filter(|file| !file.file_name().to_string_lossy().starts_with("index."));
    let texts = files
        .map(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned());
    texts.filter(|text| text.len() < 12_000).collect()
}

/// All that a user would see of each run.
fn readings(bytes: &[u8]) -> Vec<String> {
    let read = |facts: parse::Facts| {
        let reading = offline::of_process(&facts, None, None).unwrap();
        assert!(reading.audit.failure_class.is_none() || reading.figures.is_empty());
        assert!(reading.audit.delegated_ops <= reading.audit.total_ops.or(Some(u32::MAX)));
        let shown = (reading.conditions, reading.audit, reading.figures);
        format!("{shown:#?}")
    };
    parse::read_log(bytes).flatten().map(read).collect()
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    }
}

const PREFIXES: [&str; 9] = [
    "",
    "\x1b[0;31m",
    "   ",
    "# ",
    "2026-05-01T10:00:00.1234567Z ",
    "[10:00:00] ",
    "[stderr] ",
    "[  12.345678] ",
    "10:00:00.123 ",
];
const LOGCAT: [&str; 5] = [
    "",
    "05-01 10:00:00.001  4001  4002 I native  : ",
    "05-01 10:00:00.001 I/native  ( 4001): ",
    "I/native  ( 4001): ",
    "2026-05-01 10:00:00.001  4001-4002  native   com.example   I  ",
];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn prefixes_and_line_ends_change_nothing(
        log in prop::sample::select(logs()),
        outer in prop::collection::vec(prop::sample::select(&PREFIXES[..]), 0..3),
        logcat in prop::sample::select(&LOGCAT[..]),
        end in prop::sample::select(&["\n", "\r\n", "\r\r\n", "\r", "\x1b[0m \n"][..]),
    ) {
        let has_own_tags = ["beginning of main", "E/", "AndroidRuntime"].iter().any(|mark| log.contains(mark));
        let prefix = outer.concat() + if has_own_tags { "" } else { logcat };
        let dressed: String = log.lines().map(|line| format!("{prefix}{line}{end}")).collect();
        prop_assert_eq!(readings(dressed.as_bytes()), readings(log.as_bytes()));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_damage_causes_a_panic(
        lines in prop::collection::vec(
            (
                prop::sample::select(logs().concat().lines().map(String::from).collect::<Vec<_>>()),
                any::<prop::sample::Index>(),
                prop::sample::select(&["", "é", "└", "4294967295", "1e+308", ": ", "\"", "]", "\0"][..]),
                0..4,
            ),
            0..60,
        ),
        noise in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        let mut bytes = Vec::new();
        for (line, place, insert, damage) in &lines {
            let (head, tail) = line.as_bytes().split_at(place.index(line.len() + 1));
            let parts: &[&[u8]] = match damage {
                0 => &[head, insert.as_bytes(), tail],
                1 => &[head, insert.as_bytes()],
                _ => &[head, tail],
            };
            bytes.extend(parts.concat());
            bytes.push(b'\n');
        }
        bytes.extend(&noise);
        readings(&bytes);
        parse::read_result_file(&noise);
        let facts = parse::read_launch(&bytes[..]).unwrap();
        for accelerator in [Accelerator::Cpu, Accelerator::Gpu, Accelerator::Npu] {
            let audit = super::judge(&facts, &Conditions::on(accelerator), None);
            prop_assert_ne!(audit.runs, audit.failure_class.is_some());
        }
    }
}
