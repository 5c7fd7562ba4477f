"""PyTorch's side of each built-in architecture."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from librap import Array, Model

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
PHOTOGRAPHS = (
    "chelsea.png", "coffee.png", "rocket.jpg", "astronaut.png", "motorcycle_left.png", "hubble_deep_field.jpg",
    "ihc.png", "retina.jpg",
)  # fmt: skip


class Normalised(nn.Module):
    """A network behind its preprocessing, for pixels in [0, 1]. It computes in its weights' type."""

    def __init__(self, network: nn.Module, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.network, self.mean, self.std = network, mean, std
        self.shift = nn.Buffer(torch.tensor(mean).view(1, 3, 1, 1))
        self.scale = nn.Buffer(torch.tensor(std).view(1, 3, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        normalised = (pixels - self.shift) / self.scale
        logits: Tensor = self.network(normalised.to(next(self.network.parameters()).dtype))
        return logits.to(pixels.dtype)


@dataclass
class Twin:
    """The same weights in PyTorch and in the engine."""

    torch: Normalised
    rap: Model


def randomise(network: nn.Module, seed: int = 0) -> None:
    """Gives batch norms statistics that a missing term would show in, and that keep activations near 1."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(module.weight, generator=generator)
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


def torch_model(name: str) -> Normalised:
    """A catalogue name, or random:ARCHITECTURE."""
    network = torchvision.models.get_model(name.removeprefix("random:"))
    if name.startswith("random:"):
        randomise(network)
    else:
        network.load_state_dict(
            load_file(hf_hub_download(f"timm/{name}.tv_in1k", "model.safetensors"))
        )
    return Normalised(network, *IMAGENET)


def wrap(architecture: str, model: Normalised, classes: int) -> Model:
    state = {name: value.float().numpy() for name, value in model.network.state_dict().items()}
    return Model.wrap(architecture, state, classes, model.mean, model.std)


def twin(name: str) -> Twin:
    model = torch_model(name)
    random = name.startswith("random:")
    return Twin(
        model, wrap(name.removeprefix("random:"), model, 1000) if random else Model.open(name)
    )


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
