"""usage: onnxruntime_peer.py MODEL THREADS

Prints the p50 latency in ms that the onnxruntime package measures on the CPU, in one launch.
"""

import statistics
import sys
import time

import numpy as np
import onnxruntime

WARM_UP, TIMED = 10, 50

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
(port,) = session.get_inputs()
shape = [size if isinstance(size, int) else 1 for size in port.shape]
inputs = {port.name: np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)}
latencies = []
for _ in range(WARM_UP + TIMED):
    began = time.perf_counter()
    session.run(None, inputs)
    latencies.append((time.perf_counter() - began) * 1e3)
print(statistics.median(latencies[WARM_UP:]))
