"""first_try.py BENCH FOLDER JOBS: how many faulty models `bench fix` cures at the first try.

FOLDER holds the models that export_architectures.py writes. The jobs share the GPU, so their
timings mean nothing and are not shown.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

QUANTIZED_VARIANTS = ("dynamic_int8", "weights_int8")


class Answer(Enum):
    HEALTHY = "healthy"
    CURED = "cured"
    NOT_CURED = "not cured"


@dataclass
class Attempt:
    model: Path
    answer: Answer
    detail: str


def variant_of(model: Path) -> str:
    for variant in QUANTIZED_VARIANTS:
        if model.stem.endswith(f"_{variant}"):
            return variant
    return "float"


def describe(outcome: dict[str, Any]) -> str:
    parts = [f"{outcome['conclusion']}, output {outcome['output_check']}"]
    if outcome["rules"]:
        parts.append("rules: " + ", ".join(rule["name"] for rule in outcome["rules"]))
    for obstacle in outcome["remaining"]:
        ops = f" ({', '.join(obstacle['ops'])})" if obstacle["ops"] else ""
        parts.append(obstacle["reason"] + ops)
    if outcome["output_check"] != "right":
        for cell in outcome["after"] or outcome["before"]:
            if cell["output_check_reason"]:
                parts.append(cell["output_check_reason"])
    return "; ".join(parts)


def try_to_fix(bench: Path, model: Path, keep: Path | None) -> Attempt:
    # The host's lock is in TMPDIR, so jobs that shared one would wait for each other.
    with tempfile.TemporaryDirectory() as folder:
        fixed = (keep or Path(folder)) / model.name
        done = subprocess.run(
            [bench, "fix", model, "--json", "--repeats", "0", "-o", fixed],
            env=os.environ | {"TMPDIR": folder},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    try:
        outcome = json.loads(done.stdout)
    except json.JSONDecodeError:
        # A model that `bench fix` gives up on counts against the rate.
        return Attempt(model, Answer.NOT_CURED, f"exit {done.returncode}: {done.stderr[-400:]}")
    if done.returncode != 0:
        answer = Answer.NOT_CURED
    elif outcome["conclusion"] == "nothing_to_fix":
        answer = Answer.HEALTHY
    else:
        answer = Answer.CURED
    return Attempt(model, answer, describe(outcome))


def totals(label: str, attempts: list[Attempt]) -> str:
    counts = Counter(attempt.answer for attempt in attempts)
    cured = counts[Answer.CURED]
    faulty = cured + counts[Answer.NOT_CURED]
    rate = f"{cured} of {faulty} ({cured / faulty:.0%})" if faulty else "none was faulty"
    answers = ", ".join(f"{counts[answer]} {answer.value}" for answer in Answer)
    return f"{label}: {answers}; first-try rate: {rate}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", type=int)
    parser.add_argument("--keep", type=Path, help="an existing folder for the fixed models")
    arguments = parser.parse_args()
    models = sorted(arguments.folder.glob("*.tflite"))
    if not arguments.bench.is_file():
        parser.error(f"{arguments.bench} is not a file")
    if not models:
        parser.error(f"{arguments.folder} has no .tflite file")
    if arguments.jobs < 1:
        parser.error("jobs must be 1 or more")

    attempts = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        bench = arguments.bench.resolve()
        started = [pool.submit(try_to_fix, bench, model, arguments.keep) for model in models]
        for finished in as_completed(started):
            attempt = finished.result()
            one_line = " ".join(attempt.detail.split())
            print(f"{attempt.model.stem}: {attempt.answer.value}: {one_line}", flush=True)
            attempts.append(attempt)

    print()
    for variant in ("float", *QUANTIZED_VARIANTS):
        print(totals(variant, [each for each in attempts if variant_of(each.model) == variant]))
    print(totals("all", attempts))


if __name__ == "__main__":
    main()
