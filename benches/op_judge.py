"""op_judge.py: reads `ORIGINAL MODEL` lines, and says of each whether the GPU computes MODEL as
the CPU computes ORIGINAL. It is a process of its own because the delegate may crash."""

import sys
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter

# As a share of the largest result. Faults are far above it, and fp16 and int8 rounding below.
TOLERANCE = 0.04
# Rounding may flip a comparison of two floats, and so change a few results wholly.
SHARE_OF_FLIPS = 0.02


def seeded(ports: list[dict[str, Any]]) -> list[Any]:
    """The floats differ and are exact in fp16, so that rounding decides no comparison."""
    # Not the seed of the constants, or inputs would equal them.
    random = np.random.default_rng(1)
    inputs = []
    for port in ports:
        if port["dtype"] == np.float32:
            count = int(np.prod(port["shape"]))
            shuffled = random.permutation(count).reshape(port["shape"])
            values = np.float16((shuffled + 0.7) / count * 2 - 1)
        elif port["dtype"] == np.int8:
            values = random.integers(-100, 100, port["shape"])
        else:
            values = random.integers(0, 3, port["shape"])
        inputs.append(np.array(values, port["dtype"]))
    return inputs


def on_cpu(path: str) -> tuple[list[Any], list[Any]]:
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    ports = interpreter.get_input_details()
    inputs = seeded(ports)
    for port, values in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port["index"], values)
    interpreter.invoke()
    results = interpreter.get_output_details()
    return inputs, [interpreter.get_tensor(port["index"]) for port in results]


def agrees(expected: Any, found: Any) -> bool:
    error = np.abs(expected.astype(float) - found.astype(float))
    if expected.dtype in (np.int32, np.bool_):
        return bool(np.mean(error > 0) <= SHARE_OF_FLIPS)
    scale = 128 if expected.dtype == np.int8 else np.abs(expected).max()
    return bool(np.mean(~(error <= TOLERANCE * scale + 1e-3)) <= SHARE_OF_FLIPS)


def judge(original: str, path: str, environment: Any) -> str:
    try:
        inputs, expected = on_cpu(original)
    except (RuntimeError, ValueError):
        return "invalid"
    try:
        model = CompiledModel.from_file(path, HardwareAccelerator.GPU, environment)
        given, taken = model.create_input_buffers(0), model.create_output_buffers(0)
        for buffer, values in zip(given, inputs, strict=True):
            buffer.write(values.reshape(-1))
        model.run_by_index(0, given, taken)
        pairs = zip(taken, expected, strict=True)
        found = [np.asarray(buffer.read(like.size, like.dtype.type)) for buffer, like in pairs]
    except RuntimeError:
        return "failed"
    is_right = all(map(agrees, [values.reshape(-1) for values in expected], found))
    return "right" if is_right else "wrong"


if __name__ == "__main__":
    shared = Environment.create()
    for line in sys.stdin:
        original, model = line.split()
        print(judge(original, model, shared), flush=True)
