"""Do we read the same speed as Google's own tools? Launched in turn, at equal threads."""

import json
import re
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from workbench import MODELS, PEERS, head, output, row, run_on_cpu, scratch

ROUNDS = 15
THREADS = 1


def compare(name: str, ours: Callable[[], float], peer: Callable[[], float]) -> None:
    pairs = [(ours(), peer()) for _ in range(ROUNDS)]
    medians = [f"{statistics.median(side):.4g}" for side in zip(*pairs, strict=True)]
    ratios = [own / theirs - 1 for own, theirs in pairs]
    low, middle, high = statistics.quantiles(ratios, n=4)
    row(name, *medians, f"{middle:+.1%}", f"{low:+.1%} to {high:+.1%}")


def own(field: str, *arguments: str | Path | int) -> float:
    """Two samples, so that the caches are in use, as they are by default."""
    return float(run_on_cpu([*arguments, "--threads", THREADS, "--repeats", 2])[0][field])


def main(folder: Path) -> None:
    head("Figure", "bench", "Peer", "Median difference", "Its quartiles")
    graph = MODELS / "resnet18.tflite"

    def peer_latency() -> float:
        tool = PEERS / "litert-benchmark"
        output(
            [tool, "--model", graph, "--num_threads", THREADS, "--result_json", "r.json"], folder
        )
        return float(json.loads((folder / "r.json").read_bytes())["latency"]["median_ms"])

    compare("ResNet-18, p50 in ms", lambda: own("latency_p50_ms", graph), peer_latency)

    # The peer writes its cache beside the model.
    bundle = Path(shutil.copy(MODELS / "smollm2-135m.litertlm", folder))

    def peer_rate() -> float:
        flags = f"-p 128 -d 32 --max-num-tokens 1024 --cpu-thread-count {THREADS}".split()
        printed = output([PEERS / "litert-lm", "benchmark", bundle, *flags], folder)
        return float(re.findall(r"Decode speed: +([\d.]+)", printed)[0])

    compare("SmolLM2-135M, decoded tokens/s", lambda: own("decode_tokens_per_s", bundle), peer_rate)


if __name__ == "__main__":
    with scratch() as place:
        main(Path(place))
