"""Functions that PyTorch's exporter refuses, or exports as what the engine lacks, in other terms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _mish(x: Tensor) -> Tensor:
    square = torch.sigmoid(-x) ** 2
    return x * (1 - square) / (1 + square)


def _local_response_norm(x: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    channels = int(x.shape[1])
    padded = functional.pad(x * x, (0, 0) * (x.ndim - 2) + (size // 2, (size - 1) // 2))
    total = sum((padded[:, i : i + channels] for i in range(1, size)), padded[:, :channels])
    result: Tensor = x * (k + alpha / size * total) ** -beta
    return result


class Rewrites(TorchFunctionMode):
    """Run the module under it once before the export, so that its matrices are constants there."""

    def __init__(self) -> None:
        super().__init__()
        self._matrices: dict[tuple[str, int, int], Tensor] = {}

    def _separable(
        self, kind: str, resample: Callable[..., Tensor], x: Tensor, result: Tensor
    ) -> Tensor:
        """A matrix product along each axis, whose matrix is what `resample` makes of the identity."""
        for inputs, outputs in [(int(x.shape[i]), int(result.shape[i])) for i in (-1, -2)]:
            key = kind, inputs, outputs
            if key not in self._matrices:
                self._matrices[key] = resample(torch.eye(inputs)[None, None], (inputs, outputs))[
                    0, 0
                ]
            x = (x @ self._matrices[key]).transpose(-1, -2)
        return x

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if func is functional.mish:
            return _mish(*args)
        if func is functional.local_response_norm:
            return _local_response_norm(*args, **options)
        result = func(*args, **options)
        if func is functional.adaptive_avg_pool2d and any(
            int(args[0].shape[i]) % int(result.shape[i]) for i in (-1, -2)
        ):  # uneven windows, as VGG's at 299 pixels
            return self._separable("pool", func, args[0], result)
        if func is functional.interpolate and options.get("antialias"):  # torchvision's Resize
            form = {name: options[name] for name in ("mode", "align_corners", "antialias")}
            return self._separable(str(form), partial(func, **form), args[0], result)
        return result
