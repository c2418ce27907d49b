"""op_sweep.py FOLDER [--bench PROGRAM] [--only REGEX]: tries the GPU delegate on small graphs.

Google's runtime judges each graph. Where the delegate refuses one, fails or is wrong, the sweep asks
whether `bench fix` cures it, and otherwise whether `bench inspect` predicts it. It exits with 1 if
neither does. Needs the ai-edge-quantizer package, which brings ai-edge-litert, and a GPU or
tests/rig/software-gpu.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer, recipe
from op_cases import all_cases
from op_judge import seeded

REFUSAL = "not supported by GPU delegate:"


class Judge:
    """Keeps one judging process, and starts another after a crash."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.process: subprocess.Popen[str] | None = None

    def verdict(self, original: Path, model: Path) -> tuple[str, str]:
        """The verdict, and the runtime's most telling line."""
        self.log.write_bytes(b"")
        if self.process is None:
            command = [sys.executable, "-B", str(Path(__file__).with_name("op_judge.py"))]
            with self.log.open("a") as log:
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=log, text=True
                )
        assert self.process.stdin and self.process.stdout
        print(original, model, file=self.process.stdin, flush=True)
        verdict = self.process.stdout.readline().strip()
        text = self.log.read_text(errors="replace")
        if not verdict:
            self.process.wait()
            self.process = None
            verdict = "crashed"
        if REFUSAL in text:
            return "refused", text.split(REFUSAL)[1].strip().splitlines()[0]
        errors = re.findall(r"^(?:ERROR|[EF]\d{4}).*", text, re.MULTILINE)
        return verdict, errors[0] if errors and verdict != "right" else ""


def quantize(source: Path, name: str) -> bytes:
    model = quantizer.Quantizer(str(source))
    every_op = qtyping.TFLOperationName.ALL_SUPPORTED
    calibration = None
    match name:
        case "fp16_weights":
            model.add_weight_only_config(".*", every_op, 16, algorithm_key="float_casting")
        case "blockwise_int4":
            model.add_dynamic_config(".*", every_op, 4, qtyping.QuantGranularity.BLOCKWISE_32)
        case "static_int8":
            model.load_quantization_recipe(recipe.static_wi8_ai8())
            ports = Interpreter(str(source)).get_input_details()
            sample = dict(zip([port["name"] for port in ports], seeded(ports), strict=True))
            calibration = model.calibrate({"serving_default": [sample]})
        case _:
            kind, bits = name.split("_int")
            model.load_quantization_recipe(getattr(recipe, f"{kind}_wi{bits}_afp32")())
    return bytes(model.quantize(calibration).quantized_model)


def models(folder: Path, only: str) -> Iterator[Path]:
    """A graph that the CPU or the quantiser cannot handle is left out."""
    for case in all_cases():
        path = folder / f"{case.name}.tflite"
        if not re.search(only, case.name) or not case.save(path):
            continue
        yield path
        for name in case.recipes:
            try:
                quantized = quantize(path, name)
            except (RuntimeError, ValueError, KeyError):
                continue
            other = folder / f"{case.name}-{name}.tflite"
            other.write_bytes(quantized)
            yield other


def bench_json(bench: str, *arguments: str | Path) -> Any:
    ran = subprocess.run([bench, *arguments, "--json"], capture_output=True, check=False)
    return json.loads(ran.stdout)


def remedy(bench: str, judge: Judge, path: Path) -> str:
    fixed = bench_json(bench, "fix", path, "--no-gpu")["output"]
    if fixed and judge.verdict(path, Path(fixed))[0] == "right":
        return "cured"
    found = bench_json(bench, "inspect", path)[0]["preflight"]
    return "predicted" if found["predicted_refusals"] or found["predicted_faults"] else "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bench", default="bench")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    judge = Judge(arguments.folder / "runtime.log")
    counts = Counter[str]()
    for path in models(arguments.folder, arguments.only):
        verdict, line = judge.verdict(path, path)
        counts[verdict] += 1
        if verdict not in ("right", "invalid"):
            outcome = remedy(arguments.bench, judge, path)
            counts[outcome] += 1
            print(path.stem, verdict, outcome, line, sep="\t", flush=True)
    print(", ".join(f"{count} {name}" for name, count in counts.most_common()))
    return 1 if counts["MISSED"] else 0


if __name__ == "__main__":
    sys.exit(main())
