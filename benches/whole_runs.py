"""whole_runs.py [BUNDLE]

How long a new user waits for a first report, and how much of a language model's run is our own.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from workbench import BENCH, EXAMPLES, MODELS, PROJECT, head, output, row, scratch


def from_the_wheel(folder: Path) -> None:
    """With an empty environment and empty caches, so the runtime is downloaded."""
    if not any(PROJECT.glob("dist/*.whl")):
        output([PROJECT / "packaging/build-wheel"], folder)
    wheel = max(PROJECT.glob("dist/*.whl"), key=lambda path: path.stat().st_mtime)
    empty = {**os.environ, "BENCH_CACHE": str(folder / "cache"), "PIP_NO_CACHE_DIR": "1"}
    steps: dict[str, list[str | Path]] = {
        "Make a Python environment": [sys.executable, "-m", "venv", "env"],
        "Install the wheel": ["env/bin/pip", "install", wheel],
        "First run, to its report": ["env/bin/bench", "run", EXAMPLES / "exports/dinov2.tflite"],
    }
    head("Step", "Time")
    for name, command in steps.items():
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, env=empty, capture_output=True, check=True)
        row(name, f"{time.perf_counter() - began:.3g} s")


def has_child(pid: int) -> bool:
    with suppress(OSError):
        return any(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return False


def language_model(bundle: Path, folder: Path) -> None:
    """The runtime works only in a child process, so the time without one is bench's own."""
    command: list[str | Path] = [BENCH, "run", bundle, "--accelerator", "cpu"]
    began = looked = time.perf_counter()
    own = 0.0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(0.005)
            last, looked = looked, time.perf_counter()
            own += 0 if has_child(process.pid) else looked - last
    if process.returncode > 1:
        raise RuntimeError(f"{command} ended with {process.returncode}")
    whole = looked - began
    head("Model", "A default run on the CPU", "Outside the runtime", "Share")
    row(bundle.stem, f"{whole:.3g} s", f"{own:.3g} s", f"{own / whole:.1%}")


if __name__ == "__main__":
    given = [Path(name).resolve() for name in sys.argv[1:]]
    with scratch() as place:
        language_model((given or [MODELS / "smollm2-135m.litertlm"])[0], Path(place))
        from_the_wheel(Path(place))
