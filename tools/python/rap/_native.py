"""librap through ctypes, which releases the GIL during every call. The structs are those of rap.h."""

import ctypes as c
import os
import weakref
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

RAP_INPUT = 1


class Error(Exception):
    """Memory, a disk, the network, a device or arithmetic failed."""

    __module__ = "rap"


class InputError(Error, ValueError):
    """A setting, file or argument is wrong."""

    __module__ = "rap"


class ErrorStruct(c.Structure):
    _fields_ = (("status", c.c_int), ("message", c.c_char * 1024))


class ParameterStruct(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("values", c.c_void_p),
        ("rank", c.c_int),
        ("shape", c.c_int64 * 4),
    )


class ImagesStruct(c.Structure):
    _fields_ = (
        ("count", c.c_size_t),
        ("height", c.c_int),
        ("width", c.c_int),
        ("pixels", c.c_void_p),
        ("ids", c.POINTER(c.c_char_p)),
        ("labels", c.c_void_p),
        ("targets", c.c_void_p),
    )


class TraceStruct(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("iteration", c.c_int),
        ("mix", c.c_int),
        ("step", c.c_int),
        ("first", c.c_size_t),
        ("count", c.c_size_t),
        ("values", c.POINTER(c.c_float)),
    )


OnProgress = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_char_p, c.c_char_p, c.c_double, c.c_double)
OnNotice = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
OnTrace = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(TraceStruct))


class MonitorStruct(c.Structure):
    _fields_ = (
        ("progress", OnProgress),
        ("notice", OnNotice),
        ("observe", OnTrace),
        ("context", c.c_void_p),
    )


class JobStruct(c.Structure):
    _fields_ = (
        ("settings", c.c_void_p),
        ("inputs", c.POINTER(c.c_char_p)),
        ("input_count", c.c_size_t),
        ("images", c.POINTER(ImagesStruct)),
        ("clean", c.POINTER(ImagesStruct)),
        ("output", c.c_char_p),
        ("per_image", c.c_bool),
        ("monitor", c.POINTER(MonitorStruct)),
    )


def native_file(folder: str, name: str) -> Path:
    """A wheel holds an installation. A checkout has its build folder."""
    package = Path(__file__).resolve().parent
    if (package / "native").is_dir():
        return package / "native" / folder / name
    return Path(os.environ.get("RAP_BUILD") or package.parents[2] / "build") / name


@cache
def function(name: str, returns: Any) -> Any:
    found = c.CDLL(str(native_file("lib", "librap.so")))[name]
    found.restype = returns
    return found


def version() -> str:
    """That of the engine, which results record."""
    return str(function("rap_version_string", c.c_char_p)().decode())


def call(name: str, *arguments: object, returns: Any = c.c_bool) -> Any:
    """Calls a function whose last parameter is the error."""
    error = ErrorStruct()
    result = function(name, returns)(*arguments, c.byref(error))
    if not result:
        kind = InputError if error.status == RAP_INPUT else Error
        raise kind(error.message.decode(errors="replace"))
    return result


def call_for_text(name: str, *arguments: object) -> str:
    address = c.c_void_p(call(name, *arguments, returns=c.c_void_p))
    try:
        return c.string_at(address).decode(errors="replace")
    finally:
        c.CDLL(None).free(address)


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} holds a NUL character")
    return encoded


def encode_all(texts: Iterable[str | os.PathLike[str]]) -> c.Array[c.c_char_p]:
    encoded = list(map(encode, texts))
    return (c.c_char_p * len(encoded))(*encoded)


class Handle:
    """Owns one of the library's objects, and stands for it in calls."""

    def __init__(self, kind: str, verb: str, *arguments: object) -> None:
        self._as_parameter_ = c.c_void_p(call(f"rap_{kind}_{verb}", *arguments, returns=c.c_void_p))
        finalizer = weakref.finalize(self, function(f"rap_{kind}_free", None), self._as_parameter_)
        finalizer.atexit = False  # another thread may still be using it


def _text_of(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_text_of, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def new_settings(values: Mapping[str, object]) -> Handle:
    """None leaves a setting at its default, and a list is joined by commas."""
    settings = Handle("settings", "new")
    for key, value in values.items():
        if value is not None:
            plain = value.tolist() if hasattr(value, "tolist") else value  # arrays and tensors
            call("rap_settings_set", settings, encode(key), encode(_text_of(plain)))
    return settings


def merge(
    settings: Mapping[str, object] | None, options: Mapping[str, object]
) -> dict[str, object]:
    """Keyword arguments are spelt with underscores."""
    merged = {key.replace("_", "-"): value for key, value in options.items() if value is not None}
    if twice := merged.keys() & (settings or {}).keys():
        raise InputError(f"{min(twice)} is given twice")
    return merged | dict(settings or {})
