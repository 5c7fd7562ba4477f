"""Compares clean predictions with PyTorch's, image for image, on a folder of images of one size."""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from rap import Classifier
from zoo import twin


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="in the NIPS 2017 layout")
    parser.add_argument("--models", required=True)
    arguments = parser.parse_args()
    with (arguments.data / "images.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    labels = np.array([int(row["TrueLabel"]) - 1 for row in rows])
    pixels = np.stack(
        [
            np.asarray(
                Image.open(arguments.data / "images" / f"{row['ImageId']}.png").convert("RGB")
            )
            for row in rows
        ]
    )

    print("| Model | Correct | PyTorch | Same prediction |\n|---|---|---|---|")
    failed = False
    for name in arguments.models.split(","):
        pair = twin(name)
        ours = Classifier(pair.rap).logits(pixels).argmax(1)
        images = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
        theirs = (
            torch.cat([pair.torch(batch) for batch in torch.split(images, 4)]).argmax(1).numpy()
        )
        print(
            f"| {name} | {(ours == labels).sum()} | {(theirs == labels).sum()} | {(ours == theirs).sum()} of {len(rows)} |",
            flush=True,
        )
        failed = failed or bool((ours != theirs).any())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
