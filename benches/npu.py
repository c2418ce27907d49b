"""Times `bench compile` beside the vendor's tool alone, which it starts.

It downloads Qualcomm's libraries, so it needs BENCH_ACCEPT_QUALCOMM_LICENSE=1.
"""

import os
import sys
from functools import partial
from pathlib import Path

from workbench import BENCH, EXAMPLES, MODELS, Command, cost, head, in_turn, output, row, scratch

CACHE = Path(os.environ.get("BENCH_CACHE") or Path.home() / ".cache/bench") / "npu"
LITERT = CACHE / "ai-edge-litert-2.3.0/ai_edge_litert"
QUALCOMM = CACHE / "onnxruntime-qnn-2.6.0/onnxruntime_qnn"


def vendor_tool(model: Path, folder: Path) -> Command:
    return [
        "env",
        f"LD_LIBRARY_PATH={QUALCOMM}:{folder}",
        LITERT / "tools/apply_plugin_main",
        "--cmd=apply",
        f"--model={model}",
        "--o=vendor.tflite",
        "--soc_manufacturer=Qualcomm",
        "--soc_model=SM8850",
        f"--libs={LITERT}/vendors/qualcomm/compiler",
        "--err=--",
        "--qualcomm_log_level=error",
    ]


def main() -> None:
    if os.environ.get("BENCH_ACCEPT_QUALCOMM_LICENSE") != "1":
        print("skipped: set BENCH_ACCEPT_QUALCOMM_LICENSE=1 to accept Qualcomm's licence")
        return
    named = [Path(argument).resolve() for argument in sys.argv[1:]]
    usual = [EXAMPLES / "conv_f32.tflite", EXAMPLES / "exports/mobilevit.tflite"]
    usual += [MODELS / "resnet18.tflite", MODELS / "minilm.tflite"]
    head("Model", "`bench compile`", "`apply_plugin_main`", "Ratio")
    for model in named or usual:
        with scratch() as name:
            folder = Path(name)
            # The plugin links this library, and calls nothing in it.
            (folder / "libQnnLpai.so").symlink_to(QUALCOMM / "libQnnSystem.so")
            ours: Command = [BENCH, "compile", model, "--for", "SM8850", "-o", "bench.tflite"]
            # Fills the cache, and warms the files for both sides.
            output(ours, folder)
            sides = [partial(cost, side, folder) for side in (ours, vendor_tool(model, folder))]
            rounds = 3 if model.stat().st_size > 10_000_000 else 15
            bench, vendor = in_turn(sides, rounds)
        ratio = bench.seconds / vendor.seconds
        row(model.stem, f"{bench.seconds:.3g} s", f"{vendor.seconds:.3g} s", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
