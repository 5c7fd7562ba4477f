"""Logits and input gradients against PyTorch. tools/bench/parity.py prints the whole table."""

import numpy as np
import pytest
import torch

import toys
from librap import Classifier
from parity import distance, measure, torch_gradient
from zoo import photographs, twin


@pytest.mark.parametrize(
    ("name", "size"), [("resnet18", 224), ("resnet18", 299), ("resnet50", 330)]
)
def test_pretrained(name, size):
    errors = measure(twin(name), photographs(2, size, size), "cpu")
    assert errors.logits < 1e-5
    # One flipped ReLU moves either side's error tenfold, so two images cannot rank them.
    assert errors.fp32 < 0.01
    assert errors.bf16 is None or errors.bf16 <= errors.torch_bf16


@pytest.mark.parametrize("name", ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"])
@pytest.mark.parametrize("size", [(1, 1), (45, 32)])
def test_random_weights_at_odd_sizes(name, size):
    pair, pixels = twin(f"random:{name}"), toys.pictures(3, *size) / 255
    weights = np.random.default_rng(0).normal(size=(3, 1000))
    logits, gradient = Classifier([pair.rap], *size, {"device": "cpu"}).gradient(pixels, weights)
    exact_logits, exact = torch_gradient(pair.torch, pixels, weights, torch.float64)
    assert distance(logits, exact_logits) < 1e-5
    assert (
        np.median([distance(ours, theirs) for ours, theirs in zip(gradient, exact, strict=True)])
        < 1e-4
    )


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_gradient_is_the_slope_of_the_logits(device):
    generator = np.random.default_rng(1)
    pixels, weights = toys.pictures(1) / 255, generator.normal(size=(1, toys.CLASSES))
    classifier = Classifier([toys.toy().rap], 32, 32, {"device": device})
    _, gradient = classifier.gradient(pixels, weights)
    step = 1e-3 * np.sign(gradient) * generator.uniform(size=pixels.shape)
    above, below = (classifier.gradient(pixels + sign * step, weights)[0] for sign in (1, -1))
    assert ((above - below) * weights).sum() / 2 == pytest.approx((gradient * step).sum(), rel=2e-3)


def test_the_reference_back_end_matches_pytorch():
    pair, pixels = toys.toy("toy_relu"), toys.pictures(2, 33, 30) / 255
    weights = np.random.default_rng(2).normal(size=(2, toys.CLASSES))
    ours = Classifier([pair.rap], 33, 30, {"device": "reference"}).gradient(pixels, weights)
    theirs = torch_gradient(pair.torch, pixels, weights, torch.float64)
    assert max(map(distance, ours, theirs)) < 1e-5
