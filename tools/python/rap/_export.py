"""A PyTorch module as an ONNX file."""

import contextlib
import copy
import io
import json
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from rap._model import Model
from rap._native import InputError
from rap._proof import normalised, probe_images, verify
from rap._rewrites import Rewrites
from rap._watch import check_repeatable, logits_in, scales_its_input

__all__ = [
    "Source",
    "frozen_copy",
    "plain_pytorch",
    "prove_canvases",
    "unwrapped",
    "verify",
    "write_onnx",
]

CANVASES = 330, 331  # the sides to which DI and rp enlarge 299 pixels

_exporting = threading.RLock()  # PyTorch's exporter keeps its state in globals


def _summary(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


@contextlib.contextmanager
def plain_pytorch() -> Iterator[None]:
    """With gradients and in fp32, whatever the caller has turned on, and one thread at a time."""
    with (
        _exporting,
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        fast = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)  # which no exporter knows
        try:
            yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fast)


def unwrapped(module: nn.Module) -> nn.Module:
    """Out of any wrappers for speed."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    compiled = getattr(module, "_orig_mod", None)  # torch.compile
    return module if compiled is None else unwrapped(compiled)


def frozen_copy(module: nn.Module) -> nn.Module:
    """In evaluation mode and fp32 on the CPU."""
    module = unwrapped(module)
    held = (value for layer in module.modules() for value in vars(layer).values())
    # deepcopy refuses a tensor that a forward pass has left behind.
    copies = {id(t): t.detach().cpu().clone() for t in held if isinstance(t, Tensor) and t.grad_fn}
    network = copy.deepcopy(module, copies).cpu().float()
    network.eval()
    for parameter in network.parameters():
        parameter.requires_grad_(False)
    return network


class Source:
    """A frozen copy of a module, with the size and normalisation of the images that it takes."""

    def __init__(
        self,
        module: nn.Module,
        sizes: Sequence[tuple[int, int]],
        mean: Sequence[float] | None,
        std: Sequence[float] | None,
        channels: Sequence[int],
    ) -> None:
        """It gets the first of the `sizes` and `channels` that PyTorch can run it with."""
        self.network = frozen_copy(module)
        config = getattr(self.network, "pretrained_cfg", None)
        (count, self.height, self.width), output = self._find_input(sizes, channels)
        if mean is None and std is None and isinstance(config, dict):
            if scales_its_input(self.network, probe_images(count, self.height, self.width)):
                raise InputError(
                    "it has timm's pretrained_cfg, but may normalise its input itself; give mean= "
                    "and std= to Model.from_torch, with 0 and 1 if it does"
                )
            mean, std = config.get("mean"), config.get("std")
        self.outputs = logits_in(output).shape[1:].numel()
        self.mean = self._per_channel("mean", (0,) if mean is None else mean, count)
        self.std = self._per_channel("std", (1,) if std is None else std, count)

    def _find_input(
        self, sizes: Sequence[tuple[int, int]], channels: Sequence[int]
    ) -> tuple[tuple[int, int, int], Any]:
        """Also returns what the module gave."""
        failures = []
        for shape in ((count, *size) for size in sizes for count in channels):
            try:
                with torch.no_grad():
                    return shape, self.network(probe_images(*shape))
            except Exception as error:
                failures.append((shape, error))
        shape, first = failures[0]
        raise InputError(
            f"PyTorch cannot run it on images of the shape {shape}: {_summary(first)}"
        ) from first

    @staticmethod
    def _per_channel(name: str, values: Sequence[float], count: int) -> list[float]:
        numbers = torch.as_tensor(values, dtype=torch.float64).flatten().tolist()
        if len(set(numbers)) == 1 and len(numbers) <= 3:
            return numbers[:1] * count
        if len(numbers) != count:
            raise InputError(
                f"it takes {count} channels, and its {name} has {len(numbers)} numbers; give mean= "
                "and std= to Model.from_torch"
            )
        return numbers

    @property
    def facts(self) -> tuple[nn.Module, int, int, Sequence[float], Sequence[float]]:
        """As write_onnx() and verify() take them."""
        return self.network, self.height, self.width, self.mean, self.std


def _trace(network: nn.Module, example: Tensor, path: Path, dynamo: bool) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        if not isinstance(network, torch.jit.ScriptModule):
            stack.enter_context(network.register_forward_hook(lambda *call: logits_in(call[-1])))
        if not dynamo:
            stack.enter_context(Rewrites())
            network(example.clone())
        try:
            torch.onnx.export(
                network, (example,), path, dynamo=dynamo, opset_version=None if dynamo else 17
            )
        except (RuntimeError, AssertionError, TypeError) as error:
            raise InputError(f"PyTorch cannot export it: {_summary(error)}") from error


def write_onnx(
    network: nn.Module,
    height: int,
    width: int,
    mean: Sequence[float],
    std: Sequence[float],
    path: Path,
    dynamo: bool = False,
) -> None:
    """The file has one channel for each number of `mean`. verify() must then prove it."""
    with plain_pytorch():
        images = normalised(probe_images(len(mean), height, width), mean, std)
        with torch.no_grad():
            network(images.clone())
        check_repeatable(network, images)
        _trace(network, images[:1].clone(), path, dynamo)
    file = onnx.load(path, load_external_data=False)
    facts = {"mean": mean, "std": std}
    onnx.helper.set_model_props(
        file, {k: json.dumps(list(map(float, v))) for k, v in facts.items()}
    )
    onnx.save(file, path)


def _set_proved_sizes(path: Path, sizes: Sequence[tuple[int, int]]) -> None:
    file = onnx.load(path, load_external_data=False)
    others = {p.key: p.value for p in file.metadata_props if p.key != "proved_sizes"}
    onnx.helper.set_model_props(file, others | {"proved_sizes": json.dumps(sizes)})
    onnx.save(file, path)


def prove_canvases(
    network: nn.Module,
    height: int,
    width: int,
    mean: Sequence[float],
    std: Sequence[float],
    path: Path,
    *,
    gradient: bool = True,
) -> None:
    """DI and the defence rp enlarge the images. The file is marked to run at each of those sizes at
    which it matches PyTorch, and the engine resizes any other canvas back."""
    canvases = sorted({(height * n // 299, width * n // 299) for n in CANVASES} - {(height, width)})
    _set_proved_sizes(path, canvases)
    model, proved = Model(path), []
    for canvas in canvases:
        # The engine refuses the size or differs there, or the module itself cannot run at it.
        with contextlib.suppress(InputError, RuntimeError, AssertionError, ValueError):
            verify(model, network, *canvas, mean, std, gradient=gradient)
            proved.append(canvas)
    if proved != canvases:
        _set_proved_sizes(path, proved)
