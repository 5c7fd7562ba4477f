"""A classifier as a step in PyTorch's autograd."""

from typing import Any

import torch
from torch import Tensor


class Logits(torch.autograd.Function):
    """The engine keeps nothing between calls, so the backward pass runs forward again."""

    @staticmethod
    def forward(context: Any, classifier: Any, images: Tensor) -> Tensor:
        context.classifier = classifier
        context.save_for_backward(images)
        logits: Tensor = classifier.logits(images)
        return logits

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, weights: Tensor) -> tuple[None, Tensor]:
        return None, context.classifier.gradient(*context.saved_tensors, weights)[1]
