//! The commands and links in the README and the manual.

use std::path::{Path, PathBuf};

use crate::support::{Folder, Ran, project, rig::software_gpu};

/// These need a device, or a set-up that the page describes in words.
const NOT_RUN: [&str; 8] = [
    "litert-lm",
    "--device",
    "doctor",
    "devices",
    "clean",
    "--target",
    "compare",
    "--compare",
];

fn pages() -> Vec<PathBuf> {
    let files = project("docs")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path());
    let pages = files.filter(|file| file.extension().is_some_and(|ending| ending == "md"));
    pages.chain([project("README.md")]).collect()
}

/// The arguments of each `bench` command in the page's shell blocks.
fn commands(page: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(page).unwrap().replace("\\\n", " ");
    let blocks = text
        .split("```")
        .filter(|block| block.starts_with("sh\n") || block.starts_with("console\n"));
    let lines = blocks.flat_map(str::lines);
    let lines = lines.filter_map(|line| line.trim_start_matches("$ ").strip_prefix("bench "));
    let arguments = |line| {
        let words = shlex::split(line).unwrap().into_iter();
        words
            .take_while(|word| word != ">" && word != "|")
            .collect()
    };
    lines.map(arguments).collect()
}

/// Whether an argument stands for a file of the reader's own, such as `model.tflite`.
fn is_placeholder(argument: &str, folder: &Folder) -> bool {
    let file = argument.rsplit('=').next().unwrap();
    let has_ending = file
        .rsplit_once('.')
        .is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    let is_shipped = file.starts_with("examples/") || file.starts_with("tests/");
    (has_ending || file.contains('/') || file.starts_with("shard-"))
        && !is_shipped
        && !folder.path(file).exists()
}

#[test]
fn every_command_is_accepted_and_those_on_shipped_files_work() {
    let Some(gpu) = software_gpu() else { return };
    let mut really_run = 0;
    for page in pages() {
        let folder = Folder::new();
        for shipped in ["examples", "tests"] {
            std::os::unix::fs::symlink(project(shipped), folder.path(shipped)).unwrap();
        }
        folder.write(
            "bench.toml",
            "[[models]]\npath = 'examples/models/conv_f32.tflite'",
        );
        folder
            .bench(&["run", "--accelerator", "cpu", "--repeats", "1"])
            .exits(0);
        for mut arguments in commands(&page) {
            let outputs = ["-o", "--out", "--records"];
            let mut inputs = arguments
                .windows(2)
                .filter(|pair| !outputs.contains(&&*pair[0]));
            let can_run = !inputs.any(|pair| is_placeholder(&pair[1], &folder))
                && !arguments
                    .iter()
                    .any(|word| NOT_RUN.contains(&word.as_str()));
            let is_timed = ["run", "fix"].contains(&&*arguments[0]);
            if !can_run {
                // Every argument before it is still parsed.
                arguments.push("--help".into());
            } else if is_timed && !arguments.iter().any(|word| word == "--repeats") {
                // Timing takes seconds on the software GPU, and other tests do it.
                let repeats = if arguments.iter().any(|word| word == "cpu") {
                    "1"
                } else {
                    "0"
                };
                arguments.extend(["--repeats".into(), repeats.into()]);
            }
            let ran = Ran::of(
                folder
                    .command()
                    .env("VK_ICD_FILENAMES", &gpu)
                    .args(&arguments),
            );
            assert!(
                matches!(ran.status, Some(0 | 1)),
                "{}: bench {}\n{}",
                page.display(),
                arguments.join(" "),
                ran.stderr
            );
            really_run += usize::from(can_run);
        }
    }
    assert!(really_run >= 15, "only {really_run} commands were run");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words
            .chars()
            .filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter))
            .collect()
    };
    let mut dead = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            if !target.exists() || !(wanted.is_empty() || has_heading()) {
                dead.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(dead, [""; 0]);
}
