"""Exits with 0 if Google's interpreter gives the same ports and outputs for two models.

Usage: same_outputs.py ORIGINAL FIXED
"""

import sys
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def outputs(path: str) -> dict[str, Any]:
    """Runs the first subgraph on seeded inputs, and returns its outputs by name."""
    interpreter = Interpreter(model_path=path)
    interpreter.allocate_tensors()
    random = np.random.default_rng(17)
    for port in interpreter.get_input_details():
        is_float = np.issubdtype(port["dtype"], np.floating)
        shape = port["shape"]
        values = random.uniform(-1, 1, shape) if is_float else random.integers(1, 9, shape)
        interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
    interpreter.invoke()
    ports = interpreter.get_output_details()
    return {port["name"]: interpreter.get_tensor(port["index"]) for port in ports}


original, fixed = outputs(sys.argv[1]), outputs(sys.argv[2])
assert original and list(original) == list(fixed)
for name, expected in original.items():
    tolerance = 1e-4 * float(np.abs(expected).max())
    np.testing.assert_allclose(
        fixed[name], expected, rtol=0, atol=tolerance, equal_nan=False, strict=True, err_msg=name
    )
