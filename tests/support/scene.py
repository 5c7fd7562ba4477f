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

    def attack(self, *options, data=None, output=None, method="mtdi+rap", iterations=3):
        return (
            *(
                "attack",
                data or self.data,
                "-o",
                output or self.output,
                "--surrogate",
                self.surrogate_folder,
            ),
            *("--method", method, "--iterations", iterations, *options),
        )
