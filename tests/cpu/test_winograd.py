"""Networks of 3x3 convolutions that are large enough for host/cpu/winograd.c, against float64."""

import numpy as np
import pytest
import torch
from torch import nn

import toys
from exports import MEAN, STD
from parity import distance, torch_gradient
from rap import Classifier, Model
from zoo import Normalised, randomise, write_onnx


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def errors(folder, layers, pixels):
    """The head weighs each pixel differently, so a misplaced one shows."""
    network = nn.Sequential(*layers, nn.Flatten())
    size = pixels.shape[1]
    network.append(nn.Linear(network(torch.zeros(1, 3, size, size)).shape[1], 10))
    randomise(network)
    model = Normalised(network, MEAN, STD)
    weights = np.random.default_rng(0).normal(size=(len(pixels), 10))
    opened = Model(write_onnx(model, size, folder / "model.onnx"))
    settings = {"device": "cpu", "precision": "fp32"}
    ours = Classifier(opened, **settings).gradient(pixels, weights)
    return list(map(distance, ours, torch_gradient(model, pixels, weights, torch.float64)))


@pytest.mark.parametrize("seed", range(6))
def test_any_size_padding_and_channels(tmp_path, seed):
    generator = np.random.default_rng(seed)
    first, second = (16 * int(n) for n in generator.integers(2, 10, 2))
    size, padding = int(generator.integers(18, 34)), tuple(generator.integers(0, 3, 2).tolist())
    layers = [
        nn.Conv2d(3, first - seed, 1),
        nn.Conv2d(first - seed, second, 3, padding=padding, bias=seed % 2),
        nn.SiLU(),
        Residual(nn.Conv2d(second, second, 3, padding=1)),
    ]
    assert max(errors(tmp_path, layers, toys.pictures(3, size, size) / 255)) < 1e-5


def test_a_flat_region_keeps_its_ties_in_a_max_pool(tmp_path):
    pixels = np.full((1, 24, 24, 3), 0.3)
    layers = [nn.Conv2d(3, 32, 1), nn.Conv2d(32, 32, 3), nn.MaxPool2d(2)]
    assert max(errors(tmp_path, layers, pixels)) < 1e-5
