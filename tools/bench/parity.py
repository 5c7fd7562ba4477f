"""Compares logits and input gradients with PyTorch's, and both with float64.

A gradient's error comes from the few ReLUs and maxima that rounding flips, so it differs a
hundredfold between images. The figures are therefore relative errors over all images together.
"""

import argparse
import copy
import sys
from dataclasses import dataclass

import numpy as np
import torch

from rap import Classifier, Error
from zoo import Array, Normalised, Twin, photographs, twin


@dataclass
class Errors:
    logits: float  # against PyTorch's fp32
    fp32: float  # gradients, against float64
    torch_fp32: float
    bf16: float | None  # gradients, against PyTorch's fp32; None if the device has no bf16
    torch_bf16: float | None

    def failures(self, pretrained: bool) -> list[str]:
        """Random weights flip so few ReLUs that luck decides the ratio, so they get a floor."""
        checks = {
            "logits": self.logits <= 1e-4,
            "fp32 gradients": self.fp32 <= max(2 * self.torch_fp32, 0 if pretrained else 0.01),
            "bf16 gradients": self.bf16 is None
            or self.torch_bf16 is None
            or self.bf16 <= self.torch_bf16,
        }
        return [name for name, passed in checks.items() if not passed]


def distance(a: Array, b: Array) -> float:
    return float(np.linalg.norm(a.astype(np.float64) - b) / np.linalg.norm(b))


def torch_gradient(
    model: Normalised, pixels: Array, weights: Array, dtype: torch.dtype, device: str = "cpu"
) -> tuple[Array, Array]:
    """Logits and gradients in the engine's layout. bf16 is autocast, as PyTorch recommends it."""
    exact = torch.float64 if dtype == torch.float64 else torch.float32
    model = copy.deepcopy(model).to(device, exact)
    logits, gradients = [], []
    for image, weight in zip(pixels, weights, strict=True):
        x = (
            torch.tensor(image[None], dtype=exact, device=device)
            .permute(0, 3, 1, 2)
            .requires_grad_()
        )
        with torch.autocast(device, torch.bfloat16, enabled=dtype == torch.bfloat16):
            z = model(x)
        (gradient,) = torch.autograd.grad(
            z, x, torch.tensor(weight[None], dtype=exact, device=device)
        )
        logits.append(z.detach().cpu().numpy())
        gradients.append(gradient.permute(0, 2, 3, 1).cpu().numpy())
    return np.concatenate(logits), np.concatenate(gradients)


def measure(pair: Twin, images: Array, device: str) -> Errors:
    """The gradient is that of the cross-entropy towards a seeded class."""
    torch.backends.cudnn.allow_tf32 = False
    peer = "cuda" if device == "cuda" and torch.cuda.is_available() else "cpu"
    pixels = (images / 255).astype(np.float32)
    weights = np.full((len(images), pair.rap.classes), 1 / pair.rap.classes, np.float32)
    weights[
        np.arange(len(images)), np.random.default_rng(0).integers(0, pair.rap.classes, len(images))
    ] -= 1

    def ours(precision: str) -> tuple[Array, Array]:
        return Classifier(pair.rap, device=device, precision=precision).gradient(pixels, weights)

    _, exact = torch_gradient(pair.torch, pixels, weights, torch.float64, peer)
    their_logits, theirs = torch_gradient(pair.torch, pixels, weights, torch.float32, peer)
    logits, gradient = ours("fp32")
    errors = Errors(
        distance(logits, their_logits),
        distance(gradient, exact),
        distance(theirs, exact),
        None,
        None,
    )
    try:
        errors.bf16 = distance(ours("bf16")[1], theirs)
    except Error as error:
        if "no bf16" not in str(error):
            raise
        return errors
    errors.torch_bf16 = distance(
        torch_gradient(pair.torch, pixels, weights, torch.bfloat16, peer)[1], theirs
    )
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="resnet18,resnet50")
    parser.add_argument("--sizes", default="224,299,330")
    parser.add_argument("--images", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    print(
        "| Model | Size | Logits | fp32 gradient | PyTorch's | bf16 gradient | PyTorch's | Beyond the limit |"
    )
    print("|---|---|---|---|---|---|---|---|")
    failed = False
    for name in arguments.models.split(","):
        pair = twin(name)
        for size in map(int, arguments.sizes.split(",")):
            e = measure(pair, photographs(arguments.images, size, size), arguments.device)
            failures = e.failures(pretrained=not name.startswith("random:"))
            halves = " | ".join(
                "-" if value is None else f"{value:.3f}" for value in (e.bf16, e.torch_bf16)
            )
            print(
                f"| {name} | {size} | {e.logits:.1e} | {e.fp32:.1e} | {e.torch_fp32:.1e} | {halves} | {', '.join(failures) or 'none'} |",
                flush=True,
            )
            failed = failed or bool(failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
