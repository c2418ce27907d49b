"""The graphs of the op sweep: each op across ranks, broadcasts, types and constant operands."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from op_graph import REDUCTIONS, Case, Graph
from tflite_builder import Shape

Settings = dict[str, Any]

STATIC = ["static_int8"]
WEIGHTS = ["dynamic_int8", "weight_only_int8", "fp16_weights", *STATIC]
ALL_RECIPES = [*WEIGHTS, "blockwise_int4", "dynamic_int4", "weight_only_int4"]
RANKS: list[Shape] = [[6], [3, 6], [1, 3, 6], [4, 3, 6], [1, 4, 3, 6], [3, 4, 3, 6]]
TYPES = ["float32", "int32", "bool"]
SAME, VALID = 0, 1
RELU = 1

UNARY = [
    "ABS",
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "GELU",
    "HARD_SWISH",
    "LEAKY_RELU",
    "LOG",
    "LOGISTIC",
    "NEG",
    "RELU",
    "RELU6",
    "RELU_0_TO_1",
    "RELU_N1_TO_1",
    "ROUND",
    "RSQRT",
    "SIGN",
    "SIN",
    "SQRT",
    "SQUARE",
    "TANH",
    "ZEROS_LIKE",
]
ARITHMETIC = "ADD ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"
COMPARISONS = ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]
BROADCASTS: list[tuple[Shape, Shape]] = [
    ([3, 6], [3, 6]),
    ([3, 6], [6]),
    ([3, 6], []),
    ([4, 3, 6], [3, 1]),
    ([1, 3, 6], [4, 1, 6]),
    ([3, 1], [1, 6]),
    ([1, 4, 3, 6], [6]),
    ([1, 4, 1, 6], [1, 1, 3, 1]),
    ([2, 4, 3, 6], [1, 4, 1, 1]),
    ([2, 4, 3, 6], [2, 1, 1, 6]),
]


def case(build: Callable[..., Any], *arguments: Any, recipes: Sequence[str] = ()) -> Case:
    def word(argument: Any) -> str:
        return "x".join(map(word, argument)) if isinstance(argument, list) else str(argument)

    name = "-".join([build.__name__, *map(word, arguments)])
    return Case(name, lambda graph: build(graph, *arguments), recipes)


def static_if(condition: bool) -> Sequence[str]:
    return STATIC if condition else []


def unary(graph: Graph, op: str, shape: Shape, dtype: str) -> int:
    x = graph.input(shape, dtype)
    x = graph.positive(x) if op in ("LOG", "RSQRT", "SQRT") else x
    if op == "ZEROS_LIKE":
        return graph.op("ADD", x, graph.op(op, x))
    return graph.op(op, x, alpha=0.2) if op == "LEAKY_RELU" else graph.op(op, x)


def binary(graph: Graph, op: str, left: Shape, right: Shape, dtype: str, constant: str) -> int:
    operands = []
    for side, shape in [("left", left), ("right", right)]:
        is_positive = (op, side) == ("POW", "left") or (
            side == "right" and op in ("DIV", "FLOOR_DIV", "FLOOR_MOD")
        )
        if not is_positive:
            operands.append(graph.operand(constant == side, shape, dtype))
        elif constant == side:
            operands.append(graph.constant(graph.random.uniform(1, 3, shape), dtype))
        else:
            operands.append(graph.positive(graph.input(shape, dtype)))
    return graph.op(op, *operands, dtype="bool" if op in COMPARISONS else dtype)


def signed_integers(graph: Graph, op: str, divisor: int) -> int:
    """Values that fp16 cannot hold, of both signs."""
    x = graph.op("MUL", graph.input([1, 1, 3, 6], "int32"), graph.ints(30011))
    x = graph.op("SUB", x, graph.ints(30012))
    return graph.op(op, x, graph.ints(divisor), dtype="bool" if op in COMPARISONS else "int32")


def power(graph: Graph, exponent: float) -> int:
    return graph.op("POW", graph.input([1, 3, 6]), graph.constant(exponent))


def cast(graph: Graph, source: str, result: str) -> int:
    x = graph.input([3, 6], source)
    x = graph.op("MUL", x, graph.constant(3.3)) if source == "float32" else x
    return graph.op("CAST", x, dtype=result)


def select(graph: Graph, shapes: list[Shape], dtype: str, constant: int) -> int:
    types = ["bool", dtype, dtype]
    operands = [graph.operand(at == constant, shapes[at], types[at]) for at in range(3)]
    return graph.op("SELECT_V2", *operands, dtype=dtype)


def elementwise_cases() -> Iterator[Case]:
    for op in UNARY:
        yield case(unary, op, [4, 3, 6], "float32", recipes=STATIC)
        yield case(unary, op, [4, 3, 6], "int32")
    for op in [*ARITHMETIC.split(), *COMPARISONS]:
        # These stand for the others, which share their code in the delegate.
        broadcasts = BROADCASTS if op in ("MUL", "SUB", "LESS") else BROADCASTS[2:4]
        sides = ["none", "left", "right"]
        for (left, right), dtype, constant in product(broadcasts, TYPES[:2], sides):
            recipes = static_if(dtype == "float32" and op in ("MUL", "SUB", "ADD", "DIV"))
            yield case(binary, op, left, right, dtype, constant, recipes=recipes)
            if op == "SUB":
                yield case(binary, op, right, left, dtype, constant)
    for op, (left, right) in product(["LOGICAL_AND", "LOGICAL_OR"], BROADCASTS[2:5]):
        for constant in ["none", "right"]:
            yield case(binary, op, left, right, "bool", constant)
    for op in ["DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MUL", "ADD", "EQUAL", "LESS"]:
        yield from (case(signed_integers, op, divisor) for divisor in [7, -7, 30010])
    yield from (case(power, exponent) for exponent in [2.0, 3.0, 4.0, 1.0, 7.0])
    for source, result in product([*TYPES, "uint8"], TYPES):
        yield case(cast, source, result)
    whole = [4, 3, 6]
    choices = [[whole] * 3, [[3, 1], whole, []], [whole, [], []], [[4, 1, 1], [6], whole]]
    for shapes, dtype, position in product(choices, TYPES[:2], [-1, 0, 1, 2]):
        yield case(select, shapes, dtype, position)


def along(graph: Graph, op: str, shape: Shape, axis: int, dtype: str) -> int | list[int]:
    """Ops that work along one axis."""
    x = graph.input(shape, dtype)
    size = shape[axis]
    match op:
        case "ARG_MAX" | "ARG_MIN":
            return graph.op(op, x, graph.ints([axis]), dtype="int32", outputType=2)
        case "CUMSUM":
            return graph.op(op, x, graph.ints(axis))
        case "REVERSE_V2":
            return graph.op(op, x, graph.ints([axis]))
        case "CONCATENATION":
            return graph.op(
                op, x, graph.input(shape, dtype), graph.weights(shape, dtype), axis=axis
            )
        case "PACK":
            return graph.op(op, x, graph.input(shape, dtype), axis=axis, valuesCount=2)
        case "UNPACK":
            graph.op(op, x, axis=axis, num=size)
            return graph.more_results([dtype] * (size - 1))
        case "SPLIT":
            graph.op(op, graph.ints(axis), x, dtype=dtype, numSplits=size)
            return graph.more_results([dtype] * (size - 1))
        case "SPLIT_V":
            graph.op(op, x, graph.ints([1, size - 1]), graph.ints(axis), numSplits=2)
            return graph.more_results([dtype])
        case "GATHER":
            return graph.op(op, x, graph.input([5], "int32"), axis=axis)
        case "ONE_HOT":
            values = [graph.constant(1), graph.constant(0)]
            return graph.op(op, x, graph.ints(3), *values, dtype="float32", axis=axis)
    is_chosen = np.arange(len(shape)) == axis % len(shape)
    match op:
        case "TILE":
            return graph.op(op, x, graph.ints(1 + is_chosen))
        case "SLICE":
            return graph.op(op, x, graph.ints(is_chosen), graph.ints(np.subtract(shape, is_chosen)))
        case "STRIDED_SLICE":
            lists = [graph.ints(np.zeros(len(shape))), graph.ints(shape), graph.ints(1 + is_chosen)]
            return graph.op(op, x, *lists)
        case "PADV2":
            return graph.op(
                op, x, graph.ints(np.outer(is_chosen, [1, 2])), graph.constant(2, dtype)
            )
    return graph.op(op, x, graph.ints(np.outer(is_chosen, [1, 2])))


def reduce(graph: Graph, op: str, shape: Shape, axes: list[int], keeps: bool, dtype: str) -> int:
    return graph.op(op, graph.input(shape, dtype), graph.ints(axes), keepDims=keeps)


def one_sign(graph: Graph, op: str, channels: int, factor: int, dtype: str) -> int | list[int]:
    """The delegate fills channels up to a multiple of 4, and the filler must not win."""
    magnitudes = graph.op("ABS", graph.input([1, 2, 3, channels], dtype))
    x = graph.op("MUL", magnitudes, graph.constant(factor, dtype))
    if op.startswith("ARG_"):
        return graph.op(op, x, graph.ints([3]), dtype="int32", outputType=2)
    if op == "TOPK_V2":
        graph.op(op, x, graph.ints(2))
        return graph.more_results(["int32"])
    return graph.op(op, x, graph.ints([3]), keepDims=True)


def symmetric_pad(graph: Graph, shape: Shape) -> int:
    added = [[0, 0]] * (len(shape) - 2) + [[1, 2], [2, 1]]
    return graph.op("MIRROR_PAD", graph.input(shape), graph.ints(added), mode=1)


def last_axis(graph: Graph, op: str, shape: Shape) -> int | list[int]:
    x = graph.input(shape)
    if op == "TOPK_V2":
        graph.op(op, x, graph.ints(3))
        return graph.more_results(["int32"])
    if op == "PRELU":
        return graph.op(op, x, graph.weights(shape[-1:]))
    return graph.op(op, x, beta=1.0) if op == "SOFTMAX" else graph.op(op, x)


def transpose(graph: Graph, shape: Shape, order: list[int], dtype: str) -> int:
    return graph.op("TRANSPOSE", graph.input(shape, dtype), graph.ints(order))


def lookup(graph: Graph, op: str, table: Shape, indices: Shape, dtype: str) -> int:
    operands = [graph.weights(table, dtype), graph.input(indices, "int32")]
    return graph.op(op, *(operands[::-1] if op == "EMBEDDING_LOOKUP" else operands), dtype=dtype)


def update_slice(graph: Graph, shape: Shape, axis: int, constant: int) -> int:
    part = [1 if at == axis else size for at, size in enumerate(shape)]
    operands = [graph.operand(constant == 0, shape), graph.operand(constant == 1, part)]
    starts = graph.ints(np.full(len(shape), 2))
    operands.append(
        starts
        if constant == 2
        else graph.op("MAXIMUM", graph.input([len(shape)], "int32"), graph.ints(1))
    )
    return graph.op("DYNAMIC_UPDATE_SLICE", *operands)


def moving_slice(graph: Graph, shape: Shape, axis: int) -> int:
    is_chosen = np.arange(len(shape)) == axis
    starts = graph.op("MUL", graph.input([1], "int32"), graph.ints(is_chosen))
    sizes = np.where(is_chosen, shape[axis] - 2, shape)
    return graph.op("SLICE", graph.input(shape), starts, graph.ints(sizes))


def axis_cases() -> Iterator[Case]:
    shape: Shape
    ops = [
        "ARG_MAX",
        "ARG_MIN",
        "CONCATENATION",
        "CUMSUM",
        "GATHER",
        "MIRROR_PAD",
        "PACK",
        "PAD",
        "PADV2",
        "REVERSE_V2",
        "SLICE",
        "SPLIT",
        "SPLIT_V",
        "STRIDED_SLICE",
        "TILE",
        "UNPACK",
    ]
    for op in ops:
        for shape in [[6], [3, 6], [4, 3, 6], [1, 4, 3, 6], [3, 4, 3, 6]]:
            for axis in range(shape[0] == 1, len(shape)):
                recipes = static_if(len(shape) == 3 and axis == 1)
                yield case(along, op, shape, axis, "float32", recipes=recipes)
        yield case(along, op, [1, 3, 6], -1, "float32", recipes=STATIC)
        yield from (case(along, op, [1, 4, 3, 6], 2, dtype) for dtype in TYPES[1:])
        yield from (case(along, op, [1, 4, 3, 8], 3, dtype) for dtype in TYPES)
    extremes = ["ARG_MAX", "ARG_MIN", "REDUCE_MAX", "REDUCE_MIN", "TOPK_V2"]
    for op, channels, factor, dtype in product(extremes, [5, 6, 8], [-4, 2], TYPES[:2]):
        yield case(one_sign, op, channels, factor, dtype)
    yield from (case(symmetric_pad, shape) for shape in RANKS[1:])
    for shape in [[8], [3, 8], [4, 3, 8], [1, 4, 3, 8], [2, 4, 3, 8]]:
        yield case(last_axis, "TOPK_V2", shape)
    for shape, axis in product(RANKS[:4], [0, -1]):
        yield case(along, "ONE_HOT", shape, axis, "int32")
    for op, keeps in product(REDUCTIONS, [False, True]):
        dtype = "bool" if op in ("REDUCE_ANY", "REDUCE_ALL") else "float32"
        for shape in RANKS if op in ("SUM", "MEAN") else RANKS[3:4]:
            for axes in [*([axis] for axis in range(len(shape))), list(range(len(shape)))[-2:]]:
                # The scale of a long product is too small for fp16.
                recipes = static_if(len(shape) == 3 and op != "REDUCE_PROD")
                yield case(reduce, op, shape, axes, keeps, dtype, recipes=recipes)
        yield case(reduce, op, [1, 3, 6], [2], keeps, "int32")
    for op, shape in product(
        ["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "TOPK_V2", "PRELU"], RANKS
    ):
        yield case(last_axis, op, shape, recipes=static_if(op == "SOFTMAX"))
    orders = [[1, 0], [1, 0, 2], [2, 0, 1], [0, 2, 1], [0, 3, 1, 2], [2, 1, 0, 3], [3, 2, 1, 0]]
    for order, dtype in product(orders, TYPES):
        yield case(transpose, [2, 4, 3, 6][-len(order) :], order, dtype)
    yield case(lookup, "EMBEDDING_LOOKUP", [8, 32], [5], "float32", recipes=ALL_RECIPES)
    for op, dtype in product(["GATHER", "GATHER_ND"], TYPES[:2]):
        for table, indices in product([[8], [8, 32], [4, 3, 6]], [[1], [5, 1]]):
            yield case(lookup, op, table, indices, dtype, recipes=static_if(dtype == "float32"))
    for shape in [[6], [3, 6], [4, 3, 6], [1, 4, 3, 6]]:
        for axis in range(shape[0] == 1, len(shape)):
            yield from (case(update_slice, shape, axis, constant) for constant in [-1, 0, 1, 2])
            yield case(moving_slice, shape, axis)


STEP_1: Settings = {"strideW": 1, "strideH": 1}


def dense(graph: Graph, shape: Shape, keeps_rank: bool, has_bias: bool) -> int:
    inputs = [graph.input(shape), graph.weights([12, 32]), graph.weights([12]) if has_bias else -1]
    activation = RELU if has_bias else 0
    return graph.op(
        "FULLY_CONNECTED", *inputs, keepNumDims=keeps_rank, fusedActivationFunction=activation
    )


def live_dense(graph: Graph, shape: Shape, has_bias: bool) -> int:
    inputs = [graph.input(shape), graph.input([12, 32]), graph.weights([12]) if has_bias else -1]
    return graph.op("FULLY_CONNECTED", *inputs, keepNumDims=True)


def matmul(graph: Graph, left: Shape, right: Shape, adjoint: str, constant: str) -> int:
    operands = [
        graph.operand(constant == "left", [*left, *([8, 5] if adjoint == "left" else [5, 8])]),
        graph.operand(constant == "right", [*right, *([6, 8] if adjoint == "right" else [8, 6])]),
    ]
    return graph.op("BATCH_MATMUL", *operands, adjX=adjoint == "left", adjY=adjoint == "right")


def convolution(graph: Graph, op: str, batch: int, variant: str) -> int:
    x = graph.input([batch, 7, 6, 8])
    size = 1 if variant.startswith("pointwise") else 3
    stride = 2 if variant.endswith("strided") else 1
    settings: Settings = {
        "strideW": stride,
        "strideH": stride,
        "padding": VALID if stride == 2 else SAME,
    }
    if variant == "dilated":
        settings |= {"dilationWFactor": 2, "dilationHFactor": 2}
    units = 16 if variant.endswith("grouped") else 8
    shape = [units, size, size, 2 if variant.endswith("grouped") else 8]
    if op == "DEPTHWISE_CONV_2D":
        shape = [1, size, size, units]
        settings["depthMultiplier"] = units // 8
    weights = graph.operand(variant != "live", shape)
    if op == "TRANSPOSE_CONV":
        result = [batch, 15, 13, 8] if stride == 2 else [batch, 7, 6, 8]
        inputs = [graph.ints(result), weights, x, graph.weights([units])]
        return graph.op(op, *inputs, dtype="float32", **settings)
    return graph.op(op, x, weights, graph.weights([units]), **settings)


def constant_layer(graph: Graph, op: str, stride: int) -> int:
    """Exporters leave a layer in the graph even if its input is a constant."""
    if op == "EMBEDDING_LOOKUP":
        result = graph.op(op, graph.ints([3, 1, 2]), graph.weights([8, 32]), dtype="float32")
    else:
        settings: Settings = (
            {"strideW": stride, "strideH": 1, "dilationHFactor": 2} if op == "CONV_2D" else {}
        )
        weights = graph.weights([32, 3, 2, 32] if op == "CONV_2D" else [32, 32])
        result = graph.op(
            op,
            graph.constant(graph.random.random([1, 4, 5, 32])),
            weights,
            graph.weights([32]),
            **settings,
        )
    return graph.op("ADD", result, graph.input([1, 32]))


def convolution_3d(graph: Graph, batch: int, padding: int, stride: int, dilation: int) -> int:
    shape = [batch, 6, 5, 5, 3]
    x = graph.reshape(graph.input([batch, int(np.prod(shape[1:]))]), shape)
    settings: Settings = {f"stride{axis}": stride for axis in "DHW"}
    settings |= {f"dilation{axis}Factor": dilation for axis in "DHW"}
    inputs = [x, graph.weights([3, 2, 3, 3, 4]), graph.weights([4])]
    result = graph.op("CONV_3D", *inputs, padding=padding, fusedActivationFunction=RELU, **settings)
    return graph.op("RESHAPE", result, graph.ints([batch, -1]), newShape=[batch, -1])


def pool(graph: Graph, op: str, batch: int, padding: int, size: int) -> int:
    sizes: Settings = {"strideW": 2, "strideH": 2, "filterWidth": size, "filterHeight": size}
    return graph.op(op, graph.input([batch, 7, 7, 6]), padding=padding, **sizes)


def resize(graph: Graph, op: str, batch: int, size: Shape, mode: str, is_constant: bool) -> int:
    x = graph.operand(is_constant, [batch, 5, 6, 3])
    modes: Settings = {"alignCorners": mode == "corners", "halfPixelCenters": mode == "centres"}
    result = graph.op(op, x, graph.ints(size), **modes)
    return graph.op("ADD", graph.input([batch, *size, 3]), result) if is_constant else result


def blocks(graph: Graph, op: str, batch: int, channels: int) -> int:
    x = graph.input([batch, 4, 6, channels])
    if op.endswith("_ND"):
        return graph.op(op, x, graph.ints([2, 2]), graph.ints([[1, 1], [0, 2]]))
    return graph.op(op, x, blockSize=2)


def weighted_cases() -> Iterator[Case]:
    rows: list[Shape] = [
        [32],
        [1, 32],
        [5, 32],
        [1, 5, 32],
        [3, 5, 32],
        [1, 3, 5, 32],
        [1, 2, 2, 8],
    ]
    for shape, keeps_rank, has_bias in product(rows, [False, True], [False, True]):
        yield case(
            dense, shape, keeps_rank, has_bias, recipes=ALL_RECIPES if has_bias else WEIGHTS[:2]
        )
    for shape, has_bias in product(rows[1:-1], [False, True]):
        yield case(live_dense, shape, has_bias)
    batches: list[list[Shape]] = [
        [[], []],
        [[1], []],
        [[3], []],
        [[3], [3]],
        [[3], [1]],
        [[1, 3], [1, 3]],
        [[2, 3], [3]],
    ]
    sides = ["none", "left", "right"]
    for (left, right), adjoint, constant in product(batches, sides, sides):
        # With a constant, the CPU's static int8 kernel gives zeros, so it cannot judge the GPU's.
        recipes = WEIGHTS[:3] if constant == "right" else static_if(constant == "none")
        yield case(matmul, left, right, adjoint, constant, recipes=recipes)
    variants = [
        "plain",
        "strided",
        "dilated",
        "grouped",
        "live",
        "pointwise",
        "pointwise_strided",
        "pointwise_grouped",
    ]
    for op, batch, variant in product(["CONV_2D", "DEPTHWISE_CONV_2D"], [1, 2], variants):
        yield case(convolution, op, batch, variant, recipes=WEIGHTS if variant != "live" else [])
    for batch, variant in product([1, 2], ["plain", "strided", "live"]):
        yield case(
            convolution,
            "TRANSPOSE_CONV",
            batch,
            variant,
            recipes=WEIGHTS if variant != "live" else [],
        )
    for op, stride in [
        ("CONV_2D", 1),
        ("CONV_2D", 2),
        ("FULLY_CONNECTED", 1),
        ("EMBEDDING_LOOKUP", 1),
    ]:
        yield case(constant_layer, op, stride, recipes=WEIGHTS[:3])
    for batch, padding, (stride, dilation) in product(
        [1, 2], [SAME, VALID], [(1, 1), (2, 1), (1, 2)]
    ):
        yield case(convolution_3d, batch, padding, stride, dilation)


def image_cases() -> Iterator[Case]:
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
        for batch, padding, size in product([1, 2], [SAME, VALID], [3, 7]):
            yield case(pool, op, batch, padding, size, recipes=static_if(batch == 1))
    for op, mode in product(
        ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], ["plain", "corners", "centres"]
    ):
        for batch, sizes in [(1, [10, 12]), (2, [7, 13]), (1, [3, 4]), (1, [1, 1])]:
            yield case(resize, op, batch, sizes, mode, False, recipes=static_if(batch == 2))
        yield case(resize, op, 1, [7, 4], mode, True)
    for op in ["DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"]:
        yield from (case(blocks, op, batch, channels) for batch in [1, 4] for channels in [12, 16])


STEPS = [
    "add_constant",
    "add_live",
    "average_pool",
    "conv",
    "conv_valid",
    "dense",
    "depth_to_space",
    "depthwise",
    "max_pool",
    "mean",
    "mul_constant",
    "mul_live",
    "mul_number",
    "pad",
    "pad_channels",
    "pad_value",
    "relu",
    "reshape",
    "same_shape",
    "slice",
    "softmax",
    "sum",
    "transpose",
    "transpose_conv",
    "whole_slice",
]


def step(graph: Graph, name: str, x: int, shape: Shape) -> tuple[int, Shape]:
    """One of the ops that the delegate may fuse with a neighbour, and the shape of its result."""
    batch, height, width, channels = shape
    bias = graph.weights([channels])
    match name:
        case "add_constant" | "mul_constant":
            return graph.op(name[:3].upper(), x, bias), shape
        case "add_live" | "mul_live":
            return graph.op(name[:3].upper(), x, graph.input(shape)), shape
        case "mul_number":
            return graph.op("MUL", x, graph.constant(0.5)), shape
        case "conv":
            weights = graph.weights([channels, 1, 1, channels])
            return graph.op("CONV_2D", x, weights, bias, **STEP_1), shape
        case "conv_valid":
            weights = graph.weights([channels, 1, 2, channels])
            result = graph.op("CONV_2D", x, weights, bias, padding=VALID, **STEP_1)
            return result, [batch, height, width - 1, channels]
        case "depthwise":
            weights = graph.weights([1, 3, 3, channels])
            return graph.op(
                "DEPTHWISE_CONV_2D", x, weights, bias, depthMultiplier=1, **STEP_1
            ), shape
        case "transpose_conv":
            inputs = [graph.ints(shape), graph.weights([channels, 3, 3, channels]), x, bias]
            return graph.op("TRANSPOSE_CONV", *inputs, dtype="float32", **STEP_1), shape
        case "dense":
            weights = graph.weights([channels, channels])
            return graph.op("FULLY_CONNECTED", x, weights, bias, keepNumDims=True), shape
        case "depth_to_space":
            result = graph.op("DEPTH_TO_SPACE", x, blockSize=2)
            return result, [batch, 2 * height, 2 * width, channels // 4]
        case "average_pool" | "max_pool":
            result = graph.op(
                f"{name.upper()}_2D", x, padding=VALID, filterWidth=2, filterHeight=1, **STEP_1
            )
            return result, [batch, height, width - 1, channels]
        case "mean":
            return graph.op("MEAN", x, graph.ints([1, 2]), keepDims=True), [batch, 1, 1, channels]
        case "sum":
            return graph.op("SUM", x, graph.ints([2, 3]), keepDims=True), [batch, height, 1, 1]
        case "pad" | "pad_channels":
            added = [0, 0, 0, 4] if name == "pad_channels" else [0, 1, 1, 0]
            result = graph.op("PAD", x, graph.ints([[0, size] for size in added]))
            return result, list(np.add(shape, added))
        case "pad_value":
            margins = graph.ints([[0, 0], [1, 1], [1, 1], [0, 0]])
            result = graph.op("PADV2", x, margins, graph.constant(1.5))
            return result, [batch, height + 2, width + 2, channels]
        case "relu":
            return graph.op("RELU", x), shape
        case "softmax":
            return graph.op("SOFTMAX", x, beta=1.0), shape
        case "reshape" | "same_shape":
            shape = [batch, width, height, channels] if name == "reshape" else shape
            return graph.reshape(x, shape), shape
        case "transpose":
            return graph.op("TRANSPOSE", x, graph.ints([0, 2, 1, 3])), [
                batch,
                width,
                height,
                channels,
            ]
    shape = [batch, 1, width, channels] if name == "slice" else shape
    return graph.op("SLICE", x, graph.ints([0] * 4), graph.ints(shape)), shape


def pair(graph: Graph, first: str, second: str, batch: int, shows_middle: bool) -> list[int]:
    shape = [batch, 3, 4, 16]
    middle, middle_shape = step(graph, first, graph.op("TANH", graph.input(shape)), shape)
    result, _ = step(graph, second, middle, middle_shape)
    return [result, middle] if shows_middle else [result]


def fusion_cases() -> Iterator[Case]:
    for first, second in product(STEPS, STEPS):
        # These leave one column, which is too narrow for a window.
        if first in ("mean", "sum") and second in ("average_pool", "conv_valid", "max_pool"):
            continue
        yield case(pair, first, second, 1, True)
        yield case(pair, first, second, 2, False)


def scatter(graph: Graph, shape: Shape, axis: int, count: int, listed_at: int) -> int:
    """`listed_at` is the axis of the update along which the positions' slices lie."""
    update = [size for at, size in enumerate(shape) if at != axis]
    update.insert(listed_at, count)
    options = schema.StablehloScatterOptionsT(
        updateWindowDims=[at for at in range(len(shape)) if at != listed_at],
        insertedWindowDims=[axis],
        scatterDimsToOperandDims=[axis],
        indexVectorDim=1,
        updateComputationSubgraphIndex=graph.body([([], "float32")] * 2, lambda _, new: [new]),
    )
    inputs = [graph.input(shape), graph.input([count, 1], "int32"), graph.input(update)]
    return graph.stablehlo("SCATTER", inputs, shape, options)


