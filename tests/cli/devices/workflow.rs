//! The commands of the workflows that we ship.

use std::process::Command;

use super::{cells, measurements};
use crate::support::rig::Rig;
use crate::support::{Folder, Ran, model, project};

/// The one-line command of a step of the GitHub workflow.
fn step(id: &str) -> String {
    let workflow = std::fs::read_to_string(project("examples/ci/github-device-lab.yml")).unwrap();
    let (_, rest) = workflow.split_once(&format!("- id: {id}\n")).unwrap();
    rest.lines()
        .find_map(|line| line.trim().strip_prefix("run: "))
        .unwrap()
        .to_owned()
}

#[test]
fn gitlab_runs_the_same_commands() {
    let twin = std::fs::read_to_string(project("examples/ci/gitlab-device-lab.yml")).unwrap();
    for id in ["measure", "merge", "summary", "gate", "report"] {
        assert!(twin.contains(&step(id)), "{id}");
    }
}

#[test]
fn two_shards_merge_into_the_cells_of_one_run() {
    Rig::of(1).with_runtime().run(|phones| {
        phones[0].set_prop("ro.product.model", "Pixel 8a");
        let folder = Folder::new();
        let models = ["conv_f32.tflite", "multi_sig.tflite", "conv_int8.tflite"];
        let suite = models
            .map(|name| format!("[[models]]\npath = '{}'\n", model(name)))
            .concat();
        folder.write("bench.toml", format!("repeats = 1\n{suite}"));
        let bin = std::path::Path::new(env!("CARGO_BIN_EXE_bench")).with_file_name("");
        let shell = |script: &str, variables: &[(&str, &str)]| {
            let mut bash = Command::new("bash");
            bash.args(["-e", "-c", script])
                .current_dir(folder.path(""))
                .envs(variables.iter().copied());
            Ran::of(bash.env(
                "PATH",
                format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()),
            ))
        };
        let read = |name| std::fs::read_to_string(folder.path(name)).unwrap();

        shell(
            &step("plan"),
            &[("DEVICES", "pixel-8a"), ("GITHUB_OUTPUT", "output")],
        )
        .exits(0);
        let matrix: serde_json::Value =
            serde_json::from_str(read("output").strip_prefix("matrix=").unwrap()).unwrap();
        let device = matrix["include"][0]["device"].as_str().unwrap();
        // What uploading and downloading the artifacts does.
        let carry = "mkdir -p merged && cp -R shard/measurements merged && rm -r shard";
        let night = |shards: &[&str]| {
            for shard in shards {
                shell(
                    &format!("{}\n{carry}", step("measure")),
                    &[("DEVICE", device), ("SHARD", shard)],
                )
                .exits(0);
            }
            shell(&step("merge"), &[]).exits(0);
            shell(&step("summary"), &[]).exits(0);
            let gate = shell(&step("gate"), &[]);
            shell(&step("report"), &[]).exits(0);
            let merged = (
                cells(&folder.path("merged")),
                measurements(&folder.path("merged")).len(),
            );
            std::fs::remove_dir_all(folder.path("merged")).unwrap();
            (merged, gate.status)
        };

        let whole = night(&["1/1"]);
        assert_eq!((whole.0.1, whole.1), (5, Some(0)));
        assert_eq!(night(&["1/2", "2/2"]), whole);
        assert!(read("comment.md").contains("sig") && read("bench.xml").contains("<testcase"));
        assert!(folder.path("public/index.html").exists());
        assert_eq!(measurements(&folder.path("records")).len(), 10);
        assert_eq!(
            night(&["1/2"]).1,
            Some(1),
            "the cells of a lost shard must fail the gate"
        );
    });
}
