"""PyTorch's side of each built-in architecture."""

from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from rap import Model, _export

Array = NDArray[Any]
PHOTOGRAPHS = (
    "chelsea.png", "coffee.png", "rocket.jpg", "astronaut.png", "motorcycle_left.png", "hubble_deep_field.jpg",
    "ihc.png", "retina.jpg",
)  # fmt: skip


class Normalised(nn.Module):
    """A network behind its preprocessing, for pixels in [0, 1]. It computes in its weights' type."""

    def __init__(
        self,
        network: nn.Module,
        mean: tuple[float, ...],
        std: tuple[float, ...],
        size: int | None = None,
    ) -> None:
        super().__init__()
        self.network, self.mean, self.std, self.size = network, mean, std, size
        self.shift = nn.Buffer(torch.tensor(mean).view(1, 3, 1, 1))
        self.scale = nn.Buffer(torch.tensor(std).view(1, 3, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        if self.size and pixels.shape[2:] != (self.size, self.size):
            pixels = functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)
        normalised = (pixels - self.shift) / self.scale
        logits: Tensor = self.network(normalised.to(next(self.network.parameters()).dtype))
        return logits.to(pixels.dtype)


@dataclass
class Twin:
    """The same weights in PyTorch and in the engine."""

    torch: Normalised
    rap: Model


def randomise(network: nn.Module, seed: int = 0, gain: float = 1) -> None:
    """Gives batch norms statistics that a missing term would show in, and that keep activations near 1."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, nn.LayerNorm):
                module.weight.uniform_(0.5, 0.9, generator=generator)
                module.bias.uniform_(-0.2, 0.2, generator=generator)
            if isinstance(module, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(module.weight, generator=generator).mul_(gain)
                if module.bias is not None:
                    module.bias.uniform_(-0.2, 0.2, generator=generator)
            if (
                isinstance(module, nn.BatchNorm2d)
                and module.running_mean is not None
                and module.running_var is not None
            ):
                module.weight.uniform_(0.5, 0.9, generator=generator)
                module.bias.uniform_(-0.2, 0.2, generator=generator)
                module.running_mean.uniform_(-0.2, 0.2, generator=generator)
                module.running_var.uniform_(0.8, 1.2, generator=generator)


class TorchvisionVgg(nn.Module):
    """timm's parameters with torchvision's head, which pools to 7 x 7 first."""

    def __init__(self, vgg: nn.Module) -> None:
        super().__init__()
        self.features, self.pre_logits, self.head = vgg.features, vgg.pre_logits, vgg.head

    def forward(self, x: Tensor) -> Tensor:
        parts: Any = self
        x = functional.adaptive_avg_pool2d(parts.features(x), 7)
        for layer in (parts.pre_logits.fc1, parts.pre_logits.fc2):
            x = functional.relu(functional.conv2d(x, layer.weight, layer.bias))
        logits: Tensor = parts.head.fc(x.flatten(1))
        return logits


def transformers_model(name: str) -> Normalised:
    library: Any = import_module("transformers")  # slow to import, and GPU nodes need not have it
    network, processor = (
        library.AutoModelForImageClassification.from_pretrained(name),
        library.AutoImageProcessor.from_pretrained(name),
    )
    network.register_forward_hook(lambda _module, _inputs, output: output.logits)
    size = network.config.image_size if network.config.model_type == "vit" else None
    return Normalised(network, processor.image_mean, processor.image_std, size)


def torch_model(name: str) -> Normalised:
    """NAME for torchvision's V1 weights, a repository, or random:ARCHITECTURE."""
    if "/" in name and not name.startswith("timm/"):
        return transformers_model(name)
    random, source = name.startswith("random:"), name.removeprefix("random:").removeprefix("timm/")
    network = timm.create_model(
        source if random or "." in source else f"{source}.tv_in1k", pretrained=not random
    )
    config: Any = network.pretrained_cfg
    if random:
        randomise(network)
    if source.startswith("vgg"):
        network = TorchvisionVgg(network)
    size = config["input_size"][-1] if config.get("fixed_input_size") else None
    return Normalised(network, config["mean"], config["std"], size)


def wrap(architecture: str, model: Normalised, classes: int) -> Model:
    state = model.network.state_dict()
    return Model.from_state(architecture, state, classes=classes, mean=model.mean, std=model.std)


def twin(name: str) -> Twin:
    model = torch_model(name)
    random = name.startswith("random:")
    return Twin(model, wrap(name.removeprefix("random:"), model, 1000) if random else Model(name))


def write_onnx(model: Normalised, size: int, path: Path, dynamo: bool = False) -> Path:
    """Raises InputError unless the engine reads the file as PyTorch's logits and input gradient."""
    facts = model.network, size, size, model.mean, model.std
    with _export.plain_pytorch():
        _export.write_onnx(*facts, path, dynamo)
        _export.verify(Model(path), *facts)
    return path


def photographs(count: int, height: int, width: int) -> Array:
    """scikit-image's photographs as bytes; seeded noise where that package is missing."""
    try:
        folder = files("skimage") / "data"
    except ModuleNotFoundError:
        return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)
    pictures = (
        Image.open(str(folder / name)).convert("RGB").resize((width, height))
        for name in PHOTOGRAPHS[:count]
    )
    return np.stack([np.asarray(picture) for picture in pictures])
