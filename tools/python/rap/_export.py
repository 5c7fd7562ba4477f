"""A PyTorch module as an ONNX file, with proof that the engine reads it right."""

import contextlib
import copy
import io
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from rap._classifier import Classifier
from rap._model import Model
from rap._native import InputError

TOLERANCE = 1e-4  # of the logits, relative to their size


def frozen_copy(module: nn.Module) -> nn.Module:
    """In evaluation mode and fp32 on the CPU, and out of any wrapper for speed."""
    while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # torch.compile
    return copy.deepcopy(module).cpu().float().eval().requires_grad_(False)


def write_onnx(
    network: nn.Module,
    height: int,
    width: int,
    mean: Sequence[float],
    std: Sequence[float],
    path: Path,
    dynamo: bool = False,
) -> None:
    fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # which no exporter knows
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            example = (torch.zeros(1, 3, height, width),)
            torch.onnx.export(
                network, example, path, dynamo=dynamo, opset_version=None if dynamo else 17
            )
    finally:
        torch.backends.mha.set_fastpath_enabled(fast)
    file = onnx.load(path, load_external_data=False)
    facts = {"mean": mean, "std": std}
    onnx.helper.set_model_props(
        file, {k: json.dumps(list(map(float, v))) for k, v in facts.items()}
    )
    onnx.save(file, path)


def _logits_in(output: Any) -> Tensor:
    first = next(iter(output.values() if isinstance(output, Mapping) else output))
    logits: Tensor = output if isinstance(output, Tensor) else first
    return logits


def verify(
    model: Model,
    network: nn.Module,
    height: int,
    width: int,
    mean: Sequence[float],
    std: Sequence[float],
) -> None:
    """On seeded images, one smooth and one of noise, since the export saw only zeros."""
    generator = torch.Generator().manual_seed(0)
    coarse = torch.rand(1, 3, 5, 5, generator=generator)
    smooth = nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    images = torch.cat([smooth, torch.rand(1, 3, height, width, generator=generator)])
    shift, scale = (torch.tensor(list(map(float, v))).view(3, 1, 1) for v in (mean, std))
    ours = Classifier(model, device="cpu").logits(images.numpy())
    with torch.no_grad():
        theirs = _logits_in(network((images - shift) / scale)).flatten(1).numpy()
    theirs = theirs[:, -ours.shape[1] :]  # without a background class
    distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not distance <= TOLERANCE:
        raise InputError(
            f"after export, the logits of {type(network).__name__} differ from PyTorch's by "
            f"{distance:.1e} of their size; it must return logits, and must not draw random "
            "numbers or branch on the pixels"
        )
