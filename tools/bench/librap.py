"""Just enough of rap.h, through ctypes, to compare the engine with PyTorch."""

import ctypes as c
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUILD = Path(os.environ.get("RAP_BUILD", Path(__file__).resolve().parents[2] / "build"))

Array = NDArray[Any]
Settings = Mapping[str, object]
# Gets a trace's name, iteration, mix, step, first image and values.
Observer = Callable[[str, int, int, int, int, Array], None]


class RapError(Exception):
    pass


class _Error(c.Structure):
    _fields_ = (("status", c.c_int), ("message", c.c_char * 1024))


class _Parameter(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("values", c.c_void_p),
        ("rank", c.c_int),
        ("shape", c.c_int64 * 4),
    )


class _Images(c.Structure):
    _fields_ = (
        ("count", c.c_size_t),
        ("height", c.c_int),
        ("width", c.c_int),
        ("pixels", c.c_void_p),
        ("ids", c.POINTER(c.c_char_p)),
        ("labels", c.c_void_p),
        ("targets", c.c_void_p),
    )


class _Trace(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("iteration", c.c_int),
        ("mix", c.c_int),
        ("step", c.c_int),
        ("first", c.c_size_t),
        ("count", c.c_size_t),
        ("values", c.POINTER(c.c_float)),
    )


_Observe = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(_Trace))


class _Monitor(c.Structure):
    _fields_ = (
        ("progress", c.c_void_p),
        ("notice", c.c_void_p),
        ("observe", _Observe),
        ("context", c.c_void_p),
    )


@cache
def _library() -> c.CDLL:
    return c.CDLL(str(BUILD / "librap.so"))


def _call(name: str, *arguments: object, returns: Any = c.c_bool) -> Any:
    """Calls a function whose last parameter is the error."""
    function = getattr(_library(), name)
    function.restype = returns
    error = _Error()
    result = function(*arguments, c.byref(error))
    if not result:
        raise RapError(error.message.decode())
    return result


def _pointer(array: Array) -> c.c_void_p:
    return array.ctypes.data_as(c.c_void_p)


class _Object:
    def __init__(self, kind: str, constructor: str, *arguments: object) -> None:
        self.handle = c.c_void_p(_call(constructor, *arguments, returns=c.c_void_p))
        weakref.finalize(self, getattr(_library(), f"rap_{kind}_free"), self.handle)


def _settings(values: Settings) -> _Object:
    settings = _Object("settings", "rap_settings_new")
    for key, value in values.items():
        _call("rap_settings_set", settings.handle, key.encode(), str(value).encode())
    return settings


class Model(_Object):
    def __init__(self, constructor: str, *arguments: object, keep: object = None) -> None:
        super().__init__("model", constructor, *arguments)
        self.keep = keep
        self.classes: int = _library().rap_model_classes(self.handle)

    @staticmethod
    def open(name: str | Path) -> "Model":
        return Model("rap_model_open", str(name).encode(), None)

    @staticmethod
    def wrap(
        architecture: str,
        state: Mapping[str, Array],
        classes: int,
        mean: Sequence[float],
        std: Sequence[float],
    ) -> "Model":
        arrays = {
            name.encode(): np.ascontiguousarray(value, np.float32) for name, value in state.items()
        }
        parameters = (_Parameter * len(arrays))(
            *(
                _Parameter(name, _pointer(a), a.ndim, (c.c_int64 * 4)(*a.shape))
                for name, a in arrays.items()
            )
        )
        triple = c.c_float * 3
        arguments = (
            architecture.encode(),
            classes,
            triple(*mean),
            triple(*std),
            parameters,
            c.c_size_t(len(arrays)),
        )
        return Model("rap_model_wrap", *arguments, keep=arrays)


def _handles(models: Sequence[Model]) -> tuple[object, c.c_size_t]:
    return (c.c_void_p * len(models))(*(m.handle for m in models)), c.c_size_t(len(models))


class Classifier(_Object):
    def __init__(
        self,
        models: Sequence[Model],
        height: int,
        width: int,
        settings: Settings,
        gradients: bool = True,
    ) -> None:
        chosen = _settings(settings)
        super().__init__(
            "classifier",
            "rap_classifier_new",
            chosen.handle,
            *_handles(models),
            height,
            width,
            gradients,
        )
        self.classes = models[0].classes

    def logits(self, pixels: Array) -> Array:
        """For bytes in [count][height][width][3] order."""
        pixels = np.ascontiguousarray(pixels, np.uint8)
        logits = np.empty((len(pixels), self.classes) if self.classes else pixels.shape, np.float32)
        _call(
            "rap_classifier_logits",
            self.handle,
            c.c_size_t(len(pixels)),
            _pointer(pixels),
            _pointer(logits),
        )
        return logits

    def gradient(self, pixels: Array, weights: Array) -> tuple[Array, Array]:
        """The logits of pixels in [0, 1], and the gradient of their weighted sum."""
        pixels, weights = (np.ascontiguousarray(a, np.float32) for a in (pixels, weights))
        logits, gradient = np.empty_like(weights), np.empty_like(pixels)
        arrays = map(_pointer, (pixels, weights, logits, gradient))
        _call("rap_classifier_gradient", self.handle, c.c_size_t(len(pixels)), *arrays)
        return logits, gradient


class Images:
    def __init__(
        self, pixels: Array, ids: Sequence[str], labels: Sequence[int], targets: Sequence[int]
    ) -> None:
        self.pixels = np.ascontiguousarray(pixels, np.uint8)
        self.ids = list(ids)
        self.labels, self.targets = np.array(labels, np.int32), np.array(targets, np.int32)
        names = (c.c_char_p * len(ids))(*(name.encode() for name in ids))
        self.struct = _Images(
            *self.pixels.shape[:3],
            _pointer(self.pixels),
            names,
            _pointer(self.labels),
            _pointer(self.targets),
        )


class Attack(_Object):
    def __init__(self, models: Sequence[Model], partners: Images, settings: Settings) -> None:
        """The partners also give the images' size."""
        chosen = _settings(settings)
        size = partners.pixels.shape[1:3]
        super().__init__(
            "attack",
            "rap_attack_new",
            chosen.handle,
            *_handles(models),
            *size,
            c.byref(partners.struct),
        )

    def run(self, clean: Images, observer: Observer | None = None) -> Array:
        def observe(_context: object, pointer: Any) -> None:
            trace = pointer.contents
            values = np.ctypeslib.as_array(trace.values, (trace.count, *clean.pixels.shape[1:]))
            if observer:
                observer(
                    trace.name.decode(),
                    trace.iteration,
                    trace.mix,
                    trace.step,
                    trace.first,
                    values.copy(),
                )

        monitor = _Monitor(observe=_Observe(observe)) if observer else _Monitor()
        adversarial = np.empty_like(clean.pixels)
        _call(
            "rap_attack_run",
            self.handle,
            c.byref(clean.struct),
            _pointer(adversarial),
            c.byref(monitor),
        )
        return adversarial
