"""Whole-process time and memory beside the peers, at real size and at ten times that."""

import itertools
import json
import random
import shutil
import sys
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from workbench import (
    BENCH,
    EXAMPLES,
    MODELS,
    PEERS,
    WORK,
    Command,
    Cost,
    chain,
    cost,
    head,
    in_turn,
    output,
    row,
    scratch,
)

SOURCE = WORK / "edge_compat-0.1.0"
ONE_SAMPLE: Command = ["--accelerator", "cpu", "--repeats", 1]
STORE_SIZE = 10_000


def beside(work: str, ours: Command, peer: Command, folder: Path, rounds: int) -> Cost:
    sides = [partial(cost, [BENCH, *ours], folder), partial(cost, peer, folder)]
    own, theirs = in_turn(sides, rounds)
    row(work, own, f"`{Path(str(peer[0])).name}` {theirs}", f"{theirs.seconds / own.seconds:.1f}")
    return own


def samples(folder: Path) -> None:
    graphs = {
        "conv_f32.tflite": EXAMPLES / "conv_f32.tflite",
        "a 1 MB graph": chain(folder, 15, 128),
    }
    for name, model in graphs.items():
        peer: Command = [PEERS / "litert-benchmark", "--model", model]
        beside(f"One sample of {name}", ["run", model, *ONE_SAMPLE], peer, folder, 15)
    # The peer writes its cache beside the model.
    model = Path(shutil.copy(EXAMPLES / "tiny_trained.litertlm", folder))
    for prefill, decode in [(128, 32), (700, 320)]:
        beside(
            f"One sample of {model.name}, {prefill} + {decode} tokens, checked",
            ["run", model, *ONE_SAMPLE, "--prefill-tokens", prefill, "--decode-tokens", decode],
            [PEERS / "litert-lm", "benchmark", model, "-p", prefill, "-d", decode],
            folder,
            15,
        )


