"""Between users' arrays or tensors and the library's [count][height][width][3]."""

import ctypes as c
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rap._native import ImagesStruct, InputError, encode_all

Array = NDArray[Any]
Values = Any  # a NumPy array, a PyTorch tensor, or what NumPy makes an array of
IMAGES_AT_ONCE = 64  # in a conversion, which bounds its temporary arrays


def is_torch(value: object, kind: str) -> bool:
    """Whoever has a tensor or a module has imported PyTorch, so it need not be imported here."""
    torch: Any = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, kind, None) or torch.nn.Module)


def as_array(values: Values) -> Array:
    if is_torch(values, "Tensor"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def address(array: Array | None) -> c.c_void_p:
    return c.c_void_p(None if array is None else array.ctypes.data)


def grey_levels(pixels: Array) -> Array:
    """What a model of one channel sees of RGB bytes, which is Pillow's convert("L")."""
    levels: Array = (pixels @ np.array([[19595], [38470], [7471]], np.uint32) + 32768) >> 16
    return levels.astype(np.uint8)


@dataclass(frozen=True)
class Form:
    """How a caller keeps images. What is returned takes the same form."""

    channels_first: bool = False
    floats: bool = False
    device: Any = None  # of a tensor
    grey: bool = False  # they have one channel

    def convert(self, array: Array) -> Values:
        """To a tensor, if the images were one."""
        return (
            array if self.device is None else sys.modules["torch"].from_numpy(array).to(self.device)
        )

    def arrange(self, images: Array) -> Values:
        moved = np.moveaxis(images, -1, -3) if self.channels_first else images
        return self.convert(np.ascontiguousarray(moved))

    def restore(self, pixels: Array) -> Values:
        pixels = grey_levels(pixels) if self.grey else pixels
        return self.arrange(pixels / np.float32(255) if self.floats else pixels)


def channels_last(images: Values) -> tuple[Array, Form]:
    """As RGB. Where both layouts fit the shape, three channels go before one, and then tensors have
    their channels first and arrays last."""
    array, tensor = as_array(images), is_torch(images, "Tensor")
    ends = (array.shape[1], array.shape[3]) if array.ndim == 4 else ()
    channels = 3 if 3 in ends else 1
    if channels not in ends or 0 in array.shape:
        raise InputError(
            "images must have the shape (N, 3, H, W) or (N, H, W, 3), or the same with one "
            f"channel, not {array.shape}"
        )
    if array.dtype != np.uint8 and array.dtype.kind != "f":
        raise InputError(f"images must be uint8, or floats from 0 to 1, and not {array.dtype}")
    first = array.shape[1] == channels and (tensor or array.shape[3] != channels)
    form = Form(first, array.dtype != np.uint8, images.device if tensor else None, channels == 1)
    array = array.transpose(0, 2, 3, 1) if first else array
    return np.broadcast_to(array, (*array.shape[:3], 3)), form


def as_bytes(array: Array) -> Array:
    """A copy, so that what a job hashes stays what it attacks, whatever the caller does."""
    if array.dtype == np.uint8:
        return np.array(array, order="C")
    low, high = float(array.min()), float(array.max())
    if not -0.5 <= 255 * low <= 255 * high < 255.5:
        raise InputError(
            f"images of floats must be from 0 to 1 and not normalised, but are from {low:.3g} to {high:.3g}"
        )
    pixels = np.empty(array.shape, np.uint8)
    for at in range(0, len(array), IMAGES_AT_ONCE):
        part = slice(at, at + IMAGES_AT_ONCE)
        pixels[part] = np.rint(array[part].astype(np.float32) * 255)
    return pixels


def _classes(values: Values | None, count: int, name: str) -> Array | None:
    if values is None:
        return None
    array = as_array(values)
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise InputError(
            f"{name} must be {count} whole numbers, one for each image, not {array.dtype} of the shape {array.shape}"
        )
    return np.ascontiguousarray(np.clip(array.astype(np.int64), -1, 2**31 - 1), np.int32)


class Images:
    """Keeps alive what `struct` points to. Without ids, the images are numbered from 0."""

    def __init__(
        self,
        images: Values,
        labels: Values | None = None,
        targets: Values | None = None,
        ids: Iterable[str] | None = None,
    ) -> None:
        array, self.form = channels_last(images)
        self.pixels = as_bytes(array)
        count = len(array)
        self._classes = _classes(labels, count, "labels"), _classes(targets, count, "targets")
        self.ids = [str(name) for name in (range(count) if ids is None else ids)]
        if len(self.ids) != count:
            raise InputError(f"there are {len(self.ids)} ids for {count} images")
        self.struct = c.pointer(
            ImagesStruct(
                *array.shape[:3],
                address(self.pixels),
                encode_all(self.ids),
                *map(address, self._classes),
            )
        )
