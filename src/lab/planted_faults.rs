//! Measures how many faults the node check catches, by spoiling results of the real GPU delegate.
//!
//! The test does this on two small models. `benches/planted-faults` runs it on production models.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use strum::{EnumIter, IntoEnumIterator};

use super::nodes::{arithmetic, plan_pieces};
use crate::audit::nodes::NodeVerdict;
use crate::fault::Cancel;
use crate::plan::profile::Profile;
use crate::plan::{Plan, Request};
use crate::record::Accelerator;
use crate::runner::graph::Session;
use crate::runner::journal::Journal;
use crate::runner::litert::pieces::PieceOpener;
use crate::runner::nodes::{self, Opener};
use crate::runner::values::Values;
use crate::runner::wire::{Element, GraphTask, Input, Job, RuntimePort};
use crate::runner::{Result, ffi};
use crate::runtime::library;

/// The models, with a colon between them. The GPU must take each of them whole.
const MODELS: &str = "BENCH_PLANTED_MODELS";
const ROUNDS: &str = "BENCH_PLANTED_ROUNDS";
/// The share of the nodes that get a fault in each round.
const DENSITY: f32 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
enum Fault {
    Scale,
    SwappedChannels,
    ZeroedTile,
    WrongRow,
}

impl Fault {
    /// `width` is the size of the last axis.
    fn plant(self, values: &mut [f32], width: usize, random: &mut Rng) {
        let height = values.len() / width;
        let row = random.usize(..height);
        let channel = random.usize(..width);
        match self {
            Self::Scale => {
                let factor = 1.1 + 0.9 * random.f32();
                let factor = if random.bool() {
                    factor
                } else {
                    factor.recip()
                };
                for value in values {
                    *value *= factor;
                }
            }
            Self::SwappedChannels => {
                let other = random.usize(..width);
                for values in values.chunks_mut(width) {
                    values.swap(channel, other);
                }
            }
            Self::ZeroedTile => {
                for values in values.chunks_mut(width).skip(row).take(4) {
                    values[channel..width.min(channel + 4)].fill(0.0);
                }
            }
            Self::WrongRow => {
                let other = random.usize(..height);
                values.copy_within(other * width..(other + 1) * width, row * width);
            }
        }
    }
}

/// What the GPU gave for one piece.
struct Recording {
    inputs: Vec<RuntimePort>,
    outputs: Vec<(RuntimePort, Vec<u8>)>,
}

/// Runs each piece on the GPU once. After that it gives the same results again, with faults.
struct FaultyGpu<'a> {
    real: PieceOpener<'a>,
    recordings: RefCell<Vec<Recording>>,
    next_piece: Cell<usize>,
    /// By tensor: the fault and its seed.
    faults: RefCell<BTreeMap<usize, (Fault, u64)>>,
    /// The tensors that their fault has changed. A tile may hold zeros already.
    changed: RefCell<BTreeSet<usize>>,
}

struct FaultySession<'a> {
    gpu: &'a FaultyGpu<'a>,
    piece: usize,
    inputs: Vec<RuntimePort>,
    /// Only while the piece is recorded.
    real: Option<Box<dyn Session + 'a>>,
}

impl Opener for FaultyGpu<'_> {
    fn on_accelerator(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        let piece = self.next_piece.replace(self.next_piece.get() + 1);
        let mut recordings = self.recordings.borrow_mut();
        let mut real = None;
        if piece == recordings.len() {
            let session = real.insert(self.real.on_accelerator(model, task)?);
            assert_eq!(
                session.is_all_off_cpu(),
                Some(true),
                "the GPU must take all of the model"
            );
            recordings.push(Recording {
                inputs: session.inputs().to_vec(),
                outputs: Vec::new(),
            });
        }
        let inputs = recordings[piece].inputs.clone();
        Ok(Box::new(FaultySession {
            gpu: self,
            piece,
            inputs,
            real,
        }))
    }

    fn on_cpu(&self, model: &str, task: &GraphTask) -> Result<Box<dyn Session + '_>> {
        self.real.on_cpu(model, task)
    }
}

