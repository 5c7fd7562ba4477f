import copy
import json
from dataclasses import dataclass
from pathlib import Path

import toys
from toys import Images
from zoo import Twin


@dataclass
class Scene:
    """A small data set, a surrogate and a victim on disk."""

    folder: Path
    images: Images
    surrogate: Twin
    victim: Twin

    def __post_init__(self):
        self.data = toys.save_dataset(self.folder / "data", self.images)
        self.surrogate_folder = toys.save_model(
            self.folder / "surrogate", "toy_relu", self.surrogate.torch
        )
        self.victim_folder = toys.save_model(
            self.folder / "victim", "toy_smooth", self.victim.torch
        )
        self.output = self.folder / "run.h5"
        self.parts = self.folder / "run.h5.parts"

    def attack(
        self, *options, data=None, output=None, surrogate=None, method="mtdi+rap", iterations=3
    ):
        return (
            *(
                "attack",
                data or self.data,
                "-o",
                output or self.output,
                "--surrogate",
                surrogate or self.surrogate_folder,
            ),
            *("--method", method, "--iterations", iterations, *options),
        )


def working_scene(folder, count=40):
    """Its labels are the surrogate's own predictions, and its victim is nearly the same model."""
    surrogate, pixels = toys.toy("toy_relu"), toys.pictures(count)
    labels = toys.logits(surrogate, pixels).argmax(1)
    images = Images(pixels, [f"image-{i}" for i in range(count)], labels, (labels + 3) % 10)
    scene = Scene(folder, images, surrogate, toys.toy())
    scene.victim_folder = variant(scene, "victim", weight=0.2)
    return scene


def variant(scene, name, order=slice(None), weight=0.0, **preprocessing):
    """A copy of the surrogate with its classes reordered, a weight moved or another mean or std."""
    model = copy.deepcopy(scene.surrogate.torch)
    head = model.network.fc
    head.weight.data, head.bias.data = (
        head.weight.data[order].clone(),
        head.bias.data[order].clone(),
    )
    head.weight.data[0, 0] += weight
    folder = toys.save_model(scene.folder / name, "toy_relu", model, classes=len(head.bias))
    config = json.loads((folder / "config.json").read_text())
    config["pretrained_cfg"] |= preprocessing
    (folder / "config.json").write_text(json.dumps(config))
    return folder