def clipped(graph: Graph, x: int, shape: Shape) -> int:
    """Ops that the delegate gets wrong or refuses, for the inside of a composite or a loop."""
    scaled = graph.node("MUL", [x, graph.weights(shape)], shape, options="Mul")
    return graph.node("RELU_0_TO_1", [scaled], shape)


def composite(graph: Graph, depth: int) -> int:
    shape = [3, 6]

    def call(x: int, depth: int) -> int:
        if depth == 0:
            return clipped(graph, x, shape)
        body = graph.body([(shape, "float32")], lambda inner: [call(inner, depth - 1)])
        options = schema.StableHLOCompositeOptionsT(
            name="example.clip",
            decompositionSubgraphIndex=body,
            compositeAttributes=[0, 1, 0, 0, 36, 1],
        )
        return graph.stablehlo("COMPOSITE", [x], shape, options)

    return call(graph.op("TANH", graph.input(shape)), depth)


def loop(graph: Graph) -> int:
    shape = [3, 6]
    ports: list[tuple[Shape, str]] = [(shape, "float32"), ([1], "int32")]

    def condition(_: int, count: int) -> list[int]:
        return [graph.node("LESS", [count, graph.ints([3])], [1], "bool")]

    def body(x: int, count: int) -> list[int]:
        count = graph.node("ADD", [count, graph.ints([1])], [1], "int32", options="Add")
        return [clipped(graph, x, shape), count]

    calls: Settings = {
        "condSubgraphIndex": graph.body(ports, condition),
        "bodySubgraphIndex": graph.body(ports, body),
    }
    graph.op("WHILE", graph.input(shape), graph.ints([0]), dtype="float32", **calls)
    return graph.more_results(["int32"])[0]


def contraction(graph: Graph, left: Shape, right: Shape, axis: int) -> int:
    operands = [
        graph.reshape(graph.input([1, int(np.prod(shape))]), shape) for shape in [left, right]
    ]
    sums = graph.op("SUM", graph.op("MUL", *operands), graph.ints([axis]))
    return graph.op("RESHAPE", sums, graph.ints([1, -1]), newShape=[1, -1])


def structured_cases() -> Iterator[Case]:
    for shape, count in product([[5], [4, 6], [2, 4, 3, 6]], [1, 4]):
        for axis in range(shape[0] < 3, len(shape)):
            yield from (case(scatter, shape, axis, count, listed_at) for listed_at in [0, axis])
    yield from (case(composite, depth) for depth in [1, 2])
    yield case(loop)
    yield case(contraction, [1, 1, 5, 1, 3, 8], [1, 1, 1, 5, 3, 8], 5)
    yield case(contraction, [2, 5, 4, 3, 1], [2, 1, 4, 3, 6], 2)


def all_cases() -> list[Case]:
    cases = [
        *elementwise_cases(),
        *axis_cases(),
        *weighted_cases(),
        *image_cases(),
        *fusion_cases(),
        *structured_cases(),
    ]
    return list({case.name: case for case in cases}.values())
