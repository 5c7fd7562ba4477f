"""Turns a pickled batch of CIFAR-10 or CIFAR-100 into a data set, without running any code from it."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from checkpoints import Reader

CLASSES = {"labels": 10, "fine_labels": 100}  # by the key under which a batch has its labels


class BatchReader(Reader):
    """Python 3 pickles an array's bytes in other ways than the published Python 2 files do."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in {("_codecs", "encode"), ("numpy._core.numeric", "_frombuffer")}:
            return lambda contents, *_: contents
        return super().find_class(module, name)


def is_batch(path: Path) -> bool:
    cifar_10 = path.name.startswith(("test_batch", "data_batch_"))
    return path.is_file() and (cifar_10 or path.name in {"test", "train"})


def read_batch(path: Path) -> tuple[bytes, list[int], int]:
    """The pixels, the labels and the number of classes."""
    with path.open("rb") as file:
        items = BatchReader(file, {}).load().items()
    batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in items}
    key = "fine_labels" if "fine_labels" in batch else "labels"
    raw = getattr(batch["data"], "state", [batch["data"]])[-1]
    labels = [int(label) for label in batch[key]]
    if not labels or not all(0 <= label < CLASSES[key] for label in labels):
        raise ValueError(f"its {key} are not a list of classes below {CLASSES[key]}")
    pixels = raw.encode("latin1") if isinstance(raw, str) else bytes(memoryview(raw))
    return pixels, labels, CLASSES[key]


def unpack(path: Path, folder: Path) -> int:
    """Each target is the class after the label, as in BlackboxBench. Returns the count."""
    try:
        raw, labels, classes = read_batch(path)
        planes = np.frombuffer(raw, np.uint8).reshape(len(labels), 3, 32, 32)
    except (
        pickle.UnpicklingError,
        EOFError,
        AttributeError,
        TypeError,
        KeyError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} is not a batch of CIFAR-10 or CIFAR-100: {error}") from None
    (folder / "images").mkdir(parents=True)
    rows = ["filename,label,targeted_label\n"]
    for index, (pixels, label) in enumerate(zip(planes, labels, strict=True)):
        Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / "images" / f"{index:05}.png")
        rows.append(f"{index:05}.png,{label},{(label + 1) % classes}\n")
    with (folder / "labels.csv").open("x") as table:
        table.writelines(rows)
    return len(labels)
