"""Models: by name, from a state dict, or from a PyTorch module."""

from __future__ import annotations

import contextlib
import ctypes as c
import hashlib
import os
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from rap._arrays import Values, address, as_array, is_torch
from rap._monitor import Monitor, Progress
from rap._native import Handle, InputError, ParameterStruct, encode, function
from rap._scratch import Scratch

if TYPE_CHECKING:
    from torch import nn

    from rap._snapshot import Snapshot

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

    @property
    def channels(self) -> int:
        """3, or 1 for a model that sees the grey levels of Pillow's convert("L")."""
        return int(function("rap_model_channels", c.c_int)(self._handle))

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
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        name: str | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> Model:
        """Exports the module as it is now, and refuses it unless logits and gradients then match.

        The module gets (pixels - mean) / std, for pixels from 0 to 1. Without either, a timm model
        gets the normalisation of its pretrained_cfg, and any other the pixels. Images are resized to
        `size`, unless the architecture is built in. `name` is what results call it. `path` asks for
        an .onnx file and keeps it, for the command.
        """
        if name is not None and (not name or set(name) & set("=/,+")):
            raise InputError("a model's name must not be empty, or hold any of = / , +")
        if path is not None and (Path(path).suffix != ".onnx" or os.path.lexists(path)):
            raise InputError(f"{path} must end in .onnx, and must not exist yet")
        height, width = (size, size) if isinstance(size, int) else size
        return _import(module, [(height, width)], mean=mean, std=std, name=name, path=path)


def _import(
    module: nn.Module,
    sizes: Sequence[tuple[int, int]],
    *,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    name: str | None = None,
    path: str | os.PathLike[str] | None = None,
    grey: bool = False,
    gradient: bool = True,
    canvases: bool = True,
) -> Model:
    from rap import _built_in, _export

    kind, folder = type(_export.unwrapped(module)).__name__, Scratch()
    file = folder.path / "model.onnx"

    def proved(source: _export.Source, location: Path, weights: Path) -> Model:
        alias = name or f"{kind}-{hashlib.sha256(weights.read_bytes()).hexdigest()[:6]}"
        model = Model(f"{alias}={location}")
        _export.verify(model, *source.facts, gradient=gradient)
        model._held = folder
        return model

    try:
        with _export.plain_pytorch():
            source = _export.Source(module, sizes, mean, std, (1, 3) if grey else (3, 1))
            if path is None and (weights := _built_in.write_folder(source, folder.path)):
                with contextlib.suppress(InputError):  # it differs in some way that an export holds
                    return proved(source, folder.path, weights)
            _export.write_onnx(*source.facts, file)
            if canvases:
                _export.prove_canvases(*source.facts, file, gradient=gradient)
            model = proved(source, file, file)
    except InputError as refusal:
        cause = str(refusal).replace(f"{file}: ", "")
        raise InputError(f"{kind} cannot be imported: {cause}") from refusal.__cause__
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


def exported(
    source: Source,
    size: tuple[int, int] | None,
    *,
    grey: bool = False,
    gradient: bool = True,
    canvases: bool = True,
) -> str | os.PathLike[str] | Model:
    """A module becomes a model for images of this size. A timm model that takes only its own size,
    such as a ViT, becomes one that resizes them."""
    if isinstance(source, str | os.PathLike | Model):
        return source
    if not is_torch(source, "Module"):
        raise InputError(
            f"a model is a name, a Model or a torch.nn.Module, not {type(source).__name__}"
        )
    if size is None:
        raise InputError("with images in files, a module needs size=, or Model.from_torch")
    from rap._export import unwrapped

    config = getattr(unwrapped(source), "pretrained_cfg", None)
    own = config.get("input_size") if isinstance(config, dict) else None
    sizes = [size, (own[-2], own[-1])] if own else [size]
    return _import(source, sizes, grey=grey, gradient=gradient, canvases=canvases)


def check_grey(models: Iterable[Model]) -> None:
    """An attack through three channels would be returned as one, which is another image."""
    if any(model.channels != 1 for model in models):
        raise InputError(
            "the images have one channel and a surrogate takes three; repeat the channel to attack it"
        )


# The height and width of images, and whether they have one channel.
Shape: TypeAlias = tuple[int, int, bool]


class Ensemble:
    """Opens names at once, and exports modules when the images' shape is known."""

    def __init__(self, sources: Sources, *, canvases: bool) -> None:
        """With `canvases`, a module is also proved at the sizes that DI gives it."""
        self._canvases = canvases
        self._sources = [
            Model(source) if isinstance(source, str | os.PathLike) else source
            for source in listed(sources)
        ]
        self._exported: dict[Shape, list[Model]] = {}
        self._snapshots: list[Snapshot] = []

    def refresh(self) -> bool:
        """Whether a module has changed since the last call, so that what was compiled is stale."""
        modules: list[Any] = [source for source in self._sources if is_torch(source, "Module")]
        if not modules or (self._snapshots and all(s.is_current() for s in self._snapshots)):
            return False
        from rap._snapshot import Snapshot

        self._exported = {}
        self._snapshots = [Snapshot(module) for module in modules]
        return True

    def at(self, shape: Shape) -> list[Model]:
        if shape not in self._exported:
            height, width, grey = shape
            models = (
                exported(source, (height, width), grey=grey, canvases=self._canvases)
                for source in self._sources
            )
            self._exported = {shape: [model for model in models if isinstance(model, Model)]}
        return self._exported[shape]

    def compile(self, kind: str, settings: Handle, shape: Shape, last: object) -> Handle:
        handles = [model._handle._as_parameter_ for model in self.at(shape)]
        models = (c.c_void_p * len(handles))(*handles)
        with _compiling:
            return Handle(kind, "new", settings, models, c.c_size_t(len(models)), *shape[:2], last)
