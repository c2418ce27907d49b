"""Small graphs for the op sweep. The CPU's kernels work out the shapes of their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike
from tflite_builder import Builder, Shape

DTYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
REDUCTIONS = ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"]
# The other ops' options are named like the op.
OPTIONS = dict.fromkeys(REDUCTIONS, "Reducer") | {
    "AVERAGE_POOL_2D": "Pool2D",
    "BATCH_MATMUL": "BatchMatMul",
    "CONV_2D": "Conv2D",
    "CONV_3D": "Conv3D",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "L2_NORMALIZATION": "L2Norm",
    "L2_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "SELECT_V2": "SelectV2",
}
# The runtime has no older kernel for these.
VERSIONS = {"BROADCAST_TO": 2}


class Graph(Builder):
    """Integer inputs hold 0 to 2, so they can index any axis of size 3 or more."""

    def weights(self, shape: Shape, dtype: str = "float32") -> int:
        if dtype == "float32":
            return self.constant(self.random.uniform(-1, 1, shape))
        return self.constant(self.random.integers(0, 3, shape), dtype)

    def operand(self, is_constant: bool, shape: Shape, dtype: str = "float32") -> int:
        return self.weights(shape, dtype) if is_constant else self.input(shape, dtype)

    def ints(self, values: ArrayLike) -> int:
        return self.constant(values, "int32")

    def positive(self, source: int) -> int:
        one = self.constant(1, self.dtype(source))
        return self.op("ADD", self.op("MUL", source, source), one)

    def dtype(self, tensor: int) -> str:
        return str(DTYPES[self.graph.tensors[tensor].type])

    def op(self, op: str, *inputs: int, dtype: str | None = None, **settings: Any) -> int:
        """The result has the type of the first input, unless `dtype` says otherwise."""
        options: str | None = OPTIONS.get(op, op.title().replace("_", ""))
        if not hasattr(schema.BuiltinOptions, f"{options}Options"):
            options = None
        dtype = dtype or self.dtype(inputs[0])
        return self.node(op, inputs, [], dtype, VERSIONS.get(op, 1), options, **settings)

    def more_results(self, dtypes: Sequence[str]) -> list[int]:
        """Adds results to the last node, and gives all of its results."""
        results: list[int] = self.graph.operators[-1].outputs
        results.extend(self.tensor([], dtype) for dtype in dtypes)
        return list(results)

    def body(self, ports: Sequence[tuple[Shape, str]], build: Callable[..., list[int]]) -> int:
        """Adds a graph for a node to call. `build` is given its inputs, and gives its outputs."""
        outer = self.graph
        self.graph = schema.SubGraphT(name="body", tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)
        index = len(self.model.subgraphs) - 1
        self.graph.outputs = build(*[self.input(shape, dtype) for shape, dtype in ports])
        self.graph = outer
        return index

    def stablehlo(self, op: str, inputs: Sequence[int], shape: Shape, options: Any) -> int:
        result = self.node(f"STABLEHLO_{op}", inputs, shape)
        node = self.graph.operators[-1]
        node.builtinOptions2Type = getattr(schema.BuiltinOptions2, type(options).__name__[:-1])
        node.builtinOptions2 = options
        return result

    def infer_shapes(self) -> None:
        interpreter = Interpreter(
            model_content=self._pack(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], np.ones(port["shape"], port["dtype"]))
        interpreter.invoke()
        for found in interpreter.get_tensor_details():
            if found["index"] < len(self.graph.tensors):
                self.graph.tensors[found["index"]].shape = list(found["shape"])


@dataclass
class Case:
    """`build` gives the outputs. Each of `recipes` is another way to store the same graph."""

    name: str
    build: Callable[[Graph], int | list[int]]
    recipes: Sequence[str] = ()

    def save(self, path: Path) -> bool:
        """False if the CPU has no kernel for this graph."""
        graph = Graph()
        outputs = self.build(graph)
        graph.finish(outputs if isinstance(outputs, list) else [outputs])
        try:
            graph.infer_shapes()
        except (RuntimeError, ValueError):
            return False
        graph.save(path)
        return True
