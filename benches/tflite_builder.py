"""Writes .tflite models node by node. Needs the ai-edge-litert package."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

Shape = Sequence[int]


class Builder:
    """A model with one signature. Tensors are known by their indices."""

    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(
            name="serving_default", tensors=[], operators=[], inputs=[], outputs=[]
        )
        self.model = schema.ModelT(
            version=3,
            description="bench fixture",
            buffers=[schema.BufferT()],
            operatorCodes=[],
            subgraphs=[self.graph],
        )
        self._codes: dict[tuple[str, int], int] = {}

    def tensor(self, shape: Shape, dtype: str = "float32") -> int:
        index = len(self.graph.tensors)
        code = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(
            schema.TensorT(name=f"t{index}", shape=list(shape), type=code, hasRank=True)
        )
        return index

    def input(self, shape: Shape, dtype: str = "float32") -> int:
        index = self.tensor(shape, dtype)
        self.graph.inputs.append(index)
        return index

    def constant(self, values: ArrayLike, dtype: str = "float32") -> int:
        array = np.asarray(values, dtype)
        index = self.tensor(array.shape, dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(schema.BufferT(data=data))
        return index

    def node(
        self,
        op: str,
        inputs: Sequence[int],
        shape: Shape,
        dtype: str = "float32",
        version: int = 1,
        options: str | None = None,
        **settings: object,
    ) -> int:
        """Adds a node and gives its result. `options` names the table that holds `settings`."""
        result = self.tensor(shape, dtype)
        node = schema.OperatorT(
            opcodeIndex=self._code(op, version), inputs=list(inputs), outputs=[result]
        )
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            node.builtinOptions = getattr(schema, f"{options}OptionsT")(**settings)
        self.graph.operators.append(node)
        return result

    def dense(self, source: int, rows: int, width: int, weights: int | None = None) -> int:
        """A square layer, whose random weights keep the size of its input."""
        if weights is None:
            weights = self.constant(self.random.normal(0, width**-0.5, (width, width)))
        inputs = [source, weights, self.constant(np.zeros(width))]
        return self.node("FULLY_CONNECTED", inputs, [rows, width], options="FullyConnected")

    def reshape(self, source: int, shape: Shape) -> int:
        inputs = [source, self.constant(shape, "int32")]
        return self.node("RESHAPE", inputs, shape, options="Reshape", newShape=list(shape))

    def finish(self, outputs: Sequence[int]) -> None:
        def ports(tensors: Sequence[int]) -> list[Any]:
            return [schema.TensorMapT(name=f"t{index}", tensorIndex=index) for index in tensors]

        self.graph.outputs = list(outputs)
        self.model.signatureDefs = [
            schema.SignatureDefT(
                signatureKey=self.graph.name,
                inputs=ports(self.graph.inputs),
                outputs=ports(outputs),
            )
        ]

    def save(self, path: Path, weights_outside: bool = False) -> None:
        """A FlatBuffer ends at 2 GB, so a larger model must keep its `weights_outside`."""
        if not weights_outside:
            path.write_bytes(self._pack())
            return
        stored = [(buffer, buffer.data) for buffer in self.model.buffers[1:]]
        for buffer, data in stored:
            buffer.data, buffer.offset, buffer.size = None, 1, len(data)
        end = len(self._pack())
        for buffer, data in stored:
            buffer.offset = end + -end % 16
            end = buffer.offset + len(data)
        with path.open("wb") as file:
            file.write(self._pack())
            for buffer, data in stored:
                file.seek(buffer.offset)
                file.write(data)

    def _pack(self) -> bytes:
        packer = flatbuffers.Builder(0)
        packer.Finish(self.model.Pack(packer), b"TFL3")
        return bytes(packer.Output())

    def _code(self, op: str, version: int) -> int:
        if (op, version) not in self._codes:
            code = getattr(schema.BuiltinOperator, op)
            self._codes[op, version] = len(self.model.operatorCodes)
            self.model.operatorCodes.append(
                schema.OperatorCodeT(
                    builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version
                )
            )
        return self._codes[op, version]
