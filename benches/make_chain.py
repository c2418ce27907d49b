"""Writes a runnable chain of dense layers. By default it takes 420 MB."""

import argparse
from pathlib import Path

from tflite_builder import Builder

LARGEST_FLATBUFFER = 2_000_000_000


def make_chain(out: Path, layers: int, width: int) -> None:
    model = Builder()
    value = model.input([1, width])
    for _ in range(layers):
        value = model.dense(value, 1, width)
    model.finish([value])
    model.save(out, weights_outside=layers * width * width * 4 > LARGEST_FLATBUFFER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("layers", type=int, nargs="?", default=400)
    parser.add_argument("width", type=int, nargs="?", default=512)
    arguments = parser.parse_args()
    make_chain(arguments.out, arguments.layers, arguments.width)
