"""Compares a model's logits and input gradient with those of the module that it was made from."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rap._classifier import Classifier
from rap._model import Model
from rap._native import InputError
from rap._watch import may_alter_gradient, outputs_of

LOGIT_TOLERANCE = 1e-4  # each is relative to the norm
MAX_LOGIT_TOLERANCE = 1e-2
GRADIENT_TOLERANCE = 1e-3
NUDGE = 1e-5  # of a pixel: ten to a hundred times what rounding in fp32 amounts to


def probe_images(channels: int, height: int, width: int) -> Tensor:
    """Seeded: one smooth and one of noise. No two pixels tie, and none is at an end of the range."""
    generator = torch.Generator().manual_seed(0)
    coarse = torch.rand(1, channels, 5, 5, generator=generator)
    smooth = nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    noise = torch.rand(2, channels, height, width, generator=generator)
    return 0.001 + 0.998 * torch.cat([0.96 * smooth + 0.04 * noise[:1], noise[1:]])


def normalised(images: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    shift, scale = (torch.tensor(list(map(float, v))).view(-1, 1, 1) for v in (mean, std))
    return (images - shift) / scale


def _distance(ours: Tensor, theirs: Tensor) -> float:
    """The largest over the images. It is 0 between zeros, and infinite if shapes or NaNs forbid it."""
    if ours.shape != theirs.shape:
        return torch.inf
    ours, theirs = ours.detach().double().flatten(1), theirs.detach().double().flatten(1)
    ratios = (ours - theirs).norm(dim=1) / theirs.norm(dim=1).clamp(min=1e-300)
    return float(ratios.nan_to_num(torch.inf).max())


class _Reference:
    """PyTorch's side, for pixels from 0 to 1. Its gradient is that of sum(logits * weights)."""

    def __init__(
        self, network: nn.Module, mean: Sequence[float], std: Sequence[float], weights: Tensor
    ) -> None:
        self.network, self.mean, self.std, self.weights = network, mean, std, weights
        self.chosen = 0  # which of outputs() are the logits

    def outputs(self, pixels: Tensor) -> list[Tensor]:
        """The engine leaves out a final softmax and a background class."""
        outputs = outputs_of(self.network, normalised(pixels, self.mean, self.std))
        rows = (z.reshape(len(z) if z.ndim else 1, -1) for z in outputs)
        return [z[:, 1:] if z.shape[1] == 1001 else z for z in rows]

    def logits(self, pixels: Tensor) -> Tensor:
        return self.outputs(pixels)[self.chosen]

    def gradient(self, pixels: Tensor) -> Tensor:
        pixels = pixels.clone().requires_grad_()
        total = (self.logits(pixels) * self.weights).sum()
        if not total.requires_grad:
            return torch.zeros_like(pixels)
        return torch.autograd.grad(total, pixels, materialize_grads=True)[0]

    def backward_is_derivative(self, pixels: Tensor, difference: Tensor) -> bool:
        """Whether autograd agrees with finite differences along `difference`. That is decided in
        fp64, where no ReLU flips. A module that cannot compute in fp64 gets the benefit of doubt."""
        if not may_alter_gradient(
            self.network, normalised(pixels.clone().requires_grad_(), self.mean, self.std)
        ):
            return True
        exact = copy.copy(self)
        exact.network = copy.deepcopy(self.network).double()
        x, size = pixels.double(), float(difference.norm())
        direction = difference.double() / size
        try:
            claimed, start = float((exact.gradient(x) * direction).sum()), exact.logits(x)
            first, second = (
                float(((exact.logits(x + step * direction) - start) * self.weights).sum()) / step
                for step in (1e-8, -2e-8)
            )
        except RuntimeError:
            return True
        measurable = first != 0 and abs(first - second) < 0.05 * size
        return not measurable or abs(claimed - first) < 0.25 * size


def verify(
    model: Model,
    network: nn.Module,
    height: int,
    width: int,
    mean: Sequence[float],
    std: Sequence[float],
    *,
    gradient: bool = True,
) -> None:
    """Raises InputError unless they agree at this size. A victim needs no `gradient`."""
    images, generator = probe_images(len(mean), height, width), torch.Generator().manual_seed(1)
    weights = torch.randn(len(images), model.classes, generator=generator)
    nudge = NUDGE * torch.randn(images.shape, generator=generator)
    sides = images + nudge, images - nudge
    classifier, reference = Classifier(model, device="cpu"), _Reference(network, mean, std, weights)
    logits, ours = (
        classifier.gradient(images, weights) if gradient else (classifier.logits(images), None)
    )

    errors = [_distance(logits, output) for output in reference.outputs(images)]
    error = min(errors)
    reference.chosen = errors.index(error)
    # A network that amplifies rounding amplifies the nudge too.
    if error > MAX_LOGIT_TOLERANCE or (
        error > LOGIT_TOLERANCE and error > _distance(*map(reference.logits, sides))
    ):
        raise InputError(
            f"after export, its logits differ from PyTorch's by {error:.1e} of their size; it must "
            "return logits, and treat each image of a batch alone"
        )
    if ours is None:
        return

    theirs = reference.gradient(images)
    error = _distance(ours, theirs)
    if error <= GRADIENT_TOLERANCE:
        return
    # Rounding flips the ReLUs and maxima that are about to switch, and in a deep network that moves
    # the gradient by percents. Between x + d and x - d, PyTorch flips the same ones and more.
    rounding = _distance(*map(reference.gradient, sides))
    if not error <= 2 * rounding < torch.inf or not reference.backward_is_derivative(
        images, ours - theirs
    ):
        raise InputError(
            f"after export, its input gradient differs from PyTorch's by {min(error, 1e3):.1e} of its "
            "size, which is not rounding; an export cannot hold a custom backward pass, a backward "
            "hook, detach() or no_grad()"
        )
