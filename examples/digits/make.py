"""Trains a classifier on scikit-learn's digits, and writes it as a float and as an int8 model.

Writes digits_float.tflite, digits_int8.tflite and digits.npz to the working folder.
Needs the packages scikit-learn and ai-edge-litert.

The pictures are those of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak, in the UCI Machine Learning Repository.
"""

import sys
from pathlib import Path
from typing import TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benches"))
from tflite_builder import Builder

Floats: TypeAlias = NDArray[np.float32]
Layers = list[tuple[Floats, Floats]]


def dense(model: Builder, inputs: list[int], width: int, dtype: str, is_last: bool) -> int:
    relu = 0 if is_last else schema.ActivationFunctionType.RELU
    shape = [1, width]
    return model.node(
        "FULLY_CONNECTED", inputs, shape, dtype, 4, "FullyConnected", fusedActivationFunction=relu
    )


def float_model(layers: Layers) -> Builder:
    model = Builder()
    value = model.input([1, 64])
    for number, (weights, bias) in enumerate(layers, 1):
        inputs = [value, model.constant(weights.T), model.constant(bias)]
        value = dense(model, inputs, len(bias), "float32", number == len(layers))
    model.finish([value])
    return model


def int8_model(layers: Layers, calibration: Floats) -> Builder:
    """Each activation's range is the one that it has on the `calibration` samples."""
    model = Builder()

    def quantise(tensor: int, scale: float, zero_point: int = 0) -> int:
        parameters = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        model.graph.tensors[tensor].quantization = parameters
        return tensor

    def constant(values: ArrayLike, scale: float, dtype: str) -> int:
        return quantise(model.constant(np.round(np.divide(values, scale)), dtype), scale)

    def calibrate(tensor: int, seen: Floats) -> float:
        scale = float(seen.max() - seen.min()) / 255
        quantise(tensor, scale, round(-128 - float(seen.min()) / scale))
        return scale

    value, seen = model.input([1, 64], "int8"), calibration
    scale = calibrate(value, seen)
    for number, (weights, bias) in enumerate(layers, 1):
        step, is_last = float(np.abs(weights).max()) / 127, number == len(layers)
        inputs = [value, constant(weights.T, step, "int8"), constant(bias, scale * step, "int32")]
        value = dense(model, inputs, len(bias), "int8", is_last)
        seen = seen @ weights + bias if is_last else np.maximum(seen @ weights + bias, 0)
        scale = calibrate(value, seen)
    model.finish([value])
    return model


def save(model: Builder, name: str) -> None:
    signature = model.model.signatureDefs[0]
    signature.inputs[0].name, signature.outputs[0].name = "pixels", "scores"
    model.save(Path(name))


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(
        (pixels / 16).astype(np.float32), labels, test_size=600, random_state=0
    )
    network = MLPClassifier((512, 512), early_stopping=True, random_state=0)
    network.fit(train, train_labels)
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    save(float_model(layers), "digits_float.tflite")
    save(int8_model(layers, train), "digits_int8.tflite")
    np.savez("digits.npz", pixels=test, labels=test_labels)


if __name__ == "__main__":
    main()
