"""ResNet-18 on ONNX Runtime's CPU provider, as a table for `bench import`.

Timed as bench times a graph: one thread, the median of six launches' p50 latencies.
"""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime

import numpy as np
import onnxruntime
from workbench import MODELS


def p50_ms(_launch: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        MODELS / "resnet18.onnx", options, providers=["CPUExecutionProvider"]
    )
    port = session.get_inputs()[0]
    image = np.random.default_rng(0).uniform(-1, 1, port.shape).astype(np.float32)
    latencies = []
    for _ in range(60):
        began = time.perf_counter()
        session.run(None, {port.name: image})
        latencies.append((time.perf_counter() - began) * 1e3)
    return statistics.median(latencies[10:])


if __name__ == "__main__":
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as launcher:
        median = statistics.median(launcher.map(p50_ms, range(6)))
    print("model,runtime,runtime_version,device,backend,date,latency_p50_ms,threads,harness")
    print(
        f"resnet18,onnxruntime,{onnxruntime.__version__},host,cpu,{datetime.now(UTC).date()},"
        f"{median:.2f},1,benches/onnxruntime_row.py"
    )
