"""Runs the model zoo's graphs that the onnx package ships, and compares the engine's logits with
those of that package's reference evaluator. They come without weights, so these are random."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from torch.nn import functional

from parity import distance
from rap import Classifier
from zoo import Array, photographs

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = sorted(path.stem.removeprefix("light_") for path in FOLDER.glob("*.onnx"))


# PyTorch stands in for the evaluator's layers that loop over pixels in Python, and for its batch
# norm, which in these operator sets mixes in the batch's own statistics.
class Layer(OpRun):
    op_domain = ""

    def _run(self, *arrays: Array, **attributes: Any) -> tuple[Array]:
        x, *others = (torch.tensor(array) for array in arrays)
        return (self.forward(x, *others, **attributes).numpy(),)

    def forward(self, x: torch.Tensor, *others: torch.Tensor, **a: Any) -> torch.Tensor:
        kind = self.onnx_node.op_type
        if kind == "LRN":
            return functional.local_response_norm(x, a["size"], a["alpha"], a["beta"], a["bias"])
        if kind == "BatchNormalization":
            return functional.batch_norm(x, others[2], others[3], others[0], others[1], eps=a["epsilon"])  # fmt: skip
        top, left, bottom, right = a["pads"] or (0, 0, 0, 0)
        pads, window = (left, right, top, bottom), (a["kernel_shape"], a["strides"])
        if kind == "MaxPool":
            return functional.max_pool2d(functional.pad(x, pads, value=-torch.inf), *window)
        if kind == "Conv":
            bias = others[1] if others[1:] else None
            return functional.conv2d(functional.pad(x, pads), others[0], bias, a["strides"] or 1, groups=a["group"])  # fmt: skip
        sums, counts = (
            functional.avg_pool2d(functional.pad(v, pads), *window) for v in (x, torch.ones_like(x))
        )
        return sums / counts


LAYERS = [
    type(name, (Layer,), {})
    for name in ("LRN", "BatchNormalization", "MaxPool", "AveragePool", "Conv")
]


def with_weights(name: str) -> onnx.ModelProto:
    """Each weight of a light file is a ConstantOfShape node."""
    file, generator = onnx.load(FOLDER / f"light_{name}.onnx"), np.random.default_rng(0)
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in file.graph.initializer}
    for node in [node for node in file.graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        values = generator.random(shape, np.float32)
        fan_in = values.size / np.atleast_1d(shape[shape > 1])[0]
        values = (values - 0.5) * np.float32(4 / fan_in**0.5) if fan_in > 1 else 0.4 + values / 2
        file.graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        file.graph.node.remove(node)
    helper.set_model_props(file, {"mean": "[0.5, 0.5, 0.5]", "std": "[0.25, 0.25, 0.25]"})
    return file


def errors(name: str, folder: Path) -> float:
    """Of the logits, less their mean, which an image hardly changes."""
    file, path = with_weights(name), folder / f"{name}.onnx"
    onnx.save(file, path)
    pixels = photographs(1, 224, 224)
    ours = Classifier(path, device="cpu").logits(pixels)
    constants = {tensor.name for tensor in file.graph.initializer}
    (image,) = (port.name for port in file.graph.input if port.name not in constants)
    last = file.graph.node[-1]
    logits = last.input[0] if last.op_type == "Softmax" else last.output[0]
    x = (pixels.transpose(0, 3, 1, 2) / np.float32(255) - 0.5) / 0.25
    theirs: Any = ReferenceEvaluator(file, new_ops=LAYERS).run([logits], {image: x})
    return distance(ours - ours.mean(), theirs[0].reshape(1, -1) - theirs[0].mean())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=",".join(NAMES))
    print("| Model | Logits |\n|---|---|")
    wrong = False
    for name in parser.parse_args().models.split(","):
        with tempfile.TemporaryDirectory() as folder:
            error = errors(name, Path(folder))
        wrong = wrong or not error < 1e-4
        print(f"| {name} | {error:.1e} |", flush=True)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
