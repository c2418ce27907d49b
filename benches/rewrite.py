"""How many models `bench fix` and `edge-fix` each cure, and what rewriting a large model costs.

Needs a GPU, which may be the software one. Models given as arguments are tried too.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from workbench import (
    BENCH,
    EXAMPLES,
    MODELS,
    PEERS,
    WORK,
    Command,
    cost,
    head,
    output,
    row,
    scratch,
)

PEER_DATA = WORK / "edge_compat-0.1.0/data"
SMALL_MODELS = ["gpu_partial.tflite", "fp16_overflow.tflite", "tiny_hybrid.litertlm"]
REAL_MODELS = ["dinov2-small.tflite", "minilm.tflite", "whisper-tiny-encoder.tflite"]
PRECISIONS = ["fp16", "fp32"]
ROUNDS = 5

# Another process builds the large model, so that this one stays small.
MAKE_LARGE_MODEL = """
import sys
from pathlib import Path
from tflite_builder import Builder

model = Builder()
value = model.input([1, 512])
for _ in range(400):
    value = model.dense(value, 1, 512)
shape = model.constant([2, 512], "int32")
model.finish([model.node("BROADCAST_TO", [value, shape], [2, 512], version=2)])
model.save(Path(sys.argv[1]))
"""


def is_whole_and_right(model: Path, precision: str, folder: Path) -> bool:
    """The same judge for both tools. Replies are not judged, since the bundle's weights are random."""
    command: Command = [BENCH, "run", model, "--accelerator", "gpu", "--precision", precision]
    unchecked = ["--no-reply-check"] if model.suffix == ".litertlm" else []
    cells = json.loads(output([*command, *unchecked, "--repeats", 1, "--json"], folder))
    return all((cell["verdict"], cell["output_check"]) == ("full", "right") for cell in cells)


def attempts(tool: str, model: Path, fixed: Path, precision: str) -> list[Command]:
    """The peer picks its rules from a table of one GPU, so it gets a try with each table."""
    if tool == "bench fix":
        return [[BENCH, "fix", model, "-o", fixed, "--precision", precision, "--repeats", 1]]
    flags: Command = ["--rules", PEER_DATA / "transforms", "--apply", "--out", fixed]
    tables = sorted(PEER_DATA.glob("matrix/*gpu*.json"))
    with_rules = [table for table in tables if "transform_id" in table.read_text()]
    return [[PEERS / "edge-fix", "run", model, "--matrix", one, *flags] for one in with_rules]


def cures(tool: str, model: Path, precision: str, folder: Path) -> bool:
    fixed = folder / f"fixed{model.suffix}"
    for command in attempts(tool, model, fixed, precision):
        fixed.unlink(missing_ok=True)
        subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=False)
        if fixed.exists() and is_whole_and_right(fixed, precision, folder):
            return True
    return False


def share_cured(models: list[Path], folder: Path) -> None:
    columns = [(tool, precision) for tool in ["bench fix", "edge-fix"] for precision in PRECISIONS]
    head("Model", *(f"`{tool}`, {precision}" for tool, precision in columns))
    totals = {column: Counter[str]() for column in columns}
    for model in models:
        healthy = {one for one in PRECISIONS if is_whole_and_right(model, one, folder)}
        results = []
        for tool, precision in columns:
            if precision in healthy:
                results.append("healthy")
            else:
                results.append("cured" if cures(tool, model, precision, folder) else "not cured")
            totals[tool, precision][results[-1]] += 1
        row(model.stem, *results)
    row("Cured", *(f"{n['cured']} of {n['cured'] + n['not cured']}" for n in totals.values()))


def rewriting_cost(model: Path, folder: Path) -> tuple[float, float]:
    """Seconds and peak MB of `bench fix` itself. The runs that prove it are other processes."""
    command = list(map(str, [BENCH, "fix", model, "--no-gpu", "--json", "-o", "fixed.tflite"]))
    peak_kb = 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.005)
        result = json.loads(process.communicate()[0])
    return result["rewrite_seconds"], peak_kb * 1024 / 1e6


def large_model(folder: Path) -> None:
    model = folder / "large.tflite"
    output([sys.executable, "-c", MAKE_LARGE_MODEL, model], Path(__file__).parent)
    copies, rewrites = [], []
    for _ in range(ROUNDS):
        copies.append(cost(["cp", "--reflink=never", model, "copy.tflite"], folder).seconds)
        (folder / "copy.tflite").unlink()
        rewrites.append(rewriting_cost(model, folder))
        (folder / "fixed.tflite").unlink()
    copy, rewrite = statistics.median(copies), statistics.median(one[0] for one in rewrites)
    peak = max(one[1] for one in rewrites)
    head("Model", "`bench fix`, without its proofs", "`cp`", "Ratio")
    size = f"{model.stat().st_size / 1e6:.0f} MB"
    row(size, f"{rewrite:.3g} s, {peak:.0f} MB", f"{copy:.3g} s", f"{rewrite / copy:.1f}")


if __name__ == "__main__":
    listed = [*sorted(EXAMPLES.glob("exports/*.tflite")), *(EXAMPLES / n for n in SMALL_MODELS)]
    listed += [*(MODELS / name for name in REAL_MODELS), *(Path(n).resolve() for n in sys.argv[1:])]
    with scratch() as name:
        large_model(Path(name))
        share_cured(listed, Path(name))