impl Session for FaultySession<'_> {
    fn inputs(&self) -> &[RuntimePort] {
        &self.inputs
    }

    fn write(&self, position: usize, fill: &dyn Fn(&mut [u8]) -> Result) -> Result {
        self.real
            .as_ref()
            .map_or(Ok(()), |real| real.write(position, fill))
    }

    fn write_text(&self, _: usize, _: &str) -> Result {
        Err("the GPU takes no strings".into())
    }

    fn infer(&self) -> Result {
        let Some(real) = &self.real else {
            return Ok(());
        };
        real.infer()?;
        real.read_outputs(&mut |port, bytes| {
            let recording = &mut self.gpu.recordings.borrow_mut()[self.piece];
            recording.outputs.push((port.clone(), bytes.to_vec()));
            Ok(())
        })
    }

    fn read_outputs(&self, read: &mut dyn FnMut(&RuntimePort, &[u8]) -> Result) -> Result {
        for (port, bytes) in &self.gpu.recordings.borrow()[self.piece].outputs {
            let tensor = port.name.parse()?;
            let fault = self.gpu.faults.borrow().get(&tensor).copied();
            let (Some((fault, seed)), Element::Float32) = (fault, port.element) else {
                read(port, bytes)?;
                continue;
            };
            let healthy = Values::read(port, bytes);
            let mut values = healthy.reals().unwrap_or_default().to_vec();
            let width = port.shape.last().copied().unwrap_or(1);
            fault.plant(&mut values, width, &mut Rng::with_seed(seed));
            if healthy.reals() != Some(&values) {
                self.gpu.changed.borrow_mut().insert(tensor);
            }
            let mut bytes = bytes.clone();
            Values::Real(values).write(port, &mut bytes)?;
            read(port, &bytes)?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    planted: BTreeMap<Fault, usize>,
    caught: BTreeMap<Fault, usize>,
    false_alarms: usize,
}

/// Round 0 has no faults.
fn measure(path: &str, rounds: u64, tally: &mut Tally) {
    let request = Request {
        models: vec![path.to_owned()],
        accelerators: vec![Accelerator::Gpu],
        ..Request::default()
    };
    let host = vec![Profile::find("host").unwrap()];
    let plan = Plan::make(&request, host, &mut |_| unreachable!("it is a local file")).unwrap();
    let cell = &plan.devices[0].cells[0];
    let arithmetic = arithmetic(cell, &cell.conditions);
    let graph = arithmetic.graph;
    let all_delegated = vec![true; graph.nodes.len()];
    let mut planned = plan_pieces(cell, arithmetic, &all_delegated, Vec::new(), &[0]).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let in_folder = |name| folder.path().join(name).display().to_string();
    planned.task.prefixes = in_folder("prefixes");
    std::fs::write(&planned.task.prefixes, &planned.prefixes).unwrap();
    let mut task = GraphTask::default();
    for (name, &role) in &cell.case().samples.roles {
        task.inputs.insert(
            name.clone(),
            Input {
                role,
                ..Input::default()
            },
        );
    }
    let job: Job = serde_json::from_value(serde_json::json!({
        "family": "litert", "library": "", "model": path, "report": in_folder("report.json"),
        "backend": "gpu", "effort": "once", "task": {"graph": task},
    }))
    .unwrap();
    // The software GPU is had on this platform only.
    let platform = "linux-x86_64";
    let runtime = library::fetch(
        cell.runtime_version,
        platform,
        &Cancel::default(),
        &mut |_, _| (),
    );
    ffi::load_runtime(&runtime.unwrap().path().to_string_lossy()).unwrap();
    let gpu = FaultyGpu {
        real: PieceOpener::new(&job).unwrap(),
        recordings: RefCell::default(),
        next_piece: Cell::new(0),
        faults: RefCell::default(),
        changed: RefCell::default(),
    };

    for round in 0..=rounds {
        let mut random = Rng::with_seed(round);
        // The nodes after a fault were recorded with healthy inputs, so they are not counted.
        let mut after_a_fault = BTreeSet::new();
        let mut faults = BTreeMap::new();
        let mut spoilt = BTreeSet::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let is_checked = planned.nodes.contains(&index);
            if node.inputs.iter().any(|input| spoilt.contains(input)) {
                after_a_fault.insert(index);
                // A node that is checked together with its reader passes the fault on.
                if !is_checked {
                    spoilt.extend(node.outputs.iter().copied());
                }
            } else if is_checked && round > 0 && random.f32() < DENSITY {
                let fault = random.choice(Fault::iter()).unwrap();
                faults.insert(node.outputs[0], (fault, random.u64(..)));
                spoilt.insert(node.outputs[0]);
            }
        }
        gpu.faults.replace(faults.clone());
        gpu.next_piece.set(0);
        let mut journal = Journal::new(&job.report);
        nodes::check(&gpu, path, &task, &planned.task, &mut journal).unwrap();
        let report = journal.report.nodes.unwrap();
        assert_eq!(report.obstacle, None, "{path}");
        let verdict = NodeVerdict::of(arithmetic, &planned.nodes, &[], &report);
        let changed = gpu.changed.take();
        for &index in planned
            .nodes
            .iter()
            .filter(|it| !after_a_fault.contains(it))
        {
            let node = &graph.nodes[index];
            let is_blamed = verdict
                .wrong
                .iter()
                .any(|wrong| wrong.node as usize == index);
            if changed.contains(&node.outputs[0]) {
                let (fault, _) = faults[&node.outputs[0]];
                *tally.planted.entry(fault).or_default() += 1;
                *tally.caught.entry(fault).or_default() += usize::from(is_blamed);
                if !is_blamed {
                    let size = report.results[&node.outputs[0]].max_difference;
                    println!(
                        "missed: {fault:?} at node {index} ({}) of {path}, off by {size}",
                        node.name()
                    );
                }
            } else if is_blamed {
                println!(
                    "false alarm: node {index} ({}) of {path}, in round {round}",
                    node.name()
                );
                tally.false_alarms += 1;
            }
        }
    }
}

