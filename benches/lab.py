"""What staging costs beside a bare `adb push`, and how the lab scales to 16 phones.

Runs in the phone rig, with a stand-in runner that only sleeps, so that no model's time is counted.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from workbench import EXAMPLES, PROJECT, head, row

SMALL_MODEL = EXAMPLES / "conv_f32.tflite"
RUNNER = """#!/system/bin/sh
sleep {seconds}
echo '{{"stage": "done", "figures": {{"latency_p50_ms": 1}}}}' >report.json
"""


@dataclass
class Run:
    seconds: float
    #: Each line of progress, and when it came.
    lines: list[tuple[float, str]]
    #: Of bench itself, up to its last launch.
    peak_mb: float

    def times(self, text: str) -> list[float]:
        return [moment for moment, line in self.lines if text in line]


class Lab:
    def __init__(self, bench: Path, folder: Path) -> None:
        self.bench, self.folder = bench, folder
        self.serials = os.environ["RIG_SERIALS"].split()
        library = Path(self.call("runtime", "fetch"))
        (folder / "cache").mkdir()
        (folder / "cache/runtimes").symlink_to(library.parents[2])
        os.environ["BENCH_CACHE"] = str(folder / "cache")

    def call(self, *arguments: str) -> str:
        return subprocess.check_output([self.bench, *arguments], cwd=self.folder, text=True).strip()

    def let_runner_sleep(self, seconds: float) -> None:
        (self.folder / "runner").write_text(RUNNER.format(seconds=seconds))
        self.call("runtime", "add", "runner", "--target", "linux-x86_64")

    def run(self, models: list[Path], phones: int = 1, repeats: int = 1) -> Run:
        flags = ["--accelerator", "cpu", "--no-check", "--repeats", str(repeats)]
        devices = ",".join(self.serials[:phones])
        began, lines, peak_mb = time.perf_counter(), [], 0.0
        with subprocess.Popen(
            [self.bench, "run", *models, "--device", devices, *flags],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as bench:
            for line in bench.stderr or []:
                lines.append((time.perf_counter(), line))
                if "first launch" in line:
                    status = Path(f"/proc/{bench.pid}/status").read_text()
                    peak_mb = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        if bench.returncode != 0:
            raise RuntimeError("".join(line for _, line in lines))
        return Run(time.perf_counter() - began, lines, peak_mb)

    def shell(self, script: str) -> None:
        subprocess.run(
            ["adb", "-s", self.serials[0], "shell", script], check=True, capture_output=True
        )

    def push(self, model: Path, *flags: str) -> float:
        command = ["adb", "-s", self.serials[0], "push", *flags, str(model), "/data/local/tmp/bare"]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        self.shell("rm /data/local/tmp/bare")
        return seconds

    def stage(self, model: Path) -> Run:
        self.shell(f"find /data/local/tmp/bench-lab/files -size {model.stat().st_size}c -delete")
        return self.run([model])


def staging(lab: Lab, model: Path, rounds: int) -> None:
    lab.let_runner_sleep(0.1)
    twin = lab.folder / f"twin{model.suffix}"
    twin.symlink_to(model)
    lab.run([model, SMALL_MODEL])
    table = []
    for _ in range(rounds):
        bare, plain = lab.push(model), lab.push(model, "-Z")
        first, small, again = lab.stage(model), lab.stage(SMALL_MODEL), lab.run([model, twin])
        if again.times("pushing"):
            raise RuntimeError("a staged model was pushed again")
        staged = first.times(f"pushed {model.name}")[0] - first.times(f"pushing {model.name}")[0]
        # From one cell's end to the next one's launch, which is staging and a little more.
        restaged = again.times("first launch")[1] - again.times("[stand-in")[0]
        table.append((bare, plain, staged, restaged, first.peak_mb, small.peak_mb))
    bare, plain, staged, restaged, big_mb, small_mb = map(
        statistics.median, zip(*table, strict=True)
    )

    head(f"{model.stat().st_size / 1e6:.0f} MB", "Time", "Of `adb push`", "Of `adb push -Z`")
    for name, seconds in [
        ("`adb push`", bare),
        ("`adb push -Z` (no compression)", plain),
        ("Staging, verified", staged),
        ("Staging again, with all else before a launch", restaged),
    ]:
        row(name, f"{seconds:.3g} s", f"{seconds / bare:.1%}", f"{seconds / plain:.1%}")
    print(f"\nPeak memory of bench: {big_mb:.0f} MB, and {small_mb:.0f} MB with a 0.1 MB model.")


def scaling(lab: Lab, sleep: float, rounds: int) -> None:
    lab.let_runner_sleep(0)
    lab.run([SMALL_MODEL], len(lab.serials))
    lab.let_runner_sleep(sleep)
    counts = (1, len(lab.serials))
    table = [[lab.run([SMALL_MODEL], count, 6).seconds for count in counts] for _ in range(rounds)]
    times = [statistics.median(side) for side in zip(*table, strict=True)]
    head(f"Phones, each with 7 launches of {sleep:g} s", "Whole process", "Of one phone's time")
    for count, seconds in zip(counts, times, strict=True):
        row(count, f"{seconds:.3g} s", f"{seconds / times[0]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("model", type=Path, help="a large .tflite model")
    parser.add_argument("--phones", type=int, default=16)
    parser.add_argument("--sleep", type=float, default=2, help="seconds that a launch takes")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    bench = arguments.bench.resolve()
    if "RIG_SERIALS" not in os.environ:
        # The rig has no network.
        subprocess.run([bench, "runtime", "fetch"], check=True, stdout=subprocess.DEVNULL)
        rig = str(PROJECT / "tests/rig/phone-rig")
        os.execv(rig, [rig, "-n", str(arguments.phones), "--", sys.executable, *sys.argv])
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(bench, Path(folder))
        staging(lab, arguments.model.resolve(), arguments.rounds)
        scaling(lab, arguments.sleep, arguments.rounds)


if __name__ == "__main__":
    main()
