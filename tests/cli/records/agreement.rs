//! The terminal, `--json`, `compare`, the site, `index.json` and every export agree.

use std::collections::BTreeSet;

use bench::record::display::number;

use super::*;
use crate::support::model;
use crate::support::rig::software_gpu;

/// What can become of a cell: an audit and its verdict, from the best to the worst.
fn outcomes() -> Vec<(Value, &'static str)> {
    let ran = |nodes: u32| json!({"loads": true, "runs": true, "full_delegation": nodes == 10, "delegated_ops": nodes, "total_ops": 10});
    let with = |mut audit: Value, more: Value| {
        audit
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        audit
    };
    let no_reply = json!({"problem": "the prompt got no reply"});
    vec![
        (ran(10), "full"),
        (ran(9), "partial"),
        (ran(2), "partial"),
        (
            with(ran(10), json!({"parity": {"output_match": false}})),
            "wrong output",
        ),
        (
            json!({"loads": true, "runs": false, "failure_class": "silent_cpu_fallback"}),
            "fell back",
        ),
        (
            json!({"loads": false, "runs": false, "failure_class": "load_failed"}),
            "failed",
        ),
        (
            with(
                ran(10),
                json!({"failure_class": "run_error", "generation": no_reply}),
            ),
            "failed",
        ),
    ]
}

const FIRST_FAILURE: usize = 3;

/// One cell, with its outcome on each of two days as a position in [`outcomes`].
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub model: &'static str,
    /// Runs on `board` are only published, and those on `phone` are measured.
    pub device: &'static str,
    pub backend: &'static str,
    pub tokens: u32,
    pub days: [usize; 2],
}

impl Cell {
    fn name(&self) -> String {
        format!(
            "{}/{}/{}/{}",
            self.model, self.device, self.backend, self.tokens
        )
    }

    pub fn verdict(&self) -> &'static str {
        outcomes()[self.days[1]].1
    }

    fn fails(&self) -> bool {
        self.days[1] >= FIRST_FAILURE
    }

    /// The finding that its second day deserves.
    pub fn finding(&self) -> Option<&'static str> {
        let [before, now] = self.days.map(|day| day.min(5));
        match (now > before, now) {
            // Outcomes 3 and 6 ran with every node delegated.
            (false, 1 | 2) if [3, 6].contains(&self.days[0]) => Some("lost delegation"),
            (false, _) => None,
            (_, 1 | 2 | 4) => Some("lost delegation"),
            _ => Some("new failure"),
        }
    }

    fn write(&self, folder: &Folder, store: &str, day: usize) {
        let date = format!("2026-03-0{}", day + 1);
        let audit = outcomes()[self.days[day]].0.clone();
        if self.device == "phone" {
            let id = format!("{}-{day}", self.name().replace('/', "-"));
            return measure(folder, store, &id, 10.0, |it| {
                it["model"]["id"] = json!(self.model);
                it["audit"] = audit;
                it["finished_at"] = json!(format!("{date}T10:00:00Z"));
                it["date"] = json!(date);
                it["conditions"] =
                    json!({"accelerator": self.backend, "prefill_tokens": self.tokens});
            });
        }
        let path = format!(
            "{store}/device_runs/0.9.0/{date}/{}__board.json",
            self.model
        );
        let mut file = invented("run_file");
        let mut run = file["results"][0].take();
        file["model_id"] = json!(self.model);
        file["device"] = json!("board");
        file["results"] = json!([]);
        if folder.path(&path).exists() {
            file = read(folder.path(&path));
        }
        for key in [
            "loads",
            "runs",
            "failure_class",
            "full_delegation",
            "delegated_ops",
            "total_ops",
        ] {
            run[key] = audit[key].clone();
        }
        run["output_match"] = audit["parity"]["output_match"].clone();
        run["accelerator"] = json!(self.backend);
        run["date"] = json!(date);
        run["metrics"] = json!({"prefill_tokens": self.tokens});
        run["evidence"] = json!([]);
        file["results"].as_array_mut().unwrap().push(run);
        folder.write(&path, file.to_string());
    }
}

fn random_cells(seed: u64) -> Vec<Cell> {
    let mut random = fastrand::Rng::with_seed(seed);
    let places = [
        ("phone", "cpu"),
        ("phone", "gpu"),
        ("board", "cpu"),
        ("board", "gpu_opencl"),
        ("board", "gpu_webgpu"),
    ];
    let mut cells = Vec::new();
    for model in ["a", "b"] {
        for (device, backend) in places {
            for tokens in [8, 128] {
                let days = [(); 2].map(|()| random.usize(..outcomes().len()));
                cells.extend(random.bool().then_some(Cell {
                    model,
                    device,
                    backend,
                    tokens,
                    days,
                }));
            }
        }
    }
    cells
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or(value.to_string(), |text| text.to_owned())
}

/// A verdict or a finding as JSON names it, in words.
fn words(value: &Value) -> String {
    text(value).replace('_', " ")
}

