"""Do we read the same speed as the runtimes' own tools? Launched in turn, at equal threads."""

import json
import math
import os
import re
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from workbench import MODELS, PEERS, PROJECT, head, output, row, run_on_cpu, scratch

ROUNDS = 60
THREADS = 1


def compare(name: str, ours: Callable[[], list[float]], peer: Callable[[], float]) -> None:
    """Each round has two of our launches between two of the peer's, which cancels a drift."""
    if len(sys.argv) > 1 and sys.argv[1] not in name:
        return
    own, theirs = [], []
    for _ in range(ROUNDS):
        before, launches, after = peer(), ours(), peer()
        own.append(statistics.geometric_mean(launches))
        theirs.append(statistics.geometric_mean([before, after]))
    logs = [math.log(one / other) for one, other in zip(own, theirs, strict=True)]
    mean, margin = statistics.mean(logs), 2 * statistics.stdev(logs) / math.sqrt(ROUNDS)
    found, low, high = (f"{math.expm1(log):+.1%}" for log in (mean, mean - margin, mean + margin))
    means = (f"{statistics.geometric_mean(side):.4g}" for side in (own, theirs))
    row(name, *means, found, f"{low} to {high}")


def two_launches(field: str, model: Path) -> list[float]:
    """Of two samples, the interval's ends are the samples."""
    metrics = run_on_cpu([model, "--threads", THREADS, "--repeats", 2])[0]["metrics"]
    return [metrics[f"{field}_low"], metrics[f"{field}_high"]]


def main(folder: Path) -> None:
    # Cores differ in speed from moment to moment, so both sides get the same one.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    head("Figure", "bench", "Peer", "Difference", "95% interval")
    graph = MODELS / "resnet18.tflite"

    def peer_latency() -> float:
        tool = PEERS / "litert-benchmark"
        output(
            [tool, "--model", graph, "--num_threads", THREADS, "--result_json", "r.json"], folder
        )
        return float(json.loads((folder / "r.json").read_bytes())["latency"]["median_ms"])

    compare("ResNet-18, p50 in ms", lambda: two_launches("latency_p50_ms", graph), peer_latency)

    onnx = MODELS / "resnet18.onnx"
    script = [PEERS / "python", PROJECT / "benches/onnxruntime_peer.py", onnx]
    compare(
        "ResNet-18 on ONNX Runtime, p50 in ms",
        lambda: two_launches("latency_p50_ms", onnx),
        lambda: float(output([*script, THREADS], folder)),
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
    )


if __name__ == "__main__":
    with scratch() as place:
        main(Path(place))
