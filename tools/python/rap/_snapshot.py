"""What a module holds at one moment, to tell later whether it has changed."""

import argparse
import dataclasses
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Tensors are listed apart, since a scripted module hides them. Exports are in evaluation mode.
SKIPPED = "_parameters", "_buffers", "training"


def _walk(value: Any, seen: set[int]) -> Iterator[Any]:
    record = isinstance(value, nn.Module | argparse.Namespace | types.SimpleNamespace) or (
        dataclasses.is_dataclass(value) and hasattr(value, "__dict__")
    )
    if not record and not isinstance(value, Mapping | list | tuple):
        yield value
        return
    yield type(value)
    if id(value) in seen:
        return
    seen.add(id(value))
    if record:
        value = {name: item for name, item in vars(value).items() if name not in SKIPPED}
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield key
        yield from _walk(item, seen)


def _leaves(module: nn.Module) -> list[Any]:
    return [*module.parameters(), *module.buffers(), *_walk(module, set())]


def _copy(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return leaf.detach().to("cpu", copy=True)
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        return torch.equal(old.to_dense(), new.detach().cpu().to_dense())
    if isinstance(old, np.ndarray):
        return np.array_equal(old, new)
    plain = isinstance(old, int | float | str | np.generic)
    return old is new or (plain and type(old) is type(new) and bool(old == new))


class Snapshot:
    """Weights, buffers, layers, hooks and attributes. It compares values, because a change through
    `.data` or NumPy leaves no other trace."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._leaves = [_copy(leaf) for leaf in _leaves(module)]

    def is_current(self) -> bool:
        leaves = _leaves(self._module)
        return len(leaves) == len(self._leaves) and all(map(_same, self._leaves, leaves))