/// From an export's `a/phone/gpu (8 prompt tokens, …` to a [`Cell::name`].
fn from_export_name(name: &str) -> String {
    let (place, about) = name.split_once(" (").unwrap();
    format!("{place}/{}", about.split(' ').next().unwrap())
}

/// An export's names have the backend only where two cells need it to differ.
fn kind_only(name: String) -> String {
    name.replace("_opencl", "").replace("_webgpu", "")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// Stores the cells' first day in `before`, and both days in `records`.
pub struct Stores {
    folder: Folder,
    cells: Vec<Cell>,
}

impl Stores {
    pub fn new(cells: Vec<Cell>) -> Self {
        let folder = Folder::new();
        for (store, day) in [("before", 0), ("records", 0), ("records", 1)] {
            cells
                .iter()
                .for_each(|cell| cell.write(&folder, store, day));
        }
        bench(&folder, "import --refresh").exits(0);
        Self { folder, cells }
    }

    /// Asserts that a view has exactly the cells for which `expected` has a value, each once.
    #[track_caller]
    fn shows<T: ToString>(
        &self,
        view: impl IntoIterator<Item = (String, String)>,
        expected: impl Fn(&Cell) -> Option<T>,
    ) {
        let expect = |cell: &Cell| Some((kind_only(cell.name()), expected(cell)?.to_string()));
        let mut expected = Vec::from_iter(self.cells.iter().filter_map(expect));
        let mut shown = Vec::from_iter(view.into_iter().map(|(name, it)| (kind_only(name), it)));
        shown.sort();
        expected.sort();
        assert_eq!(shown, expected, "{:?}", self.cells);
    }

    pub fn export(&self, format: &str) -> String {
        let ran = self.folder.bench(&["export", "--format", format]);
        ran.exits(0).stdout
    }

    fn check_exports(&self) {
        let junit = self.export("junit");
        let cases = junit.split("<testcase ").skip(1).map(|case| {
            let verdict = between(case, "\"verdict\" value=\"", "\"");
            (
                from_export_name(between(case, "name=\"", "\"")),
                format!("{verdict} {}", case.contains("<failure")),
            )
        });
        self.shows(cases, |cell| {
            Some(format!("{} {}", cell.verdict(), cell.fails()))
        });

        let markdown = self.export("markdown");
        let rows = markdown
            .lines()
            .filter(|line| line.ends_with("2026-03-02 |"))
            .map(|line| {
                let columns = Vec::from_iter(line[2..].split(" | "));
                (
                    from_export_name(&format!("{} ({}", columns[..3].join("/"), columns[3])),
                    columns[4].to_owned(),
                )
            });
        self.shows(rows, |cell| Some(cell.verdict()));
        let findings = markdown
            .lines()
            .filter_map(|line| line.strip_prefix("- **"));
        self.shows(
            findings.map(|line| (from_export_name(line), String::new())),
            |cell| cell.fails().then_some(""),
        );

        let mut rows = csv_rows(&self.export("csv"));
        rows.retain(|row| row["date"] == "2026-03-02");
        let rows = rows.iter().map(|row| {
            let name = ["model_id", "device", "backend", "prefill_tokens"].map(|key| &*row[key]);
            (name.join("/"), row["verdict"].clone())
        });
        self.shows(rows, |cell| Some(cell.verdict()));

        let bencher: BTreeMap<String, Value> =
            serde_json::from_str(&self.export("bencher")).unwrap();
        let action: Vec<Value> =
            serde_json::from_str(&self.export("github-action-benchmark")).unwrap();
        let action = action
            .iter()
            .map(|it| text(&it["name"]).split(": ").take(1).collect());
        for names in [BTreeSet::from_iter(bencher.into_keys()), action.collect()] {
            let names = names
                .iter()
                .map(|name| (from_export_name(name), String::new()));
            self.shows(names, |cell| (!cell.fails()).then_some(""));
        }
    }

    fn check_comparison(&self) {
        let findings = self.cells.iter().filter_map(Cell::finding).count();
        let compare = |more: &[&str]| {
            let ran = self
                .folder
                .bench(&[&["compare", "before", "records"], more].concat());
            ran.exits(i32::from(findings > 0))
        };
        let json = compare(&["--json"]).json();
        let cells = json["cells"].as_array().unwrap().iter().map(|cell| {
            let place = ["model_id", "device", "backend"]
                .map(|key| text(&cell[key]))
                .join("/");
            let name = from_export_name(&format!("{place} ({}", text(&cell["conditions"][0])));
            let verdict = &cell["new"]["verdict"];
            let finding = &cell["findings"][0]["kind"];
            (name, format!("{}, {}", words(verdict), words(finding)))
        });
        self.shows(cells, |cell| {
            let finding = cell.finding().unwrap_or("null");
            Some(format!("{}, {finding}", cell.verdict()))
        });
        assert_eq!(compare(&[]).stdout.matches("    ! ").count(), findings);
    }

    fn check_site(&self) {
        bench(&self.folder, "report").exits(0);
        let page = |address: &Value| {
            std::fs::read_to_string(self.folder.path("reports").join(text(address))).unwrap()
        };
        let mut shown = Vec::new();
        for model in read(self.folder.path("reports/index.json"))["models"]
            .as_array()
            .unwrap()
        {
            for it in model["results"].as_array().unwrap() {
                let name = [
                    &model["id"],
                    &it["device"],
                    &it["accelerator"],
                    &it["conditions"]["prefill_tokens"],
                ];
                let banner = between(&page(&it["page"]), "card banner ", "\"").replace('-', " ");
                // Ops outside XNNPACK are normal on a CPU, so they get no warning colour there.
                assert!(
                    banner == words(&it["verdict"])
                        || (banner == "ran" && it["accelerator"] == "cpu"),
                    "{it}"
                );
                shown.push((name.map(text).join("/"), words(&it["verdict"])));
            }
            for kind in ["lost delegation", "new failure"] {
                let has_it =
                    |cell: &&Cell| model["id"] == cell.model && cell.finding() == Some(kind);
                let on_page = page(&model["page"]).matches(&format!(">{kind}<")).count();
                assert_eq!(
                    on_page,
                    self.cells.iter().filter(has_it).count(),
                    "{kind}: {:?}",
                    self.cells
                );
            }
        }
        self.shows(shown, |cell| Some(cell.verdict()));
    }

    /// `bench audit` of the second day's run files and measurements, in words and as JSON.
    fn check_audits(&self) {
        let mut of_run_files = Vec::new();
        let mut of_measurements = Vec::new();
        for path in files(&self.folder.path("records")).into_keys() {
            let path = format!("records/{}", path.display());
            let shown = match () {
                () if path.starts_with("records/device_runs") && path.contains("03-02") => {
                    &mut of_run_files
                }
                () if path.ends_with("-1/measurement.json") => &mut of_measurements,
                () => continue,
            };
            let terminal = self.folder.bench(&["audit", &path]);
            let mut fails = false;
            let json = self.folder.bench(&["audit", &path, "--json"]).json();
            for it in json.as_array().unwrap() {
                let tokens = it["metrics"]["prefill_tokens"].as_f64().unwrap();
                let place = ["model_id", "device", "accelerator"]
                    .map(|key| text(&it[key]))
                    .join("/");
                let verdict = words(&it["verdict"]);
                assert!(
                    terminal.stdout.contains(&format!(": {verdict}")),
                    "{terminal:?}"
                );
                fails |= !["full", "partial"].contains(&&*verdict);
                shown.push((format!("{place}/{tokens}"), verdict));
            }
            terminal.exits(i32::from(fails));
        }
        self.shows(of_run_files, |cell| Some(cell.verdict()));
        self.shows(of_measurements, |cell| {
            (cell.device == "phone").then(|| cell.verdict())
        });
    }

    pub fn check(&self) {
        self.check_exports();
        self.check_comparison();
        self.check_site();
        self.check_audits();
    }
}

#[test]
fn every_view_of_a_store_has_the_same_cells_verdicts_and_findings() {
    (0..8).for_each(|seed| Stores::new(random_cells(seed)).check());
}

/// `bench run` prints its own table, so this test measures real models.
#[test]
fn the_table_of_a_run_has_the_cells_and_verdicts_of_its_records() {
    let Some(gpu) = software_gpu() else { return };
    let folder = Folder::new();
    let models = ["conv_f32", "gpu_partial", "fp16_overflow", "custom_op"];
    let mut run = folder.command();
    run.args(["run", "--accelerator", "cpu,gpu", "--repeats", "1"])
        .args(models.map(|name| model(&format!("{name}.tflite"))))
        .env("VK_ICD_FILENAMES", gpu);
    let printed = Ran::of(&mut run).exits(1).stdout;
    let table = printed.lines().skip(1).take_while(|line| !line.is_empty());
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let table = Vec::from_iter(table.map(|line| words(line).replace("software GPU", "GPU")));

    let stored = csv_rows(&bench(&folder, "export --format csv").exits(0).stdout);
    assert_eq!((table.len(), stored.len()), (8, 8), "{printed}");
    for row in &stored {
        let place = ["model_id", "device", "accelerator"].map(|key| &*row[key]);
        let place = place.join(" ").to_lowercase();
        let shown = table
            .iter()
            .find(|it| it.to_lowercase().starts_with(&place));
        let shown = shown.unwrap_or_else(|| panic!("no {place} in\n{printed}"));
        // The table has a failure's class in place of the word.
        let verdict = &row[if row["verdict"] == "failed" {
            "failure_class"
        } else {
            "verdict"
        }];
        assert!(
            !verdict.is_empty() && shown.contains(verdict),
            "{row:?}\n{printed}"
        );
        if let Ok(latency) = row["latency_p50_ms"].parse() {
            assert!(shown.contains(&number(latency)), "{row:?}\n{printed}");
        }
    }
    let verdicts = BTreeSet::from_iter(stored.iter().map(|row| &*row["verdict"]));
    assert!(verdicts.len() > 3, "{verdicts:?}");
}
