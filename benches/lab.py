"""What staging costs beside a bare `adb push`, how the lab scales, and what watching a run costs.

Runs in the phone rig, with a mock runner that only sleeps, so that no model's time is counted.
"""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench import BENCH, EXAMPLES, MODELS, PROJECT, capped, chain, head, output, row, scratch

PHONES = 16
LAUNCH_SECONDS = 2
WATCHED_SECONDS = 40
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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.serials = os.environ["RIG_SERIALS"].split()
        library = Path(output([BENCH, "runtime", "fetch"], folder).strip())
        (folder / "cache").mkdir()
        (folder / "cache/runtimes").symlink_to(library.parents[2])
        os.environ["BENCH_CACHE"] = str(folder / "cache")

    def let_runner_sleep(self, seconds: float) -> None:
        (self.folder / "runner").write_text(RUNNER.format(seconds=seconds))
        output([BENCH, "runtime", "add", "runner", "--target", "linux-x86_64"], self.folder)

    def run(self, models: list[Path], phones: int = 1, repeats: int = 1) -> Run:
        flags = ["--accelerator", "cpu", "--no-check", "--verbose", "--repeats", str(repeats)]
        flags += ["--device", ",".join(self.serials[:phones])]
        began, lines, peak_mb = time.perf_counter(), [], 0.0
        with capped([BENCH, "run", *models, *flags], self.folder, subprocess.PIPE) as bench:
            for line in map(bytes.decode, bench.stderr or []):
                lines.append((time.perf_counter(), line))
                if "first launch" in line:
                    status = Path(f"/proc/{bench.pid}/status").read_text()
                    peak_mb = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        if bench.returncode != 0:
            raise RuntimeError("".join(line for _, line in lines))
        return Run(time.perf_counter() - began, lines, peak_mb)

    def adb(self, *arguments: str | Path) -> None:
        subprocess.run(["adb", "-s", self.serials[0], *arguments], check=True, capture_output=True)

    def push(self, model: Path, *flags: str) -> float:
        began = time.perf_counter()
        self.adb("push", *flags, model, "/data/local/tmp/bare")
        seconds = time.perf_counter() - began
        self.adb("shell", "rm /data/local/tmp/bare")
        return seconds

    def read_back(self, model: Path) -> float:
        """The phone's own checksum of the file, which no verified push can avoid."""
        self.adb("push", "-Z", model, "/data/local/tmp/bare")
        began = time.perf_counter()
        self.adb("shell", "cksum /data/local/tmp/bare")
        seconds = time.perf_counter() - began
        self.adb("shell", "rm /data/local/tmp/bare")
        return seconds

    def unstage(self, model: Path) -> None:
        size = model.stat().st_size
        self.adb("shell", f"find /data/local/tmp/bench-lab/files -size {size}c -delete")


def staging(lab: Lab, model: Path, rounds: int) -> None:
    lab.let_runner_sleep(0.02)
    lab.run([model, SMALL_MODEL])
    table = []
    for _ in range(rounds):
        lab.unstage(model)
        bare, plain, first = lab.push(model), lab.push(model, "-Z"), lab.run([model])
        staged = first.times(f"pushed {model.name}")[0] - first.times(f"pushing {model.name}")[0]
        # The phones share our disk, whose flush of the pushed file would be timed next.
        os.sync()
        again = lab.run([model])
        if again.times("pushing"):
            raise RuntimeError("a staged model was pushed again")
        floor, restaged = lab.read_back(model), restaging(lab, model)
        table.append((bare, plain, floor, staged, restaged, again.seconds, first.peak_mb))
    medians = map(statistics.median, zip(*table, strict=True))
    bare, plain, floor, staged, restaged, whole, peak_mb = medians
    lab.unstage(model)

    head(f"{model.stat().st_size / 1e6:.0f} MB", "Time", "Of `adb push`", "Of `adb push -Z`")
    for name, seconds in [
        ("`adb push`", bare),
        ("`adb push -Z`, without compression", plain),
        ("The phone's `cksum` alone", floor),
        ("Staging, verified", staged),
        ("Staging again, with all else between two launches", restaged),
        ("A whole `bench run` of the staged model", whole),
    ]:
        row(name, f"{seconds:.3g} s", f"{seconds / bare:.1%}", f"{seconds / plain:.1%}")
    print(f"\nPeak memory of bench while staging: {peak_mb:.0f} MB.")


def restaging(lab: Lab, model: Path) -> float:
    """From the end of another model's cell to this one's launch."""
    for models in ([SMALL_MODEL, model], [model, SMALL_MODEL]):
        run = lab.run(models)
        launched, ended = run.times(f"{model.stem} on cpu: first")[0], run.times("[stand-in")[0]
        if launched > ended:
            return launched - ended
    raise RuntimeError("the model ran first in either order")


def scaling(lab: Lab, rounds: int) -> None:
    lab.let_runner_sleep(0)
    lab.run([SMALL_MODEL], PHONES)
    os.sync()
    lab.let_runner_sleep(LAUNCH_SECONDS)
    counts = (1, PHONES)
    table = [[lab.run([SMALL_MODEL], count, 6).seconds for count in counts] for _ in range(rounds)]
    times = [statistics.median(side) for side in zip(*table, strict=True)]
    head(f"Phones, each with 7 launches of {LAUNCH_SECONDS} s", "Whole process", "Of one phone's")
    for count, seconds in zip(counts, times, strict=True):
        row(count, f"{seconds:.3g} s", f"{seconds / times[0]:.2f}")


def phones_cpu_seconds() -> float:
    """Of every process on a phone, the ended ones included."""
    ticks, here = 0, Path("/proc/self/ns/pid").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "ns/pid").readlink() != here:
                fields = (process / "stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def watching(lab: Lab) -> None:
    """While the runner sleeps, all the work on the phone is the trace's and the heartbeat's."""
    margin = 2
    lab.let_runner_sleep(WATCHED_SECONDS + 2 * margin)
    with ThreadPoolExecutor() as background:
        run = background.submit(lab.run, [SMALL_MODEL])
        time.sleep(margin)
        before = phones_cpu_seconds()
        time.sleep(WATCHED_SECONDS)
        share = (phones_cpu_seconds() - before) / WATCHED_SECONDS
        run.result()
    print(f"\nTracing a launch takes {share:.2%} of one of the phone's cores.")


def main(folder: Path) -> None:
    lab = Lab(folder)
    staging(lab, MODELS / "chain-420mb.tflite", 5)
    scaling(lab, 3)
    watching(lab)
    staging(lab, chain(folder, 4000, 512), 1)


if __name__ == "__main__":
    if "RIG_SERIALS" not in os.environ:
        rig = str(PROJECT / "tests/rig/phone-rig")
        os.execv(rig, [rig, "-n", str(PHONES), "--", sys.executable, *sys.argv])
    with scratch() as place:
        main(Path(place))
