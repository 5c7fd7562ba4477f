"""Turns one of CIFAR-10's pickled batches into a data set, without running any code from it."""

import pickle
from pathlib import Path

import numpy as np
from PIL import Image

from checkpoints import Reader

CLASSES = 10


def is_batch(path: Path) -> bool:
    return path.is_file() and path.name.startswith(("test_batch", "data_batch_"))


def unpack(path: Path, folder: Path) -> int:
    """Each target is the class after the label, as in BlackboxBench. Returns the count."""
    try:
        with path.open("rb") as file:
            batch = Reader(file, {}).load()
        raw, labels = batch["data"].state[-1].encode("latin1"), list(map(int, batch["labels"]))
    except (pickle.UnpicklingError, EOFError, AttributeError, TypeError, KeyError) as error:
        raise ValueError(f"{path} is not a batch of CIFAR-10: {error}") from None
    images = np.frombuffer(raw, np.uint8).reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1)
    (folder / "images").mkdir(parents=True)
    rows = ["filename,label,targeted_label\n"]
    for index, (pixels, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(pixels).save(folder / "images" / f"{index:05}.png")
        rows.append(f"{index:05}.png,{label},{(label + 1) % CLASSES}\n")
    with (folder / "labels.csv").open("x") as table:
        table.writelines(rows)
    return len(labels)
