"""The toy networks in PyTorch, and small data sets."""

import json
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from rap import Attack
from zoo import Normalised, Twin, randomise, wrap

CLASSES = 10
MEAN, STD = (0.5, 0.4, 0.45), (0.25, 0.2, 0.3)


def conv_norm(inputs, outputs, size, stride):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Toy(nn.Module):
    def __init__(self, smooth, classes):
        super().__init__()
        self.activate = nn.SiLU() if smooth else nn.ReLU()
        self.pool = nn.Identity() if smooth else nn.MaxPool2d(3, 2, 1)
        self.stem = conv_norm(3, 8, 7, 2)
        self.shortcut = conv_norm(8, 16, 1, 2)
        self.down = conv_norm(8, 8, 3, 2)
        self.widen = conv_norm(8, 16, 1, 1)
        self.mix = conv_norm(16, 16, 3, 1)
        self.fc = nn.Linear(16, classes)

    def forward(self, x):
        x = self.pool(self.activate(self.stem(x)))
        x = self.activate(self.widen(self.activate(self.down(x))) + self.shortcut(x))
        return self.fc(self.activate(self.mix(x) + x).mean((2, 3)))


def toy(architecture="toy_smooth", seed=0, classes=CLASSES):
    """Its logits are centred and spread out, so that different images get different classes."""
    network = Toy(architecture == "toy_smooth", classes)
    randomise(network, seed)
    model = Normalised(network, MEAN, STD)
    sample = model(as_input(pictures(40, seed=99)))
    network.fc.weight *= 3 / sample.std(0)[:, None]
    network.fc.bias -= model(as_input(pictures(40, seed=99))).mean(0)
    return Twin(model, wrap(architecture, model, classes))


def save_model(folder, architecture, model, classes=CLASSES, dtype=torch.float32):
    folder.mkdir(parents=True, exist_ok=True)
    state = model.network.state_dict()
    save_file(
        {k: v.to(dtype) if v.is_floating_point() else v for k, v in state.items()},
        folder / "model.safetensors",
    )
    preprocessing = {"mean": model.mean, "std": model.std, "input_size": [3, 32, 32]}
    config = {"architecture": architecture, "num_classes": classes, "pretrained_cfg": preprocessing}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def pictures(count, height=32, width=32, seed=0):
    """Coloured blobs that reach both ends of the pixel range."""
    generator = np.random.default_rng(seed)
    coarse = generator.integers(0, 256, (count, 4, 4, 3), np.uint8)
    smooth = np.stack([np.asarray(Image.fromarray(c).resize((width, height))) for c in coarse])
    return np.clip(1.4 * smooth - 50 + generator.normal(0, 12, smooth.shape), 0, 255).astype(
        np.uint8
    )


@dataclass
class Images:
    pixels: np.ndarray
    ids: list
    labels: np.ndarray
    targets: np.ndarray

    def __post_init__(self):
        self.labels, self.targets = (
            np.array(self.labels, np.int32),
            np.array(self.targets, np.int32),
        )


def attack_on(models, partners, settings):
    """A function of Images. Their targets count only if the settings say so."""
    attack = Attack(
        models, partners=(partners.pixels, partners.labels), settings={"targeted": False} | settings
    )
    return lambda data, observe=None: attack(
        data.pixels, data.labels, data.targets, ids=data.ids, observe=observe
    )


def images(count, height=32, width=32):
    labels = [i % 4 for i in range(count)]
    ids = [f"image-{i}" for i in range(count)]
    return Images(pictures(count, height, width), ids, labels, [label + 5 for label in labels])


def subset(data, order):
    return Images(
        data.pixels[order], [data.ids[i] for i in order], data.labels[order], data.targets[order]
    )


def save_dataset(folder, data):
    """In the NIPS 2017 layout, with the rows in the given order, which is not that of the names."""
    (folder / "images").mkdir(parents=True)
    rows = ["ImageId,URL,TrueLabel,TargetClass,Author"]
    for name, pixels, label, target in zip(
        data.ids, data.pixels, data.labels, data.targets, strict=True
    ):
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
        rows.append(f'{name},none,{label + 1},{target + 1},"Doe, J."')
    (folder / "images.csv").write_text("\n".join(rows) + "\n")
    return folder


def logits(pair, pixels):
    """PyTorch's, for bytes."""
    return pair.torch(as_input(pixels)).numpy()


def as_input(pixels):
    return torch.tensor(pixels / 255, dtype=torch.float32).permute(0, 3, 1, 2)


def purifier_state(dense):
    convs = {"conv_first": (64, 3), ("trunk_conv" if dense else "conv_last"): (3, 64)}
    for i in range(23):
        if dense:
            convs |= {
                f"RRDB_trunk.{i}.RDB{k}.conv{j + 1}": (64 if j == 4 else 32, 64 + 32 * j)
                for k in (1, 2, 3)
                for j in range(5)
            }
        else:
            convs |= {f"recon_trunk.{i}.conv{j}": (64, 64) for j in (1, 2)}
    torch.manual_seed(0)
    state = {
        f"{name}.weight": torch.randn(*shape, 3, 3) * 0.2 / (9 * shape[1]) ** 0.5
        for name, shape in convs.items()
    }
    state["trunk_conv.weight" if dense else "conv_last.weight"] *= 0.2 if dense else 10
    return state | {
        f"{name}.bias": torch.rand(shape[0]) * (0.5 if shape[0] == 3 else 0.01)
        for name, shape in convs.items()
    }
