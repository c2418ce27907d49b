"""What the benchmarks share: where things are, and how a whole process is timed."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import IO, Any

PROJECT = Path(__file__).resolve().parent.parent
WORK = PROJECT / "target/benches"
BENCH = PROJECT / "target/release/bench"
PEERS = WORK / "peers/bin"
MODELS = WORK / "models"
EXAMPLES = PROJECT / "examples/models"

MEMORY_CAP_BYTES = 8 << 30
TIME_CAP_SECONDS = 300

Command = Sequence[str | Path | int]


@dataclass
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.peak_mb:.0f} MB"


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=WORK)


@contextmanager
def capped(command: Command, folder: Path, stderr: IO[bytes] | int) -> Iterator[Popen[bytes]]:
    """Starts a process under the caps on memory and time."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    with Popen(list(map(str, command)), cwd=folder, stdout=DEVNULL, stderr=stderr) as process:
        deadline = threading.Timer(TIME_CAP_SECONDS, process.kill)
        deadline.start()
        try:
            yield process
        finally:
            deadline.cancel()


def cost(command: Command, folder: Path) -> Cost:
    """The peak is never below this script's own, which a child inherits."""
    with tempfile.TemporaryFile() as said:
        began = time.perf_counter()
        with capped(command, folder, said) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            said.seek(0)
            raise RuntimeError(f"{command} ended with {process.returncode}: {said.read()[-600:]!r}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def in_turn(sides: Sequence[Callable[[], Cost]], rounds: int) -> list[Cost]:
    """Each side's median time and peak memory, over rounds in which each runs once."""
    table = [[side() for side in sides] for _ in range(rounds)]
    return [
        Cost(statistics.median(one.seconds for one in side), max(one.peak_mb for one in side))
        for side in zip(*table, strict=True)
    ]


def output(command: Command, folder: Path) -> str:
    """Standard output, also of a command that reports a finding."""
    ran = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False
    )
    if ran.returncode not in (0, 1):
        raise RuntimeError(f"{command} ended with {ran.returncode}: {ran.stderr[-600:]}")
    return ran.stdout


def run_on_cpu(arguments: Command) -> list[dict[str, Any]]:
    """The cells of one `bench run`, whose records are thrown away."""
    with scratch() as folder:
        command = [BENCH, "run", "--accelerator", "cpu", "--json", "--no-check", *arguments]
        cells: list[dict[str, Any]] = json.loads(output(command, Path(folder)))
    return cells


def chain(folder: Path, layers: int, width: int) -> Path:
    """Made by another process, so that this one stays small."""
    path = folder / f"chain-{layers}x{width}.tflite"
    output([sys.executable, PROJECT / "benches/make_chain.py", path, layers, width], folder)
    return path


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")