/// The driver is chosen from the environment, so the test starts itself again with it.
fn run_on_the_software_gpu() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let driver = Command::new(project.join("tests/rig/software-gpu"))
        .output()
        .unwrap();
    if !driver.status.success() {
        assert!(
            std::env::var_os("CI").is_none(),
            "cannot skip in CI: {driver:?}"
        );
        return eprintln!("skipped: there is no software GPU");
    }
    let folder = String::from_utf8_lossy(&driver.stdout);
    let models = ["conv_f32", "exports/resnet_stem"];
    let models = models.map(|name| format!("{}/examples/models/{name}.tflite", project.display()));
    let ran = Command::new(std::env::current_exe().unwrap())
        .args(["planted_faults_are_caught", "--nocapture"])
        .env(
            "VK_ICD_FILENAMES",
            format!("{}/share/vulkan/icd.d/lvp_icd.x86_64.json", folder.trim()),
        )
        .env(MODELS, models.join(":"))
        .env(ROUNDS, "20")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(
        ran.status.success() && printed.contains("caught"),
        "{printed}\n{}",
        String::from_utf8_lossy(&ran.stderr)
    );
}

#[test]
fn planted_faults_are_caught_at_their_node() {
    let Ok(models) = std::env::var(MODELS) else {
        return run_on_the_software_gpu();
    };
    let rounds = std::env::var(ROUNDS).unwrap().parse().unwrap();
    let mut tally = Tally::default();
    for model in models.split(':') {
        measure(model, rounds, &mut tally);
    }
    for (fault, planted) in &tally.planted {
        println!("{fault:?}: {} of {planted}", tally.caught[fault]);
    }
    let planted: usize = tally.planted.values().sum();
    let caught: usize = tally.caught.values().sum();
    println!(
        "caught {caught} of {planted}, with {} false alarms",
        tally.false_alarms
    );
    assert!(planted >= 50 && caught * 100 >= planted * 99 && tally.false_alarms == 0);
}
