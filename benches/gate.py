"""How often `bench run --against` cries wolf, and how often it catches a planted slowdown.

The slowdown is real work: 5, 10 or 20 more layers on a chain of 100.
"""

import argparse
import statistics
from pathlib import Path

from make_chain import make_chain
from workbench import head, row, run_on_cpu, scratch

LAYERS = 100
WIDTH = 32


def trials(new: Path, old: Path, count: int, flags: list[str]) -> str:
    verdicts, changes = [], []
    for seed in range(count):
        comparison = run_on_cpu([new, "--against", old, "--seed", seed, *flags])[1]["comparison"]
        verdicts.append(comparison["verdict"])
        changes.append(comparison["figures"][0]["change"])
    # Of a model against itself, "faster" is as false as "slower".
    alarms = verdicts.count("slower") + (verdicts.count("faster") if new == old else 0)
    return f"{alarms} of {count} ({statistics.median(changes):+.1%})"


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unchanged", type=int, default=100, help="comparisons at the default")
    parser.add_argument("--planted", type=int, default=20, help="comparisons for other figures")
    parser.add_argument("settings", nargs="*", default=["", "--repeats 12", "--repeats 120"])
    arguments = parser.parse_args()
    models = [folder / f"chain-{extra}.tflite" for extra in (0, 5, 10, 20)]
    for model in models:
        make_chain(model, LAYERS + int(model.stem.removeprefix("chain-")), WIDTH)

    head("Setting", "Alarms, unchanged", "5 more layers", "10 more", "20 more")
    for setting in arguments.settings:
        counts = [arguments.planted if setting else arguments.unchanged, *[arguments.planted] * 3]
        found = [
            trials(model, models[0], count, setting.split())
            for model, count in zip(models, counts, strict=True)
        ]
        row(f"`{setting}`" if setting else "default", *found)


if __name__ == "__main__":
    with scratch() as place:
        main(Path(place))
