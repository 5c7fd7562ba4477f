"""CIFAR's pickled batches, as the converter unpacks them."""

import csv
import pickle

import numpy as np
import pytest
from PIL import Image

import cifar
import toys


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifar_100_takes_its_fine_labels(tmp_path, protocol):
    pixels = toys.pictures(2)
    planes = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)).reshape(2, 3072)
    batch = {b"data": planes, b"coarse_labels": [1, 2], b"fine_labels": [49, 99]}
    (tmp_path / "test").write_bytes(pickle.dumps(batch, protocol))
    assert cifar.is_batch(tmp_path / "test")
    cifar.unpack(tmp_path / "test", tmp_path / "out")
    with (tmp_path / "out" / "labels.csv").open() as file:
        _, *rows = csv.reader(file)
    assert [row[1:] for row in rows] == [["49", "50"], ["99", "0"]]
    assert np.array_equal([Image.open(tmp_path / "out/images" / row[0]) for row in rows], pixels)