def audits(folder: Path) -> None:
    """A real log whose middle, the loading of the model, is repeated or buried in a phone's log."""
    model = shutil.copy(EXAMPLES / "tiny_llama.litertlm", folder)
    shell = '"$0" benchmark "$1" --verbose --cache no 2>native.log'
    printed = output(["sh", "-c", shell, PEERS / "litert-lm", model], folder).encode()
    opening, rule, results = printed.partition(b"----- Results")
    middle, log = (folder / "native.log").read_bytes(), folder / "long.log"
    for name, filling, megabytes, rounds in [
        ("a 100 MB log", middle, 100, 5),
        ("a 1000 MB log", middle, 1000, 1),
        ("100 MB of other apps' logcat", other_apps(), 100, 5),
    ]:
        with log.open("wb") as file:
            file.write(opening + middle)
            file.writelines([filling] * (megabytes * 1_000_000 // len(filling)))
            file.write(rule + results)
        peer: Command = [PEERS / "edge-compat", "device-run", "ingest-console-log", log]
        flags = "--model-id m --device d --accelerator cpu --artifact m.litertlm --date 2026-01-01"
        flags += " --runtime-version 0.18.1 --delegate-tag TfLiteXNNPackDelegate"
        beside(f"Audit of {name}", ["audit", log], [*peer, *flags.split()], folder, rounds)
    log.unlink()


def other_apps() -> bytes:
    """Invented lines of a busy phone, in logcat's default form."""
    seeded = random.Random(1)
    tags = ["ActivityManager", "SurfaceFlinger", "chatty", "wpa_supplicant", "Finsky", "netd"]
    texts = [
        "Start proc 4711:com.example.app/u0a123 for service {com.example/.Sync}",
        "uid=1000(system) Binder:1234_5 expire 3 lines",
        "onReceive: action=android.intent.action.BATTERY_CHANGED level=83",
        "[271] Request finished with status 200 after 143 ms",
        "Failed to find provider info for com.example.settings",
    ]
    lines = []
    for _ in range(10_000):
        pid, level = seeded.randrange(500, 30_000), seeded.choice("VDDDIIIIWE")
        head = f"05-01 10:00:00.{seeded.randrange(1000):03} {pid:5} {pid + 3:5} {level}"
        lines.append(f"{head} {seeded.choice(tags):8}: {seeded.choice(texts)}\n")
    return "".join(lines).encode()


def inspections(folder: Path) -> None:
    matrix = SOURCE / "data/matrix/cpu_xnnpack__2.1.6.json"
    for name, model, rounds in [
        ("SmolLM2-135M", MODELS / "smollm2-135m.litertlm", 5),
        ("DINOv2-small", MODELS / "dinov2-small.tflite", 5),
        ("a 420 MB model", MODELS / "chain-420mb.tflite", 5),
        ("a 4.2 GB model", chain(folder, 4000, 512), 1),
    ]:
        peer: Command = [PEERS / "edge-lint", graph_of(model, folder), "--matrix", matrix]
        beside(f"Inspect {name}", ["inspect", model], peer, folder, rounds)


def graph_of(model: Path, folder: Path) -> Path:
    """The peer reads no bundle, so it gets the bundle from its .tflite section on."""
    if model.suffix == ".tflite":
        return model
    section_alignment, graph = 16384, folder / "section.tflite"
    with model.open("rb") as bundle, graph.open("wb") as file:
        while (block := bundle.read(section_alignment)) and block[4:8] != b"TFL3":
            pass
        file.write(block)
        shutil.copyfileobj(bundle, file)
    return graph


def catalogue(folder: Path, copies: int) -> Path:
    """The published catalogue; each further copy has its models under new ids."""
    root = folder / f"catalogue-{copies}"
    for copy in range(copies):
        prefix = f"copy{copy}-" if copy else ""
        for path in (SOURCE / "data/device_runs").glob("*/*/*.json"):
            run = json.loads(path.read_bytes())
            run["model_id"] = prefix + run["model_id"]
            save(root / path.parent.relative_to(SOURCE / "data") / (prefix + path.name), run)
        for path in (SOURCE / "cards").glob("*/card.json"):
            card = json.loads(path.read_bytes())
            card["model"]["id"] = prefix + card["model"]["id"]
            save(root / "cards" / card["model"]["id"] / "card.json", card)
    return root


def save(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False) + "\n")


def records(folder: Path) -> None:
    sites = (folder / f"site-{number}" for number in itertools.count())

    def build_anew(root: Path) -> Cost:
        return cost([BENCH, "report", "--records", root, "--out", next(sites)], folder)

    for name, copies, rounds in [("the catalogue", 1, 5), ("ten catalogues", 10, 2)]:
        root = catalogue(folder, copies)
        tools: list[Command] = [[BENCH], [PEERS / "edge-compat", "device-run"]]
        checks = [
            partial(cost, [*tool, "validate", root / "device_runs"], folder) for tool in tools
        ]
        check, peer, site = in_turn([*checks, partial(build_anew, root)], rounds)
        for work, own in [(f"Validate {name}", check), (f"Build the site of {name}", site)]:
            row(work, own, f"`edge-compat` validating, {peer}", f"{peer.seconds / own.seconds:.1f}")


def large_store(folder: Path) -> None:
    """A hundred models, this one among them, measured on a hundred days."""
    run: Command = [BENCH, "run", EXAMPLES / "conv_f32.tflite", *ONE_SAMPLE]
    cost([*run, "--records", "seed"], folder)
    seed = json.loads(next(folder.glob("seed/measurements/*/measurement.json")).read_bytes())
    today = date.fromisoformat(seed["date"])
    for number in range(STORE_SIZE):
        day = today - timedelta(days=number // 100)
        model = {**seed["model"], "id": f"m{number % 100}" if number % 100 else "conv_f32"}
        copy = {**seed, "id": f"copy-{number}", "model": model, "sitting": f"day-{day}"}
        copy |= {"date": str(day), "finished_at": f"{day}T00:00:00.000000Z"}
        save(folder / f"copies/measurements/copy-{number}/measurement.json", copy)
    cost([BENCH, "import", "copies", "--records", "full"], folder)

    def into_empty() -> Cost:
        shutil.rmtree(folder / "empty", ignore_errors=True)
        return cost([*run, "--records", "empty"], folder)

    full, empty = in_turn([partial(cost, [*run, "--records", "full"], folder), into_empty], 15)
    ratio = f"{empty.seconds / full.seconds:.2f}"
    row(f"One sample into {STORE_SIZE:,} measurements", full, f"into none: {empty}", ratio)


if __name__ == "__main__":
    head("Work", "bench", "Peer", "Times faster")
    for part in (samples, audits, inspections, records, large_store):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with scratch() as place:
                part(Path(place))
