"""Models: by name, from a state dict, or from a PyTorch module."""

from __future__ import annotations

import ctypes as c
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from rap._arrays import Values, address, as_array, is_torch
from rap._monitor import Monitor, Progress
from rap._native import Handle, InputError, ParameterStruct, encode, function

if TYPE_CHECKING:
    from torch import nn

# Compiling writes to a model, which threads may share.
_compiling = threading.Lock()


class Model:
    """A classifier with its weights and normalisation. `str()` of it names it in a list of victims."""

    _name: str | None
    _held: object = None  # what the library's model depends on

    def __init__(self, name: str | os.PathLike[str], *, progress: Progress | None = None) -> None:
        """Opens what --surrogate takes: a catalogue name, a repository, a folder or an .onnx file."""
        self._name = os.fspath(name)
        with Monitor(progress) as monitor:
            self._handle = Handle("model", "open", encode(name), monitor)

    def __str__(self) -> str:
        if self._name is None:
            raise InputError(
                "a model from a state dict has no file; use it with Attack or Classifier"
            )
        return self._name

    @property
    def classes(self) -> int:
        return int(function("rap_model_classes", c.c_int)(self._handle))

    @classmethod
    def from_state(
        cls,
        architecture: str,
        state: Mapping[str, Values],
        *,
        classes: int,
        mean: Sequence[float],
        std: Sequence[float],
    ) -> Model:
        """A built-in architecture (see `rap models`) with weights under timm's names."""
        arrays = {
            name: np.array(as_array(v), np.float32, order="C", ndmin=1) for name, v in state.items()
        }
        if len(mean) != 3 or len(std) != 3 or any(a.ndim > 4 for a in arrays.values()):
            raise InputError("mean and std need three numbers, and a parameter at most four axes")
        parameters = (ParameterStruct * len(arrays))(
            *(
                ParameterStruct(encode(name), address(a), a.ndim, (c.c_int64 * 4)(*a.shape))
                for name, a in arrays.items()
            )
        )
        model = cls.__new__(cls)
        model._name, model._held = None, (arrays, parameters)
        scales = ((c.c_float * 3)(*values) for values in (mean, std))
        model._handle = Handle(
            "model",
            "wrap",
            encode(architecture),
            classes,
            *scales,
            parameters,
            c.c_size_t(len(arrays)),
        )
        return model

    @classmethod
    def from_torch(
        cls,
        module: nn.Module,
        size: int | tuple[int, int],
        *,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (1, 1, 1),
        name: str | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> Model:
        """Exports a copy of the module to ONNX, and refuses it unless the logits then match.

        The module gets (pixels - mean) / std, for pixels from 0 to 1. `name` is what results call
        it. `path` keeps the .onnx file, for the command.
        """
        from rap import _export

        if name is not None and (not name or set(name) & set("=/,+")):
            raise InputError("a model's name must not be empty, or hold any of = / , +")
        if path is not None and (Path(path).suffix != ".onnx" or os.path.lexists(path)):
            raise InputError(f"{path} must end in .onnx, and must not exist yet")
        height, width = (size, size) if isinstance(size, int) else size
        folder = tempfile.TemporaryDirectory(prefix="rap-")
        file = Path(folder.name) / "model.onnx"
        network = _export.frozen_copy(module)
        _export.write_onnx(network, height, width, mean, std, file)
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        model = cls(f"{name or f'{type(network).__name__}-{digest[:6]}'}={file}")
        model._held = folder
        _export.verify(model, network, height, width, mean, std)
        if path is not None:
            shutil.copyfile(file, path)
        return model


Source: TypeAlias = "str | os.PathLike[str] | Model | nn.Module"
Sources: TypeAlias = "Source | Sequence[Source]"


def listed(sources: Sources) -> list[Source]:
    """A text may hold several names, as on the command line."""
    if isinstance(sources, str):
        return [name.strip() for name in sources.split(",")]
    return list(sources) if isinstance(sources, Sequence) else [sources]


def exported(source: Source, size: tuple[int, int] | None) -> str | os.PathLike[str] | Model:
    """A module becomes a model, which takes pixels from 0 to 1."""
    if isinstance(source, str | os.PathLike | Model):
        return source
    if not is_torch(source, "Module"):
        raise InputError(
            f"a model is a name, a Model or a torch.nn.Module, not {type(source).__name__}"
        )
    if size is None:
        raise InputError("with images in files, a module needs size=, or Model.from_torch")
    return Model.from_torch(source, size)


class Ensemble:
    """Opens names at once, and exports modules when the images' size is known."""

    def __init__(self, sources: Sources) -> None:
        self._sources = [
            Model(source) if isinstance(source, str | os.PathLike) else source
            for source in listed(sources)
        ]
        self._exported: dict[tuple[int, int], list[Model]] = {}

    def at(self, height: int, width: int) -> list[Model]:
        size = height, width
        if size not in self._exported:
            models = (exported(source, size) for source in self._sources)
            self._exported = {size: [model for model in models if isinstance(model, Model)]}
        return self._exported[size]

    def compile(self, kind: str, settings: Handle, height: int, width: int, last: object) -> Handle:
        handles = [model._handle._as_parameter_ for model in self.at(height, width)]
        models = (c.c_void_p * len(handles))(*handles)
        with _compiling:
            return Handle(
                kind, "new", settings, models, c.c_size_t(len(models)), height, width, last
            )
