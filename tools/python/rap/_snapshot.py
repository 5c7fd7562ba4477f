"""What a module holds at one moment, to tell later whether it has changed."""

import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Tensors are listed apart, since a scripted module hides them. Exports are in evaluation mode.
SKIPPED = "_parameters", "_buffers", "training"
MAX_DEPTH = 3  # of plain objects: enough for a configuration, and not for a whole trainer


def _class_attributes(kind: type) -> dict[str, Any]:
    """The numbers and tensors of the user's own classes."""
    own = (base for base in reversed(kind.__mro__) if not base.__module__.startswith("torch."))
    return {
        name: item
        for base in own
        for name, item in vars(base).items()
        if isinstance(item, int | float | Tensor | np.ndarray)
    }


def _contents(value: Any, depth: int) -> Mapping[Any, Any] | None:
    """What a value holds, or None for a leaf. `depth` counts the plain objects above it."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, types.FunctionType) and depth < MAX_DEPTH:
        filled = (cell for cell in value.__closure__ or () if cell != types.CellType())
        return {"code": value.__code__, "closure": [cell.cell_contents for cell in filled]}
    opaque = isinstance(value, Tensor | type | types.ModuleType) or depth >= MAX_DEPTH
    if not isinstance(value, nn.Module) and (opaque or not hasattr(value, "__dict__")):
        return None
    attributes = _class_attributes(type(value)) | vars(value)
    return {name: item for name, item in attributes.items() if name not in SKIPPED}


def _walk(value: Any, seen: set[int], depth: int = 0) -> Iterator[Any]:
    contents = _contents(value, depth)
    if contents is None:
        yield value
        return
    yield type(value)
    if id(value) in seen:
        return
    seen.add(id(value))
    plain = not isinstance(value, nn.Module | Mapping | list | tuple)
    for key, item in contents.items():
        yield key
        yield from _walk(item, seen, depth + plain)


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
