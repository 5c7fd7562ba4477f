"""Exports networks with random weights to ONNX, and compares the engine's reading with PyTorch."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from torch import nn

from parity import distance, torch_gradient
from rap import Classifier, Model
from zoo import Normalised, photographs, randomise, write_onnx

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FAMILIES = (
    "alexnet,convnext_tiny,densenet121,efficientnet_b0,efficientnet_v2_s,googlenet,inception_v3@299,"
    "maxvit_t,mnasnet0_5,mobilenet_v2,mobilenet_v3_small,regnet_y_400mf,resnet18,resnext50_32x4d,"
    "shufflenet_v2_x0_5,squeezenet1_1,swin_t,swin_v2_t,vgg11_bn,vit_b_32,timm/pit_ti_224,"
    "timm/visformer_tiny,timm/vit_tiny_patch16_224,timm/inception_resnet_v2@139,timm/nasnetalarge@99"
)


def create(name: str, **options: Any) -> Normalised:
    """A torchvision name, or timm/NAME."""
    with warnings.catch_warnings(action="ignore"):
        own = name.removeprefix("timm/")
        network: nn.Module = (
            timm.create_model(own, **options)
            if own != name
            else torchvision.models.get_model(name, **options)
        )
    randomise(network, gain=0.5 if "visformer" in name else 1)  # or its attention saturates
    return Normalised(network, MEAN, STD)


def errors(model: Normalised, path: Path, size: int, device: str = "cpu") -> tuple[float, float]:
    """Of the logits and of an input gradient, against PyTorch in fp32."""
    ours = Model(path)
    pixels, weights = (
        photographs(1, size, size) / 255,
        np.random.default_rng(0).normal(size=(1, ours.classes)),
    )
    logits, gradient = Classifier(ours, device=device).gradient(pixels, weights)
    their_logits, theirs = torch_gradient(model, pixels, weights, torch.float32)
    return distance(logits, their_logits), distance(gradient, theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=FAMILIES, help="NAME or NAME@SIZE")
    parser.add_argument("--dynamo", action="store_true", help="PyTorch's newer exporter")
    parser.add_argument("--keep", type=Path, help="a folder for the files")
    arguments = parser.parse_args()
    print("| Model | Size | Logits | Gradient |\n|---|---|---|---|")
    failed = False
    for entry in arguments.models.split(","):
        name, size = [*entry.split("@"), "224"][:2]
        model = create(name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(arguments.keep or folder) / f"{Path(name).name}.onnx"
            try:
                logits, gradient = errors(
                    model, write_onnx(model, int(size), path, arguments.dynamo), int(size)
                )
                failed = failed or not (logits < 1e-4 and gradient < 0.05)
                print(f"| {name} | {size} | {logits:.1e} | {gradient:.1e} |", flush=True)
            except Exception as error:  # the exporters fail too, and the table should go on
                failed = True
                print(f"| {name} | {size} | {str(error).splitlines()[0][:200]} | |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
