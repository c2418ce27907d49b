"""Do we read the same speed as Google's own tools? Launched in turn, at equal threads."""

import json
import os
import re
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from workbench import MODELS, PEERS, head, output, row, run_on_cpu, scratch

ROUNDS = 10
THREADS = 1


def compare(
    name: str,
    ours: Callable[[], list[float]],
    peer: Callable[[], float],
    best: Callable[[list[float]], float],
) -> None:
    """Neighbours on a shared machine only ever slow a launch, so each side's best is given too."""
    own_launches, peer_launches = [], []
    for _ in range(ROUNDS):
        own_launches += ours()
        peer_launches += [peer(), peer()]
    summaries: dict[str, Callable[[list[float]], float]] = {
        "best": best,
        "median": statistics.median,
    }
    for label, summary in summaries.items():
        own, theirs = summary(own_launches), summary(peer_launches)
        row(name, label, f"{own:.4g}", f"{theirs:.4g}", f"{own / theirs - 1:+.1%}")


def two_launches(field: str, model: Path) -> list[float]:
    """Of two samples, the interval's ends are the samples."""
    metrics = run_on_cpu([model, "--threads", THREADS, "--repeats", 2])[0]["metrics"]
    return [metrics[f"{field}_low"], metrics[f"{field}_high"]]


def main(folder: Path) -> None:
    # Cores differ in speed from moment to moment, so both sides get the same one.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    head("Figure", f"Of {2 * ROUNDS} launches", "bench", "Peer", "Difference")
    graph = MODELS / "resnet18.tflite"

    def peer_latency() -> float:
        tool = PEERS / "litert-benchmark"
        output(
            [tool, "--model", graph, "--num_threads", THREADS, "--result_json", "r.json"], folder
        )
        return float(json.loads((folder / "r.json").read_bytes())["latency"]["median_ms"])

    compare(
        "ResNet-18, p50 in ms", lambda: two_launches("latency_p50_ms", graph), peer_latency, min
    )

    # The peer writes its cache beside the model.
    bundle = Path(shutil.copy(MODELS / "smollm2-135m.litertlm", folder))

    def peer_rate() -> float:
        flags = f"-p 128 -d 32 --max-num-tokens 1024 --cpu-thread-count {THREADS}".split()
        printed = output([PEERS / "litert-lm", "benchmark", bundle, *flags], folder)
        return float(re.findall(r"Decode speed: +([\d.]+)", printed)[0])

    compare(
        "SmolLM2-135M, decoded tokens/s",
        lambda: two_launches("decode_tokens_per_s", bundle),
        peer_rate,
        max,
    )


if __name__ == "__main__":
    with scratch() as place:
        main(Path(place))
