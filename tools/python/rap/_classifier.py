"""Logits and input gradients."""

import ctypes as c
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rap._arrays import Array, Form, Values, address, as_array, channels_last, is_torch
from rap._model import Ensemble, Shape, Sources
from rap._native import Handle, InputError, call, function, new_settings

KEPT_SIZES = 4  # each holds a copy of the weights


class Classifier:
    """The mean logit of some models. It compiles for each size of image, and follows modules.

    Floats are taken as they are, with 0 for black and 1 for white. A call's results are tensors if
    its images are. The precision "auto" is fp32 here.
    """

    def __init__(
        self,
        models: Sources,
        *,
        device: str = "auto",
        precision: str = "auto",
        weights: Sequence[float] | None = None,
    ) -> None:
        self._settings = new_settings(
            {"device": device, "precision": precision, "weights": weights}
        )
        self._ensemble = Ensemble(models, canvases=False)
        self._compiled: dict[tuple[Shape, bool], tuple[Handle, int]] = {}
        self._lock = threading.Lock()

    def _compile(self, images: Array, form: Form, gradients: bool) -> tuple[Handle, int]:
        """Also returns the number of classes."""
        _, height, width, _ = images.shape
        shape = height, width, form.grey
        key = shape, gradients
        if self._ensemble.refresh():
            self._compiled.clear()
        known = self._compiled.pop(key, None)  # so that it becomes the latest
        self._compiled[key] = known or (
            self._ensemble.compile("classifier", self._settings, *key),
            self._ensemble.at(shape)[0].classes,
        )
        if len(self._compiled) > KEPT_SIZES:
            del self._compiled[next(iter(self._compiled))]
        return self._compiled[key]

    @staticmethod
    def _batches(handle: Handle, images: Array) -> Iterator[tuple[slice, c.c_size_t, Array]]:
        """Between two of them, Python can act on Ctrl-C."""
        most = function("rap_classifier_batch", c.c_size_t)(handle)
        for at in range(0, len(images), most):
            part = slice(at, at + most)
            yield part, c.c_size_t(len(images[part])), images[part]

    def logits(self, images: Values) -> Values:
        """Of the shape (N, classes). A purifier gives its images, with their channels last."""
        array, form = channels_last(images)
        with self._lock:
            handle, classes = self._compile(array, form, gradients=False)
            logits = np.empty((len(array), classes) if classes else array.shape, np.float32)
            for part, count, batch in self._batches(handle, array):
                pixels = np.ascontiguousarray(batch, np.float32 if form.floats else np.uint8)
                given, made = address(pixels), address(logits[part])
                if form.floats:
                    call("rap_classifier_gradient", handle, count, given, None, made, None)
                else:
                    call("rap_classifier_logits", handle, count, given, made)
        return form.convert(logits)

    def gradient(self, images: Values, weights: Values) -> tuple[Values, Values]:
        """The logits, and the gradient of sum(logits * weights) at the images from 0 to 1."""
        array, form = channels_last(images)
        factors = np.ascontiguousarray(as_array(weights), np.float32)
        with self._lock:
            handle, classes = self._compile(array, form, gradients=True)
            if factors.shape != (len(array), classes):
                raise InputError(
                    f"weights must have the logits' shape {len(array), classes}, not {factors.shape}"
                )
            logits, gradient = np.empty_like(factors), np.empty(array.shape, np.float32)
            for part, count, batch in self._batches(handle, array):
                pixels = np.ascontiguousarray(batch if form.floats else batch / 255, np.float32)
                arrays = pixels, factors[part], logits[part], gradient[part]
                call("rap_classifier_gradient", handle, count, *map(address, arrays))
        if form.grey:  # its one channel went to all three
            gradient = gradient.sum(-1, keepdims=True)
        return form.convert(logits), form.arrange(gradient)

    def __call__(self, images: Values) -> Values:
        """The logits. For a tensor, PyTorch can differentiate them."""
        if not is_torch(images, "Tensor"):
            return self.logits(images)
        from rap import _autograd

        step: Any = _autograd.Logits
        return step.apply(self, images)
