"""What real data and the search for a wrong node cost.

The search runs on the software GPU, unless VK_ICD_FILENAMES names another driver.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from workbench import BENCH, MODELS, PROJECT, Command, cost, head, output, row, scratch

RUN = ["run", "--repeats", "1", "--threads", "1"]
# These run in processes of their own, since a child inherits this script's peak memory.
MAKE_DATA = """
import sys, numpy as np
from ai_edge_litert.interpreter import Interpreter
model, count = Interpreter(sys.argv[1]), int(sys.argv[2])
given = model.get_input_details()[0]
samples = np.random.default_rng(0).random((count, *given["shape"]), np.float32)
np.savez(sys.argv[3], samples, labels=np.arange(count) % 2)
"""
INFER = """
import sys, time, numpy as np
from ai_edge_litert.interpreter import Interpreter
model = Interpreter(sys.argv[1], num_threads=1)
model.allocate_tensors()
index, seconds = model.get_input_details()[0]["index"], 0.0
for sample in np.load(sys.argv[2])["arr_0"]:
    model.set_tensor(index, sample)
    began = time.perf_counter()
    model.invoke()
    seconds += time.perf_counter() - began
print(seconds)
"""
MAKE_FAULTY_CHAIN = """
import sys, numpy as np
from pathlib import Path
from tflite_builder import Builder
model, nodes, faulty = Builder(), int(sys.argv[2]), int(sys.argv[3])
value, shape = model.input([17, 32]), [17, 32]
for node in range(nodes):
    if node == faulty:  # The GPU delegate gets rank 2 times rank 3 wrong.
        shape, scales = [1, 17, 32], model.constant(np.linspace(0.5, 1.5, 32).reshape(1, 1, 32))
        value = model.node("MUL", [value, scales], shape, options="Mul")
    else:
        weights = model.constant(np.linalg.qr(model.random.normal(size=(32, 32)))[0])
        inputs = [value, weights, model.constant(np.zeros(32))]
        value = model.node("FULLY_CONNECTED", inputs, shape, "float32", 5, "FullyConnected",
                           keepNumDims=True)
model.finish([value])
model.save(Path(sys.argv[1]))
"""


def python(script: str, *arguments: str | Path | int) -> str:
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, cwd=PROJECT / "benches", text=True)


def many_samples(folder: Path, model: Path, counts: list[int]) -> None:
    head("Samples", "`bench run --data`", "Their inferences alone, in Python", "Ratio")
    for count in counts:
        data = folder / "data.npz"
        python(MAKE_DATA, model, count, data)
        command: Command = [BENCH, *RUN, model, "--accelerator", "cpu", "--data", data]
        ours = cost(command, folder)
        alone = float(python(INFER, model, data))
        row(count, ours, f"{alone:.3g} s", f"{ours.seconds / alone:.2f}")


def search(folder: Path, nodes: int) -> None:
    if "VK_ICD_FILENAMES" not in os.environ:
        driver = output([PROJECT / "tests/rig/software-gpu"], folder).strip()
        os.environ["VK_ICD_FILENAMES"] = f"{driver}/share/vulkan/icd.d/lvp_icd.x86_64.json"
    model, faulty = folder / "faulty.tflite", nodes * 4 // 5
    python(MAKE_FAULTY_CHAIN, model, nodes, faulty)
    command = [BENCH, *RUN, model, "--accelerator", "gpu", "--json", "--verbose"]
    ran = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False
    )
    found = json.loads(ran.stdout)[0]["first_divergence"]
    launches = ran.stderr.count("search for the wrong node")
    head("Nodes", "The faulty node", "The node found", "Launches of the search")
    row(nodes, faulty, found and found["node"], launches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODELS / "resnet18.tflite")
    parser.add_argument("--samples", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--nodes", type=int, default=750)
    given = parser.parse_args()
    with scratch() as place:
        many_samples(Path(place), given.model.resolve(), given.samples)
        search(Path(place), given.nodes)
