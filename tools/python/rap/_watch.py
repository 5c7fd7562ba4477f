"""Runs a module under watch for what an export would freeze: random draws, and branches on pixels."""

import contextlib
import gc
import os
import pickle
import random
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rap._native import InputError
from rap._snapshot import Snapshot

REPEATS = 100  # of a module that changes itself at each call
OURS = str(Path(torch.__file__).parent) + os.sep, str(Path(__file__).parent) + os.sep
READS = "_local_scalar_dense", "is_nonzero", "equal", "allclose"
SOFTMAXES = "_softmax", "_log_softmax", "sigmoid"  # each is left out if it ends the network
LAYERS = "convolution", "linear", "mm", "addmm", "bmm"
SCALINGS = "add", "sub", "rsub", "mul", "div", "native_batch_norm"


def _caller() -> traceback.FrameSummary:
    """The line of the module's own code that is running."""
    return next(f for f in reversed(traceback.extract_stack()) if not f.filename.startswith(OURS))


def _place() -> str:
    frame = _caller()
    return f"{Path(frame.filename).name}, line {frame.lineno}"


def _storages(values: Any) -> set[StorageWeakRef]:
    tensors = (v for v in tree_leaves(values) if isinstance(v, Tensor))
    reference: Any = StorageWeakRef
    return {reference(t.untyped_storage()) for t in tensors if t.layout == torch.strided}


class _Operators(TorchDispatchMode):
    """Follows which tensors depend on the pixels. Notes go to `draws` and `reads`."""

    def __init__(self, images: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.dependent = _storages(images)
        self.draws: list[str] = []
        self.reads: list[str] = []
        self.softmax_inputs: list[Tensor] = []
        self.on_pixels: list[str] = []  # the operators that depend on them, in order

    def note_read(self, values: Any) -> None:
        """An assertion only stops the module, so it changes no result."""
        if self.dependent & _storages(values) and not (_caller().line or "").startswith("assert "):
            self.reads.append(_place())

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        result = func(*args, **kwargs or {})
        # Attention's dropout takes another operator on a CPU, and RReLU draws only in training.
        idle = "attention" in name or (name.startswith("rrelu") and not any(args[4:5]))
        if torch.Tag.nondeterministic_seeded in func.tags and not idle:
            self.draws.append(_place())
        if name in READS:
            self.note_read(args)
        if name in SOFTMAXES:
            self.softmax_inputs.append(args[0])
        shape_only = name.endswith("_like") or name.startswith("new_")
        if not shape_only and self.dependent & _storages((args, kwargs)):
            self.dependent |= _storages(result)
            self.on_pixels.append(name.removesuffix("_"))
        return result


class _Conversions(TorchFunctionMode):
    """Sees the ways out of a tensor that are no operators."""

    def __init__(self, operators: _Operators) -> None:
        super().__init__()
        self._operators = operators

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "tolist", "__array__"):
            self._operators.note_read(args)
        return func(*args, **kwargs or {})


@contextlib.contextmanager
def _python_draws(draws: list[str]) -> Iterator[None]:
    """Calls to `random` and to the system's source, in this thread."""

    def profile(_: Any, event: str, called: Any) -> None:
        if event == "c_call" and (
            called is os.urandom or isinstance(getattr(called, "__self__", None), random.Random)
        ):
            draws.append("Python's or the system's generator")

    before = sys.getprofile()
    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)


def _numpy_generators() -> list[Any]:
    """NumPy's calls are hidden from a profiler, so its generators' states are compared."""
    kinds = set(np.random.BitGenerator.__subclasses__()) | {np.random.RandomState}
    return [value for value in gc.get_objects() if type(value) in kinds]


def _states(generators: list[Any]) -> bytes:
    return pickle.dumps(
        [g.get_state(legacy=False) if hasattr(g, "get_state") else g.state for g in generators]
    )


def logits_in(output: Any) -> Tensor:
    """What is named `logits`, or else the only tensor that has one row for each image."""
    if isinstance(output, Tensor):
        return output
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    if isinstance(named, Tensor):
        return named
    tensors = (value for value in tree_leaves(output) if isinstance(value, Tensor))
    rows = {id(t): t for t in tensors if t.ndim >= 2 and t.shape[1:].numel() == t.shape[1] > 1}
    if len(rows) != 1:
        raise InputError(
            f"it returns {len(rows)} tensors that could be its logits; return the logits alone, "
            "or under the name 'logits'"
        )
    return next(iter(rows.values()))


def outputs_of(network: nn.Module, images: Tensor) -> list[Tensor]:
    """Its logits, and then the input of each softmax, the last first."""
    operators = _Operators(images)
    with operators:
        output = network(images)
    return [logits_in(output), *reversed(operators.softmax_inputs)]


def scales_its_input(network: nn.Module, images: Tensor) -> bool:
    """Whether it does arithmetic on the pixels before its first layer, as a normalisation would."""
    with torch.no_grad(), _Operators(images) as operators:
        network(images)
    first = next((name for name in operators.on_pixels if name in LAYERS + SCALINGS), None)
    return first in SCALINGS


class _Cuts(TorchFunctionMode):
    """Notes a call that takes a tensor out of autograd, or hooks its gradient."""

    seen = False

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        tracked = any(isinstance(v, Tensor) and v.requires_grad for v in tree_leaves(args))
        cut = tracked and isinstance(result, Tensor) and not result.requires_grad
        self.seen |= cut or getattr(func, "__name__", "") in ("register_hook", "detach_")
        return result


def may_alter_gradient(network: nn.Module, images: Tensor) -> bool:
    """Whether it has a backward pass or hook of its own, or anything like detach()."""
    with _Cuts() as cuts:
        output = network(images)
    waiting: list[Any] = [logits_in(output).grad_fn]
    nodes = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes:
            nodes.add(node)
            waiting += (before for before, _ in node.next_functions)
    custom = any(isinstance(node, torch.autograd.function.BackwardCFunction) for node in nodes)
    return cuts.seen or custom or any(layer._backward_hooks for layer in network.modules())


def _watched_pass(network: nn.Module, images: Tensor, generators: list[Any]) -> Tensor:
    images = images.clone()  # which the module may write to
    operators, states = _Operators(images), _states(generators)
    with _Conversions(operators), operators, _python_draws(operators.draws):
        output = network(images)
    if states != _states(generators):
        operators.draws.append("NumPy")
    if operators.draws:
        raise InputError(
            f"it draws random numbers ({operators.draws[0]}), and an export would freeze one draw"
        )
    if operators.reads:
        raise InputError(
            f"it reads values that depend on the pixels ({operators.reads[0]}); an export would "
            "freeze a branch on them, and lose their gradient"
        )
    return logits_in(output)


def check_repeatable(network: nn.Module, images: Tensor) -> None:
    """Refuses a module that is not one fixed function of the images. It has run before, so that its
    lazy imports and caches are in place."""
    with _Operators(images):
        images.clone()  # PyTorch's first use of a mode imports modules that seed a generator
    generators, snapshot = _numpy_generators(), Snapshot(network)
    with torch.no_grad():
        first = _watched_pass(network, images, generators).clone()
        for _ in range(0 if snapshot.is_current() else REPEATS):
            if not torch.allclose(_watched_pass(network, images, generators), first, atol=1e-6):
                raise InputError("its logits change from call to call, as if it were random")
